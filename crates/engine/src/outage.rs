//! Holds on to what cannot be worked out again while the database is down.

use std::time::Duration;

use crate::clock::Clock;

const RETRY_EVERY: Duration = Duration::from_secs(2);
/// Ten minutes, which is less than a claimed target lasts.
const MOST_RETRIES: usize = 300;

/// Repeats a step on the database until it succeeds. It is for the Sentinel's advice: a target fires only once, so an
/// exit that could not be stored would never be advised again.
pub(crate) async fn outlasting_outages<T, E, F>(clock: &dyn Clock, step: impl Fn() -> F) -> Result<T, E>
where
    F: Future<Output = Result<T, E>>,
{
    for _ in 0..MOST_RETRIES {
        if let Ok(done) = step().await {
            return Ok(done);
        }
        tokio::time::sleep(clock.real_wait(RETRY_EVERY)).await;
    }
    step().await
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::clock::SystemClock;

    #[tokio::test(start_paused = true)]
    async fn a_step_is_repeated_until_it_succeeds_and_not_for_ever() {
        for (failures, outcome) in [(0, Ok(1)), (40, Ok(41)), (usize::MAX, Err(MOST_RETRIES + 1))] {
            let tries = Cell::new(0);
            let step = || async {
                tries.set(tries.get() + 1);
                if tries.get() > failures { Ok(tries.get()) } else { Err(tries.get()) }
            };
            assert_eq!(outlasting_outages(&SystemClock, step).await, outcome);
        }
    }
}
