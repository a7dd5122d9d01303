use std::{io::Write, sync::Arc};

use anyhow::{Result, bail};
use lastword_engine::{
    clock::SystemClock,
    connect::Adapter,
    options::{OptionsDesk, PROPOSAL_TTL},
    perps::Trader,
};
use lastword_gate::ids::AccountId;
use lastword_store::{Account, Connection, Store, VenueLink};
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
    let store = home::open_live().await?;
    let mut standings = std::collections::BTreeMap::new();
    for account in super::chosen_accounts(&store, args.account.as_ref()).await? {
        if let Connection::Venue(link) = &account.settings.connection {
            let failed = |error: anyhow::Error| Standing { error: Some(error.to_string()), ..Standing::default() };
            standings.insert(account.id.clone(), reconcile(&store, &account, link).await.unwrap_or_else(failed));
        }
    }
    store.close().await;

    let mut out = render::stdout();
    if args.json {
        render::json_line(&mut out, &serde_json::json!({"accounts": standings}))?;
    } else {
        for (account, Standing { ours, not_ours, error }) in &standings {
            let labelled = ours
                .iter()
                .map(|text| ("ours", text))
                .chain(not_ours.iter().map(|text| ("not ours", text)))
                .chain(error.iter().map(|text| ("error", text)));
            render::standing(&mut out, account, labelled)?;
        }
    }
    out.flush()?;
    if standings.is_empty() {
        eprintln!("There is no account at a venue; add one with `lastword account add`.");
    }
    if standings.values().any(|standing| standing.error.is_some()) {
        bail!("not everything could be reconciled");
    }
    Ok(())
}

async fn reconcile(store: &Store, account: &Account, link: &VenueLink) -> Result<Standing> {
    let adapter = Adapter::for_account(link, home::variable)?;
    let reconciled = Trader::resume(account.id.clone(), adapter.broker, store.clone(), Arc::new(SystemClock))
        .await?
        .reconcile()
        .await?;
    let mut standing = Standing {
        ours: reconciled.live.iter().map(render::live_order).collect(),
        not_ours: reconciled.foreign.iter().map(ToString::to_string).collect(),
        error: (reconciled.unchecked > 0)
            .then(|| format!("orders that could not be checked: {}", reconciled.unchecked)),
    };
    if let Some(broker) = adapter.options {
        let desk = OptionsDesk::new(store.clone(), account, broker, Arc::new(SystemClock), PROPOSAL_TTL);
        desk.work().await;
        standing.not_ours.extend(desk.reconcile().await?.iter().map(|(contract, held)| format!("{held} {contract}")));
        standing.ours.extend(desk.positions(None).await?.iter().filter(|(position, _)| position.has_legs).map(
            |(position, _)| {
                format!(
                    "{} {}, {}. {}",
                    position.held.qty,
                    position.held.condor,
                    position.status,
                    position.note.as_deref().unwrap_or_default()
                )
            },
        ));
    }
    Ok(standing)
}
