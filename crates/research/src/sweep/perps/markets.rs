//! One market, as all the variants of a batch see it.

use std::collections::VecDeque;

use jiff::Timestamp;
use lastword_files::SignalRow;
use lastword_gate::account::Quote;
use lastword_market::{
    Candle, CandleError, FundingRates, InferredTick, Market,
    levels::LevelSettings,
    setup::{SharedScanner, Viewpoint},
};
use lastword_perps::paper::Mark;

use crate::replay::{MarketHistory, NextCandle};

pub(super) struct SharedMarket<'a> {
    pub scanner: SharedScanner,
    /// The price of the latest candle of any length. Each variant puts its own costs in it.
    pub mark: Option<Mark>,
    /// The outside signals that are still to come, oldest first.
    signals: VecDeque<&'a SignalRow>,
    /// `None` if the price step is known.
    inferred_tick: Option<InferredTick>,
}

impl<'a> SharedMarket<'a> {
    pub fn new<'v>(
        history: &MarketHistory,
        signals: VecDeque<&'a SignalRow>,
        levels: LevelSettings,
        viewpoints: impl IntoIterator<Item = &'v Viewpoint>,
    ) -> SharedMarket<'a> {
        SharedMarket {
            scanner: SharedScanner::new(unshared(&history.market), levels, viewpoints),
            mark: None,
            signals,
            inferred_tick: history.infers_tick.then(|| InferredTick::new(levels.memory)),
        }
    }

    pub fn market(&self) -> &Market {
        self.scanner.common().market()
    }

    /// Takes a candle of the setups' timeframe. True if it has changed the price step.
    pub fn scan(&mut self, candle: &Candle) -> Result<bool, CandleError> {
        let Market { tick, timeframe, .. } = *self.market();
        if let Some(inferred) = &mut self.inferred_tick {
            self.scanner.set_tick(inferred.push(candle, candle.close_time(timeframe)));
        }
        self.scanner.push(candle)?;
        Ok(self.market().tick != tick)
    }

    pub fn has_a_gap_before(&self, candle: &Candle) -> bool {
        self.mark.is_some_and(|mark| mark.quote.at < candle.open_time)
    }

    pub fn mark_close(&mut self, next: &NextCandle) {
        self.mark = Some(Mark::new(self.market(), Quote { price: next.candle.close, at: next.closed_at }));
    }

    /// Takes the signals that are known by then.
    pub fn take_signals(&mut self, now: Timestamp) -> Vec<&'a SignalRow> {
        let due = self.signals.iter().take_while(|row| row.time <= now).count();
        self.signals.drain(..due).collect()
    }
}

/// A copy that shares no reference count with the other cores, which would each wait for it at every clone.
fn unshared(market: &Market) -> Market {
    Market {
        symbol: market.symbol.as_str().parse().unwrap_or_else(|_| market.symbol.clone()),
        funding: FundingRates::new(market.funding.settlements().to_vec()),
        ..market.clone()
    }
}
