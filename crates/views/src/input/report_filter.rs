//! Which setups the evidence report covers. It is the command's options, the API's query and the page's form.

use lastword_engine::records::{TrialFilter, Viewer};
use lastword_gate::wrapper::clipped;
use schemars::JsonSchema;
use serde::Deserialize;

use super::time;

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
    /// The error starts with the name of the field at fault.
    pub fn parse(&self, viewer: Viewer) -> Result<TrialFilter, String> {
        Ok(TrialFilter {
            since: read("since", &self.since, time)?,
            until: read("until", &self.until, time)?,
            symbol: read("symbol", &self.symbol, |text| text.to_uppercase().parse())?,
            timeframe: read("timeframe", &self.timeframe, str::parse)?,
            planner: self.model.as_ref().map(|model| model.trim().to_owned()),
            source: read("source", &self.source, str::parse)?,
            viewer,
        })
    }
}

fn read<T, E: ToString>(
    name: &str,
    given: &Option<String>,
    parse: impl Fn(&str) -> Result<T, E>,
) -> Result<Option<T>, String> {
    let Some(text) = given else { return Ok(None) };
    parse(text.trim()).map(Some).map_err(|error| format!("{name}: {}", clipped(&error.to_string(), 200)))
}
