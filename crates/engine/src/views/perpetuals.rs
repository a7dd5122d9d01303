//! One account on the perpetuals desk, at the size of a chat: everything live, and only the latest of the rest.

use jiff::Timestamp;
use lastword_gate::{
    account::Balance,
    ids::{EvaluationId, OrderId, ProposalId},
    proposal::Refusal,
    units::Money,
    venue::Holding,
};
use lastword_perps::{Event, LiveOrder, account::midnight_before};
use lastword_store::{Account, StoreError, Viewer};

use super::ShownOrder;
use crate::{service::Service, venue_call::in_time};

const ENDED_SHOWN: u32 = 10;

pub struct PerpetualsOverview {
    pub account: Account,
    /// Or else why the venue did not give it.
    pub balance: Result<Balance, String>,
    pub open_positions: usize,
    pub working_entries: usize,
    pub realised_today: Money,
}

impl Service {
    /// It asks the account's venue.
    pub async fn perpetuals_overview(&self, account: &Account) -> Result<PerpetualsOverview, StoreError> {
        let balance = match self.trader(account) {
            Ok(trader) => in_time(trader.broker.balance()).await.map_err(|error| error.to_string()),
            Err(refusal) => Err(refusal.cause),
        };
        let orders = self.store.live_orders(&account.id).await?;
        Ok(PerpetualsOverview {
            account: self.store.account(&account.id).await?,
            balance,
            open_positions: orders.iter().filter(|live| live.is_open()).count(),
            working_entries: orders.iter().filter(|live| live.is_entering()).count(),
            realised_today: self.store.realised_since(&account.id, midnight_before(self.now())).await?,
        })
    }

    /// Asks the account's venue for the positions there that we did not open.
    pub async fn foreign_positions(&self, account: &Account) -> Result<Vec<Holding>, Refusal> {
        let trader = self.trader(account)?;
        // Ours are read before and after, so that one which opens or closes meanwhile is not taken for the owner's.
        let mut ours = self.store.live_orders(&account.id).await?;
        let mut held = in_time(trader.broker.holdings()).await?;
        ours.extend(self.store.live_orders(&account.id).await?);
        held.retain(|holding| holding.is_none_of(ours.iter().map(|live| &live.order.symbol)));
        Ok(held)
    }

    /// Every live order, and then the latest that have ended.
    pub async fn recent_orders(&self, account: &Account) -> Result<Vec<ShownOrder>, StoreError> {
        let mut orders = self.orders_in_play(account).await?;
        let latest = self.store.latest_orders(&account.id, ENDED_SHOWN + orders.len() as u32).await?;
        let ended = latest.into_iter().filter(|order| !is_among(&orders, &order.order.id));
        let ended = Vec::from_iter(ended.take(ENDED_SHOWN as usize));
        orders.extend(ended.into_iter().map(|live| ShownOrder { live, last_price: None }));
        Ok(orders)
    }

    /// Every live order that has filled, and then the latest that have closed.
    pub async fn recent_positions(&self, account: &Account) -> Result<Vec<ShownOrder>, StoreError> {
        let mut positions = self.orders_in_play(account).await?;
        positions.retain(|shown| shown.live.state.life.fill().is_some());
        for trade in self.store.trades(&account.id, Timestamp::UNIX_EPOCH..Timestamp::MAX, ENDED_SHOWN).await? {
            let id = OrderId::of_entry(&trade.evaluation_id, &account.id);
            if !is_among(&positions, &id) {
                positions.extend(self.shown_order(account, &id).await?);
            }
        }
        Ok(positions)
    }

    /// One order of this account, ended or not.
    pub async fn shown_order(&self, account: &Account, id: &OrderId) -> Result<Option<ShownOrder>, StoreError> {
        match self.own_order(account, id).await? {
            Some(live) => Ok(Some(self.with_price(account, live).await?)),
            None => Ok(None),
        }
    }

    /// The story of the trade that `id` is the setup, a proposal or the order of, oldest first. It is empty unless this
    /// account had a part in it, and tells of no other account.
    pub async fn story_of(&self, account: &Account, id: &str) -> Result<Vec<Event>, StoreError> {
        let proposal = self.store.proposal(&account.id, &ProposalId::new(id)).await?;
        let of_proposal = proposal.and_then(|proposal| proposal.payload.setup().cloned());
        let of_order = self.own_order(account, &OrderId::new(id)).await?.map(|live| live.order.evaluation);
        let evaluation = of_proposal.or(of_order).unwrap_or_else(|| EvaluationId::new(id));
        // The options desk keeps its records in the same log, under ids of its own.
        if !self
            .store
            .evaluations_starting(evaluation.as_str(), &Viewer::Machine)
            .await?
            .iter()
            .any(|row| row.id == evaluation)
        {
            return Ok(Vec::new());
        }
        let mut events = self.store.events(&evaluation).await?;
        events.retain(|event| event.account.as_ref().is_none_or(|whose| *whose == account.id));
        let had_a_part = events.iter().any(|event| event.account.is_some());
        Ok(if had_a_part { events } else { Vec::new() })
    }

    async fn own_order(&self, account: &Account, id: &OrderId) -> Result<Option<LiveOrder>, StoreError> {
        Ok(self.store.order(id).await?.filter(|live| live.order.account == account.id))
    }
}

fn is_among(orders: &[ShownOrder], id: &OrderId) -> bool {
    orders.iter().any(|shown| shown.live.order.id == *id)
}
