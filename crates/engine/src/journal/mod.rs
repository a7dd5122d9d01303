//! The journal: every closed trade of one account, on both desks, with its owner's notes.

mod filter;
mod notes;
mod summary;
mod totals;
mod trade;

use std::{collections::BTreeMap, ops::Range};

use jiff::Timestamp;
use lastword_gate::ids::AccountId;
use lastword_store::{Account, StoreError};

pub use self::{
    filter::{JournalFilter, TradeResult},
    notes::MAX_NOTE_CHARS,
    summary::{CurvePoint, Dimension, Journal},
    totals::Totals,
    trade::{ClosedTrade, Desk, TradeId},
};
use crate::service::Service;

pub(crate) const ALL_TIME: Range<Timestamp> = Timestamp::UNIX_EPOCH..Timestamp::MAX;

impl Service {
    /// Some of a journal's trades, in the order of `ids` and with their notes. Ask for a few hundred at a time.
    pub async fn closed_trades(&self, account: &AccountId, ids: &[TradeId]) -> Result<Vec<ClosedTrade>, StoreError> {
        let mut found = BTreeMap::new();
        let mut orders = Vec::new();
        for id in ids {
            match id {
                TradeId::Order(order) => orders.push(order.clone()),
                TradeId::Position(position) => {
                    let position = self.store.begin().await?.position(account, position).await?;
                    found.extend(position.as_ref().and_then(ClosedTrade::of_position).map(|trade| (id.clone(), trade)));
                }
            }
        }
        for stored in self.store.trades_of(&orders).await?.iter().filter(|stored| stored.order.account == *account) {
            let trade = ClosedTrade::of_order(stored);
            found.insert(trade.id.clone(), trade);
        }

        let mut notes = self.store.notes(account, &Vec::from_iter(ids.iter().map(TradeId::as_str))).await?;
        let mut trades = Vec::from_iter(ids.iter().filter_map(|id| found.remove(id)));
        for trade in &mut trades {
            trade.note = notes.remove(trade.id.as_str());
        }
        Ok(trades)
    }

    /// Of these accounts, the one that closed a trade last, or else the first.
    pub async fn last_to_trade<'a>(&self, accounts: &'a [Account]) -> Result<Option<&'a Account>, StoreError> {
        let mut chosen = accounts.first();
        let mut latest = None;
        for account in accounts {
            let trade = self.store.trades(&account.id, ALL_TIME, 1).await?.pop();
            let position = self.store.closed_positions(&account.id, ALL_TIME, 1).await?.pop();
            let closed_at = trade.map(|trade| trade.closed_at).max(position.and_then(|position| position.closed_at));
            if closed_at > latest {
                latest = closed_at;
                chosen = Some(account);
            }
        }
        Ok(chosen)
    }
}
