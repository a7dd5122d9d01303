//! The evidence report, and its verdict.

use lastword_research::evidence::EvidenceReport;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

/// `verdict` (`better`, `worse` or `not_enough_evidence`), `more_setups`, `edge`, `own_edge`, `pairs` and how
/// the planner behaved.
#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
pub struct ReportView(#[schemars(with = "Map<String, Value>")] pub EvidenceReport);

#[derive(Serialize, JsonSchema)]
pub struct VerdictView {
    pub planner: String,
    /// `better`, `worse` or `not_enough_evidence`.
    pub verdict: String,
    pub explanation: String,
}

impl VerdictView {
    pub fn of(planner: String, report: &EvidenceReport) -> VerdictView {
        VerdictView {
            planner,
            verdict: report.judgement.verdict.to_string(),
            explanation: report.judgement.explanation.clone(),
        }
    }
}
