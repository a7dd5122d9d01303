//! Stores what becomes of positions, each change with its audit record.

use lastword_gate::{
    options::{OrderPurpose, SpreadOrder, SpreadStatus},
    proposal::Refusal,
};
use lastword_options::{ExitFailure, Position, PositionStatus};
use lastword_store::{LinkKind, LockedAccount, Payload, Proposal, StoreError, Trailed};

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
        // An order at a named price has had its day, unless it was rejected or never arrived.
        let has_had_its_day = order.rests && order.status == SpreadStatus::Cancelled && order.missing_since().is_none();
        let is_unmet_exit = !order.adds_risk() && order.status != SpreadStatus::Filled && !has_had_its_day;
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
            None => self.opened_by(locked, order).await?,
            Some(mut position) => {
                let split_off = position.finish(order, now);
                if let Some(wish) = unmet_wish {
                    self.note_failed_exit(locked, &mut position, wish, failure_of(order))?;
                }
                if has_had_its_day {
                    position.end_priced_exit();
                }
                // What stays behind from a roll is as it was.
                let has_changed = order.filled_qty() > 0 && (split_off.is_none() || !order.adds_risk());
                self.save_position(locked, &position, has_changed.then_some(order)).await?;
                split_off
            }
        };
        if let Some(position) = created {
            locked.tx.link(account, LinkKind::Position, position.id.as_str(), Some(order.id.as_str())).await?;
            self.save_position(locked, &position, Some(order)).await?;
        }
        Ok(())
    }

    /// What an entry leaves, with the strategy and the rules that its proposal showed.
    async fn opened_by(&self, locked: &mut LockedAccount, entry: &SpreadOrder) -> Result<Option<Position>, StoreError> {
        let Some(mut position) = Position::opened_by(entry, self.now()) else { return Ok(None) };
        let proposal = locked.tx.proposal(&self.account, &entry.proposal).await?;
        if let Some(Proposal { payload: Payload::Condor(details), .. }) = proposal {
            position.opened_with = details.opened_with;
        }
        Ok(Some(position))
    }

    /// Stores a position, and logs its close or what the fill of an order has made of it.
    pub(super) async fn save_position(
        &self,
        locked: &mut LockedAccount,
        position: &Position,
        filled: Option<&SpreadOrder>,
    ) -> Result<(), StoreError> {
        locked.save_position(position).await?;
        let condor = position.held.condor.to_string();
        let qty = position.held.qty;
        let credit = position.cumulative_credit();
        let what = match (position.status, filled.map(|order| &order.purpose)) {
            (PositionStatus::Closed, _) => closed(position),
            // The order's own record says which of a broken position's legs went.
            (_, None) | (PositionStatus::Broken, _) => return Ok(()),
            (PositionStatus::Rolling, _) => Trailed::RollHalfDone,
            (_, Some(OrderPurpose::Entry(_))) => Trailed::PositionOpened { condor, qty, credit },
            (_, Some(OrderPurpose::Exit)) => Trailed::Reduced { condor, qty, cumulative_credit: credit },
            (_, Some(_)) => Trailed::Rolled { condor, cumulative_credit: credit },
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

pub(super) fn closed(position: &Position) -> Trailed {
    Trailed::PositionClosed { pnl: position.result(), note: position.note.clone(), closed_by: position.closed_by }
}

fn failure_of(order: &SpreadOrder) -> ExitFailure {
    let cause = order.note.clone().unwrap_or_default();
    if order.status == SpreadStatus::Rejected {
        ExitFailure::RejectedByBroker(cause)
    } else {
        ExitFailure::Other(cause)
    }
}
