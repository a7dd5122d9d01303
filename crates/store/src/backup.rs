//! Copying one database into another, of either kind. Backups, restores and moves to PostgreSQL are all this.

use futures::TryStreamExt;
use sqlx::{AssertSqlSafe, Column, Executor, Row, TypeInfo, ValueRef, any::AnyRow};

use crate::{Store, StoreError, Tx};

/// Each after those that it refers to. Leases are left behind, because their holders are.
const TABLES: [&str; 24] = [
    "meta",
    "audit_head",
    "users",
    "accounts",
    "venue_accounts",
    "credentials",
    "evaluations",
    "planner_runs",
    "trials",
    "targets",
    "orders",
    "proposals",
    "links",
    "searches",
    "strategies",
    "candidates",
    "spread_orders",
    "condor_positions",
    "paper_ledgers",
    "model_runs",
    "model_spend",
    "candle_days",
    "readings",
    "events",
];

impl Store {
    /// Copies everything as it stood at one moment, without holding up a writer. Nothing is in `target` until the
    /// returned transaction commits. `on_progress` is told how many rows have been copied.
    pub async fn copy_into(&self, target: &Store, on_progress: impl Fn(usize)) -> Result<Tx, StoreError> {
        let (mut from, mut to, mut copied) = (self.begin().await?, target.begin().await?, 0);
        if self.is_postgres() {
            from.sql.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ").await?;
        }
        for (store, tx) in [(self, &mut from), (target, &mut to)] {
            if store.is_postgres() {
                tx.sql.execute("SET LOCAL idle_in_transaction_session_timeout = 0").await?;
            }
        }
        let is_unused = "DELETE FROM audit_head WHERE seq = 0 AND NOT EXISTS (SELECT 1 FROM accounts)";
        if to.sql.execute(is_unused).await?.rows_affected() != 1 {
            return Err(StoreError::NotEmpty);
        }
        to.sql.execute("DELETE FROM meta; DELETE FROM readings; DELETE FROM credentials").await?;
        for table in TABLES {
            let mut rows = sqlx::query(AssertSqlSafe(format!("SELECT * FROM {table}"))).fetch(&mut *from.sql);
            while let Some(row) = rows.try_next().await? {
                to.insert_copy(table, &row).await?;
                copied += 1;
                on_progress(copied);
            }
        }
        Ok(to)
    }
}

impl Tx {
    /// A null is left out, since it has no type to bind.
    async fn insert_copy(&mut self, table: &str, row: &AnyRow) -> Result<(), StoreError> {
        let filled = Vec::from_iter(row.columns().iter().filter_map(|column| {
            Some((column, row.try_get_raw(column.ordinal()).ok().filter(|value| !value.is_null())?))
        }));
        let names = Vec::from_iter(filled.iter().map(|(column, _)| column.name())).join(", ");
        let places = Vec::from_iter((1..=filled.len()).map(|place| format!("${place}"))).join(", ");
        let mut insert = sqlx::query(AssertSqlSafe(format!("INSERT INTO {table} ({names}) VALUES ({places})")));
        for (column, value) in filled {
            insert = match value.type_info().name() {
                "TEXT" => insert.bind(row.try_get::<String, _>(column.ordinal())?),
                _ => insert.bind(row.try_get::<i64, _>(column.ordinal())?),
            };
        }
        Ok(insert.execute(&mut *self.sql).await.map(drop)?)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::{DataKind, Location};

    #[tokio::test]
    async fn no_table_is_forgotten() {
        let store = Store::open(&Location::Memory, DataKind::Live).await.unwrap();
        let names = sqlx::query_scalar(
            "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT IN ('leases', '_sqlx_migrations')",
        );
        assert_eq!(
            BTreeSet::<String>::from_iter(names.fetch_all(&store.pool).await.unwrap()),
            TABLES.map(String::from).into()
        );
    }
}
