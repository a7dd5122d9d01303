//! Tells those who have asked for it when the price reaches a point of interest.

use std::collections::BTreeMap;

use jiff::Timestamp;
use lastword_engine::{records::StoreError, users::LinkedChat};
use lastword_gate::ids::MarketId;
use lastword_market::setup::{LivePoi, PoiState};
use maud::Markup;

use super::{Telegram, messages};

/// How far each market has been told of. What was reached while no service ran is no longer news.
pub struct PoiWatch {
    told_until: BTreeMap<MarketId, Timestamp>,
    listening_since: Timestamp,
}

impl PoiWatch {
    pub fn starting_at(now: Timestamp) -> PoiWatch {
        PoiWatch { told_until: BTreeMap::new(), listening_since: now }
    }

    /// What to send to which chat: one message for each market whose latest candles have activated something.
    pub async fn news(&mut self, telegram: &Telegram, linked: &[LinkedChat]) -> Result<Vec<(i64, Markup)>, StoreError> {
        let service = &telegram.service;
        let listeners = Vec::from_iter(linked.iter().filter(|chat| chat.user.wants_poi_alerts));
        if listeners.is_empty() {
            *self = PoiWatch::starting_at(service.now());
            return Ok(Vec::new());
        }
        // It is kept only if every read succeeds, so that a failed one marks nothing as told.
        let mut told_until = self.told_until.clone();
        let mut news = Vec::new();
        for feed in service.traded_feeds().await? {
            let told = told_until.entry(feed.market.clone()).or_insert(self.listening_since);
            if feed.last_close <= Some(*told) {
                continue;
            }
            let Some(market) = service.shown_market(&feed.market).await? else { continue };
            let is_new = |live: &&LivePoi| live.poi.reached(PoiState::Activated) > Some(*told);
            let activated = Vec::from_iter(market.outlook.pois.iter().filter(is_new));
            if !activated.is_empty() {
                let text = messages::pois_activated(&market.outlook, &activated, &telegram.address);
                news.extend(listeners.iter().map(|chat| (chat.id, text.clone())));
            }
            *told = market.outlook.closed_at.max(*told);
        }
        self.told_until = told_until;
        Ok(news)
    }
}
