//! What a call to a venue is for, which decides who waits when not everything can be sent.

use std::time::Duration;

/// The most urgent comes first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    /// Closes, cancels and stops.
    Exit,
    /// A new order, and the reads that size it.
    Entry,
    /// Polls of live orders and positions.
    Watch,
    #[default]
    Routine,
}

/// A time in which the venue has told us to be quiet.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pause {
    pub cause: String,
    pub remaining: Duration,
}

tokio::task_local! {
    static LANE: Lane;
}

/// Every request of `call` travels in `lane`.
pub async fn in_lane<T>(lane: Lane, call: impl Future<Output = T>) -> T {
    LANE.scope(lane, call).await
}
