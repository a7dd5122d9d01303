//! Proposes a new condor. The request comes from an agent, so only its choice of contracts and its price are taken from
//! it, and the gate checks both.

use jiff::civil::Date;
use lastword_gate::{
    ids::{CandidateId, StrategyId, Symbol},
    options::{Condor, Contracts, NetCredit, Root, Spread, Terms, market_price, new_york_date},
    proposal::{Refusal, RefusalCode::InvalidCandidate},
};
use lastword_options::{Candidate, Chain};
use lastword_store::{Found, Proposal};

use super::{OptionsDesk, propose::Draft};

/// A candidate as an agent passed it back, which need not be as it was found.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StatedCandidate {
    pub id: Option<CandidateId>,
    pub root: Option<Root>,
    /// It has at least one, and they share an expiry.
    pub put: Option<Spread>,
    pub call: Option<Spread>,
    pub net_credit: NetCredit,
}

impl From<&Candidate> for StatedCandidate {
    fn from(candidate: &Candidate) -> Self {
        let Condor { root, put, call } = candidate.condor();
        StatedCandidate {
            id: candidate.candidate_id.clone(),
            root: Some(root),
            put,
            call,
            net_credit: candidate.net_credit,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct EntryRequest {
    pub ticker: Symbol,
    pub candidate: StatedCandidate,
    pub qty: Contracts,
    pub saved_strategy_id: Option<StrategyId>,
}

impl OptionsDesk {
    pub async fn propose_entry(&self, request: EntryRequest) -> Result<Proposal, Refusal> {
        let EntryRequest { ticker, candidate: stated, qty, saved_strategy_id } = request;
        let Some(Spread { expiry, .. }) = stated.put.or(stated.call) else {
            return Err(InvalidCandidate.because("the candidate has no strikes", "Pass a candidate unchanged."));
        };
        if expiry < new_york_date(self.now()) {
            return Err(InvalidCandidate.because(format!("the expiry {expiry} has passed"), "Search again."));
        }
        let broker_facts = self.read_broker(&ticker, expiry..=expiry).await?;
        let known = match &stated.id {
            Some(id) => self.store.candidate(&self.account, id).await?,
            None => None,
        };
        let condor = named_condor(&broker_facts.chain, &stated, expiry, known.as_ref())?;
        let found = self.provenance(known, &condor, saved_strategy_id.as_ref()).await?;
        let terms = Terms::Entry { condor, qty, credit: stated.net_credit.up_to_cent() };
        self.propose(Draft { found, ..Draft::new(ticker, terms, None) }, &broker_facts).await
    }

    /// The scan that a candidate came from. A named strategy must be the one that the scan used.
    async fn provenance(
        &self,
        known: Option<Found>,
        condor: &Condor,
        strategy: Option<&StrategyId>,
    ) -> Result<Option<Found>, Refusal> {
        let known = known.filter(|found| found.position.is_none());
        let Some(strategy) = strategy else { return Ok(known) };
        self.saved_strategy(strategy).await?;
        let found = match known {
            Some(found) => Some(found).filter(|found| found.strategy.as_ref() == Some(strategy)),
            None => self.store.candidate_of_strategy(strategy, condor).await?,
        };
        if found.is_none() {
            return Err(InvalidCandidate.because(
                "this candidate did not come from a scan with that saved strategy",
                "Call find_iron_condors with the saved_strategy_id, or leave the id out.",
            ));
        }
        Ok(found)
    }
}

/// The condor that a candidate means. Two roots can list the same date and strikes: if neither is named, the stated
/// credit tells them apart.
fn named_condor(chain: &Chain, stated: &StatedCandidate, date: Date, known: Option<&Found>) -> Result<Condor, Refusal> {
    let invalid = |cause: String| InvalidCandidate.because(cause, "Search again, and pass a candidate unchanged.");
    let with_root = |root: &Root| Condor { root: root.clone(), put: stated.put, call: stated.call };
    let off_by = |condor: &Condor| {
        market_price(&condor.opening_legs(None), chain)
            .map_or(i64::MAX, |(natural, _)| (natural - stated.net_credit).units().abs())
    };
    let listed = chain.expiries().iter().filter(|expiry| expiry.date == date).map(|expiry| with_root(&expiry.root));
    let named_root = stated.root.as_ref().or(known.map(|found| &found.condor.root));
    let condor = named_root.map(with_root).or_else(|| listed.min_by_key(off_by));
    let condor = condor.ok_or_else(|| invalid(format!("{} has no unexpired options for {}", chain.ticker, date)))?;
    match known.filter(|found| found.condor != condor) {
        Some(found) => Err(invalid(format!("candidate {} is {}, not {condor}", found.id, found.condor))),
        None => Ok(condor),
    }
}
