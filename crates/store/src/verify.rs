//! Keeping the audit log append-only, and finding out if it has not been.

use serde::Serialize;
use sqlx::{Executor, Row};

use crate::{
    Store, StoreError,
    audit::Unsealed,
    columns::{nullable, text},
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

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Verified {
    /// How many records are sound, from the first on.
    pub records: i64,
    /// Of the last of those. Kept elsewhere, it shows later that nothing up to it was rewritten.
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
    pub(crate) async fn keep_append_only(&self) -> Result<(), StoreError> {
        Ok(self.pool.execute(if self.is_postgres() { ON_POSTGRES } else { ON_SQLITE }).await.map(drop)?)
    }

    /// Stops at the first fault. `anchor` is the hash that an earlier check gave.
    pub async fn verify_audit(
        &self,
        anchor: Option<&str>,
        on_progress: impl Fn(usize),
    ) -> Result<Verified, StoreError> {
        // The head is read first, so that records added meanwhile are simply not looked at.
        let (head, mut sound, mut lacks_anchor) = (self.audit_head().await?, (0, String::new()), anchor.is_some());
        let fault = 'check: loop {
            let select = sqlx::query("SELECT * FROM events WHERE seq > $1 AND seq <= $2 ORDER BY seq LIMIT $3");
            let rows = select.bind(sound.0).bind(head.0).bind(RECORDS_AT_ONCE).fetch_all(&self.pool).await?;
            if rows.is_empty() {
                let beyond = sqlx::query(
                    "SELECT seq FROM events WHERE seq < 1 OR seq > (SELECT MAX(seq) FROM audit_head) LIMIT 1",
                );
                break match beyond.fetch_optional(&self.pool).await? {
                    _ if sound.0 < head.0 => Some(AuditFault::Missing { seq: sound.0 + 1 }),
                    Some(row) => Some(AuditFault::WrongHead { seq: row.try_get("seq")? }),
                    None if sound != head => Some(AuditFault::WrongHead { seq: head.0 }),
                    None => lacks_anchor.then_some(AuditFault::NoAnchor),
                };
            }
            for row in rows {
                let record = Unsealed {
                    kind: text(&row, "kind")?,
                    subject: text(&row, "subject")?,
                    at: row.try_get("at")?,
                    account: nullable(&row, "account_id", text)?,
                    body: text(&row, "body")?,
                };
                let (seq, hash) = record.after(&sound);
                if row.try_get::<i64, _>("seq")? != seq {
                    break 'check Some(AuditFault::Missing { seq });
                }
                if text(&row, "hash")? != hash {
                    break 'check Some(AuditFault::Altered { seq, subject: record.subject });
                }
                lacks_anchor &= anchor != Some(&hash);
                sound = (seq, hash);
            }
            on_progress(sound.0.try_into().unwrap_or_default());
        };
        Ok(Verified { records: sound.0, hash: sound.1, fault })
    }
}
