//! One account's side of a setup: check the risk, store the intent, and send it once.

use std::sync::Arc;

use jiff::Timestamp;
use lastword_gate::{
    account::{Balance, Book, Exposure, Instrument, Quote},
    costs::Costs,
    ids::{AccountId, EvaluationId, OrderId, ProposalId, Symbol},
    names::Venue,
    order::OrderStatus,
    plan::{Finding, ResolvedPlan},
    proposal::{Autonomy, ProposalStatus, Refusal},
    risk::{ApprovedOrder, Denial, Facts, approve},
};
use lastword_market::{
    Calendar, Timeframe,
    setup::{FrozenContext, Scanner},
};
use lastword_store::{
    Event, Happened, LiveOrder, LockedAccount, Payload, PerpetualProposal, Proposal, Store, StoreError,
};
use lastword_venues::{Broker, VenueError};
use tokio::sync::Mutex;

use crate::{clock::Clock, venue_call::in_time};

/// Far more than one account can have pending: each lasts hours at most.
const MAX_WAITING: u32 = 1_000;

pub struct Trader {
    pub(super) id: AccountId,
    pub(super) broker: Arc<dyn Broker>,
    pub(super) store: Store,
    pub(super) clock: Arc<dyn Clock>,
    /// Copies of the store's live orders and pending proposals, so that a quiet candle costs no query.
    /// Risk checks never read them.
    pub(super) live: Mutex<Vec<LiveOrder>>,
    pub(super) waiting: Mutex<Vec<Proposal>>,
}

/// The facts for one risk check. The account stays locked until the result is stored, so two orders cannot both fit
/// the same headroom.
pub(super) struct Check {
    pub locked: LockedAccount,
    pub now: Timestamp,
    book: Book,
    costs: Costs,
    balance: Balance,
    instrument: Instrument,
    quote: Quote,
}

impl Check {
    pub fn facts(&self) -> Facts<'_> {
        let (Check { now, costs, balance, instrument, quote, .. }, account) = (self, &self.locked.account);
        let (costs, balance, instrument, quote, now) = (*costs, *balance, *instrument, *quote, *now);
        Facts {
            account: &account.id,
            limits: &account.settings.limits,
            costs,
            balance,
            instrument,
            quote,
            book: &self.book,
            now,
        }
    }
}

impl Trader {
    /// Picks up whatever the account had in flight.
    pub async fn resume(
        id: AccountId,
        broker: Arc<dyn Broker>,
        store: Store,
        clock: Arc<dyn Clock>,
    ) -> Result<Trader, StoreError> {
        let live = Mutex::new(store.live_orders(&id).await?);
        let mut waiting = store.proposals(&id, Some(ProposalStatus::Pending), MAX_WAITING).await?;
        waiting.retain(|proposal| matches!(proposal.payload, Payload::Perpetual(_)));
        Ok(Trader { id, broker, store, clock, live, waiting: waiting.into() })
    }

    /// Never fails: whatever goes wrong is this account's own denial.
    pub(super) async fn offer(&self, plan: &ResolvedPlan, context: &FrozenContext, scanner: &Scanner) -> Vec<Event> {
        let evaluation = &context.evaluation_id;
        match self.check_and_send(plan, context, scanner).await {
            Ok(events) => events,
            Err(Refusal { cause, .. }) => {
                tracing::warn!("account {}: setup {evaluation} was not offered: {cause}", self.id);
                let denied =
                    self.event(evaluation, Happened::RiskDenied(vec![Finding::new(Denial::AccountUnavailable, cause)]));
                self.store.append(&denied).await.map(|()| denied).into_iter().collect()
            }
        }
    }

    async fn check_and_send(
        &self,
        plan: &ResolvedPlan,
        context: &FrozenContext,
        scanner: &Scanner,
    ) -> Result<Vec<Event>, Refusal> {
        let (evaluation, poi, setup_at, costs) =
            (&context.evaluation_id, &context.poi.id, context.terms.as_of, scanner.market().costs);
        let mut live = self.live.lock().await;
        let mut check = self.begin_check(plan.symbol(), &OrderId::of_entry(evaluation, &self.id), costs).await?;
        let (mut to_send, mut proposed) = (None, None);
        let what = match (approve(evaluation, plan, &check.facts()), check.locked.account.settings.autonomy) {
            (Err(denials), _) => Happened::RiskDenied(denials),
            (Ok(approved), Autonomy::Autonomous) => {
                let (stored, order) =
                    (check.locked.insert_order(&approved, poi, setup_at).await?, approved.order().clone());
                to_send = Some((approved, stored));
                Happened::RiskApproved(order)
            }
            (Ok(approved), Autonomy::Approval) => {
                let (order, id) = (approved.order().clone(), ProposalId::of_entry(&approved.order().id));
                let payload = Payload::Perpetual(
                    PerpetualProposal { order: order.clone(), poi: poi.clone(), setup_at, costs }.into(),
                );
                let proposal = Proposal::pending(
                    id.clone(),
                    self.id.clone(),
                    check.now,
                    scanner.entry_deadline(setup_at),
                    payload,
                );
                check.locked.tx.insert_proposal(proposed.insert(proposal)).await?;
                Happened::Proposed { proposal: id, order }
            }
        };
        let mut events = vec![self.event(evaluation, what)];
        check.locked.tx.append(&events).await?;
        check.locked.tx.commit().await?;
        self.waiting.lock().await.extend(proposed);
        if let Some((approved, stored)) = to_send {
            self.send(approved, stored, &mut live, &mut events).await;
        }
        Ok(events)
    }

    /// The venue is asked before the lock is taken, so that a slow one never holds it.
    pub(super) async fn begin_check(
        &self,
        symbol: &Symbol,
        candidate: &OrderId,
        costs: Costs,
    ) -> Result<Check, Refusal> {
        let balance = in_time(self.broker.balance()).await?;
        let holdings = in_time(self.broker.holdings()).await?;
        let (instrument, quote) = in_time(self.broker.market(symbol)).await?;
        let (mut locked, now) = (self.store.lock_account(&self.id).await?, self.clock.now());
        let mut book = locked.book(day_start(now), candidate).await?;
        let foreign = holdings
            .into_iter()
            .filter(|held| book.exposures.iter().all(|ours| !ours.symbol.is_same_market(&held.symbol)));
        book.foreign = foreign
            .map(|held| Exposure { notional: held.qty.at(held.entry), side: held.side, symbol: held.symbol })
            .collect();
        Ok(Check { locked, now, book, costs, balance, instrument, quote })
    }

    /// Sends a stored order, once. Whatever is not certain afterwards is left for a look-up to settle.
    pub(super) async fn send(
        &self,
        approved: ApprovedOrder,
        mut stored: LiveOrder,
        live: &mut Vec<LiveOrder>,
        events: &mut Vec<Event>,
    ) {
        let order = stored.order.id.clone();
        let sent = match self.last_checks(&stored).await {
            Ok(()) => in_time(self.broker.place(approved)).await,
            Err(reason) => Err(VenueError::Refused(format!("not sent: {reason}"))),
        };
        let (status, what) = match sent {
            Ok(()) => (OrderStatus::Working, Happened::OrderPlaced { order }),
            Err(VenueError::Refused(reason)) => (OrderStatus::Rejected, Happened::OrderRejected { order, reason }),
            Err(VenueError::Unknown(reason)) => (OrderStatus::Sending, Happened::OrderUnconfirmed { order, reason }),
        };
        if let Err(error) = self.save(&mut stored, |stored| stored.status = status, Some(what), events).await {
            tracing::warn!(
                "account {}: order {} will be looked up, as its outcome was not stored: {error}",
                self.id,
                stored.order.id
            );
        }
        live.extend(stored.is_entering().then_some(stored));
    }

    /// The halt is read last, after the venue's slower replies.
    async fn last_checks(&self, stored: &LiveOrder) -> Result<(), String> {
        in_time(self.broker.prepare(&stored.order)).await.map_err(|error| error.to_string())?;
        let halt = self.store.account(&self.id).await.map_err(|error| error.to_string())?.halt;
        halt.map_or(Ok(()), |reason| Err(format!("trading is halted: {reason}")))
    }

    /// Stores a change with its audit event. `live` changes only if that succeeds, and no change costs no write.
    pub(super) async fn save(
        &self,
        live: &mut LiveOrder,
        change: impl FnOnce(&mut LiveOrder),
        what: Option<Happened>,
        events: &mut Vec<Event>,
    ) -> Result<(), StoreError> {
        let mut changed = live.clone();
        change(&mut changed);
        if changed == *live && what.is_none() {
            return Ok(());
        }
        let (mut tx, event) = (self.store.begin().await?, what.map(|what| self.event(&live.order.evaluation, what)));
        tx.update_order(live, &mut changed).await?;
        if event.is_some() {
            tx.append(event.as_slice()).await?;
        }
        tx.commit().await?;
        *live = changed;
        events.extend(event);
        Ok(())
    }

    /// The same alert is raised once, however many passes see its cause.
    pub(super) async fn alert(
        &self,
        live: &mut LiveOrder,
        message: String,
        events: &mut Vec<Event>,
    ) -> Result<(), StoreError> {
        if live.progress.alert.as_ref() == Some(&message) {
            return Ok(());
        }
        let what = self.alert_event(live, message.clone()).what;
        self.save(live, |live| live.progress.alert = Some(message), Some(what), events).await
    }

    pub(super) fn alert_event(&self, live: &LiveOrder, message: String) -> Event {
        tracing::error!("account {}, {}: {message:?}", self.id, live.order.symbol);
        self.event(&live.order.evaluation, Happened::Alert { message })
    }

    /// Stocks and perpetuals never reach each other's accounts.
    pub(super) fn trades(&self, market: Venue) -> bool {
        self.broker.venue() == Venue::Paper || self.broker.venue().trades_stocks() == market.trades_stocks()
    }

    pub(super) fn event(&self, evaluation: &EvaluationId, what: Happened) -> Event {
        Event { evaluation: evaluation.clone(), at: self.clock.now(), account: Some(self.id.clone()), what }
    }
}

pub(super) fn day_start(now: Timestamp) -> Timestamp {
    Calendar::Utc.period(Timeframe::D1, now).start
}
