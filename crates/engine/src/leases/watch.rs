//! Tells a live lease from a dead one by watching it being renewed.
//!
//! The time of day is only a hint, for a lease that has not been seen to change. It can shorten the wait for a holder
//! that died long ago, but never lengthen one, and never costs a lease that is being renewed.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use lastword_store::LeaseRow;
use tokio::time::Instant;

use super::Lease;

const RENEWALS_PER_TERM: u32 = 5;
const LONGEST_RENEWAL_INTERVAL: Duration = Duration::from_secs(3);

/// How often a lease of this term is renewed.
pub fn renewal_interval(term: Duration) -> Duration {
    LONGEST_RENEWAL_INTERVAL.min(term / RENEWALS_PER_TERM)
}

/// How long a lease survives with no renewal. The last one may be noticed an interval late, so this is that much less
/// than the term, and a takeover comes within the term.
pub(super) fn longest_silence(term: Duration) -> Duration {
    term - renewal_interval(term)
}

/// What has been seen of a lease's holder.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Liveness {
    Renewing,
    /// By this clock it was not renewed lately, but it has not been watched for long enough to be sure.
    Unproven,
    /// It has missed two renewals. Its work is not being done, but the lease is still its own.
    Silent,
    /// Anyone may take the lease.
    Lapsed,
}

pub(crate) struct JudgedLease {
    pub row: LeaseRow,
    pub liveness: Liveness,
}

impl JudgedLease {
    /// Whether it is the lease that shows its holder to be alive.
    pub fn is_of_a_node(&self) -> bool {
        self.row.name == Lease::Node(self.row.holder.clone()).to_string()
    }
}

/// What this process has seen of every lease.
#[derive(Default)]
pub(super) struct LeaseWatch {
    sightings: BTreeMap<String, Sighting>,
}

struct Sighting {
    row: LeaseRow,
    unchanged_since: Instant,
    was_seen_to_change: bool,
}

impl LeaseWatch {
    pub fn judge(&mut self, rows: Vec<LeaseRow>, now: Timestamp) -> Vec<JudgedLease> {
        let mut earlier = std::mem::take(&mut self.sightings);
        let mut judged = Vec::new();
        for row in rows {
            let sighting = match earlier.remove(&row.name) {
                Some(sighting) if sighting.row.is_same_renewal(&row) => sighting,
                other => {
                    Sighting { row: row.clone(), unchanged_since: Instant::now(), was_seen_to_change: other.is_some() }
                }
            };
            let liveness = sighting.liveness(now);
            self.sightings.insert(row.name.clone(), sighting);
            judged.push(JudgedLease { row, liveness });
        }
        judged
    }

    /// Counts every silence from now.
    pub fn start_again(&mut self) {
        for sighting in self.sightings.values_mut() {
            sighting.unchanged_since = Instant::now();
        }
    }
}

impl Sighting {
    fn liveness(&self, now: Timestamp) -> Liveness {
        let term = self.row.term;
        let two_renewals = renewal_interval(term) * 2;
        let silence = self.unchanged_since.elapsed();
        let age_by_clock = self.row.age(now);

        if silence >= longest_silence(term) {
            return Liveness::Lapsed;
        }
        if silence >= two_renewals {
            let was_dead_when_found = !self.was_seen_to_change && age_by_clock >= term;
            return if was_dead_when_found { Liveness::Lapsed } else { Liveness::Silent };
        }
        if self.was_seen_to_change || age_by_clock <= two_renewals { Liveness::Renewing } else { Liveness::Unproven }
    }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;
    use lastword_gate::ids::NodeId;

    use super::{Liveness::*, *};

    const TERM: Duration = Duration::from_secs(15);
    const NOON: Timestamp = Timestamp::constant(1_800_000_000, 0);

    /// What a watcher makes of a lease at each of its looks. The holder renews it `renewals` times, and then dies.
    async fn looks(holder_is_ahead_by: SignedDuration, renewals: i64) -> Vec<Liveness> {
        let mut watch = LeaseWatch::default();
        let mut seen = Vec::new();
        for look in 0..7 {
            let renewal = renewals.min(look);
            let renewed_at = NOON + SignedDuration::from_secs(3 * renewal) + holder_is_ahead_by;
            let row = LeaseRow {
                name: "work".into(),
                holder: NodeId::new("holder"),
                expires_at: renewed_at + TERM,
                term: TERM,
                renewals: renewal,
                heir: None,
            };
            seen.push(watch.judge(vec![row], NOON + SignedDuration::from_secs(3 * look))[0].liveness);
            tokio::time::advance(renewal_interval(TERM)).await;
        }
        seen
    }

    #[tokio::test(start_paused = true)]
    async fn a_lease_lasts_while_it_is_renewed_whatever_the_clocks_say() {
        for hours in [-48, -1, 0, 1, 48] {
            let skew = SignedDuration::from_hours(hours);
            assert_eq!(looks(skew, 9).await[1..], [Renewing; 6]);
            assert_eq!(looks(skew, 1).await[1..], [Renewing, Renewing, Silent, Silent, Lapsed, Lapsed]);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_lease_that_was_never_seen_renewed_lapses_sooner_if_its_date_is_far_off() {
        assert_eq!(looks(SignedDuration::ZERO, 0).await[..5], [Renewing, Renewing, Silent, Silent, Lapsed]);
        for hours in [-1, 1] {
            assert_eq!(looks(SignedDuration::from_hours(hours), 0).await[..3], [Unproven, Unproven, Lapsed]);
        }
    }
}
