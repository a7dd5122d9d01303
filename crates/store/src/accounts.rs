//! Accounts and their lock.

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use lastword_gate::{
    account::{DayStart, Limits},
    costs::Costs,
    ids::{AccountId, Symbol, UserName},
    names::Venue,
    options::RiskProfile,
    proposal::Autonomy,
    units::{Price, Tick},
};
use lastword_options::{ExitRules, SavedChain};
use serde::{Deserialize, Deserializer, Serialize};
use sqlx::{Row, any::AnyRow};

use crate::{
    Store, StoreError, Tx,
    columns::{json, nullable, parsed, text, time, to_json},
};

/// A statement that gives accounts as [`account`] reads them.
macro_rules! with_halt {
    ($before:literal, $after:literal) => {
        sqlx::query(concat!(
            $before,
            " *, COALESCE(halt_reason, (SELECT value FROM meta WHERE key = 'halt')) AS halt ",
            $after
        ))
    };
}

/// An account as it is stored, with the halt that applies to it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Account {
    pub id: AccountId,
    /// A new account with none goes to the first admin, now or once there is one.
    pub owner: Option<UserName>,
    pub settings: AccountSettings,
    /// Added to the real time, by every process and worker.
    pub clock_offset: SignedDuration,
    /// Its own halt, or else the whole service's.
    pub halt: Option<String>,
    pub has_own_halt: bool,
    /// Set while the owner wants everything of ours closed. The account is then halted too.
    pub flatten_since: Option<Timestamp>,
    /// Its equity at the start of the latest day on which that was read.
    pub day_start: Option<DayStart>,
    /// When it was last resumed, or its limits began to count its losing streak and drawdown.
    pub losses_counted_from: Timestamp,
}

/// What an account's owner has chosen.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AccountSettings {
    pub connection: Connection,
    pub autonomy: Autonomy,
    pub limits: Limits,
    pub risk_profile: RiskProfile,
    pub exit_rules: ExitRules,
}

/// Where an account's prices come from and its orders go.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Connection {
    /// Paper, on the watched markets and on simulated option chains.
    Paper,
    /// Paper, against a saved chain for each ticker.
    ChainFile(#[serde(deserialize_with = "one_or_more")] Vec<SavedChain>),
    /// Paper, at the last close of a candle file.
    CandleFile(CandleFile),
    Venue(VenueLink),
}

/// Format 1 had one file to an account.
fn one_or_more<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<SavedChain>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Stored {
        More(Vec<SavedChain>),
        One(SavedChain),
    }
    Ok(match Stored::deserialize(deserializer)? {
        Stored::More(files) => files,
        Stored::One(file) => vec![file],
    })
}

/// A candle file's last close, with the terms of its market. The file is read only to make it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CandleFile {
    pub path: PathBuf,
    pub symbol: Symbol,
    pub closed_at: Timestamp,
    pub close: Price,
    pub tick: Tick,
    pub costs: Costs,
}

impl CandleFile {
    /// Whether the two leave the same market at the same time and price.
    pub fn ends_as(&self, other: &CandleFile) -> bool {
        self.symbol == other.symbol && self.closed_at == other.closed_at && self.close == other.close
    }
}

/// How to reach an account at a venue. It holds the names of the environment variables that hold the keys, and never
/// the keys.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct VenueLink {
    pub venue: Venue,
    pub key_env: String,
    pub secret_env: String,
    pub passphrase_env: Option<String>,
    /// Whether it trades real money. Otherwise it is in the venue's demo or paper environment.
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

    /// Which kind of money it trades, in the word that every page and message shows.
    pub fn money(&self) -> &'static str {
        if self.is_live() { "LIVE" } else { "paper" }
    }

    pub fn trades_options(&self) -> bool {
        self.venue().capabilities().trades_options && !self.is_candle_file()
    }

    /// Whether its one market stands still, and no service needs to watch it.
    pub fn is_candle_file(&self) -> bool {
        matches!(self, Connection::CandleFile(_))
    }
}

impl Account {
    pub fn paper(id: AccountId, limits: Limits) -> Account {
        let settings = AccountSettings {
            connection: Connection::Paper,
            autonomy: Autonomy::Autonomous,
            limits,
            risk_profile: RiskProfile::default(),
            exit_rules: ExitRules::default(),
        };
        Account {
            id,
            owner: None,
            settings,
            clock_offset: SignedDuration::ZERO,
            halt: None,
            has_own_halt: false,
            flatten_since: None,
            day_start: None,
            losses_counted_from: Timestamp::UNIX_EPOCH,
        }
    }

    /// What was stored for the day that began at `midnight`, if anything.
    pub fn start_of(&self, midnight: Timestamp) -> Option<DayStart> {
        self.day_start.filter(|day| day.midnight == midnight)
    }
}

/// An account that no other transaction can change, or lock, until `tx` ends.
pub struct LockedAccount {
    pub tx: Tx,
    pub account: Account,
}

impl Tx {
    /// Adds an account. Returns false, and changes nothing, if the name is taken.
    pub async fn add_account(&mut self, account: &Account) -> Result<bool, StoreError> {
        let insert = sqlx::query(
            "INSERT INTO accounts (id, settings, clock_offset, owner) VALUES ($1, $2, $3,
                 COALESCE($4, (SELECT name FROM users WHERE is_admin = 1 AND is_disabled = 0 ORDER BY created_at LIMIT 1)))
             ON CONFLICT DO NOTHING",
        )
        .bind(account.id.as_str())
        .bind(to_json(&account.settings)?)
        .bind(offset_ms(account))
        .bind(account.owner.as_ref().map(UserName::as_str));
        Ok(insert.execute(&mut *self.sql).await?.rows_affected() == 1)
    }

    /// Any other day is replaced, even a later one, so that a clock that once ran ahead leaves nothing behind.
    pub(crate) async fn begin_day(&mut self, id: &AccountId, day: DayStart) -> Result<(), StoreError> {
        sqlx::query("UPDATE accounts SET day_began_at = $2, day_start_equity = $3 WHERE id = $1")
            .bind(id.as_str())
            .bind(day.midnight.as_millisecond())
            .bind(day.equity.to_string())
            .execute(&mut *self.sql)
            .await?;
        Ok(())
    }

    /// Removes an account, unless it has orders, proposals or searches, which are part of the audit trail.
    pub async fn remove_account(&mut self, id: &AccountId) -> Result<(), StoreError> {
        let delete = sqlx::query("DELETE FROM accounts WHERE id = $1").bind(id.as_str());
        match delete.execute(&mut *self.sql).await {
            Ok(done) if done.rows_affected() == 0 => Err(StoreError::NoAccount(id.to_string())),
            Ok(_) => Ok(()),
            Err(sqlx::Error::Database(error)) if error.is_foreign_key_violation() => {
                Err(StoreError::AccountInUse(id.to_string()))
            }
            Err(error) => Err(error.into()),
        }
    }
}

impl Store {
    /// Adds an account that lastword makes by itself, which needs no audit record.
    pub async fn add_account(&self, account: &Account) -> Result<bool, StoreError> {
        let mut tx = self.begin().await?;
        let is_new = tx.add_account(account).await?;
        tx.commit().await?;
        Ok(is_new)
    }

    pub async fn account(&self, id: &AccountId) -> Result<Account, StoreError> {
        let row =
            with_halt!("SELECT", "FROM accounts WHERE id = $1").bind(id.as_str()).fetch_optional(&self.pool).await?;
        account(&row.ok_or_else(|| StoreError::NoAccount(id.to_string()))?)
    }

    pub async fn accounts(&self) -> Result<Vec<Account>, StoreError> {
        let rows = with_halt!("SELECT", "FROM accounts ORDER BY id").fetch_all(&self.pool).await?;
        rows.iter().map(account).collect()
    }

    pub async fn accounts_of(&self, owner: &UserName) -> Result<Vec<Account>, StoreError> {
        let select = with_halt!("SELECT", "FROM accounts WHERE owner = $1 ORDER BY id").bind(owner.as_str());
        let rows = select.fetch_all(&self.pool).await?;
        rows.iter().map(account).collect()
    }

    /// Starts a transaction that holds the account's lock. It opens with a write, because a read followed by a write
    /// loses updates on both databases.
    pub async fn lock_account(&self, id: &AccountId) -> Result<LockedAccount, StoreError> {
        let mut tx = self.begin().await?;
        let lock = with_halt!("UPDATE accounts SET revision = revision + 1 WHERE id = $1 RETURNING", "");
        let row = lock.bind(id.as_str()).fetch_all(&mut *tx.sql).await?.pop();
        let row = row.ok_or_else(|| StoreError::NoAccount(id.to_string()))?;
        Ok(LockedAccount { tx, account: account(&row)? })
    }

    /// Changes an account's settings or clock under its lock, with no audit record.
    pub async fn change_account(
        &self,
        id: &AccountId,
        change: impl FnOnce(&mut Account),
    ) -> Result<Account, StoreError> {
        let mut locked = self.lock_account(id).await?;
        change(&mut locked.account);
        locked.commit_account().await
    }
}

impl LockedAccount {
    /// Stores the account's settings and clock as they now stand, and commits.
    pub async fn commit_account(self) -> Result<Account, StoreError> {
        let LockedAccount { mut tx, account } = self;
        sqlx::query("UPDATE accounts SET settings = $2, clock_offset = $3, losses_counted_from = $4 WHERE id = $1")
            .bind(account.id.as_str())
            .bind(to_json(&account.settings)?)
            .bind(offset_ms(&account))
            .bind(account.losses_counted_from.as_millisecond())
            .execute(&mut *tx.sql)
            .await?;
        tx.commit().await?;
        Ok(account)
    }
}

fn account(row: &AnyRow) -> Result<Account, StoreError> {
    let day_start = match nullable(row, "day_began_at", time)? {
        Some(midnight) => Some(DayStart { midnight, equity: parsed(row, "day_start_equity")? }),
        None => None,
    };
    Ok(Account {
        id: parsed(row, "id")?,
        owner: nullable(row, "owner", parsed)?,
        settings: json(row, "settings")?,
        clock_offset: SignedDuration::from_millis(row.try_get("clock_offset")?),
        halt: nullable(row, "halt", text)?,
        has_own_halt: nullable(row, "halt_reason", text)?.is_some(),
        flatten_since: nullable(row, "flatten_since", time)?,
        day_start,
        losses_counted_from: time(row, "losses_counted_from")?,
    })
}

fn offset_ms(account: &Account) -> i64 {
    account.clock_offset.as_millis().try_into().unwrap_or_default()
}
