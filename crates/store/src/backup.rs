//! Copying one database into another, of either kind. Backups, restores and moves to PostgreSQL are all this.

use futures::TryStreamExt;
use sqlx::{AssertSqlSafe, Column, Executor, Row, TypeInfo, ValueRef, any::AnyRow};

use crate::{Store, StoreError, Tx, columns::placeholders};

/// The tables to copy, each after those that it refers to. Leases are left behind, because their holders are.
const TABLES: [&str; 29] = [
    "meta",
    "audit_head",
    "users",
    "accounts",
    "venue_accounts",
    "credentials",
    "signals",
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
    "trade_notes",
    "dismissals",
    "revisions",
    "paper_ledgers",
    "model_runs",
    "model_spend",
    "league_runs",
    "candle_days",
    "readings",
    "events",
];

/// Each side of a copy waits for the other, which PostgreSQL must not take for a paused node.
const MAY_STAY_IDLE: &str = "SET LOCAL idle_in_transaction_session_timeout = 0";

impl Store {
    /// Copies everything as it stood at one moment, without holding up a writer. Nothing is in `target` until the
    /// returned transaction commits. `on_progress` is told how many rows have been copied.
    pub async fn copy_into(&self, target: &Store, on_progress: impl Fn(usize)) -> Result<Tx, StoreError> {
        let mut from = self.begin().await?;
        let mut to = target.begin().await?;
        if self.is_postgres() {
            from.sql.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ").await?;
            from.sql.execute(MAY_STAY_IDLE).await?;
        }
        if target.is_postgres() {
            to.sql.execute(MAY_STAY_IDLE).await?;
        }
        to.empty_if_unused().await?;

        let mut copied = 0;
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
    /// Deletes the few rows that a new database starts with. Fails if it has an account or an audit record.
    async fn empty_if_unused(&mut self) -> Result<(), StoreError> {
        let delete_unused_head = "DELETE FROM audit_head WHERE seq = 0 AND NOT EXISTS (SELECT 1 FROM accounts)";
        if self.sql.execute(delete_unused_head).await?.rows_affected() != 1 {
            return Err(StoreError::NotEmpty);
        }
        self.sql.execute("DELETE FROM meta; DELETE FROM readings; DELETE FROM credentials").await?;
        Ok(())
    }

    /// Inserts another database's row. A null is left out, since it has no type to bind.
    async fn insert_copy(&mut self, table: &str, row: &AnyRow) -> Result<(), StoreError> {
        let mut filled = Vec::new();
        for column in row.columns() {
            if !row.try_get_raw(column.ordinal())?.is_null() {
                filled.push(column);
            }
        }
        let names = filled.iter().map(|column| column.name()).collect::<Vec<_>>().join(", ");
        let values = placeholders(1, filled.len());
        let mut insert = sqlx::query(AssertSqlSafe(format!("INSERT INTO {table} ({names}) VALUES {values}")));
        for column in filled {
            let place = column.ordinal();
            insert = match row.try_get_raw(place)?.type_info().name() {
                "TEXT" => insert.bind(row.try_get::<String, _>(place)?),
                _ => insert.bind(row.try_get::<i64, _>(place)?),
            };
        }
        insert.execute(&mut *self.sql).await?;
        Ok(())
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
