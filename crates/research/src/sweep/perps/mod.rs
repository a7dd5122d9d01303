//! A sweep of the perpetuals desk. Each variant's trades are those of its own replay, from the same core.
//!
//! It is fast because of what it leaves out. The variants with one `[levels]` play history together, as a [`Batch`],
//! on one scan of each market. They share each setup that they [price alike](offers). And each variant sleeps
//! until one of its [alarms] says that a candle can change something.

mod alarms;
mod batch;
mod desk;
mod markets;
mod offers;
mod report;
mod settings;

use std::{
    num::NonZero,
    ops::Range,
    sync::{Mutex, PoisonError, mpsc},
    thread,
};

use jiff::{SignedDuration, Timestamp};
use lastword_files::SignalRow;
use lastword_market::CandleError;
use lastword_store::DataKind;

use self::batch::Batch;
pub use self::{report::SweptMarkets, settings::VariantSettings};
use super::{FoldError, Grid, GridError, ScoredTrade, WalkForward};
use crate::replay::{MarketHistory, rows_by_market};

/// It bounds the memory that one core uses.
const MOST_IN_A_BATCH: usize = 1_000;

pub struct Sweep {
    pub histories: Vec<MarketHistory>,
    /// Whether the candles are a market's, or simulated.
    pub data: DataKind,
    /// If set, these are traded in place of the built-in setups.
    pub signals: Option<Vec<SignalRow>>,
    pub settings: VariantSettings,
    pub grid: Grid,
    pub folds: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum SweepError {
    #[error(transparent)]
    Grid(#[from] GridError),
    #[error(transparent)]
    Folds(#[from] FoldError),
    #[error(
        "too few trades for --folds {folds}: {signals} of the signals fall within these markets' candles, and it takes \
         {needed} trades"
    )]
    TooFewSignals { folds: usize, signals: usize, needed: usize },
    #[error(transparent)]
    Candle(#[from] CandleError),
    #[error("cannot start the sweep: {0}")]
    Start(#[from] std::io::Error),
}

/// One of the replays that a sweep stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Entrant {
    Unvaried,
    /// By its number in the grid.
    Variant(usize),
}

/// What a core tells the thread that waits for it.
enum News {
    /// This many variants' worth of candles have been played.
    Progress(f64),
    Finished(Entrant, Vec<ScoredTrade>),
    Failed(SweepError),
}

impl Sweep {
    /// Plays every variant, on all cores. `on_progress` is told how many variants' worth is done.
    pub fn run(&self, on_progress: impl Fn(usize)) -> Result<SweptMarkets, SweepError> {
        self.settings.check(&self.grid, self.signals.is_some())?;
        let mut walk = WalkForward::new(&self.grid, self.period(), self.folds)?;
        self.refuse_too_few_signals(walk.fewest_trades())?;

        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let waiting = Mutex::new(self.batches(cores)?);
        let mut unvaried = Vec::new();
        thread::scope(|scope| {
            let (sender, news) = mpsc::sync_channel(MOST_IN_A_BATCH);
            for sender in std::iter::repeat_n(sender, cores) {
                thread::Builder::new().spawn_scoped(scope, || self.work(&waiting, sender))?;
            }
            let mut done = 0.0;
            for item in news {
                match item {
                    News::Progress(more) => done += more,
                    News::Finished(Entrant::Variant(number), trades) => walk.add(number, &trades),
                    News::Finished(Entrant::Unvaried, trades) => unvaried = trades,
                    News::Failed(error) => return Err(error),
                }
                on_progress((done as usize).min(self.grid.count()));
            }
            Ok(())
        })?;
        Ok(SweptMarkets::new(self, walk.finish(&unvaried)?))
    }

    /// Plays batches until there is none left, or nobody listens.
    fn work(&self, waiting: &Mutex<Vec<Vec<Entrant>>>, news: mpsc::SyncSender<News>) {
        let take_next = || waiting.lock().unwrap_or_else(PoisonError::into_inner).pop();
        while let Some(entrants) = take_next() {
            let on_progress = |share: f64| _ = news.send(News::Progress(share * entrants.len() as f64));
            let results = match self.play(&entrants, on_progress) {
                Ok(trades) => entrants.iter().zip(trades).map(|(it, trades)| News::Finished(*it, trades)).collect(),
                Err(error) => vec![News::Failed(error)],
            };
            if results.into_iter().any(|item| news.send(item).is_err()) {
                return;
            }
        }
    }

    fn play(&self, entrants: &[Entrant], on_progress: impl Fn(f64)) -> Result<Vec<Vec<ScoredTrade>>, SweepError> {
        let settings = entrants.iter().map(|entrant| match entrant {
            Entrant::Unvaried => self.settings.unvaried(),
            Entrant::Variant(number) => self.settings.of(&self.grid.variant(*number)),
        });
        let batch = Batch::new(self, &settings.collect::<Result<Vec<_>, _>>()?);
        // The `rules` agents never wait, but they are asked as models are.
        let runtime = tokio::runtime::Builder::new_current_thread().build()?;
        Ok(runtime.block_on(batch.play(on_progress))?)
    }

    /// The variants with one `[levels]` are one batch, unless that would leave a core idle or take too much memory.
    fn batches(&self, cores: usize) -> Result<Vec<Vec<Entrant>>, GridError> {
        let Some(first) = self.histories.first() else { return Ok(Vec::new()) };
        let (for_levels, for_prices) = self.settings.axes_that_cannot_share(&self.grid, &first.market.symbol)?;
        let choices =
            |number: usize, axes: &[usize]| Vec::from_iter(axes.iter().map(|axis| self.grid.choice(number, *axis)));
        let mut numbers = Vec::from_iter(0..self.grid.count());
        numbers.sort_by_cached_key(|number| (choices(*number, &for_levels), choices(*number, &for_prices)));

        let unvaried_levels = self.settings.unvaried()?.levels();
        let mut unvaried = Some(Entrant::Unvaried);
        let most = self.grid.count().div_ceil(cores).min(MOST_IN_A_BATCH);
        let mut batches = Vec::new();
        for group in numbers.chunk_by(|one, other| choices(*one, &for_levels) == choices(*other, &for_levels)) {
            let has_unvaried_levels = self.settings.of(&self.grid.variant(group[0]))?.levels() == unvaried_levels;
            let size = group.len().div_ceil(group.len().div_ceil(most));
            for numbers in group.chunks(size) {
                let variants = numbers.iter().copied().map(Entrant::Variant);
                batches.push(variants.chain(unvaried.take_if(|_| has_unvaried_levels)).collect());
            }
        }
        batches.extend(unvaried.map(|alone| vec![alone]));
        Ok(batches)
    }

    /// The time in which a trade can be placed.
    fn period(&self) -> Range<Timestamp> {
        let candles = self.histories.iter().filter_map(MarketHistory::span);
        let spans = self.signal_times().into_iter().map(|(time, candle)| time..time + candle);
        let whole = |one: Range<Timestamp>, other: Range<Timestamp>| one.start.min(other.start)..one.end.max(other.end);
        spans.reduce(whole).or(candles.reduce(whole)).unwrap_or_default()
    }

    /// Each signal that can be acted on, with the length of the candle that it has to wait for.
    fn signal_times(&self) -> Vec<(Timestamp, SignedDuration)> {
        let by_market = rows_by_market(self.signals.as_deref().unwrap_or_default(), &self.histories);
        let of_market = by_market
            .iter()
            .zip(&self.histories)
            .flat_map(|(rows, history)| rows.iter().map(|row| (row.time, history.market.timeframe.duration())));
        of_market.collect()
    }

    fn refuse_too_few_signals(&self, needed: usize) -> Result<(), SweepError> {
        let signals = self.signal_times().len();
        let accounts = self.settings.unvaried()?.replay_accounts.len();
        if self.signals.is_some() && signals * accounts < needed {
            return Err(SweepError::TooFewSignals { folds: self.folds, signals, needed });
        }
        Ok(())
    }
}
