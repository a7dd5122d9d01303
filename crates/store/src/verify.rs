//! Keeping the audit log append-only, and finding out if it has not been.

use serde::Serialize;
use sqlx::{Executor, Row, any::AnyRow};

use crate::{
    Store, StoreError,
    audit::{Head, Unsealed},
    columns::{integer, nullable, text},
};

const RECORDS_AT_ONCE: i64 = 1_000;

// Triggers are the one thing that the two databases do not spell alike, so these are not migrations.
const ON_SQLITE: &str = "
    CREATE TRIGGER IF NOT EXISTS events_no_update BEFORE UPDATE ON events
        BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
    CREATE TRIGGER IF NOT EXISTS events_no_delete BEFORE DELETE ON events
        BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END";
const ON_POSTGRES: &str = "
    DO $$ BEGIN
        PERFORM pg_advisory_xact_lock(hashtext('events_append_only'));
        IF NOT EXISTS (SELECT 1 FROM pg_trigger WHERE tgrelid = 'events'::regclass AND tgname = 'events_append_only') THEN
            CREATE OR REPLACE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN RAISE EXCEPTION ''the audit log is append-only''; END';
            CREATE TRIGGER events_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON events EXECUTE FUNCTION refuse_change();
        END IF;
    END $$";

/// What a check of the audit log found.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Verified {
    /// How many records are sound, from the first on.
    pub records: i64,
    /// The hash of the last of those. Kept elsewhere, it shows later that nothing up to it was rewritten.
    pub hash: String,
    pub fault: Option<AuditFault>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, thiserror::Error)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum AuditFault {
    #[error("audit record {seq} is missing")]
    Missing { seq: i64 },
    #[error("audit record {seq}, about {subject}, has been altered")]
    Altered { seq: i64, subject: String },
    #[error("the audit log does not end where its head says: record {seq} was replaced, or the head was")]
    WrongHead { seq: i64 },
    #[error("no record has the anchor's hash, so the log has been rewritten or cut short since")]
    NoAnchor,
}

impl Store {
    /// Has the database itself refuse to change or delete an audit record.
    pub(crate) async fn keep_append_only(&self) -> Result<(), StoreError> {
        self.pool.execute(if self.is_postgres() { ON_POSTGRES } else { ON_SQLITE }).await?;
        Ok(())
    }

    /// Checks the chain from its first record, and stops at the first fault. `anchor` is the hash that an earlier check
    /// gave.
    pub async fn verify_audit(
        &self,
        anchor: Option<&str>,
        on_progress: impl Fn(usize),
    ) -> Result<Verified, StoreError> {
        // The head is read first, so that records added meanwhile are simply not looked at.
        let head = self.stored_head().await?;
        let mut sound = Head::default();
        let mut lacks_anchor = anchor.is_some();
        loop {
            let select = sqlx::query("SELECT * FROM events WHERE seq > $1 AND seq <= $2 ORDER BY seq LIMIT $3");
            let rows = select.bind(sound.seq).bind(head.seq).bind(RECORDS_AT_ONCE).fetch_all(&self.pool).await?;
            if rows.is_empty() {
                break;
            }
            for row in &rows {
                sound = match follow(&sound, row)? {
                    Ok(next) => next,
                    Err(fault) => return Ok(Verified::up_to(sound, Some(fault))),
                };
                if anchor == Some(&sound.hash) {
                    lacks_anchor = false;
                }
            }
            on_progress(sound.seq.try_into().unwrap_or_default());
        }
        let fault = self.fault_at_end(&sound, &head).await?;
        let fault = fault.or(lacks_anchor.then_some(AuditFault::NoAnchor));
        Ok(Verified::up_to(sound, fault))
    }

    /// What is wrong with a log whose records are all `sound`, if it does not end at its `head`.
    async fn fault_at_end(&self, sound: &Head, head: &Head) -> Result<Option<AuditFault>, StoreError> {
        if sound.seq < head.seq {
            return Ok(Some(AuditFault::Missing { seq: sound.seq + 1 }));
        }
        let outside =
            sqlx::query("SELECT seq FROM events WHERE seq < 1 OR seq > (SELECT MAX(seq) FROM audit_head) LIMIT 1");
        if let Some(row) = outside.fetch_optional(&self.pool).await? {
            return Ok(Some(AuditFault::WrongHead { seq: row.try_get("seq")? }));
        }
        Ok((sound != head).then_some(AuditFault::WrongHead { seq: head.seq }))
    }
}

impl Verified {
    fn up_to(sound: Head, fault: Option<AuditFault>) -> Verified {
        Verified { records: sound.seq, hash: sound.hash, fault }
    }
}

/// The chain's head after this row, or why the row does not follow `previous`.
fn follow(previous: &Head, row: &AnyRow) -> Result<Result<Head, AuditFault>, StoreError> {
    let record = Unsealed {
        kind: text(row, "kind")?,
        subject: text(row, "subject")?,
        at: row.try_get("at")?,
        account: nullable(row, "account_id", text)?,
        body: text(row, "body")?,
    };
    let next = record.after(previous);
    if integer(row, "seq")? != next.seq {
        return Ok(Err(AuditFault::Missing { seq: next.seq }));
    }
    if text(row, "hash")? != next.hash {
        return Ok(Err(AuditFault::Altered { seq: next.seq, subject: record.subject }));
    }
    Ok(Ok(next))
}
