//! People. A user is never deleted, because accounts and audit records name them.

use jiff::Timestamp;
use lastword_gate::ids::UserName;
use sqlx::any::AnyRow;

use crate::{
    CredentialKind, Store, StoreError, Tx,
    columns::{flag, integer, nullable, parsed, text, time},
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct User {
    pub name: UserName,
    pub is_admin: bool,
    pub is_disabled: bool,
    pub has_password: bool,
    pub telegram_id: Option<i64>,
    /// Why Telegram refused the last message to their chat, if it did.
    pub telegram_fault: Option<String>,
    pub wants_poi_alerts: bool,
    pub created_at: Timestamp,
}

impl Tx {
    /// Adds a user, and returns false if the name is taken. The first admin gets the accounts that were added before
    /// there were users, and ends the links for setting up.
    pub async fn add_user(&mut self, name: &UserName, is_admin: bool, at: Timestamp) -> Result<bool, StoreError> {
        let insert =
            sqlx::query("INSERT INTO users (name, is_admin, created_at) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING");
        let insert = insert.bind(name.as_str()).bind(i64::from(is_admin)).bind(at.as_millisecond());
        let is_new = insert.execute(&mut *self.sql).await?.rows_affected() == 1;
        if is_new && is_admin {
            let adopt = sqlx::query("UPDATE accounts SET owner = $1 WHERE owner IS NULL").bind(name.as_str());
            adopt.execute(&mut *self.sql).await?;
            sqlx::query("DELETE FROM credentials WHERE user_name IS NULL AND account_id IS NULL")
                .execute(&mut *self.sql)
                .await?;
        }
        Ok(is_new)
    }

    pub async fn set_standing(&mut self, name: &UserName, is_admin: bool, is_disabled: bool) -> Result<(), StoreError> {
        let update =
            sqlx::query("UPDATE users SET is_admin = $2, is_disabled = $3 WHERE name = $1").bind(name.as_str());
        update.bind(i64::from(is_admin)).bind(i64::from(is_disabled)).execute(&mut *self.sql).await?;
        Ok(())
    }

    pub async fn set_password(&mut self, name: &UserName, hash: &str) -> Result<(), StoreError> {
        let update = sqlx::query("UPDATE users SET password = $2 WHERE name = $1").bind(name.as_str()).bind(hash);
        update.execute(&mut *self.sql).await?;
        Ok(())
    }

    /// Links a user to a Telegram user, or unlinks them. Either way, their unused link codes end.
    pub async fn set_telegram(&mut self, name: &UserName, id: Option<i64>) -> Result<(), StoreError> {
        let link = sqlx::query("UPDATE users SET telegram_id = $2, telegram_fault = NULL WHERE name = $1");
        link.bind(name.as_str()).bind(id).execute(&mut *self.sql).await?;
        self.remove_links(name, CredentialKind::TelegramCode).await
    }

    /// Ends a user's one-time links or codes of one kind.
    pub async fn remove_links(&mut self, name: &UserName, kind: CredentialKind) -> Result<(), StoreError> {
        let delete = sqlx::query("DELETE FROM credentials WHERE user_name = $1 AND kind = $2");
        delete.bind(name.as_str()).bind(kind.to_string()).execute(&mut *self.sql).await?;
        Ok(())
    }
}

impl Store {
    /// Every user, oldest first.
    pub async fn users(&self) -> Result<Vec<User>, StoreError> {
        let rows = sqlx::query("SELECT * FROM users ORDER BY created_at, name").fetch_all(&self.pool).await?;
        rows.iter().map(user).collect()
    }

    pub async fn user(&self, name: &UserName) -> Result<Option<User>, StoreError> {
        let select = sqlx::query("SELECT * FROM users WHERE name = $1").bind(name.as_str());
        let row = select.fetch_optional(&self.pool).await?;
        row.as_ref().map(user).transpose()
    }

    /// Notes why a chat takes no messages, or with no `fault` that it takes them again.
    pub async fn set_telegram_fault(&self, chat: i64, fault: Option<&str>) -> Result<(), StoreError> {
        let update = sqlx::query("UPDATE users SET telegram_fault = NULLIF($2, '') WHERE telegram_id = $1");
        update.bind(chat).bind(fault.unwrap_or_default()).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn set_poi_alerts(&self, name: &UserName, are_wanted: bool) -> Result<(), StoreError> {
        let update = sqlx::query("UPDATE users SET wants_poi_alerts = $2 WHERE name = $1");
        update.bind(name.as_str()).bind(i64::from(are_wanted)).execute(&self.pool).await?;
        Ok(())
    }

    /// The hash of a user's password. `None` unless they can sign in.
    pub async fn password_hash(&self, name: &UserName) -> Result<Option<String>, StoreError> {
        let select =
            sqlx::query("SELECT password FROM users WHERE name = $1 AND is_disabled = 0 AND password IS NOT NULL");
        let row = select.bind(name.as_str()).fetch_optional(&self.pool).await?;
        row.map(|row| text(&row, "password")).transpose()
    }
}

fn user(row: &AnyRow) -> Result<User, StoreError> {
    Ok(User {
        name: parsed(row, "name")?,
        is_admin: flag(row, "is_admin")?,
        is_disabled: flag(row, "is_disabled")?,
        has_password: nullable(row, "password", text)?.is_some(),
        telegram_id: nullable(row, "telegram_id", integer)?,
        telegram_fault: nullable(row, "telegram_fault", text)?,
        wants_poi_alerts: flag(row, "wants_poi_alerts")?,
        created_at: time(row, "created_at")?,
    })
}
