//! The perpetuals desk's orders and positions.

use lastword_engine::service::PositionChange;
use lastword_gate::units::Price;
use lastword_perps::{
    LiveOrder,
    position::{Life, Protection},
};
use schemars::JsonSchema;
use serde::Serialize;

use super::text;

/// An entry in perpetuals or stocks, and the position that it opened.
#[derive(Serialize, JsonSchema)]
pub struct OrderView {
    pub id: String,
    pub account: String,
    pub setup_id: String,
    pub symbol: String,
    pub side: String,
    /// `sending`, `working`, `filled`, `cancelled` or `rejected`.
    pub status: String,
    pub qty: String,
    pub entry: String,
    /// The stop that it should have now.
    pub stop_loss: String,
    pub take_profit: String,
    /// The planned loss at the first stop, which is 1R.
    pub risk: String,
    pub created_at: String,
    /// `open` or `closed`, once any of it has filled.
    pub position: Option<String>,
    pub held_qty: Option<String>,
    pub entry_price: Option<String>,
    /// While it is open: what the latest read of the venue said about its stop.
    pub protection: Option<ProtectionView>,
    /// Set only while `protection` is confirmed. Once it has closed, the last stop that it had.
    pub confirmed_stop: Option<String>,
    pub last_price: Option<String>,
    pub exit_price: Option<String>,
    pub exit_reason: Option<String>,
    /// After costs, once it has closed.
    pub pnl: Option<String>,
    pub r: Option<String>,
    /// What is wrong with it now.
    pub alert: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct ProtectionView {
    /// `confirmed`, `missing` or `unknown`. A read that failed, or is over 90 seconds old, is `unknown`.
    pub state: String,
    /// When it was read, or since when it has been unknown.
    pub at: String,
    /// Why it is unknown.
    pub cause: Option<String>,
}

/// A change that the owner has asked for, and how far it has got.
#[derive(Serialize, JsonSchema)]
pub struct PositionChangeView {
    /// In words, with its price on the venue's tick, or its quantity on the venue's lot.
    pub ordered: String,
    /// `done` once the venue has shown it. `pending` while it is stored and pursued. `too_late` if the entry filled
    /// first, or the position ended first.
    pub progress: String,
    pub order: OrderView,
}

impl PositionChangeView {
    pub fn of(change: &PositionChange) -> PositionChangeView {
        PositionChangeView {
            ordered: change.adjustment.to_string(),
            progress: change.progress.to_string(),
            order: OrderView::of(&change.order, None),
        }
    }
}

impl ProtectionView {
    fn of(protection: &Protection) -> ProtectionView {
        let cause = match protection {
            Protection::Unknown { doubt, .. } => Some(doubt.to_string()),
            _ => None,
        };
        ProtectionView { state: protection.name().into(), at: protection.at().to_string(), cause }
    }
}

impl OrderView {
    pub fn of(live: &LiveOrder, last_price: Option<Price>) -> OrderView {
        let order = &live.order;
        let life = &live.state.life;
        let held = live.held();
        let trade = life.trade();
        let confirmed_stop = match life {
            Life::Closed { last_stop, .. } => *last_stop,
            _ => live.protection().and_then(Protection::confirmed_stop),
        };
        let alerts = Vec::from_iter(live.state.alerts.iter().map(|alert| alert.message.as_str()));
        OrderView {
            id: order.id.to_string(),
            account: order.account.to_string(),
            setup_id: order.evaluation.to_string(),
            symbol: order.symbol.to_string(),
            side: order.bracket.side.to_string(),
            status: life.status().to_string(),
            qty: order.qty.to_string(),
            entry: order.bracket.entry.to_string(),
            stop_loss: held.bracket.stop_loss.to_string(),
            take_profit: held.bracket.take_profit.to_string(),
            risk: order.risk.to_string(),
            created_at: live.origin.confirmed_at.to_string(),
            position: life.fill().map(|_| if live.is_open() { "open" } else { "closed" }.into()),
            held_qty: text(live.is_open().then_some(held.qty)),
            entry_price: text(life.fill().map(|fill| fill.price)),
            protection: live.protection().map(ProtectionView::of),
            confirmed_stop: text(confirmed_stop),
            last_price: text(last_price),
            exit_price: text(trade.map(|trade| trade.exit_price)),
            exit_reason: text(trade.map(|trade| trade.exit_reason)),
            pnl: text(trade.map(|trade| trade.pnl)),
            r: text(trade.map(|trade| trade.r)),
            alert: (!alerts.is_empty()).then(|| alerts.join(" ")),
        }
    }
}
