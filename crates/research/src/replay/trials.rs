//! A replay's open trials. They are followed in memory and stored at the end, so that a quiet candle costs no query.

use lastword_engine::evidence::Trial;
use lastword_gate::names::Mode;
use lastword_market::setup::Scanner;
use lastword_perps::{Event, Happened};
use lastword_store::{Store, StoreError};

pub(super) struct Trials {
    /// For each market.
    open: Vec<Vec<Trial>>,
    ended: Vec<Trial>,
}

impl Trials {
    pub fn new(markets: usize) -> Trials {
        Trials { open: vec![Vec::new(); markets], ended: Vec::new() }
    }

    /// Call it after each candle, with the events that the candle led to.
    pub async fn follow(
        &mut self,
        market: usize,
        scanner: &Scanner,
        events: &[Event],
        store: &Store,
    ) -> Result<(), StoreError> {
        let open = &mut self.open[market];
        open.iter_mut().for_each(|trial| trial.follow(scanner));
        self.ended.extend(open.extract_if(.., |trial| !trial.is_open()));
        for Event { evaluation, what, .. } in events {
            if matches!(what, Happened::PlanResolved { mode: Mode::Active, .. } | Happened::ShadowFinished(_)) {
                open.extend(store.open_trial(evaluation).await?);
            }
        }
        Ok(())
    }

    pub async fn save(mut self, store: &Store) -> Result<(), StoreError> {
        self.ended.extend(self.open.into_iter().flatten());
        Trial::save_all(&self.ended, store).await
    }
}
