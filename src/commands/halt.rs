//! `halt`, `resume` and `flatten`. They read no settings, so a mistake in that file cannot stand in their way.

use std::time::Duration;

use anyhow::{Result, bail};
use lastword_engine::service::Service;
use lastword_gate::ids::AccountId;
use lastword_store::{Account, FLATTEN_ORDERED, Store};

use super::chosen_accounts;
use crate::{home, render, views::AccountList};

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
    let accounts = &pursuit.accounts;
    accounts
        .change(async |service, chosen| {
            service.halt(accounts.named(chosen), &reason, &home::owner()).await?;
            pursuit.see_through(service, chosen, "not every entry is known to be cancelled").await
        })
        .await
}

pub async fn resume(accounts: Accounts) -> Result<()> {
    accounts
        .change(async |service, chosen| {
            if let Some(reason) = service.store.service_halt().await? {
                // Those that were not named stay halted, each on its own.
                for other in service
                    .store
                    .accounts()
                    .await?
                    .iter()
                    .filter(|other| chosen.iter().all(|named| named.id != other.id))
                {
                    service.halt(Some(other), other.halt.as_ref().unwrap_or(&reason), &home::owner()).await?;
                }
                service.store.set_halt(None, None, &home::owner()).await?;
            }
            Ok(service.resume(chosen, &home::owner()).await?)
        })
        .await
}

pub async fn flatten(pursuit: Pursuit) -> Result<()> {
    let accounts = &pursuit.accounts;
    accounts
        .change(async |service, chosen| {
            service.order_flatten(chosen, &home::owner()).await?;
            if accounts.account.is_none() {
                service.halt(None, FLATTEN_ORDERED, &home::owner()).await?;
            }
            pursuit.see_through(service, chosen, "not everything is closed").await
        })
        .await
}

impl Pursuit {
    async fn see_through(&self, service: &Service, accounts: &[Account], shortfall: &str) -> Result<()> {
        let left = service.pursue(accounts, Duration::from_secs(self.wait.into())).await?;
        for open in &left {
            eprintln!("{}", render::printable(&open.to_string()));
        }
        if !left.is_empty() {
            bail!("trading is halted, but {shortfall}; `lastword serve` keeps trying");
        }
        Ok(())
    }
}

impl Accounts {
    /// `None` stands for the whole service.
    fn named<'a>(&self, chosen: &'a [Account]) -> Option<&'a Account> {
        chosen.first().filter(|_| self.account.is_some())
    }

    async fn change(&self, act: impl AsyncFnOnce(&Service, &[Account]) -> Result<()>) -> Result<()> {
        let changed = home::with_existing_live(async |store: &Store| {
            let service = home::service(store, Default::default());
            act(&service, &chosen_accounts(store, self.account.as_ref()).await?).await?;
            chosen_accounts(store, self.account.as_ref()).await
        });
        let changed = changed.await?;
        Ok(render::report(self.json, &AccountList::of(&changed), |out| render::accounts(out, &changed))?)
    }
}
