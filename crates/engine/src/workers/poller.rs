//! One market's target poller. It reads the minute candles as well as the price, so a touch between two polls counts.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::SignedDuration;
use lastword_market::Timeframe;
use lastword_venues::CandleSource;
use tokio::sync::watch;

use super::{Pass, Trouble, Worker, cursor::Cursor, market::Published, second_reading::SecondReading};
use crate::{service::Service, venue_call::in_time};

/// No target fires on an older price.
const PRICE_LASTS: SignedDuration = SignedDuration::from_mins(2);

pub(super) struct TargetPoller {
    service: Arc<Service>,
    scanner: watch::Receiver<Published>,
    source: Option<Arc<dyn CandleSource>>,
    minutes: Option<Cursor>,
}

impl TargetPoller {
    pub fn new(service: Arc<Service>, scanner: watch::Receiver<Published>) -> TargetPoller {
        TargetPoller { service, scanner, source: None, minutes: None }
    }
}

#[async_trait]
impl Worker for TargetPoller {
    async fn pass(&mut self) -> Result<Pass, Trouble> {
        let service = &self.service;
        let rest = Ok(Pass::Done(service.poll()));
        let Some(scanner) = self.scanner.borrow().clone() else { return rest };
        let market = scanner.market();
        // It is put back only after a whole pass, so a failed one reads its candles again.
        let cursor = self.minutes.take();
        let targets = service.store.active_targets(&market.id()).await?;
        let Some(last) = scanner.bars().next_back().filter(|_| !targets.is_empty()) else { return rest };
        let mut desk = service.desk();
        desk.traders = service.traders();
        let Some(since) = targets.iter().filter_map(|watched| watched.open_since).min() else {
            desk.manage(&scanner, &targets, &[], last.candle.close).await?;
            return rest;
        };
        let source = match &self.source {
            Some(source) => source,
            None => self.source.insert(SecondReading::of(service.market_data(market.venue)?)),
        };
        let mut cursor =
            cursor.unwrap_or_else(|| Cursor::new(source.clone(), market.symbol.clone(), Timeframe::M1, since));
        let minutes = cursor.read(service.now()).await?;
        let quote = in_time(source.price(&market.symbol)).await?;
        if service.now().duration_since(quote.at) > PRICE_LASTS {
            return Err(format!("the last price is from {}, so no target can fire", quote.at).into());
        }
        desk.manage(&scanner, &targets, &minutes, quote.price).await?;
        self.minutes = Some(cursor);
        rest
    }
}
