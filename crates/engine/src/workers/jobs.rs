//! Which workers should be running, given the markets and the accounts as they are now.

use std::sync::Arc;

use lastword_gate::{
    ids::{AccountId, MarketId},
    names::Venue,
};
use lastword_store::{Account, StoreError};
use tokio::sync::watch;

use super::{
    Job,
    accounts::{CondorMonitor, OrderWorker, Reconciler},
    expirer::Expirer,
    market::MarketWorker,
    poller::TargetPoller,
};
use crate::{
    readings::{WorkerHealth, WorkerState},
    service::Service,
    tenure::Lease,
};

pub enum Duties {
    /// Everything, and these jobs of the front door's too.
    Serve(Vec<Job>),
    /// One account's condors, for as long as no service holds them.
    Condors(AccountId),
}

pub(super) struct Planner {
    service: Arc<Service>,
    only: Option<AccountId>,
    markets: Vec<MarketId>,
    standing: Vec<Job>,
}

impl Planner {
    pub fn new(service: Arc<Service>, duties: Duties) -> Planner {
        let (only, mut standing, markets) = match duties {
            Duties::Serve(extra) => {
                (None, extra, service.settings.markets.iter().cloned().chain(service.bias_market()).collect())
            }
            Duties::Condors(account) => (Some(account), Vec::new(), Vec::new()),
        };
        let shared = service.clone();
        standing.push(Job::new("proposal_expirer", Lease::Chore("expirer"), move || Expirer(shared.clone())));
        standing.extend(markets.iter().flat_map(|market| market_jobs(&service, market)));
        Planner { service, only, markets, standing }
    }

    pub fn is_service(&self) -> bool {
        self.only.is_none()
    }

    pub fn markets(&self) -> Vec<MarketId> {
        self.markets.clone()
    }

    /// A paper account with nothing in play needs no worker. An account that this process cannot reach is left for one
    /// that can, and is returned as a fault.
    pub async fn jobs(&self) -> Result<(Vec<Job>, Vec<WorkerHealth>), StoreError> {
        let (service, mut jobs, mut faults) = (&self.service, self.standing.clone(), Vec::new());
        let (accounts, busy) = match &self.only {
            Some(id) => (vec![service.store.account(id).await?], Default::default()),
            None => (service.refresh_roster().await?, service.store.busy_accounts(None).await?),
        };
        let with_condors = service.store.accounts_with_condors().await?;
        for account in &accounts {
            let (id, venue) = (&account.id, account.settings.connection.venue());
            let is_due = self.is_service() && (venue != Venue::Paper || busy.contains(id));
            if let Some(member) = service.member(account).filter(|_| is_due) {
                match &member.fault {
                    Some(fault) => faults.push(unreachable("reconciler", account, fault.clone())),
                    None => {
                        let service = service.clone();
                        let start = move || Reconciler::new(service.clone(), member.trader.clone());
                        jobs.push(Job::new("reconciler", Lease::Account(id.clone()), start));
                    }
                }
            }
            if with_condors.contains(id) {
                match service.options_desk(account) {
                    Ok(_) => jobs.extend(condor_jobs(service, id)),
                    Err(fault) => faults.push(unreachable("condor_monitor", account, fault.to_string())),
                }
            }
        }
        Ok((jobs, faults))
    }
}

/// The poller needs the worker's levels, so the two share a lease. The planner never runs for stocks.
fn market_jobs(service: &Arc<Service>, market: &MarketId) -> Vec<Job> {
    let (lease, is_stock, (publish, scanner)) =
        (Lease::Market(market.clone()), market.venue.trades_stocks(), watch::channel(None));
    let (shared, id) = (service.clone(), market.clone());
    let start = move || MarketWorker::new(shared.clone(), id.clone(), publish.clone());
    let mut jobs = vec![Job::new(if is_stock { "alpaca" } else { "perpetuals" }, lease.clone(), start)];
    if !is_stock {
        let service = service.clone();
        jobs.push(Job::new("target_poller", lease, move || TargetPoller::new(service.clone(), scanner.clone())));
    }
    jobs
}

fn condor_jobs(service: &Arc<Service>, account: &AccountId) -> [Job; 2] {
    let (lease, parts) = (Lease::Condors(account.clone()), (service.clone(), account.clone()));
    let for_orders = parts.clone();
    [
        Job::new("condor_orders", lease.clone(), move || OrderWorker(for_orders.0.clone(), for_orders.1.clone())),
        Job::new("condor_monitor", lease, move || CondorMonitor(parts.0.clone(), parts.1.clone())),
    ]
}

fn unreachable(worker: &str, account: &Account, error: String) -> WorkerHealth {
    let (worker, account) = (worker.into(), Some(account.id.clone()));
    WorkerHealth { worker, market: None, account, state: WorkerState::Failing, restarts: 0, error: Some(error) }
}
