//! A reader's place in the audit log. The log is its queue, and what it falls too far behind on is dropped.

use std::sync::Arc;

use jiff::SignedDuration;
use lastword_store::{Logged, Reading, Record, StoreError};
use serde::{Deserialize, Serialize};

use crate::service::Service;

const MOST_BEHIND: i64 = 10_000;
const OLDEST: SignedDuration = SignedDuration::from_hours(1);
const BATCH_SIZE: u32 = 200;

/// The number of the last record that a reader has dealt with.
#[derive(Serialize, Deserialize)]
struct Place(i64);

impl Reading for Place {
    const KIND: &'static str = "tail";
}

/// One named reader of the audit log, whose place in it is stored.
pub struct AuditTail {
    service: Arc<Service>,
    reader: &'static str,
}

/// The next records of the log, without those that are too old to be news.
pub struct Batch {
    pub records: Vec<Logged>,
    /// The place that the reader will have reached. `None` if there was nothing new.
    pub last: Option<i64>,
}

impl AuditTail {
    pub fn new(service: Arc<Service>, reader: &'static str) -> AuditTail {
        AuditTail { service, reader }
    }

    /// The records after the stored place. A new reader starts at the end.
    pub async fn read(&self) -> Result<Batch, StoreError> {
        match self.stored_place().await? {
            Some(place) => self.read_after(place).await,
            None => Ok(Batch { records: Vec::new(), last: Some(self.end_of_log().await?) }),
        }
    }

    /// The stored place. A new reader's is the end.
    pub async fn place(&self) -> Result<i64, StoreError> {
        match self.stored_place().await? {
            Some(place) => Ok(place),
            None => self.end_of_log().await,
        }
    }

    pub async fn read_after(&self, place: i64) -> Result<Batch, StoreError> {
        let earliest = self.end_of_log().await? - MOST_BEHIND;
        if place < earliest {
            tracing::warn!("{} is too far behind, and skips {} audit records", self.reader, earliest - place);
        }
        let mut records = self.service.store.log_after(place.max(earliest), BATCH_SIZE).await?;
        let last = records.last().map(|logged| logged.seq);
        records.retain(|logged| self.is_news(logged));
        Ok(Batch { records, last })
    }

    /// Stores that every record up to `place` has been dealt with.
    pub async fn move_to(&self, place: i64) -> Result<(), StoreError> {
        self.service.store.put_reading(self.reader, &Place(place)).await
    }

    fn is_news(&self, logged: &Logged) -> bool {
        // A condor's records are dated by its account's clock, which can be years back.
        matches!(logged.record, Record::Condor { .. }) || self.service.now().duration_since(logged.at) <= OLDEST
    }

    async fn stored_place(&self) -> Result<Option<i64>, StoreError> {
        let stored = self.service.store.reading(self.reader).await?;
        Ok(stored.map(|Place(place)| place))
    }

    async fn end_of_log(&self) -> Result<i64, StoreError> {
        let (last, _hash) = self.service.store.audit_head().await?;
        Ok(last)
    }
}
