//! Keeps this process's leases, runs the workers for those that it holds, and reports how they do.

use std::{
    collections::{BTreeMap, BTreeSet},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use futures::future::join_all;
use lastword_gate::ids::NodeId;
use lastword_store::{Outage, StoreError};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::{
    Duties,
    jobs::{JobFinder, Work},
    lease_round::LeaseRound,
    supervisor::{Running, supervise},
};
use crate::{
    health::DatabaseFault,
    leases::{Lease, renewal_interval},
    readings::{NodeReport, WorkerHealth, WorkerState},
    service::{Pulse, Service},
};

/// For the venue calls that follow a model's run, each of which ends within 30 seconds.
const TIME_TO_STOP: Duration = Duration::from_secs(45);
/// How often a stopping node looks whether the passes that requests began have ended.
const REQUESTS_END_IN: Duration = Duration::from_millis(250);
/// A little longer than SQLite waits for a lock, so that a lock is usually named as one.
const UNANSWERED_AFTER: Duration = Duration::from_secs(6);

struct LeaseManager {
    service: Arc<Service>,
    node: NodeId,
    job_finder: JobFinder,
    running: BTreeMap<(Lease, &'static str), Running>,
    /// Work that is wanted and cannot run here, or runs nowhere.
    undone: Vec<WorkerHealth>,
    stored_report: Option<NodeReport>,
}

/// Runs until `stop`. Each worker then finishes the pass in hand, and the leases are freed for another node.
pub async fn keep(service: Arc<Service>, duties: Duties, stop: CancellationToken) {
    let Some(node) = service.leases.node().cloned() else { return };
    let interval = renewal_interval(service.lease_term());
    let mut manager = LeaseManager {
        job_finder: JobFinder::new(service.clone(), duties),
        service: service.clone(),
        node,
        running: BTreeMap::new(),
        undone: Vec::new(),
        stored_report: None,
    };
    while !stop.is_cancelled() {
        let began = Instant::now();
        let ticked = holding_on(&service, manager.tick()).await;
        manager.publish(ticked.as_ref().err().map(DatabaseFault::from));
        if ticked.is_err() {
            holding_on(&service, manager.ride_out_outage()).await;
        }
        stop.run_until_cancelled(sleep_until(began + interval)).await;
    }
    manager.wind_down(interval).await;
}

/// Waits for the database for as long as it takes. Meanwhile the workers keep their leases, and health says what is slow.
async fn holding_on<T>(service: &Service, call: impl Future<Output = T>) -> T {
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

impl LeaseManager {
    async fn tick(&mut self) -> Result<(), StoreError> {
        self.running.retain(|_, running| !running.task.is_finished());
        let Work { jobs, out_of_reach } = self.job_finder.work().await?;
        let settled = self.round(jobs.iter().map(|job| job.lease.clone())).settle().await?;
        let is_attended = |lease: &Lease| settled.attended.contains(&lease.to_string());

        self.undone.clear();
        for (lease, mut health) in out_of_reach {
            if !is_attended(&lease) {
                health.state = WorkerState::Missing;
            }
            self.undone.push(health);
        }
        let mut due = BTreeMap::new();
        for job in jobs {
            if settled.kept.contains(&job.lease) {
                due.insert((job.lease.clone(), job.name), job);
            } else if !is_attended(&job.lease) {
                let why = "the process that had it has gone silent, and its lease is about to be taken over";
                self.undone.push(job.health(WorkerState::Missing, Some(why.into())));
            }
        }
        for ((lease, _), running) in self.running.iter().filter(|(key, _)| !due.contains_key(key)) {
            let is_still_held = self.service.leases.holds(lease);
            let beside = self.running.iter().filter(|((other, _), _)| other == lease && is_still_held);
            running.stop_among(beside.map(|(_, other)| other));
        }
        let longest_pass = self.service.longest_pass().unsigned_abs();
        for (key, job) in due {
            self.running.entry(key).or_insert_with(|| supervise(job, longest_pass));
        }
        self.store_report().await
    }

    /// The workers go on while the database takes no writes, since they can still put back a stop. Only a lease that is
    /// seen to have moved is given up.
    async fn ride_out_outage(&self) {
        let leases = &self.service.leases;
        let term = self.service.lease_term();
        let began = Instant::now();
        leases.excuse_silence();
        let Ok(held) = self.round([]).still_held().await else { return leases.hold_on(term) };
        for (_, running) in self.running.iter().filter(|((lease, _), _)| !held.contains(lease)) {
            running.stop.cancel();
        }
        leases.hold(held, began, term);
    }

    /// A round in which this node wants these leases, and the one that shows it to be alive.
    fn round(&self, wanted: impl IntoIterator<Item = Lease>) -> LeaseRound<'_> {
        let mut wanted = BTreeSet::from_iter(wanted);
        wanted.insert(Lease::Node(self.node.clone()));
        let busy = self.running.keys().map(|(lease, _)| lease.clone()).collect();
        LeaseRound { service: &self.service, node: &self.node, wanted, busy }
    }

    fn report(&self) -> NodeReport {
        let running = self.running.values().map(|running| running.health.borrow().clone());
        NodeReport {
            node: self.node.clone(),
            is_service: self.job_finder.is_service(),
            markets: self.job_finder.markets(),
            workers: running.chain(self.undone.clone()).collect(),
        }
    }

    async fn store_report(&mut self) -> Result<(), StoreError> {
        let store = &self.service.store;
        let report = self.report();
        let is_unchanged = self.stored_report.as_ref() == Some(&report);
        // Another node drops the report of one that it took for dead.
        if !is_unchanged || store.reading::<NodeReport>(self.node.as_str()).await?.is_none() {
            store.put_reading(self.node.as_str(), &report).await?;
        }
        self.stored_report = Some(report);
        Ok(())
    }

    /// Tells this process's doors how the last tick went. The log hears of a fault when it begins and when it ends.
    fn publish(&self, database: Option<DatabaseFault>) {
        let is_locked = database.as_ref().is_some_and(|fault| fault.outage == Outage::Locked);
        self.service.store.fail_fast_on_locks(is_locked);

        let pulse = Pulse { at: Instant::now(), database: database.clone(), report: self.report() };
        let before = self.service.pulse.send_replace(Some(pulse)).and_then(|pulse| pulse.database);
        match database {
            unchanged if unchanged == before => {}
            Some(fault) => tracing::error!("{fault}"),
            None => tracing::info!("the database takes writes again"),
        }
    }

    /// A worker keeps its lease until it has finished, so that it can still send what it has decided.
    async fn wind_down(mut self, interval: Duration) {
        self.running.values().for_each(|running| running.stop.cancel());
        let deadline = Instant::now() + self.service.settings.longest_model_run() + TIME_TO_STOP;
        while (!self.running.is_empty() || self.service.leases.is_any_in_use()) && Instant::now() < deadline {
            if self.running.is_empty() {
                sleep(REQUESTS_END_IN).await;
            }
            let tasks = self.running.values_mut().map(|running| &mut running.task);
            let _ = timeout(interval, join_all(tasks)).await;
            self.running.retain(|_, running| !running.task.is_finished());
            let settled = self.round([]).settle().await;
            self.publish(settled.as_ref().err().map(DatabaseFault::from));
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
