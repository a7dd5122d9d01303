//! A setup, as one row of a list.

use lastword_perps::EvaluationRow;
use schemars::JsonSchema;
use serde::Serialize;

use super::text;

#[derive(Serialize, JsonSchema)]
pub struct SetupView {
    pub id: String,
    /// The close of the candle that confirmed it.
    pub at: String,
    pub venue: String,
    pub symbol: String,
    pub timeframe: String,
    pub side: String,
    pub entry: String,
    pub score: Option<u8>,
    /// Whose signal it is. Null for a built-in setup.
    pub source: Option<String>,
    pub baseline_rr: String,
    /// Of the levels that the gate let through.
    pub rr: Option<String>,
    pub entry_decision: String,
    pub plan_status: String,
    /// Why it was not traded.
    pub skipped: Option<String>,
}

impl SetupView {
    pub fn of(row: &EvaluationRow) -> SetupView {
        SetupView {
            id: row.id.to_string(),
            at: row.at.to_string(),
            venue: row.venue.to_string(),
            symbol: row.symbol.to_string(),
            timeframe: row.timeframe.to_string(),
            side: row.side.to_string(),
            entry: row.entry.to_string(),
            score: row.score,
            source: text(row.source.as_ref()),
            baseline_rr: row.baseline_rr.to_string(),
            rr: text(row.rr),
            entry_decision: row.entry_decision.to_string(),
            plan_status: row.plan_status.to_string(),
            skipped: text(row.skipped),
        }
    }
}
