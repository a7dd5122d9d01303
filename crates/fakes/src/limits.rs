//! Bybit's published rate limits.

use std::collections::{HashMap, VecDeque};

use jiff::{SignedDuration, Timestamp};

use crate::Request;

const PER_ADDRESS: (usize, SignedDuration) = (600, SignedDuration::from_secs(5));
const WRITES_PER_ENDPOINT: (usize, SignedDuration) = (10, SignedDuration::from_secs(1));
const READS_PER_ENDPOINT: (usize, SignedDuration) = (50, SignedDuration::from_secs(1));
const BAN: SignedDuration = SignedDuration::from_mins(10);

pub(crate) enum Breach {
    Address,
    /// With the time at which there is room again.
    Account(Timestamp),
}

#[derive(Default)]
pub(crate) struct Limits {
    pub breaches: usize,
    address: Window,
    banned_until: Option<Timestamp>,
    endpoints: HashMap<(usize, String), Window>,
}

#[derive(Default)]
struct Window(VecDeque<Timestamp>);

impl Window {
    /// The error is when there will be room.
    fn admit(&mut self, (most, length): (usize, SignedDuration), now: Timestamp) -> Result<(), Timestamp> {
        while self.0.front().is_some_and(|oldest| *oldest + length <= now) {
            self.0.pop_front();
        }
        if self.0.len() >= most {
            return Err(self.0[0] + length);
        }
        self.0.push_back(now);
        Ok(())
    }
}

impl Limits {
    pub fn admit(&mut self, account: Option<usize>, request: &Request, now: Timestamp) -> Result<(), Breach> {
        self.check(account, request, now).inspect_err(|_| self.breaches += 1)
    }

    fn check(&mut self, account: Option<usize>, request: &Request, now: Timestamp) -> Result<(), Breach> {
        if self.address.admit(PER_ADDRESS, now).is_err() {
            self.banned_until = Some(now + BAN);
        }
        if self.banned_until.is_some_and(|end| now < end) {
            return Err(Breach::Address);
        }
        let Some(account) = account else { return Ok(()) };
        let rate = if request.is_write() { WRITES_PER_ENDPOINT } else { READS_PER_ENDPOINT };
        self.endpoints.entry((account, request.path.clone())).or_default().admit(rate, now).map_err(Breach::Account)
    }
}
