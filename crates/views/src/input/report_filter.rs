//! Which setups the evidence report covers. It is the command's options, the API's query and the page's form.

use lastword_engine::records::{TrialFilter, Viewer};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{FieldFault, read_field, read_span};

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
    /// The planner: rules, PROVIDER::MODEL, or a name in [[planners]]; by default, the latest in [planner]
    #[arg(long)]
    pub model: Option<String>,
    /// Whose signals: a source's name, or `setups` for the built-in ones
    #[arg(long)]
    pub source: Option<String>,
}

impl ReportFilter {
    pub fn parse(&self, viewer: Viewer) -> Result<TrialFilter, FieldFault> {
        let [since, until] = read_span(&self.since, &self.until)?;
        Ok(TrialFilter {
            since,
            until,
            symbol: read_field("symbol", &self.symbol, |text| text.to_uppercase().parse())?,
            timeframe: read_field("timeframe", &self.timeframe, |text| text.to_lowercase().parse())?,
            planner: self.model.as_ref().map(|model| model.trim().to_owned()),
            source: read_field("source", &self.source, str::parse)?,
            viewer,
        })
    }
}
