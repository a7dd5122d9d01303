//! `levels`: the levels in a candle file.

use std::{collections::BTreeMap, io::Write, path::PathBuf, slice};

use anyhow::Result;
use lastword_gate::{
    ids::Symbol,
    units::{Tick, Toward},
};
use lastword_market::{
    Calendar,
    levels::{Change, Detector, Level, LevelEvent},
};

use super::candle_files::{Reading, symbol_in_name};
use crate::{home, progress::Progress, render};

const CANDLES_PER_PROGRESS_REPORT: usize = 1 << 12;

#[derive(clap::Args)]
pub struct Args {
    /// Candles, as CSV, JSON, Feather, Parquet, Excel or ZIP
    file: PathBuf,
    /// Shown in the heading [default: from the file's name]
    #[arg(long)]
    symbol: Option<Symbol>,
    /// Round the printed prices to this step [default: as in the file]
    #[arg(long)]
    tick: Option<Tick>,
    #[command(flatten)]
    reading: Reading,
    /// Settings to use in place of the home folder's lastword.toml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print every event, one JSON object a line
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<()> {
    let settings = home::settings(args.config.as_deref())?;
    let series = args.reading.read(slice::from_ref(&args.file))?;
    let mut detector = Detector::new(series.timeframe, Calendar::of(args.reading.venue(&args.file)), settings.levels());
    let on_tick = |level: &Level| match args.tick {
        Some(tick) => Level { shape: level.shape.map(|price| tick.nearest(price, Toward::Up)), ..*level },
        None => *level,
    };
    let mut out = render::stdout();
    let mut formed = BTreeMap::new();
    // A bar would be torn by the events scrolling past it.
    let progress = (!args.json).then(|| Progress::new("Detecting levels", Some(series.candles.len())));
    for (done, candle) in series.candles.iter().enumerate() {
        for event in detector.push(candle)? {
            if args.json {
                render::json_line(&mut out, &LevelEvent { level: on_tick(&event.level), ..*event })?;
            } else if event.change == Change::Formed {
                *formed.entry((event.level.id.level_type, event.level.id.timeframe)).or_default() += 1;
            }
        }
        if done % CANDLES_PER_PROGRESS_REPORT == 0
            && let Some(progress) = &progress
        {
            progress.set(done);
        }
    }
    drop(progress);
    if !args.json {
        let symbol = args.symbol.or_else(|| symbol_in_name(&args.file).ok());
        render::levels(&mut out, symbol.as_ref(), &series, &formed, detector.levels().map(on_tick).collect())?;
    }
    Ok(out.flush()?)
}
