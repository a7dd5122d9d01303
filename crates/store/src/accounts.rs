//! Accounts, their lock and their halt.

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use lastword_gate::{
    account::Limits,
    ids::{AccountId, Symbol},
    names::Venue,
    options::{PerShare, RiskProfile},
    proposal::Autonomy,
};
use serde::{Deserialize, Serialize};
use sqlx::{Row, any::AnyRow};

use crate::{
    Store, StoreError, Tx,
    columns::{json, nullable, parsed, text, to_json},
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Account {
    pub id: AccountId,
    pub settings: AccountSettings,
    /// Added to the real time, by every process and worker.
    pub clock_offset: SignedDuration,
    pub halt: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AccountSettings {
    pub connection: Connection,
    pub autonomy: Autonomy,
    pub limits: Limits,
    pub risk_profile: RiskProfile,
}

/// Where an account's prices come from and its orders go.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Connection {
    /// Its option chains are simulated.
    Paper,
    /// Paper, against a saved chain.
    ChainFile {
        path: PathBuf,
        ticker: Symbol,
        spot: PerShare,
        as_of: Timestamp,
        day_first: Option<bool>,
    },
    Venue(VenueLink),
}

/// Holds the names of the environment variables that hold the keys, and never the keys.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct VenueLink {
    pub venue: Venue,
    pub key_env: String,
    pub secret_env: String,
    pub passphrase_env: Option<String>,
    /// Otherwise it is the venue's demo or paper environment.
    pub is_live: bool,
    pub base_url: Option<String>,
}

impl Connection {
    pub fn venue(&self) -> Venue {
        if let Connection::Venue(link) = self { link.venue } else { Venue::Paper }
    }

    pub fn is_live(&self) -> bool {
        matches!(self, Connection::Venue(link) if link.is_live)
    }
}

impl Account {
    pub fn paper(id: AccountId, limits: Limits) -> Account {
        let settings = AccountSettings {
            connection: Connection::Paper,
            autonomy: Autonomy::Autonomous,
            limits,
            risk_profile: RiskProfile::default(),
        };
        Account { id, settings, clock_offset: SignedDuration::ZERO, halt: None }
    }
}

/// An account that no other transaction can change, or lock, until `tx` ends.
pub struct LockedAccount {
    pub tx: Tx,
    pub account: Account,
}

impl Store {
    /// False, and nothing changes, if the name is taken.
    pub async fn add_account(&self, account: &Account) -> Result<bool, StoreError> {
        let insert =
            sqlx::query("INSERT INTO accounts (id, settings, clock_offset) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING")
                .bind(account.id.as_str())
                .bind(to_json(&account.settings)?)
                .bind(offset_ms(account));
        Ok(insert.execute(&self.pool).await?.rows_affected() == 1)
    }

    /// An account that has orders, proposals or searches is part of the audit trail, and stays.
    pub async fn remove_account(&self, id: &AccountId) -> Result<(), StoreError> {
        match sqlx::query("DELETE FROM accounts WHERE id = $1").bind(id.as_str()).execute(&self.pool).await {
            Ok(done) if done.rows_affected() == 0 => Err(StoreError::NoAccount(id.to_string())),
            Err(sqlx::Error::Database(error)) if error.is_foreign_key_violation() => {
                Err(StoreError::AccountInUse(id.to_string()))
            }
            done => Ok(done.map(drop)?),
        }
    }

    pub async fn account(&self, id: &AccountId) -> Result<Account, StoreError> {
        let row =
            sqlx::query("SELECT * FROM accounts WHERE id = $1").bind(id.as_str()).fetch_optional(&self.pool).await?;
        account(&row.ok_or_else(|| StoreError::NoAccount(id.to_string()))?)
    }

    pub async fn accounts(&self) -> Result<Vec<Account>, StoreError> {
        sqlx::query("SELECT * FROM accounts ORDER BY id").fetch_all(&self.pool).await?.iter().map(account).collect()
    }

    /// The transaction opens with a write, because a read followed by a write loses updates on both databases.
    pub async fn lock_account(&self, id: &AccountId) -> Result<LockedAccount, StoreError> {
        let mut tx = self.begin().await?;
        let lock = sqlx::query("UPDATE accounts SET revision = revision + 1 WHERE id = $1 RETURNING *");
        let row = lock.bind(id.as_str()).fetch_all(&mut *tx.0).await?.pop();
        Ok(LockedAccount { tx, account: account(&row.ok_or_else(|| StoreError::NoAccount(id.to_string()))?)? })
    }

    pub async fn change_account(
        &self,
        id: &AccountId,
        change: impl FnOnce(&mut Account),
    ) -> Result<Account, StoreError> {
        let LockedAccount { mut tx, mut account } = self.lock_account(id).await?;
        change(&mut account);
        let update = sqlx::query("UPDATE accounts SET settings = $2, clock_offset = $3 WHERE id = $1");
        update
            .bind(id.as_str())
            .bind(to_json(&account.settings)?)
            .bind(offset_ms(&account))
            .execute(&mut *tx.0)
            .await?;
        tx.commit().await?;
        Ok(account)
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

fn account(row: &AnyRow) -> Result<Account, StoreError> {
    Ok(Account {
        id: parsed(row, "id")?,
        settings: json(row, "settings")?,
        clock_offset: SignedDuration::from_millis(row.try_get("clock_offset")?),
        halt: nullable(row, "halt_reason", text)?,
    })
}

fn offset_ms(account: &Account) -> i64 {
    account.clock_offset.as_millis().try_into().unwrap_or_default()
}
