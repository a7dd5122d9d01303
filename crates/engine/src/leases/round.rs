//! One round of a node's leases: renew its own, free those that it is done with, and take what nobody looks after.

use std::collections::{BTreeMap, BTreeSet};

use lastword_gate::ids::NodeId;
use lastword_store::{StoreError, Tx};
use tokio::time::Instant;

use super::{JudgedLease, Lease, Liveness, sharing::lease_to_ask_for};
use crate::{readings::NodeReport, service::Service};

pub(super) struct LeaseRound<'a> {
    pub service: &'a Service,
    pub node: &'a NodeId,
    /// The leases of all the work that should be done, here or on another node.
    pub wanted: BTreeSet<Lease>,
    /// Those that have a worker running here. One that is leaving is held until its workers have stopped.
    pub busy: BTreeSet<Lease>,
}

/// How a round left the leases.
pub(crate) struct Settled {
    /// The leases whose workers should run here.
    pub kept: BTreeSet<Lease>,
    /// The names of the leases that some live process holds, this one included.
    attended: BTreeSet<String>,
}

impl Settled {
    /// Whether some live process holds the lease.
    pub fn is_attended(&self, lease: &Lease) -> bool {
        self.attended.contains(&lease.to_string())
    }
}

impl LeaseRound<'_> {
    pub async fn settle(&self) -> Result<Settled, StoreError> {
        let Service { store, leases, .. } = self.service;
        let began = Instant::now();
        let term = self.service.lease_term();
        let now = self.service.now();
        let until = now + term;
        let wanted = by_name(&self.wanted);
        let busy = by_name(&self.busy);

        let mut tx = store.begin().await?;
        tx.renew_leases(self.node, until).await?;
        let judged = leases.judge(tx.leases().await?, now);

        let mut free = wanted.clone();
        let mut kept = BTreeSet::new();
        let mut leaving = BTreeSet::new();
        let mut attended = BTreeSet::new();
        let mut dead_nodes = BTreeSet::new();
        for lease in &judged {
            let JudgedLease { row, liveness } = lease;
            let is_ours = row.holder == *self.node;
            if !is_ours && *liveness == Liveness::Lapsed && tx.revoke_lease(row).await? {
                if lease.is_of_a_node() {
                    dead_nodes.insert(&row.holder);
                }
                continue;
            }
            let wanted_lease = free.remove(&row.name);
            if is_ours || *liveness == Liveness::Renewing {
                attended.insert(row.name.clone());
            }
            if !is_ours {
                continue;
            }
            if let Some(lease) = wanted_lease.filter(|_| row.heir.is_none()) {
                kept.insert(lease.clone());
            } else if let Some(&lease) = busy.get(&row.name) {
                leaving.insert(lease.clone());
            } else if let Err(in_use) = leases.let_go(&row.name) {
                leaving.insert(in_use);
            } else {
                tx.release_lease(&row.name, self.node).await?;
            }
        }
        for (name, lease) in free {
            if tx.take_lease(&name, self.node, now, until).await? {
                kept.insert(lease.clone());
            }
            // Otherwise another node has only just taken it.
            attended.insert(name);
        }
        self.ask_for_a_share(&mut tx, &judged, &wanted).await?;
        tx.commit().await?;

        leases.hold(&kept | &leaving, began, term);
        for node in dead_nodes {
            store.drop_reading::<NodeReport>(node.as_str()).await?;
        }
        Ok(Settled { kept, attended })
    }

    /// Asks for one market and one account of a node that has too many. Each kind is shared out evenly.
    async fn ask_for_a_share(
        &self,
        tx: &mut Tx,
        leases: &[JudgedLease],
        wanted: &BTreeMap<String, &Lease>,
    ) -> Result<(), StoreError> {
        let mut markets = Vec::new();
        let mut accounts = Vec::new();
        for JudgedLease { row, .. } in leases.iter().filter(|lease| lease.liveness == Liveness::Renewing) {
            match wanted.get(&row.name) {
                Some(Lease::Market(_)) => markets.push(row),
                Some(Lease::Account(_)) => accounts.push(row),
                _ => {}
            }
        }
        for of_one_kind in [markets, accounts] {
            if let Some(row) = lease_to_ask_for(self.node, &of_one_kind) {
                tx.ask_for_lease(&row.name, self.node).await?;
            }
        }
        Ok(())
    }
}

fn by_name(leases: &BTreeSet<Lease>) -> BTreeMap<String, &Lease> {
    leases.iter().map(|lease| (lease.to_string(), lease)).collect()
}
