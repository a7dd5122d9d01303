//! The audit timeline: what happened to each setup, appended in the transaction that made it happen.

use jiff::Timestamp;
use lastword_gate::ids::{AccountId, EvaluationId};
use lastword_perps::{Event, Stage};

use crate::{
    Store, StoreError, Tx,
    audit::{SETUP, event},
    columns::{among, integer},
    on_another_thread,
};

impl Tx {
    pub fn append(&mut self, events: &[Event]) -> Result<(), StoreError> {
        for event in events {
            self.log((SETUP, event.evaluation.as_str()), event.at, event.account.as_ref(), &event.what)?;
        }
        Ok(())
    }
}

impl Store {
    /// For an event that goes with no other change.
    pub async fn append(&self, event: &Event) -> Result<(), StoreError> {
        let mut tx = self.begin().await?;
        tx.append(std::slice::from_ref(event))?;
        tx.commit().await
    }

    /// By stage. Within one, management keeps its order in time, and the rest is grouped by account.
    pub async fn events(&self, evaluation: &EvaluationId) -> Result<Vec<Event>, StoreError> {
        let select = sqlx::query("SELECT * FROM events WHERE subject = $1 ORDER BY seq").bind(evaluation.as_str());
        let mut events = select.fetch_all(&self.pool).await?.iter().map(event).collect::<Result<Vec<_>, _>>()?;
        events.sort_by_key(|event| {
            (event.what.stage(), event.account.clone().filter(|_| event.what.stage() != Stage::Manage))
        });
        Ok(events)
    }

    /// What every account made of these signals, from the risk check to the close, oldest first.
    pub async fn account_events_of(&self, evaluations: &[EvaluationId]) -> Result<Vec<Event>, StoreError> {
        if evaluations.is_empty() {
            return Ok(Vec::new());
        }
        let start = "SELECT * FROM events WHERE account_id IS NOT NULL AND subject IN";
        let mut rows = among(start, evaluations.iter().map(EvaluationId::as_str)).fetch_all(&self.pool).await?;
        on_another_thread(move || {
            rows.sort_by_cached_key(|row| integer(row, "seq").ok());
            rows.iter().map(event).collect()
        })
        .await
    }

    /// What one account made of the latest setups since `since`, oldest first.
    pub async fn account_events(&self, account: &AccountId, since: Timestamp) -> Result<Vec<Event>, StoreError> {
        let select = sqlx::query(
            "SELECT * FROM events WHERE account_id = $1
                 AND subject IN (SELECT id FROM evaluations WHERE at >= $2 ORDER BY at DESC LIMIT 200) ORDER BY seq",
        );
        select
            .bind(account.as_str())
            .bind(since.as_millisecond())
            .fetch_all(&self.pool)
            .await?
            .iter()
            .map(event)
            .collect()
    }
}
