//! `token`: making, listing and revoking tokens.

use std::io::Write;

use anyhow::{Context, Result};
use lastword_engine::{records::Credential, service::Service, settings::Settings};
use lastword_gate::ids::{AccountId, CredentialId, UserName};
use lastword_views::json::{NewToken, TokenList};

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
    /// Make a token, and print it once
    Add {
        /// An agent's token for this account. It can read, propose, confirm and cancel, and never approve
        #[arg(long, value_name = "NAME", required_unless_present = "user", conflicts_with = "user")]
        account: Option<AccountId>,
        /// A personal token, which can do all that this user can. It asks for their password
        #[arg(long, value_name = "NAME")]
        user: Option<String>,
        /// Make it a webhook for --account instead. It can only send signals, to /hooks/TOKEN
        #[arg(long, requires = "account", conflicts_with = "user")]
        webhook: bool,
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
    home::with_service(Settings::default(), async |service| match command {
        Command::Add { account, user, webhook, label } => {
            let owner = match &account {
                Some(account) => owner_of(service, account).await?,
                None => signed_in_as(service, &user.unwrap_or_default()).await?,
            };
            let issued = match &account {
                Some(account) if webhook => service.users().issue_hook(&owner, account, &label).await?,
                _ => service.users().issue_token(&owner, account.as_ref(), &label).await?,
            };
            if webhook {
                eprintln!("Send signals to /hooks/TOKEN at the service's address, with this as TOKEN:");
            }
            let issued = NewToken::of(&issued);
            Ok(render::report(json, &issued, |out| writeln!(out, "{}", issued.token))?)
        }
        Command::Revoke { id } => {
            revoke(service, &CredentialId::new(id)).await?;
            list(service, json).await
        }
        Command::List => list(service, json).await,
    })
    .await
}

async fn owner_of(service: &Service, account: &AccountId) -> Result<UserName> {
    service.account(account).await?.owner.context("there is no user yet; run `lastword user add NAME`")
}

async fn signed_in_as(service: &Service, name: &str) -> Result<UserName> {
    let typed = password("Password: ")?;
    Ok(service.users().check_password(name, &typed).await?.name)
}

async fn revoke(service: &Service, id: &CredentialId) -> Result<()> {
    let held = every_credential(service).await?.into_iter().find(|held| held.id == *id);
    let owner = held.and_then(|held| held.user).context("there is no such token; `lastword token list` shows them")?;
    Ok(service.users().revoke(&owner, id).await?)
}

async fn list(service: &Service, json: bool) -> Result<()> {
    let list = TokenList::of(&every_credential(service).await?);
    Ok(render::report(json, &list, |out| render::tokens(out, &list.tokens))?)
}

async fn every_credential(service: &Service) -> Result<Vec<Credential>> {
    let users = service.users();
    let mut credentials = Vec::new();
    for user in users.all().await? {
        credentials.extend(users.credentials_of(&user.name).await?);
    }
    Ok(credentials)
}
