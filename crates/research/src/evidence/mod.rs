//! Does the planner earn active mode? Each of its runs is a trial, which later candles decide.

mod edge;
mod planner_stats;
mod report;

pub use lastword_perps::trial::Pair;

pub use self::{
    edge::{Edge, EdgeVerdict, Judgement},
    planner_stats::{Distribution, FloorEffects, PlannerStats},
    report::{EvidenceReport, TargetFates},
};
