//! Keeps a node's leases from round to round, and through the times when the database takes no writes.

use std::{collections::BTreeSet, pin::pin, sync::Arc, time::Duration};

use lastword_gate::ids::NodeId;
use lastword_store::StoreError;
use tokio::time::{Instant, timeout};

use super::{
    Lease, renewal_interval,
    round::{LeaseRound, Settled},
};
use crate::{health::DatabaseFault, service::Service};

/// A little longer than SQLite waits for a lock, so that a lock is usually named as one.
const UNANSWERED_AFTER: Duration = Duration::from_secs(6);

#[derive(Clone)]
pub(crate) struct LeaseManager {
    service: Arc<Service>,
    node: NodeId,
}

impl LeaseManager {
    pub fn new(service: Arc<Service>, node: NodeId) -> LeaseManager {
        LeaseManager { service, node }
    }

    pub fn node(&self) -> &NodeId {
        &self.node
    }

    /// Runs one round. `wanted` is all the work that should be done somewhere, and `busy` what has a worker here.
    pub async fn settle(&self, mut wanted: BTreeSet<Lease>, busy: BTreeSet<Lease>) -> Result<Settled, StoreError> {
        wanted.insert(Lease::Node(self.node.clone()));
        LeaseRound { service: &self.service, node: &self.node, wanted, busy }.settle().await
    }

    /// Keeps the `busy` leases after a round has failed, since their workers can still put back a stop. Returns those
    /// that a read shows to have moved to another node, which are given up.
    pub async fn ride_out_outage(&self, busy: BTreeSet<Lease>) -> BTreeSet<Lease> {
        let leases = &self.service.leases;
        let term = self.service.lease_term();
        let began = Instant::now();
        leases.excuse_silence();
        let Ok(ours) = self.names_held().await else {
            leases.hold_on(term);
            return BTreeSet::new();
        };
        let (held, moved) = busy.into_iter().partition(|lease| ours.contains(&lease.to_string()));
        leases.hold(held, began, term);
        moved
    }

    /// Waits for a call to the database for as long as it takes. Meanwhile the leases are kept, and health says what is
    /// slow.
    pub async fn holding_on<T>(&self, call: impl Future<Output = T>) -> T {
        let service = &self.service;
        let term = service.lease_term();
        let began = Instant::now();
        let mut call = pin!(call);
        loop {
            if let Ok(outcome) = timeout(renewal_interval(term), &mut call).await {
                return outcome;
            }
            let is_unanswered = began.elapsed() >= UNANSWERED_AFTER;
            if is_unanswered {
                service.store.fail_fast_on_locks(true);
            }
            service.leases.hold_on(term);
            service.leases.excuse_silence();
            service.pulse.send_modify(|pulse| {
                let Some(pulse) = pulse else { return };
                pulse.at = Instant::now();
                if is_unanswered && pulse.database.is_none() {
                    pulse.database = Some(DatabaseFault::unanswered());
                }
            });
        }
    }

    /// The names of the leases that the database says are this node's. It writes nothing.
    async fn names_held(&self) -> Result<BTreeSet<String>, StoreError> {
        let rows = self.service.store.begin().await?.leases().await?;
        Ok(rows.into_iter().filter(|row| row.holder == self.node).map(|row| row.name).collect())
    }
}
