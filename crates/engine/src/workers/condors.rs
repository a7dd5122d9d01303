//! The workers that look after one account's condors.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use lastword_gate::{ids::AccountId, proposal::Refusal};

use super::{Pass, Trouble, Worker};
use crate::{options::OptionsDesk, service::Service};

const WALK_EVERY: Duration = Duration::from_secs(1);
/// Each pass reads a chain, which is many requests.
const POLLS_PER_MONITOR: u32 = 6;

/// One account's options desk, looked up afresh for each pass because the account may have changed.
#[derive(Clone)]
pub(super) struct DeskOf {
    pub service: Arc<Service>,
    pub account: AccountId,
}

impl DeskOf {
    async fn open(&self) -> Result<Arc<OptionsDesk>, Trouble> {
        let account = self.service.store.account(&self.account).await?;
        self.service.latest_options_desk(&account).await.map_err(cause)
    }
}

/// Follows the account's working orders, and walks their prices.
pub(super) struct OrderWorker(pub DeskOf);

#[async_trait]
impl Worker for OrderWorker {
    async fn pass(&mut self) -> Result<Pass, Trouble> {
        let desk = self.0.open().await?;
        desk.try_work().await.map_err(cause)?;
        Ok(Pass::Done(WALK_EVERY))
    }
}

/// Checks the account's open condors against the broker and against their exit rules.
pub(super) struct CondorMonitor(pub DeskOf);

impl CondorMonitor {
    fn interval(&self) -> Duration {
        self.0.service.poll() * POLLS_PER_MONITOR
    }
}

#[async_trait]
impl Worker for CondorMonitor {
    async fn pass(&mut self) -> Result<Pass, Trouble> {
        let desk = self.0.open().await?;
        // Exit rules are checked even if the broker's positions could not be read.
        let reconciled = desk.reconcile().await;
        desk.monitor().await.map_err(cause)?;
        reconciled.map_err(cause)?;
        Ok(Pass::Done(self.interval()))
    }

    fn retry_after(&self) -> Duration {
        self.interval()
    }
}

fn cause(refusal: Refusal) -> Trouble {
    refusal.cause.into()
}
