//! One account's entries: read the venue, let the core decide, and send a stored order once.

use jiff::SignedDuration;
use lastword_gate::{
    ids::{ProposalId, Symbol},
    names::Venue,
    proposal::{Approver, Refusal, RefusalCode},
    risk::ApprovedOrder,
};
use lastword_perps::{
    EntryOrigin, Event, LiveOrder, MarketUpdate, PerpetualProposal,
    account::{Decision, Input, Offer, Outcome, VenueFacts},
};
use lastword_store::{LockedAccount, Payload, StoreError};
use lastword_venues::{Holding, Lane, VenueError, in_lane};

use super::Trader;
use crate::{
    proposals::{not_found, still_open},
    readings::Feed,
    twins,
    venue_call::{SendWindow, in_time},
};

const TIME_TO_TAKE_A_CANDLE: SignedDuration = SignedDuration::from_secs(30);

impl Trader {
    /// A yes to an entry, or to a change. Price and risk are checked again now.
    pub async fn approve(&self, id: &ProposalId, by: Approver) -> Result<Vec<Event>, Refusal> {
        let read_proposal = async || still_open(self.store.proposal(&self.id, id).await?, id, self.clock.now());
        let approved = match read_proposal().await?.payload {
            Payload::Perpetual(entry) => self.approve_entry(id, &entry, by).await,
            Payload::Advice(advice) => self.approve_advice(id, &advice, by).await,
            Payload::Change(change) => self.approve_change(id, &change, by).await,
            Payload::Condor(_) => Err(not_found(id)),
        };
        if approved.as_ref().is_err_and(|refusal| refusal.code == RefusalCode::ProposalNotFound) {
            // It ended while the venue was being asked, and the store can say how.
            read_proposal().await?;
        }
        approved
    }

    /// Never fails: whatever goes wrong is this account's own denial. One that is not busy has no order to tend first.
    pub(super) async fn offer(&self, offer: &Offer, is_busy: bool) -> Vec<Event> {
        let mut events = Vec::new();
        let _turn = self.broker.entry_turn().await;
        if is_busy {
            self.tend_before_entry(&mut events).await;
        }
        if let Err(Refusal { cause, .. }) = self.check_and_send(offer, &mut events).await {
            tracing::warn!("account {}: setup {} was not offered: {cause}", self.id, offer.evaluation);
            let denied = Event::account_unavailable(&offer.evaluation, &self.id, cause, self.clock.now());
            match self.store.append(&denied).await {
                Ok(()) => events.push(denied),
                Err(error) => tracing::warn!("account {}: cannot record that: {error}", self.id),
            }
        }
        events
    }

    /// Stores which of its entries and proposals the market has spent, and which exit rules it has made due.
    pub(super) async fn review_entries(&self, update: MarketUpdate<'_>) {
        if let Err(Refusal { cause, .. }) = self.decide(Input::Market(update)).await {
            tracing::warn!("account {}: cannot review its entries: {cause}", self.id);
        }
    }

    async fn check_and_send(&self, offer: &Offer, events: &mut Vec<Event>) -> Result<(), Refusal> {
        let (venue, locked) = self.read_venue_then_lock(offer.plan.symbol()).await?;
        let window = SendWindow::open();
        let outcome = self.decide_under(locked, Input::Offer(offer, &venue)).await?;
        self.send_entry(outcome, window, events).await;
        Ok(())
    }

    async fn approve_entry(
        &self,
        id: &ProposalId,
        entry: &PerpetualProposal,
        by: Approver,
    ) -> Result<Vec<Event>, Refusal> {
        if !self.is_followed(&entry.origin).await? {
            let market = &entry.origin.market;
            let cause = format!("{market} is not being watched or has fallen behind, so the setup may be over");
            return Err(RefusalCode::Unavailable.because(cause, "`lastword status` says why. It stays pending."));
        }
        let mut events = Vec::new();
        self.tend_before_entry(&mut events).await;
        let (venue, locked) = self.read_venue_then_lock(&entry.order.symbol).await?;
        let window = SendWindow::open();
        let input = Input::ApproveEntry { proposal: id, order: &entry.order.id, venue: &venue, by };
        let outcome = self.decide_under(locked, input).await?;
        self.send_entry(outcome, window, &mut events).await;
        if entry.order.entry_kind.is_market() {
            // So that whoever said yes hears of the fill.
            self.make_first_try(&entry.order.id, &mut events).await;
        }
        Ok(events)
    }

    /// Whether every candle since the signal has had its chance to withdraw it.
    async fn is_followed(&self, origin: &EntryOrigin) -> Result<bool, StoreError> {
        if self.store.account(&self.id).await?.settings.connection.is_candle_file() {
            return Ok(true);
        }
        let Some(feed) = self.store.reading::<Feed>(&origin.market.to_string()).await? else { return Ok(false) };
        let seen = feed.last_close.unwrap_or(origin.confirmed_at).max(origin.confirmed_at);
        let is_current = self.clock.now().duration_since(seen) <= feed.timeframe.duration() + TIME_TO_TAKE_A_CANDLE;
        Ok(is_current && self.is_watched(&origin.market).await?)
    }

    /// Learns what has become of the account's orders. Any that it cannot learn about counts as open.
    pub(super) async fn tend_before_entry(&self, events: &mut Vec<Event>) {
        if self.may_act()
            && let Err(error) = self.tend_orders(events).await
        {
            tracing::warn!("account {}: cannot reconcile its orders before an entry: {error}", self.id);
        }
    }

    /// In that order, so that a slow venue never holds the lock.
    pub(super) async fn read_venue_then_lock(&self, symbol: &Symbol) -> Result<(VenueFacts, LockedAccount), Refusal> {
        let reads = async {
            tokio::try_join!(
                in_time(self.broker.balance()),
                in_time(self.holdings_to_count()),
                in_time(self.broker.market(symbol)),
                in_time(self.broker.identities()),
            )
        };
        let (balance, holdings, (instrument, quote), identities) = in_lane(Lane::Entry, reads).await?;
        let locked = self.lock_as_only_name(&identities).await?;
        Ok((VenueFacts { balance, holdings, instrument, quote }, locked))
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

    /// Sends the entry of a stored outcome, if it has one.
    async fn send_entry(&self, outcome: Outcome, window: SendWindow, events: &mut Vec<Event>) {
        events.extend(outcome.events);
        for decision in outcome.decisions {
            if let Decision::Enter(approved, stored) = decision {
                return self.send(approved, &stored, window, events).await;
            }
        }
    }

    /// Sends a stored order, once. Whatever is not certain is left for a look-up.
    async fn send(&self, approved: ApprovedOrder, stored: &LiveOrder, window: SendWindow, events: &mut Vec<Event>) {
        let reply = match self.last_checks(stored).await {
            Ok(()) => in_lane(Lane::Entry, window.send(self.broker.place(approved))).await,
            Err(reason) => Err(VenueError::Refused(format!("not sent: {reason}"))),
        };
        let id = &stored.order.id;
        if let Err(error) = self.amend(id, |life| life.after_send(&reply), events).await {
            tracing::warn!("account {}: order {id} will be looked up, as its outcome was not stored: {error}", self.id);
        }
        if stored.order.entry_kind.is_market() {
            // It has most likely filled, so its stop is checked now and not at the next poll.
            self.has_work.notify_one();
        }
    }

    /// The halt is read last, after the venue's slower replies.
    async fn last_checks(&self, stored: &LiveOrder) -> Result<(), String> {
        let prepared = in_lane(Lane::Entry, in_time(self.broker.prepare(&stored.order))).await;
        prepared.map_err(|error| error.to_string())?;
        let account = self.store.account(&self.id).await.map_err(|error| error.to_string())?;
        match account.halt {
            Some(reason) => Err(format!("trading is halted: {reason}")),
            None => Ok(()),
        }
    }
}
