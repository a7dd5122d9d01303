//! A reader's place in the audit log. The log is its queue, and what it falls too far behind on is dropped.

use jiff::SignedDuration;
use lastword_engine::service::Service;
use lastword_store::{Logged, Reading, Record, StoreError};
use serde::{Deserialize, Serialize};

const MOST_BEHIND: i64 = 10_000;
const OLDEST: SignedDuration = SignedDuration::from_hours(1);
const BATCH: u32 = 200;

#[derive(Serialize, Deserialize)]
struct Place(i64);

impl Reading for Place {
    const KIND: &'static str = "tail";
}

pub struct Tail(pub &'static str);

pub struct Batch {
    pub records: Vec<Logged>,
    /// `None` if there was nothing new.
    pub last: Option<i64>,
}

impl Tail {
    /// The records after the stored place. A new reader starts at the end.
    pub async fn read(&self, service: &Service) -> Result<Batch, StoreError> {
        match service.store.reading(self.0).await? {
            Some(Place(place)) => self.read_after(service, place).await,
            None => Ok(Batch { records: Vec::new(), last: Some(service.store.audit_head().await?.0) }),
        }
    }

    /// The stored place. A new reader's is the end.
    pub async fn place(&self, service: &Service) -> Result<i64, StoreError> {
        match service.store.reading(self.0).await? {
            Some(Place(place)) => Ok(place),
            None => Ok(service.store.audit_head().await?.0),
        }
    }

    pub async fn read_after(&self, service: &Service, place: i64) -> Result<Batch, StoreError> {
        let Tail(name) = self;
        let store = &service.store;
        let (head, _) = store.audit_head().await?;
        if head - place > MOST_BEHIND {
            tracing::warn!("{name} is too far behind, and skips {} audit records", head - place - MOST_BEHIND);
        }
        let mut records = store.log_after(place.max(head - MOST_BEHIND), BATCH).await?;
        let last = records.last().map(|logged| logged.seq);
        // A condor's records are dated by its account's clock, which can be years back.
        records.retain(|logged| {
            matches!(logged.record, Record::Condor { .. }) || service.now().duration_since(logged.at) <= OLDEST
        });
        Ok(Batch { records, last })
    }

    pub async fn pass(&self, service: &Service, batch: &Batch) -> Result<(), StoreError> {
        match batch.last {
            Some(last) => self.move_to(service, last).await,
            None => Ok(()),
        }
    }

    /// Stores that every record up to `seq` has been dealt with.
    pub async fn move_to(&self, service: &Service, seq: i64) -> Result<(), StoreError> {
        service.store.put_reading(self.0, &Place(seq)).await
    }
}
