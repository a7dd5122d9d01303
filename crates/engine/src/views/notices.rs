//! Endings that an owner did not ask for, and may not have seen. Each stands until it is dismissed.

use jiff::Timestamp;
use lastword_gate::{
    ids::{OrderId, ProposalId},
    options::{SpreadOrder, SpreadStatus},
    order::{CancelReason, ExitReason},
    proposal::Approver,
};
use lastword_options::{ClosedBy, Position};
use lastword_perps::{Happened, LiveOrder, position::Life};
use lastword_store::{Account, Payload, StoreError};

use crate::{journal::ALL_TIME, service::Service};

/// How many of each desk's latest orders are looked at.
const ORDERS_LOOKED_AT: u32 = 30;

pub struct Notice {
    /// The id of the order or the position that it is about.
    pub subject: String,
    /// By the account's clock.
    pub at: Timestamp,
    pub ending: Ending,
}

pub enum Ending {
    /// A position that one of the account's rules, or the venue, closed.
    Closed(Box<LiveOrder>),
    /// An entry that the venue rejected, or that had its owner's yes and then never filled. `cause` is its last record.
    Unfilled { order: Box<LiveOrder>, cause: Box<Happened> },
    /// An entry or a roll on the options desk that did not fill in full.
    SpreadUnfilled(Box<SpreadOrder>),
    /// An exit on the options desk that a standing rule ordered, and that filled.
    ClosedByRule { order: Box<SpreadOrder>, rule: String },
    /// A position on the options desk that expired, or whose legs went at the broker.
    Lapsed(Box<Position>),
}

/// An order or a position that is worth a notice, unless a closer look shows that its owner chose its end.
enum Candidate {
    Closed(LiveOrder),
    Unfilled(LiveOrder),
    Spread(SpreadOrder),
    Lapsed(Box<Position>),
}

impl Service {
    /// An account's notices, newest first.
    pub async fn notices(&self, account: &Account) -> Result<Vec<Notice>, StoreError> {
        let candidates = self.candidates(account).await?;
        let subjects = Vec::from_iter(candidates.iter().map(Candidate::id));
        let dismissed = self.store.dismissed(&account.id, &subjects).await?;
        let mut notices = Vec::new();
        for candidate in candidates.into_iter().filter(|candidate| !dismissed.contains(candidate.id())) {
            notices.extend(match candidate {
                Candidate::Closed(live) => of_closed(live),
                Candidate::Unfilled(live) => self.of_unfilled(live).await?,
                Candidate::Spread(order) => self.of_spread(account, order).await?,
                Candidate::Lapsed(position) => of_lapsed(position),
            });
        }
        notices.sort_by_key(|notice| std::cmp::Reverse(notice.at));
        Ok(notices)
    }

    /// Dismisses those of an account's notices that are about these subjects, and says how many that was.
    pub async fn dismiss(&self, account: &Account, subjects: &[&str]) -> Result<usize, StoreError> {
        let mut notices = self.notices(account).await?;
        notices.retain(|notice| subjects.contains(&notice.subject.as_str()));
        for notice in &notices {
            self.store.dismiss(&account.id, notice.subject.as_str()).await?;
        }
        Ok(notices.len())
    }

    async fn candidates(&self, account: &Account) -> Result<Vec<Candidate>, StoreError> {
        let mut candidates = Vec::new();
        for trade in self.store.trades(&account.id, ALL_TIME, ORDERS_LOOKED_AT).await? {
            if was_unasked_for(trade.exit_reason) {
                let order = self.store.order(&OrderId::of_entry(&trade.evaluation_id, &account.id)).await?;
                candidates.extend(order.map(Candidate::Closed));
            }
        }
        for live in self.store.latest_orders(&account.id, ORDERS_LOOKED_AT).await? {
            if matches!(live.state.life, Life::Cancelled | Life::Rejected) {
                candidates.push(Candidate::Unfilled(live));
            }
        }
        for order in self.condor_orders(account, ORDERS_LOOKED_AT).await? {
            // An exit that has not filled is tried again, and its position says so.
            let is_news = if order.adds_risk() { order.status != SpreadStatus::Filled } else { order.filled_qty() > 0 };
            if is_news && !order.is_live() {
                candidates.push(Candidate::Spread(order));
            }
        }
        for position in self.store.closed_positions(&account.id, ALL_TIME, ORDERS_LOOKED_AT).await? {
            if matches!(position.closed_by, Some(ClosedBy::Expiry | ClosedBy::Broker)) {
                candidates.push(Candidate::Lapsed(position.into()));
            }
        }
        Ok(candidates)
    }

    async fn of_unfilled(&self, live: LiveOrder) -> Result<Option<Notice>, StoreError> {
        let proposal = self.store.any_proposal(&ProposalId::of_entry(&live.order.id)).await?;
        let was_approved = proposal.is_some_and(|proposal| proposal.answered_by == Some(Approver::Owner));
        if !was_approved && live.state.life != Life::Rejected {
            return Ok(None);
        }
        let Some(ending) = self.ending_of_entry(&live).await? else { return Ok(None) };
        if matches!(ending.what, Happened::OrderCancelled { reason: CancelReason::Requested, .. }) {
            return Ok(None);
        }
        let subject = live.order.id.to_string();
        Ok(Some(Notice {
            subject,
            at: ending.at,
            ending: Ending::Unfilled { order: live.into(), cause: ending.what.into() },
        }))
    }

    async fn of_spread(&self, account: &Account, order: SpreadOrder) -> Result<Option<Notice>, StoreError> {
        let subject = order.id.to_string();
        let at = order.attempts.last().and_then(|attempt| attempt.ended_at).unwrap_or(order.created_at);
        if order.adds_risk() {
            return Ok(Some(Notice { subject, at, ending: Ending::SpreadUnfilled(order.into()) }));
        }
        let proposal = self.store.proposal(&account.id, &order.proposal).await?;
        let by_a_rule = proposal.filter(|proposal| proposal.answered_by == Some(Approver::StandingRule));
        let Some(Payload::Condor(details)) = by_a_rule.map(|proposal| proposal.payload) else { return Ok(None) };
        let rule = details.reason.unwrap_or_else(|| "standing rule".into());
        Ok(Some(Notice { subject, at, ending: Ending::ClosedByRule { order: order.into(), rule } }))
    }
}

impl Candidate {
    fn id(&self) -> &str {
        match self {
            Candidate::Closed(live) | Candidate::Unfilled(live) => live.order.id.as_str(),
            Candidate::Spread(order) => order.id.as_str(),
            Candidate::Lapsed(position) => position.id.as_str(),
        }
    }
}

/// The stop and the target that a trade was entered with are no surprise, and nor is a close by hand.
fn was_unasked_for(reason: ExitReason) -> bool {
    use ExitReason::*;
    matches!(reason, BreakEven | TrailingStop | MaxHold | Unprotected | Liquidation | ByVenue)
}

fn of_closed(live: LiveOrder) -> Option<Notice> {
    let at = live.state.life.trade()?.closed_at;
    Some(Notice { subject: live.order.id.to_string(), at, ending: Ending::Closed(live.into()) })
}

fn of_lapsed(position: Box<Position>) -> Option<Notice> {
    Some(Notice { subject: position.id.to_string(), at: position.closed_at?, ending: Ending::Lapsed(position) })
}
