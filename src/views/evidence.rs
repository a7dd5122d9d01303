use lastword_gate::wrapper::clipped;
use lastword_research::evidence::EvidenceReport;
use lastword_store::TrialFilter;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::typed;

// The command's options, the API's query and the page's form.
#[derive(clap::Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReportFilter {
    /// Only setups from this date or time on, in UTC unless it has an offset
    #[arg(long, value_name = "WHEN")]
    pub since: Option<String>,
    /// Only setups before this one
    #[arg(long, value_name = "WHEN")]
    pub until: Option<String>,
    /// Such as ETHUSDT
    #[arg(long)]
    pub symbol: Option<String>,
    /// Such as 15m
    #[arg(long)]
    pub timeframe: Option<String>,
    /// The planner: rules, or PROVIDER::MODEL
    #[arg(long)]
    pub model: Option<String>,
}

/// `verdict` (`better`, `worse` or `not_enough_evidence`), `more_setups`, `edge`, `own_edge`, `pairs` and how the planner behaved.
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

impl ReportFilter {
    pub fn parse(&self) -> Result<TrialFilter, String> {
        fn read<T, E: ToString>(
            name: &str,
            text: &Option<String>,
            parse: impl Fn(&str) -> Result<T, E>,
        ) -> Result<Option<T>, String> {
            text.as_deref()
                .map(|text| parse(text.trim()).map_err(|error| format!("{name}: {}", clipped(&error.to_string(), 200))))
                .transpose()
        }
        Ok(TrialFilter {
            since: read("since", &self.since, typed::time)?,
            until: read("until", &self.until, typed::time)?,
            symbol: read("symbol", &self.symbol, |text| text.to_uppercase().parse())?,
            timeframe: read("timeframe", &self.timeframe, str::parse)?,
            planner: self.model.as_ref().map(|model| model.trim().to_owned()),
        })
    }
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
