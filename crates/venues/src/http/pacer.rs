//! Keeps requests under a venue's rate limits, by waiting and not by being refused.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Mutex, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

use crate::VenueError;

/// A request that would wait longer than this fails instead, since its price would be stale by then.
const LONGEST_WAIT: Duration = Duration::from_secs(15);
/// For every account on one host together: limits by address are shared.
const PER_HOST: Rate = Rate { requests: 500, seconds: 5 };

#[derive(Debug, Clone, Copy)]
pub(crate) struct Rate {
    pub requests: usize,
    pub seconds: u64,
}

#[derive(Default)]
pub(super) struct Pacer(Mutex<Schedule>);

#[derive(Default)]
struct Schedule {
    /// The latest turns given out, for each bucket.
    turns: HashMap<String, VecDeque<Instant>>,
    paused_until: Option<Instant>,
}

impl Pacer {
    pub async fn wait(&self, hosts: &Pacer, host: &str, bucket: &str, rate: Rate) -> Result<(), VenueError> {
        tokio::time::sleep_until(self.turn(bucket, rate)?.max(hosts.turn(host, PER_HOST)?)).await;
        Ok(())
    }

    pub fn pause(&self, wait: Duration) {
        let mut schedule = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        schedule.paused_until = schedule.paused_until.max(Some(Instant::now() + wait));
    }

    fn turn(&self, bucket: &str, rate: Rate) -> Result<Instant, VenueError> {
        let (mut schedule, now) = (self.0.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
        let earliest = schedule.paused_until.unwrap_or(now).max(now);
        let turns = schedule.turns.entry(bucket.to_owned()).or_default();
        let window_frees = turns
            .front()
            .filter(|_| turns.len() >= rate.requests)
            .map(|oldest| *oldest + Duration::from_secs(rate.seconds));
        let turn = earliest.max(window_frees.unwrap_or(now));
        if turn - now > LONGEST_WAIT {
            return Err(VenueError::Unknown(format!("rate limited for another {} s", (turn - now).as_secs())));
        }
        turns.push_back(turn);
        turns.drain(..turns.len().saturating_sub(rate.requests));
        Ok(turn)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_window_holds_more_than_its_rate_and_a_long_pause_fails_at_once() {
        let (pacer, rate) = (Pacer::default(), Rate { requests: 3, seconds: 2 });
        let turns: Vec<_> = (0..10).map(|_| pacer.turn("orders", rate).unwrap()).collect();
        assert!(turns.windows(4).all(|four| four[3] - four[0] >= Duration::from_secs(2)));
        assert!(pacer.turn("other", rate).unwrap() < turns[3]);
        pacer.pause(Duration::from_secs(600));
        assert!(pacer.turn("other", rate).is_err());
    }
}
