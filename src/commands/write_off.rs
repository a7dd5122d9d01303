//! `write-off`: ending an order in our books.

use std::io::Write;

use anyhow::Result;
use lastword_engine::settings::Settings;
use lastword_gate::{ids::OrderId, units::Price};
use lastword_views::json::OrderView;

use crate::{home, render};

#[derive(clap::Args)]
pub struct Args {
    /// The order's id, as its alert gives it
    order: String,
    /// At which to book what was held [default: its stop]
    #[arg(long)]
    price: Option<Price>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<()> {
    let ended = home::with_existing_live(async |database| {
        let service = home::service(database, Settings::default());
        Ok(service.write_off(&service.accounts().await?, &OrderId::new(args.order.trim()), args.price).await?)
    });
    let ended = ended.await?;
    Ok(render::report(args.json, &OrderView::of(&ended, None), |out| writeln!(out, "{ended}"))?)
}
