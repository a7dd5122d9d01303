//! One account's side of a setup: check the risk, store the intent, and send it once.

use jiff::{SignedDuration, Timestamp};
use lastword_gate::{
    account::{Balance, Book, DayStart, Exposure, Instrument, Quote},
    costs::Costs,
    ids::{EvaluationId, OrderId, ProposalId, Symbol},
    names::Venue,
    plan::{Finding, ResolvedPlan},
    proposal::{Autonomy, Refusal, RefusalCode},
    risk::{ApprovedOrder, Denial, Facts, approve},
};
use lastword_market::{setup::Scanner, signal::Signal};
use lastword_perps::{EntryOrigin, Event, Happened, LiveOrder, PerpetualProposal};
use lastword_store::{LockedAccount, Payload, Proposal};
use lastword_venues::{Holding, Lane, VenueError, in_lane};

use super::Trader;
use crate::{
    clock::day_start,
    leases::Lease,
    twins,
    venue_call::{SendWindow, in_time},
};

/// The longest that a stock market stays shut, which an entry's candles do not count.
const LONG_WEEKEND: SignedDuration = SignedDuration::from_hours(4 * 24);

/// A setup, as every account is offered it.
pub(super) struct Offer {
    pub evaluation: EvaluationId,
    pub origin: EntryOrigin,
    plan: ResolvedPlan,
    costs: Costs,
    /// For the owner's yes.
    deadline: Timestamp,
}

impl Offer {
    pub fn new(plan: ResolvedPlan, signal: &Signal, scanner: &Scanner) -> Offer {
        let context = &signal.context;
        let market = scanner.market();
        let confirmed_at = context.terms.as_of;
        let deadline = signal.entry_deadline;
        let cancel_by = if market.venue.capabilities().is_always_open { deadline } else { deadline + LONG_WEEKEND };
        let origin = EntryOrigin { market: market.id(), poi: context.poi().cloned(), confirmed_at, cancel_by };
        Offer { evaluation: context.evaluation_id.clone(), origin, plan, costs: market.costs, deadline }
    }
}

/// The facts for one risk check. The account stays locked until the result is stored, so two orders cannot both fit
/// the same headroom.
pub(super) struct Check {
    pub locked: LockedAccount,
    pub now: Timestamp,
    book: Book,
    costs: Costs,
    balance: Balance,
    day: DayStart,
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
            day: self.day,
            instrument,
            quote,
            book: &self.book,
            now,
        }
    }
}

impl Trader {
    /// Never fails: whatever goes wrong is this account's own denial. One that is not busy has no order to reconcile first.
    pub(super) async fn offer(&self, offer: &Offer, is_busy: bool) -> Vec<Event> {
        let evaluation = &offer.evaluation;
        let mut events = Vec::new();
        let _turn = self.broker.entry_turn().await;
        if let Err(Refusal { cause, .. }) = self.check_and_send(offer, is_busy, &mut events).await {
            tracing::warn!("account {}: setup {evaluation} was not offered: {cause}", self.id);
            let denied = Happened::RiskDenied(vec![Finding::new(Denial::AccountUnavailable, cause)]);
            self.note(evaluation, denied, &mut events).await;
        }
        events
    }

    async fn check_and_send(&self, offer: &Offer, is_busy: bool, events: &mut Vec<Event>) -> Result<(), Refusal> {
        let Offer { evaluation, plan, origin, costs, deadline } = offer;
        if is_busy {
            self.catch_up_before_entry(events).await;
        }
        let mut check = self.begin_check(plan.symbol(), &OrderId::of_entry(evaluation, &self.id), *costs).await?;
        let (mut to_send, mut proposed, window) = (None, None, SendWindow::open());
        let what = match (approve(evaluation, plan, &check.facts()), check.locked.account.settings.autonomy) {
            (Err(denials), _) => Happened::RiskDenied(denials),
            (Ok(approved), Autonomy::Autonomous) => {
                let (stored, order) = (check.locked.insert_order(&approved, origin).await?, approved.order().clone());
                to_send = Some((approved, stored));
                Happened::RiskApproved(order)
            }
            (Ok(approved), Autonomy::Approval) => {
                let (order, id) = (approved.order().clone(), ProposalId::of_entry(&approved.order().id));
                let payload = Payload::Perpetual(
                    PerpetualProposal { order: order.clone(), origin: origin.clone(), costs: *costs }.into(),
                );
                let proposal = Proposal::pending(id.clone(), self.id.clone(), check.now, *deadline, payload);
                check.locked.tx.insert_proposal(proposed.insert(proposal)).await?;
                Happened::Proposed { proposal: id, order }
            }
        };
        let event = [self.event(evaluation, what)];
        check.locked.tx.fence(self.leases.fence(&Lease::Market(origin.market.clone())).as_ref()).await?;
        check.locked.tx.append(&event)?;
        check.locked.tx.commit().await?;
        events.extend(event);
        if !self.leases.is_shared() {
            self.waiting.lock().await.extend(proposed);
        }
        if let Some((approved, stored)) = to_send {
            self.send(approved, &stored, window, events).await;
        }
        Ok(())
    }

    /// The venue is asked before the lock is taken, so that a slow one never holds it.
    pub(super) async fn begin_check(
        &self,
        symbol: &Symbol,
        candidate: &OrderId,
        costs: Costs,
    ) -> Result<Check, Refusal> {
        let reads = async {
            tokio::try_join!(
                in_time(self.broker.balance()),
                in_time(self.holdings_to_count()),
                in_time(self.broker.market(symbol)),
                in_time(self.broker.identities()),
            )
        };
        let (balance, holdings, (instrument, quote), identities) = in_lane(Lane::Entry, reads).await?;
        let mut locked = self.lock_as_only_name(&identities).await?;
        let now = self.clock.now();
        let mut book = locked.book(day_start(now), candidate).await?;
        let foreign =
            holdings.into_iter().filter(|held| held.is_none_of(book.exposures.iter().map(|ours| &ours.symbol)));
        book.foreign = foreign
            .map(|held| Exposure { notional: held.qty.at(held.entry), side: held.side, symbol: held.symbol })
            .collect();
        let day = locked.begin_day(DayStart::first_seen(day_start(now), balance.equity, book.realised_today)).await?;
        Ok(Check { locked, now, book, costs, balance, day, instrument, quote })
    }

    /// Nobody else can trade on a paper account.
    async fn holdings_to_count(&self) -> Result<Vec<Holding>, VenueError> {
        if self.venue() == Venue::Paper { Ok(Vec::new()) } else { self.broker.holdings().await }
    }

    /// Locks the account, unless another name enters trades on the same account at the venue.
    async fn lock_as_only_name(&self, identities: &[String]) -> Result<LockedAccount, Refusal> {
        let mut locked = self.store.lock_account(&self.id).await?;
        // A halted name must not take the venue account from the one that is meant to have it.
        if identities.is_empty() || locked.account.has_own_halt {
            return Ok(locked);
        }
        let Some(other) = locked.claim_venue_account(identities).await? else { return Ok(locked) };
        locked.tx.commit().await?;
        let cause = format!("{other} is the same account at the venue, and only one name can enter");
        Err(RefusalCode::RiskLimit.because(cause, twins::fix(&self.id, &other)))
    }

    /// Sends a stored order, once. Whatever is not certain is left for a look-up.
    pub(super) async fn send(
        &self,
        approved: ApprovedOrder,
        stored: &LiveOrder,
        window: SendWindow,
        events: &mut Vec<Event>,
    ) {
        self.remember(stored);
        let reply = match self.last_checks(stored).await {
            Ok(()) => in_lane(Lane::Entry, window.send(self.broker.place(approved))).await,
            Err(reason) => Err(VenueError::Refused(format!("not sent: {reason}"))),
        };
        let id = &stored.order.id;
        if let Err(error) = self.amend(id, |life| life.after_send(&reply), events).await {
            tracing::warn!("account {}: order {id} will be looked up, as its outcome was not stored: {error}", self.id);
        }
    }

    /// The halt is read last, after the venue's slower replies.
    async fn last_checks(&self, stored: &LiveOrder) -> Result<(), String> {
        in_lane(Lane::Entry, in_time(self.broker.prepare(&stored.order))).await.map_err(|error| error.to_string())?;
        let halt = self.store.account(&self.id).await.map_err(|error| error.to_string())?.halt;
        halt.map_or(Ok(()), |reason| Err(format!("trading is halted: {reason}")))
    }
}
