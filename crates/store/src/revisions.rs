//! Telling, at the cost of one row, whether anything has changed since a summary was made.

use crate::{Store, StoreError, Tx};

/// What a summary is made from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    /// Whatever changes only together with an audit record: setups, orders, trades and condors.
    Audited,
    /// Trials, their targets, and the stored league.
    Trials,
}

impl Tx {
    /// It is the last lock that a transaction takes, so it can be part of no deadlock.
    pub(crate) async fn count_change_of_trials(&mut self) -> Result<(), StoreError> {
        let upsert = sqlx::query(
            "INSERT INTO revisions (topic, number) VALUES ('trials', 1)
             ON CONFLICT (topic) DO UPDATE SET number = revisions.number + 1",
        );
        upsert.execute(&mut *self.sql).await?;
        Ok(())
    }
}

impl Store {
    /// A number that grows with every commit that changes the topic, by whichever process.
    pub async fn revision(&self, topic: Topic) -> Result<i64, StoreError> {
        match topic {
            Topic::Audited => Ok(self.stored_head().await?.seq),
            Topic::Trials => {
                let select = sqlx::query_scalar("SELECT number FROM revisions WHERE topic = 'trials'");
                Ok(select.fetch_optional(&self.pool).await?.unwrap_or_default())
            }
        }
    }

    /// Counts a change that was made outside the trials' own tables.
    pub async fn count_change_of_trials(&self) -> Result<(), StoreError> {
        let mut tx = self.begin().await?;
        tx.has_changed_trials = true;
        tx.commit().await
    }
}
