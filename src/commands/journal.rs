//! `journal`: one account's closed trades, summed up and listed.

use std::path::PathBuf;

use anyhow::{Context, Result};
use lastword_engine::{service::Service, settings::Settings};
use lastword_gate::ids::AccountId;
use lastword_views::{
    input::{FieldFault, JournalQuery},
    json::{JournalPage, JournalView},
};

use crate::{home, input::Usage, render};

#[derive(clap::Args)]
pub struct Args {
    /// A replay's database [default: the live one]
    #[arg(long, value_name = "PATH")]
    db: Option<PathBuf>,
    #[command(flatten)]
    query: JournalQuery,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn run(Args { db, query, json }: Args) -> Result<()> {
    home::with_existing(db.as_deref(), async |database| {
        let service = home::service(database, Settings::default());
        let filter = query.parse(account(&service, &query).await?).map_err(usage)?;
        let number = query.page().map_err(usage)?;
        let journal = service.current_answer(filter.clone()).await?;
        let page = JournalPage::read(&service, &filter, &journal, number).await?;
        let view = JournalView::of(&filter, &journal, &page);
        Ok(render::report(json, &view, |out| render::journal(out, &filter.account, &journal, &page))?)
    })
    .await
}

async fn account(service: &Service, query: &JournalQuery) -> Result<AccountId> {
    if let Some(name) = &query.account {
        let id = name.parse().map_err(|error| usage(FieldFault::new("account", error)))?;
        return Ok(service.account(&id).await?.id);
    }
    let accounts = service.accounts().await?;
    let latest = service.last_to_trade(&accounts).await?.context("there is no account, and so no trade")?;
    Ok(latest.id.clone())
}

fn usage(fault: FieldFault) -> Usage {
    Usage(format!("--{}: {}", fault.field.replace('_', "-"), fault.cause))
}
