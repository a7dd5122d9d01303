//! What a restored database must forget, because it cannot know what happened after its backup was taken.

use lastword_gate::manage::TargetStatus;
use lastword_perps::{Event, Happened};

use crate::{Actor, Control, CredentialKind, StoreError, Tx, credentials::credential, targets::target};

impl Tx {
    /// Ends every session, token, one-time link and Telegram link, since any may have been revoked. Passwords stay.
    pub async fn end_all_credentials(&mut self, by: &Actor) -> Result<(), StoreError> {
        let delete =
            sqlx::query("DELETE FROM credentials WHERE kind NOT IN ('webhook', 'revoked_webhook') RETURNING *");
        let mut ended = delete.fetch_all(&mut *self.sql).await?;
        let revoke = sqlx::query("UPDATE credentials SET kind = 'revoked_webhook' WHERE kind = 'webhook' RETURNING *");
        ended.extend(revoke.fetch_all(&mut *self.sql).await?);
        for row in &ended {
            let ended = credential(row)?;
            if matches!(ended.kind, CredentialKind::Personal | CredentialKind::Agent | CredentialKind::RevokedWebhook) {
                self.control(by, ended.account.as_ref(), Control::TokenRevoked { id: ended.id })?;
            }
        }
        let unlink = sqlx::query("UPDATE users SET telegram_id = NULL WHERE telegram_id IS NOT NULL");
        if unlink.execute(&mut *self.sql).await?.rows_affected() > 0 {
            self.control(by, None, Control::TelegramChanged { linked: false })?;
        }
        Ok(())
    }

    /// Cancels every target that has not ended, since any may have fired. Returns how many there were.
    pub async fn disarm_targets(&mut self, by: &Actor) -> Result<usize, StoreError> {
        let disarm = sqlx::query(
            "UPDATE targets SET status = 'cancelled', finished_at = $1 WHERE status IN ('active', 'processing') RETURNING *",
        );
        let disarmed = disarm.bind(by.at.as_millisecond()).fetch_all(&mut *self.sql).await?;
        for row in &disarmed {
            let target = target(row)?;
            let what = Happened::TargetEnded {
                target: target.id,
                status: TargetStatus::Cancelled,
                reason: "the database was restored from a backup, and it may have fired since".into(),
            };
            self.append(&[Event { evaluation: target.evaluation_id, at: by.at, account: None, what }])?;
        }
        Ok(disarmed.len())
    }
}
