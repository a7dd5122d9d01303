//! A provider's rate limit, shared by runs that go on side by side and can afford to wait.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::time::{Instant, sleep_until};

/// It doubles with each refusal in a row, unless the provider names a wait of its own.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
/// Six pauses add up to over a minute, which is the window of the usual limits.
const MOST_PAUSES_IN_A_ROW: u32 = 6;
/// A longer wait is for a day's quota, and is no use to sit out.
const LONGEST_PAUSE: Duration = Duration::from_secs(120);

/// When one run is told to slow down, all that share this wait.
#[derive(Default)]
pub struct RateLimit(Mutex<Pauses>);

#[derive(Default)]
struct Pauses {
    latest: Option<Pause>,
    /// Since a request last got through.
    in_a_row: u32,
}

#[derive(Clone, Copy)]
struct Pause {
    began: Instant,
    ends: Instant,
}

impl RateLimit {
    pub fn is_pausing(&self) -> bool {
        self.end_of_pause().is_some()
    }

    /// Returns how long it waited.
    pub(super) async fn wait(&self) -> Duration {
        let mut waited = Duration::ZERO;
        while let Some(end) = self.end_of_pause() {
            let began = Instant::now();
            sleep_until(end).await;
            waited += began.elapsed();
        }
        waited
    }

    pub(super) fn note_success(&self) {
        self.pauses().in_a_row = 0;
    }

    /// Pauses everyone, for a request that was refused with a 429. False if waiting has stopped being of use.
    pub(super) fn pause(&self, sent_at: Instant, asked_for: Option<Duration>) -> bool {
        let mut pauses = self.pauses();
        // Requests that were under way together are refused together, and count once.
        let shared = pauses.latest.filter(|pause| sent_at <= pause.began);
        if shared.is_none() {
            pauses.in_a_row = pauses.in_a_row.saturating_add(1);
        }
        if pauses.in_a_row > MOST_PAUSES_IN_A_ROW || asked_for > Some(LONGEST_PAUSE) {
            return false;
        }
        let now = Instant::now();
        let ends = now + asked_for.unwrap_or(FIRST_PAUSE * 2_u32.pow(pauses.in_a_row.saturating_sub(1)));
        pauses.latest = Some(match shared {
            Some(pause) => Pause { ends: ends.max(pause.ends), ..pause },
            None => Pause { began: now, ends },
        });
        true
    }

    fn end_of_pause(&self) -> Option<Instant> {
        self.pauses().latest.map(|pause| pause.ends).filter(|end| *end > Instant::now())
    }

    fn pauses(&self) -> MutexGuard<'_, Pauses> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_the_latest_pause_began(limit: &RateLimit) -> Instant {
        limit.pauses().latest.map_or_else(Instant::now, |pause| pause.began + Duration::from_nanos(1))
    }

    fn length_of_pause(limit: &RateLimit) -> u64 {
        let pause = limit.pauses().latest.unwrap();
        (pause.ends - pause.began).as_secs()
    }

    #[test]
    fn pauses_double_until_a_request_gets_through_and_then_end_for_good() {
        let limit = RateLimit::default();
        for seconds in [1, 2, 4, 8, 16, 32] {
            assert!(limit.pause(after_the_latest_pause_began(&limit), None));
            assert_eq!(length_of_pause(&limit), seconds);
        }
        assert!(!limit.pause(after_the_latest_pause_began(&limit), None));
        limit.note_success();
        assert!(limit.pause(after_the_latest_pause_began(&limit), None));
        assert_eq!(length_of_pause(&limit), 1);
    }

    #[test]
    fn refusals_that_come_together_count_once_and_a_wait_of_hours_is_not_sat_out() {
        let limit = RateLimit::default();
        let sent_at = Instant::now();
        for _ in 0..8 {
            assert!(limit.pause(sent_at, None));
        }
        assert_eq!(limit.pauses().in_a_row, 1);
        assert!(!limit.pause(sent_at, Some(Duration::from_secs(3_600))));
    }
}
