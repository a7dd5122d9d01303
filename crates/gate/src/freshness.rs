//! Whether something is recent enough to act on.

use jiff::{SignedDuration, Timestamp};

/// Two honest clocks differ by less than this.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(30);

/// What is wrong with a thing's age, if anything. One dated in the future would otherwise never grow stale.
pub fn staleness(dated: Timestamp, now: Timestamp, limit_seconds: u32) -> Option<String> {
    let age = now.duration_since(dated);
    if age < -CLOCK_SKEW {
        return Some(format!("dated {} s in the future; check the clock and the time zone", -age.as_secs()));
    }
    let is_old = age > SignedDuration::from_secs(limit_seconds.into());
    is_old.then(|| format!("{} s old, and the limit is {limit_seconds} s", age.as_secs()))
}
