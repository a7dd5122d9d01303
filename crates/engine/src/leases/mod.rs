//! Leases, which decide which process does which work when several share a database.
//!
//! [`HeldLeases`] is what this process holds. A running node renews, takes and shares out leases through `manager`, one
//! `round` at a time, and a command borrows them in `stand_in`. Both tell a live holder from a dead one by `watch`.

mod manager;
mod round;
mod sharing;
mod stand_in;
mod watch;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    future::poll_fn,
    pin::pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
    task::Poll,
    time::Duration,
};

use jiff::Timestamp;
use lastword_gate::ids::{AccountId, MarketId, NodeId};
use lastword_store::{Fence, LeaseRow};
use tokio::time::Instant;
use uuid::Uuid;

pub use self::watch::renewal_interval;
use self::watch::{LeaseWatch, longest_silence};
pub(crate) use self::{
    manager::LeaseManager,
    watch::{JudgedLease, Liveness},
};

/// The right to do one kind of work, which one process holds at a time.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lease {
    /// Held for as long as that process is alive.
    Node(NodeId),
    /// To evaluate its setups and poll its targets.
    Market(MarketId),
    /// To act on its perpetuals and stocks at the venue.
    Account(AccountId),
    /// To work its condors' orders and watch their exits.
    Condors(AccountId),
    /// To do a job of the whole service's, such as sending messages.
    Chore(&'static str),
}

impl fmt::Display for Lease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Lease::Node(node) => write!(f, "node/{node}"),
            Lease::Market(market) => write!(f, "market/{market}"),
            Lease::Account(account) => write!(f, "account/{account}"),
            Lease::Condors(account) => write!(f, "condors/{account}"),
            Lease::Chore(name) => write!(f, "chore/{name}"),
        }
    }
}

/// The leases that this process holds, and what it has seen of the others'.
#[derive(Clone)]
pub struct HeldLeases(Arc<Node>);

struct Node {
    id: NodeId,
    held: Mutex<Held>,
    watch: Mutex<LeaseWatch>,
}

struct Held {
    leases: BTreeSet<Lease>,
    /// When they run out, on the monotonic clock, which no correction of the time of day can move.
    until: Instant,
    /// The leases that passes are working under. Each pass holds a clone of the marker.
    in_use: BTreeMap<Lease, Weak<()>>,
}

/// Keeps a lease from being handed to another node, for as long as this exists.
pub(crate) struct InUse {
    _marker: Arc<()>,
}

impl HeldLeases {
    /// Of a process that has just started, and has no lease yet.
    pub fn of_new_node() -> HeldLeases {
        HeldLeases::of(NodeId::new(&Uuid::new_v4().simple().to_string()[..12]))
    }

    pub fn of(id: NodeId) -> HeldLeases {
        let held = Held { leases: BTreeSet::new(), until: Instant::now(), in_use: BTreeMap::new() };
        HeldLeases(Arc::new(Node { id, held: held.into(), watch: Mutex::default() }))
    }

    pub fn node(&self) -> &NodeId {
        &self.0.id
    }

    /// Whether this process holds a lease, as far as it knows. What must be certain is fenced.
    pub fn holds(&self, lease: &Lease) -> bool {
        let held = self.held();
        Instant::now() < held.until && held.leases.contains(lease)
    }

    /// Does `work` only for as long as the lease is held. A process that wakes from a long pause takes no further step.
    pub(crate) async fn while_held<T>(&self, lease: Option<Lease>, work: impl Future<Output = T>) -> Option<T> {
        let mut work = pin!(work);
        let is_held = || lease.as_ref().is_none_or(|lease| self.holds(lease));
        poll_fn(|context| if is_held() { work.as_mut().poll(context).map(Some) } else { Poll::Ready(None) }).await
    }

    /// Marks a lease as in use by a pass, which a request can start as well as a worker.
    pub(crate) fn begin_use(&self, lease: Lease) -> InUse {
        let mut held = self.held();
        let marker = held.in_use.get(&lease).and_then(Weak::upgrade).unwrap_or_default();
        held.in_use.insert(lease, Arc::downgrade(&marker));
        InUse { _marker: marker }
    }

    /// Stops holding the lease of this name, unless a pass is using it: then that lease is returned, and stays held.
    pub(crate) fn let_go(&self, name: &str) -> Result<(), Lease> {
        let mut held = self.held();
        held.in_use.retain(|_, marker| marker.strong_count() > 0);
        if let Some(lease) = held.in_use.keys().find(|lease| lease.to_string() == name) {
            return Err(lease.clone());
        }
        held.leases.retain(|lease| lease.to_string() != name);
        Ok(())
    }

    pub(crate) fn is_any_in_use(&self) -> bool {
        self.held().in_use.values().any(|marker| marker.strong_count() > 0)
    }

    /// Notes that exactly these leases were taken or renewed, by a write that began at `renewed_at`.
    pub fn hold(&self, leases: BTreeSet<Lease>, renewed_at: Instant, term: Duration) {
        let mut held = self.held();
        held.leases = leases;
        held.until = renewed_at + longest_silence(term);
    }

    /// Keeps the leases without a renewal, while the database takes none. One that has run out stays lost, because this
    /// process may have been paused for any length of time.
    pub(crate) fn hold_on(&self, term: Duration) {
        let now = Instant::now();
        let mut held = self.held();
        if now < held.until {
            held.until = now + longest_silence(term);
        }
    }

    /// What a transaction checks, to be certain that this process holds the lease.
    pub(crate) fn fence(&self, lease: &Lease) -> Fence {
        Fence { holder: self.node().clone(), lease: lease.to_string() }
    }

    /// Judges every lease in `rows`, which is the whole table as it was just read.
    pub(crate) fn judge(&self, rows: Vec<LeaseRow>, now: Timestamp) -> Vec<JudgedLease> {
        self.watch().judge(rows, now)
    }

    /// Holds nobody's silence so far against them: the database was taking no renewals.
    pub(crate) fn excuse_silence(&self) {
        self.watch().start_again();
    }

    fn held(&self) -> MutexGuard<'_, Held> {
        self.0.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn watch(&self) -> MutexGuard<'_, LeaseWatch> {
        self.0.watch.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_is_not_let_go_while_a_pass_uses_it() {
        let lease = Lease::Chore("closing");
        let leases = HeldLeases::of_new_node();
        leases.hold([lease.clone()].into(), Instant::now(), Duration::from_secs(15));

        let pass = leases.begin_use(lease.clone());
        assert_eq!(leases.let_go("chore/closing"), Err(lease.clone()));
        assert!(leases.holds(&lease));

        drop(pass);
        assert_eq!(leases.let_go("chore/closing"), Ok(()));
        assert!(!leases.holds(&lease));
    }

    #[tokio::test(start_paused = true)]
    async fn work_goes_no_further_once_its_lease_has_run_out() {
        let lease = Lease::Chore("closing");
        for (seconds, outcome) in [(5, Some(())), (16, None)] {
            let leases = HeldLeases::of_new_node();
            leases.hold([lease.clone()].into(), Instant::now(), Duration::from_secs(15));
            let work = tokio::time::sleep(Duration::from_secs(seconds));
            assert_eq!(leases.while_held(Some(lease.clone()), work).await, outcome);
        }
    }
}
