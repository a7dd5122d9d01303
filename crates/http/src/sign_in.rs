//! Signing in and setting up, for the API and the pages alike, within a limit on attempts.

use std::net::IpAddr;

use axum::http::HeaderMap;
use lastword_engine::{
    records::User,
    users::{Caller, Issued},
};
use secrecy::{ExposeSecret, SecretString};

use crate::{App, Attempter, Problem, guard::cookie};

/// A new user, and the link with which they choose a password.
pub struct Invitation {
    pub user: User,
    pub set_up_link: String,
}

impl App {
    /// Counts an attempt that costs a password's hash.
    pub fn attempt(&self, by: Attempter, name: &str) -> Result<(), Problem> {
        self.attempts.count(by, name)
    }

    /// The cookie that marks a browser as one in which a user has signed in. It grants nothing but attempts.
    pub fn browser_cookie_name(&self) -> String {
        format!("{}_browser", self.cookie_name())
    }

    /// Whether this browser is one in which `name` has signed in before.
    pub async fn browser_at(&self, from: IpAddr, headers: &HeaderMap, name: &str) -> Result<Attempter, Problem> {
        Ok(match cookie(headers, &self.browser_cookie_name()) {
            Some(mark) if self.users().is_browser_mark_of(name, mark).await? => Attempter::Known,
            _ => Attempter::Stranger(from),
        })
    }

    /// Checks a password, and opens a session.
    pub async fn sign_in(&self, by: Attempter, name: &str, password: &SecretString) -> Result<Issued, Problem> {
        self.attempt(by, name)?;
        let user = self.users().check_password(name, password).await?;
        Ok(self.users().open_session(&user.name).await?)
    }

    pub async fn invite(&self, name: &str, is_admin: bool, by: &Caller) -> Result<Invitation, Problem> {
        let (user, link) = self.users().invite(name, is_admin, &by.user.name).await?;
        Ok(Invitation { user, set_up_link: self.set_up_link(&link) })
    }

    pub fn set_up_link(&self, link: &Issued) -> String {
        format!("{}/set-up?token={}", self.address, link.secret.expose_secret())
    }

    /// Uses up a set-up link to choose a password, and opens a session.
    pub async fn set_up(
        &self,
        from: IpAddr,
        token: &str,
        name: &str,
        password: &SecretString,
    ) -> Result<Issued, Problem> {
        self.attempt(Attempter::Stranger(from), name)?;
        let user = self.users().set_up(token, name, password).await?;
        Ok(self.users().open_session(&user.name).await?)
    }
}
