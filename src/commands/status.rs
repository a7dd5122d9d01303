use anyhow::Result;
use lastword_gate::ids::AccountId;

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
    let status = home::with_live(async |store| {
        Ok(home::service(store, settings).status(chosen_accounts(store, args.account.as_ref()).await?).await?)
    });
    let status = status.await?;
    Ok(render::report(args.json, &StatusView::of(&status), |out| render::status(out, &status))?)
}
