use std::io::Write;

use anyhow::{Context, Result};
use jiff::Timestamp;
use lastword_engine::users::Users;
use lastword_gate::ids::{AccountId, CredentialId};
use lastword_store::{Credential, Store};

use super::password;
use crate::{
    home, render,
    views::{NewToken, TokenList},
};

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
    /// Make a token, and print it once
    Add {
        /// An agent's token for this account. It can read, propose, confirm and cancel, and never approve
        #[arg(long, value_name = "NAME", required_unless_present = "user", conflicts_with = "user")]
        account: Option<AccountId>,
        /// A personal token, which can do all that this user can. It asks for their password
        #[arg(long, value_name = "NAME")]
        user: Option<String>,
        /// What it is for
        #[arg(long, default_value = "")]
        label: String,
    },
    /// List every user's tokens and sessions
    List,
    /// Revoke a token or end a session, at once
    Revoke { id: String },
}

pub async fn run(Args { command, json }: Args) -> Result<()> {
    home::with_live(async |store| {
        let users = Users { store, now: Timestamp::now() };
        if let Command::Add { account, user, label } = &command {
            let owner = match (account, user.as_deref().unwrap_or_default()) {
                (Some(account), _) => {
                    store.account(account).await?.owner.context("there is no user yet; run `lastword user add NAME`")?
                }
                (None, name) => users.check_password(name, &password("Password: ")?).await?.name,
            };
            let issued = NewToken::of(&users.issue_token(&owner, account.as_ref(), label).await?);
            return Ok(render::report(json, &issued, |out| writeln!(out, "{}", issued.token))?);
        }
        if let Command::Revoke { id } = &command {
            let held = all(store).await?.into_iter().find(|held| held.id == CredentialId::new(id));
            let (owner, id) = held
                .and_then(|held| Some((held.user?, held.id)))
                .context("there is no such token; `lastword token list` shows them")?;
            users.revoke(&owner, &id).await?;
        }
        let tokens = TokenList::of(&all(store).await?);
        Ok(render::report(json, &tokens, |out| render::tokens(out, &tokens.tokens))?)
    })
    .await
}

async fn all(store: &Store) -> Result<Vec<Credential>> {
    let mut credentials = Vec::new();
    for user in store.users().await? {
        credentials.extend(store.credentials(&user.name, Timestamp::now()).await?);
    }
    Ok(credentials)
}
