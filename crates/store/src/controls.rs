//! What people switch while the service runs: the planner mode and halts. Each change is audited.

use jiff::Timestamp;
use lastword_gate::{
    ids::{AccountId, CredentialId, EvaluationId, OrderId, Symbol, UserName},
    names::Mode,
};
use lastword_market::outside::{SignalRefusal, SignalRequest};
use serde::{Deserialize, Serialize};

use crate::{
    AccountSettings, CredentialKind, Logged, Store, StoreError, Tx,
    audit::{CONTROL, logged},
    columns::text,
};

/// The reason for a halt that comes with a flatten. It says what was asked, since that may not be done yet.
pub const FLATTEN_ORDERED: &str = "a flatten was ordered";

/// The losses so far are the owner's to accept, so they are not counted again.
const RESUME: &str =
    "UPDATE accounts SET halt_reason = NULL, flatten_since = NULL, losses_counted_from = $1 WHERE id = $2";

/// Who did something, and when. With no user it was a command on the machine itself.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Actor {
    pub user: Option<UserName>,
    pub at: Timestamp,
}

/// The audit record of something that a person did.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Controlled {
    pub by: Option<UserName>,
    #[serde(flatten)]
    pub what: Control,
}

/// What a person did to the service, an account or a user.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Control {
    ModeSet {
        mode: Mode,
    },
    Halted {
        reason: String,
    },
    Resumed,
    /// An entry with a client id of ours that this database has no record of, as after a restore.
    StrayEntryCancelled {
        order: OrderId,
        symbol: Symbol,
    },
    SignalReceived {
        signal: EvaluationId,
        request: Box<SignalRequest>,
    },
    SignalRefused {
        signal: EvaluationId,
        /// What it asked for, in words.
        what: String,
        refusal: SignalRefusal,
    },
    AccountAdded {
        settings: Box<AccountSettings>,
    },
    AccountRemoved,
    SettingsChanged {
        settings: Box<AccountSettings>,
    },
    UserAdded {
        user: UserName,
        admin: bool,
    },
    UserChanged {
        user: UserName,
        admin: bool,
        disabled: bool,
    },
    PasswordSet,
    /// An admin has made a link with which the user's password can be replaced.
    PasswordResetOffered {
        user: UserName,
    },
    TokenIssued {
        id: CredentialId,
        kind: CredentialKind,
    },
    TokenRevoked {
        id: CredentialId,
    },
    TelegramChanged {
        linked: bool,
    },
}

impl Tx {
    /// Logs what a person did. Each kind of thing has a subject of its own, so that its history can be read apart.
    pub fn control(&mut self, by: &Actor, account: Option<&AccountId>, what: Control) -> Result<(), StoreError> {
        let subject = match what {
            Control::ModeSet { .. } => "control:mode",
            Control::Halted { .. } | Control::Resumed => "control:halt",
            Control::SignalReceived { .. } | Control::SignalRefused { .. } => "control:signal",
            _ if account.is_some() => "control:account",
            _ => "control:user",
        };
        self.log((CONTROL, subject), by.at, account, &Controlled { by: by.user.clone(), what })
    }

    pub async fn set_halt(
        &mut self,
        account: Option<&AccountId>,
        reason: Option<&str>,
        by: &Actor,
    ) -> Result<(), StoreError> {
        match account {
            None => self.set_meta("halt", reason).await?,
            Some(id) => {
                let update = match reason {
                    Some(reason) => sqlx::query("UPDATE accounts SET halt_reason = $1 WHERE id = $2").bind(reason),
                    None => sqlx::query(RESUME).bind(by.at.as_millisecond()),
                };
                let update = update.bind(id.as_str());
                if update.execute(&mut *self.sql).await?.rows_affected() == 0 {
                    return Err(StoreError::NoAccount(id.to_string()));
                }
            }
        }
        let what = match reason {
            Some(reason) => Control::Halted { reason: reason.into() },
            None => Control::Resumed,
        };
        self.control(by, account, what)
    }

    /// Halts the account, and stores that everything of ours in it is to be closed. Lifting the halt withdraws that.
    pub async fn order_flatten(&mut self, account: &AccountId, by: &Actor) -> Result<(), StoreError> {
        self.set_halt(Some(account), Some(FLATTEN_ORDERED), by).await?;
        let update = sqlx::query("UPDATE accounts SET flatten_since = COALESCE(flatten_since, $2) WHERE id = $1");
        update.bind(account.as_str()).bind(by.at.as_millisecond()).execute(&mut *self.sql).await?;
        Ok(())
    }

    async fn set_meta(&mut self, key: &str, value: Option<&str>) -> Result<(), StoreError> {
        let write = match value {
            Some(value) => {
                sqlx::query("INSERT INTO meta (key, value) VALUES ($1, $2) ON CONFLICT (key) DO UPDATE SET value = $2")
                    .bind(key)
                    .bind(value)
            }
            None => sqlx::query("DELETE FROM meta WHERE key = $1").bind(key),
        };
        write.execute(&mut *self.sql).await?;
        Ok(())
    }
}

impl Store {
    async fn meta(&self, key: &str) -> Result<Option<String>, StoreError> {
        let row = sqlx::query("SELECT value FROM meta WHERE key = $1").bind(key).fetch_optional(&self.pool).await?;
        row.map(|row| text(&row, "value")).transpose()
    }

    /// The mode as it is stored, which need not be a valid one. `None` if nobody has set it.
    pub async fn stored_mode(&self) -> Result<Option<String>, StoreError> {
        self.meta("mode").await
    }

    pub async fn set_mode(&self, mode: Mode, by: &Actor) -> Result<(), StoreError> {
        let mut tx = self.begin().await?;
        tx.set_meta("mode", Some(&mode.to_string())).await?;
        tx.control(by, None, Control::ModeSet { mode })?;
        tx.commit().await
    }

    /// The latest changes of mode, newest first.
    pub async fn mode_changes(&self, limit: u32) -> Result<Vec<Logged>, StoreError> {
        let select = sqlx::query("SELECT * FROM events WHERE subject = 'control:mode' ORDER BY seq DESC LIMIT $1");
        let rows = select.bind(i64::from(limit)).fetch_all(&self.pool).await?;
        rows.iter().map(logged).collect()
    }

    /// Why the whole service is halted, if it is.
    pub async fn service_halt(&self) -> Result<Option<String>, StoreError> {
        self.meta("halt").await
    }

    /// Halts an account, or lifts its halt if there is no `reason`. With no account it is the whole service's halt, which
    /// covers accounts added later too.
    pub async fn set_halt(
        &self,
        account: Option<&AccountId>,
        reason: Option<&str>,
        by: &Actor,
    ) -> Result<(), StoreError> {
        let mut tx = self.begin().await?;
        tx.set_halt(account, reason, by).await?;
        tx.commit().await
    }
}
