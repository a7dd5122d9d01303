//! The condor monitor: settles what has expired, raises alerts, and closes under the owner's standing rules.

use jiff::SignedDuration;
use lastword_gate::{
    ids::PositionId,
    options::{SpreadOrder, SpreadStatus},
    proposal::{Approver, Refusal, RefusalCode},
};
use lastword_options::{Position, PositionStatus, Valuation, monitor::Alert};
use lastword_store::Trailed;

use super::OptionsDesk;
use crate::{readings::CondorMark, venue_call::in_time};

/// Each try is a real order and a message.
const WAIT_AFTER_REJECTION: SignedDuration = SignedDuration::from_mins(5);

impl OptionsDesk {
    /// One pass. A position that cannot be dealt with holds up no other, and the first such trouble is returned.
    pub async fn monitor(&self) -> Result<(), Refusal> {
        let mut trouble = Ok(());
        // A real broker settles for itself, and reconciliation reads what it did.
        if in_time(self.broker.holdings()).await?.is_none() {
            for position in self.idle_positions().await? {
                trouble = trouble.and(self.settle(position).await);
            }
        }
        // Outside market hours the quotes are too wide to judge by.
        if in_time(self.broker.market_is_open()).await? {
            for (position, valuation) in self.valued(self.idle_positions().await?).await {
                trouble = trouble.and(self.watch(&position, &valuation).await);
            }
        }
        trouble
    }

    /// Closes a position at the natural price, on a yes that needs no proposal to be shown first.
    pub async fn close_now(&self, id: &PositionId, reason: String, approver: Approver) -> Result<SpreadOrder, Refusal> {
        self.confirm(&self.propose_exit(id, Some(reason)).await?.standing.id, approver).await
    }

    /// Those with legs and no order working.
    pub async fn idle_positions(&self) -> Result<Vec<Position>, Refusal> {
        let mut positions = self.store.begin().await?.positions(&self.account, 0).await?;
        positions.retain(|position| matches!(position.status, PositionStatus::Open | PositionStatus::Broken));
        Ok(positions)
    }

    async fn settle(&self, seen: Position) -> Result<(), Refusal> {
        let (mut position, now) = (seen.clone(), self.now());
        for right in seen.expired_sides(now) {
            let expiry = seen.held.condor.side(right).expiry;
            position.settle(right, in_time(self.broker.settlement_price(&seen.ticker, expiry, now)).await?, now);
        }
        if position == seen {
            return Ok(());
        }
        let what = match position.status {
            PositionStatus::Closed => Trailed::PositionClosed { pnl: position.result(), note: position.note.clone() },
            status => Trailed::Reconciled { status, note: position.note.clone() },
        };
        self.replace_position(&seen, &position, &[what]).await.map(drop)
    }

    async fn watch(&self, position: &Position, valuation: &Valuation) -> Result<(), Refusal> {
        let Valuation { spot, pnl, needs_attention, .. } = valuation.clone();
        self.store
            .put_reading(position.id.as_str(), &CondorMark { at: self.now(), spot, pnl, needs_attention })
            .await?;
        let position = self.raise(position, &valuation.alerts, "").await?;
        let rules = self.store.account(&self.account).await?.settings.exit_rules;
        let Some(rule) = rules.due(&position, valuation) else { return Ok(()) };
        let is_recent_rejection = |order: &SpreadOrder| {
            order.position == position.id
                && order.status == SpreadStatus::Rejected
                && self.now().duration_since(order.created_at) < WAIT_AFTER_REJECTION
        };
        if self.orders().await?.iter().any(is_recent_rejection) {
            return Ok(());
        }
        match self.close_now(&position.id, format!("standing rule {rule}"), Approver::StandingRule).await {
            Err(refusal) if !matches!(refusal.code, RefusalCode::PositionBusy | RefusalCode::PositionNotFound) => {
                self.raise(&position, &[Alert::ExitRefused], &format!(" The cause: {}.", refusal.cause)).await?;
                Err(refusal)
            }
            _ => Ok(()),
        }
    }

    async fn raise(&self, seen: &Position, alerts: &[Alert], detail: &str) -> Result<Position, Refusal> {
        let mut position = seen.clone();
        let new = alerts.iter().filter(|alert| position.raised.insert(**alert));
        let messages: Vec<_> = new.map(|alert| format!("{}: {alert}{detail}", seen.held.condor)).collect();
        let raised: Vec<_> = messages.iter().map(|message| Trailed::Alerted { message: message.clone() }).collect();
        if !raised.is_empty() && self.replace_position(seen, &position, &raised).await? {
            messages.iter().for_each(|message| tracing::warn!("account {}: {message:?}", self.account));
        }
        Ok(position)
    }
}
