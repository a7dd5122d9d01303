//! From an edge to a verdict.

use lastword_gate::plan::Cause;
use rust_decimal::{
    Decimal, RoundingStrategy,
    prelude::{FromPrimitive, ToPrimitive},
};
use serde::{Deserialize, Serialize};

use super::{Edge, Family};

lastword_gate::named_by_serde!(EdgeVerdict);

/// With fewer, the rare large wins have not been seen yet.
const FEWEST_DIFFERENCES: usize = 30;
const FEWEST_FOR_AN_INTERVAL: usize = 10;
/// The outlook is searched in steps of 2%, up to a record some twenty thousand times as long.
const OUTLOOK_GROWTH: f64 = 1.02;
const OUTLOOK_STEPS: i32 = 500;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EdgeVerdict {
    Better,
    Worse,
    NotEnoughEvidence,
    /// Most runs gave no usable answer, so the results are not the agent's own.
    Failing,
}

/// How many runs an agent had, and how many of them gave no usable answer.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reliability {
    pub runs: usize,
    pub failed: usize,
}

/// The verdict on a planner, in words too.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Judgement {
    pub verdict: EdgeVerdict,
    /// Roughly how many more would settle it, if the difference so far held. `None` if there is none to go by.
    pub more_setups: Option<u64>,
    pub explanation: String,
}

impl Reliability {
    /// From each run's cause of failure, if it had one. To answer that there is no valid plan is not to fail.
    pub fn of(causes: impl IntoIterator<Item = Option<Cause>>) -> Reliability {
        let mut reliability = Reliability::default();
        for cause in causes {
            reliability.count(cause);
        }
        reliability
    }

    pub fn count(&mut self, cause: Option<Cause>) {
        self.runs += 1;
        self.failed += usize::from(cause.is_some_and(|cause| cause != Cause::NoValidPlan));
    }

    pub fn is_failing(self) -> bool {
        self.failed * 2 > self.runs
    }

    /// The verdict on an agent that was this reliable, and has this edge.
    pub fn verdict(self, edge: Option<&Edge>) -> EdgeVerdict {
        if self.is_failing() {
            return EdgeVerdict::Failing;
        }
        edge.map_or(EdgeVerdict::NotEnoughEvidence, Edge::verdict)
    }
}

impl Edge {
    /// Which side of zero the whole interval is on, once enough setups have differed. Never `Failing`.
    pub fn verdict(&self) -> EdgeVerdict {
        if self.differing < FEWEST_DIFFERENCES {
            EdgeVerdict::NotEnoughEvidence
        } else if self.low > Decimal::ZERO {
            EdgeVerdict::Better
        } else if self.high < Decimal::ZERO {
            EdgeVerdict::Worse
        } else {
            EdgeVerdict::NotEnoughEvidence
        }
    }

    /// How many more setups like these would give a verdict, to two significant figures.
    fn more_setups(&self, family: Family) -> Option<u64> {
        let mean = self.mean_r.abs().to_f64()?;
        let settles_it = |growth: &f64| {
            self.margin_after(*growth, family) < mean && self.differing as f64 * growth >= FEWEST_DIFFERENCES as f64
        };
        let growth = (1..=OUTLOOK_STEPS).map(|step| OUTLOOK_GROWTH.powi(step)).find(settles_it)?;
        let more = ((growth - 1.0) * self.pairs as f64).ceil();
        Decimal::from_f64(more)?.round_sf(2)?.to_u64()
    }

    /// Whether its interval is too wide to be worth showing.
    pub fn is_of_too_few(&self) -> bool {
        self.pairs < FEWEST_FOR_AN_INTERVAL
    }

    /// As in "+0.012 R a setup (95% interval -0.034 to +0.058)".
    pub fn in_words(&self) -> String {
        let [mean_r, low, high] = [self.mean_r, self.low, self.high]
            .map(|r| r.round_dp_with_strategy(3, RoundingStrategy::MidpointAwayFromZero));
        if self.is_of_too_few() {
            return format!("{mean_r:+} R a setup (too few for an interval)");
        }
        format!("{mean_r:+} R a setup (95% interval {low:+} to {high:+})")
    }
}

impl Judgement {
    /// `own_edge` is against the floor alone, so that the planner gets no credit for the floor's work. `family` is the
    /// one that it was made with.
    pub fn of(own_edge: Option<&Edge>, reliability: Reliability, family: Family) -> Judgement {
        let verdict = reliability.verdict(own_edge);
        if verdict == EdgeVerdict::Failing {
            let Reliability { runs, failed } = reliability;
            let explanation = format!(
                "The planner gave no usable answer in {failed} of its {runs} runs. There the baseline was traded, or \
                 nothing, so the figures say little about its judgement. Put right the cause of the failures first."
            );
            return Judgement { verdict, more_setups: None, explanation };
        }
        let Some(edge) = own_edge else {
            let explanation = "There is nothing to score. That takes planner runs on crypto setups that the Entry Agent took. \
                 Leave the service in shadow mode, replay with `--mode shadow --db run.db`, or widen any filter.";
            return Judgement { verdict, more_setups: None, explanation: explanation.into() };
        };
        let is_open = verdict == EdgeVerdict::NotEnoughEvidence;
        let more_setups = if is_open { edge.more_setups(family) } else { None };
        let outlook = match more_setups {
            Some(more) => format!(" If that held, a verdict would take roughly {more} more setups."),
            None if is_open => " There is no difference yet to go by.".into(),
            None => String::new(),
        };
        let explanation = format!(
            "Against trading just the baselines that clear the RR floor, the planner made {} over {} setups, \
             of which {} ended differently.{outlook}",
            edge.in_words(),
            edge.pairs,
            edge.differing,
        );
        Judgement { verdict, more_setups, explanation }
    }
}
