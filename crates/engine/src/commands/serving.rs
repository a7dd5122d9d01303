//! What `serve` does as it starts, and as it stops.

use futures::future::join_all;
use lastword_gate::names::Venue;
use lastword_store::StoreError;

use crate::{readings::Address, service::Service};

impl Service {
    /// Stores the dashboard's address, so that any process can tell a person where to approve.
    pub async fn announce_address(&self, address: &str) -> Result<(), StoreError> {
        self.store.put_reading("", &Address(address.to_owned())).await
    }

    /// Waits for every condor order at a venue to end, so that none is left resting with nobody to cancel it.
    pub async fn see_condor_orders_out(&self) -> Result<(), StoreError> {
        let with_condors = self.store.accounts_with_condors().await?;
        let mut accounts = self.accounts().await?;
        accounts.retain(|account| with_condors.contains(&account.id));
        accounts.retain(|account| account.settings.connection.venue() != Venue::Paper);
        let desks: Vec<_> = accounts.iter().filter_map(|account| self.options_desk(account).ok()).collect();
        join_all(desks.iter().map(|desk| desk.see_orders_out())).await;
        Ok(())
    }
}
