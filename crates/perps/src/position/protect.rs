//! Keeps a position's stop and target at the venue. A position that cannot have a stop is closed.

use std::time::Duration;

use lastword_gate::{
    order::EntryOrder,
    venue::{Exits, Guarded, VenueError},
};

use super::{Authority, LastKnownStop, Pass, Position, Step, TargetWish, setback::Setback, step::Reply};

/// After each try, how long the venue gets before it is read back.
const SETTLES_IN: [Duration; 3] = [Duration::ZERO, Duration::from_millis(250), Duration::from_secs(1)];

/// What is wrong with a position's exits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flaw {
    /// The stop is missing, or cannot be read and may be.
    NoStop,
    LooseStop,
    NoTarget,
    /// The target is not where the owner has asked for it.
    TargetElsewhere,
}

impl Pass<'_> {
    pub(super) fn protect(&mut self) -> Option<Step> {
        if !self.seen.is_held || self.tried.has_stopped_protecting {
            return None;
        }
        let Some(flaw) = self.flaw() else {
            if self.seen_exits().is_some() {
                self.state.life.position_mut()?.exits_setback = None;
            }
            return None;
        };
        let position = self.state.life.position()?;
        if flaw != Flaw::NoStop && !self.may_repair(position) {
            return None;
        }

        let request = self.exits_to_set(position, flaw);
        let levels = Some((request.bracket.stop_loss, request.bracket.take_profit));
        let was_refused = matches!(self.tried.protect_error, Some(VenueError::Refused(_)));
        if was_refused && self.tried.levels == levels {
            return self.read_instrument().or_else(|| self.stop_protecting());
        }
        if self.tried.protects >= SETTLES_IN.len() {
            return self.stop_protecting();
        }
        self.tried.protects += 1;
        self.tried.levels = levels;
        Some(Step::Protect(request))
    }

    pub(super) fn sent_protect(&mut self, reply: Reply<()>) {
        if !matches!(reply, Err(VenueError::Refused(_))) {
            self.wait = SETTLES_IN.get(self.tried.protects.saturating_sub(1)).copied();
        }
        self.tried.protect_error = reply.err();
    }

    pub(super) fn flaw(&self) -> Option<Flaw> {
        let position = self.state.life.position()?;
        let wanted = self.meant().bracket;
        match self.seen_exits() {
            // A stop that has been seen is not given up on because of a failed read.
            None => (position.last_known_stop != LastKnownStop::InPlace).then_some(Flaw::NoStop),
            Some(Exits { stop: None, .. }) => Some(Flaw::NoStop),
            Some(Exits { stop: Some(stop), .. }) if wanted.side.is_behind(stop, wanted.stop_loss) => {
                Some(Flaw::LooseStop)
            }
            Some(Exits { target: None, .. }) => Some(Flaw::NoTarget),
            Some(_) => self.wished_target().map(|_| Flaw::TargetElsewhere),
        }
    }

    /// The target that has yet to be moved, on the tick as it was last read.
    pub(super) fn wished_target(&self) -> Option<TargetWish> {
        let position = self.state.life.position()?;
        let mut wish = self.wishes.unmet_target(position)?;
        if let Some(terms) = position.terms {
            wish.price = terms.tick.next(wish.price, self.order.bracket.side.backward());
        }
        Some(wish)
    }

    pub(super) fn seen_exits(&self) -> Option<Exits> {
        match &self.seen.position {
            Some(Ok(Some(Guarded { exits: Ok(exits), .. }))) => Some(*exits),
            _ => None,
        }
    }

    /// A position that has a stop can wait, so a repair that keeps failing backs off until another stop is wanted.
    fn may_repair(&self, position: &Position) -> bool {
        let is_waiting = position.exits_setback.as_ref().is_some_and(|(failed_stop, setback)| {
            *failed_stop == self.meant().bracket.stop_loss && !setback.is_over(self.now)
        });
        self.authority == Authority::Holder && !is_waiting
    }

    fn exits_to_set(&self, position: &Position, flaw: Flaw) -> EntryOrder {
        let mut order = self.meant();
        // A venue refuses both levels if it dislikes one, so a new target is never sent with a stop that is needed.
        if let (Flaw::NoTarget | Flaw::TargetElsewhere, Some(wish)) = (flaw, self.wished_target()) {
            order.bracket.take_profit = wish.price;
        }
        // On a tick that has grown coarser, both levels move toward the price, so that the worst case never grows.
        if let Some(terms) = position.terms {
            let bracket = &mut order.bracket;
            bracket.stop_loss = terms.tick.next(bracket.stop_loss, bracket.side.forward());
            bracket.take_profit = terms.tick.next(bracket.take_profit, bracket.side.backward());
        }
        order
    }

    /// A stop that cannot be tightened must not keep the target from being put right. So that goes once more, with
    /// the stop that the venue has.
    fn set_target_alone(&self) -> Option<Step> {
        let Exits { stop: Some(stop), target } = self.seen_exits()? else { return None };
        let needs_target = target.is_none() || self.wished_target().is_some();
        if self.flaw() != Some(Flaw::LooseStop) || !needs_target {
            return None;
        }
        let mut request = self.exits_to_set(self.state.life.position()?, Flaw::NoTarget);
        request.bracket.stop_loss = stop;
        Some(Step::Protect(request))
    }

    /// Ends this pass's tries. If they leave the position bare, the next rule closes it.
    fn stop_protecting(&mut self) -> Option<Step> {
        self.tried.has_stopped_protecting = true;
        let cause = self.why_protect_failed();
        let wanted_stop = self.meant().bracket.stop_loss;
        let position = self.state.life.position_mut()?;
        let earlier = position.exits_setback.as_ref().map(|(_, setback)| setback);
        position.exits_setback = Some((wanted_stop, Setback::after(earlier, cause, self.now)));
        if position.last_known_stop == LastKnownStop::Absent && !self.wishes.wants_close() {
            position.is_given_up = true;
        }
        self.set_target_alone()
    }

    fn why_protect_failed(&self) -> String {
        let error = self.tried.protect_error.as_ref();
        error.map_or("the venue accepted it, but does not show it".into(), VenueError::to_string)
    }
}
