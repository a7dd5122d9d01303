//! What the adapters of one process share.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tokio::time::{Instant, timeout};

use super::{
    Internet, Rate, Wire, locked,
    pacer::{Pacer, Slot},
    pause::Quiet,
};
use crate::VenueError;

/// For every account on one host together. Bybit bans an address that sends over 600 in 5 s, and the rest of those is
/// left for commands that run beside the service.
const PER_HOST: Rate = Rate::new(570, 5).with_margin(30);
/// How long one read of public data serves every account's entry.
const SHARED_FOR: Duration = Duration::from_secs(1);
/// How long an entry waits for another's read of the same data, before it asks for itself.
const PATIENCE: Duration = Duration::from_secs(1);

/// One process's way to the venues: the wire, the clock, and its count of what it has sent to each host. Clones share
/// all three. The default is the real one.
#[derive(Clone)]
pub struct Network {
    pub(super) wire: Arc<dyn Wire>,
    clock: Arc<dyn Fn() -> Timestamp + Send + Sync>,
    hosts: Arc<Mutex<HashMap<String, Arc<Host>>>>,
}

impl Network {
    /// `clock` gives the time of day. Waits and time-outs run on tokio's time.
    pub fn new(wire: Arc<dyn Wire>, clock: impl Fn() -> Timestamp + Send + Sync + 'static) -> Network {
        Network { wire, clock: Arc::new(clock), hosts: Arc::default() }
    }

    pub(super) fn now(&self) -> Timestamp {
        (self.clock)()
    }

    pub(super) fn host(&self, base: &str) -> Arc<Host> {
        locked(&self.hosts).entry(base.to_owned()).or_insert_with(Host::new).clone()
    }
}

impl Default for Network {
    fn default() -> Network {
        Network::new(Arc::new(Internet::default()), Timestamp::now)
    }
}

type SharedRead = Arc<tokio::sync::Mutex<Option<(Instant, Value)>>>;

pub(super) struct Host {
    pub pacer: Arc<Pacer>,
    /// The venue's clock less ours, once it has been asked.
    pub clock_offset: Mutex<Option<SignedDuration>>,
    /// By the key's fingerprint. Requests that carry no key have `None`.
    senders: Mutex<HashMap<Option<String>, Arc<Sender>>>,
    shared_reads: Mutex<HashMap<String, SharedRead>>,
}

impl Host {
    fn new() -> Arc<Host> {
        Arc::new(Host {
            pacer: Pacer::new(PER_HOST),
            clock_offset: Mutex::default(),
            senders: Mutex::default(),
            shared_reads: Mutex::default(),
        })
    }

    pub fn sender(&self, fingerprint: Option<String>) -> Arc<Sender> {
        locked(&self.senders).entry(fingerprint).or_default().clone()
    }

    /// What `read` gives, or what it gave another account a moment ago. A failure is never shared.
    pub async fn shared(
        &self,
        name: String,
        read: impl Future<Output = Result<Value, VenueError>>,
    ) -> Result<Value, VenueError> {
        let shared = locked(&self.shared_reads).entry(name).or_default().clone();
        let Ok(mut latest) = timeout(PATIENCE, shared.lock()).await else { return read.await };
        if let Some((_, value)) = latest.as_ref().filter(|(read_at, _)| read_at.elapsed() < SHARED_FOR) {
            return Ok(value.clone());
        }
        let value = read.await?;
        *latest = Some((Instant::now(), value.clone()));
        Ok(value)
    }
}

/// One key at one host, however many adapters hold it.
#[derive(Default)]
pub(super) struct Sender {
    pub quiet: Mutex<Quiet>,
    /// The host's slots that are set aside for an entry under way.
    pub set_aside: Mutex<Vec<Slot>>,
    /// The venue's own id for the account, which never changes for a key.
    pub account_id: OnceLock<String>,
    buckets: Mutex<HashMap<String, Arc<Pacer>>>,
}

impl Sender {
    pub fn bucket(&self, name: &str, rate: Rate) -> Arc<Pacer> {
        locked(&self.buckets).entry(name.to_owned()).or_insert_with(|| Pacer::new(rate)).clone()
    }
}

/// An entry's turn at its venue. While it is kept, the entry's requests wait for no other account's.
#[derive(Default)]
#[must_use]
pub struct Turn(pub(super) Option<Arc<Sender>>);

impl Drop for Turn {
    fn drop(&mut self) {
        if let Some(sender) = &self.0 {
            locked(&sender.set_aside).clear();
        }
    }
}
