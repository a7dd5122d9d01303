use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use lastword_engine::service::Service;
use lastword_gate::{ids::AccountId, names::Venue};
use lastword_store::Account;
use serde::Serialize;

use crate::{home, render};

#[derive(clap::Args)]
pub struct Args {
    /// [default: every account at a venue]
    #[arg(long, value_name = "NAME")]
    account: Option<AccountId>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize, Default)]
struct Standing {
    ours: Vec<String>,
    /// Left alone.
    not_ours: Vec<String>,
    error: Option<String>,
}

pub async fn run(args: Args) -> Result<()> {
    let standings = home::with_live(async |store| {
        let (service, mut standings) = (home::service(store, Default::default()), BTreeMap::new());
        let mut accounts = super::chosen_accounts(store, args.account.as_ref()).await?;
        accounts.retain(|account| account.settings.connection.venue() != Venue::Paper);
        for account in accounts {
            let failed = |error: anyhow::Error| Standing { error: Some(error.to_string()), ..Standing::default() };
            let reconciled = service.standing_in(std::slice::from_ref(&account), reconcile(&service, &account)).await?;
            standings.insert(account.id.clone(), reconciled.unwrap_or_else(failed));
        }
        Ok(standings)
    });
    let standings = standings.await?;
    render::report(args.json, &serde_json::json!({"accounts": standings}), |out| {
        standings.iter().try_for_each(|(account, Standing { ours, not_ours, error })| {
            let labelled = (ours.iter().map(|text| ("ours", text)))
                .chain(not_ours.iter().map(|text| ("not ours", text)))
                .chain(error.iter().map(|text| ("error", text)));
            render::standing(out, account, labelled)
        })
    })?;
    if standings.is_empty() {
        eprintln!("There is no account at a venue; add one with `lastword account add`.");
    }
    if standings.values().any(|standing| standing.error.is_some()) {
        bail!("not everything could be reconciled");
    }
    Ok(())
}

async fn reconcile(service: &Service, account: &Account) -> Result<Standing> {
    let member = service.member(account).context("its base URL is invalid")?;
    if let Some(fault) = &member.fault {
        bail!("{fault}");
    }
    if !member.trader.may_act() {
        eprintln!("note: a running service looks after account {}, so this closes and moves nothing", account.id);
    }
    let reconciled = member.trader.reconcile().await?;
    let ours = reconciled.live.into_iter().map(|live| service.as_shown(live).to_string());
    let mut standing = Standing {
        ours: ours.chain(reconciled.strays.iter().map(ToString::to_string)).collect(),
        not_ours: reconciled.foreign.iter().map(ToString::to_string).collect(),
        error: reconciled.failure,
    };
    if account.settings.connection.trades_options() {
        let desk = service.options_desk(account)?;
        desk.see_orders_out().await;
        standing.not_ours.extend(desk.reconcile().await?.iter().map(|(contract, held)| format!("{held} {contract}")));
        standing.ours.extend(desk.idle_positions().await?.iter().map(render::condor_position));
        standing.ours.extend(desk.strays().await?.notes());
    }
    Ok(standing)
}
