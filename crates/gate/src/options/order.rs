//! A multi-leg order. It walks from mid to its limit as a series of tickets, only one of which is ever at the broker.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use uuid::{Uuid, Version};

use super::{ApprovedSpread, Condor, Contract, NetCredit, Usd, new_york_date, walk::MAX_PRICES};
use crate::ids::{OrderId, PositionId, ProposalId, Symbol};

crate::named_by_serde!(Action, SpreadStatus);

/// How long after its approval an order may still send a price. It is time for both halves of a roll, and a lost reply.
pub const APPROVAL_LIFE: SignedDuration = SignedDuration::from_mins(10);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    BuyToOpen,
    SellToOpen,
    BuyToClose,
    SellToClose,
}

impl Action {
    pub fn is_buy(self) -> bool {
        matches!(self, Action::BuyToOpen | Action::BuyToClose)
    }

    pub fn opens(self) -> bool {
        matches!(self, Action::BuyToOpen | Action::SellToOpen)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OptionLeg {
    pub symbol: Contract,
    pub action: Action,
}

/// What a fill does to the position.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OrderPurpose {
    Entry(Condor),
    Exit,
    SpreadRoll(Condor),
    /// The first half of a full roll, with what the second is to open.
    RollClose {
        then_open: Condor,
        credit: NetCredit,
    },
    RollOpen(Condor),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SpreadStatus {
    /// Stored, and not yet sent.
    Pending,
    Working,
    Filled,
    /// Ended with some or all of it unfilled.
    Cancelled,
    Rejected,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Execution {
    pub qty: u32,
    pub net_credit: NetCredit,
    pub fees: Usd,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempt {
    pub sent_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    pub execution: Option<Execution>,
    /// When the broker first had no record of it.
    pub missing_since: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SpreadOrder {
    pub id: OrderId,
    pub proposal: ProposalId,
    pub position: PositionId,
    pub ticker: Symbol,
    pub purpose: OrderPurpose,
    pub legs: Vec<OptionLeg>,
    pub qty: u32,
    /// From mid to the limit, which is the last.
    pub prices: Vec<NetCredit>,
    /// Of the position, if this fills at its limit.
    pub max_loss: Usd,
    pub created_at: Timestamp,
    pub status: SpreadStatus,
    pub attempts: Vec<Attempt>,
    /// Why it did not fill in full.
    pub note: Option<String>,
    /// An exit at a price that was named. It stays at its limit for the rest of its day.
    #[serde(default)]
    pub rests: bool,
    /// Someone has asked to cancel it.
    #[serde(default)]
    pub is_withdrawn: bool,
}

/// One attempt, as the broker sees it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TicketTerms {
    pub client_id: String,
    pub ticker: Symbol,
    pub legs: Vec<OptionLeg>,
    pub qty: u32,
    pub limit: NetCredit,
    /// It is good for that day only.
    pub sent_at: Timestamp,
}

impl TicketTerms {
    /// The order and the attempt, counted from 1, that a client id names. `None` if the id is not of our making.
    pub fn origin_of(client_id: &str) -> Option<(OrderId, usize)> {
        let (order, attempt) = client_id.rsplit_once('-')?;
        let uuid = Uuid::try_parse(order).ok()?;
        let is_derived = uuid.get_version() == Some(Version::Sha1) && uuid.to_string() == order;
        let attempt = attempt.parse().ok().filter(|attempt| (1..=MAX_PRICES).contains(attempt))?;
        is_derived.then(|| (OrderId::new(order), attempt))
    }
}

/// The authority to send one attempt, once. Only [`SpreadOrder::start_attempt`] makes one.
#[derive(Debug, PartialEq, Eq)]
pub struct Ticket(TicketTerms);

impl Ticket {
    pub fn terms(&self) -> &TicketTerms {
        &self.0
    }
}

impl SpreadOrder {
    pub fn new(approved: ApprovedSpread, proposal: &ProposalId, position: PositionId, now: Timestamp) -> SpreadOrder {
        let ApprovedSpread { ticker, purpose, legs, qty, prices, max_loss, rests } = approved;
        let id = OrderId::of_proposal(proposal, if matches!(purpose, OrderPurpose::RollOpen(_)) { 2 } else { 1 });
        SpreadOrder {
            id,
            proposal: proposal.clone(),
            position,
            ticker,
            purpose,
            legs,
            qty,
            prices,
            max_loss,
            created_at: now,
            status: SpreadStatus::Pending,
            attempts: Vec::new(),
            note: None,
            rests,
            is_withdrawn: false,
        }
    }

    /// A fill that came after this order had ended, as a filled order of its own. Its id is the ticket's.
    pub fn filled_late(&self, ticket: &TicketTerms, execution: Execution, now: Timestamp) -> SpreadOrder {
        let id = OrderId::new(&ticket.client_id);
        // The roll that either half belonged to is over, so each stands alone.
        let purpose = match self.purpose.clone() {
            OrderPurpose::RollClose { .. } => OrderPurpose::Exit,
            OrderPurpose::RollOpen(condor) => OrderPurpose::Entry(condor),
            purpose => purpose,
        };
        let opens_a_position = matches!(purpose, OrderPurpose::Entry(_));
        SpreadOrder {
            position: if opens_a_position { PositionId::opened_by(&id) } else { self.position.clone() },
            id,
            purpose,
            qty: execution.qty,
            prices: vec![ticket.limit],
            max_loss: self.max_loss.share(execution.qty, self.qty),
            created_at: now,
            status: SpreadStatus::Filled,
            attempts: vec![Attempt {
                sent_at: now,
                ended_at: Some(now),
                execution: Some(execution),
                missing_since: None,
            }],
            note: None,
            ..self.clone()
        }
    }

    /// Whether the fill of that attempt, counted from 1, has been booked.
    pub fn has_booked(&self, attempt: usize) -> bool {
        self.attempts.get(attempt.wrapping_sub(1)).is_some_and(|attempt| attempt.execution.is_some())
    }

    pub fn approval_has_expired(&self, now: Timestamp) -> bool {
        if self.rests {
            new_york_date(now) > new_york_date(self.created_at)
        } else {
            now.duration_since(self.created_at) > APPROVAL_LIFE
        }
    }

    /// It has reached its named price, and waits there.
    pub fn is_resting(&self) -> bool {
        self.rests && self.is_live() && self.is_at_limit()
    }

    pub fn is_live(&self) -> bool {
        matches!(self.status, SpreadStatus::Pending | SpreadStatus::Working)
    }

    pub fn limit(&self) -> NetCredit {
        self.prices.last().copied().unwrap_or_default()
    }

    /// Whether it takes on risk, or is half of a roll that will. Only an exit does not.
    pub fn adds_risk(&self) -> bool {
        self.purpose != OrderPurpose::Exit
    }

    pub fn executions(&self) -> impl Iterator<Item = Execution> {
        self.attempts.iter().filter_map(|attempt| attempt.execution)
    }

    pub fn filled_qty(&self) -> u32 {
        self.executions().map(|execution| execution.qty).sum()
    }

    /// The attempt that may be at the broker now.
    pub fn in_flight(&self) -> Option<TicketTerms> {
        let attempt = self.attempts.last().filter(|attempt| attempt.ended_at.is_none())?;
        Some(TicketTerms {
            client_id: format!("{}-{}", self.id, self.attempts.len()),
            ticker: self.ticker.clone(),
            legs: self.legs.clone(),
            qty: self.qty.saturating_sub(self.filled_qty()),
            limit: *self.prices.get(self.attempts.len() - 1)?,
            sent_at: attempt.sent_at,
        })
    }

    pub fn missing_since(&self) -> Option<Timestamp> {
        self.attempts.last()?.missing_since
    }

    pub fn set_missing_since(&mut self, since: Option<Timestamp>) {
        if let Some(attempt) = self.attempts.last_mut() {
            attempt.missing_since = since;
        }
    }

    pub fn is_at_limit(&self) -> bool {
        self.attempts.len() >= self.prices.len()
    }

    /// The next price, for whatever is unfilled. There is none until the attempt before it has ended.
    pub fn start_attempt(&mut self, now: Timestamp) -> Option<Ticket> {
        if !self.is_live() || self.in_flight().is_some() || self.is_at_limit() {
            return None;
        }
        self.status = SpreadStatus::Working;
        self.attempts.push(Attempt { sent_at: now, ended_at: None, execution: None, missing_since: None });
        self.in_flight().map(Ticket)
    }

    pub fn end_attempt(&mut self, execution: Option<Execution>, now: Timestamp) {
        if let Some(attempt) = self.attempts.last_mut().filter(|attempt| attempt.ended_at.is_none()) {
            attempt.ended_at = Some(now);
            attempt.execution = execution;
        }
        if self.filled_qty() >= self.qty {
            self.status = SpreadStatus::Filled;
        } else if self.is_at_limit() {
            let unfilled = self.qty - self.filled_qty();
            self.give_up(
                SpreadStatus::Cancelled,
                format!("{unfilled} of {} did not fill at a net credit of {}", self.qty, self.limit()),
            );
        }
    }

    pub fn give_up(&mut self, status: SpreadStatus, why: String) {
        self.status = status;
        self.note = Some(why);
    }
}
