//! The accounts, and who may see which.

use lastword_gate::ids::{AccountId, UserName};
use lastword_store::{Account, DataKind, StoreError};

use crate::{service::Service, users::Caller};

impl Service {
    /// Every user's accounts. Only the machine's owner sees these.
    pub async fn accounts(&self) -> Result<Vec<Account>, StoreError> {
        self.store.accounts().await
    }

    pub async fn account(&self, id: &AccountId) -> Result<Account, StoreError> {
        self.store.account(id).await
    }

    pub async fn accounts_of(&self, owner: &UserName) -> Result<Vec<Account>, StoreError> {
        self.store.accounts_of(owner).await
    }

    /// The accounts that a credential reaches. Being an admin shows nobody else's.
    pub async fn accounts_reached_by(&self, caller: &Caller) -> Result<Vec<Account>, StoreError> {
        let mut accounts = self.accounts_of(&caller.user.name).await?;
        if let Some(only) = &caller.bound_to {
            accounts.retain(|account| account.id == *only);
        }
        Ok(accounts)
    }

    /// The reason, if every account is halted.
    pub async fn service_halt(&self) -> Result<Option<String>, StoreError> {
        self.store.service_halt().await
    }

    pub fn data_kind(&self) -> DataKind {
        self.store.purpose()
    }
}
