use std::io::Write;

use anyhow::Result;
use lastword_gate::{ids::OrderId, units::Price};

use crate::{home, render, views::OrderView};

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
    let ended = home::with_existing_live(async |store| {
        let service = home::service(store, Default::default());
        Ok(service.write_off(&store.accounts().await?, &OrderId::new(args.order.trim()), args.price).await?)
    });
    let ended = ended.await?;
    Ok(render::report(args.json, &OrderView::of(&ended, None), |out| writeln!(out, "{ended}"))?)
}
