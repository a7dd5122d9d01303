//! A position as the monitor last saw it. Assignments come between its passes, so the position's own record outranks
//! its mark.

use jiff::{SignedDuration, Timestamp};
use lastword_gate::options::Usd;
use lastword_options::Position;
use lastword_store::{Store, StoreError};

use crate::readings::CondorMark;

/// The monitor passes every 30 seconds.
const OLD_AFTER: SignedDuration = SignedDuration::from_mins(5);

/// The mark to show, by the account's clock. One from before a fill is void, and an old one says only how old it is.
pub async fn latest_mark(store: &Store, position: &Position, now: Timestamp) -> Result<Option<CondorMark>, StoreError> {
    let stored = store.reading::<CondorMark>(position.id.as_str()).await?;
    let is_after_fills = |mark: &CondorMark| position.last_fill_at.is_none_or(|filled| mark.at > filled);
    let Some(mark) = stored.filter(|mark| position.has_legs && is_after_fills(mark)) else { return Ok(None) };
    if now.duration_since(mark.at).abs() <= OLD_AFTER {
        return Ok(Some(mark));
    }
    let note = format!("It was last checked at {:.0}, so its value and its legs are unknown.", mark.at);
    Ok(Some(CondorMark { at: mark.at, spot: None, pnl: None, needs_attention: vec![note] }))
}

/// What a position has made: its result if it has ended, or else its mark's, while it has all its legs.
pub fn last_pnl(position: &Position, mark: Option<&CondorMark>) -> Option<Usd> {
    if position.has_legs { mark.filter(|_| position.held.is_whole())?.pnl } else { position.result() }
}

/// What its owner should know about a position: its own notes, and what the monitor found.
pub fn needs_attention(position: &Position, mark: Option<&CondorMark>) -> Vec<String> {
    let marked = mark.filter(|_| position.has_legs).into_iter().flat_map(|mark| &mark.needs_attention);
    position.notes().into_iter().chain(marked.cloned()).collect()
}
