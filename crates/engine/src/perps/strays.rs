//! Entries of ours that rest at the venue although our records say otherwise: after a restore, or a very late arrival.

use lastword_gate::{
    ids::{OrderId, Symbol},
    proposal::Refusal,
};
use lastword_perps::{
    Event, LiveOrder,
    position::{Change, Life},
};
use lastword_store::{Actor, Control};
use lastword_venues::{Holding, Lane, in_lane};

use super::Trader;
use crate::venue_call::in_time;

/// An entry can be late by minutes, and never by this many later orders.
const ORDERS_TO_RECALL: u32 = 20;

/// An entry with a client id of ours that the database has no record of. Nothing would manage its position.
pub struct Stray {
    pub symbol: Symbol,
    pub id: OrderId,
    /// Why it is still there, if it is.
    pub failure: Option<String>,
}

impl std::fmt::Display for Stray {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} entry {}, which this database has no record of, ", self.symbol, self.id)?;
        match &self.failure {
            None => f.write_str("was cancelled"),
            Some(cause) => write!(f, "could not be cancelled: {cause}"),
        }
    }
}

impl Trader {
    /// Cancels the entries that we have no record of, and takes back those that we had given up.
    pub async fn sweep_strays(&self, events: &mut Vec<Event>) -> Result<Vec<Stray>, Refusal> {
        let mut strays = Vec::new();
        // The venue is read first. Every order is stored before it is sent, so a new one cannot be taken for a stray.
        for (symbol, id) in in_time(self.broker.resting_entries()).await? {
            let life = self.store.order(&id).await?.map(|live| live.state.life);
            if life == Some(Life::Rejected) {
                self.take_back(&id, events).await?;
            } else if !life.as_ref().is_some_and(Life::is_live) {
                let cancelled = in_lane(Lane::Exit, in_time(self.broker.cancel(&symbol, &id))).await;
                // One that we know to have ended is most likely only slow to leave the list, so it is not reported.
                if life.is_none() {
                    strays.push(Stray { symbol, id, failure: cancelled.err().map(|error| error.to_string()) });
                }
            }
        }
        if strays.is_empty() {
            return Ok(strays);
        }

        let still_resting = in_time(self.broker.resting_entries()).await?;
        for stray in &mut strays {
            if still_resting.iter().any(|(_, id)| *id == stray.id) {
                stray.failure.get_or_insert_with(|| "the venue still lists it".into());
            } else {
                stray.failure = None;
                let cancelled = Control::StrayEntryCancelled { order: stray.id.clone(), symbol: stray.symbol.clone() };
                let mut tx = self.store.begin().await?;
                tx.control(&Actor { user: None, at: self.clock.now() }, Some(&self.id), cancelled)?;
                tx.commit().await?;
            }
        }
        Ok(strays)
    }

    /// A position that seems not to be ours can be the fill of an entry that arrived after we had given it up.
    pub(super) async fn recall_late_fills(&self, foreign: &[Holding], events: &mut Vec<Event>) -> Result<(), Refusal> {
        if foreign.is_empty() {
            return Ok(());
        }
        for LiveOrder { order, state, .. } in self.store.latest_orders(&self.id, ORDERS_TO_RECALL).await? {
            let is_candidate = state.life == Life::Rejected && foreign.iter().any(|held| held.symbol == order.symbol);
            if is_candidate {
                let report = in_time(self.broker.look_up(&order.symbol, &order.id)).await?;
                if report.is_some_and(|report| report.fill.is_some()) {
                    self.take_back(&order.id, events).await?;
                }
            }
        }
        Ok(())
    }

    async fn take_back(&self, id: &OrderId, events: &mut Vec<Event>) -> Result<(), Refusal> {
        let take_back = |life: &mut Life| {
            let was_given_up = *life == Life::Rejected;
            *life = Life::taken_back();
            was_given_up.then_some(Change::Placed)
        };
        self.amend(id, take_back, events).await?;
        self.has_work.notify_one();
        Ok(())
    }
}
