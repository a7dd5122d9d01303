//! The live pipeline over history, on paper accounts.

mod armed;
mod report;
mod results;
mod trials;

use std::sync::Arc;

use jiff::Timestamp;
use lastword_engine::{
    clock::{Clock, ManualClock},
    perps::{Agents, Desk, DeskError, Trader},
    readings::{Feed, LastPrice},
    settings::Settings,
};
use lastword_gate::{account::Quote, names::Mode};
use lastword_market::{
    Candle, InferredTick, Market,
    setup::{PoiCounts, Scanner},
};
use lastword_store::{Account, Actor, Store, StoreError};
use lastword_venues::{
    Broker,
    paper::{Mark, PaperBroker},
};

use self::{armed::Armed, report::Tally, trials::Trials};

pub use report::{Evaluated, Funnel, MarketSpan, ReplayReport, Summary};
pub use results::{AccountResults, Results};

pub struct MarketHistory {
    pub market: Market,
    pub candles: Vec<Candle>,
    /// Nobody named the tick, so it follows the prices.
    pub infers_tick: bool,
}

impl MarketHistory {
    /// For a market whose tick is known.
    pub fn new(market: Market, candles: Vec<Candle>) -> MarketHistory {
        MarketHistory { market, candles, infers_tick: false }
    }
}

pub struct Replay {
    pub histories: Vec<MarketHistory>,
    pub settings: Settings,
    pub agents: Agents,
    /// The replay stops once this many setups have been put to a model.
    pub max_model_runs: usize,
}

impl Replay {
    pub fn uses_model(&self) -> bool {
        let planner_runs = |history: &MarketHistory| self.settings.mode.on(history.market.venue) != Mode::Deterministic;
        let is_managed = self.settings.mode == Mode::Active || self.has_bitcoin();
        self.agents.entry.uses_model()
            || (self.agents.planner.uses_model() && self.histories.iter().any(planner_runs))
            || (self.agents.sentinel.uses_model() && is_managed)
    }

    fn has_bitcoin(&self) -> bool {
        self.histories.iter().any(|history| history.market.id().is_bitcoin())
    }

    /// `on_progress` is told how many candles have been replayed.
    pub async fn run(&self, store: &Store, on_progress: impl Fn(usize)) -> Result<ReplayReport, DeskError> {
        let (settings, clock) = (&self.settings, Arc::new(ManualClock::default()));
        let (mut brokers, mut traders) = (Vec::new(), Vec::new());
        for account in &settings.replay_accounts {
            let broker = Arc::new(PaperBroker::new(account.equity));
            store.add_account(&Account::paper(account.name.clone(), account.limits)).await?;
            traders
                .push(Trader::resume(account.name.clone(), broker.clone(), store.clone(), clock.clone()).await?.into());
            brokers.push(broker);
        }
        let began = self.candles_in_order().next().map_or(Timestamp::UNIX_EPOCH, |(_, candle, _)| candle.open_time);
        store.set_mode(settings.mode, &Actor { user: None, at: began }).await?;
        let desk = Desk::new(store.clone(), clock.clone(), self.agents.clone(), traders);
        let scanner =
            |history: &MarketHistory| Scanner::new(history.market.clone(), settings.levels(), settings.setups);
        let mut scanners: Vec<_> = self.histories.iter().map(scanner).collect();
        let mut ticks = vec![InferredTick::new(settings.levels().memory); scanners.len()];
        let budget = if self.uses_model() { self.max_model_runs } else { usize::MAX };
        let (mut tally, mut armed, mut trials) =
            (Tally::default(), Armed::new(scanners.len()), Trials::new(scanners.len()));

        for (index, candle, closed_at) in self.candles_in_order() {
            let scanner = &mut scanners[index];
            if self.histories[index].infers_tick {
                scanner.set_tick(ticks[index].push(candle, closed_at));
            }
            // Trades already under way play on, up to the next setup that would need the model.
            if tally.agent_runs >= budget && scanner.clone().push(candle)?.is_some() {
                tally.stopped_at = Some(closed_at);
                break;
            }
            if scanner.last_close().is_some_and(|last| last < candle.open_time) {
                clock.set(candle.open_time.max(clock.now()));
                let events = desk.catch_up(scanner, None).await?;
                armed.notice(&events);
                tally.add(events);
            }
            clock.set(closed_at);
            brokers.iter().for_each(|broker| broker.on_candle(scanner.market(), candle));
            let mut events = desk.on_candle(scanner, candle, settings.mode).await?;
            armed.notice(&events);
            if let Some(targets) = armed.of(index, scanner, store).await? {
                let managed = desk.manage(scanner, targets, std::slice::from_ref(candle), candle.close).await?;
                armed.notice(&managed);
                events.extend(managed);
            }
            // Live, a shadow run is over long before the next candle. Letting them pile up here would time them out.
            events.extend(desk.finish_shadow_runs().await);
            trials.follow(index, scanner, &events, store).await?;
            tally.add(events);
            tally.candles += 1;
            on_progress(tally.candles);
        }

        trials.save(store).await?;
        let (mut equities, mut pois) = (Vec::new(), PoiCounts::default());
        for (broker, account) in brokers.iter().zip(&settings.replay_accounts) {
            equities.push(broker.balance().await.map(|balance| balance.equity).unwrap_or_default());
            let mut ledger = broker.ledger().clone();
            ledger.keep_finished(|_| false);
            store.save_paper_ledger(&account.name, &ledger, 0).await?;
        }
        for scanner in &mut scanners {
            pois.add(&leave_readings(store, scanner).await?.total);
        }
        let mut report = tally.into_report(self, store.purpose(), &pois, &equities);
        for (span, scanner) in report.markets.iter_mut().zip(&scanners) {
            span.market.tick = scanner.market().tick;
        }
        Ok(report)
    }

    /// For a database that will be browsed.
    pub async fn keep_candles(&self, store: &Store) -> Result<(), StoreError> {
        for MarketHistory { market, candles, .. } in &self.histories {
            store.add_candles(&market.id(), market.timeframe, candles).await?;
        }
        Ok(())
    }

    /// Every market's candles, merged by the time that they closed.
    fn candles_in_order(&self) -> impl Iterator<Item = (usize, &Candle, Timestamp)> {
        let mut next = vec![0; self.histories.len()];
        std::iter::from_fn(move || {
            let heads = self.histories.iter().zip(&next).enumerate().filter_map(|(index, (history, next))| {
                let candle = history.candles.get(*next)?;
                Some((index, candle, candle.close_time(history.market.timeframe)))
            });
            heads.min_by_key(|(_, _, closed_at)| *closed_at).inspect(|(index, ..)| next[*index] += 1)
        })
    }
}

/// What a market's worker would have left, for `serve --db` to show.
async fn leave_readings(store: &Store, scanner: &mut Scanner) -> Result<Feed, DeskError> {
    let market = scanner.market().clone();
    let mut feed = Feed::new(market.id(), market.timeframe);
    feed.update(scanner);
    store.put_reading(&feed.market.to_string(), &feed).await?;
    if let Some(quote) = scanner.bars().next_back().map(|bar| Quote { price: bar.candle.close, at: bar.close_time }) {
        store.put_reading(market.symbol.as_str(), &LastPrice(Mark::new(&market, quote))).await?;
    }
    Ok(feed)
}
