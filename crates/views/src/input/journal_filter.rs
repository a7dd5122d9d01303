//! Which trades the journal covers. It is the command's options, the API's query and the page's form.

use std::num::NonZeroUsize;

use lastword_engine::journal::JournalFilter;
use lastword_gate::ids::AccountId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FieldFault, read_field, read_span};

#[derive(Clone, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JournalQuery {
    /// By default, the account that closed a trade last
    #[arg(long, value_name = "NAME")]
    pub account: Option<String>,
    /// Only trades that closed from this date or time on, in UTC unless it has an offset
    #[arg(long, value_name = "WHEN")]
    pub since: Option<String>,
    /// Only trades that closed before this one
    #[arg(long, value_name = "WHEN")]
    pub until: Option<String>,
    /// perpetuals or options
    #[arg(long)]
    pub desk: Option<String>,
    /// Such as ETHUSDT, or an option's underlying
    #[arg(long)]
    pub symbol: Option<String>,
    /// long or short
    #[arg(long)]
    pub side: Option<String>,
    /// Whose signals: a source's name, or `setups` for the built-in ones
    #[arg(long)]
    pub source: Option<String>,
    /// Such as stop_loss or take_profit
    #[arg(long, value_name = "REASON")]
    pub exit_reason: Option<String>,
    /// won or lost
    #[arg(long)]
    pub result: Option<String>,
    /// Which 50 trades to list, counting from 1 for the latest. The figures always cover all of them
    #[arg(long, value_name = "N")]
    pub page: Option<String>,
}

impl JournalQuery {
    pub const PAGE_SIZE: usize = 50;

    /// `account` is the one that the door has settled on.
    pub fn parse(&self, account: AccountId) -> Result<JournalFilter, FieldFault> {
        let all = JournalFilter::all_of(account);
        let [since, until] = read_span(&self.since, &self.until)?;
        let one_of = |choices: &'static str| move |_| format!("expected {choices}");
        Ok(JournalFilter {
            span: since.unwrap_or(all.span.start)..until.unwrap_or(all.span.end),
            desk: read_field("desk", &self.desk, |text| {
                text.to_lowercase().parse().map_err(one_of("perpetuals or options"))
            })?,
            symbol: read_field("symbol", &self.symbol, |text| text.to_uppercase().parse())?,
            side: read_field("side", &self.side, |text| text.to_uppercase().parse().map_err(one_of("long or short")))?,
            source: read_field("source", &self.source, str::parse)?,
            exit_reason: self.exit_reason.as_ref().map(|reason| reason.trim().to_lowercase().replace(' ', "_")),
            result: read_field("result", &self.result, |text| {
                text.to_lowercase().parse().map_err(one_of("won or lost"))
            })?,
            ..all
        })
    }

    /// The page that is asked for, counting from 1.
    pub fn page(&self) -> Result<usize, FieldFault> {
        let number = |text: &str| text.parse::<NonZeroUsize>().map_err(|_| "expected a whole number from 1 up");
        Ok(read_field("page", &self.page, number)?.map_or(1, NonZeroUsize::get))
    }
}
