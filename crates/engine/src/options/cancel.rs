//! Takes back a proposal, a wish to close, or an order that is working.

use lastword_gate::{
    ids::{OrderId, PositionId, ProposalId},
    options::{SpreadOrder, SpreadStatus},
    proposal::{Approver, Refusal, RefusalCode},
};
use lastword_options::{ExitWish, PositionStatus};
use lastword_store::{LockedAccount, Trailed};

use super::{OptionsDesk, no_position, pursue::being_closed, unknown};
use crate::proposals;

impl OptionsDesk {
    /// Cancels, for an agent, a pending proposal, or an exit that it confirmed and that is still being pursued.
    pub async fn cancel(&self, id: &ProposalId) -> Result<(), Refusal> {
        let is_this = |wish: &ExitWish| matches!(wish, ExitWish::Confirmed { proposal, .. } if proposal == id);
        let positions = self.live_positions().await?;
        match positions.iter().find(|position| position.exit_wish.as_ref().is_some_and(is_this)) {
            Some(position) => self.withdraw_exit(&position.id, Approver::Agent).await,
            None => proposals::cancel(&self.store, &self.account, id, &self.clock).await,
        }
    }

    /// Stops trying to close a position, and cancels the order if one is working.
    pub async fn withdraw_exit(&self, id: &PositionId, by: Approver) -> Result<(), Refusal> {
        let mut locked = self.store.lock_account(&self.account).await?;
        if !self.drop_wish(&mut locked, id, by).await? {
            return Ok(());
        }
        locked.tx.commit().await?;

        self.work().await;
        let cause = match self.position(id).await?.status {
            PositionStatus::Closed => "its order filled before the cancel",
            PositionStatus::Closing => "its order is still being cancelled, and may yet fill",
            _ => return Ok(()),
        };
        Err(RefusalCode::PositionBusy.because(format!("the exit is withdrawn, but {cause}"), "Call get_positions."))
    }

    /// Withdraws a working order, and an exit's wish with it. The cancel is stored, and pursued until the order has
    /// ended. Returns the order as it then stands.
    pub async fn cancel_order(&self, id: &OrderId, by: Approver) -> Result<SpreadOrder, Refusal> {
        let mut locked = self.store.lock_account(&self.account).await?;
        let found = locked.tx.spread_order(&self.account, id).await?;
        let mut order = found.ok_or_else(|| unknown("order", id.as_str(), "Call get_orders with no order_id."))?;
        if !order.is_live() {
            let cause = format!("order {id} is not working: it is already {}", order.status);
            return Err(RefusalCode::InvalidArgument.because(cause, "Call get_orders."));
        }
        if !order.adds_risk() {
            self.drop_wish(&mut locked, &order.position, by).await?;
        }
        order.is_withdrawn = true;
        locked.save_order(&order).await?;
        locked.tx.trail(&self.account, id.as_str(), self.now(), &Trailed::OrderWithdrawn { by })?;
        locked.tx.commit().await?;

        self.work().await;
        let order = self.order(id).await?;
        if order.status == SpreadStatus::Filled {
            let cause = format!("order {id} filled before the cancel");
            return Err(RefusalCode::PositionBusy.because(cause, "Call get_positions."));
        }
        Ok(order)
    }

    /// Returns false if the position has no wish.
    async fn drop_wish(&self, locked: &mut LockedAccount, id: &PositionId, by: Approver) -> Result<bool, Refusal> {
        let mut position = locked.tx.position(&self.account, id).await?.ok_or_else(|| no_position(id))?;
        let Some(wish) = position.wish_in_force(locked.account.flatten_since) else { return Ok(false) };
        let refused = |next_step| Err(being_closed(id, &wish, next_step));
        match &wish {
            ExitWish::Flatten { .. } => return refused("The owner withdraws a flatten by resuming the account."),
            ExitWish::Rule { rule, .. } => match position.opened_with.as_mut().filter(|it| it.sets(*rule)) {
                // It would only fire again, so the position loses that rule.
                Some(strategy) if by == Approver::Owner => strategy.rules = strategy.rules.without(*rule),
                Some(_) => return refused("The owner can withdraw it, on the position's page."),
                None => return refused("The owner withdraws it by changing that rule."),
            },
            ExitWish::Confirmed { .. } if !wish.may_be_withdrawn_by(by) => {
                return refused("Only the owner can withdraw it.");
            }
            ExitWish::Confirmed { .. } => {}
        }
        position.withdraw_exit();
        locked.save_position(&position).await?;
        locked.tx.trail(&self.account, id.as_str(), self.now(), &Trailed::ExitWithdrawn { by })?;
        Ok(true)
    }
}
