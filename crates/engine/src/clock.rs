//! The engine reads the time only from here, so a replay runs the same code on history's clock.

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use uuid::Uuid;

pub trait Clock: Send + Sync {
    fn now(&self) -> Timestamp;

    /// How long to really wait, for this much time to pass.
    fn real_wait(&self, wait: Duration) -> Duration {
        wait
    }

    /// An id that nothing else has. They sort in the order that they were made.
    fn new_id(&self) -> Uuid {
        Uuid::now_v7()
    }
}

/// A clock that stands still until it is set.
#[derive(Debug, Default)]
pub struct ManualClock {
    milliseconds: AtomicI64,
}

impl ManualClock {
    pub fn set(&self, time: Timestamp) {
        self.milliseconds.store(time.as_millisecond(), Ordering::Relaxed);
    }
}

impl Clock for ManualClock {
    fn now(&self) -> Timestamp {
        Timestamp::from_millisecond(self.milliseconds.load(Ordering::Relaxed)).unwrap_or_default()
    }

    fn real_wait(&self, _: Duration) -> Duration {
        Duration::ZERO
    }
}

/// The real time.
#[derive(Debug, Clone, Copy)]
pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }
}

/// The time as one account sees it.
pub struct OffsetClock {
    pub real_time: Arc<dyn Clock>,
    pub offset: SignedDuration,
}

impl Clock for OffsetClock {
    /// To the millisecond, as it is stored.
    fn now(&self) -> Timestamp {
        let now = self.real_time.now().saturating_add(self.offset).unwrap_or_default();
        Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now)
    }
}
