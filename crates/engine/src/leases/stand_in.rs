//! A command looks after accounts itself while no service does.

use std::{collections::BTreeSet, time::Duration};

use lastword_store::{Account, StoreError};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::{Lease, Liveness};
use crate::{readings::NodeReport, service::Service};

const RENEW_EVERY: Duration = Duration::from_secs(1);
/// The longest term that the settings allow, in renewals.
const MAX_LOOKS: usize = 300;

impl Service {
    /// Takes the leases of these accounts, unless a live process holds them, and renews those already taken. A dead
    /// holder is known by its silence, so call this about once a second, and [`Service::step_down`] afterwards.
    pub async fn stand_in(&self, accounts: &[Account]) -> Result<(), StoreError> {
        self.take_accounts(accounts).await?;
        Ok(())
    }

    /// Does `work` as the holder of these accounts, or else beside the live service that holds them. It first waits until
    /// it knows which.
    pub async fn standing_in<T>(&self, accounts: &[Account], work: impl Future<Output = T>) -> Result<T, StoreError> {
        for _ in 0..MAX_LOOKS {
            if self.take_accounts(accounts).await? == Attendance::Settled {
                break;
            }
            sleep(RENEW_EVERY).await;
        }
        self.keep_standing_in(accounts, work).await
    }

    /// Does `work`, standing in for these accounts about once a second meanwhile, and then steps down.
    pub(crate) async fn keep_standing_in<T>(
        &self,
        accounts: &[Account],
        work: impl Future<Output = T>,
    ) -> Result<T, StoreError> {
        let finished = CancellationToken::new();
        let working = async {
            let outcome = work.await;
            finished.cancel();
            outcome
        };
        let renewing = async {
            while finished.run_until_cancelled(sleep(RENEW_EVERY)).await.is_some() {
                if let Err(error) = self.stand_in(accounts).await {
                    tracing::warn!("cannot take or renew this command's leases: {error}");
                }
            }
        };
        let (outcome, ()) = tokio::join!(working, renewing);
        self.step_down().await?;
        Ok(outcome)
    }

    /// Frees all of this process's leases.
    pub async fn step_down(&self) -> Result<(), StoreError> {
        self.leases.hold(BTreeSet::new(), Instant::now(), Duration::ZERO);
        self.pulse.send_replace(None);
        let node = self.leases.node();
        self.store.drop_reading::<NodeReport>(node.as_str()).await?;
        self.store.drop_leases(node).await
    }

    async fn take_accounts(&self, accounts: &[Account]) -> Result<Attendance, StoreError> {
        let taken = self.try_taking_accounts(accounts).await;
        if taken.is_err() {
            self.leases.excuse_silence();
        }
        taken
    }

    async fn try_taking_accounts(&self, accounts: &[Account]) -> Result<Attendance, StoreError> {
        let node = self.leases.node();
        let can_reach = |account: &&Account| self.member(account).is_some_and(|member| member.fault.is_none());
        let began = Instant::now();
        let term = self.lease_term();
        let now = self.now();
        let until = now + term;

        let mut tx = self.store.begin().await?;
        tx.renew_leases(node, until).await?;
        let leases = self.leases.judge(tx.leases().await?, now);
        let mut held = BTreeSet::new();
        let mut attendance = Attendance::Settled;
        for account in accounts.iter().filter(can_reach) {
            let lease = Lease::Account(account.id.clone());
            let name = lease.to_string();
            if let Some(other) = leases.iter().find(|judged| judged.row.name == name && judged.row.holder != *node) {
                match other.liveness {
                    Liveness::Renewing => {}
                    Liveness::Unproven | Liveness::Silent => attendance = Attendance::InDoubt,
                    Liveness::Lapsed => {
                        tx.revoke_lease(&other.row).await?;
                    }
                }
            }
            if tx.take_lease(&name, node, now, until).await? {
                held.insert(lease);
            }
        }
        tx.commit().await?;
        self.leases.hold(held, began, term);
        Ok(attendance)
    }
}

/// Whether it is known who looks after the accounts.
#[derive(PartialEq)]
enum Attendance {
    /// Each account is held by this process or by a live one.
    Settled,
    /// Some holder may be dead, and has not been watched for long enough to tell.
    InDoubt,
}
