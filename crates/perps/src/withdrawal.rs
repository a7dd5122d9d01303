//! When an entry should no longer fill. Orders, proposals and trials all ask here.

use jiff::Timestamp;
use lastword_gate::{
    bracket::Bracket,
    ids::PoiId,
    order::{CancelReason, EntryOrder},
};
use lastword_market::{Candle, setup::Scanner};

use crate::{
    EntryOrigin, LiveOrder,
    position::{CloseReason, Wishes},
};

/// What a market has just done.
#[derive(Clone, Copy)]
pub struct MarketUpdate<'a> {
    pub scanner: &'a Scanner,
    /// `None` if time has passed with no candle.
    pub candle: Option<&'a Candle>,
}

/// An entry that has yet to fill.
pub(crate) struct WaitingEntry<'a> {
    pub bracket: &'a Bracket,
    pub poi: Option<&'a PoiId>,
    pub placed_at: Timestamp,
}

impl<'a> WaitingEntry<'a> {
    pub fn new(order: &'a EntryOrder, origin: &'a EntryOrigin) -> WaitingEntry<'a> {
        WaitingEntry { bracket: &order.bracket, poi: origin.poi.as_ref(), placed_at: origin.confirmed_at }
    }
}

impl MarketUpdate<'_> {
    pub(crate) fn concerns(&self, origin: &EntryOrigin) -> bool {
        let market = self.scanner.market();
        origin.market.venue == market.venue && origin.market.symbol == market.symbol
    }

    /// Why an entry in this market is spent, if it is.
    pub(crate) fn reason_to_cancel(&self, entry: &WaitingEntry, now: Timestamp) -> Option<CancelReason> {
        let bracket = entry.bracket;
        // After a restart, the candles up to the signal's own can come again.
        if self.candle.is_some_and(|candle| candle.open_time < entry.placed_at) {
            return None;
        }
        if self.candle.is_some_and(|candle| bracket.target_reached_by(candle.best(bracket.side))) {
            Some(CancelReason::TargetTradedFirst)
        } else if self.poi_has_ended(entry, now) {
            Some(CancelReason::PoiEnded)
        } else if self.scanner.entry_has_timed_out(entry.placed_at, now) {
            Some(CancelReason::TimedOut)
        } else {
            None
        }
    }

    /// The same for an entry that waits for its owner. Had it been resting, a candle that reaches its stop would have
    /// filled it and stopped it out, so that spends it too.
    pub(crate) fn reason_to_withdraw_proposal(&self, entry: &WaitingEntry, now: Timestamp) -> Option<CancelReason> {
        let bracket = entry.bracket;
        let candle = self.candle.filter(|candle| candle.open_time >= entry.placed_at);
        if candle.is_some_and(|candle| bracket.stop_reached_by(candle.worst(bracket.side))) {
            return Some(CancelReason::StopTradedFirst);
        }
        self.reason_to_cancel(entry, now)
    }

    /// The scanner knows only how a POI stands at its latest candle, so it cannot answer for an earlier time.
    fn poi_has_ended(&self, entry: &WaitingEntry, now: Timestamp) -> bool {
        let can_tell = self.scanner.last_close() <= Some(now);
        can_tell && entry.poi.is_some_and(|poi| !self.scanner.poi_zone_stands(poi))
    }
}

/// What holds for an order whatever its market does. It is not stored with the order, so that resuming withdraws it.
#[derive(Debug, Clone, Copy)]
pub struct StandingOrders {
    pub is_flattening: bool,
    pub is_halted: bool,
    /// Its entry is past [`EntryOrigin::cancel_by`], and no candle is going to cancel it.
    pub is_overdue: bool,
}

impl StandingOrders {
    /// The order's own wishes, and these.
    pub fn added_to(self, live: &LiveOrder) -> Wishes {
        let mut wishes = live.wishes.clone();
        if self.is_flattening {
            wishes.close(CloseReason::FLATTEN);
        } else if self.is_halted {
            wishes.cancel(CancelReason::Halted);
        } else if self.is_overdue {
            let is_market = live.order.entry_kind.is_market();
            wishes.cancel(if is_market { CancelReason::NotFilledAtOnce } else { CancelReason::TimedOut });
        }
        wishes
    }
}
