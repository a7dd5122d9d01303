use std::time::Duration;

use lastword_venues::VenueError;

const VENUE_TIMEOUT: Duration = Duration::from_secs(30);

/// Bounds a whole call to a venue, pages and retries included. A call that runs out may still have taken effect.
pub(crate) async fn in_time<T>(call: impl Future<Output = Result<T, VenueError>>) -> Result<T, VenueError> {
    let late = |_| Err(VenueError::Unknown(format!("timed out after {} s", VENUE_TIMEOUT.as_secs())));
    tokio::time::timeout(VENUE_TIMEOUT, call).await.unwrap_or_else(late)
}
