//! The runs that a league has still to make.

use std::collections::BTreeMap;

use async_trait::async_trait;
use lastword_gate::{ids::EvaluationId, units::Money};
use lastword_perps::trial::Trial;
use lastword_store::{Store, StoreError};

use super::{
    League, LeagueError,
    cap::Spending,
    stored_runs::{StoredRuns, cost_of},
};
use crate::replay::{Onlooker, TakenSetup};

pub struct Agenda {
    pub setups: usize,
    /// How many of the planners are models.
    pub models: usize,
    /// The answers that earlier sittings have stored.
    pub stored: usize,
    pub(super) missing: BTreeMap<EvaluationId, Vec<MissingRun>>,
    pub(super) spending: Spending,
}

pub(super) struct MissingRun {
    /// Its place among the league's planners.
    pub planner: usize,
    pub fingerprint: String,
    pub was_tried_before: bool,
}

impl Agenda {
    pub(super) async fn draw_up(league: &League, store: &Store) -> Result<Agenda, LeagueError> {
        let agenda = Agenda {
            setups: 0,
            models: league.planners.iter().filter(|planner| planner.uses_model()).count(),
            stored: 0,
            missing: BTreeMap::new(),
            spending: Spending::new(&league.planners, league.max_cost_usd),
        };
        let mut counting = Counting { league, store, agenda };
        league.replay.show_to(&mut counting).await?;
        Ok(counting.agenda)
    }

    pub fn runs_to_make(&self) -> usize {
        self.missing.values().map(Vec::len).sum()
    }

    /// By earlier sittings.
    pub fn spent_usd(&self) -> Money {
        self.spending.spent()
    }
}

struct Counting<'a> {
    league: &'a League,
    store: &'a Store,
    agenda: Agenda,
}

#[async_trait(?Send)]
impl Onlooker for Counting<'_> {
    async fn on_setup(&mut self, setup: TakenSetup<'_>) -> Result<Vec<Trial>, StoreError> {
        let agenda = &mut self.agenda;
        agenda.setups += 1;
        for (place, planner) in self.league.planners.iter().enumerate() {
            if !planner.uses_model() {
                continue;
            }
            let stored = StoredRuns::read(self.store, planner, setup.signal).await?;
            for trace in &stored.broken_off {
                agenda.spending.add_broken_off(cost_of(planner, trace));
            }
            if let Some(answer) = &stored.answer {
                agenda.spending.add_answer(place, cost_of(planner, &answer.trace));
                agenda.stored += 1;
            } else {
                let was_tried_before = !stored.broken_off.is_empty();
                let missing = MissingRun { planner: place, fingerprint: stored.fingerprint, was_tried_before };
                agenda.missing.entry(setup.signal.id().clone()).or_default().push(missing);
            }
        }
        Ok(Vec::new())
    }
}
