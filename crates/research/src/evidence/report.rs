//! The trials that a filter picks, summed up.

use std::{collections::BTreeMap, sync::Arc};

use lastword_engine::service::Service;
use lastword_gate::{
    manage::{Action, TargetStatus},
    run::{AgentId, RULES_AGENT},
};
use lastword_perps::{
    Target,
    trial::{Outcome, Trial},
};
use lastword_store::{DataKind, HasStore, StoreError, TrialFilter, Viewer};
use serde::Serialize;

use super::{
    ActiveAgents, Edge, EntryScore, Family, Group, Judgement, ManagementScore, Pair, PlannerStats, Reliability,
    RunningTotal, Way, WayResult, breakdown,
    other_roles::keep_one_sentinel,
    planner_stats::tally,
    results::{curve, difference},
};
use crate::league::LeagueReport;

/// It bounds the two lists. Every figure counts all runs.
const MOST_LISTED: usize = 20_000;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct EvidenceReport {
    pub data: DataKind,
    pub runs: usize,
    pub planners: BTreeMap<String, usize>,
    #[serde(flatten)]
    pub judgement: Judgement,
    /// A model was replayed on history, which it may have been trained on.
    pub possibly_seen_in_training: bool,
    /// What a reader must know before believing the figures.
    pub notes: Vec<String>,
    /// The planner less the baseline.
    pub edge: Option<Edge>,
    /// The planner less the floor alone.
    pub own_edge: Option<Edge>,
    pub management: ManagementScore,
    pub entry_agent: Option<EntryScore>,
    pub results: BTreeMap<Way, WayResult>,
    pub breakdown: Vec<Group>,
    #[serde(skip)]
    pub curve: Vec<RunningTotal>,
    #[serde(flatten)]
    pub conduct: PlannerStats,
    pub targets: TargetFates,
    /// The latest, oldest first.
    pub pairs: Vec<Pair>,
    /// Every planner side by side, if there are several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub league: Option<LeagueReport>,
}

/// Only active mode arms any.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct TargetFates {
    pub statuses: BTreeMap<TargetStatus, usize>,
    /// What the Sentinel said of those that fired.
    pub advice: BTreeMap<Action, usize>,
    /// How many fired, and got no usable answer.
    pub failures: usize,
    /// The latest, oldest first.
    pub armed: Vec<Target>,
}

impl EvidenceReport {
    /// The records of the planner and the Sentinel that active mode would use, and of no others.
    pub async fn of_active_planner(service: &Service, viewer: Viewer) -> Result<Arc<EvidenceReport>, StoreError> {
        service.current_answer(ActiveAgents::of(service, viewer)).await
    }

    /// The record of one planner, which is never mixed with that of another model or prompt: the latest that goes by
    /// the filter's name, or with no name the latest of `[planner]`.
    pub async fn read(database: &dyn HasStore, filter: &TrialFilter) -> Result<EvidenceReport, StoreError> {
        let records = database.store().planner_records(&TrialFilter { planner: None, ..filter.clone() }).await?;
        let planner = chosen_record(&records, filter.planner.as_deref()).map(AgentId::to_string);
        let one_record = TrialFilter { planner: planner.or(filter.planner.clone()), ..filter.clone() };
        let report = EvidenceReport::of_one_record(database, &one_record, None, Family::of(records.len())).await?;
        Ok(EvidenceReport { league: LeagueReport::read(database, filter).await?, ..report })
    }

    pub(super) async fn of_one_record(
        database: &dyn HasStore,
        filter: &TrialFilter,
        sentinel: Option<AgentId>,
        family: Family,
    ) -> Result<EvidenceReport, StoreError> {
        let store = database.store();
        let data = store.purpose();
        let sum_up = move |mut outcomes: Vec<Outcome>, armed| {
            keep_one_sentinel(&mut outcomes, sentinel.as_ref());
            EvidenceReport::of(data, &outcomes, armed, family)
        };
        store.sum_up_trials(filter, Trial::into_outcome, sum_up).await
    }

    /// `outcomes` are oldest first.
    fn of(data: DataKind, outcomes: &[Outcome], armed: Vec<Target>, family: Family) -> EvidenceReport {
        let pairs = Vec::from_iter(outcomes.iter().filter_map(|outcome| outcome.pair.as_ref()));
        let runs = Vec::from_iter(outcomes.iter().map(|outcome| &outcome.behaviour));
        let own_edge = difference(Way::Planner, Way::FloorOnly, &pairs, family);
        let has_seen = |outcome: &Outcome| {
            let mut agents = outcome.behaviour.entry_agent.iter().chain([&outcome.key.planner]);
            !outcome.behaviour.was_blind && agents.any(|agent| !is_rules(agent))
        };
        let mut report = EvidenceReport {
            data,
            runs: runs.len(),
            planners: tally(outcomes.iter().map(|outcome| outcome.key.planner.clone())),
            judgement: Judgement::of(own_edge.as_ref(), Reliability::of(runs.iter().map(|run| run.cause)), family),
            possibly_seen_in_training: data == DataKind::Replayed && outcomes.iter().any(has_seen),
            notes: Vec::new(),
            edge: difference(Way::Planner, Way::Baseline, &pairs, family),
            own_edge,
            management: ManagementScore::of(outcomes, &pairs, family),
            entry_agent: EntryScore::of(outcomes),
            results: Way::ALL.into_iter().filter_map(|way| Some((way, WayResult::of(way, &pairs)?))).collect(),
            breakdown: breakdown::groups(outcomes),
            curve: curve(&pairs),
            conduct: PlannerStats::of(&runs),
            targets: TargetFates::of(armed),
            pairs: latest(&pairs).iter().copied().cloned().collect(),
            league: None,
        };
        report.notes = report.notes_on(&pairs);
        report
    }

    fn notes_on(&self, pairs: &[&Pair]) -> Vec<String> {
        let open = pairs.iter().filter(|pair| pair.open).count();
        let unwatched = pairs.iter().filter(|pair| pair.unwatched).count();
        let mut notes = Vec::new();
        let mut note_if = |applies: bool, note: &str| notes.extend(applies.then(|| note.to_owned()));
        note_if(
            self.data == DataKind::Simulated,
            "SIMULATED: these prices are a seeded random walk, and say nothing about any market.",
        );
        note_if(
            self.possibly_seen_in_training,
            "POSSIBLY SEEN IN TRAINING: the model may know this history, so this is no evidence of skill.",
        );
        let agents = [self.management.sentinel.as_ref(), self.entry_agent.as_ref().map(|entry| &entry.agent)];
        note_if(
            self.planners.keys().chain(agents.into_iter().flatten()).any(|agent| is_rules(agent)),
            "`rules` is a built-in heuristic, and not AI.",
        );
        note_if(open > 0, &format!("Setups with a plan still open, marked at the last close: {open}."));
        note_if(
            unwatched > 0,
            &format!("Setups ended at their last price, because their market is no longer watched: {unwatched}."),
        );
        note_if(
            pairs.len() > self.pairs.len(),
            &format!("Every setup is counted, and the latest {MOST_LISTED} are listed."),
        );
        notes
    }
}

impl TargetFates {
    /// Bias flips are left out, since no planner armed them.
    fn of(mut armed: Vec<Target>) -> TargetFates {
        armed.retain(|target| target.landmark.price().is_some());
        let triggered = armed.iter().filter(|target| target.status == TargetStatus::Triggered);
        TargetFates {
            statuses: tally(armed.iter().map(|target| target.status)),
            advice: tally(triggered.filter_map(|target| Some(target.result?.action()))),
            failures: armed.iter().filter(|target| target.status == TargetStatus::Error).count(),
            armed: latest(&armed).to_vec(),
        }
    }
}

fn latest<T>(oldest_first: &[T]) -> &[T] {
    &oldest_first[oldest_first.len().saturating_sub(MOST_LISTED)..]
}

fn is_rules(record: &str) -> bool {
    AgentId::read(record).agent == RULES_AGENT
}

/// `records` are latest first.
fn chosen_record<'a>(records: &'a [AgentId], asked_for: Option<&str>) -> Option<&'a AgentId> {
    match asked_for {
        None => records.iter().find(|record| record.name.is_none()).or(records.first()),
        Some(name) => {
            let exact = records.iter().find(|record| record.to_string() == name);
            exact.or_else(|| records.iter().find(|record| record.label() == name))
        }
    }
}
