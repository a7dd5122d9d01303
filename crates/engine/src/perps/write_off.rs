//! Ends an order in our books when the venue will never say how it ended.

use lastword_gate::{
    ids::OrderId,
    proposal::{Refusal, RefusalCode},
    units::Price,
};
use lastword_perps::{LiveOrder, account::no_position};

use super::Trader;

impl Trader {
    /// The owner's decision. What was held is booked at `price`, or else at its stop. Nothing is sent to the venue.
    pub async fn write_off(&self, id: &OrderId, price: Option<Price>) -> Result<LiveOrder, Refusal> {
        let now = self.clock.now();
        let mut tx = self.store.begin().await?;
        let live = tx.lock_order(&self.id, id).await?.ok_or_else(|| no_position(id))?;

        let mut state = live.state.clone();
        let change = state.write_off(&live.order, price, now).map_err(|why| {
            let cause = format!("order {id} cannot be written off: {why}");
            RefusalCode::InvalidArgument.because(cause, "`lastword status` shows it, and `lastword flatten` closes it.")
        })?;
        let saved = tx.save_state(&live, &state).await?;
        tx.supersede_proposals(&self.id, &live.order.evaluation, now).await?;
        tx.append(&[live.event(change, now)])?;
        tx.commit().await?;
        self.remember(&saved);
        Ok(saved)
    }
}
