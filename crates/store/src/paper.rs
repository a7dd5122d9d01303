//! The paper venue's ledgers. Their form is the venue's own business.

use lastword_gate::ids::AccountId;
use serde::{Serialize, de::DeserializeOwned};
use sqlx::Row;

use crate::{
    Store, StoreError,
    columns::{json, to_json},
};

impl Store {
    /// An account's ledger, with its revision. An account that has never traded has none, which counts as revision 0.
    pub async fn paper_ledger<T: DeserializeOwned>(&self, account: &AccountId) -> Result<Option<(T, i64)>, StoreError> {
        let select =
            sqlx::query("SELECT ledger, revision FROM paper_ledgers WHERE account_id = $1").bind(account.as_str());
        let row = select.fetch_optional(&self.pool).await?;
        row.map(|row| Ok((json(&row, "ledger")?, row.try_get("revision")?))).transpose()
    }

    /// Stores a ledger as the next revision. Returns false, and changes nothing, if it is no longer at the revision
    /// that was `read`.
    pub async fn save_paper_ledger(
        &self,
        account: &AccountId,
        ledger: &impl Serialize,
        read: i64,
    ) -> Result<bool, StoreError> {
        let upsert = sqlx::query(
            "INSERT INTO paper_ledgers (account_id, ledger, revision) VALUES ($1, $2, $3 + 1)
             ON CONFLICT (account_id) DO UPDATE SET ledger = $2, revision = $3 + 1 WHERE paper_ledgers.revision = $3",
        );
        let upsert = upsert.bind(account.as_str()).bind(to_json(ledger)?).bind(read);
        Ok(upsert.execute(&self.pool).await?.rows_affected() == 1)
    }
}
