//! Calling an outside service without giving its key away.

use std::time::Duration;

use anyhow::{Result, bail};
use secrecy::SecretString;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

/// An HTTP client that follows no redirect, which would carry the key to another host.
pub fn client() -> Result<reqwest::Client> {
    Ok(reqwest::Client::builder().timeout(REQUEST_TIMEOUT).redirect(reqwest::redirect::Policy::none()).build()?)
}

/// The key that an environment variable holds.
pub fn secret(variable: &str) -> Result<SecretString> {
    let value = std::env::var(variable).unwrap_or_default();
    if value.trim().is_empty() {
        bail!("the environment variable {variable} is not set");
    }
    Ok(value.trim().into())
}

/// Why a request got no reply. It leaves out the URL, which can hold a token.
pub fn no_reply(error: reqwest::Error) -> String {
    format!("{:#}", anyhow::Error::from(error.without_url()))
}
