//! Closed trades as the journal reads them, with what their owner has written about them or has dismissed.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use jiff::Timestamp;
use lastword_gate::{
    ids::{AccountId, OrderId},
    order::{EntryOrder, Trade},
};
use lastword_perps::{EntryOrigin, EvaluationRow};
use sqlx::{AssertSqlSafe, any::AnyRow};

use crate::{
    Store, StoreError,
    columns::{among, json, text},
    on_another_thread,
};

const TRADES: &str =
    "SELECT o.intent, o.origin, o.trade, e.summary FROM orders o JOIN evaluations e ON e.id = o.evaluation_id";
const PAGE: i64 = 250;

/// A closed trade of the perpetuals desk, with the order and the setup that it came from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StoredTrade {
    pub trade: Trade,
    pub order: EntryOrder,
    pub origin: EntryOrigin,
    pub setup: EvaluationRow,
}

impl Store {
    /// The next page of the trades that closed within `span`, oldest first. `after` is the last of the page before.
    pub async fn trades_after(
        &self,
        account: &AccountId,
        span: Range<Timestamp>,
        after: Option<&StoredTrade>,
    ) -> Result<Vec<StoredTrade>, StoreError> {
        let select = sqlx::query(AssertSqlSafe(format!(
            "{TRADES} WHERE o.account_id = $1 AND o.closed_at >= $2 AND o.closed_at < $3
                 AND (o.closed_at > $2 OR o.id > $4) ORDER BY o.closed_at, o.id LIMIT $5"
        )))
        .bind(account.as_str())
        .bind(after.map_or(span.start, |last| last.trade.closed_at).as_millisecond())
        .bind(span.end.as_millisecond())
        .bind(after.map_or("", |last| last.order.id.as_str()))
        .bind(PAGE);
        let rows = select.fetch_all(&self.pool).await?;
        on_another_thread(move || rows.iter().map(stored_trade).collect()).await
    }

    /// The trades that these orders ended as, in no order.
    pub async fn trades_of(&self, orders: &[OrderId]) -> Result<Vec<StoredTrade>, StoreError> {
        if orders.is_empty() {
            return Ok(Vec::new());
        }
        let select =
            among(&format!("{TRADES} WHERE o.trade IS NOT NULL AND o.id IN"), orders.iter().map(OrderId::as_str));
        select.fetch_all(&self.pool).await?.iter().map(stored_trade).collect()
    }

    /// The notes that these trades have, by trade.
    pub async fn notes(&self, account: &AccountId, trades: &[&str]) -> Result<BTreeMap<String, String>, StoreError> {
        let rows = self.rows_about("trade_notes", "trade_id", account, trades).await?;
        rows.iter().map(|row| Ok((text(row, "trade_id")?, text(row, "note")?))).collect()
    }

    /// Replaces a trade's note. An empty one removes it.
    pub async fn set_note(&self, account: &AccountId, trade: &str, note: &str) -> Result<(), StoreError> {
        let write = match note {
            "" => sqlx::query("DELETE FROM trade_notes WHERE account_id = $1 AND trade_id = $2")
                .bind(account.as_str())
                .bind(trade),
            _ => sqlx::query(
                "INSERT INTO trade_notes (account_id, trade_id, note) VALUES ($1, $2, $3)
                 ON CONFLICT (account_id, trade_id) DO UPDATE SET note = $3",
            )
            .bind(account.as_str())
            .bind(trade)
            .bind(note),
        };
        let mut tx = self.begin().await?;
        write.execute(&mut *tx.sql).await?;
        tx.commit().await
    }

    /// Which of these orders and positions have been dismissed.
    pub async fn dismissed(&self, account: &AccountId, subjects: &[&str]) -> Result<BTreeSet<String>, StoreError> {
        let rows = self.rows_about("dismissals", "subject", account, subjects).await?;
        rows.iter().map(|row| text(row, "subject")).collect()
    }

    pub async fn dismiss(&self, account: &AccountId, subject: &str) -> Result<(), StoreError> {
        let insert = sqlx::query("INSERT INTO dismissals (account_id, subject) VALUES ($1, $2) ON CONFLICT DO NOTHING");
        insert.bind(account.as_str()).bind(subject).execute(&self.pool).await?;
        Ok(())
    }

    /// An account's rows of `table` whose `column` is one of `ids`.
    async fn rows_about(
        &self,
        table: &'static str,
        column: &'static str,
        account: &AccountId,
        ids: &[&str],
    ) -> Result<Vec<AnyRow>, StoreError> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let start = format!("SELECT * FROM {table} WHERE account_id = ${} AND {column} IN", ids.len() + 1);
        Ok(among(&start, ids.iter().copied()).bind(account.to_string()).fetch_all(&self.pool).await?)
    }
}

fn stored_trade(row: &AnyRow) -> Result<StoredTrade, StoreError> {
    Ok(StoredTrade {
        trade: json(row, "trade")?,
        order: json(row, "intent")?,
        origin: json(row, "origin")?,
        setup: json(row, "summary")?,
    })
}
