//! `sweep`: every combination of some settings over candle files, walking forward.

use std::path::PathBuf;

use anyhow::Result;
use lastword_engine::records::DataKind;
use lastword_research::sweep::{Axis, Grid, MAX_FOLDS, Sweep, SweepError, VariantSettings};

use super::{market_files::MarketFiles, replay::refuse_repeated_accounts, replay_database::ReplayDatabase};
use crate::{home, input::Usage, progress::Progress, render};

#[derive(clap::Args)]
#[command(mut_arg("db", |db| db.help("Keep the result in this new SQLite file, for `lastword serve --db`")))]
pub struct Args {
    /// A setting and the values to try, such as setups.stop_buffer_percent=0.1,0.2 or limits.break_even_at_r=off,1.
    /// Every combination is tried
    #[arg(long, value_name = "KEY=A,B,C", required = true)]
    vary: Vec<Axis>,
    /// How many times to choose on the past and trade what follows
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..=MAX_FOLDS as i64))]
    folds: u8,
    /// A table of your own signals, to trade in place of the built-in setups, as in `replay`
    #[arg(long, value_name = "FILE")]
    signals: Option<PathBuf>,
    #[command(flatten)]
    files: MarketFiles,
    #[command(flatten)]
    database: ReplayDatabase,
    /// Settings to use in place of the home folder's lastword.toml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print one JSON object, with every variant
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<()> {
    let grid = Grid::new(args.vary).map_err(mistake)?;
    let settings = VariantSettings::new(home::settings_as_written(args.config.as_deref())?);
    let unvaried = settings.unvaried()?;
    refuse_repeated_accounts(&unvaried)?;
    settings.check(&grid, args.signals.is_some()).map_err(mistake)?;
    args.database.check().await?;
    let signals = args.signals.as_deref().map(|path| args.files.reading.read_signals(path)).transpose()?;
    let histories = args.files.load(&unvaried)?;
    let sweep = Sweep { histories, data: DataKind::Replayed, signals, settings, grid, folds: args.folds.into() };

    let progress = Progress::new("Playing variants", Some(sweep.grid.count()));
    let report = match sweep.run(|done| progress.set(done)) {
        Ok(report) => report,
        Err(failure @ (SweepError::Candle(_) | SweepError::Start(_))) => return Err(failure.into()),
        Err(refusal) => return Err(mistake(refusal).into()),
    };
    drop(progress);

    if args.database.db.is_some() {
        let database = args.database.create(DataKind::Replayed).await?;
        home::closing(database, async |database| Ok(report.store(database).await?)).await?;
    }
    Ok(render::report(args.json, &report, |out| render::sweep(out, &report, args.database.db.as_deref()))?)
}

fn mistake(cause: impl ToString) -> Usage {
    Usage(cause.to_string())
}
