//! Keeps the open trials up to date with their markets, and with what the Sentinel says.

use lastword_gate::ids::MarketId;
use lastword_market::setup::Scanner;
use lastword_perps::{BiasFlip, Target, trial::Trial};
use lastword_store::{Store, StoreError};

use super::{Agents, Desk};
use crate::{leases::Lease, readings::LastBiasFlip};

/// What a trial needs to know besides its market's candles.
#[derive(Clone, Copy)]
pub struct TrialNews<'a> {
    pub bias_flip: Option<BiasFlip>,
    /// The real targets of its signal. Only a Sentinel that is a model needs them.
    pub targets: &'a [Target],
}

impl Agents {
    /// Plays a trial the candles that it has not seen, and then the Sentinel's part. It asks no model.
    pub async fn follow_trial(&self, trial: &mut Trial, scanner: &Scanner, news: TrialNews<'_>) {
        trial.follow(scanner);
        let sentinel = &self.sentinel;
        if !trial.put_under(&sentinel.id().to_string(), sentinel.uses_model()) {
            return;
        }
        if sentinel.uses_model() {
            return trial.hear(news.targets, scanner);
        }
        while let Some(review) = trial.next_review(scanner, news.bias_flip) {
            let run = Box::pin(sentinel.reassess(&review, review.context.situation.as_of)).await;
            trial.take_advice(run.failure.is_none().then_some(run.advice), scanner);
        }
    }
}

impl Desk {
    /// Call it after each candle, with the open trials of the scanner's market.
    pub async fn follow_trials(&self, trials: &mut [Trial], scanner: &Scanner) -> Result<(), StoreError> {
        let is_behind = |trial: &&mut Trial| trial.is_open() && trial.followed_until() < scanner.last_close();
        for trial in trials.iter_mut().filter(is_behind) {
            let bias_flip = self.store.reading(LastBiasFlip::SUBJECT).await?.map(|LastBiasFlip(flip)| flip);
            let mut targets = Vec::new();
            if self.agents.sentinel.uses_model() {
                targets = self.store.targets(&trial.key.evaluation_id).await?;
            }
            self.agents.follow_trial(trial, scanner, TrialNews { bias_flip, targets: &targets }).await;
        }
        Ok(())
    }
}

/// Ends the open trials of each market that is neither `watched` here nor held by another node.
pub async fn end_unwatched_trials(store: &Store, watched: &[MarketId]) -> Result<(), StoreError> {
    for market in store.markets_with_open_trials().await? {
        if watched.contains(&market) || store.lease(&Lease::Market(market.clone()).to_string()).await?.is_some() {
            continue;
        }
        let mut trials = store.open_trials(&market).await?;
        trials.iter_mut().for_each(Trial::end_unwatched);
        store.save_trials(&trials).await?;
    }
    Ok(())
}
