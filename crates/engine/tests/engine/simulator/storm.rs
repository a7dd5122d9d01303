//! The seeded dice, the clock, and the unreliable line between a node and its venue.

use std::{
    collections::BTreeMap,
    fmt::Display,
    future::poll_fn,
    ops::Range,
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicBool, AtomicU32, Ordering::SeqCst},
    },
    task::Poll,
};

use jiff::{SignedDuration, Timestamp};
use lastword_engine::clock::{Clock, ManualClock};
use lastword_venues::VenueError;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// The adapters refuse to send an intent later than this, by a real clock that a simulated pause does not move.
pub const SEND_WINDOW: SignedDuration = SignedDuration::from_secs(45);
/// A venue drops a request whose signature is older.
const LATEST_ARRIVAL_MS: i64 = 15_000;

type Effect = Box<dyn FnOnce() -> Result<(), VenueError> + Send>;

pub struct Storm {
    pub clock: Arc<ManualClock>,
    /// Set by a task that has reached the venue, and waits for its next turn.
    pub has_paused: AtomicBool,
    fault_percent: AtomicU32,
    state: Mutex<State>,
}

struct State {
    dice: ChaCha8Rng,
    on_their_way: Vec<(Timestamp, Effect)>,
    log: Vec<String>,
    counts: BTreeMap<String, usize>,
}

impl Storm {
    pub fn new(seed: u64) -> Arc<Storm> {
        let state = State {
            dice: ChaCha8Rng::seed_from_u64(seed),
            on_their_way: Vec::new(),
            log: Vec::new(),
            counts: BTreeMap::new(),
        };
        Arc::new(Storm {
            clock: Arc::default(),
            has_paused: false.into(),
            fault_percent: 0.into(),
            state: state.into(),
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn roll(&self, range: Range<i64>) -> i64 {
        self.state().dice.random_range(range)
    }

    pub fn chance(&self, percent: u32) -> bool {
        self.roll(0..100) < percent.into()
    }

    pub fn pick<'a, T>(&self, items: &'a [T]) -> &'a T {
        &items[self.roll(0..items.len() as i64) as usize]
    }

    /// Returns what it was.
    pub fn set_fault_percent(&self, percent: u32) -> u32 {
        self.fault_percent.swap(percent, SeqCst)
    }

    /// Whether this fault strikes now.
    pub fn strikes(&self, fault: &str) -> bool {
        let strikes = self.chance(self.fault_percent.load(SeqCst));
        if strikes {
            self.count(fault);
        }
        strikes
    }

    pub fn count(&self, what: &str) {
        *self.state().counts.entry(what.into()).or_default() += 1;
        self.note(what);
    }

    pub fn note(&self, what: impl Display) {
        self.state().log.push(format!("{:.3} {what}", self.now()));
    }

    pub fn log(&self) -> Vec<String> {
        self.state().log.clone()
    }

    pub fn counts(&self) -> BTreeMap<String, usize> {
        self.state().counts.clone()
    }

    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// A time that nothing else has had.
    pub fn tick(&self) -> Timestamp {
        self.clock.set(self.now() + SignedDuration::from_millis(1));
        self.now()
    }

    /// Late requests arrive on the way.
    pub fn pass_ms(&self, milliseconds: i64) {
        let until = self.now() + SignedDuration::from_millis(milliseconds);
        let due = Vec::from_iter(self.state().on_their_way.extract_if(.., |(at, _)| *at <= until));
        for (at, effect) in due {
            self.clock.set(at.max(self.now()));
            drop(effect());
        }
        self.clock.set(until.max(self.now()));
    }

    /// Gives the turn back.
    pub async fn pause(&self) {
        let mut is_resumed = false;
        poll_fn(|_| {
            if std::mem::replace(&mut is_resumed, true) {
                return Poll::Ready(());
            }
            self.has_paused.store(true, SeqCst);
            Poll::Pending
        })
        .await;
    }

    /// The reply can be old by the time that the node sees it.
    pub async fn read<T>(&self, name: &str, read: impl FnOnce() -> T) -> Result<T, VenueError> {
        self.note(name);
        let reply = if self.chance(30) && self.strikes("failed read") {
            Err(self.pick(&[too_many_requests(), lost()]).clone())
        } else {
            Ok(read())
        };
        self.pause().await;
        reply
    }

    pub async fn write(
        &self,
        name: impl Display,
        send_by: Timestamp,
        effect: impl FnOnce() -> Result<(), VenueError> + Send + 'static,
    ) -> Result<(), VenueError> {
        self.pause().await;
        self.note(name);
        let reply = if self.now() > send_by {
            self.count("too late to send");
            Err(VenueError::Refused("too late to send".into()))
        } else if self.strikes("429") {
            Err(too_many_requests())
        } else if self.strikes("lost request") {
            Err(lost())
        } else if self.strikes("late request") {
            let at = self.now() + SignedDuration::from_millis(self.roll(1..LATEST_ARRIVAL_MS));
            self.state().on_their_way.push((at, Box::new(effect)));
            Err(lost())
        } else {
            let reply = effect();
            if self.strikes("lost reply") { Err(lost()) } else { reply }
        };
        self.pause().await;
        reply
    }
}

fn lost() -> VenueError {
    VenueError::Unknown("connection reset".into())
}

fn too_many_requests() -> VenueError {
    VenueError::Refused("429".into())
}
