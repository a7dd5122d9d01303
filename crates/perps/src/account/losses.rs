//! What an account's losses put a stop to: its entries for the day, or its trading until the owner resumes.

use lastword_gate::{account::DayStart, order::CancelReason, protections::Losses};

use super::{AccountState, Deciding, Decision};

impl Deciding<'_> {
    /// The daily loss and the drawdown are shares of equity, so they wait until today's has been read.
    pub(super) fn review_losses(&mut self, day: Option<DayStart>) {
        let account = self.account;
        let has_halted = self.halt_for_losses(day);
        let today = account.realised_today(self.now);
        if !has_halted && day.is_some_and(|day| account.limits.daily_loss_is_reached(day, today)) {
            self.cancel_waiting_entries(CancelReason::DailyLoss);
        }
    }

    /// True if the losing streak or the drawdown halts it now.
    pub(super) fn halt_for_losses(&mut self, day: Option<DayStart>) -> bool {
        let account = self.account;
        if account.halt.is_some() {
            return false;
        }
        let losses = account.losses();
        let equity = day.map(|day| day.equity + account.realised_today(self.now));
        let drawdown = || account.limits.drawdown_reason(losses, equity?);
        let Some(reason) = account.limits.losing_streak_reason(losses).or_else(drawdown) else { return false };
        self.decide(Decision::Halt { reason, at: self.now });
        self.cancel_waiting_entries(CancelReason::Halted);
        true
    }

    fn cancel_waiting_entries(&mut self, reason: CancelReason) {
        for live in self.account.orders.iter().filter(|live| live.awaits_fill()) {
            self.cancel_entry(live, reason);
        }
    }
}

impl AccountState {
    pub(super) fn losses(&self) -> Losses {
        Losses::after(self.results.iter().filter(|result| result.closed_at > self.losses_counted_from))
    }
}
