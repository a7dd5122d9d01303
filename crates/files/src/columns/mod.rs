//! Finds fields among a table's columns: where the user says, or else by any name that a vendor gives them.

mod choice;
pub(crate) mod fields;
mod one_market;
mod time;

use std::ops::Range;

use lastword_gate::wrapper::clipped;

pub use self::choice::ColumnChoice;
use self::fields::Field;
pub(crate) use self::{
    one_market::OneMarket,
    time::{TimeColumns, date_order},
};
use crate::{
    FileError,
    table::{MAX_TITLE_ROWS, Row, Table, as_name},
};

const MAX_COLUMNS_SHOWN: usize = 28;

pub(crate) fn is_a_fields_name(text: &str) -> bool {
    let name = as_name(text);
    fields::ALL.into_iter().flatten().any(|field| field.names.contains(&name.as_str()))
}

/// A row, read as the names of the columns.
pub(crate) struct Header {
    pub row: Row,
    pub names: Vec<String>,
    /// The user's choices for this kind of table, each with its column if the row has it.
    chosen: Vec<(ColumnChoice, Option<usize>)>,
}

impl Header {
    /// `kind` is every field that such a table can have.
    pub fn new(row: &Row, kind: &[Field], choices: &[ColumnChoice]) -> Header {
        let names = row.names();
        let column_of = |choice: &ColumnChoice| {
            let exact = row.cells().position(|cell| cell == choice.column);
            let alike = || names.iter().position(|name| !name.is_empty() && *name == as_name(&choice.column));
            exact.or_else(alike).or(choice.place().filter(|place| *place < row.len()))
        };
        let own = choices.iter().filter(|choice| kind.iter().any(|field| choice.is_for(*field)));
        let chosen = own.map(|choice| (choice.clone(), column_of(choice))).collect();
        Header { row: row.clone(), names, chosen }
    }

    /// Takes the header off `table`, and returns the title rows above it too.
    ///
    /// It is the first row with the most of the `telling` fields. If none has two, it is the likeliest row, so that an
    /// error can list its columns.
    pub fn read(
        table: &mut Table,
        kind: &[Field],
        telling: &[Field],
        choices: &[ColumnChoice],
    ) -> Result<(Vec<Row>, Header), FileError> {
        let rows = table.peek(MAX_TITLE_ROWS)?;
        let scores = rows.iter().map(|row| Header::new(row, kind, choices).count(telling));
        let best = first_greatest(scores).filter(|(_, score)| *score >= 2).map(|(at, _)| at);
        let Some(at) = best.or_else(|| likeliest(rows)) else { return Err(table.error(1, "the file is empty")) };
        let titles = rows[..at].to_vec();
        let header = Header::new(&rows[at], kind, choices);
        header.check_choices().map_err(|cause| table.error(header.row.line, cause))?;
        table.skip(at + 1);
        Ok((titles, header))
    }

    /// How many of `fields` it has by name. Any row has a column with a given number.
    pub fn count(&self, fields: &[Field]) -> usize {
        let has = |field: &&Field| match self.choice_for(**field) {
            Some((choice, column)) if choice.place().is_none() && column.is_some() => true,
            _ => self.names.iter().any(|name| field.names.contains(&name.as_str())),
        };
        fields.iter().filter(has).count()
    }

    /// Refuses a choice of a column that is not there.
    pub fn check_choices(&self) -> Result<(), String> {
        match self.chosen.iter().find(|(_, column)| column.is_none()) {
            Some((choice, _)) => Err(format!("--column {choice}: there is no such column. {}", self.listing())),
            None => Ok(()),
        }
    }

    pub fn is_chosen(&self, field: Field) -> bool {
        self.choice_for(field).is_some()
    }

    /// Where the user says that it is, in a table that has no header.
    pub fn numbered(&self, field: Field) -> Result<Option<usize>, String> {
        let Some((choice, _)) = self.choice_for(field) else { return Ok(None) };
        let width = self.row.len();
        let place = choice.place().filter(|place| *place < width);
        place.map(Some).ok_or_else(|| format!("--column {choice}: with no header, give a number from 1 to {width}"))
    }

    fn choice_for(&self, field: Field) -> Option<&(ColumnChoice, Option<usize>)> {
        self.chosen.iter().find(|(choice, _)| choice.is_for(field))
    }

    /// Whether the user has given this column to some field.
    pub fn is_taken(&self, column: usize) -> bool {
        self.chosen.iter().any(|(_, chosen)| *chosen == Some(column))
    }

    pub fn all(&self) -> Range<usize> {
        0..self.names.len()
    }

    /// The columns `within` that could hold `field`, likeliest first.
    pub fn candidates(&self, field: Field, within: Range<usize>) -> Vec<usize> {
        if let Some((_, column)) = self.choice_for(field) {
            return Vec::from_iter(*column);
        }
        let named = |name: &'static &str| within.clone().filter(move |column| self.names[*column] == *name);
        field.names.iter().flat_map(named).filter(|column| !self.is_taken(*column)).collect()
    }

    pub fn find_within(&self, field: Field, within: Range<usize>) -> Option<usize> {
        self.candidates(field, within).first().copied()
    }

    pub fn find(&self, field: Field) -> Option<usize> {
        self.find_within(field, self.all())
    }

    pub fn require(&self, field: Field) -> Result<usize, String> {
        self.find(field).ok_or_else(|| self.lacks(field))
    }

    pub fn lacks(&self, field: Field) -> String {
        let key = field.key;
        let name = key.trim_start_matches("signal_").trim_start_matches("funding_");
        format!(
            "the header has no `{name}` column; if it has another name, pass --column {key}=NAME. {}",
            self.listing()
        )
    }

    pub fn listing(&self) -> String {
        let mut shown = Vec::from_iter(self.row.filled_cells().map(|cell| format!("`{}`", clipped(cell, 22))));
        if shown.len() > MAX_COLUMNS_SHOWN {
            let more = shown.split_off(MAX_COLUMNS_SHOWN).len();
            shown.push(format!("and {more} more"));
        }
        format!("Its columns are {}", shown.join(", "))
    }

    pub fn is_repeated_by(&self, row: &Row) -> bool {
        let filled = |names: &[String]| names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        let names = row.names();
        let own = self.row.names();
        names[..filled(&names)] == own[..filled(&own)]
    }
}

/// The row with the most words in it, for a header whose names are all unknown.
pub(crate) fn likeliest(rows: &[Row]) -> Option<usize> {
    let words = |row: &Row| row.filled_cells().filter(|cell| !cell.starts_with(|c: char| c.is_ascii_digit())).count();
    first_greatest(rows.iter().map(words)).map(|(at, _)| at)
}

fn first_greatest(scores: impl Iterator<Item = usize>) -> Option<(usize, usize)> {
    scores.enumerate().reduce(|best, next| if next.1 > best.1 { next } else { best })
}
