//! `--column FIELD=COLUMN`: the user's word on where a field is.

use std::{fmt, path::Path, str::FromStr};

use lastword_gate::wrapper::clipped;

use super::fields::{self, Field};
use crate::FileError;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ColumnChoice {
    pub(super) key: &'static str,
    /// Its name in the header, or else its number from 1.
    pub(super) column: String,
}

impl ColumnChoice {
    pub(crate) fn is_for(&self, field: Field) -> bool {
        self.key == field.key
    }

    /// Its place from 0, if the column is given as a number.
    pub(crate) fn place(&self) -> Option<usize> {
        self.column.parse::<u16>().ok().map(usize::from)?.checked_sub(1)
    }

    /// Refuses a choice that would be ignored: one for a field that is not among `known`, or the second for a field.
    pub(crate) fn check(choices: &[ColumnChoice], known: &[&[Field]], path: &Path) -> Result<(), FileError> {
        let keys = Vec::from_iter(known.iter().copied().flatten().map(|field| field.key));
        for (index, choice) in choices.iter().enumerate() {
            let cause = if !keys.contains(&choice.key) {
                format!("it has no field `{}`; the fields are {}", choice.key, keys.join(", "))
            } else if choices[..index].iter().any(|earlier| earlier.key == choice.key) {
                format!("`{}` is given twice", choice.key)
            } else {
                continue;
            };
            return Err(FileError::new(path, None, format_args!("--column {choice}: {cause}")));
        }
        Ok(())
    }
}

impl FromStr for ColumnChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<ColumnChoice, String> {
        let parts = text.split_once('=').filter(|(_, column)| !column.trim().is_empty());
        let (key, column) = parts.ok_or("expected FIELD=COLUMN, such as close=Last or close=5")?;
        let key = key.trim().to_lowercase().replace('-', "_");
        // The manual's plain layout calls the time `timestamp`.
        let key = if key == "timestamp" { fields::candle::TIME.key } else { &key };
        let Some(field) = fields::ALL.into_iter().flatten().find(|field| field.key == key) else {
            let keys = |kind: &[Field]| Vec::from_iter(kind.iter().map(|field| field.key)).join(", ");
            return Err(format!(
                "`{}` is not a field. Candles have {}; funding has {}; signals have {}; chains have {}",
                clipped(key, 40),
                keys(fields::candle::ALL),
                keys(fields::funding::ALL),
                keys(fields::signal::ALL),
                keys(fields::chain::ALL),
            ));
        };
        Ok(ColumnChoice { key: field.key, column: column.trim().to_owned() })
    }
}

impl fmt::Display for ColumnChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.key, self.column)
    }
}
