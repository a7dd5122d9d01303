//! The audit log: one chain of records, for setups, condors and what people did.

use std::sync::{Mutex, PoisonError};

use jiff::Timestamp;
use lastword_gate::ids::{AccountId, EvaluationId};
use lastword_perps::Event;
use serde::Serialize;
use sha2::{Digest, Sha256};
use sqlx::{AssertSqlSafe, Row, any::AnyRow};

use crate::{
    Controlled, Store, StoreError, Trailed, Tx,
    columns::{json, nullable, parsed, text, time, to_json},
};

pub(crate) const SETUP: &str = "setup";
pub(crate) const CONDOR: &str = "condor";
pub(crate) const CONTROL: &str = "control";
const COLUMNS: usize = 7;
const ROWS_PER_INSERT: usize = 100;

/// The last record's number and hash.
pub(crate) type Head = (i64, String);

/// Where this process last left the log. If nobody else has written since, that saves reading it.
pub(crate) type KnownHead = Mutex<Head>;

pub(crate) struct Unsealed {
    pub kind: String,
    pub subject: String,
    pub at: i64,
    pub account: Option<String>,
    pub body: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Logged {
    pub seq: i64,
    pub at: Timestamp,
    pub account: Option<AccountId>,
    pub record: Record,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Record {
    Setup(Event),
    Condor { link: String, what: Trailed },
    Control(Controlled),
}

impl Unsealed {
    /// No field but the last can hold a line break, so two different records never hash the same text.
    pub fn after(&self, (seq, previous): &Head) -> Head {
        let Unsealed { kind, subject, at, account, body } = self;
        let (seq, account) = (seq + 1, account.as_deref().unwrap_or_default());
        let fields = Sha256::new_with_prefix(format!("{previous}\n{seq}\n{kind}\n{subject}\n{at}\n{account}\n"));
        (seq, hex::encode(fields.chain_update(body).finalize()))
    }
}

impl Tx {
    pub(crate) fn log(
        &mut self,
        (kind, subject): (&str, &str),
        at: Timestamp,
        account: Option<&AccountId>,
        body: &impl Serialize,
    ) -> Result<(), StoreError> {
        let (at, account, body) = (at.as_millisecond(), account.map(AccountId::to_string), to_json(body)?);
        self.unsealed.push(Unsealed { kind: kind.into(), subject: subject.into(), at, account, body });
        Ok(())
    }

    pub(crate) async fn seal(&mut self) -> Result<(), StoreError> {
        if self.unsealed.is_empty() {
            return Ok(());
        }
        let guess = self.head.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let mut links = self.advance_head(guess).await?;
        if links.is_empty() {
            let lock = sqlx::query("UPDATE audit_head SET seq = seq RETURNING seq, hash");
            let row = lock.fetch_all(&mut *self.sql).await?.pop().ok_or_else(no_head)?;
            links = self.advance_head((row.try_get("seq")?, text(&row, "hash")?)).await?;
        }
        *self.head.lock().unwrap_or_else(PoisonError::into_inner) = links.last().cloned().ok_or_else(no_head)?;
        // One statement takes many, since a round trip costs more than a row.
        for (records, links) in self.unsealed.chunks(ROWS_PER_INSERT).zip(links.chunks(ROWS_PER_INSERT)) {
            let row = |row: usize| {
                Vec::from_iter((1..=COLUMNS).map(|column| format!("${}", COLUMNS * row + column))).join(", ")
            };
            let values = Vec::from_iter((0..records.len()).map(row)).join("), (");
            let sql = format!("INSERT INTO events (seq, kind, subject, at, account_id, body, hash) VALUES ({values})");
            let mut insert = sqlx::query(AssertSqlSafe(sql));
            for (Unsealed { kind, subject, at, account, body }, (seq, hash)) in records.iter().zip(links) {
                insert =
                    insert.bind(seq).bind(kind).bind(subject).bind(at).bind(account.as_deref()).bind(body).bind(hash);
            }
            insert.execute(&mut *self.sql).await?;
        }
        Ok(())
    }

    /// Each new record's number and hash, or none if `from` is not the head.
    async fn advance_head(&mut self, from: Head) -> Result<Vec<Head>, StoreError> {
        let (mut links, mut head) = (Vec::new(), from.clone());
        for record in &self.unsealed {
            head = record.after(&head);
            links.push(head.clone());
        }
        let update = sqlx::query("UPDATE audit_head SET seq = $1, hash = $2 WHERE hash = $3").bind(head.0).bind(head.1);
        Ok(if update.bind(from.1).execute(&mut *self.sql).await?.rows_affected() == 1 { links } else { Vec::new() })
    }
}

impl Store {
    pub async fn audit_head(&self) -> Result<(i64, String), StoreError> {
        let row =
            sqlx::query("SELECT seq, hash FROM audit_head").fetch_optional(&self.pool).await?.ok_or_else(no_head)?;
        Ok((row.try_get("seq")?, text(&row, "hash")?))
    }

    /// Records commit in the order of their numbers, so reading on from the last one seen misses none.
    pub async fn log_after(&self, seq: i64, limit: u32) -> Result<Vec<Logged>, StoreError> {
        let select = sqlx::query("SELECT * FROM events WHERE seq > $1 ORDER BY seq LIMIT $2").bind(seq);
        select.bind(i64::from(limit)).fetch_all(&self.pool).await?.iter().map(logged).collect()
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

fn no_head() -> StoreError {
    StoreError::Corrupt("the audit log has lost its head".into())
}
