//! Limits on guessing passwords, arranged so that a guesser uses up only their own attempts.

use std::{
    net::{IpAddr, Ipv6Addr},
    num::NonZeroU32,
};

use axum::http::{HeaderMap, StatusCode};
use governor::{DefaultDirectRateLimiter, DefaultKeyedRateLimiter, Quota, RateLimiter};
use lastword_gate::wrapper::clipped;

use crate::Problem;

const FOR_A_NAME_AT_AN_ADDRESS: Quota = per_minute(10);
const FOR_AN_ADDRESS: Quota = per_minute(30);
/// More than one address can use, so that a guesser does not lock the owner out.
const FOR_A_NAME: Quota = per_minute(60);
/// Each attempt costs a hash, and there are addresses without end.
const FOR_ALL_STRANGERS: Quota = per_minute(600);
const FOR_A_KNOWN_USER: Quota = per_minute(10);

/// Who is trying a password.
#[derive(Clone, Copy)]
pub enum Attempter {
    Stranger(IpAddr),
    /// A browser that has signed in under this name before, or still is. Strangers' attempts do not count against it.
    Known,
}

/// The attempts that are left, for each way of counting them.
pub(crate) struct Attempts {
    pairs: DefaultKeyedRateLimiter<(IpAddr, String)>,
    addresses: DefaultKeyedRateLimiter<IpAddr>,
    names: DefaultKeyedRateLimiter<String>,
    strangers: DefaultDirectRateLimiter,
    known: DefaultKeyedRateLimiter<String>,
}

const fn per_minute(count: u32) -> Quota {
    Quota::per_minute(NonZeroU32::MIN.saturating_add(count - 1))
}

impl Default for Attempts {
    fn default() -> Self {
        Attempts {
            pairs: RateLimiter::keyed(FOR_A_NAME_AT_AN_ADDRESS),
            addresses: RateLimiter::keyed(FOR_AN_ADDRESS),
            names: RateLimiter::keyed(FOR_A_NAME),
            strangers: RateLimiter::direct(FOR_ALL_STRANGERS),
            known: RateLimiter::keyed(FOR_A_KNOWN_USER),
        }
    }
}

impl Attempts {
    /// Counts one attempt on `name`, or refuses it.
    pub fn count(&self, by: Attempter, name: &str) -> Result<(), Problem> {
        let name = clipped(name.trim(), 40).to_lowercase();
        let is_allowed = match by {
            Attempter::Known => self.known.check_key(&name).is_ok(),
            Attempter::Stranger(address) => self.allows_stranger(subscriber(address), name),
        };
        if is_allowed {
            return Ok(());
        }
        Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, "TOO_MANY_ATTEMPTS", "too many attempts; wait a minute"))
    }

    /// Counts a stranger's attempt from the narrowest limit to the widest, so that one which is refused uses up nothing
    /// that others share.
    fn allows_stranger(&self, address: IpAddr, name: String) -> bool {
        self.pairs.retain_recent();
        self.addresses.retain_recent();
        self.names.retain_recent();
        self.pairs.check_key(&(address, name.clone())).is_ok()
            && self.addresses.check_key(&address).is_ok()
            && self.names.check_key(&name).is_ok()
            && self.strangers.check().is_ok()
    }
}

/// The address that a request came from. A peer on this machine or a private network may be a proxy, and is believed
/// about the last address in `X-Forwarded-For`, which it added itself. The earlier ones are the client's own claims.
pub(crate) fn client_address(peer: IpAddr, headers: &HeaderMap) -> IpAddr {
    let may_be_a_proxy = match peer.to_canonical() {
        IpAddr::V4(peer) => peer.is_loopback() || peer.is_private(),
        IpAddr::V6(peer) => peer.is_loopback() || peer.is_unique_local(),
    };
    let last_header = headers.get_all("x-forwarded-for").iter().next_back();
    let forwarded = last_header.and_then(|list| list.to_str().ok()?.rsplit(',').next()?.trim().parse().ok());
    forwarded.filter(|_| may_be_a_proxy).unwrap_or(peer)
}

/// The address by which a subscriber is counted. On IPv6 each has a whole /64 to choose from.
fn subscriber(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_nearby_peer_is_believed_and_only_about_the_last_address() {
        for (peer, forwarded, client) in [
            ("127.0.0.1", "198.51.100.1, 203.0.113.7", "203.0.113.7"),
            ("::ffff:172.17.0.1", "2001:db8::1", "2001:db8::1"),
            ("127.0.0.1", "203.0.113.7, nonsense", "127.0.0.1"),
            ("203.0.113.9", "203.0.113.7", "203.0.113.9"),
        ] {
            let mut headers = HeaderMap::new();
            headers.insert("x-forwarded-for", forwarded.parse().unwrap());
            assert_eq!(client_address(peer.parse().unwrap(), &headers).to_string(), client);
        }
    }
}
