//! The workers that look after one account.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use jiff::SignedDuration;
use lastword_gate::{ids::AccountId, names::Venue, proposal::Refusal};
use tokio::sync::Notify;

use super::{Pass, Trouble, Worker};
use crate::{
    options::OptionsDesk,
    perps::{Reconciled, Trader},
    readings::AccountCheck,
    service::Service,
    venue_call::in_time,
};

const EQUITY_EVERY: SignedDuration = SignedDuration::from_secs(60);
const WALK_EVERY: Duration = Duration::from_secs(1);
/// Each pass reads a chain, which is many requests.
const POLLS_PER_MONITOR: u32 = 6;

pub(super) struct Reconciler {
    service: Arc<Service>,
    trader: Arc<Trader>,
    last: Option<AccountCheck>,
}

impl Reconciler {
    pub fn new(service: Arc<Service>, trader: Arc<Trader>) -> Reconciler {
        Reconciler { service, trader, last: None }
    }
}

#[async_trait]
impl Worker for Reconciler {
    async fn pass(&mut self) -> Result<Pass, Trouble> {
        let Reconciled { events, foreign, unchecked, .. } = self.trader.reconcile().await.map_err(cause)?;
        if unchecked > 0 {
            return Err(format!("orders that could not be checked: {unchecked}").into());
        }
        let (at, not_ours) = (self.service.now(), foreign.iter().map(ToString::to_string).collect::<Vec<_>>());
        let is_current = |last: &AccountCheck| {
            events.is_empty() && last.not_ours == not_ours && at.duration_since(last.at) < EQUITY_EVERY
        };
        if self.trader.venue() != Venue::Paper && !self.last.as_ref().is_some_and(is_current) {
            let check = AccountCheck { at, equity: in_time(self.trader.broker.balance()).await?.equity, not_ours };
            self.service.store.put_reading(self.trader.id.as_str(), &check).await?;
            self.last = Some(check);
        }
        Ok(Pass::Done(self.service.poll()))
    }

    fn alarm(&self) -> Option<Arc<Notify>> {
        Some(self.trader.has_work.clone())
    }
}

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
