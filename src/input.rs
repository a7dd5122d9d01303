//! What every command needs to read its arguments, and to say that they are wrong.

use std::{
    fmt,
    io::{self, BufRead, IsTerminal, Read},
    str::FromStr,
};

use anyhow::Result;
use lastword_engine::{records::Account, service::Service};
use lastword_gate::ids::AccountId;
use secrecy::SecretString;

/// Asks for a password in a terminal, and otherwise reads the first line of standard input. It is never an
/// argument, which others can see.
pub fn password(prompt: &str) -> Result<SecretString> {
    if io::stdin().is_terminal() {
        return Ok(rpassword::prompt_password(prompt)?.into());
    }
    let line = io::stdin().lock().take(4_096).lines().next().transpose()?;
    let missing = || Usage("a password is needed: run this in a terminal, or give it on standard input".into());
    Ok(line.ok_or_else(missing)?.into())
}

/// Parses a name such as a venue's, in capitals or not.
pub fn any_case<T: FromStr<Err: fmt::Display>>(text: &str) -> Result<T, String> {
    text.to_lowercase().parse().map_err(|error: T::Err| error.to_string())
}

/// The account that `--account` names, or else every account.
pub async fn chosen_accounts(service: &Service, only: Option<&AccountId>) -> Result<Vec<Account>> {
    Ok(match only {
        Some(name) => vec![service.account(name).await?],
        None => service.accounts().await?,
    })
}

/// A mistake in the arguments that clap cannot see. It exits with 2, as clap's own do.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);
