//! Compares our condors with what the broker holds, leg by leg. Brokers assign, expire and close single legs unasked.

use std::collections::BTreeMap;

use lastword_gate::{options::Contract, proposal::Refusal};
use lastword_options::{PositionStatus, grouping::Outside, reconcile};
use lastword_store::Trailed;
use lastword_venues::{Lane, in_lane};

use super::OptionsDesk;
use crate::venue_call::in_time;

/// Closed positions are read this far back, for the wings that they left to expire.
pub(super) const CLOSED_READ: u32 = 200;

impl OptionsDesk {
    /// Takes back stray orders, and marks positions whose legs are gone. Returns the holdings that are not ours, which
    /// it leaves alone.
    pub async fn reconcile(&self) -> Result<BTreeMap<Contract, i64>, Refusal> {
        let swept = in_lane(Lane::Watch, self.sweep_strays()).await;
        let outside = in_lane(Lane::Watch, self.compare_holdings()).await?.unwrap_or_default();
        self.note_not_adopted(outside.groups).await?;
        self.note_strays(swept?, outside.contracts).await
    }

    /// Marks positions whose legs are gone, and returns the contracts that are in none of ours. `None` for a broker
    /// that keeps no ledger.
    pub(super) async fn compare_holdings(&self) -> Result<Option<Outside>, Refusal> {
        // Ours are read first: a fill that lands in between then shows as a change under the lock, and not as a lost leg.
        let mut tx = self.store.begin().await?;
        let orders = tx.spread_orders(&self.account, 0).await?;
        let positions = tx.positions(&self.account, CLOSED_READ).await?;
        // It holds SQLite's only connection, and the broker may be slow.
        drop(tx);
        let asked_at = self.now();
        let Some(holdings) = in_time(self.broker.holdings()).await? else { return Ok(None) };
        let compared = reconcile::compare(&positions, &orders, holdings.contracts);
        for (seen, shortfall) in compared.settled {
            if shortfall.is_empty() && seen.status != PositionStatus::Broken {
                continue;
            }
            let fates = in_time(self.broker.leg_fates(seen.opened_at)).await.unwrap_or_default();
            let mut position = seen.clone();
            let shares = holdings.shares.get(&seen.ticker).copied().unwrap_or(0);
            position.observe(&shortfall, shares, &fates, asked_at);
            let what = Trailed::Reconciled { status: position.status, note: position.note.clone() };
            if position != *seen
                && self.replace_position(seen, &position, &[what]).await?
                && let Some(note) = &position.note
            {
                tracing::error!("account {}, position {}: {note}", self.account, position.id);
            }
        }
        Ok(Some(Outside::of(compared.foreign, holdings.entry_prices)))
    }
}
