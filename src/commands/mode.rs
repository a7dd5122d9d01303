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
    let settings =
        if args.mode.is_none_or(|mode| mode == Mode::Active) { home::settings(None)? } else { Default::default() };
    let view = home::with_live(async |store| {
        let service = home::service(store, settings);
        let Some(mode) = args.mode else { return Ok(ModeView::of(&service).await?) };
        store.set_mode(mode, &home::owner()).await?;
        Ok(ModeView::after_setting(mode, &service).await?)
    });
    let view = view.await?;
    if let Some(evidence) = &view.evidence {
        eprintln!(
            "The mode is now active, whatever the verdict.\nVerdict on {}, the planner in the settings: {}.\n{}",
            evidence.planner,
            render::words(&evidence.verdict),
            evidence.explanation
        );
    }
    Ok(render::report(args.json, &view, |out| writeln!(out, "{}", view.mode))?)
}
