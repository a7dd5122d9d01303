//! Changes to one account's positions: the Sentinel's advice, and the owner's own.

use lastword_gate::{
    account::{Instrument, Quote},
    ids::{OrderId, ProposalId, Symbol},
    manage::{Adjustment, Advice, PositionRequest, SymbolFacts},
    proposal::{Approver, Refusal},
};
use lastword_perps::{
    AdviceProposal, Event, Happened, LiveOrder,
    account::{Input, no_position},
    position::{CloseReason, PendingAdvice},
};
use lastword_venues::{Lane, VenueError, in_lane};

use super::Trader;
use crate::{outage::outlasting_outages, venue_call::in_time};

impl Trader {
    /// Checks the owner's request against the venue, and stores it as a wish. Nothing has been sent when this returns.
    pub async fn request(&self, live: &LiveOrder, request: PositionRequest) -> Result<Adjustment, Refusal> {
        live.can_take(request)?;
        let id = &live.order.id;
        let facts = self.read_facts_for(request, &live.order.symbol).await?;
        let outcome = self.decide(Input::Request(id, request, facts)).await?;
        let ordered = outcome.events.iter().find_map(|event| match event.what {
            Happened::AdjustmentOrdered(adjustment) => Some(adjustment),
            _ => None,
        });
        ordered.ok_or_else(|| no_position(id))
    }

    /// Stores that an order is to be cancelled or closed for this reason, and makes a first try at it.
    pub async fn end_order(&self, id: &OrderId, reason: CloseReason) -> Result<Vec<Event>, Refusal> {
        let mut events = self.decide(Input::End(id, reason)).await?.events;
        self.make_first_try(id, &mut events).await;
        Ok(events)
    }

    /// Stores a change that has been checked already, and makes a first try at it.
    pub async fn adjust(&self, id: &OrderId, adjustment: Adjustment) -> Result<Vec<Event>, Refusal> {
        let mut events = self.decide(Input::Adjust(id, adjustment)).await?.events;
        self.make_first_try(id, &mut events).await;
        Ok(events)
    }

    /// Checks the stored advice and due exit rules against this account's own venue. They stay until it has answered.
    pub async fn judge_advice(&self, events: &mut Vec<Event>) -> Result<(), Refusal> {
        for live in self.last_known_orders() {
            for _ in 0..live.prices_needed(self.clock.now()) {
                let market = self.read_market(&live.order.symbol).await?;
                events.extend(self.decide(Input::Price(&live.order.id, market)).await?.events);
            }
        }
        Ok(())
    }

    /// Stores advice for a position. It asks the venue nothing, so that one account never holds up another's.
    pub(super) async fn take_advice(&self, live: &LiveOrder, advice: &PendingAdvice) {
        let store_advice = || self.decide(Input::Advice(&live.order.id, advice));
        let Err(Refusal { cause, .. }) = outlasting_outages(&*self.clock, store_advice).await else { return };
        tracing::warn!("account {}: cannot store the Sentinel's advice: {cause}", self.id);
        let skipped = live.record(Happened::AdjustmentSkipped { reason: cause }, self.clock.now());
        if let Err(error) = self.store.append(&skipped).await {
            tracing::warn!("account {}: cannot record that: {error}", self.id);
        }
    }

    pub(super) async fn approve_advice(
        &self,
        id: &ProposalId,
        proposed: &AdviceProposal,
        by: Approver,
    ) -> Result<Vec<Event>, Refusal> {
        let market = match proposed.advice {
            Advice::Exit => None,
            _ => Some(self.read_market(&proposed.held.symbol).await?),
        };
        let mut events = self.decide(Input::ApproveAdvice(id, market, by)).await?.events;
        self.make_first_try(&proposed.held.id, &mut events).await;
        Ok(events)
    }

    /// A close and a cancel ask nothing, so they are stored even while the venue is down.
    pub(super) async fn read_facts_for(
        &self,
        request: PositionRequest,
        symbol: &Symbol,
    ) -> Result<SymbolFacts, VenueError> {
        Ok(match request {
            PositionRequest::Close | PositionRequest::CancelEntry => SymbolFacts::default(),
            PositionRequest::Reduce(_) => {
                let instrument = in_lane(Lane::Exit, in_time(self.broker.instrument(symbol))).await?;
                SymbolFacts { instrument, quote: None }
            }
            PositionRequest::TightenStop(_) | PositionRequest::MoveTarget(_) => self.read_market(symbol).await?.into(),
        })
    }

    async fn read_market(&self, symbol: &Symbol) -> Result<(Instrument, Quote), VenueError> {
        in_lane(Lane::Exit, in_time(self.broker.market(symbol))).await
    }

    /// So that whoever asked can be told how it went. The account's worker does whatever this leaves.
    pub(crate) async fn make_first_try(&self, id: &OrderId, events: &mut Vec<Event>) {
        if self.may_act()
            && let Err(error) = self.tend_where(|live| live.order.id == *id, events).await
        {
            tracing::warn!("account {}: order {id} is left for the next pass: {error}", self.id);
        }
    }
}
