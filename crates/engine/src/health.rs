//! Whether the service is doing its work. Every door shows this one value.
//!
//! Health means that work was lately done, by a live worker, on a database that takes writes.

use std::{collections::BTreeSet, fmt};

use lastword_gate::{ids::MarketId, wrapper::clipped};
use lastword_store::{Outage, StoreError};
use serde::{Deserialize, Serialize};

use crate::{
    readings::{WorkerHealth, WorkerState},
    workers::reader_of,
};

lastword_gate::named_by_serde!(Condition);

const MAX_DETAIL_CHARS: usize = 200;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Health {
    pub presence: Presence,
    /// Set if the latest write failed.
    pub database: Option<DatabaseFault>,
    /// The workers that run, and those that should.
    pub workers: Vec<WorkerHealth>,
}

/// Health in one word, from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Condition {
    Ok,
    /// Every worker runs, but something outside fails, such as a venue. A restart would not help.
    Degraded,
    /// Some work is not being done.
    Down,
}

/// Whether any `serve` process is alive.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    Running {
        nodes: usize,
    },
    Stopped {
        is_mcp_running: bool,
    },
    /// A node has not said that it stopped, and the database would not let it say that it is alive.
    Unknown,
    /// This very process has stopped renewing its leases.
    Stalled,
    /// The data is a replay's or the demo's, and no worker runs on it.
    NotNeeded,
}

/// Why the database takes no writes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DatabaseFault {
    pub outage: Outage,
    /// The database's own words.
    detail: String,
}

impl Health {
    pub fn condition(&self) -> Condition {
        let is_present = matches!(self.presence, Presence::Running { .. } | Presence::NotNeeded);
        if !is_present || self.database.is_some() {
            return Condition::Down;
        }
        match self.workers.iter().map(|worker| worker.state).max() {
            None | Some(WorkerState::Ok | WorkerState::Starting) => Condition::Ok,
            Some(WorkerState::Failing) => Condition::Degraded,
            Some(WorkerState::Restarting | WorkerState::Stuck | WorkerState::Missing) => Condition::Down,
        }
    }

    /// How many `serve` processes are known to be alive.
    pub fn nodes(&self) -> usize {
        if let Presence::Running { nodes } = self.presence { nodes } else { 0 }
    }

    /// A sentence for each thing that is wrong, the gravest first.
    pub fn faults(&self) -> Vec<String> {
        let mut faults = self.faults_of_the_service();
        faults.extend(self.workers.iter().filter_map(worker_fault));
        faults
    }

    /// Those that are no single worker's.
    pub(crate) fn faults_of_the_service(&self) -> Vec<String> {
        self.database.iter().map(DatabaseFault::to_string).chain(self.presence.fault()).collect()
    }

    /// The markets whose candles and prices nobody is reading.
    pub fn unread_markets(&self) -> BTreeSet<&MarketId> {
        let unwell = self.workers.iter().filter(|health| health.state >= WorkerState::Failing);
        unwell.filter_map(|health| health.market.as_ref().filter(|market| health.worker == reader_of(market))).collect()
    }
}

impl Presence {
    fn fault(self) -> Option<String> {
        match self {
            Presence::Running { .. } | Presence::NotNeeded => None,
            Presence::Stopped { is_mcp_running } => {
                let besides =
                    if is_mcp_running { ", except that `lastword mcp` watches its own account's condors" } else { "" };
                Some(format!(
                    "The service is not running, so nothing looks after entries and positions{besides}. \
                     Start `lastword serve`."
                ))
            }
            Presence::Unknown => Some(
                "The service cannot report until the database takes writes, so what follows may be out of date.".into(),
            ),
            Presence::Stalled => Some("This node has stopped renewing its leases. Restart it.".into()),
        }
    }
}

fn worker_fault(health: &WorkerHealth) -> Option<String> {
    let WorkerHealth { worker, state, error, .. } = health;
    let error = error.as_ref().filter(|_| *state >= WorkerState::Failing)?;
    let subject = health.subject().map(|subject| format!(" for {subject}")).unwrap_or_default();
    Some(format!("The {worker} worker{subject} is {state}: {error}."))
}

impl DatabaseFault {
    /// The fault of a write that has neither failed nor ended.
    pub(crate) fn unanswered() -> DatabaseFault {
        DatabaseFault { outage: Outage::Unreachable, detail: String::new() }
    }
}

impl From<&StoreError> for DatabaseFault {
    fn from(error: &StoreError) -> DatabaseFault {
        DatabaseFault { outage: error.outage(), detail: clipped(&error.to_string(), MAX_DETAIL_CHARS).to_string() }
    }
}

impl fmt::Display for DatabaseFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.outage {
            Outage::Locked => write!(f, "The database is locked by another program")?,
            Outage::Full => write!(f, "The database's disk is full or failing")?,
            Outage::Unreachable => write!(f, "The database does not answer")?,
            Outage::Failing => write!(f, "The database is failing ({})", self.detail)?,
        }
        write!(f, ". No order is sent until it takes writes; stops and targets at the venues still work.")
    }
}
