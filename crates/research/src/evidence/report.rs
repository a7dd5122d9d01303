//! The trials that a filter picks, summed up.

use std::collections::BTreeMap;

use lastword_engine::service::Service;
use lastword_gate::{
    manage::{Action, TargetStatus},
    run::{AgentId, RULES_AGENT},
};
use lastword_perps::{Target, trial::Trial};
use lastword_store::{DataKind, HasStore, StoreError, TrialFilter, Viewer};
use rust_decimal::Decimal;
use serde::Serialize;

use super::{Edge, Family, Judgement, Pair, PlannerStats, Reliability, planner_stats::tally};
use crate::league::LeagueReport;

/// About a year of 50 markets.
const MOST_RUNS: u32 = 20_000;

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
    #[serde(flatten)]
    pub conduct: PlannerStats,
    pub targets: TargetFates,
    /// Oldest first.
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
    pub armed: Vec<Target>,
}

impl EvidenceReport {
    /// The record of the planner that active mode would use, and of no other.
    pub async fn of_active_planner(service: &Service, viewer: Viewer) -> Result<EvidenceReport, StoreError> {
        let planner = service.settings.planner.id().to_string();
        let mut filter = TrialFilter { viewer, ..TrialFilter::default() };
        let family = Family::of(service.store().planner_records(&filter).await?.len());
        filter.planner = Some(planner);
        EvidenceReport::of_one_record(service, &filter, family).await
    }

    /// The record of one planner, which is never mixed with that of another model or prompt: the latest that goes by
    /// the filter's name, or with no name the latest of `[planner]`.
    pub async fn read(database: &dyn HasStore, filter: &TrialFilter) -> Result<EvidenceReport, StoreError> {
        let records = database.store().planner_records(&TrialFilter { planner: None, ..filter.clone() }).await?;
        let planner = chosen_record(&records, filter.planner.as_deref()).map(AgentId::to_string);
        let one_record = TrialFilter { planner: planner.or(filter.planner.clone()), ..filter.clone() };
        let report = EvidenceReport::of_one_record(database, &one_record, Family::of(records.len())).await?;
        Ok(EvidenceReport { league: LeagueReport::read(database, filter).await?, ..report })
    }

    async fn of_one_record(
        database: &dyn HasStore,
        filter: &TrialFilter,
        family: Family,
    ) -> Result<EvidenceReport, StoreError> {
        let store = database.store();
        let data = store.purpose();
        store
            .sum_up_trials(filter, MOST_RUNS, move |trials, armed| EvidenceReport::of(data, trials, armed, family))
            .await
    }

    /// `trials` are oldest first.
    pub fn of(data: DataKind, trials: &[Trial], mut armed: Vec<Target>, family: Family) -> EvidenceReport {
        armed.retain(|target| target.landmark.price().is_some());
        let (pairs, planners) = (
            Vec::from_iter(trials.iter().filter_map(Trial::pair)),
            tally(trials.iter().map(|trial| trial.key.planner.clone())),
        );
        let edge_over = |other: fn(&Pair) -> Decimal| {
            Edge::of(pairs.iter().map(|pair| (pair.at, pair.planner_r - other(pair))), family)
        };
        let (edge, own_edge) = (edge_over(|pair| pair.baseline_r), edge_over(|pair| pair.floor_only_r));
        let possibly_seen_in_training = data == DataKind::Replayed
            && trials.iter().any(|trial| trial.key.planner != RULES_AGENT && !trial.behaviour.was_blind);
        let reliability = Reliability::of(trials.iter().map(|trial| trial.behaviour.cause));
        let open = pairs.iter().filter(|pair| pair.open).count();
        let notes = [
            (
                data == DataKind::Simulated,
                "SIMULATED: these prices are a seeded random walk, and say nothing about any market.".into(),
            ),
            (
                possibly_seen_in_training,
                "POSSIBLY SEEN IN TRAINING: the model may know this history, so this is no evidence of skill.".into(),
            ),
            (planners.contains_key(RULES_AGENT), "The rules planner is a built-in heuristic, and not AI.".into()),
            (open > 0, format!("Setups with a plan still open, marked at the last close: {open}.")),
            (
                trials.len() == MOST_RUNS as usize,
                format!("Only the latest {MOST_RUNS} runs are counted; filter by period for earlier ones."),
            ),
        ];
        let triggered = armed.iter().filter(|target| target.status == TargetStatus::Triggered);
        EvidenceReport {
            data,
            runs: trials.len(),
            planners,
            judgement: Judgement::of(own_edge.as_ref(), reliability, family),
            possibly_seen_in_training,
            notes: notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect(),
            edge,
            own_edge,
            conduct: PlannerStats::of(&Vec::from_iter(trials.iter().map(|trial| &trial.behaviour))),
            targets: TargetFates {
                statuses: tally(armed.iter().map(|target| target.status)),
                advice: tally(triggered.filter_map(|target| Some(target.result?.action()))),
                failures: armed.iter().filter(|target| target.status == TargetStatus::Error).count(),
                armed,
            },
            pairs,
            league: None,
        }
    }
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
