//! Why nothing has traded today, from the market down to the account.

use std::collections::BTreeMap;

use jiff::Timestamp;
use lastword_gate::ids::MarketId;
use lastword_market::setup::{EndReason, PoiState};
use lastword_perps::{Event, Happened, account::midnight_before};
use lastword_store::StoreError;

use super::{AccountStatus, Service, Status};
use crate::{readings::Feed, views::ShownOrder};

impl Service {
    /// A sentence for each reason. There are none once an entry has filled today.
    pub(super) async fn why_nothing_traded(
        &self,
        status: &Status,
        watched: &[MarketId],
    ) -> Result<Vec<String>, StoreError> {
        let midnight = midnight_before(status.now);
        let mut reasons = Vec::from_iter(service_reason(status, watched).map(str::to_owned));
        for feed in status.feeds.iter().filter(|feed| feed.is_traded) {
            reasons.push(format!("{}: {}.", feed.market, market_reason(feed, midnight)));
        }
        for market in watched.iter().filter(|market| !market.is_bitcoin()) {
            if status.feeds.iter().all(|feed| feed.market != *market) {
                reasons.push(format!("{market}: its history has not loaded yet."));
            }
        }
        for standing in &status.accounts {
            let events = self.store.account_events(&standing.account.id, midnight).await?;
            let mut fills = standing.orders.iter().filter_map(|order| order.live.state.life.fill());
            let holds_a_new_position = fills.any(|fill| fill.at >= midnight);
            if holds_a_new_position || events.iter().any(|event| matches!(event.what, Happened::Filled(_))) {
                return Ok(Vec::new());
            }
            for reason in account_reasons(standing, &events) {
                reasons.push(format!("Account {}: {reason}.", standing.account.id));
            }
        }
        Ok(reasons)
    }
}

/// What would stop every trade, if anything does.
fn service_reason(status: &Status, watched: &[MarketId]) -> Option<&'static str> {
    if status.health.database.is_some() {
        Some("The database takes no writes, so no order can be sent.")
    } else if status.health.nodes() == 0 {
        Some("The service is not running, so no market is watched.")
    } else if watched.is_empty() {
        Some("No market is watched. Start it with `--market bybit:ETHUSDT`, or list `markets` in the settings.")
    } else if status.accounts.is_empty() {
        Some("You have no account.")
    } else {
        None
    }
}

/// How far one market's points of interest have got today.
fn market_reason(feed: &Feed, midnight: Timestamp) -> String {
    if feed.last_close < Some(midnight) {
        return "no candle has come today".into();
    }
    let (unreached, activated) = feed.waiting;
    let waiting = format!("POIs not yet reached: {unreached}, waiting for a break: {activated}");
    let confirmed = feed.today.reaching(PoiState::Confirmed);
    if confirmed == 0 {
        return format!("no setup has confirmed. {waiting}");
    }
    let after_confirming = feed.today.ended.iter().filter(|(reason, _)| **reason > EndReason::Superseded);
    let skipped: String = after_confirming.map(|(reason, count)| format!(", {}: {count}", reason.in_words())).collect();
    format!("setups confirmed: {confirmed}{skipped}. {waiting}")
}

/// What held one account back, given its events of today.
fn account_reasons(standing: &AccountStatus, events: &[Event]) -> Vec<String> {
    let mut reasons = Vec::new();
    if let Some(reason) = &standing.account.halt {
        reasons.push(format!("halted: {reason}"));
    }
    let mut counts = BTreeMap::<String, usize>::new();
    for setback in events.iter().flat_map(|event| setbacks(&event.what)) {
        *counts.entry(setback).or_default() += 1;
    }
    for (setback, count) in counts {
        reasons.push(if count > 1 { format!("{setback} ({count} times)") } else { setback });
    }
    for ShownOrder { live, .. } in &standing.orders {
        if live.is_entering() {
            reasons.push(format!("its {} entry waits at {}", live.order.symbol, live.order.bracket.entry));
        }
    }
    if !standing.pending.is_empty() {
        reasons.push(format!("proposals that wait for approval: {}", standing.pending.len()));
    }
    reasons
}

/// The ways in which an event kept an entry from filling.
fn setbacks(what: &Happened) -> Vec<String> {
    match what {
        Happened::RiskDenied(denials) => denials.iter().map(|denial| format!("denied, {denial}")).collect(),
        Happened::OrderRejected { reason, .. } => vec![format!("an order was rejected: {reason}")],
        Happened::OrderCancelled { reason, .. } => vec![format!("an entry was cancelled unfilled ({reason})")],
        Happened::ProposalEnded { status, .. } => vec![format!("a proposal was {status}")],
        _ => Vec::new(),
    }
}
