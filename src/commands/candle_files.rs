//! The options that say how to read candle files, and what to tell the user about them.

use std::{
    mem,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail};
use jiff::tz::TimeZone;
use lastword_engine::settings::CostSettings;
use lastword_files::{
    CandleOptions, ColumnChoice, DateOrder, Series, SignalRow, TimeOptions, freqtrade_symbol, funding_beside,
    read_candles, read_funding, read_signals,
};
use lastword_gate::{ids::Symbol, names::Venue, units::Tick};
use lastword_market::{Calendar, FundingRates, Market, Timeframe};
use lastword_research::replay::{FinerCandles, MarketHistory};
use lastword_views::words::printable;

use crate::{
    input::{Usage, any_case},
    progress::Progress,
};

const GAPS_SHOWN: usize = 3;
const QUOTE_CURRENCIES: [&str; 3] = ["USDT", "USDC", "USD"];
const EXCHANGES: [&str; 4] = ["BYBIT", "OKX", "ALPACA", "BINANCE"];

#[derive(clap::Args)]
pub struct Reading {
    /// bybit, okx, alpaca, or paper for any other. Alpaca means stocks: New York days, no funding and no planner
    /// [default: the one that the file's name starts with, or bybit]
    #[arg(long, value_parser = any_case::<Venue>)]
    pub venue: Option<Venue>,
    /// The candles' length, such as 15m. Shorter ones are joined into it, and a replay fills its orders on those
    /// [default: read from the file]
    #[arg(long)]
    pub timeframe: Option<Timeframe>,
    /// The zone of times that carry no offset, such as Europe/Berlin
    #[arg(long, value_name = "ZONE", default_value = "UTC", value_parser = TimeZone::get)]
    pub timezone: TimeZone,
    /// dmy or mdy, for a file whose dates read both ways
    #[arg(long, value_name = "ORDER")]
    pub date_order: Option<DateOrder>,
    /// Where a field is, if its column has a name that is not known, such as close=Settle or close=5. Repeat it for more
    #[arg(long = "column", value_name = "FIELD=COLUMN")]
    pub columns: Vec<ColumnChoice>,
}

/// The files that are joined into one market's history.
pub struct OneMarket {
    pub symbol: Symbol,
    /// Inferred if `None`.
    pub tick: Option<Tick>,
    /// At least one.
    pub paths: Vec<PathBuf>,
    /// If there are none, those beside the candles are read.
    pub funding: Vec<PathBuf>,
}

impl Reading {
    pub fn venue(&self, path: &Path) -> Venue {
        self.named_venue(path).unwrap_or(Venue::Bybit)
    }

    /// The venue that `--venue` names, or else that the file's name starts with.
    pub fn named_venue(&self, path: &Path) -> Option<Venue> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        self.venue.or_else(|| any_case(name.split(['-', '_']).next()?).ok())
    }

    /// Reads one market's files as a history that setups can be found in.
    pub fn history(&self, files: OneMarket, costs: &CostSettings) -> Result<MarketHistory> {
        let venue = self.venue(&files.paths[0]);
        let funding = self.funding(&files, venue)?;
        let OneMarket { symbol, tick, paths, .. } = files;
        let mut series = self.read_as_saved(&paths)?;
        let finer = self.lengthen(&mut series, venue)?;
        if series.timeframe > Timeframe::H4 {
            bail!("{symbol} has {} candles, and a setup needs 4h or shorter", series.timeframe);
        }
        if self.named_venue(&paths[0]).is_none() {
            eprintln!("note: taken to be the perpetual {symbol} on {venue}; --symbol and --venue say otherwise");
        }
        let named_tick = tick.or(venue.standard_tick());
        let tick = named_tick.unwrap_or_else(|| series.inferred_tick());
        let lowest = series.candles.iter().map(|candle| candle.low).min();
        if let Some(lowest) = lowest.filter(|low| named_tick.is_some_and(|tick| low.get() < tick.get())) {
            bail!(Usage(format!("the tick {tick} is larger than {symbol}'s price of {lowest}; pass its own --tick")));
        }
        let market = Market { venue, symbol, timeframe: series.timeframe, tick, costs: costs.on(venue), funding };
        Ok(MarketHistory { finer, infers_tick: named_tick.is_none(), ..MarketHistory::new(market, series.candles) })
    }

    fn funding(&self, files: &OneMarket, venue: Venue) -> Result<FundingRates> {
        let symbol = &files.symbol;
        match (files.funding.as_slice(), venue.capabilities().charges_funding) {
            ([], false) => Ok(FundingRates::default()),
            (_, false) => bail!(Usage(format!("{symbol} at {venue} pays no funding, so --funding cannot apply"))),
            ([], true) => {
                let beside = Vec::from_iter(files.paths.iter().flat_map(|path| funding_beside(path)));
                Ok(read_funding(&beside, &self.times(), &self.columns)?)
            }
            (named, true) => {
                let rates = read_funding(named, &self.times(), &self.columns)?;
                if rates.settlements().is_empty() {
                    bail!("{}: it has no funding rates", named[0].display());
                }
                Ok(rates)
            }
        }
    }

    /// Reads one market's candles, at the length that `--timeframe` asks for.
    pub fn read(&self, paths: &[PathBuf]) -> Result<Series> {
        let mut series = self.read_as_saved(paths)?;
        self.lengthen(&mut series, self.venue(&paths[0]))?;
        Ok(series)
    }

    /// Joins candles that are shorter than `--timeframe`, and returns them as they were.
    fn lengthen(&self, series: &mut Series, venue: Venue) -> Result<Option<FinerCandles>> {
        let own = series.timeframe;
        let Some(wanted) = self.timeframe.filter(|wanted| *wanted > own) else { return Ok(None) };
        let seconds = own.duration().as_secs();
        if wanted.duration().as_secs() % seconds != 0 {
            bail!(Usage(format!("the file's {own} candles cannot be joined into {wanted} ones")));
        }
        if let Some(stray) = series.candles.iter().find(|candle| candle.open_time.as_second() % seconds != 0) {
            bail!("the {own} candle at {} is off the UTC grid, so it fits no {wanted} one", stray.open_time);
        }
        let longer = series.resampled(wanted, Calendar::of(venue));
        if longer.is_empty() {
            bail!("the file's {own} candles make no whole {wanted} candle");
        }
        series.timeframe = wanted;
        Ok(Some(FinerCandles { timeframe: own, candles: mem::replace(&mut series.candles, longer) }))
    }

    /// Reads one market's files, without a stock's extended hours. It reports those, gaps and repeats on stderr.
    fn read_as_saved(&self, paths: &[PathBuf]) -> Result<Series> {
        let options = CandleOptions { times: self.times(), columns: self.columns.clone(), timeframe: self.timeframe };
        let progress = Progress::new("Reading candles", None);
        let mut series = read_candles(paths, &options, |read| progress.set(read))?;
        drop(progress);

        let name = printable(&paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", "));
        if series.duplicates > 0 {
            eprintln!("note: {name}: exact duplicate rows dropped: {}", series.duplicates);
        }
        for (path, line) in &series.unterminated {
            note_unterminated(path, *line);
        }
        let venue = paths.first().map_or(Venue::Paper, |path| self.venue(path));
        let read = series.candles.len();
        series.candles.retain(|candle| venue.is_open_during(candle.open_time..candle.close_time(series.timeframe)));
        let left_out = read - series.candles.len();
        if left_out == read {
            bail!("{name}: no candle is in New York's regular hours; check --timezone and --venue");
        }
        if left_out > 0 {
            eprintln!("note: {name}: candles outside regular hours, which are left out: {left_out}");
        }
        note_gaps(&name, &series);
        Ok(series)
    }

    /// Reads a table of signals, whose times are spelled by the same options.
    pub fn read_signals(&self, path: &Path) -> Result<Vec<SignalRow>> {
        let file = read_signals(path, &self.times(), &self.columns)?;
        if !file.ignored_columns.is_empty() {
            let name = printable(&path.display().to_string());
            let columns = printable(&file.ignored_columns.join(", "));
            eprintln!("note: {name}: columns that are no field of a signal, and are ignored: {columns}");
        }
        if let Some(line) = file.unterminated_line {
            note_unterminated(path, line);
        }
        Ok(file.rows)
    }

    fn times(&self) -> TimeOptions {
        TimeOptions { zone: self.timezone.clone(), date_order: self.date_order }
    }
}

fn note_unterminated(path: &Path, line: u32) {
    let name = printable(&path.display().to_string());
    eprintln!("note: {name}, line {line}: there is no line break at the end; check that the file is not cut off");
}

pub fn note_gaps(name: &str, series: &Series) {
    let gaps = series.gaps().count();
    if gaps > 0 {
        eprintln!("note: {name}: gaps in the candles, which are not filled in: {gaps}");
        for gap in series.gaps().take(GAPS_SHOWN) {
            eprintln!("  gap from {} to {}", gap.from, gap.to);
        }
    }
    if gaps > GAPS_SHOWN {
        eprintln!("  and {} more", gaps - GAPS_SHOWN);
    }
}

/// The pair in a name such as `bybit-ethusdt-15m.csv`, or else its first word in capitals, or else its
/// first word. An exchange's name is none of these.
pub fn symbol_in_name(path: &Path) -> Result<Symbol, Usage> {
    if let Some(symbol) = freqtrade_symbol(path) {
        return Ok(symbol);
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let as_written: Vec<_> = name.split(|c: char| !c.is_ascii_alphanumeric()).collect();
    let mut words: Vec<_> = as_written.iter().map(|word| word.to_uppercase()).collect();
    words.retain(|word| !word.is_empty() && !EXCHANGES.contains(&word.as_str()));

    let was_in_capitals =
        |word: &&String| word.chars().all(|c| c.is_ascii_alphabetic()) && as_written.contains(&word.as_str());
    let symbol = pair_among(&words).or_else(|| words.iter().find(was_in_capitals).or(words.first()).cloned());
    let no_symbol = || Usage(format!("the name of {} holds no symbol; pass --symbol", path.display()));
    symbol.and_then(|symbol| symbol.parse().ok()).ok_or_else(no_symbol)
}

/// The first word that ends in a quote currency, joined to the word before if it is only that, as in `XRP_USDT`.
fn pair_among(words: &[String]) -> Option<String> {
    let at = words.iter().position(|word| QUOTE_CURRENCIES.iter().any(|quote| word.ends_with(quote)))?;
    let is_only_the_quote = at > 0 && QUOTE_CURRENCIES.contains(&words[at].as_str());
    Some(if is_only_the_quote { words[at - 1..=at].concat() } else { words[at].clone() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_symbol_in_a_file_name() {
        for (name, symbol) in [
            ("data/bybit-ethusdt-perp-15m.csv.gz", "ETHUSDT"),
            ("XRP_USDT_USDT-5m-futures.csv", "XRPUSDT"),
            ("BINANCE_BTCUSDT, 15.csv", "BTCUSDT"),
            ("yfinance-history-SPY-5m.csv", "SPY"),
            ("alpaca-spy-5m.csv", "SPY"),
        ] {
            assert_eq!(symbol_in_name(Path::new(name)).unwrap().as_str(), symbol);
        }
    }
}
