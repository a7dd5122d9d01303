//! Which work is this process's to do.

use std::{
    collections::BTreeSet,
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use jiff::Timestamp;
use lastword_gate::ids::{AccountId, MarketId, NodeId};
use lastword_store::Fence;
use uuid::Uuid;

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

/// By default a process has its database to itself, as a replay does, and needs no leases.
#[derive(Clone, Default)]
pub struct Tenure(Option<Arc<Node>>);

struct Node {
    id: NodeId,
    /// And when they run out, unless they are renewed.
    held: Mutex<(BTreeSet<Lease>, Timestamp)>,
}

impl Tenure {
    pub fn shared() -> Tenure {
        Tenure::of(NodeId::new(&Uuid::new_v4().simple().to_string()[..12]))
    }

    pub fn of(id: NodeId) -> Tenure {
        Tenure(Some(Arc::new(Node { id, held: Mutex::default() })))
    }

    pub fn node(&self) -> Option<&NodeId> {
        self.0.as_ref().map(|node| &node.id)
    }

    pub fn is_shared(&self) -> bool {
        self.0.is_some()
    }

    /// As far as this process knows. What must be certain is fenced.
    pub fn holds(&self, lease: &Lease, now: Timestamp) -> bool {
        self.held().is_none_or(|held| now < held.1 && held.0.contains(lease))
    }

    pub fn hold(&self, leases: BTreeSet<Lease>, until: Timestamp) {
        if let Some(mut held) = self.held() {
            *held = (leases, until);
        }
    }

    pub(crate) fn fence(&self, lease: &Lease) -> Option<Fence> {
        Some(Fence { holder: self.node()?.clone(), lease: lease.to_string() })
    }

    fn held(&self) -> Option<MutexGuard<'_, (BTreeSet<Lease>, Timestamp)>> {
        self.0.as_ref().map(|node| node.held.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
