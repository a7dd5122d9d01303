//! The perpetuals desk's orders, and the positions that they opened.

use lastword_gate::{ids::OrderId, units::Price};
use lastword_perps::{LiveOrder, position::Protection};
use lastword_store::{Account, StoreError};

use crate::service::Service;

/// An order that has not ended, with its stop as it was lately seen.
pub struct ShownOrder {
    pub live: LiveOrder,
    /// Its market's.
    pub last_price: Option<Price>,
}

impl ShownOrder {
    /// Whether it is open, and a recent read found its stop at the venue.
    pub fn has_confirmed_stop(&self) -> bool {
        self.live.protection().and_then(Protection::confirmed_stop).is_some()
    }

    /// Whether it is open, and its stop is missing or unknown.
    pub fn lacks_confirmed_stop(&self) -> bool {
        self.live.protection().is_some() && !self.has_confirmed_stop()
    }
}

impl Service {
    /// An order as every door shows it: a stop that has not been read lately is unknown. A replay's time stands still.
    pub(crate) fn as_shown(&self, mut live: LiveOrder) -> LiveOrder {
        if self.is_live()
            && let Some(position) = live.state.life.position_mut()
        {
            position.protection = position.protection.as_of(self.now());
        }
        live
    }

    /// An account's latest orders, ended or not.
    pub async fn latest_orders(&self, account: &Account, limit: u32) -> Result<Vec<LiveOrder>, StoreError> {
        let orders = self.store.latest_orders(&account.id, limit).await?;
        Ok(orders.into_iter().map(|live| self.as_shown(live)).collect())
    }

    /// An order of one of `accounts`.
    pub async fn order(&self, accounts: &[Account], id: &OrderId) -> Result<Option<LiveOrder>, StoreError> {
        let Some(live) = self.store.order(id).await? else { return Ok(None) };
        let is_own = accounts.iter().any(|account| account.id == live.order.account);
        Ok(is_own.then(|| self.as_shown(live)))
    }

    /// An account's orders that have not ended.
    pub(crate) async fn orders_in_play(&self, account: &Account) -> Result<Vec<ShownOrder>, StoreError> {
        let mut orders = Vec::new();
        for live in self.store.live_orders(&account.id).await? {
            let mark = self.prices.of(&live.order.symbol).await?;
            orders.push(ShownOrder { live: self.as_shown(live), last_price: mark.map(|mark| mark.quote.price) });
        }
        Ok(orders)
    }
}
