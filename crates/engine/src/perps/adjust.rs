//! Personal Guard: takes a run's advice to one account's position, through its autonomy and its venue's price.

use jiff::Timestamp;
use lastword_gate::{
    ids::{OrderId, ProposalId},
    manage::{Adjustment, Advice, personal_guard},
    order::EntryOrder,
    proposal::{Approver, Autonomy, ProposalStatus, Refusal, RefusalCode},
    wrapper::clipped,
};
use lastword_perps::{AdviceProposal, Event, Happened, LiveOrder, position::PendingAdvice};
use lastword_store::{Payload, Proposal};
use lastword_venues::{Lane, in_lane};

use super::Trader;
use crate::{outage::outlasting_outages, proposals::consume, venue_call::in_time};

/// Advice waits until something takes its place.
pub const NO_EXPIRY: Timestamp = Timestamp::constant(32_503_680_000, 0);

impl Trader {
    /// Stores advice for a position. On a node it asks the venue nothing, so that one account never holds up another's.
    pub(super) async fn take_advice(&self, live: LiveOrder, pending: PendingAdvice) -> Vec<Event> {
        let mut events = Vec::new();
        let store = || async {
            let mut stored = Vec::new();
            self.store_advice(&live, pending.clone(), &mut stored).await.map(|()| stored)
        };
        match outlasting_outages(&*self.clock, store).await {
            Ok(stored) => events.extend(stored),
            Err(Refusal { cause, .. }) => {
                self.note(&live.order.evaluation, Happened::AdjustmentSkipped { reason: cause }, &mut events).await;
            }
        }
        if self.leases.is_shared() {
            self.has_work.notify_one();
        } else {
            if let Err(Refusal { cause, .. }) = self.judge_advice(&mut events).await {
                tracing::warn!("account {}: its advice is left for the next pass: {cause:?}", self.id);
            }
            self.carry_out(&live.order.id, &mut events).await;
        }
        events
    }

    async fn store_advice(
        &self,
        live: &LiveOrder,
        pending: PendingAdvice,
        events: &mut Vec<Event>,
    ) -> Result<(), Refusal> {
        let autonomy = self.store.account(&self.id).await?.settings.autonomy;
        // An exit needs no price, so it waits for none.
        if pending.advice == Advice::Exit {
            return self.apply_advice(live, &pending, Ok(Adjustment::Close), events).await;
        }
        if pending.advice == Advice::Hold && autonomy == Autonomy::Autonomous {
            return Ok(());
        }
        let mut tx = self.store.begin().await?;
        if pending.advice == Advice::Hold {
            tx.supersede_proposals(&self.id, &live.order.evaluation, self.clock.now()).await?;
        }
        let Some(mut live) = tx.lock_order(&self.id, &live.order.id).await? else { return Ok(()) };
        match pending.advice {
            Advice::Hold => live.wishes.advice.clear(),
            _ => live.wishes.advise(pending),
        }
        tx.save_wishes(&live).await?;
        tx.commit().await?;
        self.remember(&live);
        Ok(())
    }

    /// Checks the stored advice against this account's own venue. Advice stays stored until the venue has answered.
    pub async fn judge_advice(&self, events: &mut Vec<Event>) -> Result<(), Refusal> {
        for live in self.known_orders().into_iter().filter(LiveOrder::is_open) {
            for pending in &live.wishes.advice {
                // Earlier advice may have changed it.
                let Some(live) = self.store.order(&live.order.id).await?.filter(LiveOrder::is_open) else { break };
                let judged = self.judge(&live.held(), pending.advice).await?;
                self.apply_advice(&live, pending, judged, events).await?;
                self.has_work.notify_one();
            }
        }
        Ok(())
    }

    /// Turns advice into a wish or a proposal, or records why it is neither. Queued advice leaves the queue with that.
    async fn apply_advice(
        &self,
        live: &LiveOrder,
        pending: &PendingAdvice,
        judged: Result<Adjustment, String>,
        events: &mut Vec<Event>,
    ) -> Result<(), Refusal> {
        let now = self.clock.now();
        let autonomy = self.store.account(&self.id).await?.settings.autonomy;
        let mut tx = self.store.begin().await?;
        let what = match judged {
            Err(reason) => Happened::AdjustmentSkipped { reason },
            Ok(adjustment) if autonomy == Autonomy::Autonomous => Happened::AdjustmentOrdered(adjustment),
            Ok(adjustment) => {
                let id = ProposalId::of_advice(&live.order.id, &pending.target);
                let payload = AdviceProposal { held: live.held(), advice: pending.advice, adjustment };
                let proposal =
                    Proposal::pending(id.clone(), self.id.clone(), now, NO_EXPIRY, Payload::Advice(payload.into()));
                tx.supersede_proposals(&self.id, &live.order.evaluation, now).await?;
                tx.insert_proposal(&proposal).await?;
                Happened::AdjustmentProposed { proposal: id, adjustment }
            }
        };

        let Some(mut live) = tx.lock_order(&self.id, &live.order.id).await?.filter(LiveOrder::is_open) else {
            return Ok(());
        };
        if pending.advice == Advice::Exit {
            live.wishes.advice.clear();
        } else if live.wishes.advice.contains(pending) {
            live.wishes.advice.retain(|queued| queued != pending);
        } else {
            // Another process has judged it, or later advice has taken its place.
            return Ok(());
        }
        if let Happened::AdjustmentOrdered(adjustment) = what {
            live.wishes.add(adjustment, &live.order, &live.state.life);
        }
        let event = [self.event(&live.order.evaluation, what)];
        tx.save_wishes(&live).await?;
        tx.append(&event)?;
        tx.commit().await?;
        self.remember(&live);
        events.extend(event);
        Ok(())
    }

    pub(super) async fn approve_advice(
        &self,
        proposal: &Proposal,
        details: &AdviceProposal,
    ) -> Result<Vec<Event>, Refusal> {
        let id = &details.held.id;
        let live = self.store.order(id).await?.filter(LiveOrder::is_open).ok_or_else(|| no_position(id))?;
        let adjustment = self.judge(&live.held(), details.advice).await?.map_err(|why| {
            RefusalCode::PriceDrift.because(why, "Reject it, or approve it again once that has changed.")
        })?;

        let mut locked = self.store.lock_account(&self.id).await?;
        consume(&mut locked, proposal, id, Approver::Owner, self.clock.now()).await?;
        let mut tx = locked.tx;
        let mut live = tx.lock_order(&self.id, id).await?.filter(LiveOrder::is_open).ok_or_else(|| no_position(id))?;
        live.wishes.add(adjustment, &live.order, &live.state.life);
        tx.save_wishes(&live).await?;
        tx.audit_proposal(proposal, ProposalStatus::Confirmed, self.clock.now())?;
        let mut events = vec![self.event(&live.order.evaluation, Happened::AdjustmentOrdered(adjustment))];
        tx.append(&events)?;
        tx.commit().await?;
        self.remember(&live);

        self.carry_out(id, &mut events).await;
        Ok(events)
    }

    /// Stores the wish, and makes a first try at it. No halt or limit stands in the way.
    pub async fn adjust(&self, id: &OrderId, adjustment: Adjustment) -> Result<Vec<Event>, Refusal> {
        let mut tx = self.store.begin().await?;
        let mut live = tx.lock_order(&self.id, id).await?.ok_or_else(|| no_position(id))?;
        if !live.wishes.add(adjustment, &live.order, &live.state.life) {
            return Err(no_position(id));
        }
        let mut events = vec![self.event(&live.order.evaluation, Happened::AdjustmentOrdered(adjustment))];
        tx.save_wishes(&live).await?;
        tx.append(&events)?;
        tx.commit().await?;
        self.remember(&live);

        self.carry_out(id, &mut events).await;
        Ok(events)
    }

    /// The outer error is a venue that has not answered. The inner one says why the position is left as it is.
    async fn judge(&self, held: &EntryOrder, advice: Advice) -> Result<Result<Adjustment, String>, Refusal> {
        if advice == Advice::Exit {
            return Ok(Ok(Adjustment::Close));
        }
        let market = in_lane(Lane::Exit, in_time(self.broker.market(&held.symbol))).await?;
        let limits = self.store.account(&self.id).await?.settings.limits;
        Ok(personal_guard(advice, held, &limits, market, self.clock.now()))
    }

    async fn carry_out(&self, id: &OrderId, events: &mut Vec<Event>) {
        if self.may_act() {
            let tended = self.tend_where(|live| live.order.id == *id, events).await;
            if let Err(error) = tended {
                tracing::warn!("account {}: order {id} is left for the next pass: {error}", self.id);
            }
        }
    }
}

pub(crate) fn no_position(id: &OrderId) -> Refusal {
    let cause = format!("order {} has no open position", clipped(id.as_str(), 60));
    RefusalCode::PositionNotFound.because(cause, "Look at the positions again.")
}
