//! One market's past, as a replay plays it.

use std::ops::Range;

use jiff::Timestamp;
use lastword_market::{Candle, CandleError, Held, InferredTick, Market, Timeframe, setup::Scanner};
use serde::Serialize;

/// One market's candles, oldest first. Its funding rates are in `market`.
#[derive(Debug, Clone)]
pub struct MarketHistory {
    pub market: Market,
    /// The candles that are traded.
    pub candles: Vec<Candle>,
    /// Earlier ones, which only build the levels. See [`MarketHistory::warm_up`].
    pub earlier: Vec<Candle>,
    /// Shorter candles over the time of `candles`. If there are any, an account's orders fill on them.
    pub finer: Option<FinerCandles>,
    /// Nobody named the tick, so it follows the prices.
    pub infers_tick: bool,
}

#[derive(Debug, Clone)]
pub struct FinerCandles {
    pub timeframe: Timeframe,
    pub candles: Vec<Candle>,
}

/// How much of a history has real funding rates.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct FundingCover {
    pub rates: usize,
    /// The time that the constant stands in for.
    pub constant_hours: i64,
}

impl MarketHistory {
    /// For a market whose tick is known.
    pub fn new(market: Market, candles: Vec<Candle>) -> MarketHistory {
        MarketHistory { market, candles, earlier: Vec::new(), finer: None, infers_tick: false }
    }

    /// Trades only the candles that lie wholly within `span`. Those before it become the warm-up.
    pub fn within(mut self, span: Range<Timestamp>) -> MarketHistory {
        let timeframe = self.market.timeframe;
        let before = self.candles.partition_point(|candle| candle.open_time < span.start);
        self.earlier.extend(self.candles.drain(..before));
        self.candles.retain(|candle| candle.close_time(timeframe) <= span.end);
        let traded = self.span().unwrap_or_default();
        if let Some(finer) = &mut self.finer {
            finer.candles.retain(|candle| traded.contains(&candle.open_time));
        }
        self
    }

    /// From the open of the first traded candle to the close of the last.
    pub fn span(&self) -> Option<Range<Timestamp>> {
        Some(self.candles.first()?.open_time..self.candles.last()?.close_time(self.market.timeframe))
    }

    /// Shows a new scanner the earlier candles, as the service does at its start. Their setups are not traded.
    pub fn warm_up(&self, scanner: &mut Scanner, mut tick: Option<&mut InferredTick>) -> Result<(), CandleError> {
        for candle in &self.earlier {
            let closed_at = candle.close_time(self.market.timeframe);
            if let Some(tick) = &mut tick {
                scanner.set_tick(tick.push(candle, closed_at));
            }
            if let Some(signal) = scanner.push(candle)? {
                scanner.conclude(&signal, None, closed_at);
            }
        }
        scanner.take_counts();
        Ok(())
    }

    /// `None` if it was given no real rates.
    pub fn funding_cover(&self) -> Option<FundingCover> {
        let funding = &self.market.funding;
        let span = self.span().filter(|_| !funding.settlements().is_empty())?;
        let held = Held { after: span.start, until: span.end };
        Some(FundingCover { rates: funding.during(held).len(), constant_hours: funding.unknown_for(held).as_hours() })
    }
}
