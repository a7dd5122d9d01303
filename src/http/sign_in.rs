//! Signing in and setting up, for the API and the pages alike, within a limit on attempts.

use std::{net::IpAddr, num::NonZeroU32};

use axum::http::StatusCode;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use lastword_engine::users::{Caller, Issued};
use lastword_gate::wrapper::clipped;
use lastword_store::{CredentialKind, User};
use secrecy::{ExposeSecret, SecretString};

use super::{App, Problem};

const FOR_A_NAME: Quota = per_minute(10);
/// Behind a proxy, everyone shares one.
const FOR_AN_ADDRESS: Quota = per_minute(30);

pub(super) struct Attempts {
    names: DefaultKeyedRateLimiter<String>,
    addresses: DefaultKeyedRateLimiter<IpAddr>,
}

const fn per_minute(count: u32) -> Quota {
    Quota::per_minute(NonZeroU32::MIN.saturating_add(count - 1))
}

impl Default for Attempts {
    fn default() -> Self {
        Attempts { names: RateLimiter::keyed(FOR_A_NAME), addresses: RateLimiter::keyed(FOR_AN_ADDRESS) }
    }
}

impl App {
    /// Counts an attempt that costs a password's hash.
    pub fn attempt(&self, from: IpAddr, name: &str) -> Result<(), Problem> {
        let Attempts { names, addresses } = self.attempts.as_ref();
        names.retain_recent();
        addresses.retain_recent();
        let is_allowed =
            addresses.check_key(&from).is_ok() && names.check_key(&clipped(name.trim(), 40).to_lowercase()).is_ok();
        is_allowed.then_some(()).ok_or_else(|| {
            Problem::new(StatusCode::TOO_MANY_REQUESTS, "TOO_MANY_ATTEMPTS", "too many attempts; wait a minute")
        })
    }

    pub async fn sign_in(&self, from: IpAddr, name: &str, password: &SecretString) -> Result<Issued, Problem> {
        self.attempt(from, name)?;
        Ok(self.users().open_session(&self.users().check_password(name, password).await?.name).await?)
    }

    /// Adds a user, and gives the link with which they choose a password. Asking again for one who has not gives a new link.
    pub async fn invite(&self, name: &str, is_admin: bool, by: &Caller) -> Result<(User, String), Problem> {
        let user = match self.users().find(name).await {
            Ok(waiting) if !waiting.has_password && !waiting.is_disabled => waiting,
            _ => self.users().add(name, is_admin, None, Some(&by.user.name)).await?,
        };
        let link = self.users().issue_link(CredentialKind::SetUpLink, Some(&user.name)).await?;
        Ok((user, format!("{}/set-up?token={}", self.address, link.secret.expose_secret())))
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
