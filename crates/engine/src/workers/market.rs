//! One market's worker: warms up from history, and then takes each closed candle to the desk.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use lastword_gate::{ids::MarketId, names::Venue};
use lastword_market::{Candle, FundingRates, Market, setup::Scanner};
use lastword_perps::{Event, Happened, paper::Mark};
use lastword_venues::CandleSource;
use tokio::{sync::watch, time::sleep};
use tokio_util::sync::CancellationToken;

use super::{
    Pass, RETRY_AFTER, Trouble, Worker,
    cursor::Cursor,
    funding::{self, FundingReader},
    paper_fills::PaperFills,
    second_reading::SecondReading,
};
use crate::{perps::Desk, readings::Feed, service::Service, venue_call::in_time};

/// With no paper order live, the price is only for show and for approvals.
const IDLE_PRICE_EVERY: SignedDuration = SignedDuration::from_secs(30);

/// `None` until the market has warmed up.
pub(crate) type Published = Option<Arc<Scanner>>;

pub(super) struct MarketWorker {
    service: Arc<Service>,
    market: MarketId,
    publish: watch::Sender<Published>,
    state: Option<Watching>,
}

/// What a worker has once it has reached its market's venue.
struct Watching {
    service: Arc<Service>,
    source: Arc<dyn CandleSource>,
    scanner: Scanner,
    desk: Desk,
    cursor: Cursor,
    paper: PaperFills,
    funding: FundingReader,
    feed: Feed,
    /// Candles up to here only build the levels: they were acted on before, or came before the first start.
    history_until: Timestamp,
    opened_at: Timestamp,
    priced_at: Timestamp,
    charted_until: Option<Timestamp>,
}

impl MarketWorker {
    pub fn new(service: Arc<Service>, market: MarketId, publish: watch::Sender<Published>) -> MarketWorker {
        publish.send_replace(None);
        MarketWorker { service, market, publish, state: None }
    }

    async fn open(&self) -> Result<Watching, Trouble> {
        let service = self.service.clone();
        let settings = &service.settings;
        let MarketId { venue, symbol } = self.market.clone();
        let source = SecondReading::of(service.market_data(venue)?);
        let now = service.now();
        let desk = service.desk();
        let timeframe = settings.service.timeframe;
        let tick = in_time(source.tick(&symbol)).await?;
        let stored = service.store.reading::<Feed>(&self.market.to_string()).await?;
        let stored = stored.filter(|feed| feed.timeframe == timeframe);
        let feed = Feed {
            is_traded: settings.markets.contains(&self.market),
            ..stored.unwrap_or_else(|| Feed::new(self.market.clone(), timeframe))
        };
        let warm_up = settings.levels().memory.duration();
        // Candles that were missed while the service was down are acted on, so they need a whole warm-up behind them too.
        let history_until = feed.last_close.unwrap_or(now).max(now - warm_up);
        let from = history_until.min(now) - warm_up;
        let costs = settings.costs.on(venue);
        let funding = if venue.capabilities().charges_funding {
            FundingReader::none_read_yet(history_until.min(now))
        } else {
            FundingRates::default()
        };
        let market = Market { venue, symbol: symbol.clone(), timeframe, tick, costs, funding };
        Ok(Watching {
            scanner: Scanner::new(market, settings.levels(), settings.setups.clone()),
            cursor: Cursor::new(source.clone(), symbol, timeframe, from),
            history_until,
            charted_until: feed.last_close,
            paper: PaperFills::default(),
            funding: FundingReader::new(),
            opened_at: now,
            priced_at: Timestamp::UNIX_EPOCH,
            service,
            source,
            desk,
            feed,
        })
    }
}

#[async_trait]
impl Worker for MarketWorker {
    async fn pass(&mut self) -> Result<Pass, Trouble> {
        // If it started while the clock was ahead, it would take the candles to come for history.
        if self.state.as_ref().is_some_and(|state| self.service.now() < state.opened_at) {
            self.publish.send_replace(None);
            self.state = None;
        }
        let Some(state) = &mut self.state else {
            self.state = Some(self.open().await?);
            return Ok(Pass::Preparing);
        };
        state.read_funding().await;
        // Fills come first, so that an entry which filled is not cancelled by the candle that filled it.
        let paper = state.serve_paper().await;
        if matches!(paper, Ok(true)) {
            return Ok(Pass::Preparing);
        }
        let candles = state.cursor.read(self.service.now()).await?;
        state.feed.note_gaps(&candles.bad);
        let taken = state.take(&candles).await;
        let is_warm = self.publish.borrow().is_some();
        if !is_warm && state.cursor.is_due(self.service.now()) {
            return taken.map(|()| Pass::Preparing);
        }
        if !is_warm || !candles.is_empty() {
            self.publish.send_replace(Some(Arc::new(state.scanner.clone())));
            state.feed.update(&mut state.scanner);
            state.keep_for_charts().await?;
            self.service.store.put_reading(&self.market.to_string(), &state.feed).await?;
            if let Some(outlook) = state.scanner.outlook() {
                self.service.publish_market(outlook).await?;
            }
        }
        taken.and(paper)?;
        if state.feed.is_stale(self.service.now()) {
            let since = state.feed.last_close.map(|last| format!(" since {last}")).unwrap_or_default();
            return Err(format!("no candle has come{since}").into());
        }
        Ok(Pass::Done(state.cursor.wait(self.service.now()).min(self.service.poll())))
    }

    fn retry_after(&self) -> Duration {
        RETRY_AFTER.min(self.service.poll())
    }

    async fn finish(&mut self) {
        if let Some(state) = &self.state {
            state.desk.finish().await;
        }
    }
}

impl Watching {
    /// It keeps clear of a candle's close, so that it delays no order. Candles that are long past can wait for it.
    async fn read_funding(&mut self) {
        let now = self.service.now();
        let market = self.scanner.market();
        let is_catching_up = self.scanner.last_close() < Some(now - market.timeframe.duration() * 2);
        if (is_catching_up || self.cursor.wait(now) > funding::READ_TIMEOUT)
            && let Some(rates) = self.funding.read(self.source.as_ref(), market, now).await
        {
            self.scanner.set_funding(rates);
        }
    }

    /// Gives the paper accounts their prices and fills. True if there is more to play to them at once.
    async fn serve_paper(&mut self) -> Result<bool, Trouble> {
        let service = &self.service;
        let market = self.scanner.market();
        let now = service.now();
        if !service.follows(Venue::Paper, &market.id()) {
            return Ok(false);
        }
        let is_closing =
            self.scanner.last_close() >= Some(now - market.timeframe.duration() * 2) && self.cursor.is_due(now);
        if self.paper.is_active() || is_closing || now.duration_since(self.priced_at).abs() >= IDLE_PRICE_EVERY {
            publish_price(service, &self.source, market).await?;
            self.priced_at = now;
        }
        self.paper.advance(service, market, &self.source).await
    }

    async fn keep_for_charts(&mut self) -> Result<(), Trouble> {
        let new = self.scanner.bars().filter(|bar| self.feed.is_traded && Some(bar.close_time) > self.charted_until);
        let candles = Vec::from_iter(new.map(|bar| bar.candle));
        self.service.store.add_candles(&self.feed.market, self.feed.timeframe, &candles).await?;
        self.charted_until = self.feed.last_close;
        Ok(())
    }

    /// Every candle reaches the scanner, even after one has failed, so that the levels stay whole.
    async fn take(&mut self, candles: &[Candle]) -> Result<(), Trouble> {
        if candles.is_empty() {
            return Ok(());
        }
        let mut trials = self.service.store.open_trials(&self.feed.market).await;
        let mut taken = Ok(());
        for candle in candles {
            taken = taken.and(self.take_one(candle).await);
            if let Ok(trials) = &mut trials {
                taken = taken.and(self.desk.follow_trials(trials, &self.scanner).await.map_err(Trouble::from));
            }
        }
        self.service.store.save_trials(&trials?).await?;
        taken
    }

    /// A model can think for minutes. Paper accounts keep their prices and fills meanwhile, as a real venue's do.
    async fn decide(&mut self, candle: &Candle) -> Result<Vec<Event>, Trouble> {
        let Watching { service, source, scanner, desk, paper, .. } = self;
        let market = scanner.market().clone();
        let mode = service.mode().await.mode;
        let decided = CancellationToken::new();
        let deciding = async {
            let events = desk.on_candle(scanner, candle, mode).await;
            decided.cancel();
            events
        };
        let serving_paper = async {
            while decided.run_until_cancelled(sleep(service.poll())).await.is_some() {
                // Trouble here must not undo a decision. If it lasts, the next pass meets it and reports it.
                if service.follows(Venue::Paper, &market.id()) && publish_price(service, source, &market).await.is_ok()
                {
                    let _ = paper.advance(service, &market, source).await;
                }
            }
        };
        let (events, ()) = tokio::join!(deciding, serving_paper);
        Ok(events?)
    }

    async fn take_one(&mut self, candle: &Candle) -> Result<(), Trouble> {
        let closed_at = candle.close_time(self.feed.timeframe);
        if closed_at <= self.history_until {
            if let Some(signal) = self.scanner.push(candle)? {
                self.scanner.conclude(&signal, None, closed_at);
            }
            self.scanner.take_counts();
        } else if !self.feed.is_traded {
            self.desk.observe(&mut self.scanner, candle).await?;
            self.scanner.take_counts();
        } else {
            self.desk.traders = self.service.traders();
            self.desk.traders.retain(|trader| self.service.follows(trader.venue(), &self.feed.market));
            let events = self.decide(candle).await?;
            self.report(&events, closed_at);
            self.feed.update(&mut self.scanner);
        }
        Ok(())
    }

    /// Logs what became of a candle's signal, and notes how long its first order took.
    fn report(&mut self, events: &[Event], closed_at: Timestamp) {
        for event in events {
            if let Happened::PoiEnded { reason, .. } = event.what {
                let outcome = reason.map_or("taken".into(), |reason| format!("skipped: {reason}"));
                tracing::info!("{}: setup {} was {outcome}", self.feed.market, event.evaluation);
            }
        }
        let placed = events.iter().filter(|event| matches!(event.what, Happened::OrderPlaced { .. }));
        if let Some(first) = placed.map(|event| event.at).min() {
            self.feed.first_order_ms = first.duration_since(closed_at).as_millis().try_into().ok();
        }
    }
}

/// Gives the paper accounts the market's latest price.
async fn publish_price(service: &Service, source: &Arc<dyn CandleSource>, market: &Market) -> Result<(), Trouble> {
    let quote = in_time(source.price(&market.symbol)).await?;
    let mark = Mark::new(market, quote);
    Ok(service.prices.publish(&market.symbol, mark).await?)
}
