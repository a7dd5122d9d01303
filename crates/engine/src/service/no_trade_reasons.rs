//! Why nothing has traded today, from the market down to the account.

use std::collections::BTreeMap;

use lastword_gate::ids::MarketId;
use lastword_market::setup::{EndReason, PoiState};
use lastword_perps::{Happened, account::midnight_before};
use lastword_store::StoreError;

use super::{Service, Status};
use crate::readings::Feed;

impl Service {
    pub(super) async fn why_nothing_traded(
        &self,
        status: &Status,
        watched: &[MarketId],
    ) -> Result<Vec<String>, StoreError> {
        let (today, mut reasons) = (midnight_before(status.now), Vec::new());
        if status.health.database.is_some() {
            reasons.push("The database takes no writes, so no order can be sent.".to_owned());
        } else if status.health.nodes() == 0 {
            reasons.push("The service is not running, so no market is watched.".to_owned());
        } else if watched.is_empty() {
            reasons.push(
                "No market is watched. Start it with `--market bybit:ETHUSDT`, or list `markets` in the settings."
                    .into(),
            );
        } else if status.accounts.is_empty() {
            reasons.push("You have no account.".into());
        }
        let feeds = status.feeds.iter().filter(|feed| feed.is_traded);
        reasons.extend(
            feeds.map(|feed| format!("{}: {}.", feed.market, market_story(feed, feed.last_close >= Some(today)))),
        );
        let unheard = watched
            .iter()
            .filter(|market| !market.is_bitcoin() && status.feeds.iter().all(|feed| feed.market != **market));
        reasons.extend(unheard.map(|market| format!("{market}: its history has not loaded yet.")));
        for standing in &status.accounts {
            let (account, mut counts) = (&standing.account, BTreeMap::<String, usize>::new());
            if standing.orders.iter().any(|(live, _)| live.state.life.fill().is_some_and(|fill| fill.at >= today)) {
                return Ok(Vec::new());
            }
            for event in self.store.account_events(&account.id, today).await? {
                let told = match event.what {
                    Happened::Filled(_) => return Ok(Vec::new()),
                    Happened::RiskDenied(denials) => denials.iter().map(|denial| format!("denied, {denial}")).collect(),
                    Happened::OrderRejected { reason, .. } => vec![format!("an order was rejected: {reason}")],
                    Happened::OrderCancelled { reason, .. } => {
                        vec![format!("an entry was cancelled unfilled ({reason})")]
                    }
                    Happened::ProposalEnded { status, .. } => vec![format!("a proposal was {status}")],
                    _ => Vec::new(),
                };
                told.into_iter().for_each(|text| *counts.entry(text).or_default() += 1);
            }
            let working = standing.orders.iter().filter(|(live, _)| live.is_entering());
            let told =
                (account.halt.iter().map(|reason| format!("halted: {reason}")))
                    .chain(
                        counts
                            .into_iter()
                            .map(|(text, count)| if count > 1 { format!("{text} ({count} times)") } else { text }),
                    )
                    .chain(working.map(|(live, _)| {
                        format!("its {} entry waits at {}", live.order.symbol, live.order.bracket.entry)
                    }))
                    .chain(
                        (!standing.pending.is_empty())
                            .then(|| format!("proposals that wait for approval: {}", standing.pending.len())),
                    );
            reasons.extend(told.map(|text| format!("Account {}: {text}.", account.id)));
        }
        Ok(reasons)
    }
}

fn market_story(feed: &Feed, has_candles_today: bool) -> String {
    let (unreached, activated) = feed.waiting;
    let waiting = format!("POIs not yet reached: {unreached}, waiting for a break: {activated}");
    let is_of_a_setup = |reason: &EndReason| *reason >= EndReason::NoStopLevel;
    let skipped = feed.today.ended.iter().filter(|(reason, _)| is_of_a_setup(reason));
    let skipped: String =
        skipped.map(|(reason, count)| format!(", {}: {count}", reason.to_string().replace('_', " "))).collect();
    match feed.today.reaching(PoiState::Confirmed) {
        _ if !has_candles_today => "no candle has come today".into(),
        0 => format!("no setup has confirmed. {waiting}"),
        confirmed => format!("setups confirmed: {confirmed}{skipped}. {waiting}"),
    }
}
