//! Which work is this process's to do.

mod watch;

use std::{
    collections::BTreeSet,
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use jiff::Timestamp;
use lastword_gate::ids::{AccountId, MarketId, NodeId};
use lastword_store::{Fence, LeaseRow};
use tokio::time::Instant;
use uuid::Uuid;

pub use self::watch::renewal_interval;
pub(crate) use self::watch::{JudgedLease, Liveness};
use self::watch::{LeaseWatch, longest_silence};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lease {
    /// Held for as long as that process is alive.
    Node(NodeId),
    /// To evaluate its setups and poll its targets.
    Market(MarketId),
    /// To act on its perpetuals and stocks at the venue.
    Account(AccountId),
    Condors(AccountId),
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

/// The leases that this process holds, and what it has seen of the others'. By default a process has its database to
/// itself, as a replay does, and needs none.
#[derive(Clone, Default)]
pub struct Tenure(Option<Arc<Node>>);

struct Node {
    id: NodeId,
    held: Mutex<Held>,
    watch: Mutex<LeaseWatch>,
}

struct Held {
    leases: BTreeSet<Lease>,
    /// On the monotonic clock, which no correction of the time of day can move.
    until: Instant,
}

impl Tenure {
    pub fn shared() -> Tenure {
        Tenure::of(NodeId::new(&Uuid::new_v4().simple().to_string()[..12]))
    }

    pub fn of(id: NodeId) -> Tenure {
        let held = Held { leases: BTreeSet::new(), until: Instant::now() };
        Tenure(Some(Arc::new(Node { id, held: held.into(), watch: Mutex::default() })))
    }

    pub fn node(&self) -> Option<&NodeId> {
        self.0.as_ref().map(|node| &node.id)
    }

    pub fn is_shared(&self) -> bool {
        self.0.is_some()
    }

    /// Whether this process holds a lease, as far as it knows. What must be certain is fenced.
    pub fn holds(&self, lease: &Lease) -> bool {
        self.held().is_none_or(|held| Instant::now() < held.until && held.leases.contains(lease))
    }

    /// Notes that exactly these leases were taken or renewed, by a write that began at `renewed_at`.
    pub fn hold(&self, leases: BTreeSet<Lease>, renewed_at: Instant, term: Duration) {
        if let Some(mut held) = self.held() {
            *held = Held { leases, until: renewed_at + longest_silence(term) };
        }
    }

    /// Keeps the leases without a renewal, while the database takes none. One that has run out stays lost, because this
    /// process may have been paused for any length of time.
    pub(crate) fn hold_on(&self, term: Duration) {
        let now = Instant::now();
        if let Some(mut held) = self.held().filter(|held| now < held.until) {
            held.until = now + longest_silence(term);
        }
    }

    pub(crate) fn fence(&self, lease: &Lease) -> Option<Fence> {
        Some(Fence { holder: self.node()?.clone(), lease: lease.to_string() })
    }

    /// Judges every lease in `rows`, which is the whole table as it was just read.
    pub(crate) fn judge(&self, rows: Vec<LeaseRow>, now: Timestamp) -> Vec<JudgedLease> {
        match self.watch() {
            Some(mut watch) => watch.judge(rows, now),
            None => LeaseWatch::default().judge(rows, now),
        }
    }

    /// Holds nobody's silence so far against them: the database was taking no renewals.
    pub(crate) fn excuse_silence(&self) {
        if let Some(mut watch) = self.watch() {
            watch.start_again();
        }
    }

    fn held(&self) -> Option<MutexGuard<'_, Held>> {
        self.0.as_ref().map(|node| node.held.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn watch(&self) -> Option<MutexGuard<'_, LeaseWatch>> {
        self.0.as_ref().map(|node| node.watch.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
