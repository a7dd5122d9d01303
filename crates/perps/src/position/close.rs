//! Closes all or part of a position: one try at a time, and for as long as it takes.

use std::time::Duration;

use jiff::SignedDuration;
use lastword_gate::{
    ids::OrderId,
    units::Qty,
    venue::{OrderReport, VenueError},
};

use super::{
    Authority, LastKnownStop, Pass, Position, SentClose, Step, life::Terms, pass::ARRIVAL_WINDOW, setback::Setback,
    step::Reply,
};

/// A market order that has not ended by now is overdue. A full close is then sent again, which is safe because the
/// venue limits it to what is held.
const FILLS_IN: SignedDuration = SignedDuration::from_secs(20);
/// How long a pass waits, in turn, for a close that the venue is working on.
const WAITS: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];
/// A position over the venue's largest market order takes several.
const MOST_CLOSES_PER_PASS: usize = 20;
const MOST_FAILURES_PER_PASS: usize = 2;

/// What has become of the close in flight.
enum Fate {
    ClosedSome,
    ClosedNothing(String),
    /// The venue has never heard of it.
    Lost,
    /// The venue has it, or has filled it and does not show that in the position yet.
    UnderWay,
    /// It is overdue, and sending another could close too much.
    Stuck(String),
    TooEarlyToTell,
}

impl Pass<'_> {
    pub(super) fn close_id(&self, position: &Position) -> OrderId {
        OrderId::of_close(&self.order.id, position.closes.number)
    }

    pub(super) fn wants_all_closed(&self, position: &Position) -> bool {
        position.is_given_up || self.wishes.wants_close()
    }

    /// How much more is held than is wanted. A partial close is done when less than a lot of it is left.
    pub(super) fn excess(&self, position: &Position) -> Qty {
        if self.wants_all_closed(position) {
            return position.held;
        }
        let excess = position.held.less(self.wishes.hold_at_most.unwrap_or(position.held));
        if fitted(excess, position.terms) == Qty::ZERO { Qty::ZERO } else { excess }
    }

    /// Whether all that is left to close is too little for the venue to take.
    pub(super) fn is_dust(&self, position: &Position) -> bool {
        let excess = self.excess(position);
        excess > Qty::ZERO && fitted(excess, position.terms) == Qty::ZERO
    }

    /// Learns how the close in flight has ended. While the venue works on it, no later rule runs: a stop placed now
    /// could hold the shares, or outlive the position.
    pub(super) fn follow_close(&mut self) -> Option<Step> {
        let position = self.state.life.position_mut().filter(|_| self.seen.is_held)?;
        let sent = position.closes.sent.as_mut()?;
        // A clock that has gone back must not lengthen the wait.
        sent.at = sent.at.min(self.now);
        let sent = *sent;

        let position = self.state.life.position()?;
        let fate = self.fate_of(sent, position)?;
        // If a lost partial close is only late, the venue takes the next one for a duplicate and so closes no more.
        let keeps_its_id = matches!(fate, Fate::Lost) && !self.wants_all_closed(position);
        let failure = match fate {
            Fate::TooEarlyToTell => return None,
            Fate::UnderWay => return Some(self.wait_for_close()),
            Fate::Stuck(cause) => {
                self.state.life.position_mut()?.closes.setback = Some(Setback::after(None, cause, sent.at));
                return None;
            }
            Fate::ClosedSome => None,
            Fate::ClosedNothing(cause) => Some(cause),
            Fate::Lost => Some("it never reached the venue".into()),
        };
        self.tried.failed_closes += usize::from(failure.is_some());
        let closes = &mut self.state.life.position_mut()?.closes;
        closes.sent = None;
        closes.setback = failure.map(|cause| Setback::after(closes.setback.as_ref(), cause, self.now));
        if !keeps_its_id {
            closes.number = closes.number.wrapping_add(1);
        }
        None
    }

    fn fate_of(&self, sent: SentClose, position: &Position) -> Option<Fate> {
        let (report, asked_at) = self.seen.close.as_ref()?;
        let waited = asked_at.duration_since(sent.at);
        let is_overdue = waited >= FILLS_IN;
        let is_full = self.wants_all_closed(position);
        let closed_since = position.closed().less(sent.closed_before);
        let filled = |report: &OrderReport| report.fill.map_or(Qty::ZERO, |fill| fill.qty);

        Some(match report {
            _ if closed_since >= sent.qty => Fate::ClosedSome,
            Ok(Some(report)) if report.is_working || filled(report) > closed_since => match report.is_working {
                _ if !is_overdue => Fate::UnderWay,
                true => Fate::Stuck("the order is still open at the venue".into()),
                false => Fate::Stuck("the order has filled, but the venue still shows the position".into()),
            },
            Ok(Some(report)) if filled(report) > Qty::ZERO => Fate::ClosedSome,
            Ok(Some(_)) => Fate::ClosedNothing("the market order filled nothing".into()),
            _ if !is_overdue => Fate::TooEarlyToTell,
            Ok(None) if is_full || waited >= ARRIVAL_WINDOW => Fate::Lost,
            Ok(None) => Fate::TooEarlyToTell,
            Err(error) if is_full => Fate::ClosedNothing(error.to_string()),
            Err(error) => Fate::Stuck(error.to_string()),
        })
    }

    fn wait_for_close(&mut self) -> Step {
        let Some(wait) = WAITS.get(self.tried.close_waits) else { return Step::Rest };
        self.tried.close_waits += 1;
        self.seen.close = None;
        self.seen.position = None;
        self.seen.has_asked_for_history = false;
        self.seen.is_held = false;
        Step::Wait(*wait)
    }

    /// A full close goes before the stop is looked after, until one fails.
    pub(super) fn close_at_once(&mut self) -> Option<Step> {
        let position = self.state.life.position()?;
        if self.wants_all_closed(position) && self.tried.failed_closes == 0 { self.close() } else { None }
    }

    pub(super) fn close(&mut self) -> Option<Step> {
        let position = self.state.life.position().filter(|_| self.seen.is_held)?;
        if position.closes.sent.is_some() || self.authority == Authority::Bystander {
            return None;
        }
        let excess = self.excess(position);
        if excess == Qty::ZERO {
            self.state.life.position_mut()?.closes.setback = None;
            return None;
        }
        let qty = fitted(excess, position.terms);
        if let Some(refused) = self.tried.refused_close {
            // The same request would only be refused again.
            if !self.tried.has_read_instrument || qty == refused {
                return self.read_instrument();
            }
        } else if self.is_backing_off(position) {
            return None;
        }
        if qty == Qty::ZERO {
            return self.read_instrument().or_else(|| self.put_dust_aside());
        }
        if self.tried.closes >= MOST_CLOSES_PER_PASS || self.tried.failed_closes >= MOST_FAILURES_PER_PASS {
            return None;
        }

        let step = Step::Close { held: self.meant(), qty, id: self.close_id(position) };
        self.tried.closes += 1;
        self.tried.refused_close = None;
        let position = self.state.life.position_mut()?;
        position.closes.sent = Some(SentClose { at: self.now, qty, closed_before: position.closed() });
        if position.last_known_stop == LastKnownStop::InPlace {
            position.last_known_stop = LastKnownStop::Disturbed;
        }
        Some(step)
    }

    pub(super) fn sent_close(&mut self, reply: Reply<()>) {
        let (Some(position), Err(error @ VenueError::Refused(_))) = (self.state.life.position_mut(), reply) else {
            return;
        };
        let closes = &mut position.closes;
        self.tried.refused_close = closes.sent.take().map(|sent| sent.qty);
        self.tried.failed_closes += 1;
        closes.setback = Some(Setback::after(closes.setback.as_ref(), error, self.now));
    }

    /// Each try can leave the position without its stop for a moment, so they thin out. A bare one has nothing to lose.
    fn is_backing_off(&self, position: &Position) -> bool {
        let is_waiting = position.closes.setback.as_ref().is_some_and(|setback| !setback.is_over(self.now));
        is_waiting && position.last_known_stop != LastKnownStop::Absent
    }

    /// The instrument is read again after the back-off, in case its lot has become finer.
    fn put_dust_aside(&mut self) -> Option<Step> {
        let closes = &mut self.state.life.position_mut()?.closes;
        closes.setback = Some(Setback::after(closes.setback.as_ref(), "it is less than the smallest order", self.now));
        self.tried.failed_closes = MOST_FAILURES_PER_PASS;
        None
    }
}

/// The most of `qty` that one market order can take.
fn fitted(qty: Qty, terms: Option<Terms>) -> Qty {
    let Some(Terms { lot, min_qty, max_qty, .. }) = terms else { return qty };
    let qty = qty.rounded_down_to(lot);
    let mut most = qty.min(max_qty.unwrap_or(qty));
    // A split should not leave a last part that is too small to send.
    if most < qty && qty.less(most) < min_qty {
        most = qty.less(min_qty).max(min_qty);
    }
    Some(most.rounded_down_to(lot)).filter(|fitted| *fitted >= min_qty).unwrap_or(Qty::ZERO)
}
