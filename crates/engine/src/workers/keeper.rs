//! Takes and renews this process's leases, and runs the workers for those that it holds.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use futures::future::join_all;
use lastword_gate::ids::NodeId;
use lastword_store::{LeaseRow, StoreError};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{
    Duties, Job,
    jobs::Planner,
    sharing::lease_to_ask_for,
    supervisor::{Running, supervise},
};
use crate::{
    readings::{NodeReport, WorkerHealth},
    service::Service,
    tenure::Lease,
};

const TICKS_PER_LEASE: u32 = 5;
/// For the venue calls that follow a model's run, each of which ends within 30 seconds.
const TIME_TO_STOP: Duration = Duration::from_secs(45);

struct Keeper {
    service: Arc<Service>,
    node: NodeId,
    planner: Planner,
    running: BTreeMap<(Lease, &'static str), Running>,
    reported: Option<NodeReport>,
}

/// Until `stop`. Each worker then finishes the pass in hand, and the leases are freed for another node.
pub async fn keep(service: Arc<Service>, duties: Duties, stop: CancellationToken) {
    let Some(node) = service.tenure.node().cloned() else { return };
    let tick = service.lease_time().unsigned_abs() / TICKS_PER_LEASE;
    let mut keeper = Keeper {
        planner: Planner::new(service.clone(), duties),
        service,
        node,
        running: BTreeMap::new(),
        reported: None,
    };
    let mut fault = None;
    while !stop.is_cancelled() {
        let now_failing = keeper.tick().await.err().map(|error| error.to_string());
        if let Some(error) = now_failing.as_ref().filter(|_| now_failing != fault) {
            tracing::warn!("cannot renew this node's leases: {error}");
        }
        fault = now_failing;
        stop.run_until_cancelled(sleep(tick)).await;
    }
    keeper.wind_down(tick).await;
}

impl Keeper {
    async fn tick(&mut self) -> Result<(), StoreError> {
        self.running.retain(|_, running| !running.task.is_finished());
        let (jobs, unreachable) = self.planner.jobs().await?;
        let wanted = jobs.iter().map(|job| job.lease.clone()).chain([Lease::Node(self.node.clone())]);
        let kept = self.settle_leases(wanted.map(|lease| (lease.to_string(), lease)).collect()).await?;
        let due: BTreeMap<_, _> = jobs
            .into_iter()
            .filter(|job| kept.contains(&job.lease))
            .map(|job| ((job.lease.clone(), job.name), job))
            .collect();
        self.running.iter().filter(|(key, _)| !due.contains_key(key)).for_each(|(_, running)| running.stop.cancel());
        for (key, job) in due {
            self.running.entry(key).or_insert_with(|| start(&self.service, job));
        }
        self.report(unreachable).await
    }

    /// Returns the leases whose workers should run. One that is leaving is held until its workers have stopped.
    async fn settle_leases(&self, wanted: BTreeMap<String, Lease>) -> Result<BTreeSet<Lease>, StoreError> {
        let (me, now) = (&self.node, self.service.now());
        let (until, mut tx) = (now + self.service.lease_time(), self.service.store.begin().await?);
        tx.renew_leases(me, until).await?;
        let rows = tx.leases().await?;
        let busy: BTreeMap<_, _> = self.running.keys().map(|(lease, _)| (lease.to_string(), lease)).collect();
        let (mut kept, mut leaving, mut free, mut dead) =
            (BTreeSet::new(), BTreeSet::new(), wanted.clone(), Vec::new());
        for LeaseRow { name, holder, expires_at, heir } in &rows {
            if holder == me {
                match (free.remove(name).filter(|_| heir.is_none()), busy.get(name)) {
                    (Some(lease), _) => drop(kept.insert(lease)),
                    (None, Some(lease)) => drop(leaving.insert((*lease).clone())),
                    (None, None) => tx.release_lease(name, me).await?,
                }
            } else if *expires_at > now {
                free.remove(name);
            } else if !wanted.contains_key(name) && tx.take_lease(name, me, now, until).await? {
                // Nobody wants it, and the next tick frees it.
                dead.extend((*name == Lease::Node(holder.clone()).to_string()).then_some(holder));
            }
        }
        for (name, lease) in free {
            kept.extend(tx.take_lease(&name, me, now, until).await?.then_some(lease));
        }
        let kinds: [fn(&Lease) -> bool; 2] =
            [|lease| matches!(lease, Lease::Market(_)), |lease| matches!(lease, Lease::Account(_))];
        for is_of_kind in kinds {
            let shared =
                rows.iter().filter(|row| row.expires_at > now && wanted.get(&row.name).is_some_and(is_of_kind));
            if let Some(row) = lease_to_ask_for(me, &Vec::from_iter(shared)) {
                tx.ask_for_lease(&row.name, me).await?;
            }
        }
        tx.commit().await?;
        self.service.tenure.hold(&kept | &leaving, until);
        for node in dead {
            self.service.store.drop_reading::<NodeReport>(node.as_str()).await?;
        }
        Ok(kept)
    }

    async fn report(&mut self, unreachable: Vec<WorkerHealth>) -> Result<(), StoreError> {
        let workers = self.running.values().map(|running| running.health.borrow().clone()).chain(unreachable).collect();
        let report = NodeReport {
            node: self.node.clone(),
            is_service: self.planner.is_service(),
            markets: self.planner.markets(),
            workers,
        };
        // Another node drops the report of one that it took for dead.
        if self.reported.as_ref() != Some(&report)
            || self.service.store.reading::<NodeReport>(self.node.as_str()).await?.is_none()
        {
            self.service.store.put_reading(self.node.as_str(), &report).await?;
        }
        self.reported = Some(report);
        Ok(())
    }

    /// A worker keeps its lease until it has finished, so that it can still send what it has decided.
    async fn wind_down(mut self, tick: Duration) {
        self.running.values().for_each(|running| running.stop.cancel());
        let alive = Lease::Node(self.node.clone());
        let deadline = Instant::now() + self.service.settings.longest_model_run() + TIME_TO_STOP;
        while !self.running.is_empty() && Instant::now() < deadline {
            drop(timeout(tick, join_all(self.running.values_mut().map(|running| &mut running.task))).await);
            self.running.retain(|_, running| !running.task.is_finished());
            drop(self.settle_leases([(alive.to_string(), alive.clone())].into()).await);
        }
        if !self.running.is_empty() {
            tracing::warn!("some workers did not finish in time; the next start takes up what they left");
            self.running.values().for_each(|running| running.task.abort());
        }
        if let Err(error) = self.service.step_down().await {
            tracing::warn!("cannot free this node's leases, so they will run out instead: {error}");
        }
    }
}

fn start(service: &Service, job: Job) -> Running {
    supervise(job, service.longest_pass().unsigned_abs())
}
