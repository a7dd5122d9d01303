use anyhow::Result;
use lastword_gate::ids::AccountId;
use lastword_store::{DataKind, Store};

use super::chosen_accounts;
use crate::{home, render, views::StatusView};

#[derive(clap::Args)]
pub struct Args {
    /// [default: every account]
    #[arg(long, value_name = "NAME")]
    account: Option<AccountId>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<()> {
    let settings = home::settings(None)?;
    let read = async |store: &Store| {
        let accounts = chosen_accounts(store, args.account.as_ref()).await?;
        Ok(home::service(store, settings).status(accounts).await?)
    };
    // Opening to create needs a write, and this has to work on a database that takes none.
    let status = match Store::open_existing(&home::live_database()?).await {
        Ok(store) if store.purpose() == DataKind::Live => home::closing(store, read).await?,
        _ => home::with_live(read).await?,
    };
    Ok(render::report(args.json, &StatusView::of(&status), |out| render::status(out, &status))?)
}
