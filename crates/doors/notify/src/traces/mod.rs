//! Sends each agent's finished run to a collector, as a trace.

mod collector;
mod spans;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use lastword_engine::{
    audit_tail::AuditTail,
    leases::Lease,
    records::{Record, Viewer},
    service::Service,
    timeline::timeline,
    workers::{Job, Pass, Trouble, Worker},
};
use lastword_gate::names::Mode;
use lastword_perps::{Event, Happened};
use serde_json::Value;

use self::{collector::SendError, spans::Run};

pub use self::collector::Collector;

const REST: Duration = Duration::from_secs(1);

pub fn job(service: Arc<Service>, collector: Collector) -> Job {
    let name = collector.name;
    let collector = Arc::new(collector);
    Job::new(name, Lease::Chore(name), move || Exporter {
        tail: AuditTail::new(service.clone(), name),
        service: service.clone(),
        collector: collector.clone(),
        fault: None,
    })
}

/// The worker that follows the audit log for one collector.
struct Exporter {
    service: Arc<Service>,
    tail: AuditTail,
    collector: Arc<Collector>,
    /// Why the last batch was dropped. It stays in health until a later one gets through.
    fault: Option<String>,
}

#[async_trait]
impl Worker for Exporter {
    async fn pass(&mut self) -> Result<Pass, Trouble> {
        let batch = self.tail.read().await?;
        let mut spans = Vec::new();
        for logged in &batch.records {
            if let Record::Setup(event) = &logged.record {
                spans.extend(self.spans_of(event).await?);
            }
        }
        if !spans.is_empty() {
            self.fault = match self.collector.send(spans).await {
                Ok(()) => None,
                Err(SendError::NotTaken(cause)) => return Err(format!("its traces will be sent again: {cause}").into()),
                Err(SendError::Dropped(cause)) => Some(format!("its last traces were dropped: {cause}")),
            };
        }
        if let Some(last) = batch.last {
            self.tail.move_to(last).await?;
        }
        if let Some(fault) = &self.fault {
            return Err(fault.clone().into());
        }
        Ok(Pass::Done(if batch.last.is_some() { Duration::ZERO } else { REST }))
    }

    fn is_best_effort(&self) -> bool {
        true
    }
}

impl Exporter {
    /// The spans of the run that this event ends, if it ends one.
    async fn spans_of(&self, Event { evaluation, what, .. }: &Event) -> Result<Vec<Value>, Trouble> {
        let ends_a_run = match what {
            Happened::PlanResolved { mode, .. } => *mode == Mode::Active,
            Happened::EntryDecided(_) | Happened::ShadowFinished(_) | Happened::Reassessed(_) => true,
            _ => false,
        };
        if !ends_a_run {
            return Ok(Vec::new());
        }
        let timeline = timeline(self.service.as_ref(), evaluation.as_str(), &Viewer::Machine).await?;
        // Whoever runs the service reads the collector, so a private signal goes there only while there is nobody else.
        if timeline.evaluation.account.is_some() && self.service.users().all().await?.len() > 1 {
            return Ok(Vec::new());
        }
        Ok(Run::ended_by(what, &timeline).map(|run| run.spans(&self.service.settings)).unwrap_or_default())
    }
}
