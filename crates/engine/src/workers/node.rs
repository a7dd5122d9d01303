//! A process's main loop: it finds the work to be done, runs the workers whose leases it gets, and reports how they do.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use futures::future::join_all;
use lastword_store::{Outage, StoreError};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::{
    Duties, Job,
    jobs::{JobFinder, OutOfReach, Work},
    supervisor::{Running, supervise},
};
use crate::{
    health::DatabaseFault,
    leases::{Lease, LeaseManager, renewal_interval},
    readings::{NodeReport, WorkerHealth, WorkerState},
    service::{Pulse, Service},
};

/// For the venue calls that follow a model's run, each of which ends within 30 seconds.
const TIME_TO_STOP: Duration = Duration::from_secs(45);
/// How often a stopping node looks whether the passes that requests began have ended.
const LOOK_FOR_REQUESTS_EVERY: Duration = Duration::from_millis(250);

struct Node {
    service: Arc<Service>,
    lease_manager: LeaseManager,
    job_finder: JobFinder,
    running: BTreeMap<JobId, Running>,
    /// Work that is wanted and cannot run here, or runs nowhere.
    undone: Vec<WorkerHealth>,
    stored_report: Option<NodeReport>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct JobId {
    lease: Lease,
    name: &'static str,
}

/// Keeps this process's workers running until `stop`. Each then finishes the pass in hand, and the leases are freed for
/// another node.
pub async fn keep(service: Arc<Service>, duties: Duties, stop: CancellationToken) {
    let id = service.leases.node().clone();
    let interval = renewal_interval(service.lease_term());
    let lease_manager = LeaseManager::new(service.clone(), id);
    let mut node = Node {
        job_finder: JobFinder::new(service.clone(), duties),
        service,
        lease_manager: lease_manager.clone(),
        running: BTreeMap::new(),
        undone: Vec::new(),
        stored_report: None,
    };
    while !stop.is_cancelled() {
        let began = Instant::now();
        let ticked = lease_manager.holding_on(node.tick()).await;
        node.publish(ticked.as_ref().err().map(DatabaseFault::from));
        if ticked.is_err() {
            lease_manager.holding_on(node.ride_out_outage()).await;
        }
        stop.run_until_cancelled(sleep_until(began + interval)).await;
    }
    node.wind_down(interval).await;
}

impl Node {
    async fn tick(&mut self) -> Result<(), StoreError> {
        self.forget_finished();
        let Work { jobs, out_of_reach } = self.job_finder.work().await?;
        let wanted = jobs.iter().map(|job| job.lease.clone()).collect();
        let settled = self.lease_manager.settle(wanted, self.busy_leases()).await?;

        self.undone.clear();
        for OutOfReach { lease, mut health } in out_of_reach {
            if !settled.is_attended(&lease) {
                health.state = WorkerState::Missing;
            }
            self.undone.push(health);
        }
        let mut due = BTreeMap::new();
        for job in jobs {
            if settled.kept.contains(&job.lease) {
                due.insert(JobId { lease: job.lease.clone(), name: job.name }, job);
            } else if !settled.is_attended(&job.lease) {
                let why = "the process that had it has gone silent, and its lease is about to be taken over";
                self.undone.push(job.health(WorkerState::Missing, Some(why.into())));
            }
        }
        self.run_only(due);
        self.store_report().await
    }

    /// Starts the jobs that are due and not yet running, and tells every other worker to stop.
    fn run_only(&mut self, due: BTreeMap<JobId, Job>) {
        for (id, running) in self.running.iter().filter(|(id, _)| !due.contains_key(id)) {
            if self.service.leases.holds(&id.lease) {
                running.stop_among(self.workers_under(&id.lease));
            } else {
                running.stop.cancel();
            }
        }
        let longest_pass = self.service.longest_pass().unsigned_abs();
        for (id, job) in due {
            self.running.entry(id).or_insert_with(|| supervise(job, longest_pass));
        }
    }

    /// Lets the workers go on while the database takes no writes, except those whose lease has moved.
    async fn ride_out_outage(&self) {
        for lease in self.lease_manager.ride_out_outage(self.busy_leases()).await {
            for running in self.workers_under(&lease) {
                running.stop.cancel();
            }
        }
    }

    fn workers_under(&self, lease: &Lease) -> impl Iterator<Item = &Running> {
        self.running.iter().filter(move |(id, _)| id.lease == *lease).map(|(_, running)| running)
    }

    fn busy_leases(&self) -> BTreeSet<Lease> {
        self.running.keys().map(|id| id.lease.clone()).collect()
    }

    fn forget_finished(&mut self) {
        self.running.retain(|_, running| !running.task.is_finished());
    }

    fn report(&self) -> NodeReport {
        let running = self.running.values().map(|running| running.health.borrow().clone());
        NodeReport {
            node: self.lease_manager.node().clone(),
            is_service: self.job_finder.is_service(),
            markets: self.job_finder.markets(),
            workers: running.chain(self.undone.clone()).collect(),
        }
    }

    async fn store_report(&mut self) -> Result<(), StoreError> {
        let store = &self.service.store;
        let report = self.report();
        let key = report.node.as_str();
        let is_unchanged = self.stored_report.as_ref() == Some(&report);
        // Another node drops the report of one that it took for dead.
        if !is_unchanged || store.reading::<NodeReport>(key).await?.is_none() {
            store.put_reading(key, &report).await?;
        }
        self.stored_report = Some(report);
        Ok(())
    }

    /// Tells this process's doors how the last tick went. The log hears of a fault when it begins and when it ends.
    fn publish(&self, database: Option<DatabaseFault>) {
        let is_locked = database.as_ref().is_some_and(|fault| fault.outage == Outage::Locked);
        self.service.store.fail_fast_on_locks(is_locked);

        let pulse = Pulse { at: Instant::now(), database: database.clone(), report: self.report() };
        let earlier = self.service.pulse.send_replace(Some(pulse));
        if database == earlier.and_then(|pulse| pulse.database) {
            return;
        }
        match database {
            Some(fault) => tracing::error!("{fault}"),
            None => tracing::info!("the database takes writes again"),
        }
    }

    /// Stops every worker and frees the leases. A worker keeps its lease until it has finished, so that it can still
    /// send what it has decided.
    async fn wind_down(mut self, interval: Duration) {
        for running in self.running.values() {
            running.stop.cancel();
        }
        let deadline = Instant::now() + self.service.settings.longest_model_run() + TIME_TO_STOP;
        while self.is_at_work() && Instant::now() < deadline {
            if self.running.is_empty() {
                sleep(LOOK_FOR_REQUESTS_EVERY).await;
            }
            let tasks = self.running.values_mut().map(|running| &mut running.task);
            // Whether or not they have ended by then, the leases are due to be renewed.
            let _ = timeout(interval, join_all(tasks)).await;
            self.forget_finished();
            let settled = self.lease_manager.settle(BTreeSet::new(), self.busy_leases()).await;
            self.publish(settled.as_ref().err().map(DatabaseFault::from));
        }
        if !self.running.is_empty() {
            tracing::warn!("some workers did not finish in time; the next start takes up what they left");
        }
        for running in self.running.values() {
            running.task.abort();
        }
        if let Err(error) = self.service.step_down().await {
            tracing::warn!("cannot free this node's leases, so they will run out instead: {error}");
        }
    }

    /// Whether a worker is running, or a pass that a request began.
    fn is_at_work(&self) -> bool {
        !self.running.is_empty() || self.service.leases.is_any_in_use()
    }
}
