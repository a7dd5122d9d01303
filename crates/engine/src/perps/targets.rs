//! Management targets: a touch is claimed once, the Global Sentinel looks again, and each account takes its advice.

use jiff::{SignedDuration, Timestamp};
use lastword_gate::{
    ids::{PlannerRunId, TargetId},
    manage::{Landmark, TargetStatus},
    names::Side,
    units::Price,
};
use lastword_market::{
    Candle,
    setup::{Scanner, Touch},
};
use lastword_perps::{Event, Happened, Target, Watched, position::PendingAdvice};
use lastword_store::{Store, StoreError};

use super::{Desk, across};
use crate::{leases::Lease, outage::outlasting_outages};

/// A target is armed just before its run's orders are stored, so for a while it can rightly have none.
const FAN_OUT_GRACE: SignedDuration = SignedDuration::from_mins(5);

impl Desk {
    /// `candles` are those since the last look, so that a touch between two looks counts. `price` is the latest.
    pub async fn manage(
        &self,
        scanner: &Scanner,
        targets: &[Watched],
        candles: &[Candle],
        price: Price,
    ) -> Result<Vec<Event>, StoreError> {
        let mut events = Vec::new();
        for Watched { target, side, open_since, is_in_play } in targets {
            if let Some(since) = open_since {
                let extremes =
                    candles.iter().filter(|candle| candle.open_time >= *since).map(|candle| candle.best(*side));
                let best = extremes.fold(price, |best, next| if side.is_ahead(next, best) { next } else { best });
                if target.landmark.is_reached(*side, best) {
                    let fired = if target.landmark.price().is_some() { best } else { price };
                    Box::pin(self.fire(scanner, target, (fired, price), &mut events)).await?;
                }
            } else if !is_in_play && self.clock.now().duration_since(target.created_at) >= FAN_OUT_GRACE {
                let why = "its run has no entry or position left";
                events.extend(end(&self.store, target, TargetStatus::Cancelled, why, self.clock.now()).await?);
            }
        }
        Ok(events)
    }

    async fn fire(
        &self,
        scanner: &Scanner,
        target: &Target,
        (fired_price, price): (Price, Price),
        events: &mut Vec<Event>,
    ) -> Result<(), StoreError> {
        let (evaluation, landmark) = (&target.evaluation_id, target.landmark.clone());
        let positions = self.store.open_positions_of(evaluation).await?;
        let brackets = positions.iter().map(|live| live.held().bracket);
        let loosest =
            brackets.reduce(|one, other| if one.side.is_behind(other.stop_loss, one.stop_loss) { other } else { one });
        let Some((position, first)) = loosest.zip(positions.first()) else { return Ok(()) };
        let touch = Touch {
            event: landmark.event_name(),
            fired_price,
            venue: scanner.market().venue,
            poi: first.origin.poi.clone(),
            planner_run_id: landmark.price().map(|_| PlannerRunId::of(evaluation)),
            landmark,
        };
        let mut tx = self.store.begin().await?;
        if !tx.claim_target(&target.id, self.leases.node(), fired_price, self.clock.now()).await? {
            return Ok(());
        }
        let fired = [self.event(evaluation, Happened::TargetFired(touch.clone().into()))];
        tx.append(&fired)?;
        tx.commit().await?;
        events.extend(fired);

        let review = scanner.review(evaluation.clone(), touch, position, price, self.clock.now());
        let run = self.agents.reassess(evaluation, &review, &self.store, self.clock.now()).await;
        let (advice, error) = (run.advice, run.failure.is_some().then(|| run.reason.clone()));
        let reassessed = [self.event(evaluation, Happened::Reassessed(run.into()))];
        let store_result = || async {
            let mut tx = self.store.begin().await?;
            if !tx.set_target_result(&target.id, advice).await? {
                return Ok(false);
            }
            tx.append(&reassessed)?;
            tx.commit().await.map(|()| true)
        };
        // Advice that comes after the target was given up for dead is stale.
        if !outlasting_outages::<_, StoreError, _>(&*self.clock, store_result).await? {
            return Ok(());
        }
        events.extend(reassessed);

        if error.is_none() {
            let positions = outlasting_outages(&*self.clock, || self.store.open_positions_of(evaluation)).await?;
            let steps = positions.into_iter().filter_map(|live| {
                let trader = self.traders.iter().find(|trader| trader.id == live.order.account)?;
                Some((trader.venue(), trader.take_advice(live, PendingAdvice { target: target.id.clone(), advice })))
            });
            events.extend(across(steps.collect()).await.concat());
        }
        let status = if error.is_some() { TargetStatus::Error } else { TargetStatus::Triggered };
        let mut tx = self.store.begin().await?;
        tx.end_target(&target.id, status, error.as_deref(), self.clock.now()).await?;
        tx.commit().await
    }

    /// Each run with an open crypto position gets a target, for its own market's poller to fire. The id comes from the
    /// time of the flip, so two Bitcoin feeds raise it once.
    pub(super) async fn raise_bias_flip(&self, to: Side, at: Timestamp) -> Result<Vec<Event>, StoreError> {
        let (held, mut events) = (self.store.setups_held(at).await?, Vec::new());
        let mut tx = self.store.begin().await?;
        for (evaluation, market) in held.iter().filter(|(_, market)| market.venue.capabilities().follows_bitcoin) {
            let id = TargetId::of(evaluation, &format!("bias-{}", at.strftime("%Y%m%d")));
            if tx
                .add_target(
                    (&id, evaluation, market),
                    TargetStatus::Active,
                    &Landmark::BiasFlip { to },
                    self.clock.now(),
                )
                .await?
            {
                events.push(self.event(evaluation, Happened::BiasFlipped { to }));
            }
        }
        tx.append(&events)?;
        tx.commit().await?;
        Ok(events)
    }
}

/// A target whose claimant has died, or has had it for over `longest`, ends as an error and never fires again.
pub async fn end_abandoned_targets(store: &Store, longest: SignedDuration, now: Timestamp) -> Result<(), StoreError> {
    for target in store.targets_in_process().await? {
        let is_alive = match &target.claimed_by {
            Some(node) => store.lease(&Lease::Node(node.clone()).to_string()).await?.is_some(),
            None => true,
        };
        if !is_alive || target.fired_at.is_some_and(|fired| now.duration_since(fired) > longest) {
            let why = "the process that claimed it stopped before it had finished";
            tracing::error!("target {}: {why}", target.id);
            end(store, &target, TargetStatus::Error, why, now).await?;
        }
    }
    Ok(())
}

async fn end(
    store: &Store,
    target: &Target,
    status: TargetStatus,
    why: &str,
    at: Timestamp,
) -> Result<Option<Event>, StoreError> {
    let mut tx = store.begin().await?;
    if !tx.end_target(&target.id, status, Some(why).filter(|_| status == TargetStatus::Error), at).await? {
        return Ok(None);
    }
    let what = Happened::TargetEnded { target: target.id.clone(), status, reason: why.into() };
    let event = Event { evaluation: target.evaluation_id.clone(), at, account: None, what };
    tx.append(std::slice::from_ref(&event))?;
    tx.commit().await?;
    Ok(Some(event))
}
