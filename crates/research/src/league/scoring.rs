//! Follows every planner's plans through the history, and sums them up.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use lastword_agents::Agent;
use lastword_engine::settings::CONTROLS;
use lastword_gate::{ids::EvaluationId, plan::Cause, run::AgentId};
use lastword_market::signal::Signal;
use lastword_perps::{
    Planned,
    trial::{Trial, Way},
};
use lastword_store::{Store, StoreError};

use super::{
    League, LeagueError, LeagueReport,
    controls::{self, BASELINE, HINDSIGHT},
    scorecard::Scorecard,
    stored_runs::{StoredRuns, cost_of},
};
use crate::replay::{Onlooker, ReplayReport, TakenSetup, judge_again};

pub(super) struct Scoring<'a> {
    league: &'a League,
    store: &'a Store,
    /// By the planner that a trial names.
    cards: BTreeMap<String, Scorecard>,
    setups: BTreeSet<EvaluationId>,
    /// Of the runs that have no answer, how many were never made.
    unasked: usize,
}

impl<'a> Scoring<'a> {
    pub fn new(league: &'a League, store: &'a Store) -> Scoring<'a> {
        let mut cards = BTreeMap::new();
        for control in CONTROLS {
            cards.insert(control.to_owned(), Scorecard::of_control(AgentId::read(control)));
        }
        for planner in &league.planners {
            cards.insert(planner.id().to_string(), Scorecard::new(planner.id()));
        }
        Scoring { league, store, cards, setups: BTreeSet::new(), unasked: 0 }
    }

    pub fn into_report(self, replayed: &ReplayReport) -> Result<LeagueReport, LeagueError> {
        if self.setups.is_empty() {
            return Err(LeagueError::NoSetups);
        }
        let mut cards = Vec::from_iter(self.cards.into_values());
        let missing_runs = self.unasked + cards.iter().map(Scorecard::unanswered).sum::<usize>();

        // Means compare only over the same setups. A planner that is failing, or has not begun, holds nobody back.
        let mut shared = self.setups.clone();
        for card in cards.iter().filter(|card| card.has_results() && !card.is_failing()) {
            shared.retain(|setup| card.has_result_of(setup));
        }
        for card in &mut cards {
            card.keep_only(&shared);
        }

        let replay = &self.league.replay;
        let mut report = LeagueReport::of(replay.data, &cards);
        report.missing_runs = missing_runs;
        report.possibly_seen_in_training = self.league.planners.iter().any(|it| it.uses_model() && !it.is_blind());
        report.note_on_replay(replay, self.setups.len());
        if let Some(signals) = &replayed.summary.signals {
            report.note_on_signals(signals, self.setups.len());
        }
        Ok(report)
    }

    /// `None` if the planner is a model whose answer is not stored.
    async fn plan_of(&mut self, planner: &Agent, signal: &Signal) -> Result<Option<Planned>, StoreError> {
        if !planner.uses_model() {
            let (verdict, run) = planner.plan(signal, signal.context.terms.as_of).await;
            return Ok(Some(Planned { verdict, run }));
        }
        let stored = StoredRuns::read(self.store, planner, signal).await?;
        let Some(card) = self.cards.get_mut(&planner.id().to_string()) else { return Ok(None) };
        for trace in stored.traces() {
            card.add_cost(cost_of(planner, trace));
        }
        let last_try = stored.answer.as_ref().map(|run| &run.trace).or(stored.broken_off.last());
        let fault = last_try.and_then(|trace| trace.fault.as_ref());
        if let Some(fault) = fault {
            card.last_fault = Some(fault.message.clone());
        }
        match (&stored.answer, last_try) {
            (Some(_), _) => {}
            (None, Some(_)) => card.add_unanswered(fault.map_or(Cause::Unavailable, |fault| fault.cause)),
            (None, None) => self.unasked += 1,
        }
        Ok(stored.answer.map(|run| judge_again(run, &signal.context.terms)))
    }
}

#[async_trait(?Send)]
impl Onlooker for Scoring<'_> {
    async fn on_setup(&mut self, setup: TakenSetup<'_>) -> Result<Vec<Trial>, StoreError> {
        self.setups.insert(setup.signal.id().clone());
        let mut plans = controls::plans(setup).await;
        for planner in &self.league.planners {
            plans.extend(self.plan_of(planner, setup.signal).await?);
        }
        Ok(plans.iter().map(|planned| Trial::new(setup.signal, setup.entry, planned)).collect())
    }

    fn on_result(&mut self, trial: &Trial) {
        let Some(card) = self.cards.get_mut(&trial.key.planner) else { return };
        let Some(pair) = trial.pair() else { return };
        match trial.key.planner.as_str() {
            BASELINE => card.add_result(&pair, Way::Baseline),
            HINDSIGHT => card.add_result(&pair, Way::Planner),
            _ => {
                card.add_result(&pair, Way::Planner);
                card.add_run(&trial.behaviour);
            }
        }
    }
}
