use std::io::{self, IsTerminal};

use anyhow::{Result, bail};
use jiff::Timestamp;
use lastword_engine::users::Users;
use secrecy::{ExposeSecret, SecretString};

use super::password;
use crate::{home, render, views::UserList};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON object
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Add a user, with a password from the terminal or standard input. The first is an admin
    Add {
        name: String,
        /// They can set the planner mode and manage users
        #[arg(long)]
        admin: bool,
    },
    /// List the users
    List,
    /// Set a new password, which ends the user's sessions, personal tokens and Telegram link
    Password { name: String },
    /// Revoke a user's credentials, and halt their accounts
    Disable { name: String },
    /// Let a disabled user sign in again
    Enable { name: String },
}

pub async fn run(Args { command, json }: Args) -> Result<()> {
    let users = home::with_live(async |store| {
        let users = Users { store, now: Timestamp::now() };
        match &command {
            Command::Add { name, admin } => drop(users.add(name, *admin, Some(&new_password()?), None).await?),
            Command::Password { name } => users.set_password(&users.find(name).await?.name, &new_password()?).await?,
            Command::Disable { name } => drop(users.change(name, None, Some(true), None).await?),
            Command::Enable { name } => drop(users.change(name, None, Some(false), None).await?),
            Command::List => {}
        }
        Ok(UserList::of(&store.users().await?))
    });
    let users = users.await?;
    Ok(render::report(json, &users, |out| render::users(out, &users.users))?)
}

fn new_password() -> Result<SecretString> {
    let typed = password("New password: ")?;
    if io::stdin().is_terminal() && password("Again: ")?.expose_secret() != typed.expose_secret() {
        bail!("the two passwords differ");
    }
    Ok(typed)
}
