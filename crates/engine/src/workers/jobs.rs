//! Which workers should be running, given the markets and the accounts as they are now.

use std::sync::Arc;

use lastword_gate::{
    ids::{AccountId, MarketId},
    names::Venue,
};
use lastword_store::StoreError;
use tokio::sync::watch;

use super::{
    Job,
    accounts::{CondorMonitor, OrderWorker},
    expirer::Expirer,
    health_of,
    market::MarketWorker,
    poller::TargetPoller,
    reconciler::Reconciler,
};
use crate::{
    leases::Lease,
    readings::{WorkerHealth, WorkerState},
    service::Service,
};

/// Several targets can fire at once, and each is a run.
const MODEL_RUNS_IN_A_PASS: u32 = 3;

pub enum Duties {
    /// Everything, and these jobs of the front door's too.
    Serve(Vec<Job>),
    /// One account's condors, for as long as no service holds them.
    Condors(AccountId),
}

/// What should be running now.
pub(super) struct Work {
    pub jobs: Vec<Job>,
    /// Work on accounts that this process cannot reach, such as for want of a key. It is left for one that can.
    pub out_of_reach: Vec<(Lease, WorkerHealth)>,
}

pub(super) struct JobFinder {
    service: Arc<Service>,
    only: Option<AccountId>,
    markets: Vec<MarketId>,
    standing: Vec<Job>,
}

impl JobFinder {
    pub fn new(service: Arc<Service>, duties: Duties) -> JobFinder {
        let (only, mut standing, markets) = match duties {
            Duties::Serve(extra) => {
                (None, extra, service.settings.markets.iter().cloned().chain(service.bias_market()).collect())
            }
            Duties::Condors(account) => (Some(account), Vec::new(), Vec::new()),
        };
        let shared = service.clone();
        standing.push(Job::new("proposal_expirer", Lease::Chore("expirer"), move || Expirer(shared.clone())));
        standing.extend(markets.iter().flat_map(|market| market_jobs(&service, market)));
        JobFinder { service, only, markets, standing }
    }

    pub fn is_service(&self) -> bool {
        self.only.is_none()
    }

    pub fn markets(&self) -> Vec<MarketId> {
        self.markets.clone()
    }

    /// A paper account with nothing in play needs no worker.
    pub async fn work(&self) -> Result<Work, StoreError> {
        let service = &self.service;
        let mut jobs = self.standing.clone();
        let mut out_of_reach = Vec::new();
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
                    Some(fault) => {
                        out_of_reach.push(unreachable("reconciler", Lease::Account(id.clone()), fault.clone()))
                    }
                    None => {
                        let service = service.clone();
                        let start = move || Reconciler::new(service.clone(), member.trader.clone());
                        jobs.push(Job::new("reconciler", Lease::Account(id.clone()), start));
                    }
                }
            }
            // A broker may have an order of ours that the database does not know.
            let may_have_strays = venue != Venue::Paper && account.settings.connection.trades_options();
            if with_condors.contains(id) || may_have_strays {
                match service.options_desk(account) {
                    Ok(_) => jobs.extend(condor_jobs(service, id)),
                    Err(fault) => {
                        out_of_reach.push(unreachable("condor_monitor", Lease::Condors(id.clone()), fault.to_string()))
                    }
                }
            }
        }
        Ok(Work { jobs, out_of_reach })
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
        let start = move || TargetPoller::new(service.clone(), scanner.clone());
        // The market's worker may be waiting on one account's venue, and the others' targets must not wait with it.
        jobs.push(Job::new("target_poller", lease, start).stopping_last());
    }
    let time_for_models = service.settings.longest_model_run() * MODEL_RUNS_IN_A_PASS;
    jobs.into_iter().map(|job| job.allowing(time_for_models)).collect()
}

fn condor_jobs(service: &Arc<Service>, account: &AccountId) -> [Job; 2] {
    let (lease, parts) = (Lease::Condors(account.clone()), (service.clone(), account.clone()));
    let for_orders = parts.clone();
    [
        Job::new("condor_orders", lease.clone(), move || OrderWorker(for_orders.0.clone(), for_orders.1.clone())),
        Job::new("condor_monitor", lease, move || CondorMonitor(parts.0.clone(), parts.1.clone())),
    ]
}

fn unreachable(worker: &str, lease: Lease, error: String) -> (Lease, WorkerHealth) {
    let health = health_of(worker, &lease, WorkerState::Failing, Some(error));
    (lease, health)
}
