//! Which legs close a condor, and at what price.

use serde::{Deserialize, Serialize};

use super::{Action, BidAsk, Contract, Held, NetCredit, OptionLeg, PerShare, Quotes, Right, Vertical, market_price};
use crate::proposal::{Refusal, RefusalCode};

/// A short that asks no more than this shows its wing to be worthless.
const WORTHLESS: PerShare = PerShare::from_units(1_000);

/// One order that closes legs. A whole condor takes one, and what is left of a broken one can take several.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Closing {
    pub legs: Vec<OptionLeg>,
    pub qty: u32,
    /// `None` for a lone leg, whose worth no wing bounds.
    pub worth_at_most: Option<PerShare>,
}

/// How much of a position an exit closes. The default is all of it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    pub qty: Option<u32>,
    pub side: Option<Right>,
}

impl Part {
    pub const ALL: Part = Part { qty: None, side: None };

    /// Refuses more than is `held`. A quantity or a side that is all there is comes back as `None`.
    pub fn of(self, held: &Held) -> Result<Part, Refusal> {
        let invalid = |cause: String, next_step: &str| Err(RefusalCode::InvalidArgument.because(cause, next_step));
        if let Some(qty) = self.qty.filter(|qty| !(1..=held.qty).contains(qty)) {
            let next_step = format!("Give a qty from 1 to {}, or leave it out to close them all.", held.qty);
            return invalid(format!("qty is {qty}, and the position holds {}", held.qty), &next_step);
        }
        if let Some(side) = self.side.filter(|side| held.condor.side(*side).is_none()) {
            let cause = format!("the position has no open {side} side: it is {}", held.condor);
            return invalid(cause, "Leave `side` out to close what it has.");
        }
        let part = Part {
            qty: self.qty.filter(|qty| *qty < held.qty),
            side: self.side.filter(|_| held.condor.only_side().is_none()),
        };
        if part != Part::ALL && !held.is_whole() {
            let cause = "the position has lost a leg, so its most dangerous legs are closed first".into();
            return invalid(cause, "Leave out `qty` and `side`.");
        }
        Ok(part)
    }
}

/// Why no order can close any more of a position.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum OnlyWingsLeft {
    /// Selling this one would leave shares with nothing to cap their loss.
    Hedging(Contract),
    Bidless,
}

impl From<OnlyWingsLeft> for Refusal {
    fn from(left: OnlyWingsLeft) -> Refusal {
        match left {
            OnlyWingsLeft::Hedging(wing) => RefusalCode::InvalidArgument.because(
                format!("{wing} is kept until you close the shares that it hedges"),
                "Close the shares at the broker, or exercise the wing there.",
            ),
            OnlyWingsLeft::Bidless => RefusalCode::InvalidArgument
                .because("only long wings with no bid are left", "They risk nothing, so leave them to expire."),
        }
    }
}

impl Closing {
    /// One side of a whole condor, or both.
    pub fn of_sides(held: &Held, side: Option<Right>, quotes: &dyn Quotes) -> Closing {
        Closing::of_spreads(held, side, held.qty, quotes)
    }

    /// The order that closes `part`, or for all of a broken condor the next one.
    pub fn of_part(held: &Held, part: Part, quotes: &dyn Quotes) -> Result<Closing, Refusal> {
        match part.of(held)? {
            Part::ALL => Ok(Closing::next_of(held, quotes)?),
            Part { qty, side } => Ok(Closing::of_spreads(held, side, qty.unwrap_or(held.qty), quotes)),
        }
    }

    /// The next order of an exit. The most dangerous legs go first: a short that has lost its wing, then whole spreads,
    /// and last the wings that hedge nothing.
    pub fn next_of(held: &Held, quotes: &dyn Quotes) -> Result<Closing, OnlyWingsLeft> {
        let lone = |symbol, action, qty| Closing { legs: vec![OptionLeg { symbol, action }], qty, worth_at_most: None };
        let shorts_on = |right| held.condor.vertical(right).map_or(0, |vertical| held.holds(&vertical.short));
        for Vertical { short, long: wing, .. } in held.condor.verticals() {
            let uncovered = held.holds(&short).saturating_sub(held.holds(&wing));
            if uncovered > 0 {
                return Ok(lone(short, Action::BuyToClose, uncovered));
            }
        }
        match Right::BOTH.map(shorts_on) {
            [0, 0] => {}
            [puts, 0] => return Ok(Closing::of_spreads(held, Some(Right::Put), puts, quotes)),
            [0, calls] => return Ok(Closing::of_spreads(held, Some(Right::Call), calls, quotes)),
            [puts, calls] => return Ok(Closing::of_spreads(held, None, puts.min(calls), quotes)),
        }
        for vertical in held.condor.verticals() {
            let hedging = held.hedging.get(&vertical.long).copied().unwrap_or(0);
            let spare = held.holds(&vertical.long).saturating_sub(hedging);
            if spare > 0 && !has_worthless_wing(&vertical, quotes) {
                return Ok(lone(vertical.long, Action::SellToClose, spare));
            }
        }
        Err(held.hedging.keys().next().cloned().map_or(OnlyWingsLeft::Bidless, OnlyWingsLeft::Hedging))
    }

    /// A wing that nobody bids for would hold up the whole order, so it is left to expire. A short never is.
    fn of_spreads(held: &Held, side: Option<Right>, qty: u32, quotes: &dyn Quotes) -> Closing {
        let mut legs = held.condor.all_closing_legs(side);
        for vertical in held.condor.verticals().filter(|vertical| has_worthless_wing(vertical, quotes)) {
            legs.retain(|leg| leg.symbol != vertical.long);
        }
        Closing { legs, qty, worth_at_most: Some(held.condor.worth_at_most(side)) }
    }

    /// The natural price, on a tick that reaches it: at least one tick, and never more than the wing.
    pub fn natural_price(&self, quotes: &dyn Quotes) -> Result<NetCredit, Refusal> {
        let (natural, _) = market_price(&self.legs, quotes).map_err(unquoted)?;
        let ticks = quotes.ticks().for_order(&self.legs);
        let on_tick = ticks.against_us(natural.up_to_cent());
        if !self.buys() {
            return Ok(on_tick.max(ticks.smallest()));
        }
        let offer = on_tick.min(-ticks.smallest());
        Ok(self.worth_at_most.map_or(offer, |wing| offer.max(wing.paid())))
    }

    pub(super) fn check_price(&self, credit: NetCredit, quotes: &dyn Quotes) -> Result<(), Refusal> {
        let least = quotes.ticks().for_order(&self.legs).smallest();
        let cause = match self.worth_at_most {
            Some(wing) if credit < wing.paid() || credit > -least => {
                format!("closing costs from {least} up to the wing of {wing}, not {}", -credit)
            }
            None if self.buys() && credit > -least => format!("closing costs at least {least}, not {}", -credit),
            None if !self.buys() && credit < least => format!("a wing is sold for at least {least}, not {credit}"),
            _ => return Ok(()),
        };
        Err(RefusalCode::InvalidArgument.because(cause, "Give a price in that range, or use a market order."))
    }

    fn buys(&self) -> bool {
        self.legs.iter().any(|leg| leg.action.is_buy())
    }
}

/// A wing with no quote at all is worthless only if its short, which is worth more, shows it to be.
fn has_worthless_wing(vertical: &Vertical, quotes: &dyn Quotes) -> bool {
    let short = quotes.quote(&vertical.short).filter(BidAsk::is_usable);
    let long = quotes.quote(&vertical.long).filter(BidAsk::is_usable);
    long.map_or(short.is_some_and(|short| short.ask <= WORTHLESS), |long| long.bid == PerShare::ZERO)
}

pub(super) fn unquoted(contract: Contract) -> Refusal {
    RefusalCode::MarketClosed.because(format!("{contract} has no usable quote"), "Try again when it is quoted.")
}
