use std::io::Write;

use anyhow::Result;
use lastword_gate::ids::AccountId;

use super::chosen_accounts;
use crate::{home, render};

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

pub async fn halt(args: Args) -> Result<()> {
    set(args.accounts, Some(&args.reason)).await
}

pub async fn resume(accounts: Accounts) -> Result<()> {
    set(accounts, None).await
}

async fn set(Accounts { account, json }: Accounts, reason: Option<&str>) -> Result<()> {
    let store = home::open_live().await?;
    let changed = async {
        for chosen in chosen_accounts(&store, account.as_ref()).await? {
            store.set_halt(&chosen.id, reason).await?;
        }
        chosen_accounts(&store, account.as_ref()).await
    };
    let changed = changed.await;
    store.close().await;

    let mut out = render::stdout();
    if json {
        render::json_line(&mut out, &render::accounts_json(&changed?))?;
    } else {
        render::accounts(&mut out, &changed?)?;
    }
    Ok(out.flush()?)
}
