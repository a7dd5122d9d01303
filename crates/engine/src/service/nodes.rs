//! Which processes are alive, and the [`Health`] that follows from what they report.

use std::time::Duration;

use lastword_gate::ids::MarketId;
use lastword_store::StoreError;
use tokio::time::{Instant, sleep};

use super::Service;
use crate::{
    health::{DatabaseFault, Health, Presence},
    leases::{JudgedLease, Liveness},
    readings::{NodeReport, WorkerHealth, WorkerState},
};

const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(250);
/// No lease stays unproven for longer than two renewals, so this only bounds the loop.
const MAX_LOOKS: usize = 40;

/// How this process's workers and database were last doing. It is kept in memory, so that it can be read while the
/// database cannot.
#[derive(Clone)]
pub(crate) struct Pulse {
    pub at: Instant,
    pub database: Option<DatabaseFault>,
    pub report: NodeReport,
}

/// The whole service, over all its nodes.
pub(super) struct Survey {
    pub health: Health,
    pub watched: Vec<MarketId>,
}

impl Service {
    /// This process's own health, with any work that no node is doing. It asks nothing of the database.
    pub fn node_health(&self) -> Health {
        let Some(pulse) = self.pulse.borrow().clone() else {
            let presence =
                if self.is_live() { Presence::Stopped { is_mcp_running: false } } else { Presence::NotNeeded };
            return Health { presence, database: None, workers: Vec::new() };
        };
        let is_stalled = pulse.at.elapsed() > self.lease_term();
        Health {
            presence: if is_stalled { Presence::Stalled } else { Presence::Running { nodes: 1 } },
            database: pulse.database,
            workers: pulse.report.workers,
        }
    }

    /// Returns once this process's workers have been started and reported on.
    pub async fn first_pulse(&self) {
        // The sender is a field of `self`, so the wait cannot fail.
        let _ = self.pulse.subscribe().wait_for(Option::is_some).await;
    }

    pub(super) async fn survey(&self) -> Result<Survey, StoreError> {
        if !self.is_live() {
            return Ok(Survey { health: self.node_health(), watched: Vec::new() });
        }
        let own_pulse = self.pulse.borrow().clone();
        let database = match own_pulse {
            Some(pulse) => pulse.database,
            None => self.look_from_outside().await?,
        };
        let leases = self.judged_leases().await?;
        let nodes = self.live_nodes(&leases).await?;

        let services = nodes.iter().filter(|node| node.is_service).count();
        let has_node_lease = leases.iter().any(JudgedLease::is_of_a_node);
        let presence = if self.node_health().presence == Presence::Stalled {
            Presence::Stalled
        } else if services > 0 {
            Presence::Running { nodes: services }
        } else if database.is_some() && has_node_lease {
            Presence::Unknown
        } else {
            Presence::Stopped { is_mcp_running: !nodes.is_empty() }
        };
        let watched = nodes.iter().flat_map(|node| node.markets.clone()).collect();
        Ok(Survey { health: Health { presence, database, workers: all_workers(nodes) }, watched })
    }

    /// Finds the database's fault, if it has one, for a process that runs no workers. It tries a write, and then
    /// watches any node whose lease is oddly dated until it is renewed or is plainly dead.
    async fn look_from_outside(&self) -> Result<Option<DatabaseFault>, StoreError> {
        if let Err(error) = self.store.probe_write(self.now()).await {
            return Ok(Some(DatabaseFault::from(&error)));
        }
        for _ in 0..MAX_LOOKS {
            let leases = self.judged_leases().await?;
            if !leases.iter().any(|lease| lease.is_of_a_node() && lease.liveness == Liveness::Unproven) {
                break;
            }
            sleep(LOOK_AGAIN_AFTER).await;
        }
        Ok(None)
    }

    async fn judged_leases(&self) -> Result<Vec<JudgedLease>, StoreError> {
        let rows = self.store.begin().await?.leases().await?;
        Ok(self.leases.judge(rows, self.now()))
    }

    async fn live_nodes(&self, leases: &[JudgedLease]) -> Result<Vec<NodeReport>, StoreError> {
        let is_alive = |report: &NodeReport| {
            let is_its_own = |lease: &&JudgedLease| lease.is_of_a_node() && lease.row.holder == report.node;
            leases.iter().find(is_its_own).is_some_and(|lease| lease.liveness == Liveness::Renewing)
        };
        let mut nodes = self.store.readings::<NodeReport>().await?;
        nodes.retain(is_alive);
        // This process's stored report is old if the database has been refusing it.
        if let Some(Pulse { report, .. }) = self.pulse.borrow().clone() {
            nodes.retain(|node| node.node != report.node);
            nodes.push(report);
        }
        Ok(nodes)
    }
}

/// Every node's workers. Each node also reports the work that it sees nobody doing: that is listed once, and not at all
/// if a node has since begun it.
fn all_workers(nodes: Vec<NodeReport>) -> Vec<WorkerHealth> {
    let reported = nodes.into_iter().flat_map(|node| node.workers);
    let (missing, mut workers): (Vec<_>, Vec<_>) = reported.partition(|worker| worker.state == WorkerState::Missing);
    for worker in missing {
        if !workers.iter().any(|listed| listed.is_same_job(&worker)) {
            workers.push(worker);
        }
    }
    workers
}
