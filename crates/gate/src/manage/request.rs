//! What an owner can ask for one order, checked against the account's own venue.

use jiff::Timestamp;

use super::Adjustment;
use crate::{
    account::{Instrument, Limits, Quote},
    freshness::staleness,
    order::EntryOrder,
    proposal::{Refusal, RefusalCode},
    units::{Percent, Price, Qty},
};

/// A change to one position or entry, as it was asked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PositionRequest {
    /// Cancels what is unfilled, and closes what has filled.
    Close,
    Reduce(Reduction),
    TightenStop(Price),
    MoveTarget(Price),
    /// Cancels what is unfilled, and keeps what has filled.
    CancelEntry,
}

/// How much of a position to close.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reduction {
    Qty(Qty),
    /// Of what is held now.
    Percent(Percent),
}

/// What the account's venue has just said of a symbol, as far as a request needs it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct SymbolFacts {
    pub instrument: Option<Instrument>,
    pub quote: Option<Quote>,
}

impl PositionRequest {
    /// `held` has the quantity, stop and target that the position has now.
    pub fn check(
        self,
        held: &EntryOrder,
        limits: &Limits,
        facts: SymbolFacts,
        now: Timestamp,
    ) -> Result<Adjustment, Refusal> {
        let side = held.bracket.side;
        match self {
            PositionRequest::Close => Ok(Adjustment::Close),
            PositionRequest::CancelEntry => Ok(Adjustment::CancelEntry),
            PositionRequest::Reduce(reduction) => {
                let fitted = reduction.of(held.qty, &facts.instrument()?);
                let qty = fitted.map_err(|why| invalid(why, "Choose another amount, or close it all."))?;
                Ok(Adjustment::Reduce { qty })
            }
            PositionRequest::TightenStop(asked) => {
                let price = facts.fresh_price(limits, now)?;
                let stop_loss = facts.instrument()?.tick.nearest(asked, side.backward());
                let old = held.bracket.stop_loss;
                if side.is_behind(stop_loss, old) {
                    let cause = format!("a stop never loosens, and {stop_loss} is looser than {old}");
                    return Err(invalid(cause, format!("Choose a stop between {old} and the price {price}.")));
                }
                if !side.is_behind(stop_loss, price) {
                    let cause = format!("the price {price} is already at or past {stop_loss}");
                    return Err(invalid(cause, format!("Choose a stop between {old} and the price, or close it.")));
                }
                Ok(Adjustment::Tighten { stop_loss })
            }
            PositionRequest::MoveTarget(asked) => {
                let price = facts.fresh_price(limits, now)?;
                let take_profit = facts.instrument()?.tick.nearest(asked, side.backward());
                if !side.is_ahead(take_profit, price) {
                    let cause = format!("the price {price} is already at or past {take_profit}");
                    let ahead = side.pick("above", "below");
                    return Err(invalid(cause, format!("Choose a target {ahead} the price, or close it.")));
                }
                Ok(Adjustment::Retarget { take_profit })
            }
        }
    }
}

/// What to ask for, to check an adjustment again later.
impl From<Adjustment> for PositionRequest {
    fn from(adjustment: Adjustment) -> PositionRequest {
        match adjustment {
            Adjustment::Tighten { stop_loss } => PositionRequest::TightenStop(stop_loss),
            Adjustment::Reduce { qty } => PositionRequest::Reduce(Reduction::Qty(qty)),
            Adjustment::Close => PositionRequest::Close,
            Adjustment::Retarget { take_profit } => PositionRequest::MoveTarget(take_profit),
            Adjustment::CancelEntry => PositionRequest::CancelEntry,
        }
    }
}

impl Reduction {
    /// From a door that has a field for each.
    pub fn either(qty: Option<Qty>, percent: Option<Percent>) -> Result<Reduction, Refusal> {
        match (qty, percent) {
            (Some(qty), None) => Ok(Reduction::Qty(qty)),
            (None, Some(percent)) => Ok(Reduction::Percent(percent)),
            _ => Err(invalid("a reduction is either a quantity or a percentage".into(), "Give `qty` or `percent`.")),
        }
    }

    /// The quantity to close out of `held`, on the venue's lot. Both it and what it leaves must be tradable.
    pub fn of(self, held: Qty, instrument: &Instrument) -> Result<Qty, String> {
        let (asked, words) = match self {
            Reduction::Qty(qty) => (qty, qty.to_string()),
            Reduction::Percent(percent) => (Qty::clamped(percent.of(held.get())), format!("{percent}%")),
        };
        if asked >= held {
            return Err(format!("{words} is not less than the {held} that is held"));
        }
        let qty = asked.rounded_down_to(instrument.lot);
        let least = instrument.min_qty.max(instrument.lot);
        if qty < least || held.less(qty) < least {
            return Err(format!("{words} of {held} is, or leaves, less than the venue's minimum of {least}"));
        }
        Ok(qty)
    }
}

impl SymbolFacts {
    fn instrument(&self) -> Result<Instrument, Refusal> {
        self.instrument.ok_or_else(|| unavailable("the venue does not list the symbol".into()))
    }

    fn fresh_price(&self, limits: &Limits, now: Timestamp) -> Result<Price, Refusal> {
        let quote = self.quote.ok_or_else(|| unavailable("the venue gave no price".into()))?;
        match staleness(quote.at, now, limits.max_quote_age_seconds.get()) {
            Some(fault) => Err(unavailable(format!("the last price is {fault}"))),
            None => Ok(quote.price),
        }
    }
}

impl From<(Instrument, Quote)> for SymbolFacts {
    fn from((instrument, quote): (Instrument, Quote)) -> SymbolFacts {
        SymbolFacts { instrument: Some(instrument), quote: Some(quote) }
    }
}

fn invalid(cause: String, next_step: impl Into<String>) -> Refusal {
    RefusalCode::InvalidArgument.because(cause, next_step)
}

fn unavailable(cause: String) -> Refusal {
    RefusalCode::Unavailable.because(cause, "Nothing was changed. `lastword status` says why; a close needs no price.")
}
