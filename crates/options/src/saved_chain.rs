//! What a paper account knows of a chain file that it trades from day to day.

use std::{collections::BTreeMap, path::PathBuf};

use jiff::{Timestamp, civil::Date};
use lastword_gate::{
    ids::Symbol,
    options::{PerShare, new_york_date},
};
use serde::{Deserialize, Serialize};

use crate::SpotSource;

/// A position is settled when the first file after its expiry is read, so only the last few days are ever asked for.
const DAYS_REMEMBERED: usize = 10;

/// One ticker's file, as it was last read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SavedChain {
    pub path: PathBuf,
    pub ticker: Symbol,
    pub spot: PerShare,
    pub spot_source: Option<SpotSource>,
    pub as_of: Timestamp,
    pub day_first: Option<bool>,
    /// The owner's word on where fields are. Each is `FIELD=COLUMN`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<String>,
    /// `None` if the file was missing, and in a record from format 1.
    pub stamp: Option<FileStamp>,
    /// Why what is in the file now cannot be traded.
    pub fault: Option<String>,
    /// The spot of the files that this one replaced, which settles what expired on their days.
    #[serde(default)]
    pub earlier_spots: BTreeMap<Date, PerShare>,
}

/// Tells one version of a file from the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileStamp {
    pub bytes: u64,
    pub modified: Timestamp,
}

impl SavedChain {
    pub fn day(&self) -> Date {
        new_york_date(self.as_of)
    }

    /// `None` if no file of that day was read.
    pub fn spot_on(&self, day: Date) -> Option<PerShare> {
        if day == self.day() { Some(self.spot) } else { self.earlier_spots.get(&day).copied() }
    }

    /// What is known once `next` takes its place. The error says that `next` is from before it.
    pub fn followed_by(&self, next: SavedChain) -> Result<SavedChain, String> {
        if next.as_of < self.as_of {
            return Err(format!(
                "{} has quotes of {:.0}, and the account has already had {} quotes of {:.0}",
                next.path.display(),
                next.as_of,
                self.ticker,
                self.as_of
            ));
        }
        let mut earlier_spots = self.earlier_spots.clone();
        if next.day() > self.day() {
            earlier_spots.insert(self.day(), self.spot);
        }
        if earlier_spots.len() > DAYS_REMEMBERED {
            earlier_spots.pop_first();
        }
        Ok(SavedChain { earlier_spots, ..next })
    }
}
