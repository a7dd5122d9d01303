//! The two ends of an account's decision on the perpetuals desk: reading its state under its lock, and storing the outcome.

use jiff::Timestamp;
use lastword_gate::{
    ids::{AccountId, OrderId},
    order::Trade,
    protections::TradeResult,
};
use lastword_perps::account::{AccountState, Decision, Outcome, midnight_before};

use crate::{
    Actor, LockedAccount, Proposal, StoreError, Tx,
    columns::{json, text},
};

impl LockedAccount {
    /// Also locks its live orders and then its pending proposals, so that all of it stays true until the commit.
    /// `order_to_place` is looked for among the orders that have ended too.
    pub async fn desk_state(
        &mut self,
        order_to_place: Option<OrderId>,
        now: Timestamp,
    ) -> Result<AccountState, StoreError> {
        let account = &self.account;
        let mut state = AccountState {
            id: account.id.clone(),
            limits: account.settings.limits,
            autonomy: account.settings.autonomy,
            halt: account.halt.clone(),
            day: account.day_start,
            orders: self.tx.lock_live_orders(&account.id).await?,
            proposals: self.tx.lock_pending_proposals(&account.id).await?,
            results: Vec::new(),
            losses_counted_from: account.losses_counted_from,
            ended_order: None,
        };
        let earliest_trade = state.limits.looks_back_to(midnight_before(now), state.losses_counted_from);
        let rows = sqlx::query(
            "SELECT 'trade' AS kind, trade AS value FROM orders WHERE account_id = $1 AND closed_at >= $2
             UNION ALL SELECT 'ended', id FROM orders WHERE id = $3 AND is_live = 0",
        )
        .bind(account.id.as_str())
        .bind(earliest_trade.as_millisecond())
        .bind(order_to_place.as_ref().map_or("", OrderId::as_str))
        .fetch_all(&mut *self.tx.sql)
        .await?;
        for row in rows {
            if text(&row, "kind")? == "trade" {
                let trade: Trade = json(&row, "value")?;
                state.results.push(TradeResult::of(&trade));
            } else {
                state.ended_order.clone_from(&order_to_place);
            }
        }
        Ok(state)
    }
}

impl Tx {
    /// Stores what was decided from [`LockedAccount::desk_state`] in this transaction, with its audit records.
    pub async fn save_outcome(&mut self, account: &AccountId, outcome: &Outcome) -> Result<(), StoreError> {
        for decision in &outcome.decisions {
            self.save_decision(account, decision).await?;
        }
        self.append(&outcome.events)
    }

    async fn save_decision(&mut self, account: &AccountId, decision: &Decision) -> Result<(), StoreError> {
        let (proposal, was_pending) = match decision {
            Decision::BeginDay(day) => return self.begin_day(account, *day).await,
            Decision::Halt { reason, at } => {
                return self.set_halt(Some(account), Some(reason), &Actor { user: None, at: *at }).await;
            }
            Decision::Enter(_, live) => return self.insert_order(live).await,
            Decision::Wish(live) => return self.save_wishes(live).await,
            Decision::Propose(pending) => {
                return self.insert_proposal(&Proposal::of_perpetuals(account, pending)).await;
            }
            Decision::ConfirmProposal(id, order, by) => (id, self.mark_confirmed(id, order, *by).await?),
            Decision::EndProposal(id, status) => (id, self.end_proposal(id, *status).await?),
        };
        if was_pending { Ok(()) } else { Err(StoreError::Conflict(format!("proposal {proposal}"))) }
    }
}
