//! The audit log: one chain of records, for setups, condors and what people did.

use std::sync::{Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;
use lastword_gate::ids::{AccountId, EvaluationId};
use lastword_perps::Event;
use serde::Serialize;
use sha2::{Digest, Sha256};
use sqlx::{AssertSqlSafe, Row, any::AnyRow};

use crate::{
    Controlled, Store, StoreError, Trailed, Tx,
    columns::{json, nullable, parsed, placeholders, text, time, to_json},
};

pub(crate) const SETUP: &str = "setup";
pub(crate) const CONDOR: &str = "condor";
pub(crate) const CONTROL: &str = "control";
const COLUMNS: usize = 7;
const ROWS_PER_INSERT: usize = 100;

/// Where the chain stands after a record: that record's number and hash.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Head {
    pub seq: i64,
    pub hash: String,
}

/// Where this process last left the log. If nobody else has written since, that saves reading it.
pub(crate) type KnownHead = Mutex<Head>;

/// A record that has no place in the chain yet.
pub(crate) struct Unsealed {
    pub kind: String,
    pub subject: String,
    pub at: i64,
    pub account: Option<String>,
    pub body: String,
}

/// A record as it is read from the log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Logged {
    pub seq: i64,
    pub at: Timestamp,
    pub account: Option<AccountId>,
    pub record: Record,
}

/// What a record says: of a setup, of a condor, or of something that a person did.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Record {
    Setup(Event),
    Condor { link: String, what: Trailed },
    Control(Controlled),
}

impl Unsealed {
    /// The chain's head once this record follows `previous`. No field but the last can hold a line break, so two
    /// different records never hash the same text.
    pub fn after(&self, previous: &Head) -> Head {
        let Unsealed { kind, subject, at, account, body } = self;
        let seq = previous.seq + 1;
        let account = account.as_deref().unwrap_or_default();
        let fields = format!("{}\n{seq}\n{kind}\n{subject}\n{at}\n{account}\n", previous.hash);
        let hash = Sha256::new_with_prefix(fields).chain_update(body).finalize();
        Head { seq, hash: hex::encode(hash) }
    }
}

impl Tx {
    /// Adds a record, which joins the chain when the transaction commits.
    pub(crate) fn log(
        &mut self,
        (kind, subject): (&str, &str),
        at: Timestamp,
        account: Option<&AccountId>,
        body: &impl Serialize,
    ) -> Result<(), StoreError> {
        self.unsealed.push(Unsealed {
            kind: kind.into(),
            subject: subject.into(),
            at: at.as_millisecond(),
            account: account.map(AccountId::to_string),
            body: to_json(body)?,
        });
        Ok(())
    }

    /// Joins this transaction's records to the chain, and writes them.
    pub(crate) async fn seal(&mut self) -> Result<(), StoreError> {
        if self.unsealed.is_empty() {
            return Ok(());
        }
        let guess = self.known_head().clone();
        let links = match self.advance_head(&guess).await? {
            Some(links) => links,
            None => {
                let head = self.lock_head().await?;
                self.advance_head(&head).await?.ok_or_else(no_head)?
            }
        };
        *self.known_head() = links.last().cloned().ok_or_else(no_head)?;
        self.insert_records(&links).await
    }

    fn known_head(&self) -> MutexGuard<'_, Head> {
        self.head.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn lock_head(&mut self) -> Result<Head, StoreError> {
        let lock = sqlx::query("UPDATE audit_head SET seq = seq RETURNING seq, hash");
        head(lock.fetch_all(&mut *self.sql).await?.pop())
    }

    /// Moves the head past this transaction's records, and returns each one's number and hash. `None`, and nothing
    /// moves, if `from` is not the head.
    async fn advance_head(&mut self, from: &Head) -> Result<Option<Vec<Head>>, StoreError> {
        let mut links = Vec::new();
        for record in &self.unsealed {
            let link = record.after(links.last().unwrap_or(from));
            links.push(link);
        }
        let to = links.last().unwrap_or(from);
        let update = sqlx::query("UPDATE audit_head SET seq = $1, hash = $2 WHERE hash = $3");
        let update = update.bind(to.seq).bind(&to.hash).bind(&from.hash);
        let has_moved = update.execute(&mut *self.sql).await?.rows_affected() == 1;
        Ok(has_moved.then_some(links))
    }

    /// Writes the records many to a statement, since a round trip costs more than a row.
    async fn insert_records(&mut self, links: &[Head]) -> Result<(), StoreError> {
        for (records, links) in self.unsealed.chunks(ROWS_PER_INSERT).zip(links.chunks(ROWS_PER_INSERT)) {
            let values = placeholders(records.len(), COLUMNS);
            let sql = format!("INSERT INTO events (seq, kind, subject, at, account_id, body, hash) VALUES {values}");
            let mut insert = sqlx::query(AssertSqlSafe(sql));
            for (record, link) in records.iter().zip(links) {
                insert = insert
                    .bind(link.seq)
                    .bind(&record.kind)
                    .bind(&record.subject)
                    .bind(record.at)
                    .bind(record.account.as_deref())
                    .bind(&record.body)
                    .bind(&link.hash);
            }
            insert.execute(&mut *self.sql).await?;
        }
        Ok(())
    }
}

impl Store {
    /// The last record's number and hash.
    pub async fn audit_head(&self) -> Result<(i64, String), StoreError> {
        let Head { seq, hash } = self.stored_head().await?;
        Ok((seq, hash))
    }

    pub(crate) async fn stored_head(&self) -> Result<Head, StoreError> {
        head(sqlx::query("SELECT seq, hash FROM audit_head").fetch_optional(&self.pool).await?)
    }

    /// The records that follow number `seq`. They commit in the order of their numbers, so reading on from the last one
    /// seen misses none.
    pub async fn log_after(&self, seq: i64, limit: u32) -> Result<Vec<Logged>, StoreError> {
        let select = sqlx::query("SELECT * FROM events WHERE seq > $1 ORDER BY seq LIMIT $2").bind(seq);
        let rows = select.bind(i64::from(limit)).fetch_all(&self.pool).await?;
        rows.iter().map(logged).collect()
    }
}

pub(crate) fn event(row: &AnyRow) -> Result<Event, StoreError> {
    Ok(Event {
        evaluation: EvaluationId::new(text(row, "subject")?),
        at: time(row, "at")?,
        account: nullable(row, "account_id", parsed)?,
        what: json(row, "body")?,
    })
}

pub(crate) fn logged(row: &AnyRow) -> Result<Logged, StoreError> {
    let record = match text(row, "kind")?.as_str() {
        SETUP => Record::Setup(event(row)?),
        CONDOR => Record::Condor { link: text(row, "subject")?, what: json(row, "body")? },
        _ => Record::Control(json(row, "body")?),
    };
    Ok(Logged { seq: row.try_get("seq")?, at: time(row, "at")?, account: nullable(row, "account_id", parsed)?, record })
}

fn head(row: Option<AnyRow>) -> Result<Head, StoreError> {
    let row = row.ok_or_else(no_head)?;
    Ok(Head { seq: row.try_get("seq")?, hash: text(&row, "hash")? })
}

fn no_head() -> StoreError {
    StoreError::Corrupt("the audit log has lost its head".into())
}
