//! Accounts, their lock and their halt.

use lastword_gate::{account::Limits, ids::AccountId};

use crate::{
    Store, StoreError, Tx,
    columns::{json, nullable, text, to_json},
};

/// An account that no other transaction can change, or lock, until `tx` ends.
pub struct LockedAccount {
    pub tx: Tx,
    pub limits: Limits,
    pub(crate) id: AccountId,
    pub(crate) halt: Option<String>,
}

impl Store {
    pub async fn add_account(&self, id: &AccountId, limits: &Limits) -> Result<(), StoreError> {
        let insert = sqlx::query("INSERT INTO accounts (id, limits) VALUES ($1, $2)");
        insert.bind(id.as_str()).bind(to_json(limits)?).execute(&self.pool).await?;
        Ok(())
    }

    /// The transaction opens with a write, because a read followed by a write loses updates on both databases.
    pub async fn lock_account(&self, id: &AccountId) -> Result<LockedAccount, StoreError> {
        let mut tx = self.begin().await?;
        let lock =
            sqlx::query("UPDATE accounts SET revision = revision + 1 WHERE id = $1 RETURNING limits, halt_reason");
        let row = lock.bind(id.as_str()).fetch_all(&mut *tx.0).await?.pop();
        let row = row.ok_or_else(|| StoreError::NoAccount(id.to_string()))?;
        Ok(LockedAccount {
            tx,
            id: id.clone(),
            limits: json(&row, "limits")?,
            halt: nullable(&row, "halt_reason", text)?,
        })
    }

    /// `None` lifts the halt.
    pub async fn set_halt(&self, id: &AccountId, reason: Option<&str>) -> Result<(), StoreError> {
        let update = sqlx::query("UPDATE accounts SET halt_reason = $2 WHERE id = $1");
        match update.bind(id.as_str()).bind(reason).execute(&self.pool).await?.rows_affected() {
            0 => Err(StoreError::NoAccount(id.to_string())),
            _ => Ok(()),
        }
    }
}
