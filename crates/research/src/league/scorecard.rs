//! One planner's results as they come in, and the row of the table that they make.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{Timestamp, civil::Date, tz::Offset};
use lastword_gate::{ids::EvaluationId, plan::Cause, run::AgentId, units::Money};
use lastword_perps::trial::{Behaviour, Pair, Way};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::evidence::{DailyResults, Edge, EdgeVerdict, Family, Reliability};

const MOST_CURVE_POINTS: usize = 200;

pub(super) struct Scorecard {
    pub id: AgentId,
    is_control: bool,
    reliability: Reliability,
    declined: usize,
    unanswered: usize,
    failures: BTreeMap<Cause, usize>,
    pub last_fault: Option<String>,
    latencies_ms: Vec<u64>,
    /// `None` once a run's price is not known.
    cost_usd: Option<Money>,
    results: BTreeMap<EvaluationId, SetupResult>,
}

#[derive(Clone, Copy)]
struct SetupResult {
    at: Timestamp,
    r: Decimal,
    gross_r: Decimal,
    floor_only_r: Decimal,
    is_open: bool,
}

/// One planner's row in a league's table.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Standing {
    /// No two in a table are the same.
    pub name: String,
    /// `rules`, a control, or `PROVIDER::MODEL`.
    pub agent: String,
    pub prompt_hash: Option<String>,
    /// Its name, agent and prompt together, as `report --model` takes them.
    pub record: String,
    pub control: bool,
    /// How many it is scored on.
    pub setups: usize,
    /// Of its runs, those whose answer the gate accepted, and those that declined to plan.
    pub valid_percent: Option<Decimal>,
    /// The runs that answered `NO_VALID_PLAN`.
    pub declined: usize,
    pub failures: BTreeMap<Cause, usize>,
    /// The latest thing to break a run off, in its provider's words.
    pub last_fault: Option<String>,
    pub total_r: Decimal,
    pub mean_r: Option<Decimal>,
    /// `mean_r`, with its interval.
    pub result: Option<Edge>,
    /// The same before fees and funding.
    pub gross: Option<Edge>,
    /// Its result less that of trading just the baselines that clear the floor.
    pub own_edge: Option<Edge>,
    pub verdict: EdgeVerdict,
    /// Setups whose plan was still open, and is marked at the last close.
    pub open: usize,
    /// Of all its runs. `None` if any had no price.
    pub cost_usd: Option<Money>,
    /// The median.
    pub latency_ms: Option<u64>,
    /// Oldest first.
    pub curve: Vec<CurvePoint>,
}

/// How a planner stood at the end of a day.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct CurvePoint {
    pub day: Date,
    pub total_r: Decimal,
    pub own_edge: Edge,
}

impl SetupResult {
    fn day(&self) -> Date {
        Offset::UTC.to_datetime(self.at).date()
    }
}

impl Scorecard {
    pub fn new(id: AgentId) -> Scorecard {
        Scorecard {
            id,
            is_control: false,
            reliability: Reliability::default(),
            declined: 0,
            unanswered: 0,
            failures: BTreeMap::new(),
            last_fault: None,
            latencies_ms: Vec::new(),
            cost_usd: Some(Money::ZERO),
            results: BTreeMap::new(),
        }
    }

    pub fn of_control(id: AgentId) -> Scorecard {
        Scorecard { is_control: true, ..Scorecard::new(id) }
    }

    pub fn add_run(&mut self, run: &Behaviour) {
        self.count(run.cause);
        self.latencies_ms.push(run.latency_ms);
    }

    /// A run that the provider broke off, and that is still to be made.
    pub fn add_unanswered(&mut self, cause: Cause) {
        self.count(Some(cause));
        self.unanswered += 1;
    }

    fn count(&mut self, cause: Option<Cause>) {
        self.reliability.count(cause);
        match cause {
            None => {}
            Some(Cause::NoValidPlan) => self.declined += 1,
            Some(cause) => *self.failures.entry(cause).or_default() += 1,
        }
    }

    pub fn add_cost(&mut self, cost: Option<Money>) {
        self.cost_usd = self.cost_usd.zip(cost).map(|(so_far, cost)| so_far + cost);
    }

    /// `way` is how it traded the pair's setup. Of several results for one setup, the best stands.
    pub fn add_result(&mut self, pair: &Pair, way: Way) {
        let Some((r, gross_r)) = pair.r(way).zip(pair.gross_r(way)) else { return };
        if self.results.get(&pair.evaluation_id).is_none_or(|earlier| r > earlier.r) {
            let result = SetupResult { at: pair.at, r, gross_r, floor_only_r: pair.floor_only_r, is_open: pair.open };
            self.results.insert(pair.evaluation_id.clone(), result);
        }
    }

    pub fn keep_only(&mut self, setups: &BTreeSet<EvaluationId>) {
        self.results.retain(|setup, _| setups.contains(setup));
    }

    pub fn unanswered(&self) -> usize {
        self.unanswered
    }

    pub fn is_failing(&self) -> bool {
        self.reliability.is_failing()
    }

    pub fn has_results(&self) -> bool {
        !self.results.is_empty()
    }

    pub fn has_result_of(&self, setup: &EvaluationId) -> bool {
        self.results.contains_key(setup)
    }

    pub fn setups(&self) -> impl Iterator<Item = &EvaluationId> {
        self.results.keys()
    }

    pub fn days(&self) -> impl Iterator<Item = Date> {
        self.results.values().map(SetupResult::day)
    }

    /// Its results less the other's, on the setups that both have.
    pub fn edge_over(&self, other: &Scorecard, family: Family) -> Option<Edge> {
        let difference = |(setup, ours): (_, &SetupResult)| Some((ours.at, ours.r - other.results.get(setup)?.r));
        Edge::of(self.results.iter().filter_map(difference), family)
    }

    pub fn standing(&self, name: String, family: Family) -> Standing {
        let results = || self.results.values();
        let result = Edge::of(results().map(|result| (result.at, result.r)), family);
        let over_the_floor =
            DailyResults::from_iter(results().map(|result| (result.at, result.r - result.floor_only_r)));
        let own_edge = over_the_floor.edge(family);
        Standing {
            name,
            agent: self.id.agent.clone(),
            prompt_hash: self.id.prompt_hash.clone(),
            record: self.id.to_string(),
            control: self.is_control,
            setups: self.results.len(),
            valid_percent: self.valid_percent(),
            declined: self.declined,
            failures: self.failures.clone(),
            last_fault: self.last_fault.clone(),
            total_r: results().map(|result| result.r).sum::<Decimal>().normalize(),
            mean_r: result.map(|result| result.mean_r),
            result,
            gross: Edge::of(results().map(|result| (result.at, result.gross_r)), family),
            own_edge,
            verdict: self.reliability.verdict(own_edge.as_ref()),
            open: results().filter(|result| result.is_open).count(),
            cost_usd: self.cost_usd,
            latency_ms: self.median_latency_ms(),
            curve: self.curve(&over_the_floor, family),
        }
    }

    /// Rounded down, so that a planner with any failure cannot show 100.
    fn valid_percent(&self) -> Option<Decimal> {
        let Reliability { runs, failed } = self.reliability;
        let percent = Decimal::from(100 * (runs - failed)).checked_div(runs.into());
        let without_runs = self.is_control.then_some(Decimal::ONE_HUNDRED);
        percent.map(|percent| percent.trunc_with_scale(1).normalize()).or(without_runs)
    }

    fn median_latency_ms(&self) -> Option<u64> {
        if self.is_control {
            return Some(0);
        }
        let mut sorted = self.latencies_ms.clone();
        sorted.sort_unstable();
        sorted.get(sorted.len() / 2).copied()
    }

    /// Thinned evenly, and always with the last day.
    fn curve(&self, over_the_floor: &DailyResults, family: Family) -> Vec<CurvePoint> {
        let mut by_day = BTreeMap::<Date, Decimal>::new();
        for result in self.results.values() {
            *by_day.entry(result.day()).or_default() += result.r;
        }
        let mut total_r = Decimal::ZERO;
        let mut points = Vec::new();
        for (day, own_edge) in over_the_floor.day_by_day(family) {
            total_r += by_day.get(&day).copied().unwrap_or_default();
            points.push(CurvePoint { day, total_r: total_r.normalize(), own_edge });
        }
        let step = points.len().div_ceil(MOST_CURVE_POINTS).max(1);
        points.into_iter().rev().step_by(step).rev().collect()
    }
}
