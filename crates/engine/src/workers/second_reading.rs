//! A market's data, in which a wild price counts only once a second reading has borne it out.
//!
//! Targets fire, and paper accounts are marked and filled, on prices alone. A real jump costs them a second's delay.

use std::{
    ops::Range,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use async_trait::async_trait;
use jiff::Timestamp;
use lastword_gate::{
    account::Quote,
    ids::Symbol,
    units::{Price, Tick},
};
use lastword_market::{Candle, Settlement, Timeframe};
use lastword_venues::{CandleSource, Candles, VenueError};
use rust_decimal::{Decimal, dec};
use tokio::time::sleep;

/// The shares of a price by which the next may differ without being wild.
const USUAL_BETWEEN_QUOTES: Decimal = dec!(0.02);
const USUAL_IN_A_MINUTE: Decimal = dec!(0.05);
const USUAL_IN_A_LONGER_CANDLE: Decimal = dec!(0.2);
/// A reading made at once could be the same cached reply.
const BETWEEN_READINGS: Duration = Duration::from_secs(1);

/// One symbol's source, which is read again when it gives a wild price.
pub(crate) struct SecondReading {
    source: Arc<dyn CandleSource>,
    believed: Mutex<Believed>,
}

/// The latest prices that were passed on.
#[derive(Default)]
struct Believed {
    quote: Option<Price>,
    close: Option<Price>,
}

impl SecondReading {
    pub fn of(source: Arc<dyn CandleSource>) -> Arc<dyn CandleSource> {
        Arc::new(SecondReading { source, believed: Mutex::default() })
    }

    /// For one read of the price, which is wild if it is far from `last_known`.
    pub fn after(source: Arc<dyn CandleSource>, last_known: Option<Price>) -> Arc<dyn CandleSource> {
        Arc::new(SecondReading { source, believed: Mutex::new(Believed { quote: last_known, close: None }) })
    }

    fn believed(&self) -> MutexGuard<'_, Believed> {
        self.believed.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl CandleSource for SecondReading {
    async fn tick(&self, symbol: &Symbol) -> Result<Tick, VenueError> {
        self.source.tick(symbol).await
    }

    async fn price(&self, symbol: &Symbol) -> Result<Quote, VenueError> {
        let last = self.believed().quote;
        let follows_last = |price| last.is_some_and(|last| is_near(price, last, USUAL_BETWEEN_QUOTES));
        let mut quote = self.source.price(symbol).await?;
        if !follows_last(quote.price) {
            let first = quote.price;
            sleep(BETWEEN_READINGS).await;
            quote = self.source.price(symbol).await?;
            if !follows_last(quote.price) && !is_near(quote.price, first, USUAL_BETWEEN_QUOTES) {
                let second = quote.price;
                return Err(VenueError::Unknown(format!("two readings of the price disagree: {first} and {second}")));
            }
        }
        self.believed().quote = Some(quote.price);
        Ok(quote)
    }

    async fn candles(
        &self,
        symbol: &Symbol,
        timeframe: Timeframe,
        span: Range<Timestamp>,
    ) -> Result<Candles, VenueError> {
        let last_close = self.believed().close;
        let mut candles = self.source.candles(symbol, timeframe, span.clone()).await?;
        if !wild(&candles, last_close, timeframe).is_empty() {
            let first = candles;
            sleep(BETWEEN_READINGS).await;
            candles = self.source.candles(symbol, timeframe, span).await?;
            let was_read_alike = |candle: &Candle| first.iter().any(|earlier| is_alike(earlier, candle));
            if let Some(candle) = wild(&candles, last_close, timeframe).into_iter().find(|wild| !was_read_alike(wild)) {
                return Err(VenueError::Unknown(format!(
                    "two readings of the candle at {} disagree",
                    candle.open_time
                )));
            }
        }
        if let Some(last) = candles.last() {
            self.believed().close = Some(last.close);
        }
        Ok(candles)
    }

    async fn funding(&self, symbol: &Symbol, span: Range<Timestamp>) -> Result<Vec<Settlement>, VenueError> {
        self.source.funding(symbol, span).await
    }

    async fn most_traded(&self, count: usize) -> Result<Vec<Symbol>, VenueError> {
        self.source.most_traded(count).await
    }
}

/// The candles that reach unusually far from the close before them. One with nothing at all beside it counts too.
fn wild(candles: &[Candle], last_close: Option<Price>, timeframe: Timeframe) -> Vec<&Candle> {
    let usual = if timeframe == Timeframe::M1 { USUAL_IN_A_MINUTE } else { USUAL_IN_A_LONGER_CANDLE };
    let mut before = last_close.or(candles.get(1).map(|second| second.open));
    let mut wild = Vec::new();
    for candle in candles {
        if !before.is_some_and(|before| is_near(candle.high, before, usual) && is_near(candle.low, before, usual)) {
            wild.push(candle);
        }
        before = Some(candle.close);
    }
    wild
}

fn is_alike(one: &Candle, other: &Candle) -> bool {
    one.open_time == other.open_time
        && is_near(one.high, other.high, USUAL_BETWEEN_QUOTES)
        && is_near(one.low, other.low, USUAL_BETWEEN_QUOTES)
}

fn is_near(price: Price, reference: Price, share: Decimal) -> bool {
    price.distance_to(reference).get() <= reference.get() * share
}
