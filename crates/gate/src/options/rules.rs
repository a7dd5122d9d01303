//! The rules for opening, rolling and closing a condor. They run when a trade is proposed, and again when it is confirmed.

use jiff::Timestamp;

use super::{
    Action, Closing, Commitments, Condor, Contract, Headroom, Held, NetCredit, OptionLeg, OrderPurpose, PerShare,
    Right, RollTerms, SPREADS_LEVEL, Terms, Ticks, Usd, closing::unquoted,
};
use crate::{
    freshness::staleness,
    ids::Symbol,
    proposal::{Refusal, RefusalCode, RefusalCode::*},
};

/// A price may be off the market by a tenth, or by this if that is more.
const MIN_DRIFT_ALLOWED: NetCredit = NetCredit::from_units(500);
const MAX_QUOTE_AGE_SECONDS: u32 = 300;
const WALK_STEPS: i64 = 3;
pub(super) const MAX_PRICES: usize = WALK_STEPS as usize + 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BidAsk {
    pub bid: PerShare,
    pub ask: PerShare,
}

impl BidAsk {
    /// A contract that is listed but not quoted.
    pub const NONE: BidAsk = BidAsk { bid: PerShare::ZERO, ask: PerShare::ZERO };

    pub fn is_usable(&self) -> bool {
        self.ask > PerShare::ZERO && (PerShare::ZERO..=self.ask).contains(&self.bid)
    }
}

pub trait Quotes {
    fn ticker(&self) -> &Symbol;
    fn spot(&self) -> PerShare;
    fn ticks(&self) -> Ticks;
    /// `None` if the contract is not listed.
    fn quote(&self, contract: &Contract) -> Option<BidAsk>;
}

pub struct Facts<'a> {
    pub quotes: &'a dyn Quotes,
    /// Leaves out the position that is being rolled.
    pub headroom: Headroom,
    /// Leaves out the legs of the position that is being rolled.
    pub commitments: &'a Commitments,
    pub options_level: u8,
    pub halt: Option<&'a str>,
    pub market_is_open: bool,
    /// `None` for quotes that never go stale: a saved or simulated chain.
    pub quoted_at: Option<Timestamp>,
    /// Why nothing new may be opened in this ticker.
    pub obstacle: Option<&'a str>,
    pub now: Timestamp,
}

/// Terms that passed every rule. Only [`approve`] makes one.
#[derive(Debug, PartialEq, Eq)]
pub struct ApprovedSpread {
    pub(super) ticker: Symbol,
    pub(super) purpose: OrderPurpose,
    pub(super) legs: Vec<OptionLeg>,
    pub(super) qty: u32,
    pub(super) prices: Vec<NetCredit>,
    pub(super) max_loss: Usd,
}

impl ApprovedSpread {
    pub fn legs(&self) -> &[OptionLeg] {
        &self.legs
    }

    pub fn qty(&self) -> u32 {
        self.qty
    }
}

pub fn approve(terms: &Terms, facts: &Facts) -> Result<ApprovedSpread, Refusal> {
    require_open(facts.market_is_open)?;
    if let Some(quoted_at) = facts.quoted_at {
        require_fresh(quoted_at, facts.now)?;
    }
    if let (Terms::Entry { .. }, Some(obstacle)) = (terms, facts.obstacle) {
        return Err(RiskLimit.because(obstacle, "Close that position first, or trade another ticker."));
    }
    let result = terms.result();
    let mut qty = result.qty;
    let (purpose, legs, limit) = match terms {
        Terms::Entry { condor, credit, .. } => {
            let (legs, market) = opening(condor, None, *credit, facts, InvalidCandidate)?;
            not_better_than_market(*credit, market)?;
            (OrderPurpose::Entry(condor.clone()), legs, *credit)
        }
        Terms::Exit { held, credit } => {
            let closing = Closing::next_of(held, facts.quotes)?;
            closing.check_price(*credit, facts.quotes)?;
            qty = closing.qty;
            (OrderPurpose::Exit, closing.legs, *credit)
        }
        Terms::Roll(roll) => rolling(roll, facts)?,
        Terms::Reopen { condor, credit, .. } => {
            (OrderPurpose::RollOpen(condor.clone()), opening(condor, None, *credit, facts, InvalidArgument)?.0, *credit)
        }
    };
    // No limit and no halt stands in the way of an exit.
    if purpose != OrderPurpose::Exit {
        may_take_on(result.max_loss(), terms.held().map_or(Usd::ZERO, Held::max_loss), facts)?;
    }
    let (_, mid) = market_price(&legs, facts.quotes).map_err(unquoted)?;
    let prices = walk(mid, limit, &legs, facts.quotes.ticks());
    Ok(ApprovedSpread {
        ticker: facts.quotes.ticker().clone(),
        purpose,
        legs,
        qty,
        prices,
        max_loss: result.max_loss(),
    })
}

pub fn require_open(market_is_open: bool) -> Result<(), Refusal> {
    if market_is_open {
        Ok(())
    } else {
        Err(MarketClosed.because("the options market is closed", "Try again when it is open."))
    }
}

pub fn require_fresh(quoted_at: Timestamp, now: Timestamp) -> Result<(), Refusal> {
    match staleness(quoted_at, now, MAX_QUOTE_AGE_SECONDS) {
        Some(fault) => {
            Err(MarketClosed.because(format!("the newest quote is {fault}"), "Try again when quotes are flowing."))
        }
        None => Ok(()),
    }
}

/// The natural price (sell at the bid, buy at the ask) and the mid. The error is a leg with no usable quote.
pub fn market_price(legs: &[OptionLeg], quotes: &dyn Quotes) -> Result<(NetCredit, NetCredit), Contract> {
    let mut natural = NetCredit::ZERO;
    let mut best = NetCredit::ZERO;
    for OptionLeg { symbol, action } in legs {
        let BidAsk { bid, ask } = quotes.quote(symbol).filter(BidAsk::is_usable).ok_or_else(|| symbol.clone())?;
        natural += if action.is_buy() { ask.paid() } else { bid.received() };
        best += if action.is_buy() { bid.paid() } else { ask.received() };
    }
    Ok((natural, NetCredit::from_units((natural + best).units() / 2)))
}

impl Condor {
    /// One side or both, with the given actions for the short leg and the long.
    fn legs(&self, side: Option<Right>, actions: [Action; 2]) -> Vec<OptionLeg> {
        let sides = Right::BOTH.into_iter().filter(|right| side.is_none_or(|side| side == *right));
        sides
            .flat_map(|right| self.contracts(right).into_iter().zip(actions))
            .map(|(symbol, action)| OptionLeg { symbol, action })
            .collect()
    }

    pub fn opening_legs(&self, side: Option<Right>) -> Vec<OptionLeg> {
        self.legs(side, [Action::SellToOpen, Action::BuyToOpen])
    }

    pub fn all_closing_legs(&self, side: Option<Right>) -> Vec<OptionLeg> {
        self.legs(side, [Action::BuyToClose, Action::SellToClose])
    }

    /// The most that one side, or both, can be worth.
    pub fn worth_at_most(&self, side: Option<Right>) -> PerShare {
        side.map_or(self.worst_case(), |side| self.width(side))
    }
}

type MarketPrice = (NetCredit, NetCredit);

fn opening(
    condor: &Condor,
    side: Option<Right>,
    credit: NetCredit,
    facts: &Facts,
    code: RefusalCode,
) -> Result<(Vec<OptionLeg>, MarketPrice), Refusal> {
    let next_step = if code == InvalidCandidate {
        "Search again, and pass a candidate unchanged."
    } else {
        "Take strikes and an expiry from find_roll_candidates."
    };
    let invalid = |cause: String| code.because(cause, next_step);
    if !condor.is_in_order() {
        return Err(invalid(format!("in {condor} the strikes are not long put < short put < short call < long call")));
    }
    let legs = condor.opening_legs(side);
    let spot = facts.quotes.spot();
    for OptionLeg { symbol, action } in &legs {
        if symbol.root.settles_at(symbol.expiry) <= facts.now {
            return Err(invalid(format!("the expiry {} has passed", symbol.expiry)));
        }
        let quote = facts.quotes.quote(symbol).filter(|_| !symbol.root.is_adjusted());
        let Contract { root, expiry, right, strike } = symbol;
        let quote = quote.ok_or_else(|| invalid(format!("no {root} {expiry} {strike} {right} is listed")))?;
        if !quote.is_usable() || (!action.is_buy() && quote.bid == PerShare::ZERO) {
            return Err(invalid(format!("{symbol} has no usable quote")));
        }
        if right.beyond(*strike, spot) <= PerShare::ZERO {
            return Err(invalid(format!("the {strike} {right} is not out of the money, with the price at {spot}")));
        }
    }
    legs.iter().try_for_each(|leg| not_conflicting(leg, facts.commitments))?;
    let market @ (natural, _) = market_price(&legs, facts.quotes).map_err(unquoted)?;
    not_worse_than_market(credit, market)?;
    let wing = condor.worth_at_most(side);
    if [natural, credit].iter().any(|credit| *credit <= NetCredit::ZERO || *credit >= wing.received()) {
        not_better_than_market(credit, market)?;
        return Err(invalid(format!(
            "a credit must be above 0 and under the wing of {wing}, and the market pays {natural}"
        )));
    }
    Ok((legs, market))
}

fn rolling(roll: &RollTerms, facts: &Facts) -> Result<(OrderPurpose, Vec<OptionLeg>, NetCredit), Refusal> {
    let RollTerms { held, to, side, close_credit, open_credit } = roll;
    let keeps_the_rest = side.is_none_or(|side| *to == held.condor.with_side(side, to.side(side)));
    if *to == held.condor || !keeps_the_rest {
        return Err(InvalidArgument
            .because("the roll must change the side that it names, and only that", "Call find_roll_candidates."));
    }
    let closing = Closing::of_sides(held, *side, facts.quotes);
    closing.check_price(*close_credit, facts.quotes)?;
    let close = closing.legs;
    not_worse_than_market(*close_credit, market_price(&close, facts.quotes).map_err(unquoted)?)?;
    let (open, market) = opening(to, *side, *open_credit, facts, InvalidArgument)?;
    if side.is_none() {
        // The first half would fill and the second could not, which is an exit under another name.
        not_better_than_market(*open_credit, market)?;
        return Ok((OrderPurpose::RollClose { then_open: to.clone(), credit: *open_credit }, close, *close_credit));
    }
    // A leg that both spreads share stays where it is.
    let old = held.condor.all_closing_legs(*side);
    let is_undone_by = |leg: &OptionLeg, others: &[OptionLeg]| {
        others.iter().any(|other| other.symbol == leg.symbol && other.action.is_buy() != leg.action.is_buy())
    };
    let legs =
        close.iter().filter(|leg| !is_undone_by(leg, &open)).chain(open.iter().filter(|leg| !is_undone_by(leg, &old)));
    let legs: Vec<_> = legs.cloned().collect();
    if let Some(twice) = legs.iter().find(|leg| legs.iter().filter(|other| other.symbol == leg.symbol).count() > 1) {
        let cause = format!("one order cannot both close and open {}", twice.symbol);
        return Err(
            ConflictingLeg.because(cause, "Choose strikes that the old spread does not use, or another expiry.")
        );
    }
    let buys_a_wing = legs.iter().any(|leg| leg.action == Action::BuyToOpen);
    if let Some(short) = legs.iter().find(|leg| leg.action == Action::SellToOpen).filter(|_| !buys_a_wing) {
        let cause = format!("{} would be sold without a wing in the same order, which brokers refuse", short.symbol);
        return Err(ConflictingLeg.because(cause, "Move the long strike too."));
    }
    Ok((OrderPurpose::SpreadRoll(to.clone()), legs, roll.net_credit()))
}

fn not_conflicting(OptionLeg { symbol, action }: &OptionLeg, commitments: &Commitments) -> Result<(), Refusal> {
    let cause = match action {
        Action::BuyToOpen if !commitments.may_buy(symbol) => {
            format!("{symbol} cannot be bought as a wing, because the account is short of it or has ordered to be")
        }
        Action::SellToOpen if !commitments.may_sell(symbol) => {
            format!("{symbol} cannot be sold short, because the account holds it long or has ordered it")
        }
        _ => return Ok(()),
    };
    Err(ConflictingLeg.because(cause, "Search again, which leaves such contracts out."))
}

fn drift_allowed(price: NetCredit) -> NetCredit {
    NetCredit::from_units(price.units().abs() / 10).max(MIN_DRIFT_ALLOWED)
}

fn not_worse_than_market(credit: NetCredit, market @ (natural, _): MarketPrice) -> Result<(), Refusal> {
    if credit < natural - drift_allowed(natural) { Err(drift(credit, market)) } else { Ok(()) }
}

fn not_better_than_market(credit: NetCredit, market @ (_, mid): MarketPrice) -> Result<(), Refusal> {
    if credit > mid + drift_allowed(mid) { Err(drift(credit, market)) } else { Ok(()) }
}

fn drift(credit: NetCredit, (natural, mid): MarketPrice) -> Refusal {
    let cause =
        format!("a net credit of {credit} is off the market, which is {natural} at the natural price and {mid} at mid");
    PriceDrift.because(cause, "Search again, and propose at the new price.")
}

/// A roll that lowers the maximum loss is allowed even when the account is over its limits.
fn may_take_on(max_loss: Usd, replaced: Usd, facts: &Facts) -> Result<(), Refusal> {
    if let Some(reason) = facts.halt {
        return Err(
            Halted.because(format!("trading is halted: {reason}"), "Exits still work; only the owner can resume.")
        );
    }
    if facts.options_level < SPREADS_LEVEL {
        let cause = format!("the account has options level {}, and spreads need {SPREADS_LEVEL}", facts.options_level);
        return Err(RiskLimit.because(cause, "The owner must ask the broker for that level."));
    }
    let (room, limit) = facts.headroom.tightest();
    if max_loss > room.max(replaced) {
        let cause = format!("the maximum loss would be {max_loss} USD, and {limit} has room for {room}");
        return Err(RiskLimit.because(cause, "Use a smaller qty or narrower wings, or close a position first."));
    }
    Ok(())
}

/// Even steps from mid to the limit and never past it, each on the order's tick. A close always offers at least a tick.
fn walk(mid: NetCredit, limit: NetCredit, legs: &[OptionLeg], ticks: Ticks) -> Vec<NetCredit> {
    let ticks = ticks.for_order(legs);
    let only_closes = legs.iter().all(|leg| !leg.action.opens());
    let buys = legs.iter().any(|leg| leg.action.is_buy());
    let must_pay = buys && (only_closes || legs.len() == 1);
    let start = if must_pay { mid.min(-ticks.smallest()) } else { mid };
    let room = (start - limit).units().max(0);
    let step = |left: i64| ticks.in_our_favour(limit + NetCredit::from_units(room * left / WALK_STEPS));
    let mut prices: Vec<_> = (0..=WALK_STEPS).rev().map(step).collect();
    prices.dedup();
    prices
}
