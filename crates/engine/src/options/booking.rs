//! Stores what becomes of positions, each change with its audit record.

use lastword_gate::{
    options::{SpreadOrder, SpreadStatus},
    proposal::Refusal,
};
use lastword_options::{ExitFailure, Position, PositionStatus};
use lastword_store::{LinkKind, LockedAccount, StoreError, Trailed};

use super::OptionsDesk;

impl OptionsDesk {
    /// Books an order that has ended. `position` is the one that it closes or rolls.
    pub(super) async fn book_ended(
        &self,
        locked: &mut LockedAccount,
        order: &SpreadOrder,
        position: Option<Position>,
    ) -> Result<(), StoreError> {
        let account = &self.account;
        let now = self.now();
        let is_unmet_exit = !order.adds_risk() && order.status != SpreadStatus::Filled;
        let wish = position.as_ref().and_then(|position| position.wish_in_force(locked.account.flatten_since));
        let unmet_wish = wish.filter(|_| is_unmet_exit);
        let ended = Trailed::OrderEnded {
            status: order.status,
            fills: order.executions().collect(),
            note: order.note.clone(),
            will_retry: unmet_wish.is_some(),
        };
        locked.tx.trail(account, order.id.as_str(), now, &ended)?;
        let created = match position {
            None => Position::opened_by(order, now),
            Some(mut position) => {
                let split_off = position.finish(order, now);
                if let Some(wish) = unmet_wish {
                    self.note_failed_exit(locked, &mut position, wish, failure_of(order))?;
                }
                self.save_position(locked, &position, order.status == SpreadStatus::Filled).await?;
                split_off
            }
        };
        if let Some(position) = created {
            locked.tx.link(account, LinkKind::Position, position.id.as_str(), Some(order.id.as_str())).await?;
            self.save_position(locked, &position, true).await?;
        }
        Ok(())
    }

    /// Stores a position, and logs its close or what a fill has made of it.
    pub(super) async fn save_position(
        &self,
        locked: &mut LockedAccount,
        position: &Position,
        has_traded: bool,
    ) -> Result<(), StoreError> {
        locked.save_position(position).await?;
        let condor = position.held.condor.to_string();
        let credit = position.cumulative_credit();
        let what = match position.status {
            PositionStatus::Closed => Trailed::PositionClosed { pnl: position.result(), note: position.note.clone() },
            _ if !has_traded => return Ok(()),
            PositionStatus::Rolling => Trailed::RollHalfDone,
            // The order's own record says which legs went.
            PositionStatus::Broken => return Ok(()),
            _ if position.rolls > 0 => Trailed::Rolled { condor, cumulative_credit: credit },
            _ => Trailed::PositionOpened { condor, qty: position.held.qty, credit },
        };
        locked.tx.trail(&self.account, position.id.as_str(), self.now(), &what)
    }

    /// Stores a changed position with its audit records. Returns false, and changes nothing, if another process has
    /// changed it since it was `seen`.
    pub(super) async fn replace_position(
        &self,
        seen: &Position,
        position: &Position,
        records: &[Trailed],
    ) -> Result<bool, Refusal> {
        let mut locked = self.store.lock_account(&self.account).await?;
        if locked.tx.position(&self.account, &seen.id).await?.as_ref() != Some(seen) {
            return Ok(false);
        }
        locked.save_position(position).await?;
        for what in records {
            locked.tx.trail(&self.account, position.id.as_str(), self.now(), what)?;
        }
        locked.tx.commit().await?;
        Ok(true)
    }
}

fn failure_of(order: &SpreadOrder) -> ExitFailure {
    let cause = order.note.clone().unwrap_or_default();
    if order.status == SpreadStatus::Rejected {
        ExitFailure::RejectedByBroker(cause)
    } else {
        ExitFailure::Other(cause)
    }
}
