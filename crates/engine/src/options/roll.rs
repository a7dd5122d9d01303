//! Finds and proposes rolls: of one spread in one order, or of both in two.

use std::sync::Arc;

use jiff::{ToSpan, civil::Date};
use lastword_gate::{
    ids::{CandidateId, PositionId, SearchId},
    options::{
        Condor, NetCredit, PerShare, Right, RollIntent, RollTerms, Spread, TO_ROLL_WITHIN_LIMITS, Terms, new_york_date,
    },
    proposal::{
        Refusal,
        RefusalCode::{InvalidArgument, RiskLimit},
    },
};
use lastword_options::{
    Assumptions, Candidate, Chain, Position, Valuation,
    rolls::{self, Roll, RollAims, RollKind, RollSearch},
};
use lastword_store::{Found, Proposal, Search};

use super::{OptionsDesk, discover::off_thread, expiries_of, new_id, propose::Draft, risk::Room, unknown};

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
    pub aims: RollAims,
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
    pub rolls: Vec<RollChoice>,
    /// What the account's limits left out, if anything.
    pub over_the_limits: Option<Refusal>,
}

pub struct RollChoice {
    pub id: CandidateId,
    pub kind: RollKind,
    pub terms: RollTerms,
    pub mid_credit: Option<NetCredit>,
    /// Of the position afterwards. `None` if a leg that stays has no quote.
    pub figures: Option<Candidate>,
}

/// The rolls that the account's limits allow, best first for each side, and the chain that priced them.
struct AllowedRolls {
    chain: Arc<Chain>,
    rolls: Vec<Roll>,
    over_the_limits: Option<Refusal>,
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

    fn check_aims(&self) -> Result<(), Refusal> {
        let cause = if self.aims.target_dte.is_some() && (self.expiry.is_some() || self.candidate.is_some()) {
            "target_dte chooses an expiry, and so does new_expiry or a candidate"
        } else if self.aims.keep_strikes == Some(true) && (self.moves_strikes() || self.candidate.is_some()) {
            "keep_strikes chooses the strikes, and so does a new strike or a candidate"
        } else {
            return Ok(());
        };
        Err(InvalidArgument.because(cause, "Give only one of them."))
    }
}

impl OptionsDesk {
    pub async fn find_rolls(
        &self,
        id: &PositionId,
        intent: Option<RollIntent>,
        side: Option<Right>,
        aims: RollAims,
    ) -> Result<RollChoices, Refusal> {
        let position = self.rollable_position(id).await?;
        let AllowedRolls { chain, rolls, over_the_limits } = self.allowed_rolls(&position, intent, side, aims).await?;
        let close_credit = rolls::closing_price(&chain, &position.held, None)?;
        let calendar = self.calendar_for_held(&position.ticker).await;

        let search_id = SearchId::new(new_id());
        let search = Search::Rolls { position: id.clone(), rolls: rolls.iter().map(|it| it.terms.clone()).collect() };
        self.store.add_search(&self.account, &search_id, &search, self.now()).await?;
        let choice = |(Roll { kind, terms }, rank)| {
            let events = calendar.until(terms.to.last_expiry());
            let figures = Candidate::of_held(&chain, &terms.result(), &Assumptions::default());
            let figures = figures.map(|figures| Candidate { events, ..figures });
            let mid_credit = rolls::mid_credit(&chain, &terms);
            RollChoice { id: CandidateId::of(&search_id, rank), kind, terms, mid_credit, figures }
        };
        let rolls = rolls.into_iter().zip(1..).map(choice).collect();
        Ok(RollChoices {
            valuation: position.valuation(&chain, self.now()),
            position,
            close_credit,
            rolls,
            over_the_limits,
        })
    }

    pub async fn propose_roll(&self, request: RollRequest) -> Result<Proposal, Refusal> {
        request.check_aims()?;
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
            && chain.expiry(&to.root, to.first_expiry()).is_none()
            && let Some(sibling) = chain.expiries().iter().find(|expiry| expiry.date == to.first_expiry())
        {
            to.root = sibling.root.clone();
        }
        let market = rolls::at_market(chain, &position.held, to, side)?;
        let close_credit = request.close_credit.map_or(market.close_credit, NetCredit::up_to_cent);
        let open_credit = request.open_credit.map_or(market.open_credit, NetCredit::up_to_cent);
        let roll = RollTerms { close_credit, open_credit, ..market };
        // With no credit for the new legs, the gate has a better reason to give.
        if request.aims.credit_only && open_credit > NetCredit::ZERO && roll.net_credit() <= NetCredit::ZERO {
            let cause = format!("credit_only is set, and this roll costs {} a share", -roll.net_credit());
            return Err(InvalidArgument.because(cause, "Call find_roll_candidates with credit_only."));
        }
        let draft = Draft::new(position.ticker, Terms::Roll(roll), Some(position.id));
        self.propose(Draft { found, ..draft }, &broker_facts).await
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
        require_side(position, request.side)?;
        let held = &position.held.condor;
        // A lone spread always fits in one order.
        let is_spread_roll = request.intent == RollIntent::SpreadRoll || held.only_side().is_some();
        let changed_side =
            |found: &Found| Right::BOTH.into_iter().find(|right| found.condor.side(*right) != held.side(*right));
        let named_side = request.side.or(held.only_side()).or(found.filter(|_| is_spread_roll).and_then(changed_side));
        if named_side.is_none() && (is_spread_roll || request.moves_strikes()) {
            return Err(InvalidArgument
                .because("roll_side must say which spread to change", "Pass roll_side as `put` or `call`."));
        }
        let side = named_side.filter(|_| is_spread_roll);

        let mut to = match found {
            Some(found) => found.condor.clone(),
            None if request.moves_strikes() || request.expiry.is_some() => held.clone(),
            None => return Ok(RollTarget { to: self.best_roll(position, request, side).await?, side }),
        };
        let expiry = match request.aims.target_dte {
            Some(target) => Some(self.expiry_nearest(position, target).await?),
            None => request.expiry,
        };
        for right in Right::BOTH.into_iter().filter(|right| side.is_none_or(|side| side == *right)) {
            let Some(mut spread) = to.side(right) else { continue };
            if named_side == Some(right) {
                spread = request.with_strikes(spread);
            }
            spread.expiry = expiry.unwrap_or(spread.expiry);
            to = to.with_side(right, spread);
        }
        let keeps_a_side = Right::BOTH.into_iter().any(|right| to.side(right) == held.side(right));
        if !is_spread_roll && found.is_some() && keeps_a_side {
            return Err(InvalidArgument.because("that candidate rolls only one side", "Pass intent `spread_roll`."));
        }
        Ok(RollTarget { to, side })
    }

    /// The first that is listed, which is to new strikes unless the old ones are to be kept.
    async fn best_roll(
        &self,
        position: &Position,
        request: &RollRequest,
        side: Option<Right>,
    ) -> Result<Condor, Refusal> {
        let allowed = self.allowed_rolls(position, Some(request.intent), side, request.aims).await?;
        // Moving the untested side in adds risk near the price, so it is never chosen for anyone.
        match allowed.rolls.into_iter().find(|roll| roll.kind != RollKind::UntestedIn) {
            Some(best) => Ok(best.terms.to),
            None => Err(allowed.over_the_limits.unwrap_or_else(|| {
                RiskLimit.because(
                    "no such roll fits the chain and the account's limits",
                    "Name the strikes, or propose_exit.",
                )
            })),
        }
    }

    async fn expiry_nearest(&self, position: &Position, target_dte: u16) -> Result<Date, Refusal> {
        let chain = self.chain_for_rolls(position, Some(target_dte)).await?;
        let listed = chain.expiries().iter().filter(|expiry| expiry.root == position.held.condor.root);
        let nearest = rolls::nearest_dte(listed, target_dte).map(|expiry| expiry.date);
        nearest.ok_or_else(|| InvalidArgument.because("no expiry is listed near target_dte", "Pass new_expiry."))
    }

    async fn chain_for_rolls(&self, position: &Position, target_dte: Option<u16>) -> Result<Arc<Chain>, Refusal> {
        let condor = &position.held.condor;
        let target = new_york_date(self.now()).saturating_add(i32::from(target_dte.unwrap_or(0)).days());
        let farthest = condor.last_expiry().max(target).saturating_add(rolls::MAX_DAYS_OUT.days());
        self.chain(&position.ticker, condor.first_expiry()..=farthest).await
    }

    async fn allowed_rolls(
        &self,
        position: &Position,
        intent: Option<RollIntent>,
        side: Option<Right>,
        aims: RollAims,
    ) -> Result<AllowedRolls, Refusal> {
        require_side(position, side)?;
        let only_side = position.held.condor.only_side();
        // `None` stands for a full roll.
        let sides = match (intent, side) {
            _ if only_side.is_some() => vec![only_side],
            (Some(RollIntent::FullRoll), _) => vec![None],
            (_, Some(side)) => vec![Some(side)],
            (Some(RollIntent::SpreadRoll), None) => Right::BOTH.map(Some).into(),
            (None, None) => vec![Some(Right::Put), Some(Right::Call), None],
        };
        let chain = self.chain_for_rolls(position, aims.target_dte).await?;
        let Room { headroom, commitments, .. } = self.room(&position.ticker, Some(&position.id)).await?;
        let held = position.held.clone();
        let room = headroom.tightest().0.max(held.max_loss());
        let search = move || {
            let search = RollSearch { chain: &chain, held: &held, aims, room, others: &commitments };
            let mut found = Vec::new();
            for side in sides {
                found.extend(search.candidates(side)?);
            }
            let (rolls, too_large): (Vec<_>, Vec<_>) =
                found.into_iter().partition(|roll| roll.terms.result().max_loss() <= room);
            let over_the_limits = too_large.iter().map(|roll| roll.terms.result().max_loss()).min().map(|least| {
                let cause = format!(
                    "rolls were left out whose maximum loss would be {least} USD or more, and the limits have room for {room}"
                );
                RiskLimit.because(cause, TO_ROLL_WITHIN_LIMITS)
            });
            Ok(AllowedRolls { chain, rolls, over_the_limits })
        };
        off_thread(search).await?
    }
}

fn require_side(position: &Position, side: Option<Right>) -> Result<(), Refusal> {
    let condor = &position.held.condor;
    let Some(absent) = side.filter(|side| condor.side(*side).is_none()) else { return Ok(()) };
    let cause = format!("the position has no open {absent} side: it is {condor}");
    Err(InvalidArgument.because(cause, "Leave `roll_side` out to roll what it has."))
}
