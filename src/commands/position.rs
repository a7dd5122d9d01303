//! `position`: changing one position or entry. It reads no settings, so a mistake in that file cannot stand in its way.

use std::{io::Write, time::Duration};

use anyhow::{Result, bail};
use lastword_engine::{service::Patience, settings::Settings};
use lastword_gate::{
    manage::{PositionRequest, Reduction},
    units::{Percent, Price, Qty},
};
use lastword_perps::account::Progress;
use lastword_views::{json::PositionChangeView, words::printable};

use crate::{home, render};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Close it at market, and cancel whatever has not filled
    Close(Which),
    /// Close a part of it at market
    Reduce {
        #[command(flatten)]
        which: Which,
        #[command(flatten)]
        amount: Amount,
    },
    /// Tighten its stop. A stop never loosens
    Stop {
        #[command(flatten)]
        which: Which,
        /// Between its present stop and the price
        price: Price,
    },
    /// Move its target
    Target {
        #[command(flatten)]
        which: Which,
        /// Anywhere ahead of the price
        price: Price,
    },
    /// Cancel its entry, and keep whatever has filled
    Cancel(Which),
}

#[derive(clap::Args)]
pub struct Which {
    /// The order's id, as `status` shows it, or its symbol if only one account has an order in that
    id: String,
    /// How long to keep trying. The wish is stored, so a running service carries on after that
    #[arg(long, value_name = "SECONDS", default_value_t = 40)]
    wait: u16,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Amount {
    /// In coins or shares
    #[arg(long)]
    qty: Option<Qty>,
    /// Of what is held now
    #[arg(long)]
    percent: Option<Percent>,
}

pub async fn run(command: Command) -> Result<()> {
    match command {
        Command::Close(which) => change(which, PositionRequest::Close).await,
        Command::Reduce { which, amount } => {
            change(which, PositionRequest::Reduce(Reduction::either(amount.qty, amount.percent)?)).await
        }
        Command::Stop { which, price } => change(which, PositionRequest::TightenStop(price)).await,
        Command::Target { which, price } => change(which, PositionRequest::MoveTarget(price)).await,
        Command::Cancel(which) => change(which, PositionRequest::CancelEntry).await,
    }
}

async fn change(which: Which, request: PositionRequest) -> Result<()> {
    let patience = Patience::StandingIn(Duration::from_secs(which.wait.into()));
    let changed = home::with_existing_live(async |database| {
        let service = home::service(database, Settings::default());
        let accounts = service.accounts().await?;
        let id = service.order_named(&accounts, &which.id).await?;
        Ok(service.change_position(&accounts, &id, request, patience).await?)
    });
    let change = changed.await?;
    let told = printable(&change.to_string());
    if change.progress != Progress::Done {
        bail!("{told}");
    }
    Ok(render::report(which.json, &PositionChangeView::of(&change), |out| writeln!(out, "{told}"))?)
}
