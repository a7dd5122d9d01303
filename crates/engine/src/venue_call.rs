//! The time limits on a call to a venue.

use std::time::Duration;

use jiff::SignedDuration;
use lastword_venues::VenueError;
use tokio::time::Instant;

const VENUE_TIMEOUT: Duration = Duration::from_secs(30);
const SEND_WINDOW: Duration = Duration::from_secs(45);
/// One empty answer proves nothing, so an order is taken to be lost only if it is still missing this long after the
/// first. That is longer than the send window and any signature's life together. It is counted to when the second was
/// asked for, because a paused process can read a reply long after it was true.
pub(crate) const ARRIVAL_WINDOW: SignedDuration = SignedDuration::from_secs(120);

/// Bounds a whole call to a venue, pages and retries included. A call that runs out may still have taken effect.
pub(crate) async fn in_time<T>(call: impl Future<Output = Result<T, VenueError>>) -> Result<T, VenueError> {
    let late = || Err(VenueError::Unknown(format!("timed out after {} s", VENUE_TIMEOUT.as_secs())));
    lastword_venues::within(VENUE_TIMEOUT, call).await.unwrap_or_else(late)
}

/// The time within which a stored intent may be sent. Open it before the intent is committed.
pub(crate) struct SendWindow(Instant);

impl SendWindow {
    pub fn open() -> SendWindow {
        SendWindow(Instant::now() + SEND_WINDOW)
    }

    pub async fn send<T>(self, call: impl Future<Output = Result<T, VenueError>>) -> Result<T, VenueError> {
        in_time(lastword_venues::send_by(self.0, call)).await
    }
}
