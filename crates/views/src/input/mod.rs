//! Input that more than one door takes, read into the engine's types.

mod arguments;
mod fields;
mod journal_filter;
mod report_filter;
mod signal;
mod time;
mod trade;
pub mod trade_schema;

pub use self::{
    arguments::Arguments,
    fields::{FieldFault, read_field, read_span},
    journal_filter::JournalQuery,
    report_filter::ReportFilter,
    signal::signal_of_json,
    time::time,
    trade::{TradeCall, optional_ticker, qty, roll_aims, spreads, ticker, tickers, words_of},
};
