//! One market's desk: from a closed candle to a signal, and from a signal to orders on many accounts.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use lastword_gate::names::Mode;
use lastword_market::{
    Candle, CandleError,
    setup::{EndReason, Scanner},
    signal::Signal,
};
use lastword_perps::{BiasFlip, Event, MarketUpdate};
use lastword_store::{Store, StoreError};

use super::{
    Agents, Trader,
    tasks::{Tasks, across},
};
use crate::{clock::Clock, leases::HeldLeases};

/// A desk that is closing still holds its market, so a rival that took long would keep the next holder from trading.
const GRACE_FOR_RIVALS: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum DeskError {
    #[error(transparent)]
    Candle(#[from] CandleError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

pub struct Desk {
    pub traders: Vec<Arc<Trader>>,
    pub(super) store: Store,
    pub(super) clock: Arc<dyn Clock>,
    pub(super) agents: Agents,
    pub(super) leases: HeldLeases,
    /// A signal from this time or before is recorded, and never entered.
    pub(super) opened_at: Timestamp,
    pub(super) shadow_runs: Tasks,
    /// In the order of the agents' rivals.
    pub(super) rival_runs: Vec<Tasks>,
    /// The fan-outs that go on after their candle.
    pub(super) late_offers: Tasks,
}

impl Desk {
    /// It has no accounts until `traders` is set.
    pub fn new(store: Store, clock: Arc<dyn Clock>, agents: Agents, leases: HeldLeases) -> Desk {
        Desk {
            traders: Vec::new(),
            opened_at: clock.now(),
            rival_runs: agents.rivals.iter().map(|_| Tasks::new("a shadow planner's run")).collect(),
            store,
            clock,
            agents,
            leases,
            shadow_runs: Tasks::new("a shadow run"),
            late_offers: Tasks::new("offering a setup"),
        }
    }

    /// Withdraws the entries that the candle has spent, and then acts on the scanner's signal if it gives one. Returns
    /// what has been recorded of that signal so far.
    pub async fn on_candle(&self, scanner: &mut Scanner, candle: &Candle, mode: Mode) -> Result<Vec<Event>, DeskError> {
        let signal = self.observe(scanner, candle).await?;
        self.review_entries(MarketUpdate { scanner, candle: Some(candle) }).await?;

        let mut events = Vec::new();
        if let Some(signal) = signal.map(Arc::new) {
            let skipped = self.on_signal(&signal, mode, &mut events).await?;
            scanner.conclude(&signal, skipped, self.clock.now());
        }
        Ok(events)
    }

    /// Evaluates a signal that is everyone's, and offers it to every account. Returns why it was not traded, if that is known.
    async fn on_signal(
        &self,
        signal: &Arc<Signal>,
        mode: Mode,
        events: &mut Vec<Event>,
    ) -> Result<Option<EndReason>, StoreError> {
        let Some((evaluation, shadows)) = self.evaluate(signal, mode).await? else {
            // Another process was first, and may have entered it.
            return Ok(None);
        };
        events.extend(evaluation.events);
        let skipped = match evaluation.offer {
            Ok(offer) => self.fan_out(offer, events).await,
            Err(reason) => Ok(Some(reason)),
        };
        self.release(shadows);
        skipped
    }

    /// Takes a candle without trading on it. A flip of Bitcoin's bias still counts.
    pub async fn observe(&self, scanner: &mut Scanner, candle: &Candle) -> Result<Option<Signal>, DeskError> {
        let signal = scanner.push(candle)?;
        if let Some(to) = scanner.bitcoin_bias_flip() {
            self.raise_bias_flip(BiasFlip { to, at: candle.close_time(scanner.market().timeframe) }).await?;
        }
        Ok(signal)
    }

    /// Waits until every account has answered the signals so far. Each call to a venue has a deadline, so this ends.
    pub async fn finish_offers(&self) {
        self.late_offers.finish().await;
    }

    /// The same, and then waits for the shadow runs, which have deadlines too.
    pub async fn finish(&self) {
        self.finish_offers().await;
        self.shadow_runs.finish().await;
        if tokio::time::timeout(GRACE_FOR_RIVALS, self.finish_rival_runs()).await.is_err() {
            tracing::warn!("a shadow planner was still thinking, and its run is not recorded");
        }
    }

    /// Only stores which entries are spent, and which exit rules are due. Each account's own worker does the rest, so a
    /// slow venue holds up no candle.
    async fn review_entries(&self, update: MarketUpdate<'_>) -> Result<(), StoreError> {
        let busy = self.store.busy_accounts(Some(&update.scanner.market().id())).await?;
        let traders = self.traders.iter().filter(|trader| busy.contains(&trader.id));
        across(traders.map(|trader| (trader.venue(), trader.review_entries(update))).collect()).await;
        Ok(())
    }
}
