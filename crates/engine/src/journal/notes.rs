//! What an owner writes about a trade. No agent is ever shown it.

use lastword_gate::{
    ids::{AccountId, OrderId, PositionId},
    proposal::{Refusal, RefusalCode},
};
use lastword_store::{Account, StoreError};

use crate::service::Service;

pub const MAX_NOTE_CHARS: usize = 2_000;

impl Service {
    pub async fn note(&self, account: &AccountId, trade: &str) -> Result<Option<String>, StoreError> {
        Ok(self.store.notes(account, &[trade]).await?.remove(trade))
    }

    /// Replaces the note on an order or a position of one of `accounts`, open or closed. An empty note removes it.
    /// Returns the note as it is kept.
    pub async fn set_note(&self, accounts: &[Account], trade: &str, note: &str) -> Result<String, Refusal> {
        let Some(account) = self.holder_of(accounts, trade).await? else {
            return Err(
                RefusalCode::PositionNotFound.because("there is no such trade", "Take its id from the journal.")
            );
        };
        let note = note.trim().replace("\r\n", "\n").replace('\0', "");
        let length = note.chars().count();
        if length > MAX_NOTE_CHARS {
            let cause = format!("a note has at most {MAX_NOTE_CHARS} characters, and this has {length}");
            return Err(RefusalCode::InvalidArgument.because(cause, "Shorten it."));
        }
        self.store.set_note(&account, trade, &note).await?;
        Ok(note)
    }

    async fn holder_of(&self, accounts: &[Account], trade: &str) -> Result<Option<AccountId>, StoreError> {
        if let Some(live) = self.order(accounts, &OrderId::new(trade)).await? {
            return Ok(Some(live.order.account));
        }
        let Some(account) = self.account_of_link(accounts.to_vec(), trade).await? else { return Ok(None) };
        let position = self.store.begin().await?.position(&account.id, &PositionId::new(trade)).await?;
        Ok(position.map(|_| account.id))
    }
}
