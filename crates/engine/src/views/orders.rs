//! The perpetuals desk's orders, and the positions that they opened.

use jiff::SignedDuration;
use lastword_gate::{
    account::Quote,
    ids::OrderId,
    units::{Money, Price},
};
use lastword_perps::{Event, Happened, LiveOrder, position::Protection};
use lastword_store::{Account, Connection, StoreError};
use rust_decimal::Decimal;

use crate::service::Service;

/// An older price is not shown as the last one.
const PRICE_LASTS: SignedDuration = SignedDuration::from_mins(5);

/// An order, with its stop as it was lately seen.
pub struct ShownOrder {
    pub live: LiveOrder,
    /// Its market's, if that was read lately.
    pub last_price: Option<Price>,
}

impl ShownOrder {
    /// What is still held has gained this much at the last price, before costs. `None` unless it is open and priced.
    pub fn unrealised(&self) -> Option<Money> {
        let entry = self.live.state.life.fill().filter(|_| self.live.is_open())?;
        let held = self.live.held();
        Some(held.qty.times(held.bracket.side.gain(entry.price, self.last_price?)))
    }

    /// The same in R, which is the planned loss of what filled.
    pub fn unrealised_r(&self) -> Option<Decimal> {
        let order = &self.live.order;
        let filled_share = self.live.state.life.fill()?.qty.get().checked_div(order.qty.get())?;
        self.unrealised()?.per(order.risk.times(filled_share))
    }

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

    /// The record of why an entry was cancelled or rejected, if it was.
    pub async fn ending_of_entry(&self, live: &LiveOrder) -> Result<Option<Event>, StoreError> {
        let events = self.store.account_events_of(std::slice::from_ref(&live.order.evaluation)).await?;
        Ok(events.into_iter().rfind(|event| match &event.what {
            Happened::OrderCancelled { order, .. } | Happened::OrderRejected { order, .. } => *order == live.order.id,
            _ => false,
        }))
    }

    /// An account's orders that have not ended.
    pub async fn orders_in_play(&self, account: &Account) -> Result<Vec<ShownOrder>, StoreError> {
        let mut orders = Vec::new();
        for live in self.store.live_orders(&account.id).await? {
            orders.push(self.with_price(account, live).await?);
        }
        Ok(orders)
    }

    /// An order as it is shown. One that has ended has no last price.
    pub(super) async fn with_price(&self, account: &Account, live: LiveOrder) -> Result<ShownOrder, StoreError> {
        let last_price = match &account.settings.connection {
            _ if !live.state.life.is_live() => None,
            Connection::CandleFile(file) => Some(file.close),
            _ => {
                let quote = self.prices.of(&live.order.symbol).await?.map(|mark| mark.quote);
                let is_recent = |quote: &Quote| !self.is_live() || self.now().duration_since(quote.at) <= PRICE_LASTS;
                quote.filter(is_recent).map(|quote| quote.price)
            }
        };
        Ok(ShownOrder { live: self.as_shown(live), last_price })
    }
}
