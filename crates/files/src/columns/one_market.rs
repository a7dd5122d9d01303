//! A table of candles or of funding rates is of one market. One that names several would be read as if it were.

use lastword_gate::wrapper::clipped;

use super::{Header, fields::signal};
use crate::table::{Row, as_name};

/// The symbol that a table's rows have had so far, if it has a column for one.
#[derive(Default)]
pub(crate) struct OneMarket {
    column: Option<usize>,
    first: Option<String>,
}

impl OneMarket {
    pub fn named_in(header: &Header) -> OneMarket {
        OneMarket { column: header.find(signal::SYMBOL), first: None }
    }

    /// Refuses a row of another market than those before it.
    pub fn check(&mut self, row: &Row) -> Result<(), String> {
        let Some(symbol) = self.column.map(|column| row.cell(column)).filter(|cell| !cell.is_empty()) else {
            return Ok(());
        };
        let first = self.first.get_or_insert_with(|| symbol.to_owned());
        if first == symbol || as_name(first) == as_name(symbol) {
            return Ok(());
        }
        Err(format!("it has both {} and {}; save each in a file of its own", clipped(first, 30), clipped(symbol, 30)))
    }
}
