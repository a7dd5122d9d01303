//! Puts a signal to the agents, and stores the gate's decision on it.

use std::sync::Arc;

use futures::future::OptionFuture;
use lastword_gate::names::Mode;
use lastword_market::signal::Signal;
use lastword_perps::{Evaluation, Unasked};
use lastword_store::StoreError;

use super::{Desk, rivals::RivalsTurn, shadow::HeldShadowRun};
use crate::leases::Lease;

/// The runs that decide nothing, and so wait until the accounts have answered.
#[derive(Default)]
pub(super) struct Shadows {
    main: Option<HeldShadowRun>,
    rivals: Option<RivalsTurn>,
}

impl Desk {
    /// Returns once the decision is stored, or `None` if another process had already stored one for this signal.
    pub(super) async fn evaluate(
        &self,
        signal: &Arc<Signal>,
        mode: Mode,
    ) -> Result<Option<(Evaluation, Shadows)>, StoreError> {
        let now = self.clock.now();
        if let Some(why) = Unasked::of(signal, self.opened_at, now) {
            let evaluation = Evaluation::unasked(signal, mode, why, now);
            return Ok(self.store_evaluation(&evaluation).await?.then_some((evaluation, Shadows::default())));
        }

        let mode = mode.on(signal.context.terms.venue);
        let shadow_run = (mode == Mode::Shadow).then(|| self.start_shadow_run(signal));
        let planning = OptionFuture::from((mode == Mode::Active).then(|| self.agents.plan(signal, &self.store, now)));
        let (entry, planned) = tokio::join!(self.agents.decide_entry(signal, &self.store, now), planning);

        let mut evaluation = Evaluation::of(signal, mode, &entry, planned.as_ref(), self.clock.now());
        let is_new = match self.store_evaluation(&evaluation).await {
            Err(error) if planned.is_some() => {
                tracing::warn!("setup {}: cannot store the planner run: {error}", signal.id());
                evaluation = Evaluation::without_its_run(signal, &entry, self.clock.now());
                self.store_evaluation(&evaluation).await?
            }
            stored => stored?,
        };
        if !is_new {
            return Ok(None);
        }
        let has_rivals = mode != Mode::Deterministic && !self.agents.rivals.is_empty();
        let rivals = has_rivals.then(|| RivalsTurn { signal: signal.clone(), entry: entry.clone(), asked_at: now });
        Ok(Some((evaluation, Shadows { main: shadow_run.map(|run| run.hold(entry)), rivals })))
    }

    /// Call it once the accounts have answered.
    pub(super) fn release(&self, shadows: Shadows) {
        if let Some(main) = shadows.main {
            main.release();
        }
        if let Some(turn) = shadows.rivals {
            self.start_rival_runs(turn);
        }
    }

    /// False if the signal was evaluated before.
    async fn store_evaluation(&self, evaluation: &Evaluation) -> Result<bool, StoreError> {
        let mut tx = self.store.begin().await?;
        tx.fence(&self.leases.fence(&Lease::Market(evaluation.row.market()))).await?;
        if !tx.insert_evaluation(evaluation).await? {
            return Ok(false);
        }
        tx.commit().await?;
        Ok(true)
    }
}
