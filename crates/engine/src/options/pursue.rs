//! Pursues every wish to close: the account's flatten, a standing rule's exit, and one that was confirmed.
//!
//! Each try is decided and stored under the account's lock, so any number of processes make one order of it.

use std::collections::BTreeMap;

use lastword_gate::{
    ids::{OrderId, PositionId, Symbol},
    options::{Closing, OnlyWingsLeft, Terms, market_price},
    proposal::{ProposalStatus, Refusal, RefusalCode},
};
use lastword_options::{Approvals, ExitFailure, ExitWish, Position};
use lastword_store::{Account, LockedAccount, Payload, StoreError, Trailed};

use super::{OptionsDesk, expiries_of, propose::Draft, risk::BrokerFacts};

/// What is left of a broken condor takes at most two lone shorts, two lots of spreads and two wings.
const MAX_ORDERS_TO_CLOSE: usize = 6;

/// How one try at an exit went.
enum Tried {
    Ordered(OrderId),
    /// There was nothing left to send an order for.
    WishEnded,
    /// Nothing has been written.
    Failed(Refusal),
}

impl OptionsDesk {
    /// Makes each try that is due. Why one fails is stored with its position, and is not returned.
    pub(super) async fn pursue_exits(&self) -> Result<(), Refusal> {
        let mut trouble = Ok(());
        for _ in 0..MAX_ORDERS_TO_CLOSE {
            let due = self.exits_due().await?;
            if due.is_empty() {
                break;
            }
            for (ticker, positions) in due {
                let expiries = expiries_of(positions.iter().map(|position| &position.held.condor));
                let broker_facts = self.read_broker_for_exit(&ticker, expiries).await;
                for position in &positions {
                    let tried = match self.try_exit(position, broker_facts.as_ref()).await {
                        Ok(Some(order)) => self.advance(&order).await,
                        Ok(None) => Ok(()),
                        Err(refusal) => Err(refusal),
                    };
                    trouble = trouble.and(tried);
                }
            }
        }
        trouble
    }

    /// Cancels what was proposed before a flatten, which takes its place.
    pub(super) async fn supersede_proposals(&self, account: &Account) -> Result<(), StoreError> {
        let Some(since) = account.flatten_since else { return Ok(()) };
        let ordered_at = since + account.clock_offset;
        for proposal in self.store.proposals(&self.account, Some(ProposalStatus::Pending), u32::MAX).await? {
            if matches!(proposal.payload, Payload::Condor(_)) && proposal.created_at <= ordered_at {
                let mut tx = self.store.begin().await?;
                if tx.end_proposal(&proposal.standing.id, ProposalStatus::Cancelled).await? {
                    tx.audit_proposal(&proposal, ProposalStatus::Cancelled, self.now())?;
                    tx.commit().await?;
                }
            }
        }
        Ok(())
    }

    /// The positions that are due a try, by ticker, since one read of its chain serves them all. Wishes that no longer
    /// hold are dropped on the way.
    async fn exits_due(&self) -> Result<BTreeMap<Symbol, Vec<Position>>, Refusal> {
        let approvals = approvals_of(&self.store.account(&self.account).await?);
        let mut due = BTreeMap::<Symbol, Vec<Position>>::new();
        for seen in self.idle_positions().await? {
            let mut position = seen.clone();
            let lapsed = position.review_exit(&approvals, self.now());
            if position != seen {
                let alerts = Vec::from_iter(lapsed.map(|message| alert(&position, &message)));
                self.replace_position(&seen, &position, &alerts).await?;
            }
            if position.exit_due(approvals.flatten_since, self.now()).is_some() {
                due.entry(position.ticker.clone()).or_default().push(position);
            }
        }
        Ok(due)
    }

    /// Stores the order for one try, or else why there is none.
    async fn try_exit(
        &self,
        seen: &Position,
        broker_facts: Result<&BrokerFacts, &Refusal>,
    ) -> Result<Option<OrderId>, Refusal> {
        let mut locked = self.store.lock_account(&self.account).await?;
        let approvals = approvals_of(&locked.account);
        let Some(mut position) = locked.tx.position(&self.account, &seen.id).await? else { return Ok(None) };
        // The broker was read without the lock. If the legs or the wish have changed since, the next round starts afresh.
        let mut reviewed = position.clone();
        reviewed.review_exit(&approvals, self.now());
        let is_current = reviewed == position && position.held.condor == seen.held.condor;
        let Some(wish) = position.exit_due(approvals.flatten_since, self.now()).filter(|_| is_current) else {
            return Ok(None);
        };
        let tried = match broker_facts {
            Ok(broker_facts) => self.store_try(&mut locked, &mut position, &wish, broker_facts).await?,
            Err(refusal) => Tried::Failed(refusal.clone()),
        };
        let order = match tried {
            Tried::Ordered(order) => Some(order),
            Tried::WishEnded => None,
            Tried::Failed(refusal) => {
                self.note_failed_exit(&mut locked, &mut position, wish, ExitFailure::Other(refusal.cause))?;
                locked.save_position(&position).await?;
                None
            }
        };
        locked.tx.commit().await?;
        Ok(order)
    }

    /// Prices, judges and stores the next order of an exit, with its proposal. An error voids the transaction.
    async fn store_try(
        &self,
        locked: &mut LockedAccount,
        position: &mut Position,
        wish: &ExitWish,
        broker_facts: &BrokerFacts,
    ) -> Result<Tried, Refusal> {
        position.last_exit_by = Some(wish.closer());
        let terms = match self.plan_try(position, wish, broker_facts) {
            Ok(Some(terms)) => terms,
            Ok(None) => {
                self.save_position(locked, position, None).await?;
                return Ok(Tried::WishEnded);
            }
            Err(refusal) => return Ok(Tried::Failed(refusal)),
        };
        let judged = match self.judge(locked, &terms, Some(&position.id), broker_facts).await {
            Ok(judged) => judged,
            Err(refusal) if refusal.code == RefusalCode::Unavailable => return Err(refusal),
            Err(refusal) => return Ok(Tried::Failed(refusal)),
        };
        let draft = Draft::new(position.ticker.clone(), terms, Some(position.id.clone()));
        let draft = Draft { reason: Some(wish.to_string()), ..draft };
        let proposal = self.store_proposal(locked, draft, &judged, broker_facts).await?;
        self.accept(locked, &proposal, wish.approver()).await?;
        let order = self.add_order(locked, judged.approved, &proposal.standing.id, Some(position.clone())).await?;
        Ok(Tried::Ordered(order.id))
    }

    /// Prices the next order from fresh quotes, within what was approved. `None` if the wish has ended instead, which
    /// changes `position`.
    fn plan_try(
        &self,
        position: &mut Position,
        wish: &ExitWish,
        broker_facts: &BrokerFacts,
    ) -> Result<Option<Terms>, Refusal> {
        let chain = broker_facts.chain.as_ref();
        if position.held.legs().is_empty() {
            return Err(RefusalCode::PositionBusy.because("the broker holds none of its legs", "Wait a minute."));
        }
        if Closing::next_of(&position.held, chain) == Err(OnlyWingsLeft::Bidless) {
            position.leave_wings(self.now());
            return Ok(None);
        }
        let part = wish.part(&position.held).of(&position.held)?;
        let rests = wish.rests();
        let exit_at = |credit| Ok(Some(Terms::Exit { held: position.held.clone(), credit, part, rests }));
        if let Some(named) = wish.worst_price(position).filter(|_| rests) {
            return exit_at(named);
        }
        let closing = Closing::of_part(&position.held, part, chain)?;
        let natural = closing.natural_price(chain)?;
        let Some(worst) = wish.worst_price(position).filter(|worst| *worst > natural) else { return exit_at(natural) };
        let mid = market_price(&closing.legs, chain).map_or(natural, |(_, mid)| mid);
        if mid >= worst {
            return exit_at(worst);
        }
        if wish.takes_profit() {
            // The rule fires again when the profit is back.
            position.withdraw_exit();
            return Ok(None);
        }
        let cause = format!("the market has moved past the net credit of {worst} that was approved");
        Err(RefusalCode::PriceDrift.because(cause, "Propose the exit again, at the new price."))
    }

    /// Notes a failed try in the position, and logs an alert if it is news. The caller saves the position.
    pub(super) fn note_failed_exit(
        &self,
        locked: &mut LockedAccount,
        position: &mut Position,
        wish: ExitWish,
        failure: ExitFailure,
    ) -> Result<(), StoreError> {
        let Some(message) = position.fail_exit(wish, failure, self.now()) else { return Ok(()) };
        tracing::warn!("account {}, position {}: {message:?}", self.account, position.id);
        locked.tx.trail(&self.account, position.id.as_str(), self.now(), &alert(position, &message))
    }
}

pub(super) fn being_closed(id: &PositionId, wish: &ExitWish, next_step: &str) -> Refusal {
    RefusalCode::PositionBusy.because(format!("position {id} is being closed by the {wish}"), next_step)
}

pub(super) fn alert(position: &Position, message: &str) -> Trailed {
    Trailed::Alerted { message: format!("{}: {message}", position.held.condor) }
}

fn approvals_of(account: &Account) -> Approvals {
    Approvals {
        flatten_since: account.flatten_since,
        rules: account.settings.exit_rules,
        autonomy: account.settings.autonomy,
    }
}
