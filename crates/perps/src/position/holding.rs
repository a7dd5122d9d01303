//! Learns what the venue holds of a position, and books the trade once it has ended.

use jiff::SignedDuration;
use lastword_gate::{
    fills::{FillHistory, Outcome},
    order::{Exit, ExitReason, Trade},
    units::Qty,
    venue::{Exits, Guarded, VenueError},
};

use super::{Authority, Change, Doubt, Flat, LastKnownStop, Life, Pass, Position, Protection, Step, step::Reply};
use crate::PositionRule;

/// The fills are read this often even if nothing seems to have changed, so that we have them before the venue forgets.
const HISTORY_EVERY: SignedDuration = SignedDuration::from_hours(24);
/// Ends a pass at a venue whose position changes at every read.
const MOST_POSITION_READS: usize = 100;

impl Pass<'_> {
    /// Reads the close in flight, then the position, and then the fills if the position is not as we left it.
    pub(super) fn read_holding(&mut self) -> Option<Step> {
        let position = self.state.life.position()?;
        if self.seen.is_held {
            return None;
        }
        // Before the position, so that the position is at least as new as the close's result.
        if position.closes.sent.is_some() && self.seen.close.is_none() {
            return Some(Step::LookUpClose(self.close_id(position)));
        }
        let Some(read) = self.seen.position.clone() else { return Some(self.read_position()) };
        if !self.seen.has_asked_for_history && self.needs_history(position, &read) {
            return Some(Step::ReadHistory(self.meant()));
        }
        match (self.outcome(position), read) {
            (Outcome::Closed(exit), _) => self.saw_end(exit),
            (Outcome::Open { remaining }, Ok(Some(guarded))) => return self.saw_held(remaining, guarded),
            // The stops are left in place, in case it is the position that is missing from the reply.
            (Outcome::Open { .. }, Ok(None) | Err(_)) => {}
        }
        None
    }

    fn read_position(&mut self) -> Step {
        let meant = self.meant();
        self.seen.asked_qty = Some(meant.qty);
        Step::ReadPosition(meant)
    }

    fn needs_history(&self, position: &Position, read: &Reply<Option<Guarded>>) -> bool {
        match read {
            Ok(Some(Guarded { holding, .. })) => {
                let is_as_we_left_it = self.outcome(position) == Outcome::Open { remaining: holding.qty }
                    && holding.entry.is_nearly(position.entry.price);
                let is_recent = position.history_read_at.is_some_and(|at| self.now.duration_since(at) < HISTORY_EVERY);
                !(is_as_we_left_it && is_recent)
            }
            // A venue can refuse to discuss a delisted symbol, and still list the fill that settled it.
            Ok(None) | Err(VenueError::Refused(_)) => true,
            Err(VenueError::Unknown(_)) => false,
        }
    }

    fn outcome(&self, position: &Position) -> Outcome {
        position.history.outcome(self.order.bracket.side, &position.entry)
    }

    /// Protection changes here, at once: whatever is read next may be slow to come.
    pub(super) fn saw_position(&mut self, reply: Reply<Option<Guarded>>) {
        if let Some(position) = self.state.life.position_mut() {
            let stop_before = position.protection.as_of(self.now).confirmed_stop();
            match reply.as_ref().map(|guarded| guarded.as_ref().map(|guarded| &guarded.exits)) {
                // The holder's close may be about to cancel this stop, and has already stored that it is unknown.
                Ok(Some(Ok(Exits { stop: Some(_), .. })))
                    if self.authority == Authority::Bystander && position.closes.sent.is_some() =>
                {
                    position.protection.void(Doubt::NotRead, self.now);
                }
                Ok(Some(Ok(Exits { stop: Some(stop_loss), .. }))) => {
                    position.protection = Protection::Confirmed { stop_loss: *stop_loss, at: self.asked_at };
                }
                Ok(Some(Ok(Exits { stop: None, .. }))) => {
                    position.protection = Protection::Missing { at: self.asked_at };
                    position.last_known_stop = LastKnownStop::Absent;
                }
                Ok(None) => position.protection.void(Doubt::NotShown, self.now),
                Ok(Some(Err(error))) | Err(error) => {
                    position.protection.void(Doubt::ReadFailed(error.to_string()), self.now);
                }
            }
            // After any gap in our watch, what looks like our position can be another that the owner bought since.
            let was_watched = stop_before.is_some() && stop_before == position.protection.confirmed_stop();
            if self.tried.position_reads == 0 && !was_watched {
                position.history_read_at = None;
            }
            self.tried.position_reads += 1;
        }
        self.seen.position = Some(reply);
    }

    /// A failed read leaves the fills as we last had them: what is held needs its stop, whatever its history.
    pub(super) fn saw_history(&mut self, reply: Reply<FillHistory>) {
        self.seen.has_asked_for_history = true;
        if let (Some(position), Ok(history)) = (self.state.life.position_mut(), reply) {
            position.history.update(history, self.order.bracket.side, &position.entry);
            position.history_read_at = Some(self.asked_at);
        }
    }

    fn saw_held(&mut self, remaining: Qty, Guarded { holding, exits }: Guarded) -> Option<Step> {
        let side = self.order.bracket.side;
        let wished_target = self.wished_target();
        let position = self.state.life.position_mut()?;
        let held = remaining.min(holding.qty);
        if held < position.held {
            self.changes.push(Change::Reduced { remaining: held });
        }
        position.held = held;
        // The stop has to fit what is ours, so a read that asked about another quantity does not count.
        let covered = self.seen.asked_qty.map(|asked| asked.min(holding.qty));
        if covered != Some(held) && self.tried.position_reads < MOST_POSITION_READS {
            return Some(self.read_position());
        }
        self.seen.is_held = true;

        let Ok(Exits { stop: Some(stop), target }) = exits else { return None };
        if position.last_known_stop == LastKnownStop::Absent || position.last_confirmed != Some(stop) {
            self.changes.push(Change::StopConfirmed(stop));
        }
        if position.last_confirmed != Some(stop) {
            position.stop_rule = self.wishes.stop_rule.filter(|_| self.wishes.stop_loss == Some(stop));
        }
        position.last_known_stop = LastKnownStop::InPlace;
        position.last_confirmed = Some(stop);
        if !side.is_behind(stop, position.stop_loss) {
            position.stop_loss = stop;
        }
        if let Some(target) = target.filter(|target| *target != position.take_profit) {
            position.take_profit = target;
            self.changes.push(Change::TargetMoved(target));
        }
        if let Some(wish) = wished_target.filter(|wish| target == Some(wish.price)) {
            position.target_wish_met = Some(wish.number);
        }
        None
    }

    fn saw_end(&mut self, mut exit: Exit) {
        let Some(position) = self.state.life.position_mut() else { return };
        // More may fill yet, and it would belong to the same trade.
        if position.rest.is_some() {
            position.held = Qty::ZERO;
            position.protection.void(Doubt::NotShown, self.now);
            return;
        }
        // The venue knows which order ended it, and only we know why that order was there.
        exit.reason = match exit.reason {
            ExitReason::Requested if position.is_given_up => ExitReason::Unprotected,
            ExitReason::Requested => self.wishes.exit_reason.unwrap_or(exit.reason),
            ExitReason::StopLoss => position.stop_rule.map_or(exit.reason, PositionRule::exit_reason),
            other => other,
        };
        let flat = Flat { entry: position.entry, exit, last_stop: position.last_confirmed, seen_at: self.now };
        self.state.life = Life::Flat(flat.into());
    }

    /// A stop that outlives its position would open a new one, so the trade is booked only once ours are gone.
    pub(super) fn clear_up(&mut self) -> Option<Step> {
        let Life::Flat(flat) = &self.state.life else { return None };
        match &self.tried.clear {
            // By the time a bystander's request arrived, the symbol could have a new position with a new stop.
            _ if self.authority == Authority::Bystander => return None,
            None => return Some(Step::ClearExits(self.meant())),
            Some(Ok(())) => {}
            Some(Err(_)) if self.tried.is_delisted => {}
            Some(Err(VenueError::Refused(_))) => return self.read_instrument(),
            Some(Err(VenueError::Unknown(_))) => return None,
        }
        let trade = Box::new(Trade::new(self.order, flat.entry, flat.exit));
        self.changes.push(Change::Closed(trade.clone()));
        if flat.exit.reason == ExitReason::Liquidation {
            self.changes.push(Change::AlertRaised("The venue liquidated the position.".into()));
        }
        self.state.life = Life::Closed { entry: flat.entry, trade, last_stop: flat.last_stop };
        None
    }
}
