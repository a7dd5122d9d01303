//! The rules that the new legs of an entry or a roll must pass, whatever the account's limits.

use jiff::Timestamp;

use super::{
    Action, Closing, Commitments, Condor, Contract, NetCredit, OptionLeg, OrderPurpose, PerShare, Quotes, Right,
    RollTerms, Structure, Vertical, closing::unquoted, market_price,
};
use crate::proposal::{Refusal, RefusalCode::*};

/// A price may be off the market by a tenth, or by this if that is more.
const MIN_DRIFT_ALLOWED: NetCredit = NetCredit::from_units(500);

/// The natural price, and the mid.
type MarketPrice = (NetCredit, NetCredit);

/// What new legs are judged against.
#[derive(Clone, Copy)]
pub struct Market<'a> {
    pub quotes: &'a dyn Quotes,
    /// Leaves out the legs of the position that is being rolled.
    pub commitments: &'a Commitments,
    pub now: Timestamp,
}

/// Spreads that are to be sold.
pub(super) struct Opening<'a> {
    pub condor: &'a Condor,
    /// `None` opens all of it.
    pub side: Option<Right>,
    pub credit: NetCredit,
    /// What a roll moves away from.
    pub replaces: Option<&'a Condor>,
}

/// The order that a roll starts with.
pub(super) struct RollOrder {
    pub purpose: OrderPurpose,
    pub legs: Vec<OptionLeg>,
    pub limit: NetCredit,
}

impl Opening<'_> {
    pub fn check(&self, market: Market) -> Result<(Vec<OptionLeg>, MarketPrice), Refusal> {
        let Opening { condor, side, credit, .. } = *self;
        if !condor.is_in_order() {
            return Err(self.invalid(format!(
                "in {condor} each long strike must be beyond its short, and the short put not above the short call"
            )));
        }
        let legs = condor.opening_legs(side);
        legs.iter().try_for_each(|leg| self.check_listed(leg, market))?;
        let spot = market.quotes.spot();
        if let Some(Vertical { right, short, .. }) = condor.verticals_on(side).find(|it| !self.may_sell(it, spot)) {
            let strike = short.strike;
            return Err(self.invalid(format!("the {strike} {right} is not out of the money, with the price at {spot}")));
        }
        legs.iter().try_for_each(|leg| not_conflicting(leg, market.commitments))?;
        let price @ (natural, _) = market_price(&legs, market.quotes).map_err(unquoted)?;
        not_worse_than_market(credit, price)?;
        let wing = condor.worth_at_most(side);
        if [natural, credit].iter().any(|credit| *credit <= NetCredit::ZERO || *credit >= wing.received()) {
            not_better_than_market(credit, price)?;
            return Err(self.invalid(format!(
                "a credit must be above 0 and under the wing of {wing}, and the market pays {natural}"
            )));
        }
        Ok((legs, price))
    }

    fn check_listed(&self, OptionLeg { symbol, action }: &OptionLeg, market: Market) -> Result<(), Refusal> {
        let Contract { root, expiry, right, strike } = symbol;
        if root.settles_at(*expiry) <= market.now {
            return Err(self.invalid(format!("the expiry {expiry} has passed")));
        }
        let quote = market.quotes.quote(symbol).filter(|_| !root.is_adjusted());
        let quote = quote.ok_or_else(|| self.invalid(format!("no {root} {expiry} {strike} {right} is listed")))?;
        if !quote.is_usable() || (!action.is_buy() && quote.bid == PerShare::ZERO) {
            return Err(self.invalid(format!("{symbol} has no usable quote")));
        }
        Ok(())
    }

    /// A short is sold out of the money, unless it is a fly's or it defends a position.
    fn may_sell(&self, Vertical { right, short, long }: &Vertical, spot: PerShare) -> bool {
        let is_out = |contract: &Contract| right.beyond(contract.strike, spot) > PerShare::ZERO;
        let is_a_fly_around_spot = self.condor.structure() == Structure::IronFly && is_out(long);
        let old = self.replaces.and_then(|old| old.side(*right));
        let is_no_deeper = old.is_some_and(|old| right.beyond(short.strike, old.short) >= PerShare::ZERO);
        // The other side's short bounds how far.
        let is_brought_in = self.side.is_some() && self.condor.only_side().is_none();
        is_out(short) || is_a_fly_around_spot || is_no_deeper || is_brought_in
    }

    fn invalid(&self, cause: String) -> Refusal {
        match self.replaces {
            None => InvalidCandidate.because(cause, "Search again, and pass a candidate unchanged."),
            Some(_) => InvalidArgument.because(cause, "Take strikes and an expiry from find_roll_candidates."),
        }
    }
}

impl Condor {
    /// The legs that open it, if they and the price pass the gate.
    pub fn check_entry(&self, credit: NetCredit, market: Market) -> Result<Vec<OptionLeg>, Refusal> {
        let (legs, price) = Opening { condor: self, side: None, credit, replaces: None }.check(market)?;
        not_better_than_market(credit, price)?;
        Ok(legs)
    }
}

impl RollTerms {
    /// Whether its legs and prices pass the gate.
    pub fn can_be_ordered(&self, market: Market) -> bool {
        rolling(self, market).is_ok()
    }
}

pub(super) fn rolling(roll: &RollTerms, market: Market) -> Result<RollOrder, Refusal> {
    let RollTerms { held, to, side, close_credit, open_credit } = roll;
    let from = &held.condor;
    let has_the_same_sides =
        Right::BOTH.into_iter().all(|right| to.side(right).is_some() == from.side(right).is_some());
    let keeps_the_rest =
        side.is_none_or(|side| to.root == from.root && to.without_side(side) == from.without_side(side));
    if to == from || !has_the_same_sides || !keeps_the_rest {
        return Err(InvalidArgument
            .because("the roll must change the side that it names, and only that", "Call find_roll_candidates."));
    }
    let closing = Closing::of_sides(held, *side, market.quotes);
    closing.check_price(*close_credit, market.quotes)?;
    let close = closing.legs;
    not_worse_than_market(*close_credit, market_price(&close, market.quotes).map_err(unquoted)?)?;
    let (open, price) =
        Opening { condor: to, side: *side, credit: *open_credit, replaces: Some(from) }.check(market)?;
    if side.is_none() {
        // The first half would fill and the second could not, which is an exit under another name.
        not_better_than_market(*open_credit, price)?;
        let purpose = OrderPurpose::RollClose { then_open: to.clone(), credit: *open_credit };
        return Ok(RollOrder { purpose, legs: close, limit: *close_credit });
    }
    // A leg that both spreads share stays where it is.
    let old = from.all_closing_legs(*side);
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
    Ok(RollOrder { purpose: OrderPurpose::SpreadRoll(to.clone()), legs, limit: roll.net_credit() })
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
