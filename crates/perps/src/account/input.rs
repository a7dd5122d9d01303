//! What can happen to an account.

use jiff::{SignedDuration, Timestamp};
use lastword_gate::{
    account::{Balance, Instrument, Quote},
    costs::Costs,
    ids::{AccountId, EvaluationId, OrderId, ProposalId},
    manage::{Adjustment, PositionRequest, SymbolFacts},
    plan::ResolvedPlan,
    proposal::Approver,
    units::Money,
    venue::Holding,
};
use lastword_market::{outside::SignalRequest, signal::Signal};

use super::AskedChange;
use crate::{
    EntryOrigin, MarketUpdate,
    position::{CloseReason, PendingAdvice},
};

/// Something for [`AccountState::decide`](super::AccountState::decide). It carries whatever was read from the venue.
#[derive(Clone, Copy)]
pub enum Input<'a> {
    /// A signal has passed the gate.
    Offer(&'a Offer, &'a VenueFacts),
    /// An agent's signal has passed the gate. Its proposal is to last for at least `ttl`.
    ProposeEntry { offer: &'a Offer, venue: &'a VenueFacts, ttl: SignedDuration },
    /// An agent's change to an order.
    ProposeChange { asked: &'a AskedChange, ttl: SignedDuration },
    /// A yes to an entry, which would become `order`.
    ApproveEntry { proposal: &'a ProposalId, order: &'a OrderId, venue: &'a VenueFacts, by: Approver },
    /// A yes to an agent's change.
    ApproveChange { proposal: &'a ProposalId, facts: SymbolFacts, by: Approver },
    /// A candle has closed, or time has passed, so waiting entries may be spent, and exit rules due.
    Market(MarketUpdate<'a>),
    /// The account's equity. The first of each day is what the daily loss limit is a share of.
    Equity(Money),
    /// A trade may have closed, and reached a limit on losses.
    ReviewLosses,
    /// Time has passed, and a position may have been held for too long.
    ReviewHolds,
    /// The Sentinel's advice for a position.
    Advice(&'a OrderId, &'a PendingAdvice),
    /// The venue's terms and price for a position whose advice or exit rules were waiting for them.
    Price(&'a OrderId, (Instrument, Quote)),
    /// A yes to advice. Only an exit can do without the venue's terms and price.
    ApproveAdvice(&'a ProposalId, Option<(Instrument, Quote)>, Approver),
    /// The owner's own change to an order, with what its venue says.
    Request(&'a OrderId, PositionRequest, SymbolFacts),
    /// An outside signal has come, and ends whatever its source holds on another side.
    MakeWay(&'a SignalRequest),
    /// Ends an order, whether or not it has filled, for this reason.
    End(&'a OrderId, CloseReason),
    /// A change to an order that has been checked already.
    Adjust(&'a OrderId, Adjustment),
}

impl Input<'_> {
    /// The id of the entry that this could lead to.
    pub fn order_to_place(&self, account: &AccountId) -> Option<OrderId> {
        match self {
            Input::Offer(offer, _) => Some(OrderId::of_entry(&offer.evaluation, account)),
            Input::ApproveEntry { order, .. } => Some(OrderId::clone(order)),
            _ => None,
        }
    }
}

/// A signal with the levels that the gate let through, as every account is offered it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Offer {
    pub evaluation: EvaluationId,
    pub origin: EntryOrigin,
    pub plan: ResolvedPlan,
    pub costs: Costs,
    /// For the owner's yes.
    pub deadline: Timestamp,
}

impl Offer {
    pub fn new(signal: &Signal, plan: ResolvedPlan) -> Offer {
        Offer {
            evaluation: signal.id().clone(),
            origin: EntryOrigin::of(signal),
            plan,
            costs: signal.costs,
            deadline: signal.entry_deadline,
        }
    }
}

impl EntryOrigin {
    /// The longest that a stock market stays shut, which an entry's candles do not count.
    const LONG_WEEKEND: SignedDuration = SignedDuration::from_hours(4 * 24);

    pub(crate) fn of(signal: &Signal) -> EntryOrigin {
        let market = signal.market();
        let may_be_shut_for =
            if market.venue.capabilities().is_always_open { SignedDuration::ZERO } else { Self::LONG_WEEKEND };
        EntryOrigin {
            market,
            source: signal.context.source_name().cloned(),
            poi: signal.context.poi().cloned(),
            confirmed_at: signal.context.terms.as_of,
            cancel_by: signal.entry_deadline + may_be_shut_for,
        }
    }
}

/// What the account's venue has just said, for a risk check.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct VenueFacts {
    pub balance: Balance,
    /// Every position there, whoever opened it.
    pub holdings: Vec<Holding>,
    pub instrument: Instrument,
    pub quote: Quote,
}
