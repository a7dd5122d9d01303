//! Entry orders and the positions that they open.

use std::{collections::BTreeSet, ops::Range};

use jiff::Timestamp;
use lastword_gate::{
    account::{Book, Exposure},
    ids::{AccountId, EvaluationId, MarketId, OrderId, PoiId},
    order::{CancelReason, EntryOrder, ExitReason, Fill, OrderStatus, Trade},
    risk::ApprovedOrder,
    units::{Money, Price, Qty},
};
use serde::{Deserialize, Serialize};
use sqlx::{Row, any::AnyRow};

use crate::{
    LockedAccount, Store, StoreError, Tx,
    columns::{json, nullable, parsed, records, text, to_json},
};

/// An order and its position, if it has one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LiveOrder {
    pub order: EntryOrder,
    pub origin: Origin,
    pub status: OrderStatus,
    pub fill: Option<Fill>,
    pub progress: Progress,
    /// Set once the position has closed.
    pub trade: Option<Box<Trade>>,
    revision: i64,
}

/// The setup that an entry comes from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub market: MarketId,
    pub poi: PoiId,
    pub confirmed_at: Timestamp,
    /// The entry is cancelled by then even if nothing watches its market any longer.
    pub cancel_by: Timestamp,
}

/// What is wanted for an order, and what has been seen. It is stored before it is acted on, so a restart carries on.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    pub withdrawn: Option<CancelReason>,
    /// When the venue first had no record of what we expected.
    pub missing_since: Option<Timestamp>,
    pub wanted_stop: Option<Price>,
    pub confirmed_stop: Option<Price>,
    /// A partial close that is still to be sent, and how many have been.
    pub wanted_reduction: Option<Qty>,
    pub reductions: u16,
    /// What the venue holds of it, once that is less than what filled.
    pub remaining: Option<Qty>,
    pub closing: Option<Closing>,
    pub alert: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Closing {
    pub reason: ExitReason,
    /// How many tries have ended without closing it all.
    pub ended: u16,
    /// Of the try in flight.
    pub sent_at: Option<Timestamp>,
    pub qty: Qty,
    /// How much of the entry had filled when it was sent.
    pub entered: Qty,
}

impl Closing {
    pub fn because(reason: ExitReason) -> Closing {
        Closing { reason, ended: 0, sent_at: None, qty: Qty::ZERO, entered: Qty::ZERO }
    }
}

impl LiveOrder {
    pub fn is_entering(&self) -> bool {
        matches!(self.status, OrderStatus::Sending | OrderStatus::Working)
    }

    /// The order with the quantity that filled and the stop that it should have now.
    pub fn current(&self) -> EntryOrder {
        let mut order = self.order.clone();
        order.qty = self.fill.map_or(order.qty, |fill| fill.qty);
        order.bracket.stop_loss =
            self.progress.wanted_stop.or(self.progress.confirmed_stop).unwrap_or(order.bracket.stop_loss);
        order
    }

    /// The same, with only the quantity that is still held.
    pub fn held(&self) -> EntryOrder {
        let current = self.current();
        EntryOrder { qty: self.progress.remaining.unwrap_or(current.qty), ..current }
    }

    pub fn is_open(&self) -> bool {
        self.fill.is_some() && self.trade.is_none()
    }
}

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
    pub async fn insert_order(&mut self, approved: &ApprovedOrder, origin: &Origin) -> Result<LiveOrder, StoreError> {
        let (order, status) = (approved.order(), OrderStatus::Sending);
        let insert = sqlx::query(
            "INSERT INTO orders (id, account_id, evaluation_id, market, origin, placed_at, status, is_live, intent, progress)
             VALUES ($1, $2, $3, $4, $5, $6, $7, 1, $8, '{}')",
        )
        .bind(order.id.as_str())
        .bind(order.account.as_str())
        .bind(order.evaluation.as_str())
        .bind(origin.market.to_string())
        .bind(to_json(origin)?)
        .bind(origin.confirmed_at.as_millisecond())
        .bind(status.to_string())
        .bind(to_json(order)?);
        insert.execute(&mut *self.tx.sql).await?;
        let (order, origin, progress) = (order.clone(), origin.clone(), Progress::default());
        Ok(LiveOrder { order, origin, status, fill: None, progress, trade: None, revision: 0 })
    }
}

impl Tx {
    /// Succeeds only if nobody has changed the order since `before` was read, and the gate's table allows the move.
    pub async fn update_order(&mut self, before: &LiveOrder, after: &mut LiveOrder) -> Result<(), StoreError> {
        let update = sqlx::query(
            "UPDATE orders SET status = $3, progress = $4, is_live = $5, entry_fill = $6, opened_at = $7, trade = $8,
                 closed_at = $9, revision = revision + 1
             WHERE id = $1 AND revision = $2 AND trade IS NULL",
        )
        .bind(before.order.id.as_str())
        .bind(before.revision)
        .bind(after.status.to_string())
        .bind(to_json(&after.progress)?)
        .bind(i64::from(after.is_entering() || after.is_open()))
        .bind(after.fill.as_ref().map(to_json).transpose()?)
        .bind(after.fill.map(|fill| fill.at.as_millisecond()))
        .bind(after.trade.as_ref().map(to_json).transpose()?)
        .bind(after.trade.as_ref().map(|trade| trade.closed_at.as_millisecond()));
        let is_allowed = before.status == after.status || before.status.can_become(after.status);
        if !is_allowed || update.execute(&mut *self.sql).await?.rows_affected() != 1 {
            return Err(StoreError::Conflict(format!("order {}", before.order.id)));
        }
        after.revision = before.revision + 1;
        Ok(())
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
        orders(select.bind(evaluation.as_str()).fetch_all(&self.pool).await?)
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
            status: parsed(row, "status")?,
            fill: nullable(row, "entry_fill", json)?,
            progress: json(row, "progress")?,
            trade: nullable(row, "trade", json)?,
            revision: row.try_get("revision")?,
        })
    };
    rows.iter().map(order).collect()
}
