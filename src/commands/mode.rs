use std::io::Write;

use anyhow::Result;
use lastword_gate::names::Mode;

use super::any_case;
use crate::{home, render, views::ModeView};

#[derive(clap::Args)]
pub struct Args {
    /// deterministic, shadow or active. It takes effect on the next evaluation
    #[arg(value_parser = any_case::<Mode>)]
    mode: Option<Mode>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<()> {
    // Switching the planner off must work whatever state the settings are in.
    let settings = if args.mode.is_some() { Default::default() } else { home::settings(None)? };
    let view = home::with_live(async |store| {
        if let Some(mode) = args.mode {
            store.set_mode(mode, &home::owner()).await?;
        }
        Ok(ModeView::of(&home::service(store, settings)).await?)
    });
    let view = view.await?;
    Ok(render::report(args.json, &view, |out| writeln!(out, "{}", view.mode))?)
}
