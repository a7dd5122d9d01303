//! People. A user is never deleted, because accounts and audit records name them.

use jiff::Timestamp;
use lastword_gate::ids::UserName;
use sqlx::{Row, any::AnyRow};

use crate::{
    Store, StoreError, Tx,
    columns::{flag, nullable, parsed, text, time},
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct User {
    pub name: UserName,
    pub is_admin: bool,
    pub is_disabled: bool,
    pub has_password: bool,
    pub telegram_id: Option<i64>,
    pub created_at: Timestamp,
}

impl Tx {
    /// False if the name is taken. The first admin gets the accounts that were added before there were users.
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
        Ok(update.bind(i64::from(is_admin)).bind(i64::from(is_disabled)).execute(&mut *self.sql).await.map(drop)?)
    }

    pub async fn set_password(&mut self, name: &UserName, hash: &str) -> Result<(), StoreError> {
        let update = sqlx::query("UPDATE users SET password = $2 WHERE name = $1").bind(name.as_str()).bind(hash);
        Ok(update.execute(&mut *self.sql).await.map(drop)?)
    }

    /// One Telegram user is one of ours, so a link to anyone else ends.
    pub async fn set_telegram(&mut self, name: &UserName, id: Option<i64>) -> Result<(), StoreError> {
        let unlink = sqlx::query("UPDATE users SET telegram_id = NULL WHERE telegram_id = $1").bind(id);
        unlink.execute(&mut *self.sql).await?;
        let link = sqlx::query("UPDATE users SET telegram_id = $2 WHERE name = $1").bind(name.as_str()).bind(id);
        Ok(link.execute(&mut *self.sql).await.map(drop)?)
    }
}

impl Store {
    /// Oldest first.
    pub async fn users(&self) -> Result<Vec<User>, StoreError> {
        sqlx::query("SELECT * FROM users ORDER BY created_at, name")
            .fetch_all(&self.pool)
            .await?
            .iter()
            .map(user)
            .collect()
    }

    pub async fn user(&self, name: &UserName) -> Result<Option<User>, StoreError> {
        let select = sqlx::query("SELECT * FROM users WHERE name = $1").bind(name.as_str());
        select.fetch_optional(&self.pool).await?.as_ref().map(user).transpose()
    }

    /// `None` unless this user can sign in.
    pub async fn password_hash(&self, name: &UserName) -> Result<Option<String>, StoreError> {
        let select =
            sqlx::query("SELECT password FROM users WHERE name = $1 AND is_disabled = 0 AND password IS NOT NULL");
        select.bind(name.as_str()).fetch_optional(&self.pool).await?.map(|row| text(&row, "password")).transpose()
    }
}

fn user(row: &AnyRow) -> Result<User, StoreError> {
    Ok(User {
        name: parsed(row, "name")?,
        is_admin: flag(row, "is_admin")?,
        is_disabled: flag(row, "is_disabled")?,
        has_password: nullable(row, "password", text)?.is_some(),
        telegram_id: nullable(row, "telegram_id", |row, column| Ok(row.try_get(column)?))?,
        created_at: time(row, "created_at")?,
    })
}
