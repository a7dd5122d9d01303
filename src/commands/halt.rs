//! `halt`, `resume` and `flatten`. They read no settings, so a mistake in that file cannot stand in their way.

use std::time::Duration;

use anyhow::{Result, bail};
use lastword_engine::{records::Account, service::Service, settings::Settings};
use lastword_gate::ids::AccountId;
use lastword_views::{json::AccountList, words::printable};

use crate::{home, input::chosen_accounts, render};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pursuit: Pursuit,
    /// Shown with each refusal
    #[arg(long, default_value = "by the owner")]
    reason: String,
}

#[derive(clap::Args)]
pub struct Pursuit {
    #[command(flatten)]
    accounts: Accounts,
    /// How long to keep trying. The wish is stored, so a running service carries on after that
    // The default is time for a dead service's leases to run out, and for a few tries after.
    #[arg(long, value_name = "SECONDS", default_value_t = 40)]
    wait: u16,
}

#[derive(clap::Args)]
pub struct Accounts {
    /// [default: every account]
    #[arg(long, value_name = "NAME")]
    account: Option<AccountId>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn halt(Args { pursuit, reason }: Args) -> Result<()> {
    let act = async |service: &Service, chosen: &[Account]| {
        match pursuit.accounts.account {
            Some(_) => service.halt_accounts(chosen, &reason, &home::owner()).await?,
            None => service.halt_service(&reason, &home::owner()).await?,
        }
        pursuit.see_through(service, chosen, "not every entry is known to be cancelled").await
    };
    pursuit.accounts.change(act).await
}

pub async fn resume(accounts: Accounts) -> Result<()> {
    accounts.change(async |service, chosen| Ok(service.resume_from_any_halt(chosen, &home::owner()).await?)).await
}

pub async fn flatten(pursuit: Pursuit) -> Result<()> {
    let act = async |service: &Service, chosen: &[Account]| {
        match pursuit.accounts.account {
            Some(_) => service.order_flatten(chosen, &home::owner()).await?,
            None => service.order_flatten_of_service(&home::owner()).await?,
        }
        pursuit.see_through(service, chosen, "not everything is closed").await
    };
    pursuit.accounts.change(act).await
}

impl Pursuit {
    /// Pursues the stored wish for `--wait`, and fails with `shortfall` if anything is left.
    async fn see_through(&self, service: &Service, accounts: &[Account], shortfall: &str) -> Result<()> {
        let left = service.pursue(accounts, Duration::from_secs(self.wait.into())).await?;
        for open in &left {
            eprintln!("{}", printable(&open.to_string()));
        }
        if !left.is_empty() {
            bail!("trading is halted, but {shortfall}; `lastword serve` keeps trying");
        }
        Ok(())
    }
}

impl Accounts {
    /// Runs `act` on the chosen accounts, and then shows them.
    async fn change(&self, act: impl AsyncFnOnce(&Service, &[Account]) -> Result<()>) -> Result<()> {
        let changed = home::with_existing_live(async |database| {
            let service = home::service(database, Settings::default());
            act(&service, &chosen_accounts(&service, self.account.as_ref()).await?).await?;
            chosen_accounts(&service, self.account.as_ref()).await
        });
        let changed = changed.await?;
        Ok(render::report(self.json, &AccountList::of(&changed), |out| render::accounts(out, &changed))?)
    }
}
