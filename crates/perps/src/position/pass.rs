//! One look at one order: read the venue, take a step, and read again. No write is believed until it is seen.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use lastword_gate::{
    order::EntryOrder,
    units::{Price, Qty},
    venue::{Guarded, OrderReport, VenueError},
};

use super::{Change, Doubt, Observation, OrderState, Step, Wishes, step::Reply};

/// One empty answer proves nothing, so an order is taken to be lost only if it is still missing this long afterwards.
/// That is longer than the time allowed for a send and any signature's life together.
pub(super) const ARRIVAL_WINDOW: SignedDuration = SignedDuration::from_secs(120);

/// How much a process may do for an account.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Authority {
    /// It holds the account's lease.
    Holder,
    /// It does only what is safe to do twice: cancel an entry, and put back a missing stop.
    Bystander,
}

pub struct Pass<'a> {
    pub(super) order: &'a EntryOrder,
    pub(super) wishes: &'a Wishes,
    pub(super) authority: Authority,
    pub(super) state: OrderState,
    pub(super) changes: Vec<Change>,
    pub(super) seen: Seen,
    pub(super) tried: Tried,
    pub(super) now: Timestamp,
    /// When the last step was given. A reply is dated from then, since a paused process can read one long after it was true.
    pub(super) asked_at: Timestamp,
    /// A wait that is due before anything else.
    pub(super) wait: Option<Duration>,
    failure: Option<VenueError>,
}

/// What has been read since the last write.
#[derive(Default)]
pub(super) struct Seen {
    pub entry: Option<(Reply<Option<OrderReport>>, Timestamp)>,
    pub close: Option<(Reply<Option<OrderReport>>, Timestamp)>,
    pub position: Option<Reply<Option<Guarded>>>,
    /// The quantity that the stop was asked to cover in that read.
    pub asked_qty: Option<Qty>,
    pub has_asked_for_history: bool,
    /// The reads agree that something of ours is held, and the state has taken them in.
    pub is_held: bool,
}

/// What has been tried in this pass, which is what bounds it.
#[derive(Default)]
pub(super) struct Tried {
    pub cancel: Option<Reply<()>>,
    pub position_reads: usize,
    pub protects: usize,
    /// The stop and target last asked for, and why that failed if it did.
    pub levels: Option<(Price, Price)>,
    pub protect_error: Option<VenueError>,
    pub has_stopped_protecting: bool,
    pub closes: usize,
    pub failed_closes: usize,
    pub close_waits: usize,
    pub refused_close: Option<Qty>,
    pub clear: Option<Reply<()>>,
    pub has_read_instrument: bool,
    pub is_delisted: bool,
}

impl<'a> Pass<'a> {
    pub fn new(order: &'a EntryOrder, state: OrderState, wishes: &'a Wishes, authority: Authority) -> Pass<'a> {
        Pass {
            order,
            wishes,
            authority,
            state,
            changes: Vec::new(),
            seen: Seen::default(),
            tried: Tried::default(),
            now: Timestamp::MIN,
            asked_at: Timestamp::MIN,
            wait: None,
            failure: None,
        }
    }

    /// Takes in what came of the last step, and gives the next. Start with [`Observation::Nothing`].
    pub fn advance(&mut self, observation: Observation, now: Timestamp) -> Step {
        self.asked_at = self.now;
        self.now = now;
        self.take_in(observation);
        let step = self.decide();
        self.review_alerts(&step);
        if step.is_write() {
            self.void_reads(&step);
        }
        step
    }

    pub fn state(&self) -> &OrderState {
        &self.state
    }

    /// What has happened since this was last called.
    pub fn take_changes(&mut self) -> Vec<Change> {
        std::mem::take(&mut self.changes)
    }

    /// The first read of this pass that failed, if any did.
    pub fn failure(&self) -> Option<&VenueError> {
        self.failure.as_ref()
    }

    /// The rules, most urgent first. Each gives a step, or has nothing to do.
    fn decide(&mut self) -> Step {
        let rules = [
            Self::take_wait,
            Self::follow_entry,
            Self::read_holding,
            Self::follow_close,
            Self::close_at_once,
            Self::protect,
            Self::close,
            Self::clear_up,
        ];
        rules.into_iter().find_map(|rule| rule(self)).unwrap_or(Step::Rest)
    }

    fn take_in(&mut self, observation: Observation) {
        match observation {
            Observation::Nothing => {}
            Observation::Entry(reply) => {
                self.note_failure(&reply);
                self.saw_entry(reply);
            }
            Observation::Close(reply) => {
                self.note_failure(&reply);
                self.seen.close = Some((reply, self.asked_at));
            }
            Observation::Position(reply) => {
                self.note_failure(&reply);
                if let Ok(Some(guarded)) = &reply {
                    self.note_failure(&guarded.exits);
                }
                self.saw_position(reply);
            }
            Observation::History(reply) => {
                self.note_failure(&reply);
                self.saw_history(reply);
            }
            Observation::Instrument(reply) => {
                self.tried.has_read_instrument = true;
                self.tried.is_delisted = reply == Ok(None);
                if let (Some(position), Ok(Some(instrument))) = (self.state.life.position_mut(), reply) {
                    position.terms = Some(instrument.into());
                }
            }
            Observation::CancelSent(reply) => self.tried.cancel = Some(reply),
            Observation::ProtectSent(reply) => self.sent_protect(reply),
            Observation::CloseSent(reply) => self.sent_close(reply),
            Observation::ExitsCleared(reply) => {
                self.note_failure(&reply);
                self.tried.clear = Some(reply);
            }
        }
    }

    /// Any attempted write voids what was read before it, even one that is refused.
    fn void_reads(&mut self, step: &Step) {
        let entry = self.seen.entry.take();
        self.seen = Seen { entry: entry.filter(|_| *step != Step::CancelEntry), ..Seen::default() };
        // A stop that was missing stays so until it is seen: trying to place one is no reason to show less alarm.
        if let Some(position) = self.state.life.position_mut()
            && position.protection.confirmed_stop().is_some()
        {
            position.protection.void(Doubt::NotRead, self.now);
        }
    }

    fn take_wait(&mut self) -> Option<Step> {
        self.wait.take().filter(|wait| !wait.is_zero()).map(Step::Wait)
    }

    fn note_failure<T>(&mut self, reply: &Reply<T>) {
        if let (Err(error), None) = (reply, &self.failure) {
            self.failure = Some(error.clone());
        }
    }

    /// The order with the quantity, stop and target that are meant now.
    pub(super) fn meant(&self) -> EntryOrder {
        self.wishes.applied_to(self.order, &self.state.life)
    }

    /// Asks for the instrument, unless this pass has. A refusal can mean that its tick, lot or largest order has changed.
    pub(super) fn read_instrument(&self) -> Option<Step> {
        (!self.tried.has_read_instrument).then_some(Step::ReadInstrument)
    }
}

/// Starts a timer, or keeps one that is running. A clock that has gone back starts it again.
pub(super) fn start_timer(since: &mut Option<Timestamp>, now: Timestamp) {
    *since = Some(since.map_or(now, |since| since.min(now)));
}
