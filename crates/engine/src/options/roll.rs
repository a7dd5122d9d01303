//! Finds and proposes rolls: of one spread in one order, or of the whole condor in two.

use std::sync::Arc;

use jiff::{ToSpan, civil::Date};
use lastword_gate::{
    ids::{CandidateId, PositionId, SearchId},
    options::{Condor, NetCredit, PerShare, Right, RollIntent, RollTerms, Spread, Terms},
    proposal::{
        Refusal,
        RefusalCode::{InvalidArgument, RiskLimit},
    },
};
use lastword_options::{Chain, Position, Valuation, rolls};
use lastword_store::{Found, Proposal, Search};

use super::{OptionsDesk, discover::off_thread, expiries_of, new_id, propose::Draft, unknown};

/// A roll as an agent asks for it. Whatever it leaves out is chosen for it.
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

/// A position, and the rolls that it could make.
pub struct RollChoices {
    pub position: Position,
    pub valuation: Valuation,
    /// What closing it would bring, at the natural price.
    pub close_credit: NetCredit,
    pub rolls: Vec<(CandidateId, RollTerms)>,
}

/// The rolls that the account's limits allow, best first for each side, and the chain that priced them.
struct AllowedRolls {
    chain: Arc<Chain>,
    rolls: Vec<RollTerms>,
}

/// Where a roll goes.
struct RollTarget {
    to: Condor,
    /// The one spread that moves. `None` for a full roll.
    side: Option<Right>,
}

impl RollRequest {
    fn moves_strikes(&self) -> bool {
        self.short_strike.is_some() || self.long_strike.is_some()
    }

    /// `spread` with the strikes that were asked for. A new short strike on its own keeps the spread's width.
    fn with_strikes(&self, spread: Spread) -> Spread {
        let short = self.short_strike.unwrap_or(spread.short);
        let long = self.long_strike.unwrap_or(short + spread.long - spread.short);
        Spread { short, long, ..spread }
    }
}

impl OptionsDesk {
    pub async fn find_rolls(
        &self,
        id: &PositionId,
        intent: Option<RollIntent>,
        side: Option<Right>,
    ) -> Result<RollChoices, Refusal> {
        let position = self.rollable_position(id).await?;
        let AllowedRolls { chain, rolls } = self.allowed_rolls(&position, intent, side).await?;
        let close_credit = rolls::closing_price(&chain, &position.held, None)?;

        let search_id = SearchId::new(new_id());
        let search = Search::Rolls { position: id.clone(), rolls: rolls.clone() };
        self.store.add_search(&self.account, &search_id, &search, self.now()).await?;
        let rolls = rolls.into_iter().zip(1..).map(|(roll, rank)| (CandidateId::of(&search_id, rank), roll)).collect();
        Ok(RollChoices { valuation: position.valuation(&chain, self.now()), position, close_credit, rolls })
    }

    pub async fn propose_roll(&self, request: RollRequest) -> Result<Proposal, Refusal> {
        let position = self.rollable_position(&request.position).await?;
        let found = match &request.candidate {
            Some(id) => Some(self.roll_candidate(&position.id, id).await?),
            None => None,
        };
        let RollTarget { mut to, side } = self.roll_target(&position, &request, found.as_ref()).await?;
        let broker_facts = self.read_broker(&position.ticker, expiries_of([&position.held.condor, &to])).await?;
        let chain = &broker_facts.chain;

        // A date that the position's own root does not list may be listed under its sibling, such as SPXW for SPX.
        if side.is_none()
            && chain.expiry(&to.root, to.put.expiry).is_none()
            && let Some(sibling) = chain.expiries().iter().find(|expiry| expiry.date == to.put.expiry)
        {
            to.root = sibling.root.clone();
        }
        let market = rolls::at_market(chain, &position.held, to, side)?;
        let close_credit = request.close_credit.map_or(market.close_credit, NetCredit::up_to_cent);
        let open_credit = request.open_credit.map_or(market.open_credit, NetCredit::up_to_cent);
        let terms = Terms::Roll(RollTerms { close_credit, open_credit, ..market });
        self.propose(Draft { found, ..Draft::new(position.ticker, terms, Some(position.id)) }, &broker_facts).await
    }

    async fn roll_candidate(&self, position: &PositionId, id: &CandidateId) -> Result<Found, Refusal> {
        match self.store.candidate(&self.account, id).await? {
            Some(found) if found.position.as_ref() == Some(position) => Ok(found),
            _ => Err(unknown("roll candidate for this position", id.as_str(), "Call find_roll_candidates.")),
        }
    }

    /// Applies the request's strikes and expiry to its candidate, or with no candidate to the position itself. A request
    /// that names none of these gets the best roll there is.
    async fn roll_target(
        &self,
        position: &Position,
        request: &RollRequest,
        found: Option<&Found>,
    ) -> Result<RollTarget, Refusal> {
        let held = &position.held.condor;
        let is_spread_roll = request.intent == RollIntent::SpreadRoll;
        let changed_side =
            |found: &Found| Right::BOTH.into_iter().find(|right| found.condor.side(*right) != held.side(*right));
        let named_side = request.side.or(found.filter(|_| is_spread_roll).and_then(changed_side));
        if named_side.is_none() && (is_spread_roll || request.moves_strikes()) {
            return Err(InvalidArgument
                .because("roll_side must say which spread to change", "Pass roll_side as `put` or `call`."));
        }
        let side = named_side.filter(|_| is_spread_roll);

        let mut to = match found {
            Some(found) => found.condor.clone(),
            None if request.moves_strikes() || request.expiry.is_some() => held.clone(),
            None => self.best_roll(position, request.intent, side).await?,
        };
        for right in Right::BOTH.into_iter().filter(|right| side.is_none_or(|side| side == *right)) {
            let mut spread = to.side(right);
            if named_side == Some(right) {
                spread = request.with_strikes(spread);
            }
            spread.expiry = request.expiry.unwrap_or(spread.expiry);
            to = to.with_side(right, spread);
        }
        let keeps_a_side = Right::BOTH.into_iter().any(|right| to.side(right) == held.side(right));
        if !is_spread_roll && found.is_some() && keeps_a_side {
            return Err(InvalidArgument.because("that candidate rolls only one side", "Pass intent `spread_roll`."));
        }
        Ok(RollTarget { to, side })
    }

    async fn best_roll(&self, position: &Position, intent: RollIntent, side: Option<Right>) -> Result<Condor, Refusal> {
        let allowed = self.allowed_rolls(position, Some(intent), side).await?;
        match allowed.rolls.into_iter().next() {
            Some(best) => Ok(best.to),
            None => Err(RiskLimit
                .because("no such roll fits the chain and the account's limits", "Name the strikes, or propose_exit.")),
        }
    }

    async fn allowed_rolls(
        &self,
        position: &Position,
        intent: Option<RollIntent>,
        side: Option<Right>,
    ) -> Result<AllowedRolls, Refusal> {
        // `None` stands for a full roll.
        let sides = match (intent, side) {
            (Some(RollIntent::FullRoll), _) => vec![None],
            (_, Some(side)) => vec![Some(side)],
            (Some(RollIntent::SpreadRoll), None) => Right::BOTH.map(Some).into(),
            (None, None) => vec![Some(Right::Put), Some(Right::Call), None],
        };
        let expiries = expiries_of([&position.held.condor]);
        let farthest = expiries.end().saturating_add(rolls::MAX_DAYS_OUT.days());
        let chain = self.chain(&position.ticker, *expiries.start()..=farthest).await?;
        let (room, _) = self.headroom(&position.ticker, Some(&position.id)).await?.tightest();
        let others = self.commitments_now(Some(&position.id)).await?;
        let held = position.held.clone();
        let search = move || {
            let mut found = Vec::new();
            for side in sides {
                found.extend(rolls::candidates(&chain, &held, side, room.max(held.max_loss()), &others)?);
            }
            Ok(AllowedRolls { chain, rolls: found })
        };
        off_thread(search).await?
    }
}
