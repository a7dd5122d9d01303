//! What a trial has come to so far. A plan that is still open is marked at the last close.

use jiff::Timestamp;
use lastword_gate::{
    ids::{EvaluationId, Symbol},
    names::Side,
    units::{Money, Price},
};
use lastword_market::setup::Factor;
use rust_decimal::Decimal;
use serde::Serialize;

use super::{Behaviour, SentinelRecord, Trial, TrialKey, contest::Contest};
use crate::paper::PaperOrder;

/// All that a report needs of a trial.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Outcome {
    pub key: TrialKey,
    pub behaviour: Behaviour,
    pub factors: Vec<Factor>,
    /// Set if the Entry Agent took the signal.
    pub pair: Option<Pair>,
    /// Set if the pair has a `managed_r`.
    pub sentinel: Option<SentinelRecord>,
    /// What the baseline made, if the Entry Agent did not take it.
    pub rejected_r: Option<Decimal>,
}

/// One signal that the Entry Agent took, each [`Way`]. An unfilled or rejected plan is 0 R.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Pair {
    pub evaluation_id: EvaluationId,
    pub at: Timestamp,
    pub symbol: Symbol,
    pub side: Side,
    pub baseline_r: Decimal,
    pub floor_only_r: Decimal,
    pub planner_r: Decimal,
    /// `None` if management is unscored.
    pub managed_r: Option<Decimal>,
    pub gross: Gross,
    pub open: bool,
    /// It was ended at its last price, because its market is no longer watched.
    pub unwatched: bool,
}

/// A pair's results before fees and funding.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Gross {
    pub baseline_r: Decimal,
    pub floor_only_r: Decimal,
    pub planner_r: Decimal,
    pub managed_r: Option<Decimal>,
}

/// One of the ways in which each signal is scored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Way {
    Baseline,
    /// The baseline if it clears the RR floor, and otherwise no trade.
    FloorOnly,
    Planner,
    /// The planner's plan, with the Sentinel's advice taken.
    Managed,
}

impl Way {
    pub const ALL: [Way; 4] = [Way::Baseline, Way::FloorOnly, Way::Planner, Way::Managed];
}

impl Pair {
    /// After costs.
    pub fn r(&self, way: Way) -> Option<Decimal> {
        match way {
            Way::Baseline => Some(self.baseline_r),
            Way::FloorOnly => Some(self.floor_only_r),
            Way::Planner => Some(self.planner_r),
            Way::Managed => self.managed_r,
        }
    }

    pub fn gross_r(&self, way: Way) -> Option<Decimal> {
        match way {
            Way::Baseline => Some(self.gross.baseline_r),
            Way::FloorOnly => Some(self.gross.floor_only_r),
            Way::Planner => Some(self.gross.planner_r),
            Way::Managed => self.gross.managed_r,
        }
    }
}

impl Trial {
    /// `None` if the Entry Agent did not take the signal.
    pub fn pair(&self) -> Option<Pair> {
        let contest = self.contest.as_ref()?;
        let net = |paper: Option<&PaperOrder>| contest.r_of(paper, PaperOrder::pnl_at);
        let gross = |paper: Option<&PaperOrder>| contest.r_of(paper, PaperOrder::gross_at);
        let baseline = Some(&contest.baseline);
        let floor_only = baseline.filter(|_| self.behaviour.baseline_clears_floor);
        let planned = contest.planned.as_ref();
        let managed = self.sentinel().map(|_| contest.managed());
        Some(Pair {
            evaluation_id: self.key.evaluation_id.clone(),
            at: self.key.at,
            symbol: self.key.market.symbol.clone(),
            side: contest.baseline.order.bracket.side,
            baseline_r: net(baseline),
            floor_only_r: net(floor_only),
            planner_r: net(planned),
            managed_r: managed.map(net),
            gross: Gross {
                baseline_r: gross(baseline),
                floor_only_r: gross(floor_only),
                planner_r: gross(planned),
                managed_r: managed.map(gross),
            },
            open: contest.is_open(),
            unwatched: contest.is_unwatched,
        })
    }

    pub fn into_outcome(self) -> Outcome {
        Outcome {
            pair: self.pair(),
            sentinel: self.sentinel().cloned(),
            rejected_r: self.rejected.map(|contest| contest.r_of(Some(&contest.baseline), PaperOrder::pnl_at)),
            key: self.key,
            behaviour: self.behaviour,
            factors: self.factors,
        }
    }

    fn sentinel(&self) -> Option<&SentinelRecord> {
        let record = &self.contest.as_ref()?.management.as_ref()?.record;
        record.agent.is_some().then_some(record)
    }
}

impl Contest {
    fn r_of(&self, paper: Option<&PaperOrder>, result_at: fn(&PaperOrder, Price) -> Money) -> Decimal {
        paper.and_then(|paper| result_at(paper, self.last_close).per(paper.order.risk)).unwrap_or_default()
    }
}
