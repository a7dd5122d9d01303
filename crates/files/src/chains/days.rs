//! Sorts a file's rows by the day that they were quoted on, and keeps the days that are wanted.

use std::{collections::BTreeMap, mem};

use jiff::civil::Date;
use lastword_gate::options::new_york_date;

use super::{Contents, quote_time};
use crate::DateOrder;

/// Of a history, about this many rows are held at a time, besides the day that is being read.
const ROWS_HELD: usize = 50_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wanted {
    /// The file's one day.
    Only,
    /// This day, or else the file's one day, whatever its date.
    Day(Date),
    Every,
}

pub(super) struct Days {
    wanted: Wanted,
    kept: BTreeMap<Date, Contents>,
    has_several: bool,
    rows_held: usize,
    /// Most rows repeat the date above them, which then need not be read again.
    latest: Option<(String, Date)>,
}

impl Days {
    pub fn new(wanted: Wanted) -> Days {
        Days { wanted, kept: BTreeMap::new(), has_several: false, rows_held: 0, latest: None }
    }

    /// Where a row with this date belongs. `None` if its day is not wanted.
    pub fn of(&mut self, cell: &str, order: Option<DateOrder>) -> Result<Option<&mut Contents>, String> {
        self.rows_held += 1;
        if let Some((_, day)) = self.latest.as_ref().filter(|(latest, _)| latest == cell) {
            return Ok(self.kept.get_mut(day));
        }
        let time = quote_time(cell, order)?;
        let day = new_york_date(time);
        let other = self.kept.keys().find(|kept| **kept != day);
        self.has_several |= other.is_some();
        let is_kept = match (self.wanted, other) {
            (Wanted::Only, Some(other)) => {
                return Err(format!("the file has quotes for both {other} and {day}; pass --as-of to pick a day"));
            }
            (Wanted::Day(wanted), Some(_)) => day == wanted,
            _ => true,
        };
        if is_kept {
            self.kept.entry(day).or_insert_with(|| Contents::new(None, Some(time)));
        }
        self.latest = Some((cell.to_owned(), day));
        Ok(self.kept.get_mut(&day))
    }

    /// Once a history has filled its room, gives up every day but the one that is being read.
    pub fn overflow(&mut self) -> Option<Vec<Contents>> {
        if self.wanted != Wanted::Every || self.rows_held < ROWS_HELD {
            return None;
        }
        self.rows_held = 0;
        let current = self.latest.as_ref().and_then(|(_, day)| self.kept.remove_entry(day));
        Some(mem::replace(&mut self.kept, current.into_iter().collect()).into_values().collect())
    }

    /// Oldest first.
    pub fn finish(mut self) -> Result<Vec<Contents>, String> {
        match self.wanted {
            Wanted::Day(day) if self.has_several => Ok(vec![
                self.kept.remove(&day).ok_or_else(|| format!("the file has several days, and {day} is not one"))?,
            ]),
            _ => Ok(self.kept.into_values().collect()),
        }
    }
}
