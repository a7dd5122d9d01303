//! Does the planner earn active mode? Each of its runs is a trial, which later candles decide.

mod conduct;
mod edge;
mod report;
mod trial;

pub use self::{
    conduct::{Conduct, Distribution, FloorEffects},
    edge::{Edge, Judgement, Verdict},
    report::{Pair, Report, TargetFates},
    trial::Trial,
};
