//! Entry orders and the positions that they open.

use jiff::Timestamp;
use lastword_gate::{
    account::{Book, Exposure},
    ids::{AccountId, OrderId, PoiId, PositionId},
    order::{CancelReason, EntryOrder, ExitReason, Fill, OrderStatus, Trade},
    risk::ApprovedOrder,
    units::{Price, Qty},
};
use serde::{Deserialize, Serialize};
use sqlx::{Row, any::AnyRow};

use crate::{
    LockedAccount, Store, StoreError, Tx,
    columns::{json, nullable, parsed, text, time, to_json},
};

/// An order that can still fill, or whose position is still open.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LiveOrder {
    pub order: EntryOrder,
    pub poi: PoiId,
    pub placed_at: Timestamp,
    pub status: OrderStatus,
    pub fill: Option<Fill>,
    pub progress: Progress,
    revision: i64,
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
}

impl LockedAccount {
    /// `candidate` is the id that the order under consideration would have.
    pub async fn book(&mut self, day_start: Timestamp, candidate: &OrderId) -> Result<Book, StoreError> {
        let select = sqlx::query(
            "SELECT 'exposure' AS kind, intent AS value FROM orders WHERE account_id = $1 AND status IN ('sending', 'working')
             UNION ALL SELECT 'exposure', o.intent FROM positions p JOIN orders o ON o.id = p.order_id
                 WHERE p.account_id = $1 AND p.closed_at IS NULL AND o.status = 'filled'
             UNION ALL SELECT 'pnl', pnl FROM positions WHERE account_id = $1 AND closed_at >= $2
             UNION ALL SELECT 'duplicate', id FROM orders WHERE id = $3",
        );
        let select = select.bind(self.account.id.as_str()).bind(day_start.as_millisecond()).bind(candidate.as_str());
        let mut book = Book { halt: self.account.halt.clone(), ..Book::default() };
        for row in select.fetch_all(&mut *self.tx.0).await? {
            match text(&row, "kind")?.as_str() {
                "exposure" => {
                    let order: EntryOrder = json(&row, "value")?;
                    book.exposures.push(Exposure {
                        notional: order.notional(),
                        side: order.bracket.side,
                        symbol: order.symbol,
                    });
                }
                "pnl" => book.realised_today += parsed(&row, "value")?,
                _ => book.already_ordered = true,
            }
        }
        Ok(book)
    }

    /// Stores the intent. Its id is the primary key, so a second intent for the same setup and account cannot exist.
    pub async fn insert_order(
        &mut self,
        approved: &ApprovedOrder,
        poi: &PoiId,
        placed_at: Timestamp,
    ) -> Result<LiveOrder, StoreError> {
        let (order, status) = (approved.order(), OrderStatus::Sending);
        let insert = sqlx::query(
            "INSERT INTO orders (id, account_id, evaluation_id, poi_id, placed_at, status, intent, progress)
             VALUES ($1, $2, $3, $4, $5, $6, $7, '{}')",
        )
        .bind(order.id.as_str())
        .bind(order.account.as_str())
        .bind(order.evaluation.as_str())
        .bind(poi.as_str())
        .bind(placed_at.as_millisecond())
        .bind(status.to_string())
        .bind(to_json(order)?);
        insert.execute(&mut *self.tx.0).await?;
        Ok(LiveOrder {
            order: order.clone(),
            poi: poi.clone(),
            placed_at,
            status,
            fill: None,
            progress: Progress::default(),
            revision: 0,
        })
    }
}

impl Tx {
    /// Succeeds only if nobody has changed the order since `before` was read, and the gate's table allows the move.
    pub async fn update_order(&mut self, before: &LiveOrder, after: &mut LiveOrder) -> Result<(), StoreError> {
        let order = &before.order;
        let update = sqlx::query(
            "UPDATE orders SET status = $3, progress = $4, revision = revision + 1 WHERE id = $1 AND revision = $2",
        );
        let update = update
            .bind(order.id.as_str())
            .bind(before.revision)
            .bind(after.status.to_string())
            .bind(to_json(&after.progress)?);
        let is_allowed = before.status == after.status || before.status.can_become(after.status);
        if !is_allowed || update.execute(&mut *self.0).await?.rows_affected() != 1 {
            return Err(StoreError::Conflict(format!("order {}", order.id)));
        }
        after.revision = before.revision + 1;
        if after.fill != before.fill {
            let upsert = sqlx::query(
                "INSERT INTO positions (id, order_id, account_id, entry_fill) VALUES ($1, $2, $3, $4)
                 ON CONFLICT (id) DO UPDATE SET entry_fill = excluded.entry_fill",
            );
            let upsert = upsert.bind(PositionId::opened_by(&order.id).to_string()).bind(order.id.as_str());
            upsert.bind(order.account.as_str()).bind(to_json(&after.fill)?).execute(&mut *self.0).await?;
        }
        Ok(())
    }

    pub async fn close_position(&mut self, order: &OrderId, trade: &Trade) -> Result<(), StoreError> {
        let update =
            sqlx::query("UPDATE positions SET closed_at = $2, pnl = $3 WHERE order_id = $1 AND closed_at IS NULL");
        let update = update.bind(order.as_str()).bind(trade.closed_at.as_millisecond()).bind(trade.pnl.to_string());
        match update.execute(&mut *self.0).await?.rows_affected() {
            1 => Ok(()),
            _ => Err(StoreError::Conflict(format!("the position of order {order}"))),
        }
    }
}

impl Store {
    pub async fn live_orders(&self, account: &AccountId) -> Result<Vec<LiveOrder>, StoreError> {
        let select = sqlx::query(
            "SELECT o.intent, o.poi_id, o.placed_at, o.status, o.progress, o.revision, p.entry_fill
             FROM orders o LEFT JOIN positions p ON p.order_id = o.id
             WHERE o.account_id = $1 AND (o.status IN ('sending', 'working') OR (o.status = 'filled' AND p.closed_at IS NULL))
             ORDER BY o.placed_at, o.id",
        );
        let rows = select.bind(account.as_str()).fetch_all(&self.pool).await?;
        let live = |row: &AnyRow| {
            Ok(LiveOrder {
                order: json(row, "intent")?,
                poi: PoiId::new(text(row, "poi_id")?),
                placed_at: time(row, "placed_at")?,
                status: parsed(row, "status")?,
                fill: nullable(row, "entry_fill", json)?,
                progress: json(row, "progress")?,
                revision: row.try_get("revision")?,
            })
        };
        rows.iter().map(live).collect()
    }
}
