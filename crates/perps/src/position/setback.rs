//! A request that keeps failing, and when to try it again.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// The wait after the first failure in a row, after the second, and so on. The last one repeats.
const BACK_OFF_SECONDS: [i64; 6] = [0, 5, 10, 20, 40, 60];

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Setback {
    pub cause: String,
    failures: usize,
    at: Timestamp,
}

impl Setback {
    /// One more failure after those that `earlier` has counted.
    pub fn after(earlier: Option<&Setback>, cause: impl ToString, now: Timestamp) -> Setback {
        let failures = earlier.map_or(0, |earlier| earlier.failures).saturating_add(1);
        Setback { cause: cause.to_string(), failures, at: now }
    }

    /// Whether its wait is over. A clock that has gone back must not lengthen the wait.
    pub fn is_over(&self, now: Timestamp) -> bool {
        let wait = BACK_OFF_SECONDS[self.failures.clamp(1, BACK_OFF_SECONDS.len()) - 1];
        now < self.at || now.duration_since(self.at) >= SignedDuration::from_secs(wait)
    }
}
