//! One market's signal worker. Each account's signals go in turn, on a task of its own, so that no account waits for
//! another's model or venue.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::FutureExt;
use lastword_gate::ids::{AccountId, MarketId};
use lastword_store::StoredSignal;
use tokio::{
    sync::{Notify, watch},
    time::sleep,
};
use tokio_util::task::AbortOnDropHandle;

use super::act::{Acting, Progress};
use crate::{
    perps::Desk,
    service::Service,
    workers::{Pass, Published, Trouble, Worker},
};

/// A door in this process wakes the worker at once. This is for those in other processes.
const LOOK_EVERY: Duration = Duration::from_millis(500);

pub(crate) struct SignalWorker {
    service: Arc<Service>,
    market: MarketId,
    scanner: watch::Receiver<Published>,
    desk: Arc<Desk>,
    alarm: Arc<Notify>,
    running: BTreeMap<AccountId, AbortOnDropHandle<Result<Progress, Trouble>>>,
}

impl SignalWorker {
    pub fn new(service: Arc<Service>, market: MarketId, scanner: watch::Receiver<Published>) -> SignalWorker {
        SignalWorker {
            desk: Arc::new(service.desk().for_outside_signals()),
            alarm: service.signal_alarms.get(&market).cloned().unwrap_or_default(),
            service,
            market,
            scanner,
            running: BTreeMap::new(),
        }
    }

    /// Takes in the tasks that have ended, and returns the failure of one of them.
    fn reap(&mut self) -> Option<Trouble> {
        let mut failure = None;
        self.running.retain(|_, task| {
            let Some(ended) = task.now_or_never() else { return true };
            if let Err(trouble) = ended.unwrap_or_else(|_| Err("acting on a signal crashed".into())) {
                failure = Some(trouble);
            }
            false
        });
        failure
    }

    fn start(&mut self, account: AccountId, queue: Vec<StoredSignal>) {
        let acting = Acting {
            service: self.service.clone(),
            desk: self.desk.clone(),
            market: self.market.clone(),
            scanner: self.scanner.clone(),
        };
        let alarm = self.alarm.clone();
        let task = tokio::spawn(async move {
            let progress = acting.act_on(queue).await;
            if !matches!(progress, Ok(Progress::Done)) {
                // It holds its account's place meanwhile, or two that wait would keep waking each other.
                sleep(LOOK_EVERY).await;
            }
            // More may have come meanwhile.
            alarm.notify_one();
            progress
        });
        self.running.insert(account, AbortOnDropHandle::new(task));
    }
}

#[async_trait]
impl Worker for SignalWorker {
    async fn pass(&mut self) -> Result<Pass, Trouble> {
        // Before the read, so that no signal is taken up again from a list that is older than its end.
        let failure = self.reap();
        let mut queues = BTreeMap::<AccountId, Vec<StoredSignal>>::new();
        for signal in self.service.store.pending_signals(Some(&self.market)).await? {
            queues.entry(signal.account.clone()).or_default().push(signal);
        }
        for (account, queue) in queues {
            if !self.running.contains_key(&account) {
                self.start(account, queue);
            }
        }
        failure.map_or(Ok(Pass::Done(LOOK_EVERY)), Err)
    }

    async fn finish(&mut self) {
        for task in std::mem::take(&mut self.running).into_values() {
            // A signal that failed is still pending, for the market's next holder.
            let _ = task.await;
        }
        self.desk.finish().await;
    }

    fn retry_after(&self) -> Duration {
        LOOK_EVERY
    }

    fn alarm(&self) -> Option<Arc<Notify>> {
        Some(self.alarm.clone())
    }
}
