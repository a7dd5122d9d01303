//! `reconcile`: comparing each account with its venue, and showing what it holds.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use lastword_engine::{commands::Reconciliation, service::Service, settings::Settings};
use lastword_gate::{ids::AccountId, names::Venue};
use lastword_views::words::condor_position;
use serde::Serialize;
use serde_json::json;

use crate::{home, input::chosen_accounts, render};

#[derive(clap::Args)]
pub struct Args {
    /// [default: every account at a venue]
    #[arg(long, value_name = "NAME")]
    account: Option<AccountId>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

/// What one account holds, in words.
#[derive(Serialize)]
struct Standing {
    ours: Vec<String>,
    /// Left alone.
    not_ours: Vec<String>,
    error: Option<String>,
}

pub async fn run(args: Args) -> Result<()> {
    let reconcile = async |service: &Service| reconcile(service, args.account.as_ref()).await;
    let standings = home::with_service(Settings::default(), reconcile).await?;
    render::report(args.json, &json!({"accounts": standings}), |out| {
        standings.iter().try_for_each(|(account, standing)| render::standing(out, account, &standing.lines()))
    })?;
    if standings.is_empty() {
        eprintln!("There is no account at a venue; add one with `lastword account add`.");
    }
    if standings.values().any(|standing| standing.error.is_some()) {
        bail!("not everything could be reconciled");
    }
    Ok(())
}

async fn reconcile(service: &Service, only: Option<&AccountId>) -> Result<BTreeMap<AccountId, Standing>> {
    let mut accounts = chosen_accounts(service, only).await?;
    accounts.retain(|account| account.settings.connection.venue() != Venue::Paper);
    let mut standings = BTreeMap::new();
    for account in accounts {
        let found = service.reconcile_account(&account).await?;
        if found.is_held_by_a_service {
            eprintln!("note: a running service looks after account {}, so this closes and moves nothing", account.id);
        }
        standings.insert(account.id, Standing::of(found));
    }
    Ok(standings)
}

impl Standing {
    fn of(found: Reconciliation) -> Standing {
        let mut ours: Vec<_> = found.orders.iter().map(ToString::to_string).collect();
        ours.extend(found.stray_entries);
        ours.extend(found.condors.iter().map(condor_position));
        ours.extend(found.stray_condors);
        Standing { ours, not_ours: found.not_ours, error: found.failure }
    }

    /// Each with its label.
    fn lines(&self) -> Vec<(&str, &String)> {
        let ours = self.ours.iter().map(|text| ("ours", text));
        let not_ours = self.not_ours.iter().map(|text| ("not ours", text));
        ours.chain(not_ours).chain(self.error.iter().map(|text| ("error", text))).collect()
    }
}
