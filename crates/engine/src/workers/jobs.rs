//! Which workers should be running, given the markets and the accounts as they are now.

use std::sync::Arc;

use lastword_gate::{
    capabilities::AssetClass,
    ids::{AccountId, MarketId},
    names::Venue,
};
use lastword_store::{Account, Connection, StoreError};
use tokio::sync::watch;

use super::{
    Job,
    condors::{CondorMonitor, DeskOf, OrderWorker},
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
    signals::SignalWorker,
};

/// Several targets can fire at once, and each is a run.
const MODEL_RUNS_IN_A_PASS: u32 = 3;

/// The work that a process takes on.
pub enum Duties {
    /// Everything, and these jobs of the front door's too.
    Serve(Vec<Job>),
    /// One account's condors and orders, for as long as no service holds them.
    Account(AccountId),
}

/// What should be running now.
pub(super) struct Work {
    pub jobs: Vec<Job>,
    pub out_of_reach: Vec<OutOfReach>,
}

/// Work on an account that this process cannot reach, such as for want of a key. It is left for one that can.
pub(super) struct OutOfReach {
    pub lease: Lease,
    pub health: WorkerHealth,
}

impl OutOfReach {
    fn new(worker: &str, lease: Lease, error: String) -> OutOfReach {
        let health = health_of(worker, &lease, WorkerState::Failing, Some(error));
        OutOfReach { lease, health }
    }
}

pub(super) struct JobFinder {
    service: Arc<Service>,
    /// Set if this process looks after nothing but one account.
    only_account: Option<AccountId>,
    markets: Vec<MarketId>,
    /// The jobs that do not come and go with accounts.
    standing: Vec<Job>,
}

impl JobFinder {
    pub fn new(service: Arc<Service>, duties: Duties) -> JobFinder {
        let mut only_account = None;
        let mut markets = Vec::new();
        let mut standing = Vec::new();
        match duties {
            Duties::Serve(door_jobs) => {
                markets.extend(service.settings.markets.iter().cloned());
                markets.extend(service.bias_market());
                standing.extend(door_jobs);
            }
            Duties::Account(account) => only_account = Some(account),
        }
        let expirer = Expirer { service: service.clone(), watched: only_account.is_none().then(|| markets.clone()) };
        standing.push(Job::new("proposal_expirer", Lease::Chore("expirer"), move || expirer.clone()));
        standing.extend(markets.iter().flat_map(|market| market_jobs(&service, market)));
        JobFinder { service, only_account, markets, standing }
    }

    pub fn is_service(&self) -> bool {
        self.only_account.is_none()
    }

    pub fn markets(&self) -> Vec<MarketId> {
        self.markets.clone()
    }

    /// The standing jobs, and each account's. A paper account with nothing in play needs no worker.
    pub async fn work(&self) -> Result<Work, StoreError> {
        let store = &self.service.store;
        let accounts = match &self.only_account {
            Some(id) => vec![store.account(id).await?],
            None => self.service.refresh_roster().await?,
        };
        let busy = store.busy_accounts(None).await?;
        let with_condors = store.accounts_with_condors().await?;

        let mut work = Work { jobs: self.standing.clone(), out_of_reach: Vec::new() };
        for account in &accounts {
            let connection = &account.settings.connection;
            let is_paper = connection.venue() == Venue::Paper;
            let is_busy = busy.contains(&account.id);
            // Paper orders in a watched market move only while a service plays them its prices.
            let needs_reconciler =
                if self.is_service() { is_busy || !is_paper } else { is_busy && *connection != Connection::Paper };
            if needs_reconciler {
                self.add_reconciler(&mut work, account);
            }
            // A broker may have an order of ours that the database does not know.
            let may_have_strays = !is_paper && connection.trades_options();
            if with_condors.contains(&account.id) || may_have_strays {
                self.add_condor_jobs(&mut work, account);
            }
        }
        Ok(work)
    }

    fn add_reconciler(&self, work: &mut Work, account: &Account) {
        let Some(member) = self.service.member(account) else { return };
        let lease = Lease::Account(account.id.clone());
        if let Some(fault) = &member.fault {
            work.out_of_reach.push(OutOfReach::new("reconciler", lease, fault.clone()));
            return;
        }
        let service = self.service.clone();
        let start = move || Reconciler::new(service.clone(), member.trader.clone());
        work.jobs.push(Job::new("reconciler", lease, start));
    }

    fn add_condor_jobs(&self, work: &mut Work, account: &Account) {
        let lease = Lease::Condors(account.id.clone());
        if let Err(fault) = self.service.options_desk(account) {
            work.out_of_reach.push(OutOfReach::new("condor_monitor", lease, fault.to_string()));
            return;
        }
        let for_orders = DeskOf { service: self.service.clone(), account: account.id.clone() };
        let for_monitor = for_orders.clone();
        work.jobs.push(Job::new("condor_orders", lease.clone(), move || OrderWorker(for_orders.clone())));
        work.jobs.push(Job::new("condor_monitor", lease, move || CondorMonitor(for_monitor.clone())));
    }
}

/// The name of the worker that reads a market's candles.
pub(crate) fn reader_of(market: &MarketId) -> &'static str {
    match market.venue.capabilities().asset_class {
        AssetClass::CryptoPerpetuals => "perpetuals",
        AssetClass::Stocks => "alpaca",
    }
}

/// A market's worker, the one for its outside signals, and its target poller if the planner runs there. The others need
/// the first one's levels, so they all share a lease.
fn market_jobs(service: &Arc<Service>, market: &MarketId) -> Vec<Job> {
    let lease = Lease::Market(market.clone());
    let capabilities = market.venue.capabilities();
    let name = reader_of(market);
    let (publish, scanner) = watch::channel(None);
    let start = {
        let service = service.clone();
        let market = market.clone();
        move || MarketWorker::new(service.clone(), market.clone(), publish.clone())
    };
    let mut jobs = vec![Job::new(name, lease.clone(), start)];
    if service.settings.markets.contains(market) {
        let service = service.clone();
        let market = market.clone();
        let scanner = scanner.clone();
        let start = move || SignalWorker::new(service.clone(), market.clone(), scanner.clone());
        jobs.push(Job::new("signals", lease.clone(), start));
    }
    if capabilities.runs_planner {
        let service = service.clone();
        let start = move || TargetPoller::new(service.clone(), scanner.clone());
        // The market's worker may be waiting on one account's venue, and the others' targets must not wait with it.
        jobs.push(Job::new("target_poller", lease, start).stopping_last());
    }
    let time_for_models = service.settings.longest_model_run() * MODEL_RUNS_IN_A_PASS;
    jobs.into_iter().map(|job| job.allowing(time_for_models)).collect()
}
