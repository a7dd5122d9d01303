//! The daily loss limit, which is a share of the equity that the UTC day began with.

use lastword_gate::{account::DayStart, proposal::Refusal, units::Money};

use super::Trader;
use crate::{clock::day_start, venue_call::in_time};

impl Trader {
    /// Stores the account's equity at the first call of each UTC day. Later calls that day cost nothing.
    pub(super) async fn begin_day(&self) -> Result<(), Refusal> {
        let midnight = day_start(self.clock.now());
        if *self.day_begun.lock().await == Some(midnight) {
            return Ok(());
        }
        let equity = in_time(self.broker.balance()).await?.equity;
        let realised = self.store.realised_since(&self.id, midnight).await?;
        self.store.begin_day(&self.id, DayStart::first_seen(midnight, equity, realised)).await?;
        *self.day_begun.lock().await = Some(midnight);
        Ok(())
    }

    /// The same, for a pass that has other work to finish. The next pass tries again.
    pub(super) async fn try_to_begin_day(&self) {
        if let Err(Refusal { cause, .. }) = self.begin_day().await {
            tracing::warn!("account {}: cannot read the equity that the day began with: {cause:?}", self.id);
        }
    }

    pub(super) async fn daily_loss_is_reached(&self) -> Result<bool, Refusal> {
        let midnight = day_start(self.clock.now());
        let realised = self.store.realised_since(&self.id, midnight).await?;
        if realised >= Money::ZERO {
            return Ok(false);
        }
        self.begin_day().await?;
        let account = self.store.account(&self.id).await?;
        let limits = account.settings.limits;
        Ok(account.start_of(midnight).is_some_and(|day| limits.daily_loss_is_reached(day, realised)))
    }
}
