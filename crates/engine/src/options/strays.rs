//! Orders of ours that the broker has and our records do not account for: one that arrived after it was given up, or
//! one that was sent after the backup from which the database was restored. Each is known by its client id.

use std::collections::BTreeMap;

use lastword_gate::{
    ids::OrderId,
    options::{Commitments, Contract, Execution, OrderPurpose, SpreadOrder, TicketTerms},
    proposal::Refusal,
};
use lastword_store::{LinkKind, Reading, Trailed};
use lastword_venues::{Lane, TicketReport, in_lane};
use serde::{Deserialize, Serialize};

use super::OptionsDesk;
use crate::venue_call::in_time;

/// What is ours at the broker, and in no position or live order.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CondorStrays {
    /// Contracts, negative if short.
    pub held: BTreeMap<Contract, i64>,
    /// The client ids of orders whose cancel has not gone through yet.
    pub working: Vec<String>,
}

impl Reading for CondorStrays {
    const KIND: &'static str = "condor_strays";
}

impl CondorStrays {
    pub fn notes(&self) -> Vec<String> {
        let still_working = |id| format!("Condor order {id} is ours and is still working, though no longer wanted.");
        self.working.iter().map(still_working).chain(self.note_of_held()).collect()
    }

    pub fn note_of_held(&self) -> Option<String> {
        let legs: Vec<_> = self.held.iter().map(|(contract, held)| format!("{held} {contract}")).collect();
        (!legs.is_empty()).then(|| {
            let legs = legs.join(", ");
            format!("lastword opened {legs}, and has no record of it. No rule or flatten closes it, so adopt it or close it at the broker.")
        })
    }
}

/// What a look at the broker's orders left unsettled.
#[derive(Default)]
pub(super) struct Swept {
    /// The legs opened by fills that no record could take.
    unrecorded: Commitments,
    working: Vec<String>,
}

/// How our records stand to a ticket at the broker.
enum Record {
    /// It is booked, or its order is live and will see to it.
    Accounted,
    /// Its order ended without it.
    Ended(Box<SpreadOrder>),
    Missing,
}

impl OptionsDesk {
    /// The account's strays, as of the last reconciliation.
    pub async fn strays(&self) -> Result<CondorStrays, Refusal> {
        Ok(self.store.reading(self.account.as_str()).await?.unwrap_or_default())
    }

    /// Cancels the strays that are working, and books the fills of those whose order we have.
    pub(super) async fn sweep_strays(&self) -> Result<Swept, Refusal> {
        let mut swept = Swept::default();
        // The broker is read first. An order is stored before it is sent, so a new one is never taken for a stray.
        for (ticket, mut report) in in_time(self.broker.recent_tickets()).await? {
            let Some((id, attempt)) = TicketTerms::origin_of(&ticket.client_id) else { continue };
            if !matches!(report, TicketReport::Working | TicketReport::Ended(Some(_))) {
                continue;
            }
            let order = match self.record_of(&ticket, &id, attempt).await? {
                Record::Accounted => continue,
                Record::Ended(order) => Some(order),
                Record::Missing => None,
            };
            if report == TicketReport::Working {
                let cancelled = in_lane(Lane::Exit, in_time(self.broker.cancel(&ticket, self.now()))).await;
                report = cancelled.unwrap_or(TicketReport::Working);
                tracing::warn!("account {}: order {} should not be working, so it is cancelled", self.account, id);
            }
            match report {
                TicketReport::Working => swept.working.push(ticket.client_id),
                TicketReport::Ended(Some(execution)) => {
                    let is_taken = match order {
                        Some(order) => self.book_late(&order, &ticket, execution).await?,
                        None => false,
                    };
                    if !is_taken {
                        swept.unrecorded.add_legs(ticket.legs);
                    }
                }
                TicketReport::Ended(None) | TicketReport::Rejected(_) | TicketReport::NotFound => {}
            }
        }
        Ok(swept)
    }

    /// Stores which of the contracts that no position claims are ours, and returns the rest.
    pub(super) async fn note_strays(
        &self,
        swept: Swept,
        unclaimed: BTreeMap<Contract, i64>,
    ) -> Result<BTreeMap<Contract, i64>, Refusal> {
        let (held, not_ours) =
            unclaimed.into_iter().partition(|(contract, held)| swept.unrecorded.explains(contract, *held));
        let strays = CondorStrays { held, working: swept.working };
        let known = self.strays().await?;
        if strays == known {
            return Ok(not_ours);
        }
        let has_news = strays.held.keys().any(|contract| !known.held.contains_key(contract));
        if let Some(message) = strays.note_of_held().filter(|_| has_news) {
            let mut tx = self.store.begin().await?;
            tx.trail(&self.account, self.account.as_str(), self.now(), &Trailed::Alerted { message })?;
            tx.commit().await?;
        }
        self.store.put_reading(self.account.as_str(), &strays).await?;
        Ok(not_ours)
    }

    async fn record_of(&self, ticket: &TicketTerms, id: &OrderId, attempt: usize) -> Result<Record, Refusal> {
        let mut tx = self.store.begin().await?;
        let Some(order) = tx.spread_order(&self.account, id).await? else {
            // It holds SQLite's only connection.
            drop(tx);
            let is_another_accounts = self.store.account_of_link(id.as_str()).await?.is_some();
            return Ok(if is_another_accounts { Record::Accounted } else { Record::Missing });
        };
        let is_accounted = order.is_live()
            || order.has_booked(attempt)
            || tx.spread_order(&self.account, &OrderId::new(&ticket.client_id)).await?.is_some();
        Ok(if is_accounted { Record::Accounted } else { Record::Ended(order.into()) })
    }

    /// Books the fill of an order that had been given up. Returns false if its position has changed so that the fill no
    /// longer fits it.
    async fn book_late(
        &self,
        order: &SpreadOrder,
        ticket: &TicketTerms,
        execution: Execution,
    ) -> Result<bool, Refusal> {
        let late = order.filled_late(ticket, execution, self.now());
        let mut locked = self.store.lock_account(&self.account).await?;
        if locked.tx.spread_order(&self.account, &late.id).await?.is_some() {
            return Ok(true);
        }
        let mut position = None;
        if !matches!(late.purpose, OrderPurpose::Entry(_)) {
            let Some(held) = locked.tx.position(&self.account, &late.position).await? else { return Ok(false) };
            if held.is_busy() {
                // The next sweep books it, once the order that is working has ended.
                return Ok(true);
            }
            position = held.before_late_fill(&late);
            if position.is_none() {
                return Ok(false);
            }
        }
        locked.tx.link(&self.account, LinkKind::Order, late.id.as_str(), Some(order.id.as_str())).await?;
        locked.save_order(&late).await?;
        let message = format!("Order {} filled at the broker after it had been given up, and is booked now.", order.id);
        locked.tx.trail(&self.account, late.id.as_str(), self.now(), &Trailed::Alerted { message })?;
        self.book_ended(&mut locked, &late, position).await?;
        locked.tx.commit().await?;
        Ok(true)
    }
}
