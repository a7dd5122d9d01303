//! `condors sweep`: walking forward over a history's filters and exit rules.

use anyhow::Result;
use lastword_research::{
    condors::{CondorSweep, CondorSweepError},
    sweep::{Axis, Grid, MAX_FOLDS},
};

use super::{replay::ReplayArgs, search::flag};
use crate::{input::Usage, progress::Progress, render};

#[derive(clap::Args)]
pub struct Args {
    /// A filter or an exit rule and the values to try, such as max_delta=0.15,0.25 or exit_at_dte=off,21.
    /// Every combination is tried
    #[arg(long, value_name = "KEY=A,B,C", required = true)]
    vary: Vec<Axis>,
    /// How many times to choose on the past and trade what follows
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..=MAX_FOLDS as i64))]
    folds: u8,
    /// Print one JSON object, with every variant
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    replay: ReplayArgs,
}

pub async fn run(args: Args) -> Result<()> {
    let grid = Grid::new(args.vary).map_err(|error| Usage(error.to_string()))?;
    CondorSweep::check(&grid).map_err(|error| Usage(error.to_string()))?;
    let sweep = CondorSweep { base: args.replay.load().await?, grid, folds: args.folds.into() };

    let progress = Progress::new("Replaying variants", Some(sweep.grid.count()));
    let report = match sweep.run(move |done| progress.set(done)).await {
        Ok(report) => report,
        Err(failure @ (CondorSweepError::Replay(_) | CondorSweepError::Crashed(_))) => return Err(failure.into()),
        Err(mistake) => return Err(Usage(mistake.to_string()).into()),
    };
    Ok(render::report(args.json, &report, |out| render::condor_sweep(out, &report, flag))?)
}
