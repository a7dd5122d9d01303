//! `account`: adding, listing, changing and removing accounts.

use anyhow::{Result, bail};
use lastword_engine::{
    accounts::AccountError,
    commands::{AccountChange, NewAccount},
    records::{Account, VenueLink},
    service::Service,
    settings::Settings,
};
use lastword_gate::{ids::AccountId, names::Venue, proposal::Autonomy};
use lastword_venues::BaseUrl;
use lastword_views::json::AccountList;

use crate::{
    home,
    input::{Usage, any_case},
    render,
};

/// A variable's name this long has an underscore in it, and a key does not.
const SHORTEST_KEY: usize = 16;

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
    /// Add an account. This stores the names of its key variables, never the keys, and contacts nobody
    Add(Add),
    /// List the accounts
    List,
    /// Show an account's limits and standing exit rules, or change them
    Limits {
        name: AccountId,
        /// Such as risk_percent=0.25 or exit_at_dte=off
        #[arg(value_name = "KEY=VALUE", value_parser = key_and_value)]
        changes: Vec<(String, String)>,
    },
    /// Say whose yes an account's orders need
    Autonomy {
        name: AccountId,
        /// autonomous, or approval for the owner's every time
        #[arg(value_parser = any_case::<Autonomy>)]
        autonomy: Autonomy,
    },
    /// Remove an account that has never been used
    Remove { name: AccountId },
}

#[derive(clap::Args)]
struct Add {
    name: AccountId,
    /// bybit, okx, alpaca or paper
    #[arg(long, value_parser = any_case::<Venue>)]
    venue: Venue,
    /// The environment variable that holds the API key
    #[arg(long, value_name = "VAR")]
    key_env: Option<String>,
    /// The one that holds its secret
    #[arg(long, value_name = "VAR")]
    secret_env: Option<String>,
    /// The one that holds its passphrase, for OKX
    #[arg(long, value_name = "VAR")]
    passphrase_env: Option<String>,
    /// Real money, with the owner's approval needed for each order [default: the venue's demo or paper environment]
    #[arg(long)]
    live: bool,
    /// In place of the venue's hosts, such as a regional one
    #[arg(long, value_name = "URL")]
    base_url: Option<BaseUrl>,
    /// The user who sees it and approves its orders [default: the first admin]
    #[arg(long, value_name = "USER")]
    owner: Option<String>,
}

pub async fn run(Args { command, json }: Args) -> Result<()> {
    // A mistake in the arguments must leave no new database behind.
    let link = match &command {
        Command::Add(add) => add.link()?,
        _ => None,
    };
    let shown = home::with_service(Settings::default(), async |service| act(service, &command, link).await).await?;
    render::report(json, &AccountList::of(&shown), |out| match &command {
        Command::Limits { .. } => shown.iter().try_for_each(|account| render::limits(out, account)),
        _ => render::accounts(out, &shown),
    })?;
    if let Command::Add(add) = &command {
        eprintln!("Next: lastword doctor --account {}", add.name);
    }
    Ok(())
}

/// Carries out the command, and returns the accounts to show.
async fn act(service: &Service, command: &Command, link: Option<VenueLink>) -> Result<Vec<Account>> {
    let change = async |name, change| match service.change_account(name, &change, &home::owner()).await {
        Err(AccountError::Invalid(why)) => bail!(Usage(why)),
        changed => Ok(vec![changed?]),
    };
    match command {
        Command::Add(Add { name, owner, .. }) => {
            let owner = match owner {
                Some(owner) => Some(service.users().find(owner).await?.name),
                None => None,
            };
            let added = service.add_account(NewAccount { id: name.clone(), link, owner }, &home::owner()).await?;
            Ok(vec![added])
        }
        Command::Remove { name } => {
            service.remove_account(name, &home::owner()).await?;
            Ok(service.accounts().await?)
        }
        Command::List => Ok(service.accounts().await?),
        Command::Autonomy { name, autonomy } => {
            change(name, AccountChange { autonomy: Some(*autonomy), limits: Vec::new() }).await
        }
        Command::Limits { name, changes } => {
            change(name, AccountChange { autonomy: None, limits: changes.clone() }).await
        }
    }
}

fn key_and_value(text: &str) -> Result<(String, String), String> {
    text.split_once('=')
        .map(|(key, value)| (key.into(), value.into()))
        .ok_or_else(|| format!("`{text}` is not KEY=VALUE"))
}

impl Add {
    /// How to reach the venue. `None` for a paper account.
    fn link(&self) -> Result<Option<VenueLink>, Usage> {
        if self.venue == Venue::Paper {
            return if self.live { Err(Usage("the paper venue cannot be --live".into())) } else { Ok(None) };
        }
        let passphrase = || variable("--passphrase-env", self.passphrase_env.as_ref());
        Ok(Some(VenueLink {
            venue: self.venue,
            key_env: variable("--key-env", self.key_env.as_ref())?,
            secret_env: variable("--secret-env", self.secret_env.as_ref())?,
            passphrase_env: (self.venue == Venue::Okx).then(passphrase).transpose()?,
            is_live: self.live,
            base_url: self.base_url.as_ref().map(BaseUrl::to_string),
        }))
    }
}

/// The name of the environment variable that `option` gives. What was given is never repeated, in case it was the
/// key itself.
fn variable(option: &str, given: Option<&String>) -> Result<String, Usage> {
    let name = given.ok_or_else(|| Usage(format!("this venue needs {option}")))?;
    let looks_like_a_name = name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
        && name.starts_with(|c: char| !c.is_ascii_digit())
        && (name.contains('_') || name.len() < SHORTEST_KEY);
    let is_name = looks_like_a_name || home::variable(name).is_some();
    is_name.then(|| name.clone()).ok_or_else(|| {
        Usage(format!(
            "{option} takes the name of an environment variable, such as MY_API_KEY, and not its value; \
             an unusual name has to be set already"
        ))
    })
}
