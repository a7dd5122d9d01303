//! Replay: folds the core of the perpetuals desk over history, in memory, on paper accounts.

mod account;
mod desk;
mod finer;
mod history;
mod journal;
mod onlooker;
mod report;
mod results;
mod signals;
mod stored_answers;
mod stored_funnel;
mod tally;
mod targets;

use jiff::Timestamp;
use lastword_engine::{
    perps::{Agents, DeskError},
    settings::Settings,
};
use lastword_files::SignalRow;
use lastword_gate::names::Mode;
use lastword_market::{Candle, Timeframe};
use lastword_store::{DataKind, HasStore};

use self::desk::ReplayDesk;
pub(crate) use self::{
    account::ReplayAccount,
    journal::Journal,
    onlooker::{Onlooker, TakenSetup},
    signals::{freeze_row, rows_by_market},
    stored_answers::judge_again,
    targets::{Managed, Targets},
};
pub use self::{
    history::{FinerCandles, FundingCover, MarketHistory},
    report::{Evaluated, Funnel, MarketSpan, ReplayReport, Summary},
    results::{AccountResults, Results},
    signals::{ReportRow, Sender, SignalCounts, Unevaluated},
    stored_answers::StoredAnswers,
    stored_funnel::{FunnelFilter, StoredFunnel},
};

pub struct Replay {
    pub histories: Vec<MarketHistory>,
    /// Whether the candles are a market's, or simulated.
    pub data: DataKind,
    pub settings: Settings,
    pub agents: Agents,
    /// If set, these are traded in place of the built-in setups.
    pub signals: Option<Vec<SignalRow>>,
    /// If set, these stand in for the Entry Agent and the planner.
    pub stored_answers: Option<StoredAnswers>,
    /// The replay stops once this many setups have been put to a model.
    pub max_model_runs: usize,
}

/// The next candle to play.
pub(crate) struct NextCandle<'a> {
    /// Its market's place among the histories.
    pub market: usize,
    pub candle: &'a Candle,
    pub closed_at: Timestamp,
}

impl Replay {
    /// Of real candles, with the `rules` agents.
    pub fn new(histories: Vec<MarketHistory>, settings: Settings) -> Replay {
        Replay {
            histories,
            data: DataKind::Replayed,
            settings,
            agents: Agents::default(),
            signals: None,
            stored_answers: None,
            max_model_runs: usize::MAX,
        }
    }

    /// Plays every candle. If there is a `database`, it gets all that the service would have stored, and the candles.
    /// `on_progress` is told how many candles have been played.
    pub async fn run(
        &self,
        database: Option<&dyn HasStore>,
        on_progress: impl Fn(usize),
    ) -> Result<ReplayReport, DeskError> {
        let journal = Journal::open(database.map(HasStore::store), self).await?;
        self.play(ReplayDesk::new(self, journal), on_progress).await
    }

    /// Plays every candle for an onlooker, and stores nothing.
    pub(crate) async fn show_to(&self, onlooker: &mut dyn Onlooker) -> Result<ReplayReport, DeskError> {
        let mut desk = ReplayDesk::new(self, Journal::open(None, self).await?);
        desk.onlooker = Some(onlooker);
        self.play(desk, |_| {}).await
    }

    async fn play(&self, mut desk: ReplayDesk<'_>, on_progress: impl Fn(usize)) -> Result<ReplayReport, DeskError> {
        desk.warm_up()?;
        let most_runs = if self.uses_model() { self.max_model_runs } else { usize::MAX };
        let mut stopped_at = None;
        'candles: for (played, next) in self.candles_in_order().enumerate() {
            desk.play_finer_until(next.closed_at).await?;
            desk.follow_price_step(&next);
            // Trades already under way play on, up to the next setup that would need the model.
            if desk.agent_runs() >= most_runs && desk.would_signal(&next)? {
                stopped_at = Some(next.closed_at);
                break;
            }
            desk.play(&next).await?;
            while let Some(row) = desk.signals.due(&next) {
                if desk.agent_runs() >= most_runs && row.request.side.side().is_some() {
                    stopped_at = Some(next.closed_at);
                    break 'candles;
                }
                Box::pin(desk.take_signal(&next)).await?;
            }
            on_progress(played + 1);
        }
        Ok(desk.finish(stopped_at).await?)
    }

    /// Whether any role that will be asked is played by a model.
    fn uses_model(&self) -> bool {
        let planner_runs = |history: &MarketHistory| self.settings.mode.on(history.market.venue) != Mode::Deterministic;
        let is_managed = self.settings.mode == Mode::Active || self.has_bitcoin();
        self.agents.entry.uses_model()
            || (self.agents.planner.uses_model() && self.histories.iter().any(planner_runs))
            || (self.agents.sentinel.uses_model() && is_managed)
    }

    fn has_bitcoin(&self) -> bool {
        self.histories.iter().any(|history| history.market.id().is_bitcoin())
    }

    /// Every market's candles, merged by the time that they closed.
    fn candles_in_order(&self) -> impl Iterator<Item = NextCandle<'_>> {
        in_order(self.histories.iter().map(|history| (history.candles.as_slice(), history.market.timeframe)).collect())
    }
}

/// Merges each market's candles, of its own length, by the time that they closed.
pub(crate) fn in_order(mut markets: Vec<(&[Candle], Timeframe)>) -> impl Iterator<Item = NextCandle<'_>> {
    std::iter::from_fn(move || {
        let next_of_each = markets.iter().enumerate().filter_map(|(market, (unplayed, timeframe))| {
            let candle = unplayed.first()?;
            Some(NextCandle { market, candle, closed_at: candle.close_time(*timeframe) })
        });
        let next = next_of_each.min_by_key(|next| next.closed_at)?;
        markets[next.market].0.split_off_first();
        Some(next)
    })
}
