//! A chain file that a paper account follows, as tomorrow's is saved over today's.

use std::path::Path;

use jiff::Timestamp;
use lastword_options::{Chain, FileStamp, SavedChain};

use super::{ChainOptions, read_chain};
use crate::{DateOrder, FileError};

/// `None` if the file is not there.
pub fn file_stamp(path: &Path) -> Option<FileStamp> {
    let metadata = path.metadata().ok()?;
    Some(FileStamp { bytes: metadata.len(), modified: Timestamp::try_from(metadata.modified().ok()?).ok()? })
}

/// Reads a file, for an account to keep.
pub fn describe_chain(path: &Path, options: &ChainOptions) -> Result<SavedChain, FileError> {
    // Taken first, so that a change during the read shows as a change.
    let stamp = file_stamp(path);
    let Chain { ticker, spot, spot_source, as_of, .. } = read_chain(path, options)?;
    Ok(SavedChain {
        path: path.to_owned(),
        ticker,
        spot,
        spot_source,
        as_of,
        day_first: options.date_order.map(|order| order == DateOrder::Dmy),
        columns: options.columns.iter().map(ToString::to_string).collect(),
        stamp,
        fault: None,
        earlier_spots: Default::default(),
    })
}

/// The quotes that `saved` describes.
pub fn read_saved_chain(saved: &SavedChain) -> Result<Chain, FileError> {
    let chain = read_chain(&saved.path, &as_described(saved))?;
    if saved.stamp.is_some() && file_stamp(&saved.path) != saved.stamp {
        return Err(FileError::new(&saved.path, None, "it has just changed"));
    }
    Ok(chain)
}

/// What is known of a file that has changed. One that cannot be read, or that goes back in time, gets a fault.
pub fn follow_chain(saved: &SavedChain) -> SavedChain {
    let stamp = file_stamp(&saved.path);
    // A spot or a date that was given for the old contents says nothing of the new.
    let mut read = describe_chain(&saved.path, &for_any_day(saved));
    let may_be_unchanged = saved.stamp.is_none() && saved.fault.is_none();
    if read.is_err() && may_be_unchanged {
        read = describe_chain(&saved.path, &as_described(saved));
    }
    let followed = read.map_err(|error| error.to_string()).and_then(|next| saved.followed_by(next));
    followed.unwrap_or_else(|fault| SavedChain { stamp, fault: Some(fault), ..saved.clone() })
}

fn for_any_day(saved: &SavedChain) -> ChainOptions {
    let date_order = saved.day_first.map(|day_first| if day_first { DateOrder::Dmy } else { DateOrder::Mdy });
    // Each was written from a choice that had been read.
    let columns = saved.columns.iter().filter_map(|choice| choice.parse().ok()).collect();
    ChainOptions { ticker: Some(saved.ticker.clone()), date_order, columns, ..ChainOptions::default() }
}

fn as_described(saved: &SavedChain) -> ChainOptions {
    let spot = saved.spot_source.is_none().then_some(saved.spot);
    ChainOptions { spot, as_of: Some(saved.as_of), ..for_any_day(saved) }
}
