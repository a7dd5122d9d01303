//! The condor monitor: settles what has expired, marks each position, raises alerts, and fires the standing rules.

use jiff::Timestamp;
use lastword_gate::proposal::Refusal;
use lastword_options::{ExitWish, Position, PositionStatus, Valuation};
use lastword_store::Trailed;
use lastword_venues::{Lane, in_lane};

use super::{OptionsDesk, booking::closed, pursue::alert};
use crate::{readings::CondorMark, venue_call::in_time};

impl OptionsDesk {
    /// One pass. A position that cannot be dealt with holds up no other, and the first such trouble is returned.
    pub async fn monitor(&self) -> Result<(), Refusal> {
        let mut trouble = Ok(());
        self.store.prune_marks::<CondorMark>().await?;
        if self.live_positions().await?.is_empty() {
            return Ok(());
        }
        let market_is_open = in_lane(Lane::Watch, self.read_standing()).await;
        // A fill from here on voids the marks.
        let at = self.now();
        let positions = self.live_positions().await?;
        let unvalued = |position: Position, why: &str| {
            let valuation = position.unvalued(why, self.now());
            (position, valuation)
        };
        let valued = match market_is_open {
            Ok(true) => in_lane(Lane::Watch, self.valued(positions)).await,
            // Outside market hours the quotes are too wide to judge by.
            Ok(false) => return self.mark_resting(&positions, at).await,
            // The rules that go by the clock still apply.
            Err(refusal) => {
                let why = format!("the broker could not be read: {}", refusal.cause);
                trouble = Err(refusal);
                positions.into_iter().map(|position| unvalued(position, &why)).collect()
            }
        };
        for (position, valuation) in valued {
            trouble = trouble.and(self.watch(&position, &valuation, at).await);
        }
        trouble.and(self.try_work().await)
    }

    /// Makes this desk's first pass, so that nobody sees its positions before new quotes have had their effect. Whoever
    /// calls meanwhile waits for it. What fails is the workers' to try again.
    pub async fn catch_up(&self) {
        let pass = || async {
            // The orders of an earlier day end first, which frees their positions to be settled.
            self.work().await;
            if let Err(trouble) = self.monitor().await {
                tracing::warn!("account {}: {}", self.account, trouble.cause);
            }
        };
        self.caught_up.get_or_init(pass).await;
    }

    /// The positions that have legs and no order working.
    pub async fn idle_positions(&self) -> Result<Vec<Position>, Refusal> {
        let mut positions = self.live_positions().await?;
        positions.retain(Position::is_idle);
        Ok(positions)
    }

    pub(super) async fn live_positions(&self) -> Result<Vec<Position>, Refusal> {
        Ok(self.store.begin().await?.positions(&self.account, 0).await?)
    }

    /// Brings each position's legs up to date, and says whether the market is open.
    async fn read_standing(&self) -> Result<bool, Refusal> {
        // A real broker settles for itself, and the comparison reads what it did.
        if self.compare_holdings().await?.is_none() {
            for position in self.idle_positions().await? {
                self.settle(position).await?;
            }
        }
        Ok(in_time(self.broker.market_is_open()).await?)
    }

    /// Settles a paper position's expired sides.
    async fn settle(&self, seen: Position) -> Result<(), Refusal> {
        let mut position = seen.clone();
        let now = self.now();
        for side in seen.expired_sides(now) {
            if self.broker.has_reached(&seen.ticker, side.expiry()) {
                let price = in_time(self.broker.settlement_price(&seen.ticker, side.expiry(), now)).await?;
                position.settle(side, price, now);
            }
        }
        if position == seen {
            return Ok(());
        }
        let what = match position.status {
            PositionStatus::Closed => closed(&position),
            status => Trailed::Reconciled { status, note: position.note.clone() },
        };
        self.replace_position(&seen, &position, &[what]).await?;
        Ok(())
    }

    /// Marks positions while the market is closed: their legs were read, and there is no price to give.
    async fn mark_resting(&self, positions: &[Position], at: Timestamp) -> Result<(), Refusal> {
        for position in positions {
            let mark = CondorMark { at, spot: None, pnl: None, needs_attention: Vec::new() };
            self.store.put_reading(position.id.as_str(), &mark).await?;
        }
        Ok(())
    }

    /// Stores one position's mark, raises its new alerts, and makes a standing rule that is due its wish.
    async fn watch(&self, seen: &Position, valuation: &Valuation, at: Timestamp) -> Result<(), Refusal> {
        let Valuation { spot, pnl, findings, .. } = valuation.clone();
        let mark = CondorMark { at, spot, pnl, needs_attention: findings };
        self.store.put_reading(seen.id.as_str(), &mark).await?;
        // A roll is about to change what the alerts and rules would be about.
        if seen.status == PositionStatus::Rolling {
            return Ok(());
        }

        let mut position = seen.clone();
        let new_alerts: Vec<_> = valuation.alerts.iter().filter(|alert| !seen.raised.contains(alert)).collect();
        position.raised.extend(new_alerts.iter().copied());
        let rules = self.store.account(&self.account).await?.settings.exit_rules.for_position(seen);
        if let Some(rule) = rules.due(seen, valuation).filter(|_| !valuation.is_of_an_earlier_day) {
            position.wish_for(ExitWish::Rule { rule, rules });
        }
        let records: Vec<_> = new_alerts.iter().map(|raised| alert(seen, &raised.to_string())).collect();
        if position != *seen && self.replace_position(seen, &position, &records).await? {
            for raised in new_alerts {
                tracing::warn!("account {}: {}: {raised}", self.account, seen.held.condor);
            }
        }
        Ok(())
    }
}
