//! Entry orders and the positions that they open.

use std::{collections::BTreeSet, ops::Range};

use jiff::Timestamp;
use lastword_gate::{
    account::{Book, Exposure},
    ids::{AccountId, EvaluationId, MarketId, OrderId},
    order::{EntryOrder, Trade},
    risk::ApprovedOrder,
    units::Money,
};
use lastword_perps::{
    EntryOrigin, LiveOrder,
    position::{OrderState, Wishes},
};
use sqlx::{Row, any::AnyRow};

use crate::{
    LockedAccount, Store, StoreError, Tx,
    columns::{json, parsed, records, text, to_json},
};

impl LockedAccount {
    /// `candidate` is the id that the order under consideration would have.
    pub async fn book(&mut self, day_start: Timestamp, candidate: &OrderId) -> Result<Book, StoreError> {
        let select = sqlx::query(
            "SELECT 'exposure' AS kind, intent AS value FROM orders WHERE is_live = 1 AND account_id = $1
             UNION ALL SELECT 'trade', trade FROM orders WHERE account_id = $1 AND closed_at >= $2
             UNION ALL SELECT 'duplicate', id FROM orders WHERE id = $3",
        );
        let select = select.bind(self.account.id.as_str()).bind(day_start.as_millisecond()).bind(candidate.as_str());
        let mut book = Book { halt: self.account.halt.clone(), ..Book::default() };
        for row in select.fetch_all(&mut *self.tx.sql).await? {
            match text(&row, "kind")?.as_str() {
                "exposure" => {
                    let order: EntryOrder = json(&row, "value")?;
                    book.exposures.push(Exposure {
                        notional: order.notional(),
                        side: order.bracket.side,
                        symbol: order.symbol,
                    });
                }
                "trade" => book.realised_today += json::<Trade>(&row, "value")?.pnl,
                _ => book.already_ordered = true,
            }
        }
        Ok(book)
    }

    /// Stores the intent. Its id is the primary key, so a second intent for the same setup and account cannot exist.
    pub async fn insert_order(
        &mut self,
        approved: &ApprovedOrder,
        origin: &EntryOrigin,
    ) -> Result<LiveOrder, StoreError> {
        let order = approved.order();
        let state = OrderState::default();
        let insert = sqlx::query(
            "INSERT INTO orders (id, account_id, evaluation_id, market, origin, placed_at, status, is_live, intent,
                 state, wishes)
             VALUES ($1, $2, $3, $4, $5, $6, $7, 1, $8, $9, '{}')",
        )
        .bind(order.id.as_str())
        .bind(order.account.as_str())
        .bind(order.evaluation.as_str())
        .bind(origin.market.to_string())
        .bind(to_json(origin)?)
        .bind(origin.confirmed_at.as_millisecond())
        .bind(state.life.status().to_string())
        .bind(to_json(order)?)
        .bind(to_json(&state)?);
        insert.execute(&mut *self.tx.sql).await?;
        Ok(LiveOrder { order: order.clone(), origin: origin.clone(), state, wishes: Wishes::default(), revision: 0 })
    }
}

impl Tx {
    /// Reads an order, which nobody else can then change until this transaction ends.
    pub async fn lock_order(&mut self, account: &AccountId, id: &OrderId) -> Result<Option<LiveOrder>, StoreError> {
        let lock = sqlx::query("UPDATE orders SET revision = revision WHERE id = $1 AND account_id = $2 RETURNING *");
        Ok(orders(lock.bind(id.as_str()).bind(account.as_str()).fetch_all(&mut *self.sql).await?)?.pop())
    }

    /// Call it after [`Tx::lock_order`].
    pub async fn save_wishes(&mut self, live: &LiveOrder) -> Result<(), StoreError> {
        let update = sqlx::query("UPDATE orders SET wishes = $2 WHERE id = $1");
        update.bind(live.order.id.as_str()).bind(to_json(&live.wishes)?).execute(&mut *self.sql).await?;
        Ok(())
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
        Ok(LiveOrder { state: state.clone(), revision: before.revision + 1, ..before.clone() })
    }
}

impl Store {
    /// Those that can still fill, or whose position is still open. Oldest first.
    pub async fn live_orders(&self, account: &AccountId) -> Result<Vec<LiveOrder>, StoreError> {
        let select = sqlx::query("SELECT * FROM orders WHERE is_live = 1 AND account_id = $1").bind(account.as_str());
        let mut orders = orders(select.fetch_all(&self.pool).await?)?;
        // Asked to sort, SQLite walks the account's whole history instead.
        orders.sort_by_key(|live| (live.origin.confirmed_at, live.order.id.clone()));
        Ok(orders)
    }

    pub async fn order(&self, id: &OrderId) -> Result<Option<LiveOrder>, StoreError> {
        Ok(orders(sqlx::query("SELECT * FROM orders WHERE id = $1").bind(id.as_str()).fetch_all(&self.pool).await?)?
            .pop())
    }

    /// Newest first.
    pub async fn latest_orders(&self, account: &AccountId, limit: u32) -> Result<Vec<LiveOrder>, StoreError> {
        let select = sqlx::query("SELECT * FROM orders WHERE account_id = $1 ORDER BY placed_at DESC LIMIT $2");
        orders(select.bind(account.as_str()).bind(i64::from(limit)).fetch_all(&self.pool).await?)
    }

    pub async fn open_positions_of(&self, evaluation: &EvaluationId) -> Result<Vec<LiveOrder>, StoreError> {
        let select = sqlx::query(
            "SELECT * FROM orders WHERE evaluation_id = $1 AND opened_at IS NOT NULL AND closed_at IS NULL ORDER BY account_id",
        );
        let mut positions = orders(select.bind(evaluation.as_str()).fetch_all(&self.pool).await?)?;
        positions.retain(LiveOrder::is_open);
        Ok(positions)
    }

    /// The setups that have a position which was open by `time`, and still is.
    pub async fn setups_held(&self, time: Timestamp) -> Result<Vec<(EvaluationId, MarketId)>, StoreError> {
        let select = sqlx::query(
            "SELECT DISTINCT evaluation_id, market FROM orders WHERE is_live = 1 AND opened_at <= $1 ORDER BY evaluation_id",
        );
        let setup = |row| {
            let market = text(row, "market")?.try_into().map_err(StoreError::Corrupt)?;
            Ok((EvaluationId::new(text(row, "evaluation_id")?), market))
        };
        select.bind(time.as_millisecond()).fetch_all(&self.pool).await?.iter().map(setup).collect()
    }

    /// The accounts with a live order or a pending entry: in one market, or in any.
    pub async fn busy_accounts(&self, market: Option<&MarketId>) -> Result<BTreeSet<AccountId>, StoreError> {
        let select = sqlx::query(
            "SELECT account_id FROM orders WHERE is_live = 1 AND ($1 = '' OR market = $1)
             UNION SELECT account_id FROM proposals WHERE status = 'pending' AND setup_id IS NOT NULL",
        );
        let rows = select.bind(market.map(MarketId::to_string).unwrap_or_default()).fetch_all(&self.pool).await?;
        rows.iter().map(|row| parsed(row, "account_id")).collect()
    }

    pub async fn realised_since(&self, account: &AccountId, since: Timestamp) -> Result<Money, StoreError> {
        Ok(self.trades(account, since..Timestamp::MAX, u32::MAX).await?.iter().map(|trade| trade.pnl).sum())
    }

    /// The latest that closed within `span`, newest first.
    pub async fn trades(
        &self,
        account: &AccountId,
        span: Range<Timestamp>,
        limit: u32,
    ) -> Result<Vec<Trade>, StoreError> {
        let select = sqlx::query(
            "SELECT trade FROM orders WHERE account_id = $1 AND closed_at >= $2 AND closed_at < $3 ORDER BY closed_at DESC LIMIT $4",
        );
        let select = select.bind(account.as_str()).bind(span.start.as_millisecond()).bind(span.end.as_millisecond());
        records(select.bind(i64::from(limit)).fetch_all(&self.pool).await?)
    }
}

fn orders(rows: Vec<AnyRow>) -> Result<Vec<LiveOrder>, StoreError> {
    let order = |row: &AnyRow| {
        Ok(LiveOrder {
            order: json(row, "intent")?,
            origin: json(row, "origin")?,
            state: json(row, "state")?,
            wishes: json(row, "wishes")?,
            revision: row.try_get("revision")?,
        })
    };
    rows.iter().map(order).collect()
}
