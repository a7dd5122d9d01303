//! The latest of something that a worker has seen, such as a feed's age or an account's equity.

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Store, StoreError,
    columns::{record, records, to_json},
};

/// A kind of reading. One is kept for each subject, and a new one replaces it.
pub trait Reading: Serialize + DeserializeOwned {
    const KIND: &'static str;
}

impl Store {
    pub async fn put_reading<T: Reading>(&self, subject: &str, reading: &T) -> Result<(), StoreError> {
        let upsert = sqlx::query(
            "INSERT INTO readings (kind, subject, value) VALUES ($1, $2, $3) ON CONFLICT (kind, subject) DO UPDATE SET value = $3",
        );
        upsert.bind(T::KIND).bind(subject).bind(to_json(reading)?).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn reading<T: Reading>(&self, subject: &str) -> Result<Option<T>, StoreError> {
        let select =
            sqlx::query("SELECT value FROM readings WHERE kind = $1 AND subject = $2").bind(T::KIND).bind(subject);
        record(select.fetch_optional(&self.pool).await?)
    }

    pub async fn readings<T: Reading>(&self) -> Result<Vec<T>, StoreError> {
        let select = sqlx::query("SELECT value FROM readings WHERE kind = $1 ORDER BY subject").bind(T::KIND);
        records(select.fetch_all(&self.pool).await?)
    }

    pub async fn drop_reading<T: Reading>(&self, subject: &str) -> Result<(), StoreError> {
        let delete = sqlx::query("DELETE FROM readings WHERE kind = $1 AND subject = $2").bind(T::KIND).bind(subject);
        delete.execute(&self.pool).await?;
        Ok(())
    }
}
