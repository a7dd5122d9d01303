//! Entry orders and the positions that they open.

use std::{collections::BTreeSet, ops::Range};

use jiff::Timestamp;
use lastword_gate::{
    ids::{AccountId, EvaluationId, MarketId, OrderId},
    order::Trade,
    units::Money,
};
use lastword_perps::{LiveOrder, position::OrderState};
use sqlx::{Row, any::AnyRow};

use crate::{
    Store, StoreError, Tx,
    columns::{among, json, parsed, records, to_json},
};

impl Tx {
    /// Reads an order, which nobody else can then change until this transaction ends.
    pub async fn lock_order(&mut self, account: &AccountId, id: &OrderId) -> Result<Option<LiveOrder>, StoreError> {
        let rows = sqlx::query("UPDATE orders SET revision = revision WHERE id = $1 AND account_id = $2 RETURNING *")
            .bind(id.as_str())
            .bind(account.as_str())
            .fetch_all(&mut *self.sql)
            .await?;
        rows.first().map(order).transpose()
    }

    /// Returns the order with its new state. It fails if anyone has changed the state since `before` was read.
    pub async fn save_state(&mut self, before: &LiveOrder, state: &OrderState) -> Result<LiveOrder, StoreError> {
        let life = &state.life;
        let update = sqlx::query(
            "UPDATE orders SET status = $3, state = $4, is_live = $5, entry_fill = $6, opened_at = $7, trade = $8,
                 closed_at = $9, revision = revision + 1
             WHERE id = $1 AND revision = $2 AND trade IS NULL",
        )
        .bind(before.order.id.as_str())
        .bind(before.revision)
        .bind(life.status().to_string())
        .bind(to_json(state)?)
        .bind(i64::from(life.is_live()))
        .bind(life.fill().as_ref().map(to_json).transpose()?)
        .bind(life.fill().map(|fill| fill.at.as_millisecond()))
        .bind(life.trade().map(to_json).transpose()?)
        .bind(life.trade().map(|trade| trade.closed_at.as_millisecond()));
        if update.execute(&mut *self.sql).await?.rows_affected() != 1 {
            return Err(StoreError::Conflict(format!("order {}", before.order.id)));
        }
        Ok(before.with_state(state.clone()))
    }

    /// Oldest first.
    pub(crate) async fn lock_live_orders(&mut self, account: &AccountId) -> Result<Vec<LiveOrder>, StoreError> {
        let lock =
            sqlx::query("UPDATE orders SET revision = revision WHERE is_live = 1 AND account_id = $1 RETURNING *");
        oldest_first(&lock.bind(account.as_str()).fetch_all(&mut *self.sql).await?)
    }

    /// Stores the intent. Its id is the primary key, so a second intent for the same signal and account cannot exist.
    pub(crate) async fn insert_order(&mut self, live: &LiveOrder) -> Result<(), StoreError> {
        let LiveOrder { order, origin, state, wishes, .. } = live;
        sqlx::query(
            "INSERT INTO orders (id, account_id, evaluation_id, market, origin, placed_at, status, is_live, intent,
                 state, wishes)
             VALUES ($1, $2, $3, $4, $5, $6, $7, 1, $8, $9, $10)",
        )
        .bind(order.id.as_str())
        .bind(order.account.as_str())
        .bind(order.evaluation.as_str())
        .bind(origin.market.to_string())
        .bind(to_json(origin)?)
        .bind(origin.confirmed_at.as_millisecond())
        .bind(state.life.status().to_string())
        .bind(to_json(order)?)
        .bind(to_json(state)?)
        .bind(to_json(wishes)?)
        .execute(&mut *self.sql)
        .await?;
        Ok(())
    }

    pub(crate) async fn save_wishes(&mut self, live: &LiveOrder) -> Result<(), StoreError> {
        sqlx::query("UPDATE orders SET wishes = $2 WHERE id = $1")
            .bind(live.order.id.as_str())
            .bind(to_json(&live.wishes)?)
            .execute(&mut *self.sql)
            .await?;
        Ok(())
    }
}

impl Store {
    /// Those that can still fill, or whose position is still open. Oldest first.
    pub async fn live_orders(&self, account: &AccountId) -> Result<Vec<LiveOrder>, StoreError> {
        let select = sqlx::query("SELECT * FROM orders WHERE is_live = 1 AND account_id = $1").bind(account.as_str());
        oldest_first(&select.fetch_all(&self.pool).await?)
    }

    pub async fn order(&self, id: &OrderId) -> Result<Option<LiveOrder>, StoreError> {
        let select = sqlx::query("SELECT * FROM orders WHERE id = $1").bind(id.as_str());
        select.fetch_optional(&self.pool).await?.as_ref().map(order).transpose()
    }

    /// Newest first.
    pub async fn latest_orders(&self, account: &AccountId, limit: u32) -> Result<Vec<LiveOrder>, StoreError> {
        let select = sqlx::query("SELECT * FROM orders WHERE account_id = $1 ORDER BY placed_at DESC LIMIT $2")
            .bind(account.as_str())
            .bind(i64::from(limit));
        select.fetch_all(&self.pool).await?.iter().map(order).collect()
    }

    /// Every account's orders for these signals, ended or not.
    pub async fn orders_for(&self, evaluations: &[EvaluationId]) -> Result<Vec<LiveOrder>, StoreError> {
        if evaluations.is_empty() {
            return Ok(Vec::new());
        }
        let select = among("SELECT * FROM orders WHERE evaluation_id IN", evaluations.iter().map(EvaluationId::as_str));
        select.fetch_all(&self.pool).await?.iter().map(order).collect()
    }

    /// Of every account, by its name.
    pub async fn open_positions_of(&self, evaluation: &EvaluationId) -> Result<Vec<LiveOrder>, StoreError> {
        let select = sqlx::query("SELECT * FROM orders WHERE evaluation_id = $1 AND is_live = 1 ORDER BY account_id");
        let rows = select.bind(evaluation.as_str()).fetch_all(&self.pool).await?;
        let mut positions = rows.iter().map(order).collect::<Result<Vec<_>, _>>()?;
        positions.retain(LiveOrder::is_open);
        Ok(positions)
    }

    /// Every account's live orders that have filled, by their evaluation.
    pub async fn filled_orders(&self) -> Result<Vec<LiveOrder>, StoreError> {
        let select = sqlx::query("SELECT * FROM orders WHERE is_live = 1 AND opened_at IS NOT NULL");
        let mut orders = select.fetch_all(&self.pool).await?.iter().map(order).collect::<Result<Vec<_>, _>>()?;
        orders.sort_by(|one, other| one.order.evaluation.cmp(&other.order.evaluation));
        Ok(orders)
    }

    /// The accounts with a live order, in one market or in any, and those with a pending proposal.
    pub async fn busy_accounts(&self, market: Option<&MarketId>) -> Result<BTreeSet<AccountId>, StoreError> {
        let select = sqlx::query(
            "SELECT account_id FROM orders WHERE is_live = 1 AND ($1 = '' OR market = $1)
             UNION SELECT account_id FROM proposals WHERE status = 'pending' AND setup_id IS NOT NULL",
        );
        let rows = select.bind(market.map(MarketId::to_string).unwrap_or_default()).fetch_all(&self.pool).await?;
        rows.iter().map(|row| parsed(row, "account_id")).collect()
    }

    pub async fn realised_since(&self, account: &AccountId, since: Timestamp) -> Result<Money, StoreError> {
        let trades = self.trades(account, since..Timestamp::MAX, u32::MAX).await?;
        Ok(trades.iter().map(|trade| trade.pnl).sum())
    }

    /// The latest that closed within `span`, newest first.
    pub async fn trades(
        &self,
        account: &AccountId,
        span: Range<Timestamp>,
        limit: u32,
    ) -> Result<Vec<Trade>, StoreError> {
        let select = sqlx::query(
            "SELECT trade FROM orders WHERE account_id = $1 AND closed_at >= $2 AND closed_at < $3
             ORDER BY closed_at DESC LIMIT $4",
        )
        .bind(account.as_str())
        .bind(span.start.as_millisecond())
        .bind(span.end.as_millisecond())
        .bind(i64::from(limit));
        records(select.fetch_all(&self.pool).await?)
    }
}

/// Asked to sort, SQLite walks the account's whole history instead.
fn oldest_first(rows: &[AnyRow]) -> Result<Vec<LiveOrder>, StoreError> {
    let mut orders = rows.iter().map(order).collect::<Result<Vec<_>, _>>()?;
    orders.sort_by_key(LiveOrder::age);
    Ok(orders)
}

fn order(row: &AnyRow) -> Result<LiveOrder, StoreError> {
    Ok(LiveOrder {
        order: json(row, "intent")?,
        origin: json(row, "origin")?,
        state: json(row, "state")?,
        wishes: json(row, "wishes")?,
        revision: row.try_get("revision")?,
    })
}
