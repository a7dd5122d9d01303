//! What the name of a file from freqtrade or `fetch` says, and which files belong together.

use std::path::{Path, PathBuf};

use lastword_gate::ids::Symbol;

/// How the name ends under which `fetch` saves a candle file's funding.
const FETCHED_FUNDING: &str = "-funding.csv";
const READABLE_EXTENSIONS: [&str; 6] = ["feather", "parquet", "json", "json.gz", "csv", "csv.gz"];

/// What a market data file holds, going by its name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Holds {
    Candles,
    Funding,
    /// Mark or index prices, at which nothing traded.
    ReferencePrices,
}

impl Holds {
    pub fn by_name(path: &Path) -> Holds {
        match FuturesName::of(path) {
            Some(name) => name.holds,
            None if name_of(path).ends_with(FETCHED_FUNDING) => Holds::Funding,
            None => Holds::Candles,
        }
    }
}

/// freqtrade's name for a file of a futures market, such as `BTC_USDT_USDT-15m-futures.feather`.
struct FuturesName<'a> {
    pair: &'a str,
    holds: Holds,
    extension: &'a str,
}

impl FuturesName<'_> {
    fn of(path: &Path) -> Option<FuturesName<'_>> {
        let (rest, ending) = name_of(path).rsplit_once('-')?;
        let (pair, _timeframe) = rest.rsplit_once('-').filter(|(pair, _)| pair.contains('_'))?;
        let (kind, extension) = ending.split_once('.')?;
        let holds = match kind {
            "futures" => Holds::Candles,
            "funding_rate" => Holds::Funding,
            "mark" | "index" | "premiumIndex" => Holds::ReferencePrices,
            _ => return None,
        };
        Some(FuturesName { pair, holds, extension })
    }
}

/// The base and the quote currency in freqtrade's name for a futures file.
pub fn freqtrade_symbol(path: &Path) -> Option<Symbol> {
    let pair = FuturesName::of(path)?.pair;
    let (base, rest) = pair.split_once('_').filter(|_| !pair.contains('-'))?;
    let quote = rest.split('_').next()?;
    format!("{base}{quote}").to_uppercase().parse().ok()
}

/// Where `fetch` saves the funding that goes with a candle file.
pub fn fetched_funding_path(candles: &Path) -> PathBuf {
    let name = candles.file_name().unwrap_or_default().to_string_lossy();
    let stem = name.trim_end_matches(".gz").trim_end_matches(".csv");
    candles.with_file_name(format!("{stem}{FETCHED_FUNDING}"))
}

/// The funding files that `fetch` or freqtrade left beside a candle file.
pub fn funding_beside(candles: &Path) -> Vec<PathBuf> {
    let mut found = vec![fetched_funding_path(candles)];
    if let Some(own) = FuturesName::of(candles) {
        let is_its_funding = |path: &PathBuf| {
            FuturesName::of(path).is_some_and(|other| {
                other.pair == own.pair
                    && other.holds == Holds::Funding
                    && READABLE_EXTENSIONS.contains(&other.extension)
            })
        };
        // The timeframe in a funding file's name varies with freqtrade's version, so the folder is searched.
        let folder = candles.with_file_name(".").read_dir().into_iter().flatten().flatten();
        found.extend(folder.map(|entry| candles.with_file_name(entry.file_name())).filter(is_its_funding));
    }
    found.retain(|path| path.is_file());
    found.sort();
    found
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}
