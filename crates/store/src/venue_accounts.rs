//! The one name under which each account at a venue enters trades.

use lastword_gate::ids::AccountId;

use crate::{LockedAccount, StoreError, columns::parsed};

impl LockedAccount {
    /// Takes the venue account that has these identities for this name, or returns the name that has it.
    ///
    /// The first name to ask keeps it, until that name is halted and has no live order.
    pub async fn claim_venue_account(&mut self, identities: &[String]) -> Result<Option<AccountId>, StoreError> {
        // Those of a key that it no longer has go too.
        self.release_venue_account().await?;
        for identity in identities {
            let claim = sqlx::query(
                "INSERT INTO venue_accounts (identity, account_id) VALUES ($1, $2)
                 ON CONFLICT (identity) DO UPDATE SET account_id = CASE
                     WHEN EXISTS (SELECT 1 FROM accounts WHERE id = venue_accounts.account_id AND halt_reason IS NOT NULL)
                         AND NOT EXISTS (SELECT 1 FROM orders WHERE account_id = venue_accounts.account_id AND is_live = 1)
                     THEN excluded.account_id ELSE venue_accounts.account_id END
                 RETURNING account_id",
            );
            let rows = claim.bind(identity).bind(self.account.id.as_str()).fetch_all(&mut *self.tx.sql).await?;
            let holder = rows.first().map(|row| parsed::<AccountId>(row, "account_id")).transpose()?;
            if let Some(other) = holder.filter(|holder| *holder != self.account.id) {
                // If each name kept a part, neither could trade.
                self.release_venue_account().await?;
                return Ok(Some(other));
            }
        }
        Ok(None)
    }

    async fn release_venue_account(&mut self) -> Result<(), StoreError> {
        let release = sqlx::query("DELETE FROM venue_accounts WHERE account_id = $1").bind(self.account.id.as_str());
        release.execute(&mut *self.tx.sql).await?;
        Ok(())
    }
}
