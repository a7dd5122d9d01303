//! Halting and flattening. Every door stores the wish here, pursues it here, and shows what is still open.

use std::{fmt, sync::Arc, time::Duration};

use futures::future::join_all;
use lastword_gate::{ids::AccountId, names::Venue};
use lastword_store::{Account, Actor, StoreError};
use tokio::{
    task::JoinHandle,
    time::{Instant, sleep},
};

use super::{AccountStatus, Service};
use crate::{options::OptionsDesk, perps::Trader};

/// How long someone at a page or a chat waits for the result. The workers carry on after that.
pub(super) const BRIEF_WAIT: Duration = Duration::from_secs(6);
pub(super) const LOOK_EVERY: Duration = Duration::from_millis(100);
pub(super) const TRY_EVERY: Duration = Duration::from_secs(1);

/// Something that a halt or a flatten has yet to end.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StillOpen {
    pub account: AccountId,
    pub what: String,
    /// Whether a try at it has failed, and not only is still under way.
    pub has_failed: bool,
}

impl fmt::Display for StillOpen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.account, self.what)
    }
}

impl Service {
    /// Refuses new entries and has the working ones cancelled. Stops and targets stay. No account means the whole service.
    pub async fn halt(&self, account: Option<&Account>, reason: &str, by: &Actor) -> Result<(), StoreError> {
        self.store.set_halt(account.map(|account| &account.id), Some(reason), by).await?;
        let members = self.members();
        let halted = members.iter().filter(|member| account.is_none_or(|account| account.id == member.trader.id));
        for member in halted {
            member.trader.has_work.notify_one();
        }
        Ok(())
    }

    /// Halts these accounts, and stores that everything of ours in them is to be closed.
    pub async fn order_flatten(&self, accounts: &[Account], by: &Actor) -> Result<(), StoreError> {
        let mut tx = self.store.begin().await?;
        for account in accounts {
            tx.order_flatten(&account.id, by).await?;
        }
        tx.commit().await?;
        for member in accounts.iter().filter_map(|account| self.member(account)) {
            member.trader.has_work.notify_one();
        }
        Ok(())
    }

    /// Lifts these accounts' own halts, and never the service's. It also withdraws a flatten.
    pub async fn resume(&self, accounts: &[Account], by: &Actor) -> Result<(), StoreError> {
        for account in accounts.iter().filter(|account| account.has_own_halt) {
            self.store.set_halt(Some(&account.id), None, by).await?;
        }
        Ok(())
    }

    /// Starts a try on each account, waits a moment, and says what is left. It is for a door of a running service,
    /// whose workers carry on afterwards.
    pub async fn pursue_briefly(&self, accounts: &[Account]) -> Result<Vec<StillOpen>, StoreError> {
        let mut unfinished = Vec::new();
        let mut tries = Vec::new();
        for account in accounts {
            if !self.still_open_in(&account.id).await?.is_empty() {
                // It is not dropped with the request, since a close that is cut short can leave a position bare.
                let desks = self.desks_of(account);
                tries.push(tokio::spawn(async move { desks.try_once().await }));
                unfinished.push(&account.id);
            }
        }
        let deadline = Instant::now() + BRIEF_WAIT;
        loop {
            // Until then, a failure could be an earlier try's.
            let has_tried = tries.iter().all(JoinHandle::is_finished);
            let mut left = Vec::new();
            for id in &unfinished {
                left.extend(self.still_open_in(id).await?);
            }
            if left.iter().all(|open| has_tried && open.has_failed) || Instant::now() >= deadline {
                return Ok(left);
            }
            unfinished.retain(|id| left.iter().any(|open| open.account == **id));
            sleep(LOOK_EVERY).await;
        }
    }

    /// Pursues every account at once, and says what is left. It is for a command, which may be the only process there
    /// is. It starts no try after `patience`, and cuts none short.
    pub async fn pursue(&self, accounts: &[Account], patience: Duration) -> Result<Vec<StillOpen>, StoreError> {
        let deadline = Instant::now() + patience;
        // A cancel needs no lease, so nothing waits to learn whether the service that holds one is alive.
        self.stand_in(accounts).await?;
        let pursued = join_all(accounts.iter().map(|account| self.pursue_account(account, deadline)));
        let left = self.keep_standing_in(accounts, pursued).await?;
        Ok(left.into_iter().collect::<Result<Vec<_>, _>>()?.concat())
    }

    async fn pursue_account(&self, account: &Account, deadline: Instant) -> Result<Vec<StillOpen>, StoreError> {
        let desks = self.desks_of(account);
        let failure = |what| StillOpen { account: account.id.clone(), what, has_failed: true };
        let tries = async {
            loop {
                desks.try_once().await;
                if self.still_open_in(&account.id).await?.is_empty() || Instant::now() >= deadline {
                    return Ok::<_, StoreError>(());
                }
                sleep(TRY_EVERY).await;
            }
        };
        let (tried, strays) = tokio::join!(tries, desks.sweep_strays());
        tried?;

        let mut left = self.still_open_in(&account.id).await?;
        if !left.is_empty() {
            left.extend(self.member(account).and_then(|member| member.fault.clone()).map(failure));
        }
        left.extend(strays.into_iter().map(failure));
        Ok(left)
    }

    async fn still_open_in(&self, id: &AccountId) -> Result<Vec<StillOpen>, StoreError> {
        Ok(self.account_status(self.store.account(id).await?).await?.still_open())
    }

    fn desks_of(&self, account: &Account) -> Desks {
        let member = self.member(account).filter(|member| member.fault.is_none());
        let trades_options = account.settings.connection.trades_options();
        Desks {
            perpetuals: member.map(|member| member.trader.clone()),
            options: trades_options.then(|| self.options_desk(account).ok()).flatten(),
        }
    }
}

/// The desks on which this process can act for an account.
struct Desks {
    perpetuals: Option<Arc<Trader>>,
    options: Option<Arc<OptionsDesk>>,
}

impl Desks {
    /// Makes one pass on both desks. What fails is stored with the order or the condor, where every door shows it.
    async fn try_once(&self) {
        let perpetuals = async {
            if let Some(trader) = &self.perpetuals
                && let Err(error) = trader.tend_orders(&mut Vec::new()).await
            {
                tracing::info!("account {}: {error}", trader.id);
            }
        };
        let options = async {
            if let Some(desk) = &self.options {
                desk.work().await;
            }
        };
        tokio::join!(perpetuals, options);
    }

    /// Cancels the entries of ours that our records lack. Names each that is still at the venue, or says that the venue
    /// could not be asked.
    async fn sweep_strays(&self) -> Vec<String> {
        let Some(trader) = self.perpetuals.as_ref().filter(|trader| trader.venue() != Venue::Paper) else {
            return Vec::new();
        };
        match trader.sweep_strays(&mut Vec::new()).await {
            Ok(strays) => strays.iter().filter(|stray| stray.failure.is_some()).map(ToString::to_string).collect(),
            Err(refusal) => vec![format!("its resting entries could not be listed: {}", refusal.cause)],
        }
    }
}

impl AccountStatus {
    /// What its halt has yet to cancel, or its flatten to close. Empty if it is not halted.
    pub fn still_open(&self) -> Vec<StillOpen> {
        let account = &self.account;
        if account.halt.is_none() {
            return Vec::new();
        }
        let is_flattening = account.flatten_since.is_some();
        let open = |what, has_failed| StillOpen { account: account.id.clone(), what, has_failed };

        let mut left = Vec::new();
        for live in self.orders.iter().map(|order| &order.live).filter(|live| is_flattening || live.is_entering()) {
            left.push(open(live.to_string(), !live.state.alerts.is_empty()));
        }
        for order in self.condor_orders.iter().filter(|order| order.adds_risk()) {
            left.push(open(format!("condor order {} is still working", order.id), false));
        }
        for id in &self.condor_strays.working {
            left.push(open(format!("condor order {id} is still working"), false));
        }
        left.extend(self.condor_strays.note_of_held().filter(|_| is_flattening).map(|note| open(note, true)));
        for condor in self.condors.iter().filter(|_| is_flattening) {
            let position = &condor.position;
            let notes = condor.needs_attention();
            let what =
                format!("{} {}, {}. {}", position.held.qty, position.held.condor, position.status, notes.join(" "));
            left.push(open(what.trim_end().into(), position.failed_exit.is_some()));
        }
        left
    }
}
