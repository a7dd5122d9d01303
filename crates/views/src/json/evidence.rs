//! The evidence report, and its verdict.

use lastword_research::evidence::EvidenceReport;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

/// `verdict` (`better`, `worse`, `not_enough_evidence` or `failing`), `more_setups`, `edge`, `own_edge`, `management`,
/// `entry_agent`, `results`, `breakdown`, `pairs` and how the planner behaved.
#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
pub struct ReportView(#[schemars(with = "Map<String, Value>")] pub EvidenceReport);

#[derive(Serialize, JsonSchema)]
pub struct VerdictView {
    pub planner: String,
    /// `better`, `worse`, `not_enough_evidence` or `failing`.
    pub verdict: String,
    pub explanation: String,
    /// The same of the Sentinel in the settings, which acts only in active mode.
    pub management: ManagementVerdict,
}

#[derive(Serialize, JsonSchema)]
pub struct ManagementVerdict {
    pub verdict: String,
    pub explanation: String,
}

impl VerdictView {
    pub fn of(planner: String, report: &EvidenceReport) -> VerdictView {
        VerdictView {
            planner,
            verdict: report.judgement.verdict.to_string(),
            explanation: report.judgement.explanation.clone(),
            management: ManagementVerdict {
                verdict: report.management.verdict.to_string(),
                explanation: report.management.explanation.clone(),
            },
        }
    }
}
