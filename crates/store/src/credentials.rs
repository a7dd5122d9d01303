//! Sessions, tokens and one-time links, each found by the hash of its secret.

use jiff::Timestamp;
use lastword_gate::ids::{AccountId, CredentialId, UserName};
use serde::{Deserialize, Serialize};
use sqlx::any::AnyRow;

use crate::{
    Store, StoreError, Tx,
    columns::{nullable, parsed, text, time},
};

lastword_gate::named_by_serde!(CredentialKind);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CredentialKind {
    Session,
    Personal,
    Agent,
    /// It sends signals to one account.
    Webhook,
    /// It does nothing. It is kept so that its owner can be told if something still sends to it.
    RevokedWebhook,
    /// These three work once.
    SetUpLink,
    SignInLink,
    TelegramCode,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Credential {
    pub id: CredentialId,
    pub kind: CredentialKind,
    pub user: Option<UserName>,
    pub account: Option<AccountId>,
    pub label: String,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
}

impl Tx {
    /// Adds a credential, and clears those that have expired.
    pub async fn add_credential(&mut self, credential: &Credential, hash: &str) -> Result<(), StoreError> {
        let Credential { id, kind, user, account, label, created_at, expires_at } = credential;
        let purge = sqlx::query("DELETE FROM credentials WHERE expires_at <= $1").bind(created_at.as_millisecond());
        purge.execute(&mut *self.sql).await?;
        let insert = sqlx::query(
            "INSERT INTO credentials (id, hash, kind, user_name, account_id, label, created_at, expires_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
        )
        .bind(id.as_str())
        .bind(hash)
        .bind(kind.to_string())
        .bind(user.as_ref().map(UserName::as_str))
        .bind(account.as_ref().map(AccountId::as_str))
        .bind(label)
        .bind(created_at.as_millisecond())
        .bind(expires_at.map(Timestamp::as_millisecond));
        insert.execute(&mut *self.sql).await?;
        Ok(())
    }

    /// Removes a credential. Returns false if it was already gone, which is how a one-time link works once.
    pub async fn remove_credential(&mut self, id: &CredentialId) -> Result<bool, StoreError> {
        let revoke = sqlx::query("UPDATE credentials SET kind = 'revoked_webhook' WHERE id = $1 AND kind = 'webhook'");
        let revoked = revoke.bind(id.as_str()).execute(&mut *self.sql).await?.rows_affected();
        let delete = sqlx::query("DELETE FROM credentials WHERE id = $1 AND kind <> 'revoked_webhook'");
        Ok(revoked + delete.bind(id.as_str()).execute(&mut *self.sql).await?.rows_affected() == 1)
    }

    /// Removes all of a user's credentials, or only those that act as the person: not agents' tokens, nor webhooks.
    pub async fn remove_credentials(&mut self, user: &UserName, keep_agents: bool) -> Result<(), StoreError> {
        let delete = sqlx::query(
            "DELETE FROM credentials WHERE user_name = $1 AND (kind NOT IN ('agent', 'webhook', 'revoked_webhook') OR $2 = 0)",
        );
        delete.bind(user.as_str()).bind(i64::from(keep_agents)).execute(&mut *self.sql).await?;
        Ok(())
    }
}

impl Store {
    pub async fn credential(&self, hash: &str, now: Timestamp) -> Result<Option<Credential>, StoreError> {
        let select =
            sqlx::query("SELECT * FROM credentials WHERE hash = $1 AND (expires_at IS NULL OR expires_at > $2)");
        let row = select.bind(hash).bind(now.as_millisecond()).fetch_optional(&self.pool).await?;
        row.as_ref().map(credential).transpose()
    }

    /// A user's sessions and tokens, newest first.
    pub async fn credentials(&self, user: &UserName, now: Timestamp) -> Result<Vec<Credential>, StoreError> {
        let select = sqlx::query(
            "SELECT * FROM credentials WHERE user_name = $1 AND kind IN ('session', 'personal', 'agent', 'webhook')
                 AND (expires_at IS NULL OR expires_at > $2) ORDER BY created_at DESC",
        );
        let rows = select.bind(user.as_str()).bind(now.as_millisecond()).fetch_all(&self.pool).await?;
        rows.iter().map(credential).collect()
    }
}

pub(crate) fn credential(row: &AnyRow) -> Result<Credential, StoreError> {
    Ok(Credential {
        id: CredentialId::new(text(row, "id")?),
        kind: parsed(row, "kind")?,
        user: nullable(row, "user_name", parsed)?,
        account: nullable(row, "account_id", parsed)?,
        label: text(row, "label")?,
        created_at: time(row, "created_at")?,
        expires_at: nullable(row, "expires_at", time)?,
    })
}
