//! On an approval account, an entry waits as a proposal for as long as the entry itself would have waited to fill.

use jiff::{SignedDuration, Timestamp};
use lastword_gate::{
    ids::ProposalId,
    order::{CancelReason, EntryOrder},
    proposal::{Approver, ProposalStatus, Refusal, RefusalCode},
    risk::{Denial, approve_proposed},
};
use lastword_market::{Candle, setup::Scanner};
use lastword_perps::{EntryOrigin, Event, Happened, PerpetualProposal};
use lastword_store::{Payload, Proposal, StoreError};

use super::{link_orders, trader::Trader, withdraw::reason_to_cancel};
use crate::{
    proposals::{consume, not_found, still_open},
    readings::Feed,
    venue_call::SendWindow,
};

const TIME_TO_TAKE_A_CANDLE: SignedDuration = SignedDuration::from_secs(30);

impl Trader {
    /// The owner's yes. Price and risk are checked again now.
    pub async fn approve(&self, id: &ProposalId) -> Result<Vec<Event>, Refusal> {
        let proposal = still_open(self.store.proposal(&self.id, id).await?, id, self.clock.now())?;
        match &proposal.payload {
            Payload::Perpetual(details) => self.approve_entry(&proposal, details).await,
            Payload::Advice(details) => self.approve_advice(&proposal, details).await,
            Payload::Condor(_) => Err(not_found(id)),
        }
    }

    /// Its size can only shrink.
    async fn approve_entry(&self, proposal: &Proposal, details: &PerpetualProposal) -> Result<Vec<Event>, Refusal> {
        let (PerpetualProposal { order, origin, costs }, mut events) = (details, Vec::new());
        if self.leases.is_shared() && !self.is_followed(origin).await? {
            let cause =
                format!("{} is not being watched or has fallen behind, so the setup may be over", origin.market);
            return Err(RefusalCode::Unavailable.because(cause, "`lastword status` says why. It stays pending."));
        }
        self.catch_up_before_entry(&mut events).await;
        let mut check = self.begin_check(&order.symbol, &order.id, *costs).await?;
        consume(&mut check.locked, proposal, &order.id, Approver::Owner, check.now).await?;
        let approved = approve_proposed(order, &check.facts()).map_err(|denials| {
            let code = match denials.first().map(|denial| denial.code) {
                Some(Denial::Halted) => RefusalCode::Halted,
                Some(Denial::PriceCrossed | Denial::StaleMarketData) => RefusalCode::PriceDrift,
                _ => RefusalCode::RiskLimit,
            };
            let reasons: Vec<_> = denials.iter().map(ToString::to_string).collect();
            code.because(reasons.join("; "), "It stays pending; approve it again once that has changed.")
        })?;
        let (stored, window) = (check.locked.insert_order(&approved, origin).await?, SendWindow::open());
        let confirmed = Happened::ProposalEnded {
            proposal: proposal.standing.id.clone(),
            status: ProposalStatus::Confirmed,
            reason: None,
        };
        let recorded =
            [confirmed, Happened::RiskApproved(stored.order.clone())].map(|what| self.event(&order.evaluation, what));
        check.locked.tx.append(&recorded)?;
        check.locked.tx.commit().await?;
        events.extend(recorded);
        self.send(approved, &stored, window, &mut events).await;
        link_orders(&self.store, &order.evaluation).await;
        Ok(events)
    }

    /// Whether every candle since the setup has had its chance to withdraw it.
    async fn is_followed(&self, origin: &EntryOrigin) -> Result<bool, StoreError> {
        let Some(feed) = self.store.reading::<Feed>(&origin.market.to_string()).await? else { return Ok(false) };
        let seen = feed.last_close.unwrap_or(origin.confirmed_at).max(origin.confirmed_at);
        let is_current = self.clock.now().duration_since(seen) <= feed.timeframe.duration() + TIME_TO_TAKE_A_CANDLE;
        Ok(is_current && self.is_watched(&origin.market).await?)
    }

    pub(super) async fn withdraw_proposals(
        &self,
        waiting: &mut Vec<Proposal>,
        (scanner, candle): (&Scanner, Option<&Candle>),
        events: &mut Vec<Event>,
    ) {
        for index in (0..waiting.len()).rev() {
            let Some((order, reason)) = reason_to_withdraw(&waiting[index], scanner, candle, self.clock.now()) else {
                continue;
            };
            match self.withdraw(&waiting[index].standing.id, order, reason).await {
                Ok(event) => {
                    events.extend(event);
                    waiting.remove(index);
                }
                Err(error) => tracing::warn!("account {}: cannot withdraw a proposal: {error}", self.id),
            }
        }
    }

    /// `None` if it had already been answered.
    async fn withdraw(
        &self,
        id: &ProposalId,
        order: &EntryOrder,
        reason: CancelReason,
    ) -> Result<Option<Event>, StoreError> {
        let status = if reason == CancelReason::TimedOut { ProposalStatus::Expired } else { ProposalStatus::Cancelled };
        let mut tx = self.store.begin().await?;
        if !tx.end_proposal(id, status).await? {
            return Ok(None);
        }
        let event = self
            .event(&order.evaluation, Happened::ProposalEnded { proposal: id.clone(), status, reason: Some(reason) });
        tx.append(std::slice::from_ref(&event))?;
        tx.commit().await?;
        Ok(Some(event))
    }
}

fn reason_to_withdraw<'a>(
    proposal: &'a Proposal,
    scanner: &Scanner,
    candle: Option<&Candle>,
    now: Timestamp,
) -> Option<(&'a EntryOrder, CancelReason)> {
    let Payload::Perpetual(details) = &proposal.payload else { return None };
    let PerpetualProposal { order, origin, .. } = details.as_ref();
    (origin.market == scanner.market().id()).then_some(())?;
    // A resting entry would have filled and been stopped out, so the setup is spent.
    let candle = candle.filter(|candle| candle.open_time >= origin.confirmed_at);
    let was_stopped = candle.is_some_and(|candle| order.bracket.stop_reached_by(candle.worst(order.bracket.side)));
    let reason = was_stopped
        .then_some(CancelReason::StopTradedFirst)
        .or_else(|| reason_to_cancel(&order.bracket, origin, scanner, candle, now));
    Some((order, reason?))
}
