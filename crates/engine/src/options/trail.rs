//! The audit trail around a record: all of it, or only its decisions.

use std::collections::BTreeSet;

use lastword_gate::{ids::CandidateId, proposal::Refusal};
use lastword_store::{LinkKind, TrailEntry, Trailed};

use super::{OptionsDesk, unknown};

/// The most events of one trail that are read, for every door.
pub(crate) const MOST_TRAIL_EVENTS: u32 = 20_000;
const DECISIONS_SHOWN: usize = 80;

impl OptionsDesk {
    /// The audit trail around a link or a candidate, and whether it has more events than these.
    pub async fn trail(&self, id: &str) -> Result<(Vec<TrailEntry>, bool), Refusal> {
        let mut entries = self.store.trail(&self.account, &self.link_of(id).await?, MOST_TRAIL_EVENTS + 1).await?;
        if entries.is_empty() {
            return Err(unknown("record", id, "Pass the id of a run, strategy, scan, proposal, order or position."));
        }
        let earlier = entries.len().saturating_sub(MOST_TRAIL_EVENTS as usize);
        Ok((entries.split_off(earlier), earlier > 0))
    }

    /// The latest [`decisions_among`] those events, and whether there are more.
    pub async fn decisions(&self, id: &str) -> Result<(Vec<TrailEntry>, bool), Refusal> {
        let (entries, has_more) = self.trail(id).await?;
        let mut entries = decisions_among(entries, &self.link_of(id).await?);
        let earlier = entries.len().saturating_sub(DECISIONS_SHOWN);
        Ok((entries.split_off(earlier), has_more || earlier > 0))
    }

    /// A candidate's link is its search.
    async fn link_of(&self, id: &str) -> Result<String, Refusal> {
        let found = self.store.candidate(&self.account, &CandidateId::new(id)).await?;
        Ok(found.map_or(id.to_owned(), |found| found.search.to_string()))
    }
}

/// Leaves out searches that led to nothing, and the tries at an exit that failed as the one before had. The `subject`
/// that the trail was asked for stays.
pub fn decisions_among(mut entries: Vec<TrailEntry>, subject: &str) -> Vec<TrailEntry> {
    let mut left_out = repeated_tries(&entries);
    left_out.extend(fruitless_searches(&entries));
    left_out.remove(subject);
    let has_ended = |entry: &&TrailEntry| matches!(entry.what, Trailed::OrderEnded { .. });
    let ended: BTreeSet<_> = entries.iter().filter(has_ended).map(|entry| entry.id.clone()).collect();
    entries.retain(|entry| {
        let is_overtaken = matches!(entry.what, Trailed::OrderStored { .. }) && ended.contains(&entry.id);
        !is_overtaken && !left_out.contains(&entry.id)
    });
    entries
}

fn fruitless_searches(entries: &[TrailEntry]) -> Vec<String> {
    let parents: BTreeSet<_> = entries.iter().filter_map(|entry| entry.parent_id.as_ref()).collect();
    let searches = entries.iter().filter(|entry| entry.kind == LinkKind::Scan && !parents.contains(&entry.id));
    searches.map(|entry| entry.id.clone()).collect()
}

/// The orders, and their proposals, that filled nothing right after another that had not.
fn repeated_tries(entries: &[TrailEntry]) -> BTreeSet<String> {
    let mut repeated = BTreeSet::new();
    let mut was_failing = false;
    for entry in entries {
        let Trailed::OrderEnded { fills, will_retry, .. } = &entry.what else { continue };
        let is_failing = *will_retry && fills.is_empty();
        if is_failing && was_failing {
            repeated.insert(entry.id.clone());
            repeated.extend(entry.parent_id.clone());
        }
        was_failing = is_failing;
    }
    repeated
}
