//! The options that `replay`, `league` and `sweep` share: which files, which part of them, and their funding.

use std::path::PathBuf;

use anyhow::{Result, bail};
use jiff::Timestamp;
use lastword_engine::settings::Settings;
use lastword_files::Holds;
use lastword_gate::{ids::Symbol, units::Tick};
use lastword_research::replay::MarketHistory;
use lastword_views::{input::time, words::printable};

use super::candle_files::{OneMarket, Reading, symbol_in_name};
use crate::input::Usage;

#[derive(clap::Args)]
pub struct MarketFiles {
    /// Candle files: CSV, JSON, Feather, Parquet, Excel or ZIP. Files with the same symbol are joined
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Once for all files, or once for each [default: from the file's name]
    #[arg(long)]
    symbol: Vec<Symbol>,
    /// The price step; once for all files, or once for each
    /// [default: 0.01 for stocks, else the prices' last place]
    #[arg(long)]
    tick: Vec<Tick>,
    /// Trade from this date or time, in UTC unless it has an offset. Earlier candles are the warm-up
    #[arg(long, value_name = "WHEN", value_parser = time)]
    since: Option<Timestamp>,
    /// Stop at this date or time
    #[arg(long, value_name = "WHEN", value_parser = time)]
    until: Option<Timestamp>,
    /// Real funding rates; once for one market, or once for each file
    /// [default: those that freqtrade or `fetch` saved beside the file]
    #[arg(long, value_name = "FILE")]
    funding: Vec<PathBuf>,
    #[command(flatten)]
    pub reading: Reading,
}

impl MarketFiles {
    /// Reads every market, ready to be played. What the user should know of the files goes to stderr.
    pub fn load(&self, settings: &Settings) -> Result<Vec<MarketHistory>> {
        let span = self.since.unwrap_or(Timestamp::MIN)..self.until.unwrap_or(Timestamp::MAX);
        if span.is_empty() {
            bail!(Usage("--since must be before --until".into()));
        }
        let mut histories = Vec::new();
        let mut left_out = Vec::new();
        for files in self.markets()? {
            let whole = self.reading.history(files, &settings.costs)?;
            let held = whole.span().unwrap_or_default();
            let history = whole.within(span.clone());
            if history.candles.is_empty() {
                left_out.push(format!("{}'s run from {} to {}", history.market.symbol, held.start, held.end));
            } else {
                histories.push(history);
            }
        }
        if histories.is_empty() {
            bail!(Usage(format!("no candle is within --since and --until: {}", left_out.join(", and "))));
        }
        for market in left_out {
            eprintln!("note: a market with no candle within --since and --until is left out: {market}");
        }
        Ok(histories)
    }

    /// The files of each market, in the order that the markets were first named.
    fn markets(&self) -> Result<Vec<OneMarket>> {
        let files = self.candle_files()?;
        let mut markets = Vec::<OneMarket>::new();
        for (index, path) in files.iter().copied().enumerate() {
            let position = FilePosition { index, count: files.len() };
            let symbol = position.value_of(&self.symbol, "--symbol")?.map_or_else(|| symbol_in_name(path), Ok)?;
            let tick = position.value_of(&self.tick, "--tick")?;
            let funding = Vec::from_iter(position.value_of(&self.funding, "--funding")?);
            match markets.iter_mut().find(|market| market.symbol == symbol) {
                Some(market) if market.tick == tick => {
                    market.paths.push(path.clone());
                    market.funding.extend(funding);
                }
                Some(_) => bail!(Usage(format!("{symbol} was given two different ticks"))),
                None => markets.push(OneMarket { symbol, tick, paths: vec![path.clone()], funding }),
            }
        }
        if self.funding.len() == 1 && markets.len() > 1 {
            bail!(Usage("each market has its own funding; give --funding once for each file".into()));
        }
        Ok(markets)
    }

    /// A pattern such as `data/*` also takes in files that hold no candles to trade.
    fn candle_files(&self) -> Result<Vec<&PathBuf>, Usage> {
        let mut files = Vec::new();
        for path in &self.files {
            match Holds::by_name(path) {
                Holds::Candles => files.push(path),
                // It is found beside its candles.
                Holds::Funding => {}
                Holds::ReferencePrices => {
                    eprintln!("note: {}: mark or index prices are left out", printable(&path.to_string_lossy()));
                }
            }
        }
        if files.is_empty() {
            return Err(Usage(
                "by their names, these files hold funding rates or mark prices; give the candles".into(),
            ));
        }
        Ok(files)
    }
}

/// One candle file's place among them all.
struct FilePosition {
    index: usize,
    count: usize,
}

impl FilePosition {
    /// Its value of an option that is given once for all files, or once for each.
    fn value_of<T: Clone>(&self, values: &[T], option: &str) -> Result<Option<T>, Usage> {
        match values {
            [] | [_] => Ok(values.first().cloned()),
            _ if values.len() == self.count => Ok(values.get(self.index).cloned()),
            _ => Err(Usage(format!("give {option} once, or once for each of the {} files", self.count))),
        }
    }
}
