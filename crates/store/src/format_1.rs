//! The part of the migration from storage format 1 that SQL cannot do alike on both databases.

use jiff::Timestamp;
use lastword_gate::{
    order::{CancelReason, EntryOrder, ExitReason, Fill, OrderStatus, Trade},
    units::{Price, Qty},
};
use lastword_perps::position::{
    Doubt, LastKnownStop, Life, OpenEntry, OrderState, Position, Protection, SentClose, Wishes,
};
use serde::Deserialize;
use sqlx::{AnyPool, any::AnyRow};

use crate::{
    StoreError,
    columns::{json, nullable, parsed, to_json},
};

/// What format 1 kept of an order beside its status and fill. Its alert is left out: the next pass raises it again if
/// its cause still holds, and the audit log has it.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Progress {
    withdrawn: Option<CancelReason>,
    missing_since: Option<Timestamp>,
    wanted_stop: Option<Price>,
    confirmed_stop: Option<Price>,
    wanted_reduction: Option<Qty>,
    remaining: Option<Qty>,
    closing: Option<Closing>,
}

#[derive(Deserialize)]
struct Closing {
    reason: ExitReason,
    ended: u16,
    sent_at: Option<Timestamp>,
    qty: Qty,
    entered: Qty,
}

/// Gives each order its state and wishes. It can be cut short, and two processes can run it at once.
pub(crate) async fn convert_orders(pool: &AnyPool) -> Result<(), StoreError> {
    loop {
        let rows = sqlx::query("SELECT * FROM orders WHERE wishes IS NULL LIMIT 1000").fetch_all(pool).await?;
        if rows.is_empty() {
            return Ok(());
        }
        let mut tx = pool.begin().await?;
        for row in &rows {
            let order: EntryOrder = json(row, "intent")?;
            let progress: Progress = json(row, "state")?;
            let state = OrderState { life: life(row, &order, &progress)?, alerts: Vec::new() };
            let wishes = wishes(&progress, &state.life);
            sqlx::query("UPDATE orders SET state = $2, wishes = $3 WHERE id = $1 AND wishes IS NULL")
                .bind(order.id.as_str())
                .bind(to_json(&state)?)
                .bind(to_json(&wishes)?)
                .execute(&mut *tx)
                .await?;
        }
        tx.commit().await?;
    }
}

fn life(row: &AnyRow, order: &EntryOrder, progress: &Progress) -> Result<Life, StoreError> {
    let status: OrderStatus = parsed(row, "status")?;
    let fill: Option<Fill> = nullable(row, "entry_fill", json)?;
    let trade: Option<Box<Trade>> = nullable(row, "trade", json)?;
    let open_entry =
        OpenEntry { withdrawn: progress.withdrawn, missing_since: progress.missing_since, suspected_since: None };
    Ok(match (status, fill, trade) {
        (_, Some(entry), Some(trade)) => Life::Closed { entry, trade, last_stop: progress.confirmed_stop },
        (_, Some(entry), None) => {
            let mut position = position(order, entry, progress);
            position.rest = matches!(status, OrderStatus::Sending | OrderStatus::Working).then_some(open_entry);
            Life::Open(position.into())
        }
        (OrderStatus::Sending, None, _) => Life::Sending(open_entry),
        (OrderStatus::Working, None, _) => Life::Working(open_entry),
        (OrderStatus::Rejected, None, _) => Life::Rejected,
        (OrderStatus::Cancelled | OrderStatus::Filled, None, _) => Life::Cancelled,
    })
}

fn position(order: &EntryOrder, entry: Fill, progress: &Progress) -> Position {
    let mut position = Position::new(order, entry, entry.at);
    position.held = progress.remaining.unwrap_or(entry.qty);
    if let Some(stop) = progress.confirmed_stop {
        position.stop_loss = stop;
        position.last_confirmed = Some(stop);
        position.last_known_stop = LastKnownStop::InPlace;
        // Format 1 did not say when it was read.
        position.protection = Protection::Unknown { since: entry.at, doubt: Doubt::TooOld };
    }
    if let Some(closing) = &progress.closing {
        position.is_given_up = closing.reason == ExitReason::Unprotected;
        position.closes.number = closing.ended;
        let closed_before = closing.entered.less(closing.qty);
        position.closes.sent = closing.sent_at.map(|at| SentClose { at, qty: closing.qty, closed_before });
    }
    position
}

fn wishes(progress: &Progress, life: &Life) -> Wishes {
    let held = life.position().map(|position| position.held);
    let mut wishes = Wishes {
        stop_loss: progress.wanted_stop,
        hold_at_most: held.zip(progress.wanted_reduction).map(|(held, reduction)| held.less(reduction)),
        ..Wishes::default()
    };
    if progress.closing.as_ref().is_some_and(|closing| closing.reason == ExitReason::Requested) {
        wishes.close(lastword_perps::position::CloseReason::REQUESTED);
    }
    wishes
}
