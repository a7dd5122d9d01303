//! The workers that look after one account's condors.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use lastword_gate::{ids::AccountId, proposal::Refusal};

use super::{Pass, Trouble, Worker};
use crate::{options::OptionsDesk, service::Service};

const WALK_EVERY: Duration = Duration::from_secs(1);
/// Each pass reads a chain, which is many requests.
const POLLS_PER_MONITOR: u32 = 6;

pub(super) struct OrderWorker(pub Arc<Service>, pub AccountId);

#[async_trait]
impl Worker for OrderWorker {
    async fn pass(&mut self) -> Result<Pass, Trouble> {
        desk(&self.0, &self.1).await?.try_work().await.map_err(cause)?;
        Ok(Pass::Done(WALK_EVERY))
    }
}

pub(super) struct CondorMonitor(pub Arc<Service>, pub AccountId);

#[async_trait]
impl Worker for CondorMonitor {
    async fn pass(&mut self) -> Result<Pass, Trouble> {
        let desk = desk(&self.0, &self.1).await?;
        let reconciled = desk.reconcile().await;
        match desk.monitor().await.and(reconciled) {
            Ok(_) => Ok(Pass::Done(self.0.poll() * POLLS_PER_MONITOR)),
            Err(refusal) => Err(cause(refusal)),
        }
    }

    fn retry_after(&self) -> Duration {
        self.0.poll() * POLLS_PER_MONITOR
    }
}

async fn desk(service: &Service, account: &AccountId) -> Result<Arc<OptionsDesk>, Trouble> {
    Ok(service.options_desk(&service.store.account(account).await?)?)
}

pub(super) fn cause(refusal: Refusal) -> Trouble {
    refusal.cause.into()
}
