//! Keeping quiet when a venue asks, without leaving a position unguarded for as long as it asks.

use std::time::Duration;

use tokio::time::Instant;

use super::Lane;
use crate::VenueError;

/// What looks like a ban can be a proxy's mistake, so exits and watching are tried this often all the same.
const TRY_EVERY: Duration = Duration::from_secs(15);
/// A request waits for the end of a pause that has no longer than this to run.
const WORTH_WAITING: Duration = Duration::from_secs(5);

/// A time in which the venue has told us to be quiet.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pause {
    pub cause: String,
    pub remaining: Duration,
}

/// One account's pause, if it has one.
#[derive(Default)]
pub(super) struct Quiet(Option<Spell>);

struct Spell {
    cause: String,
    began: Instant,
    ends: Instant,
    next_exit_try: Instant,
    next_watch_try: Instant,
}

impl Spell {
    fn next_try(&mut self, lane: Lane) -> Option<&mut Instant> {
        match lane {
            Lane::Exit => Some(&mut self.next_exit_try),
            Lane::Watch => Some(&mut self.next_watch_try),
            Lane::Entry | Lane::Routine => None,
        }
    }
}

impl Quiet {
    pub fn pause(&self) -> Option<Pause> {
        let spell = self.0.as_ref().filter(|spell| spell.ends > Instant::now())?;
        Some(Pause { cause: spell.cause.clone(), remaining: spell.ends - Instant::now() })
    }

    /// When a request may go, or `None` for at once. If it goes during a pause, that is its lane's try.
    pub fn admit(&mut self, lane: Lane) -> Result<Option<Instant>, VenueError> {
        let now = Instant::now();
        let Some(spell) = self.0.as_mut().filter(|spell| spell.ends > now) else { return Ok(None) };
        let remaining = spell.ends - now;
        if remaining <= WORTH_WAITING {
            return Ok(Some(spell.ends));
        }
        let until_next = match spell.next_try(lane) {
            Some(next_try) if *next_try <= now => {
                *next_try = now + TRY_EVERY;
                return Ok(None);
            }
            Some(_) => format!("it is tried again every {} s", TRY_EVERY.as_secs()),
            None => format!("only exits are tried for up to {} min", remaining.as_secs().div_ceil(60)),
        };
        Err(VenueError::Refused(format!("not sent, because {}; {until_next}", spell.cause)))
    }

    /// The reply to a request in `lane` asked for `pause`.
    pub fn begin(&mut self, pause: Pause, lane: Lane) {
        let now = Instant::now();
        let ends = now + pause.remaining;
        match self.0.as_mut().filter(|spell| spell.ends > now) {
            Some(spell) if spell.ends >= ends => {}
            Some(spell) => {
                spell.cause = pause.cause;
                spell.ends = ends;
            }
            None => {
                let next_exit_try = if lane == Lane::Exit { now + TRY_EVERY } else { now };
                let next_watch_try = now + TRY_EVERY;
                self.0 = Some(Spell { cause: pause.cause, began: now, ends, next_exit_try, next_watch_try });
            }
        }
    }

    /// The venue has answered a request. One that left before the pause began says nothing about it.
    pub fn end(&mut self, sent_at: Instant) {
        self.0.take_if(|spell| sent_at >= spell.began);
    }
}
