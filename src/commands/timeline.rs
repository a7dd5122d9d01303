use std::{io::Write, path::PathBuf};

use anyhow::{Result, bail};
use lastword_engine::timeline::timeline;
use lastword_store::{Location, Store, StoreError};

use crate::{home, render};

#[derive(clap::Args)]
pub struct Args {
    /// A setup's id, or the start of one. Leave it out to list the setups
    id: Option<String>,
    /// A replay's database [default: the live one]
    #[arg(long, value_name = "PATH")]
    db: Option<PathBuf>,
    /// How many setups to list, newest first
    #[arg(long, value_name = "N", default_value_t = 50, conflicts_with = "id")]
    limit: u32,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<()> {
    let location = args.db.clone().map_or_else(home::live_database, |path| Ok(Location::File(path)))?;
    let store = match Store::open_existing(&location).await {
        Err(missing @ StoreError::Missing(_)) => {
            bail!("{missing}; pass --db with a file that `lastword replay --db` made")
        }
        opened => opened?,
    };
    let shown = show(&store, &args).await;
    store.close().await;
    shown
}

async fn show(store: &Store, args: &Args) -> Result<()> {
    let mut out = render::stdout();
    match &args.id {
        Some(id) if args.json => render::json_line(&mut out, &timeline(store, id).await?)?,
        Some(id) => render::timeline(&mut out, &timeline(store, id).await?)?,
        None => match store.latest_evaluations(args.limit).await? {
            rows if args.json => {
                render::json_line(&mut out, &serde_json::json!({"data": store.purpose(), "evaluations": rows}))?
            }
            rows => render::evaluations(&mut out, store.purpose(), &rows)?,
        },
    }
    Ok(out.flush()?)
}
