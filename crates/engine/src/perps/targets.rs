//! Management targets: a touch is claimed once, the Global Sentinel looks again, and each account takes its advice.

use jiff::{SignedDuration, Timestamp};
use lastword_gate::{manage::TargetStatus, names::Venue, units::Price};
use lastword_market::{Candle, setup::Scanner};
use lastword_perps::{BiasFlip, Due, Event, Firing, Target, Watched};
use lastword_store::{Store, StoreError};

use super::{Desk, tasks::across};
use crate::{leases::Lease, outage::outlasting_outages, readings::LastBiasFlip};

impl Desk {
    /// Fires or cancels each target that is due. `candles` are those since the last look, and `price` is the latest.
    pub async fn manage(
        &self,
        scanner: &Scanner,
        targets: &[Watched],
        candles: &[Candle],
        price: Price,
    ) -> Result<(), StoreError> {
        for watched in targets {
            let mut target = watched.target.clone();
            match watched.due(candles, price, self.clock.now()) {
                Some(Due::Fire(fired_price)) => {
                    let positions = self.store.open_positions_of(&target.evaluation_id).await?;
                    if let Some(firing) = target.fire(fired_price, &positions, scanner, price, self.clock.now()) {
                        Box::pin(self.see_through(firing)).await?;
                    }
                }
                Some(Due::Cancel) => {
                    let event = target.cancel(self.clock.now());
                    store_step(&self.store, &target, TargetStatus::Active, &[event]).await?;
                }
                None => {}
            }
        }
        Ok(())
    }

    /// Arms a target for each signal with an open crypto position. Its own market's poller fires it.
    pub(super) async fn raise_bias_flip(&self, flip: BiasFlip) -> Result<(), StoreError> {
        let orders = self.store.filled_orders().await?;
        let mut tx = self.store.begin().await?;
        // A market of the paper venue is a candle file's. It stands still, and has no poller.
        for live in orders.iter().filter(|live| live.origin.market.venue != Venue::Paper) {
            if let Some((target, event)) = Target::of_bias_flip(live, flip, self.clock.now())
                && tx.insert_target(&target).await?
            {
                tx.append(&[event])?;
            }
        }
        tx.commit().await?;
        self.store.put_reading(LastBiasFlip::SUBJECT, &LastBiasFlip(flip)).await
    }

    async fn see_through(&self, Firing { mut target, review, event }: Firing) -> Result<(), StoreError> {
        let Desk { store, clock, .. } = self;
        target.claimed_by = Some(self.leases.node().clone());
        if !store_step(store, &target, TargetStatus::Active, &[event]).await? {
            // Another poller was first.
            return Ok(());
        }

        let run = self.agents.reassess(&review, store, clock.now()).await;
        let reassessed = [target.reassess(run, clock.now())];
        let store_result = || store_step(store, &target, TargetStatus::Processing, &reassessed);
        if !outlasting_outages(&**clock, store_result).await? {
            // The target was given up for dead meanwhile, so the advice is stale.
            return Ok(());
        }

        if let Some(advice) = target.advice() {
            let positions = outlasting_outages(&**clock, || store.open_positions_of(&target.evaluation_id)).await?;
            let steps = positions.iter().filter_map(|live| {
                let trader = self.traders.iter().find(|trader| trader.id == live.order.account)?;
                Some((trader.venue(), trader.take_advice(live, &advice)))
            });
            across(steps.collect()).await;
        }
        target.finish(clock.now());
        store_step(store, &target, TargetStatus::Processing, &[]).await?;
        Ok(())
    }
}

/// A target whose claimant has died, or has had it for over `longest`, ends as an error and never fires again.
pub async fn end_abandoned_targets(store: &Store, longest: SignedDuration, now: Timestamp) -> Result<(), StoreError> {
    for mut target in store.targets_in_process().await? {
        let is_alive = match &target.claimed_by {
            Some(node) => store.lease(&Lease::Node(node.clone()).to_string()).await?.is_some(),
            None => true,
        };
        if !is_alive || target.fired_at.is_some_and(|fired| now.duration_since(fired) > longest) {
            let event = target.abandon(now);
            tracing::error!("target {}: {}", target.id, target.error.as_deref().unwrap_or_default());
            store_step(store, &target, TargetStatus::Processing, &[event]).await?;
        }
    }
    Ok(())
}

/// Stores a step of a target's life with its audit records. False if another process has moved it on from `from`.
async fn store_step(store: &Store, target: &Target, from: TargetStatus, events: &[Event]) -> Result<bool, StoreError> {
    let mut tx = store.begin().await?;
    if !tx.update_target(target, from).await? {
        return Ok(false);
    }
    tx.append(events)?;
    tx.commit().await?;
    Ok(true)
}
