//! Adding, changing and removing accounts.

use jiff::Timestamp;
use lastword_gate::{
    ids::{AccountId, UserName},
    proposal::Autonomy,
};
use lastword_store::{Account, Actor, StoreError, VenueLink};

use crate::{
    accounts::{self, AccountChange, AccountError},
    service::Service,
    twins,
};

/// An account to add.
pub struct NewAccount {
    pub id: AccountId,
    /// `None` for a paper account.
    pub link: Option<VenueLink>,
    /// `None` for the first admin.
    pub owner: Option<UserName>,
}

impl Service {
    /// Adds an account, unless another already trades with its key. It contacts nobody.
    pub async fn add_account(&self, new: NewAccount, by: &Actor) -> Result<Account, AccountError> {
        if let Some(link) = &new.link {
            twins::refuse_known_key(&self.store, &new.id, link, self.read_env).await?;
        }
        let account = Account { owner: new.owner, ..accounts::new(new.id, new.link) };
        accounts::add(&self.store, &account, by).await
    }

    /// Adds a user's own paper account, named `OWNER.NAME`.
    pub async fn add_paper_account(&self, owner: &UserName, name: &str) -> Result<Account, AccountError> {
        accounts::add_paper(&self.store, owner, name, self.now()).await
    }

    /// Makes all of the change or none of it.
    pub async fn change_account(
        &self,
        id: &AccountId,
        change: &AccountChange,
        by: &Actor,
    ) -> Result<Account, AccountError> {
        accounts::change(&self.store, id, change, by).await
    }

    /// Removes an account that has never been used.
    pub async fn remove_account(&self, id: &AccountId, by: &Actor) -> Result<(), StoreError> {
        accounts::remove(&self.store, id, by).await
    }

    /// The account that is used when none is named. It is added if it is not there.
    pub async fn default_paper_account(&self) -> Result<Account, AccountError> {
        accounts::default_paper(&self.store).await
    }

    /// Adds the demo's paper account. No person did so, and so the audit log does not tell of it.
    pub async fn add_demo_account(&self, id: AccountId) -> Result<Account, StoreError> {
        let account = accounts::new(id, None);
        self.store.add_account(&account).await?;
        Ok(account)
    }

    /// Hands the demo's account to a visitor: its clock runs on from `day`, and its orders wait for their approval.
    pub async fn hand_over_demo_account(&self, id: &AccountId, day: Timestamp) -> Result<Account, StoreError> {
        let clock_offset = day.duration_since(self.now());
        let hand_over = |account: &mut Account| {
            account.clock_offset = clock_offset;
            account.settings.autonomy = Autonomy::Approval;
        };
        self.store.change_account(id, hand_over).await
    }
}
