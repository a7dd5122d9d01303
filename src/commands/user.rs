//! `user`: adding, listing and disabling users, and setting their passwords.

use std::io::{self, IsTerminal};

use anyhow::{Result, bail};
use lastword_engine::{
    settings::Settings,
    users::{UserChange, Users},
};
use lastword_views::json::UserList;
use secrecy::{ExposeSecret, SecretString};

use crate::{home, input::password, render};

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
    let list = home::with_service(Settings::default(), async |service| act(service.users(), command).await).await?;
    Ok(render::report(json, &list, |out| render::users(out, &list.users))?)
}

/// Carries out the command, and returns the users as they then are.
async fn act(users: Users<'_>, command: Command) -> Result<UserList> {
    match command {
        Command::Add { name, admin } => {
            users.add(&name, admin, Some(&new_password()?), None).await?;
        }
        Command::Password { name } => {
            let user = users.find(&name).await?;
            users.set_password(&user.name, &new_password()?).await?;
        }
        Command::Disable { name } => {
            users.change(&name, UserChange { disabled: Some(true), admin: None }, None).await?;
        }
        Command::Enable { name } => {
            users.change(&name, UserChange { disabled: Some(false), admin: None }, None).await?;
        }
        Command::List => {}
    }
    Ok(UserList::of(&users.all().await?))
}

fn new_password() -> Result<SecretString> {
    let typed = password("New password: ")?;
    if io::stdin().is_terminal() && password("Again: ")?.expose_secret() != typed.expose_secret() {
        bail!("the two passwords differ");
    }
    Ok(typed)
}
