#![allow(clippy::unwrap_used)]

mod candle_files;
mod chain_files;
mod containers;
mod event_files;
mod funding_files;
mod histories;
mod vendors_candles;
mod vendors_chains;

use lastword_files::ColumnChoice;

/// As they are typed after `--column`, with spaces between them.
fn choices(text: &str) -> Vec<ColumnChoice> {
    text.split_whitespace().map(|choice| choice.parse().unwrap()).collect()
}
