//! An entry order, the states that it passes through, and the trade that it ends as.

use jiff::Timestamp;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::{
    bracket::Bracket,
    entry::EntryKind,
    fills::FillOrigin,
    ids::{AccountId, EvaluationId, OrderId, Symbol},
    names::Side,
    number::Within,
    units::{Money, Price, Qty},
};

crate::named_by_serde!(OrderStatus, CancelReason, ExitReason);

/// A limit entry with its stop and target attached. This is the record; [`crate::risk::ApprovedOrder`] is the authority.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct EntryOrder {
    pub id: OrderId,
    pub account: AccountId,
    pub evaluation: EvaluationId,
    pub symbol: Symbol,
    pub bracket: Bracket,
    #[serde(default, skip_serializing_if = "EntryKind::is_limit")]
    pub entry_kind: EntryKind,
    pub qty: Qty,
    pub leverage: Within<1, 100>,
    /// The loss at the stop, fees included: 1R.
    pub risk: Money,
}

impl EntryOrder {
    /// What a fill is to this entry, as far as its order's client id tells.
    pub fn origin_of(&self, client_id: &str) -> FillOrigin {
        match client_id {
            own if own == self.id.as_str() => FillOrigin::Entry,
            close if close.starts_with(&self.id.close_prefix()) => FillOrigin::Other(ExitReason::Requested),
            _ => FillOrigin::Other(ExitReason::Manual),
        }
    }

    pub fn notional(&self) -> Money {
        self.qty.at(self.bracket.entry)
    }

    pub fn margin(&self) -> Money {
        Money::clamped(self.notional().get() / Decimal::from(self.leverage.get())).as_charge()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OrderStatus {
    /// Stored, and perhaps sent. Only a look-up at the venue can tell, so it is never sent again.
    Sending,
    Working,
    Filled,
    Cancelled,
    Rejected,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CancelReason {
    PoiEnded,
    TargetTradedFirst,
    StopTradedFirst,
    TimedOut,
    DailyLoss,
    Halted,
    /// The owner, or an agent of theirs, asked to cancel or close it.
    Requested,
    AtVenue,
    /// A market entry found nothing to trade with inside its limit.
    NotFilledAtOnce,
    /// The same, for what was left of one that filled in part.
    RestNotFilledAtOnce,
    /// The venue would not say what became of it, and the owner ended it in our books.
    WrittenOff,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fill {
    pub at: Timestamp,
    pub price: Price,
    pub qty: Qty,
    pub fee: Money,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExitReason {
    StopLoss,
    TakeProfit,
    /// At a stop that `break_even_at_r` had set.
    BreakEven,
    /// At a stop that `trail_atr` had set.
    TrailingStop,
    /// Closed by us, after `max_hold_hours`.
    MaxHold,
    /// Closed by us, on an instruction.
    Requested,
    /// Closed by us, because its stop could not be placed.
    Unprotected,
    /// Closed by an order that was not ours.
    Manual,
    /// Also automatic deleveraging.
    Liquidation,
    /// Such as a delisting.
    ByVenue,
    /// The venue never showed how it ended, so its exit price is an assumption.
    WrittenOff,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exit {
    pub fill: Fill,
    pub reason: ExitReason,
    /// Paid over the position's life.
    pub funding: Money,
}

/// A closed position.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trade {
    pub evaluation_id: EvaluationId,
    pub account: AccountId,
    pub symbol: Symbol,
    pub side: Side,
    pub qty: Qty,
    pub entry_price: Price,
    pub exit_price: Price,
    pub opened_at: Timestamp,
    pub closed_at: Timestamp,
    pub exit_reason: ExitReason,
    pub fees: Money,
    pub funding: Money,
    /// After fees and funding.
    pub pnl: Money,
    /// `pnl` over the planned risk of what filled.
    pub r: Decimal,
}

impl Trade {
    pub fn new(order: &EntryOrder, entry: Fill, exit: Exit) -> Trade {
        let side = order.bracket.side;
        let fees = (entry.fee + exit.fill.fee).as_charge();
        let pnl = (entry.qty.times(side.gain(entry.price, exit.fill.price)) - fees - exit.funding).as_gain();
        Trade {
            evaluation_id: order.evaluation.clone(),
            account: order.account.clone(),
            symbol: order.symbol.clone(),
            side,
            qty: entry.qty,
            entry_price: entry.price,
            exit_price: exit.fill.price,
            opened_at: entry.at,
            closed_at: exit.fill.at,
            exit_reason: exit.reason,
            fees,
            funding: exit.funding,
            pnl,
            r: pnl
                .per(order.risk.times(entry.qty.get().checked_div(order.qty.get()).unwrap_or_default()))
                .unwrap_or_default(),
        }
    }
}
