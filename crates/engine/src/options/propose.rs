//! Turns a request into a stored proposal. The request comes from an agent, so only its choice of contracts and its
//! price are taken from it, and the gate checks both.

use jiff::civil::Date;
use lastword_gate::{
    ids::{CandidateId, PositionId, ProposalId, StrategyId, Symbol},
    options::{
        Closing, Condor, Contracts, NetCredit, PerShare, Right, RollIntent, RollTerms, Root, Spread, Terms,
        market_price, new_york_date,
    },
    proposal::{Refusal, RefusalCode::*},
};
use lastword_options::{Assumptions, Candidate, Chain, Position, rolls};
use lastword_store::{CondorProposal, Found, LinkKind, LockedAccount, Payload, Proposal, StoreError, Trailed};

use super::{
    OptionsDesk, expiries_of, idle,
    risk::{Judged, Outside},
    unknown,
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StatedCandidate {
    pub id: Option<CandidateId>,
    pub root: Option<Root>,
    pub put: Spread,
    pub call: Spread,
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

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RollRequest {
    pub position: PositionId,
    pub intent: RollIntent,
    pub candidate: Option<CandidateId>,
    pub side: Option<Right>,
    pub short_strike: Option<PerShare>,
    pub long_strike: Option<PerShare>,
    pub expiry: Option<Date>,
    /// `None` is a market order, which is sent as a limit at the natural price.
    pub close_credit: Option<NetCredit>,
    pub open_credit: Option<NetCredit>,
}

pub(super) struct Draft {
    pub ticker: Symbol,
    pub terms: Terms,
    pub position: Option<PositionId>,
    pub found: Option<Found>,
    pub reason: Option<String>,
    pub replaces: Option<ProposalId>,
}

impl Draft {
    pub fn new(ticker: Symbol, terms: Terms, position: Option<PositionId>) -> Draft {
        Draft { ticker, terms, position, found: None, reason: None, replaces: None }
    }
}

impl OptionsDesk {
    pub async fn propose_entry(&self, request: EntryRequest) -> Result<Proposal, Refusal> {
        let EntryRequest { ticker, candidate: stated, qty, saved_strategy_id } = request;
        if stated.put.expiry < new_york_date(self.now()) {
            return Err(
                InvalidCandidate.because(format!("the expiry {} has passed", stated.put.expiry), "Search again.")
            );
        }
        let outside = self.outside(&ticker, stated.put.expiry..=stated.put.expiry).await?;
        let known = match &stated.id {
            Some(id) => self.store.candidate(&self.account, id).await?,
            None => None,
        };
        let condor = named_condor(&outside.chain, &stated, known.as_ref())?;
        let found = self.provenance(known, &condor, saved_strategy_id.as_ref()).await?;
        let terms = Terms::Entry { condor, qty, credit: stated.net_credit.up_to_cent() };
        self.propose(Draft { found, ..Draft::new(ticker, terms, None) }, &outside).await
    }

    pub async fn propose_exit(&self, id: &PositionId, reason: Option<String>) -> Result<Proposal, Refusal> {
        self.propose_exit_in_place_of(id, reason, None).await
    }

    pub(super) async fn propose_exit_in_place_of(
        &self,
        id: &PositionId,
        reason: Option<String>,
        replaces: Option<ProposalId>,
    ) -> Result<Proposal, Refusal> {
        let seen = self.idle_position(id).await?;
        let outside = self.outside_for_exit(&seen.ticker, expiries_of([&seen.held.condor])).await?;
        // Reading the broker may have shown a leg to be gone.
        let Position { ticker, held, .. } = self.idle_position(id).await?;
        if held.legs().is_empty() {
            let cause = format!("the broker holds none of the legs of position {id}");
            return Err(PositionNotFound.because(cause, "Call get_positions."));
        }
        let chain = outside.chain.as_ref();
        let terms = Terms::Exit { credit: Closing::next_of(&held, chain)?.natural_price(chain)?, held };
        self.propose(Draft { reason, replaces, ..Draft::new(ticker, terms, Some(id.clone())) }, &outside).await
    }

    pub async fn propose_roll(&self, request: RollRequest) -> Result<Proposal, Refusal> {
        let position = self.rollable_position(&request.position).await?;
        let found = match &request.candidate {
            Some(id) => {
                let found = self
                    .store
                    .candidate(&self.account, id)
                    .await?
                    .filter(|found| found.position.as_ref() == Some(&position.id));
                Some(found.ok_or_else(|| {
                    unknown("roll candidate for this position", id.as_str(), "Call find_roll_candidates.")
                })?)
            }
            None => None,
        };
        let (mut to, side) = self.roll_target(&position, &request, found.as_ref()).await?;
        let outside = self.outside(&position.ticker, expiries_of([&position.held.condor, &to])).await?;
        // A date that the position's own root does not list may be listed under its sibling, such as SPXW for SPX.
        let listing = outside.chain.expiries().iter().find(|expiry| expiry.date == to.put.expiry);
        if let Some(sibling) =
            listing.filter(|_| side.is_none() && outside.chain.expiry(&to.root, to.put.expiry).is_none())
        {
            to.root = sibling.root.clone();
        }
        let market = rolls::at_market(&outside.chain, &position.held, to, side)?;
        let close_credit = request.close_credit.map_or(market.close_credit, NetCredit::up_to_cent);
        let open_credit = request.open_credit.map_or(market.open_credit, NetCredit::up_to_cent);
        let terms = Terms::Roll(RollTerms { close_credit, open_credit, ..market });
        self.propose(Draft { found, ..Draft::new(position.ticker, terms, Some(position.id)) }, &outside).await
    }

    /// The candidate, else the position itself if something is overridden, else the best roll there is.
    async fn roll_target(
        &self,
        position: &Position,
        request: &RollRequest,
        found: Option<&Found>,
    ) -> Result<(Condor, Option<Right>), Refusal> {
        let RollRequest { intent, short_strike, long_strike, expiry, .. } = *request;
        let (held, moves_strikes) = (&position.held.condor, short_strike.or(long_strike).is_some());
        let changed = |to: &Condor| Right::BOTH.into_iter().find(|right| to.side(*right) != held.side(*right));
        let named = request
            .side
            .or(found.filter(|_| intent == RollIntent::SpreadRoll).and_then(|found| changed(&found.condor)));
        if named.is_none() && (intent == RollIntent::SpreadRoll || moves_strikes) {
            return Err(InvalidArgument
                .because("roll_side must say which spread to change", "Pass roll_side as `put` or `call`."));
        }
        let side = named.filter(|_| intent == RollIntent::SpreadRoll);
        let mut to = match found {
            Some(found) => found.condor.clone(),
            None if moves_strikes || expiry.is_some() => held.clone(),
            None => {
                let best = self.allowed_rolls(position, Some(intent), side).await?.1.into_iter().next();
                best.ok_or_else(|| {
                    RiskLimit.because(
                        "no such roll fits the chain and the account's limits",
                        "Name the strikes, or propose_exit.",
                    )
                })?
                .to
            }
        };
        for right in Right::BOTH.into_iter().filter(|right| side.is_none_or(|side| side == *right)) {
            let old = to.side(right);
            let [short, long] = [short_strike, long_strike].map(|strike| strike.filter(|_| named == Some(right)));
            // A new short strike on its own keeps the spread's width.
            let (short, long) = (
                short.unwrap_or(old.short),
                long.or(short.map(|short| short + old.long - old.short)).unwrap_or(old.long),
            );
            to = to.with_side(right, Spread { expiry: expiry.unwrap_or(old.expiry), short, long });
        }
        if intent == RollIntent::FullRoll
            && found.is_some()
            && Right::BOTH.iter().any(|right| to.side(*right) == held.side(*right))
        {
            return Err(InvalidArgument.because("that candidate rolls only one side", "Pass intent `spread_roll`."));
        }
        Ok((to, side))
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
        let cause = "this candidate did not come from a scan with that saved strategy";
        let refusal = || {
            InvalidCandidate.because(cause, "Call find_iron_condors with the saved_strategy_id, or leave the id out.")
        };
        found.map(Some).ok_or_else(refusal)
    }

    pub(super) async fn propose(&self, draft: Draft, outside: &Outside) -> Result<Proposal, Refusal> {
        let mut locked = self.store.lock_account(&self.account).await?;
        if let Some(old) = &draft.replaces {
            self.retire(&mut locked, old).await?;
        }
        if let Some(id) = &draft.position {
            let position = idle(locked.tx.position(&self.account, id).await?, id)?;
            if Some(&position.held) != draft.terms.held() {
                return Err(PositionBusy.because(format!("position {id} has just changed"), "Call get_positions."));
            }
        }
        let judged = self.judge(&mut locked, &draft.terms, draft.position.as_ref(), outside).await?;
        let proposal = self.store_proposal(&mut locked, draft, &judged, outside).await?;
        locked.tx.commit().await?;
        Ok(proposal)
    }

    pub(super) async fn store_proposal(
        &self,
        locked: &mut LockedAccount,
        draft: Draft,
        judged: &Judged,
        outside: &Outside,
    ) -> Result<Proposal, StoreError> {
        let summary = self.summary(locked, &draft, &judged.approved, &outside.chain).await?;
        let Draft { ticker, terms, position, found, reason, replaces } = draft;
        let position = position.as_ref();
        let candidate_id = found.as_ref().map(|found| found.id.clone());
        let candidate = match &terms {
            Terms::Entry { condor, credit, .. } => {
                Candidate::of(&outside.chain, condor, Some(*credit), &Assumptions::default(), &judged.headroom)
            }
            _ => None,
        };
        let details = CondorProposal {
            ticker,
            terms,
            summary: summary.clone(),
            candidate: candidate.map(|candidate| Candidate { candidate_id: candidate_id.clone(), ..candidate }),
            candidate_id,
            saved_strategy_id: found.as_ref().and_then(|found| found.strategy.clone()),
            position: position.cloned(),
            reason: reason.clone(),
        };
        let new_id = || ProposalId::new(self.clock.real_time.new_id().to_string());
        let id = replaces.as_ref().map_or_else(new_id, ProposalId::repricing);
        let now = self.now();
        let proposal = Proposal::pending(
            id.clone(),
            self.account.clone(),
            now,
            now + self.proposal_ttl,
            Payload::Condor(details.into()),
        );
        let parent = found.as_ref().map(|found| found.search.as_str()).or(position.map(PositionId::as_str));
        locked.tx.link(&self.account, LinkKind::Proposal, id.as_str(), parent).await?;
        locked.tx.insert_proposal(&proposal).await?;
        locked.tx.trail(&self.account, id.as_str(), now, &Trailed::Proposed { summary, reason })?;
        Ok(proposal)
    }
}

/// Two roots can list the same date and strikes. If neither is named, the stated credit tells them apart.
fn named_condor(chain: &Chain, stated: &StatedCandidate, known: Option<&Found>) -> Result<Condor, Refusal> {
    let invalid = |cause: String| InvalidCandidate.because(cause, "Search again, and pass a candidate unchanged.");
    let with_root = |root: &Root| Condor { root: root.clone(), put: stated.put, call: stated.call };
    let off_by = |condor: &Condor| {
        market_price(&condor.opening_legs(None), chain)
            .map_or(i64::MAX, |(natural, _)| (natural - stated.net_credit).units().abs())
    };
    let listed =
        chain.expiries().iter().filter(|expiry| expiry.date == stated.put.expiry).map(|expiry| with_root(&expiry.root));
    let condor = stated
        .root
        .as_ref()
        .or(known.map(|found| &found.condor.root))
        .map(with_root)
        .or_else(|| listed.min_by_key(off_by));
    let condor = condor
        .ok_or_else(|| invalid(format!("{} has no unexpired options for {}", chain.ticker, stated.put.expiry)))?;
    match known.filter(|found| found.condor != condor) {
        Some(found) => Err(invalid(format!("candidate {} is {}, not {condor}", found.id, found.condor))),
        None => Ok(condor),
    }
}
