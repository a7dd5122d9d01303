//! The Sentinel's advice, for a paper order that belongs to no account.

use lastword_gate::{
    account::{Limits, Quote},
    costs::Costs,
    manage::{Adjustment, Advice, personal_guard},
    order::{EntryOrder, ExitReason},
    units::Tick,
};

use super::{PaperOrder, reports::terms};

impl PaperOrder {
    /// The position as it would be after taking the advice at `quote`. `None` if that changes nothing.
    pub(crate) fn advised(&self, advice: Advice, quote: Quote, tick: Tick, costs: &Costs) -> Option<PaperOrder> {
        let held = EntryOrder { qty: self.holding()?.qty, ..self.order.clone() };
        let adjustment = match advice {
            // It was given within the candle, and the price has come back through that stop since.
            Advice::Defend { stop_loss } if !held.bracket.side.is_behind(stop_loss, quote.price) => Adjustment::Close,
            _ => personal_guard(advice, &held, &Limits::default(), (terms(tick), quote), quote.at).ok()?,
        };
        let mut changed = self.clone();
        let mut close = |qty| changed.close(self.at_market(qty, quote.price, costs, quote.at), ExitReason::Requested);
        match adjustment {
            Adjustment::Close => close(held.qty),
            Adjustment::Reduce { qty } => close(qty),
            Adjustment::Tighten { stop_loss } => changed.order.bracket.stop_loss = stop_loss,
            Adjustment::Retarget { .. } | Adjustment::CancelEntry => return None,
        }
        Some(changed)
    }
}
