//! Personal Guard: one run's advice, against one account's position and its own venue's price.

use std::fmt;

use jiff::Timestamp;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use super::{Advice, Reduction};
use crate::{
    account::{Instrument, Limits, Quote},
    freshness::staleness,
    order::EntryOrder,
    units::{Percent, Price, Qty},
};

/// A change to an order that has been checked, and can be wished for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "adjustment", rename_all = "snake_case")]
pub enum Adjustment {
    Tighten { stop_loss: Price },
    Reduce { qty: Qty },
    Close,
    Retarget { take_profit: Price },
    CancelEntry,
}

impl fmt::Display for Adjustment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Adjustment::Tighten { stop_loss } => write!(f, "move the stop to {stop_loss}"),
            Adjustment::Reduce { qty } => write!(f, "close {qty} at market"),
            Adjustment::Close => f.write_str("close it all at market"),
            Adjustment::Retarget { take_profit } => write!(f, "move the target to {take_profit}"),
            Adjustment::CancelEntry => f.write_str("cancel the entry"),
        }
    }
}

/// `held` has the quantity and the stop that the position has now. The error says why it is left as it is.
pub fn personal_guard(
    advice: Advice,
    held: &EntryOrder,
    limits: &Limits,
    (instrument, quote): (Instrument, Quote),
    now: Timestamp,
) -> Result<Adjustment, String> {
    match advice {
        Advice::Hold => Err("the advice is to hold".into()),
        Advice::Exit => Ok(Adjustment::Close),
        Advice::Reduce { percent } => {
            let reduction = Reduction::Percent(Percent::clamped(Decimal::from(percent.get())));
            reduction.of(held.qty, &instrument).map(|qty| Adjustment::Reduce { qty })
        }
        Advice::Defend { stop_loss } => {
            if let Some(fault) = staleness(quote.at, now, limits.max_quote_age_seconds.get()) {
                return Err(format!("the last price is {fault}"));
            }
            let old = held.bracket.stop_loss;
            let price = quote.price;
            let tightened = held.bracket.tightened(stop_loss, instrument.tick, price);
            let why = || format!("{stop_loss} is not between its stop {old} and the price {price}");
            tightened.map(|stop_loss| Adjustment::Tighten { stop_loss }).ok_or_else(why)
        }
    }
}
