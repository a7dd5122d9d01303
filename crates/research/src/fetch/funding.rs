//! Saves a market's funding rates beside its candles.

use std::{
    fs,
    path::{Path, PathBuf},
};

use jiff::SignedDuration;
use lastword_files::{FileError, Series, TimeOptions, fetched_funding_path, read_funding};
use lastword_market::{FundingRates, Held, Settlement};
use lastword_venues::CandleSource;

use super::{Fetch, FetchError};

const HEADER: &str = "timestamp,funding_rate\n";

/// What the funding file beside a candle file now holds.
pub struct FetchedFunding {
    /// `None` if there is no rate to save.
    pub path: Option<PathBuf>,
    pub rates: usize,
    /// For how much of the candles' time there is no rate.
    pub missing: SignedDuration,
}

impl Fetch<'_> {
    /// Asks for the whole time of the candles, which takes few requests and fills any earlier hole. Rates that the
    /// venue no longer serves are kept.
    pub(super) async fn save_funding(
        &self,
        source: &dyn CandleSource,
        series: &Series,
    ) -> Result<Option<FetchedFunding>, FetchError> {
        let ends = series.candles.first().zip(series.candles.last());
        let Some((first, last)) = ends.filter(|_| self.venue.capabilities().charges_funding) else { return Ok(None) };
        let held = Held { after: first.open_time, until: last.close_time(series.timeframe) };
        let path = fetched_funding_path(self.path);
        let saved = saved(&path)?;
        let span = held.after..held.until + SignedDuration::from_mins(1);
        let served = source.funding(self.symbol, span).await.map_err(FetchError::NoFunding)?;

        let rates = FundingRates::new([&served, saved.settlements()].concat());
        let key = |settlement: &Settlement| (settlement.at, settlement.rate);
        let is_kept = |old: &Settlement| rates.settlements().binary_search_by_key(&key(old), key).is_ok();
        if let Some(old) = saved.settlements().iter().find(|old| !is_kept(old)) {
            let cause = format!("its rate at {} is not {}'s; delete it, or choose another --out", old.at, self.symbol);
            return Err(FileError::new(&path, None, cause).into());
        }
        if rates != saved {
            replace(&path, &rates).map_err(|error| FileError::new(&path, None, error))?;
        }
        let count = rates.settlements().len();
        Ok(Some(FetchedFunding { path: (count > 0).then_some(path), rates: count, missing: rates.unknown_for(held) }))
    }
}

fn saved(path: &Path) -> Result<FundingRates, FileError> {
    if path.exists() {
        read_funding(&[path.to_owned()], &TimeOptions::default(), &[])
    } else {
        Ok(FundingRates::default())
    }
}

/// Writes the whole file under another name first, so that a stop halfway loses nothing.
fn replace(path: &Path, rates: &FundingRates) -> std::io::Result<()> {
    let mut text = HEADER.to_owned();
    for settlement in rates.settlements() {
        text += &format!("{},{}\n", settlement.at, settlement.rate);
    }
    let unfinished = path.with_extension("part");
    fs::write(&unfinished, text)?;
    fs::rename(unfinished, path)
}
