//! `mode`: showing or setting the planner mode.

use std::io::Write;

use anyhow::Result;
use lastword_engine::records::Viewer;
use lastword_gate::names::Mode;
use lastword_views::{json::ModeView, words::words};

use crate::{home, input::any_case, render};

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
    let view = home::with_service(settings, async |service| {
        let Some(mode) = args.mode else { return Ok(ModeView::read(service).await?) };
        service.set_mode(mode, &home::owner()).await?;
        Ok(ModeView::after_setting(mode, service, Viewer::Machine).await?)
    });
    let view = view.await?;
    if let Some(evidence) = &view.evidence {
        eprintln!(
            "The mode is now active, whatever the verdict.\nVerdict on {}, the planner in the settings: {}.\n{}",
            evidence.planner,
            words(&evidence.verdict),
            evidence.explanation
        );
        let management = &evidence.management;
        eprintln!("Verdict on the Sentinel: {}.\n{}", words(&management.verdict), management.explanation);
    }
    Ok(render::report(args.json, &view, |out| writeln!(out, "{}", view.mode))?)
}
