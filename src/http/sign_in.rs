//! Signing in and setting up, for the API and the pages alike, within a limit on attempts.

use std::{net::IpAddr, num::NonZeroU32};

use axum::http::StatusCode;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use lastword_engine::users::{Caller, Issued};
use lastword_gate::wrapper::clipped;
use lastword_store::User;
use secrecy::{ExposeSecret, SecretString};

use super::{App, Problem};

const FOR_A_NAME_AT_AN_ADDRESS: Quota = per_minute(10);
/// Behind a proxy, everyone shares one.
const FOR_AN_ADDRESS: Quota = per_minute(30);
/// More than one address can use, so that a guesser does not lock the owner out.
const FOR_A_NAME: Quota = per_minute(60);

pub(super) struct Attempts {
    pairs: DefaultKeyedRateLimiter<(IpAddr, String)>,
    addresses: DefaultKeyedRateLimiter<IpAddr>,
    names: DefaultKeyedRateLimiter<String>,
}

const fn per_minute(count: u32) -> Quota {
    Quota::per_minute(NonZeroU32::MIN.saturating_add(count - 1))
}

impl Default for Attempts {
    fn default() -> Self {
        Attempts {
            pairs: RateLimiter::keyed(FOR_A_NAME_AT_AN_ADDRESS),
            names: RateLimiter::keyed(FOR_A_NAME),
            addresses: RateLimiter::keyed(FOR_AN_ADDRESS),
        }
    }
}

impl App {
    /// Counts an attempt that costs a password's hash.
    pub fn attempt(&self, from: IpAddr, name: &str) -> Result<(), Problem> {
        let (Attempts { pairs, addresses, names }, name) =
            (self.attempts.as_ref(), clipped(name.trim(), 40).to_lowercase());
        pairs.retain_recent();
        addresses.retain_recent();
        names.retain_recent();
        let is_allowed = addresses.check_key(&from).is_ok()
            && pairs.check_key(&(from, name.clone())).is_ok()
            && names.check_key(&name).is_ok();
        is_allowed.then_some(()).ok_or_else(|| {
            Problem::new(StatusCode::TOO_MANY_REQUESTS, "TOO_MANY_ATTEMPTS", "too many attempts; wait a minute")
        })
    }

    pub async fn sign_in(&self, from: IpAddr, name: &str, password: &SecretString) -> Result<Issued, Problem> {
        self.attempt(from, name)?;
        Ok(self.users().open_session(&self.users().check_password(name, password).await?.name).await?)
    }

    /// The user, and their set-up link.
    pub async fn invite(&self, name: &str, is_admin: bool, by: &Caller) -> Result<(User, String), Problem> {
        let (user, link) = self.users().invite(name, is_admin, &by.user.name).await?;
        Ok((user, self.set_up_link(&link)))
    }

    pub fn set_up_link(&self, link: &Issued) -> String {
        format!("{}/set-up?token={}", self.address, link.secret.expose_secret())
    }

    pub async fn set_up(
        &self,
        from: IpAddr,
        token: &str,
        name: &str,
        password: &SecretString,
    ) -> Result<Issued, Problem> {
        self.attempt(from, name)?;
        Ok(self.users().open_session(&self.users().set_up(token, name, password).await?.name).await?)
    }
}
