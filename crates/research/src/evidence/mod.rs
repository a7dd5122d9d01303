//! Does the planner earn active mode? Each of its runs is a trial, which later candles decide.

mod planner_stats;
mod report;
mod sequence;
mod verdict;

pub use lastword_perps::trial::Pair;

pub use self::{
    planner_stats::{Distribution, FloorEffects, PlannerStats},
    report::{EvidenceReport, TargetFates},
    sequence::{DailyResults, Edge, Family},
    verdict::{EdgeVerdict, Judgement, Reliability},
};
