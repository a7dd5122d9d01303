//! The owner's standing exit rules: break-even, the trailing stop, the partial exit and the longest hold.
//!
//! They go by a candle's close and never by its range, since a candle does not say in what order its prices traded.

use jiff::{SignedDuration, Timestamp};
use lastword_gate::{
    account::Limits,
    names::Side,
    order::{ExitReason, Fill},
    units::{Distance, Price, Threshold},
};
use lastword_market::Market;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::{LiveOrder, Quiet, position::Position};

/// How long after `max_hold_hours` a position is left to its market's candle, which has the price that replay would use.
const TIME_FOR_A_CANDLE: SignedDuration = SignedDuration::from_mins(1);

lastword_gate::named_by_serde!(PositionRule);

/// An exit rule, by the name of the limit that turns it on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PositionRule {
    BreakEvenAtR,
    TrailAtr,
    TakePartialAtR,
    MaxHoldHours,
}

impl PositionRule {
    /// What a trade is called that this rule ends.
    pub fn exit_reason(self) -> ExitReason {
        match self {
            PositionRule::BreakEvenAtR => ExitReason::BreakEven,
            PositionRule::TrailAtr => ExitReason::TrailingStop,
            PositionRule::TakePartialAtR => ExitReason::Requested,
            PositionRule::MaxHoldHours => ExitReason::MaxHold,
        }
    }
}

/// What one close asks of a position. It has yet to be checked against the account's own venue.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct DueExits {
    pub stop: Option<RuleStop>,
    pub takes_partial: bool,
    /// The next close, which decides afresh.
    pub expires_at: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct RuleStop {
    pub rule: PositionRule,
    pub stop_loss: Price,
}

/// A candle's close, as the rules see it.
pub(crate) struct MarketClose<'a> {
    pub market: &'a Market,
    pub price: Price,
    pub at: Timestamp,
    pub atr: Distance,
}

impl LiveOrder {
    /// `None` if the close asks nothing new of it.
    pub(crate) fn exits_due_at(&self, close: &MarketClose, limits: &Limits) -> Option<DueExits> {
        let position = self.managed_position().filter(|position| position.entry.at <= close.at)?;
        let side = self.order.bracket.side;
        let gain = side.gain(position.entry.price, close.price);
        let has_gained = |r: Threshold| gain >= self.order.bracket.risk().times(r.ratio()).get();
        let tick = close.market.tick;

        let mut wanted = Vec::new();
        if limits.break_even_at_r.is_some_and(has_gained) {
            let stop_loss = break_even_stop(side, position.entry, close.market);
            wanted.push(RuleStop { rule: PositionRule::BreakEvenAtR, stop_loss });
        }
        if let Some(atrs) = limits.trail_atr {
            let trailing = close.price.shifted(side.signed(-close.atr.times(atrs.ratio()).get()));
            wanted.push(RuleStop { rule: PositionRule::TrailAtr, stop_loss: tick.next(trailing, side.backward()) });
        }
        let held = self.held().bracket;
        wanted.retain(|stop| held.tightened(stop.stop_loss, tick, close.price).is_some());
        let stop = wanted.into_iter().max_by_key(|stop| side.signed(stop.stop_loss.get()));

        let takes_partial = !self.wishes.has_had_partial && limits.take_partial_at_r.is_some_and(has_gained);
        let expires_at = close.at + close.market.timeframe.duration();
        (stop.is_some() || takes_partial).then_some(DueExits { stop, takes_partial, expires_at })
    }

    /// Which candles can ask nothing of it, by any of the rules.
    pub(crate) fn quiet_under_exit_rules(&self, market: &Market, limits: &Limits) -> Quiet {
        let Some(position) = self.managed_position().filter(|_| limits.trail_atr.is_none()) else {
            return Quiet::NEVER;
        };
        let side = self.order.bracket.side;
        let short_of = |r: Threshold| {
            let gain = self.order.bracket.risk().times(r.ratio()).get();
            Quiet::short_of(position.entry.price.shifted(side.signed(gain)), side)
        };
        let can_still_break_even =
            || side.is_ahead(break_even_stop(side, position.entry, market), self.held().bracket.stop_loss);
        let longest_hold = |hours: u32| Quiet::until(position.entry.at + SignedDuration::from_hours(hours.into()));
        let rules = [
            limits.break_even_at_r.filter(|_| can_still_break_even()).map(short_of),
            limits.take_partial_at_r.filter(|_| !self.wishes.has_had_partial).map(short_of),
            limits.max_hold_hours.map(|hours| longest_hold(hours.get())),
        ];
        rules.into_iter().flatten().fold(Quiet::ALWAYS, Quiet::and)
    }

    /// Whether `max_hold_hours` wants it closed. Outside a stock market's hours that waits for the open.
    pub(crate) fn is_held_too_long(&self, limits: &Limits, now: Timestamp) -> bool {
        let (Some(position), Some(hours)) = (self.managed_position(), limits.max_hold_hours) else { return false };
        now.duration_since(position.entry.at) >= SignedDuration::from_hours(hours.get().into())
            && self.origin.market.venue.is_open_at(now)
    }

    /// The same, when no candle has come to say so, as in a market that is no longer watched.
    pub fn is_overdue_to_close(&self, limits: &Limits, now: Timestamp) -> bool {
        self.is_held_too_long(limits, now - TIME_FOR_A_CANDLE) && self.is_held_too_long(limits, now)
    }

    /// What the latest close asks of it, if that still waits for its venue's price.
    pub fn due_exits(&self, now: Timestamp) -> Option<DueExits> {
        self.wishes.due_exits.filter(|due| now < due.expires_at && self.managed_position().is_some())
    }

    /// The position, unless it is being closed or its size is not settled.
    fn managed_position(&self) -> Option<&Position> {
        let position = self.state.life.position()?;
        (position.rest.is_none() && !position.is_given_up && !self.wishes.wants_close()).then_some(position)
    }
}

/// The stop that gives back the entry's price and fee, after its own slippage and fee.
fn break_even_stop(side: Side, entry: Fill, market: &Market) -> Price {
    let costs = &market.costs;
    let fee_per_unit = entry.fee.get().checked_div(entry.qty.get()).unwrap_or_default();
    let to_recover = entry.price.shifted(side.signed(fee_per_unit));
    let after_slippage = Decimal::ONE - side.signed(costs.stop_slippage_percent.of(Decimal::ONE));
    let after_fee = Decimal::ONE - side.signed(costs.taker_percent.of(Decimal::ONE));
    let exact = to_recover.get().checked_div(after_slippage * after_fee).map_or(to_recover, Price::clamped);
    market.tick.next(exact, side.forward())
}
