//! A command looks after accounts itself while no service does.

use std::collections::BTreeSet;

use lastword_store::{Account, StoreError};

use super::Service;
use crate::tenure::Lease;

impl Service {
    /// For a command: acts on these accounts itself, if no service holds them. Call [`Service::step_down`] afterwards.
    pub async fn stand_in(&self, accounts: &[Account]) -> Result<(), StoreError> {
        let Some(node) = self.tenure.node() else { return Ok(()) };
        let (now, mut held, mut tx) = (self.now(), BTreeSet::new(), self.store.begin().await?);
        let until = now + self.lease_time() * 4;
        for account in
            accounts.iter().filter(|account| self.member(account).is_some_and(|member| member.fault.is_none()))
        {
            let lease = Lease::Account(account.id.clone());
            held.extend(tx.take_lease(&lease.to_string(), node, now, until).await?.then_some(lease));
        }
        tx.commit().await?;
        self.tenure.hold(held, until);
        Ok(())
    }

    pub async fn step_down(&self) -> Result<(), StoreError> {
        self.tenure.hold(BTreeSet::new(), self.now());
        let Some(node) = self.tenure.node() else { return Ok(()) };
        self.store.drop_reading::<crate::readings::NodeReport>(node.as_str()).await?;
        self.store.drop_leases(node).await
    }
}
