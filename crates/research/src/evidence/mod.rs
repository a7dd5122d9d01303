//! Do the agents earn their places? Each planner run is a trial, which later candles decide.

mod breakdown;
mod other_roles;
mod planner_stats;
mod questions;
mod report;
mod results;
mod sequence;
mod verdict;

pub use lastword_perps::trial::{Pair, Way};

pub use self::{
    breakdown::{Dimension, Group},
    other_roles::{EntryScore, ManagementScore},
    planner_stats::{Distribution, FloorEffects, PlannerStats},
    questions::{ActiveAgents, ChoicesOf, EvidenceOf, LeagueOf},
    report::{EvidenceReport, TargetFates},
    results::{RunningTotal, WayResult},
    sequence::{DailyResults, Edge, Family},
    verdict::{EdgeVerdict, Judgement, Reliability},
};
