//! An account's own limits, and the facts that they are checked against.

use jiff::Timestamp;
use rust_decimal::dec;
use serde::{Deserialize, Serialize};

use crate::{
    ids::Symbol,
    names::Side,
    number::Within,
    order::EntryOrder,
    protections::{Losses, TradeResult},
    units::{Money, Percent, Price, Qty, Ratio, Threshold, Tick},
    venue::Holding,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Of equity, lost if the stop fills.
    pub risk_percent: Percent,
    /// Applies after the planner's floor, and never lowers it.
    pub min_rr_ratio: Ratio,
    pub max_open_positions: Within<1, 100>,
    /// Notional value, as a multiple of equity.
    pub max_total_exposure: Ratio,
    pub max_same_direction_exposure: Ratio,
    pub leverage: Within<1, 100>,
    /// Of the equity that the UTC day began with.
    pub max_daily_loss_percent: Percent,
    pub max_quote_age_seconds: Within<1, 3600>,
    /// Once a candle closes this many R in profit, the stop goes to the entry plus costs.
    pub break_even_at_r: Option<Threshold>,
    /// The stop follows each close, this many ATRs behind it.
    pub trail_atr: Option<Threshold>,
    /// The first time that a candle closes this many R in profit, `take_partial_percent` of the position is closed.
    pub take_partial_at_r: Option<Threshold>,
    pub take_partial_percent: Within<1, 99>,
    pub max_hold_hours: Option<Within<1, 8760>>,
    /// How long a symbol is not entered after its stop-out.
    pub cooldown_minutes: Option<Within<1, 43200>>,
    /// These two halt the account until its owner resumes.
    pub max_losing_streak: Option<Within<1, 100>>,
    pub max_drawdown_percent: Option<Threshold>,
}

impl Default for Limits {
    fn default() -> Self {
        Limits {
            risk_percent: Percent::clamped(dec!(0.5)),
            min_rr_ratio: Ratio::clamped(dec!(1.5)),
            max_open_positions: Within::of::<3>(),
            max_total_exposure: Ratio::clamped(dec!(4)),
            max_same_direction_exposure: Ratio::clamped(dec!(3)),
            leverage: Within::of::<5>(),
            max_daily_loss_percent: Percent::clamped(dec!(3)),
            max_quote_age_seconds: Within::of::<120>(),
            break_even_at_r: None,
            trail_atr: None,
            take_partial_at_r: None,
            take_partial_percent: Within::of::<50>(),
            max_hold_hours: None,
            cooldown_minutes: None,
            max_losing_streak: None,
            max_drawdown_percent: None,
        }
    }
}

impl Limits {
    pub fn daily_loss_allowed(&self, day: DayStart) -> Money {
        day.equity.percent(self.max_daily_loss_percent)
    }

    pub fn daily_loss_is_reached(&self, day: DayStart, realised_today: Money) -> bool {
        realised_today < Money::ZERO && -realised_today >= self.daily_loss_allowed(day)
    }
}

/// The equity that a UTC day began with. It is taken once, so open profit and transfers do not move the day's limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DayStart {
    pub midnight: Timestamp,
    pub equity: Money,
}

impl DayStart {
    /// From the day's first look at the account, which may come after trades have closed.
    pub fn first_seen(midnight: Timestamp, equity: Money, realised_today: Money) -> DayStart {
        DayStart { midnight, equity: equity - realised_today }
    }
}

/// As the venue reports it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Balance {
    pub equity: Money,
    /// Not held as margin by a position or a working order.
    pub available: Money,
}

/// A venue's terms for one symbol.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Instrument {
    pub tick: Tick,
    pub lot: Qty,
    pub min_qty: Qty,
    pub max_qty: Option<Qty>,
    pub min_notional: Money,
    pub max_leverage: u32,
    pub maintenance_margin: Percent,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Quote {
    pub price: Price,
    pub at: Timestamp,
}

/// What the store knows about an account, read under the account's lock.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Book {
    /// Open positions and working orders alike.
    pub exposures: Vec<Exposure>,
    /// Positions at the venue that we did not open.
    pub foreign: Vec<Exposure>,
    /// Entries that wait for the owner. They are no exposure yet.
    pub proposed: Vec<EntryOrder>,
    pub realised_today: Money,
    /// The recent trades that were stopped out.
    pub stop_outs: Vec<TradeResult>,
    pub losses: Losses,
    pub already_ordered: bool,
    /// The reason, if the account is halted.
    pub halt: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Exposure {
    pub symbol: Symbol,
    pub side: Side,
    pub notional: Money,
}

impl Exposure {
    pub fn of_order(order: &EntryOrder) -> Exposure {
        Exposure { symbol: order.symbol.clone(), side: order.bracket.side, notional: order.notional() }
    }

    pub fn of_holding(held: &Holding) -> Exposure {
        Exposure { symbol: held.symbol.clone(), side: held.side, notional: held.qty.at(held.entry) }
    }
}
