//! One account on the desk. [`AccountState::decide`] takes an [`Input`], and returns what to change and what to record.
//!
//! The service reads the state under the account's lock, and stores each [`Decision`] before it sends anything. Replay
//! keeps the state in memory, and gives each decision to [`AccountState::apply`].

mod advice;
mod agent;
mod entries;
mod exits;
mod input;
mod losses;
mod requests;
mod sources;

use jiff::Timestamp;
use lastword_gate::{
    account::{DayStart, Instrument, Limits, Quote},
    ids::{AccountId, EvaluationId, OrderId, ProposalId},
    proposal::{Approver, Autonomy, ProposalStatus, Refusal, RefusalCode, approval_required},
    protections::TradeResult,
    risk::ApprovedOrder,
    units::Money,
    wrapper::clipped,
};
use lastword_market::{Calendar, Timeframe};

pub use self::{
    agent::AskedChange,
    input::{Input, Offer, VenueFacts},
    requests::Progress,
};
use crate::{Event, Happened, LiveOrder, PendingProposal};

/// All that the desk decides by, of one account.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AccountState {
    pub id: AccountId,
    pub limits: Limits,
    pub autonomy: Autonomy,
    /// The reason, if it is halted.
    pub halt: Option<String>,
    /// Of the latest day on which its equity was read.
    pub day: Option<DayStart>,
    /// Its closed trades, in any order, at least as far back as [`Limits::looks_back_to`].
    pub results: Vec<TradeResult>,
    /// Only trades that closed after this count toward its losing streak and its drawdown.
    pub losses_counted_from: Timestamp,
    /// The live orders, oldest first.
    pub orders: Vec<LiveOrder>,
    /// An order that has ended, and that the input would place again. See [`Input::order_to_place`].
    pub ended_order: Option<OrderId>,
    pub proposals: Vec<PendingProposal>,
}

/// A change to an account.
#[derive(Debug, PartialEq, Eq)]
pub enum Decision {
    BeginDay(DayStart),
    /// Until its owner resumes.
    Halt {
        reason: String,
        at: Timestamp,
    },
    /// Store this order, and only then send it, once.
    Enter(ApprovedOrder, Box<LiveOrder>),
    /// This order has new wishes, for its next pass to pursue.
    Wish(Box<LiveOrder>),
    Propose(PendingProposal),
    /// A yes has become this order, or a change to it.
    ConfirmProposal(ProposalId, OrderId, Approver),
    EndProposal(ProposalId, ProposalStatus),
}

/// Decisions and their audit records. They are stored together or not at all.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    pub decisions: Vec<Decision>,
    pub events: Vec<Event>,
}

impl Outcome {
    pub fn is_empty(&self) -> bool {
        self.decisions.is_empty() && self.events.is_empty()
    }
}

/// One input on its way through the rules.
struct Deciding<'a> {
    account: &'a AccountState,
    now: Timestamp,
    outcome: Outcome,
}

impl AccountState {
    /// Only what a person or an agent asked for can be refused. Any other no is an audit record.
    pub fn decide(&self, input: Input, now: Timestamp) -> Result<Outcome, Refusal> {
        let mut deciding = Deciding { account: self, now, outcome: Outcome::default() };
        match input {
            Input::Offer(offer, venue) => deciding.consider_offer(offer, venue),
            Input::ProposeEntry { offer, venue, ttl } => deciding.propose_entry(offer, venue, ttl)?,
            Input::ProposeChange { asked, ttl } => deciding.propose_change(asked, ttl)?,
            Input::ApproveEntry { proposal, venue, by, .. } => deciding.approve_entry(proposal, venue, by)?,
            Input::ApproveChange { proposal, facts, by } => deciding.approve_change(proposal, facts, by)?,
            Input::Market(update) => {
                deciding.withdraw_spent_entries(update);
                deciding.apply_exit_rules(update);
            }
            Input::Equity(equity) => {
                let day = deciding.begin_day(equity);
                deciding.review_losses(Some(day));
            }
            Input::ReviewLosses => deciding.review_losses(self.start_of_today(now)),
            Input::ReviewHolds => deciding.close_overdue_positions(),
            Input::Advice(order, advice) => deciding.take_advice(order, advice),
            Input::Price(order, market) => deciding.take_price(order, market),
            Input::ApproveAdvice(proposal, market, by) => deciding.approve_advice(proposal, market, by)?,
            Input::Request(order, request, facts) => deciding.take_request(order, request, facts)?,
            Input::MakeWay(request) => deciding.make_way_for(request),
            Input::End(order, reason) => deciding.end_order(order, reason)?,
            Input::Adjust(order, adjustment) => deciding.adjust(order, adjustment)?,
        }
        Ok(deciding.outcome)
    }

    /// Makes the change that storing the decision makes.
    pub fn apply(&mut self, decision: &Decision) {
        match decision {
            Decision::BeginDay(day) => {
                self.day = Some(*day);
                let earliest = self.limits.looks_back_to(day.midnight, self.losses_counted_from);
                self.results.retain(|result| result.closed_at >= earliest);
            }
            Decision::Halt { reason, .. } => self.halt = Some(reason.clone()),
            Decision::Enter(_, live) => {
                self.orders.push(LiveOrder::clone(live));
                self.orders.sort_by_key(LiveOrder::age);
            }
            Decision::Wish(live) => self.update_order(live),
            Decision::Propose(proposal) => self.proposals.push(proposal.clone()),
            Decision::ConfirmProposal(id, ..) | Decision::EndProposal(id, _) => {
                self.proposals.retain(|proposal| proposal.id != *id);
            }
        }
    }

    /// Takes in one of its orders as it now stands.
    pub fn update_order(&mut self, changed: &LiveOrder) {
        let Some(place) = self.orders.iter().position(|live| live.order.id == changed.order.id) else { return };
        if changed.state.life.is_live() {
            self.orders[place].clone_from(changed);
        } else {
            self.orders.remove(place);
            self.results.extend(changed.state.life.trade().map(TradeResult::of));
        }
    }

    /// `None` until the day's first [`Input::Equity`] or risk check.
    fn start_of_today(&self, now: Timestamp) -> Option<DayStart> {
        self.day.filter(|day| day.midnight == midnight_before(now))
    }

    fn realised_today(&self, now: Timestamp) -> Money {
        let midnight = midnight_before(now);
        self.results.iter().filter(|result| result.closed_at >= midnight).map(|result| result.pnl).sum()
    }

    fn order(&self, id: &OrderId) -> Option<&LiveOrder> {
        self.orders.iter().find(|live| live.order.id == *id)
    }

    /// A proposal that is still open, if the account takes this approver's yes.
    fn proposal_to_approve(&self, id: &ProposalId, by: Approver, now: Timestamp) -> Result<&PendingProposal, Refusal> {
        let open = self.proposals.iter().find(|proposal| proposal.id == *id && now < proposal.expires_at);
        let open = open.ok_or_else(|| not_pending(id))?;
        if self.autonomy.accepts(by) { Ok(open) } else { Err(approval_required(id, None)) }
    }
}

impl Deciding<'_> {
    /// One price settles one of the things that wait for it. See [`LiveOrder::prices_needed`].
    fn take_price(&mut self, id: &OrderId, market: (Instrument, Quote)) {
        let Some(live) = self.account.order(id) else { return };
        match live.due_exits(self.now) {
            Some(due) => self.judge_due_exits(live, due, market),
            None => self.judge_queued_advice(id, market),
        }
    }

    fn decide(&mut self, decision: Decision) {
        self.outcome.decisions.push(decision);
    }

    fn confirm(&mut self, proposal: &PendingProposal, order: &OrderId, by: Approver) {
        self.decide(Decision::ConfirmProposal(proposal.id.clone(), order.clone(), by));
        self.record(proposal.evaluation(), proposal.confirmation(by));
    }

    fn record(&mut self, evaluation: &EvaluationId, what: Happened) {
        let account = Some(self.account.id.clone());
        self.outcome.events.push(Event { evaluation: evaluation.clone(), at: self.now, account, what });
    }
}

/// The start of the UTC day, which is what daily limits and budgets go by.
pub fn midnight_before(now: Timestamp) -> Timestamp {
    Calendar::Utc.period(Timeframe::D1, now).start
}

pub fn no_position(id: &OrderId) -> Refusal {
    let cause = format!("order {} has no open position", clipped(id.as_str(), 60));
    RefusalCode::PositionNotFound.because(cause, "Look at the positions again.")
}

fn not_pending(id: &ProposalId) -> Refusal {
    RefusalCode::ProposalNotFound.because(format!("proposal {id} is not pending"), "Look at the proposals again.")
}
