//! `halt`, `resume` and `flatten`. They read no settings, so a mistake in that file cannot stand in their way.

use std::time::Duration;

use anyhow::{Result, bail};
use futures::future::join_all;
use lastword_engine::service::Service;
use lastword_gate::{ids::AccountId, names::Venue};
use lastword_store::{Account, Store};

use super::chosen_accounts;
use crate::{home, render, views::AccountList};

/// Time for a dead service's leases to run out, or for a running one to carry out what was asked.
const CHECKS_FOR_FLAT: usize = 80;
const CHECK_EVERY: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    accounts: Accounts,
    /// Shown with each refusal
    #[arg(long, default_value = "by the owner")]
    reason: String,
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

pub async fn halt(Args { accounts, reason }: Args) -> Result<()> {
    if let Some(path) = home::missing_database()? {
        eprintln!(
            "note: there was no database at {}. This makes one, and halts NO service that uses another.",
            path.display()
        );
    }
    accounts
        .change(async |service, chosen| {
            service.halt(accounts.named(chosen), &reason, &home::owner()).await?;
            service.stand_in(chosen).await?;
            for account in chosen {
                if service.cancel_entries(account).await? > 0 {
                    eprintln!(
                        "note: account {} still has an entry working; `lastword status` shows when it is cancelled",
                        account.id
                    );
                }
            }
            Ok(())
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

pub async fn flatten(accounts: Accounts) -> Result<()> {
    if let Some(path) = home::missing_database()? {
        bail!(
            "there is no database at {}; run this with the service's LASTWORD_HOME or LASTWORD_DATABASE_URL",
            path.display()
        );
    }
    accounts
        .change(async |service, chosen| {
            service.halt(accounts.named(chosen), "flattened", &home::owner()).await?;
            service.stand_in(chosen).await?;
            let standing_in = async {
                loop {
                    tokio::time::sleep(CHECK_EVERY).await;
                    drop(service.stand_in(chosen).await);
                }
            };
            let flattened = join_all(chosen.iter().map(async |account| {
                let left = flatten_one(service, account).await.unwrap_or_else(|error| vec![error.to_string()]);
                Vec::from_iter(left.iter().map(|item| format!("{}: {}", account.id, item.trim())))
            }));
            let left = tokio::select! { flattened = flattened => flattened.concat(), never = standing_in => never };
            if !left.is_empty() {
                bail!("trading is halted, but not everything is closed: {}", left.join("; "));
            }
            Ok(())
        })
        .await
}

/// What is still held afterwards.
async fn flatten_one(service: &Service, account: &Account) -> Result<Vec<String>> {
    let mut left = service.flatten(account, &home::owner()).await?;
    if let Some(desk) =
        service.options_desk(account).ok().filter(|_| account.settings.connection.venue() != Venue::Paper)
    {
        desk.see_orders_out().await;
    }
    for _ in 0..CHECKS_FOR_FLAT {
        if service.store.live_orders(&account.id).await?.is_empty() {
            break;
        }
        tokio::time::sleep(CHECK_EVERY).await;
        if let Some(member) = service.member(account).filter(|member| member.trader.may_act()) {
            drop(member.trader.reconcile().await);
        }
    }
    let standing = service.account_status(account.clone()).await?;
    left.extend(
        service.member(account).and_then(|member| member.fault.clone()).filter(|_| !standing.orders.is_empty()),
    );
    left.extend(standing.orders.iter().map(|(live, _)| render::live_order(live)));
    left.extend(standing.condors.iter().map(|(position, _)| render::condor_position(position)));
    Ok(left)
}

impl Accounts {
    /// `None` stands for the whole service.
    fn named<'a>(&self, chosen: &'a [Account]) -> Option<&'a Account> {
        chosen.first().filter(|_| self.account.is_some())
    }

    async fn change(&self, act: impl AsyncFnOnce(&Service, &[Account]) -> Result<()>) -> Result<()> {
        let changed = home::with_live(async |store: &Store| {
            let service = home::service(store, Default::default());
            let acted = act(&service, &chosen_accounts(store, self.account.as_ref()).await?).await;
            service.step_down().await?;
            acted?;
            chosen_accounts(store, self.account.as_ref()).await
        });
        let changed = changed.await?;
        Ok(render::report(self.json, &AccountList::of(&changed), |out| render::accounts(out, &changed))?)
    }
}
