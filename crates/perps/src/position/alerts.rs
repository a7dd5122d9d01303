//! What the owner is told about an order. Alerts are worked out from the state, so each ends with its cause.

use jiff::SignedDuration;
use lastword_gate::{
    units::Qty,
    venue::{Guarded, VenueError},
};
use serde::{Deserialize, Serialize};

use super::{
    Change, Doubt, LastKnownStop, Life, Pass, Position, Protection, Step, pass::ARRIVAL_WINDOW, protect::Flaw,
};

/// A read that fails for less than this is the venue's usual weather.
const PATIENCE: SignedDuration = SignedDuration::from_secs(60);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Alert {
    pub kind: AlertKind,
    pub message: String,
}

/// An alert is raised once for its kind, however its words change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AlertKind {
    NoStop,
    PositionUnseen,
    CloseFailing,
    Dust,
    StopNotMoved,
    NoTarget,
    TargetNotMoved,
    EntryUnseen,
    CancelFailing,
    ExitsLeft,
}

impl Pass<'_> {
    /// Alerts are settled when the pass rests. Only a stop that has been given up on is told sooner, before the close.
    pub(super) fn review_alerts(&mut self, next: &Step) {
        if !self.state.life.is_live() {
            self.state.alerts.clear();
            return;
        }
        let is_resting = *next == Step::Rest;
        if !(is_resting || (next.is_write() && self.tried.has_stopped_protecting)) {
            return;
        }
        let mut due = self.due_alerts();
        due.retain(|alert| is_resting || alert.kind == AlertKind::NoStop);
        for earlier in std::mem::take(&mut self.state.alerts) {
            match due.iter().position(|alert| alert.kind == earlier.kind) {
                Some(index) => self.state.alerts.push(due.remove(index)),
                None if is_resting && self.has_seen_the_end_of(earlier.kind) => {
                    self.changes.push(Change::AlertEnded(earlier.message));
                }
                None => self.state.alerts.push(earlier),
            }
        }
        for alert in due {
            self.changes.push(Change::AlertRaised(alert.message.clone()));
            self.state.alerts.push(alert);
        }
    }

    /// A failed read is no news that a fault has ended.
    fn has_seen_the_end_of(&self, kind: AlertKind) -> bool {
        let Some(position) = self.state.life.position() else {
            return kind != AlertKind::EntryUnseen || !matches!(self.seen.position, Some(Err(_)));
        };
        let has_read_exits = self.seen.is_held && self.seen_exits().is_some();
        match kind {
            AlertKind::NoStop => position.last_known_stop != LastKnownStop::Absent,
            AlertKind::PositionUnseen => has_read_exits,
            AlertKind::StopNotMoved => has_read_exits && self.flaw() != Some(Flaw::LooseStop),
            AlertKind::NoTarget => self.seen_exits().is_some_and(|exits| exits.target.is_some()),
            AlertKind::TargetNotMoved => self.wished_target().is_none(),
            _ => true,
        }
    }

    fn due_alerts(&self) -> Vec<Alert> {
        let mut due = vec![self.cancel_failing(), self.entry_unseen(), self.exits_left()];
        if let Some(position) = self.state.life.position() {
            due.push(self.no_stop(position));
            due.push(self.position_unseen(position));
            due.push(self.close_failing(position));
            due.push(self.exits_not_set(position));
        }
        due.into_iter().flatten().map(|(kind, message)| Alert { kind, message }).collect()
    }

    fn no_stop(&self, position: &Position) -> Option<(AlertKind, String)> {
        let is_missing = matches!(position.protection, Protection::Missing { .. });
        if !(is_missing || (position.is_given_up && position.last_known_stop == LastKnownStop::Absent)) {
            return None;
        }
        let next = if self.wants_all_closed(position) { "It is being closed" } else { "Placing one is tried again" };
        let message = match &position.exits_setback {
            Some((_, setback)) => format!("No stop: it could not be placed ({}). {next}.", setback.cause),
            None => format!("No stop: the venue shows none. {next}."),
        };
        Some((AlertKind::NoStop, message))
    }

    fn position_unseen(&self, position: &Position) -> Option<(AlertKind, String)> {
        let Protection::Unknown { since, doubt } = &position.protection else { return None };
        let unseen_for = self.now.duration_since(*since);
        let holds_up_a_close = !self.seen.is_held && self.excess(position) > Qty::ZERO;
        let message = match doubt {
            Doubt::NotShown if unseen_for >= ARRIVAL_WINDOW && position.held > Qty::ZERO => {
                "The venue shows neither this position nor the fills that closed it.".into()
            }
            Doubt::ReadFailed(cause) if holds_up_a_close => {
                format!("The position cannot be read, so it is not closed yet ({cause}).")
            }
            Doubt::ReadFailed(cause) if unseen_for >= PATIENCE => format!("The stop cannot be read ({cause})."),
            _ => return None,
        };
        let may_be_gone = matches!(self.seen.position, Some(Ok(None) | Err(VenueError::Refused(_))));
        let advice = if may_be_gone { self.how_to_write_off() } else { "This is tried again.".into() };
        Some((AlertKind::PositionUnseen, format!("{message} {advice}")))
    }

    fn close_failing(&self, position: &Position) -> Option<(AlertKind, String)> {
        let excess = self.excess(position);
        if self.is_dust(position) {
            let message = format!("{excess} is left, which is less than the venue's smallest order.");
            return Some((AlertKind::Dust, format!("{message} Close it at the venue. {}", self.how_to_write_off())));
        }
        let setback = position.closes.setback.as_ref().filter(|_| excess > Qty::ZERO)?;
        Some((
            AlertKind::CloseFailing,
            format!("{excess} could not be closed ({}). This is tried again.", setback.cause),
        ))
    }

    fn exits_not_set(&self, position: &Position) -> Option<(AlertKind, String)> {
        let (_, setback) = position.exits_setback.as_ref().filter(|_| self.seen.is_held)?;
        let cause = &setback.cause;
        let wanted = self.meant().bracket;
        match (self.flaw()?, position.protection.confirmed_stop()?) {
            (Flaw::NoStop, _) => None,
            (Flaw::LooseStop, stop) => {
                let message = format!("The stop could not be moved to {}, and stays at {stop}", wanted.stop_loss);
                Some((AlertKind::StopNotMoved, format!("{message} ({cause}).")))
            }
            (Flaw::TargetElsewhere, _) => {
                let wished = self.wished_target()?.price;
                let message = format!("The target could not be moved to {wished}, and stays at {}", wanted.take_profit);
                Some((AlertKind::TargetNotMoved, format!("{message} ({cause}).")))
            }
            (Flaw::NoTarget, _) => {
                let message = format!("The target at {} is gone, and could not be put back", wanted.take_profit);
                Some((AlertKind::NoTarget, format!("{message} ({cause}).")))
            }
        }
    }

    fn cancel_failing(&self) -> Option<(AlertKind, String)> {
        self.state.life.open_entry()?;
        let cause = match (self.tried.cancel.as_ref()?, &self.seen.entry) {
            // The venue has no such order, so there is nothing that a cancel could do.
            (_, Some((Ok(None), _))) => return None,
            (Err(error), _) | (Ok(()), Some((Err(error), _))) => error,
            (Ok(()), _) => return None,
        };
        Some((AlertKind::CancelFailing, format!("The entry may still fill: its cancel is not confirmed ({cause}).")))
    }

    fn entry_unseen(&self) -> Option<(AlertKind, String)> {
        let suspected_since = self.state.life.open_entry()?.suspected_since?;
        let Some(Ok(Some(Guarded { exits, .. }))) = &self.seen.position else { return None };
        let stop = match exits.as_ref().ok().and_then(|exits| exits.stop) {
            Some(_) if self.now.duration_since(suspected_since) < ARRIVAL_WINDOW => return None,
            Some(stop) => format!("Its stop is at {stop}"),
            None => "No stop is confirmed for it".into(),
        };
        let message = format!("The entry cannot be looked up, but the venue holds what may be its fill. {stop}.");
        Some((AlertKind::EntryUnseen, message))
    }

    fn exits_left(&self) -> Option<(AlertKind, String)> {
        let (Life::Flat(flat), Some(Err(error))) = (&self.state.life, &self.tried.clear) else { return None };
        let message = format!("The position has closed, but its stop may still be at the venue ({error}).");
        (self.now.duration_since(flat.seen_at) >= PATIENCE).then_some((AlertKind::ExitsLeft, message))
    }

    fn how_to_write_off(&self) -> String {
        format!("If it is gone for good, run `lastword write-off {}`.", self.order.id)
    }
}
