//! Halts of several accounts at once, and of the whole service.

use lastword_store::{Account, Actor, FLATTEN_ORDERED, StoreError};

use crate::service::Service;

impl Service {
    /// Halts each of these accounts on its own.
    pub async fn halt_accounts(&self, accounts: &[Account], reason: &str, by: &Actor) -> Result<(), StoreError> {
        for account in accounts {
            self.halt(Some(account), reason, by).await?;
        }
        Ok(())
    }

    /// Halts every user's accounts, and those that are added later.
    pub async fn halt_service(&self, reason: &str, by: &Actor) -> Result<(), StoreError> {
        self.halt(None, reason, by).await
    }

    /// Halts the service, and stores that everything of ours in every account is to be closed.
    pub async fn order_flatten_of_service(&self, by: &Actor) -> Result<(), StoreError> {
        self.order_flatten(&self.accounts().await?, by).await?;
        self.halt_service(FLATTEN_ORDERED, by).await
    }

    /// Lifts the service's halt. An account's own halt stays.
    pub async fn resume_service(&self, by: &Actor) -> Result<(), StoreError> {
        self.store.set_halt(None, None, by).await
    }

    /// Lets these accounts trade, whichever halt held them. If it was the service's, the others stay halted on their
    /// own.
    pub async fn resume_from_any_halt(&self, chosen: &[Account], by: &Actor) -> Result<(), StoreError> {
        if let Some(service_reason) = self.service_halt().await? {
            let mut others = self.accounts().await?;
            others.retain(|other| chosen.iter().all(|account| account.id != other.id));
            for other in &others {
                let reason = other.halt.as_ref().unwrap_or(&service_reason);
                self.halt(Some(other), reason, by).await?;
            }
            self.resume_service(by).await?;
        }
        self.resume(chosen, by).await
    }
}
