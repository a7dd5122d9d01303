//! `status`: how the service and its accounts stand.

use anyhow::Result;
use lastword_engine::{database::Database, records::DataKind};
use lastword_gate::ids::AccountId;
use lastword_views::json::StatusView;

use crate::{home, input::chosen_accounts, render};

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
    let read = async |database: &Database| {
        let service = home::service(database, settings);
        let accounts = chosen_accounts(&service, args.account.as_ref()).await?;
        Ok(service.status(accounts).await?)
    };
    // Opening to create needs a write, and this has to work on a database that takes none.
    let status = match Database::open_existing(&home::live_database()?).await {
        Ok(database) if database.kind() == DataKind::Live => home::closing(database, read).await?,
        _ => home::with_live(read).await?,
    };
    Ok(render::report(args.json, &StatusView::of(&status), |out| render::status(out, &status))?)
}
