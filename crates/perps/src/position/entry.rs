//! Follows an entry from its send to its end, by looking it up and never by sending it again.

use jiff::Timestamp;
use lastword_gate::{
    order::{CancelReason, EntryOrder, Fill},
    units::Money,
    venue::{Guarded, Holding, OrderReport, VenueError},
};

use super::{
    Change, Doubt, LastKnownStop, Life, OpenEntry, Pass, Position, Step,
    pass::{ARRIVAL_WINDOW, start_timer},
    step::Reply,
};

impl Pass<'_> {
    pub(super) fn follow_entry(&mut self) -> Option<Step> {
        let has_fill = self.state.life.fill().is_some();
        let entry = self.state.life.open_entry_mut()?;
        entry.withdrawn = entry.withdrawn.or(self.wishes.cancel_entry);
        // The rest of a part-filled entry goes too, because some venues create the stop only once it has ended.
        let is_unwanted = entry.withdrawn.is_some() || has_fill;
        let Some((report, _)) = &self.seen.entry else { return Some(Step::LookUpEntry) };
        let was_found = matches!(report, Ok(Some(_)));

        if is_unwanted && self.tried.cancel.is_none() {
            Some(Step::CancelEntry)
        } else if was_found {
            None
        } else if has_fill {
            self.give_up_if_lost()
        } else {
            self.cover_unseen_entry()
        }
    }

    pub(super) fn saw_entry(&mut self, reply: Reply<Option<OrderReport>>) {
        match (&reply, self.state.life.open_entry_mut()) {
            (Ok(Some(report)), Some(entry)) => {
                let entry = OpenEntry { withdrawn: entry.withdrawn, ..OpenEntry::default() };
                self.record_entry(*report, entry);
            }
            (Ok(None), Some(entry)) => start_timer(&mut entry.missing_since, self.now),
            _ => {}
        }
        self.seen.entry = Some((reply, self.asked_at));
    }

    fn record_entry(&mut self, report: OrderReport, entry: OpenEntry) {
        if let Some(fill) = report.fill {
            self.record_fill(fill);
        }
        let is_market = self.order.entry_kind.is_market();
        match &mut self.state.life {
            Life::Open(position) => {
                position.rest = report.is_working.then_some(entry);
                if is_market && !report.is_working && position.entry.qty < self.order.qty {
                    self.changes.push(Change::Cancelled(CancelReason::RestNotFilledAtOnce));
                }
            }
            life if report.is_working => {
                if matches!(life, Life::Sending(_)) {
                    self.changes.push(Change::Placed);
                }
                *life = Life::Working(entry);
            }
            life => {
                let unasked = if is_market { CancelReason::NotFilledAtOnce } else { CancelReason::AtVenue };
                self.changes.push(Change::Cancelled(entry.withdrawn.unwrap_or(unasked)));
                *life = Life::Cancelled;
            }
        }
    }

    fn record_fill(&mut self, fill: Fill) {
        match &mut self.state.life {
            // A lagging reply can show less filled than we have already seen.
            Life::Open(position) if fill.qty <= position.entry.qty => return,
            Life::Open(position) => {
                position.held = fill.qty.less(position.closed());
                position.entry = fill;
                position.protection.void(Doubt::NotRead, self.now);
                position.last_known_stop = LastKnownStop::Absent;
            }
            life => *life = Life::Open(Position::new(self.order, fill, self.now).into()),
        }
        self.changes.push(Change::Filled(fill));
    }

    /// An entry that cannot be looked up can still have filled, so a position in its symbol gets a stop all the same.
    fn cover_unseen_entry(&mut self) -> Option<Step> {
        let Some(read) = self.seen.position.clone() else { return Some(Step::ReadPosition(self.order.clone())) };
        let entry = self.state.life.open_entry_mut()?;
        let Some(Guarded { holding, exits }) = read.ok()? else {
            entry.suspected_since = None;
            return self.give_up_if_lost();
        };
        start_timer(&mut entry.suspected_since, self.now);
        let has_stop = exits.is_ok_and(|exits| exits.stop.is_some());

        if self.tried.cancel.is_none() {
            Some(Step::CancelEntry)
        } else if let Some(missing_since) = self.lost_since().filter(|_| self.is_its_fill(&holding)) {
            // The venue has forgotten the order, as it does after some days, and its fee with it.
            self.record_fill(Fill { at: missing_since, price: holding.entry, qty: holding.qty, fee: Money::ZERO });
            self.seen.position = None;
            None
        } else if !has_stop && self.tried.protects == 0 {
            self.tried.protects += 1;
            Some(Step::Protect(EntryOrder { qty: self.order.qty.min(holding.qty), ..self.order.clone() }))
        } else {
            None
        }
    }

    fn is_its_fill(&self, holding: &Holding) -> bool {
        let bracket = self.order.bracket;
        // A market entry fills at whatever price there is, up to its limit.
        let is_within_limit = self.order.entry_kind.is_market()
            && bracket.side.is_behind(holding.entry, bracket.entry)
            && !bracket.stop_reached_by(holding.entry);
        holding.qty <= self.order.qty && (is_within_limit || holding.entry.is_nearly(bracket.entry))
    }

    /// When the entry went missing, if the venue has just said again that it has none, a whole window later.
    fn lost_since(&self) -> Option<Timestamp> {
        let Some((Ok(None), asked_at)) = &self.seen.entry else { return None };
        let since = self.state.life.open_entry()?.missing_since?;
        (asked_at.duration_since(since) >= ARRIVAL_WINDOW).then_some(since)
    }

    /// A lost entry is cancelled in case it is there after all, and then given up.
    fn give_up_if_lost(&mut self) -> Option<Step> {
        self.lost_since()?;
        match &self.tried.cancel {
            None => return Some(Step::CancelEntry),
            Some(Err(VenueError::Unknown(_))) => return None,
            Some(_) => {}
        }
        match &mut self.state.life {
            Life::Open(position) => position.rest = None,
            life @ Life::Sending(_) => {
                self.changes.push(Change::Rejected { reason: "it never reached the venue".into() });
                *life = Life::Rejected;
            }
            life => {
                self.changes.push(Change::Cancelled(CancelReason::AtVenue));
                *life = Life::Cancelled;
            }
        }
        None
    }
}
