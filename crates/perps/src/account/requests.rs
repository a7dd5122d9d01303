//! The owner's own changes to one order. No halt or limit stands in their way, and none of them halts the account.

use lastword_gate::{
    ids::OrderId,
    manage::{Adjustment, PositionRequest, SymbolFacts},
    proposal::{Refusal, RefusalCode},
};

use super::{Deciding, Decision, no_position};
use crate::{Happened, LiveOrder, position::CloseReason};

impl Deciding<'_> {
    pub(super) fn take_request(
        &mut self,
        id: &OrderId,
        request: PositionRequest,
        facts: SymbolFacts,
    ) -> Result<(), Refusal> {
        let live = self.account.order(id).ok_or_else(|| no_position(id))?;
        live.can_take(request)?;
        let adjustment = request.check(&live.held(), &self.account.limits, facts, self.now)?;
        self.adjust(id, adjustment)
    }

    pub(super) fn end_order(&mut self, id: &OrderId, reason: CloseReason) -> Result<(), Refusal> {
        let mut live = self.account.order(id).cloned().ok_or_else(|| no_position(id))?;
        live.wishes.close(reason);
        self.record(&live.order.evaluation, Happened::AdjustmentOrdered(Adjustment::Close));
        self.decide(Decision::Wish(live.into()));
        Ok(())
    }
}

impl LiveOrder {
    /// Whether it is in a state that the request makes sense for. That takes no word from the venue.
    pub fn can_take(&self, request: PositionRequest) -> Result<(), Refusal> {
        let id = &self.order.id;
        let refuse = |cause: &str, next_step: &str| {
            Err(RefusalCode::InvalidArgument.because(format!("order {id} {cause}"), next_step))
        };
        match request {
            PositionRequest::Close if self.state.life.is_live() => Ok(()),
            _ if !self.is_entering() && !self.is_open() => refuse("has ended", "Look at the positions again."),
            PositionRequest::CancelEntry if self.is_entering() => Ok(()),
            PositionRequest::CancelEntry => refuse("has already filled", "Close the position instead."),
            _ if !self.is_open() => refuse("has not filled yet", "Cancel the entry, or wait for its fill."),
            _ => Ok(()),
        }
    }

    /// How far an adjustment that was ordered for it has got, by what the venue last showed.
    pub fn progress_of(&self, adjustment: Adjustment) -> Progress {
        let life = &self.state.life;
        let is_met = match (adjustment, life.position()) {
            (Adjustment::Close, _) => !life.is_live(),
            (Adjustment::CancelEntry, _) if life.fill().is_some_and(|fill| fill.qty >= self.order.qty) => {
                return Progress::TooLate;
            }
            (Adjustment::CancelEntry, _) => !self.is_entering(),
            (_, None) => return Progress::TooLate,
            (Adjustment::Tighten { stop_loss }, Some(position)) => {
                let confirmed = position.protection.confirmed_stop();
                confirmed.is_some_and(|stop| !self.order.bracket.side.is_behind(stop, stop_loss))
            }
            (Adjustment::Reduce { .. }, Some(position)) => {
                self.wishes.hold_at_most.is_some_and(|most| position.held <= most)
            }
            (Adjustment::Retarget { .. }, Some(position)) => self.wishes.unmet_target(position).is_none(),
        };
        if is_met { Progress::Done } else { Progress::Pending }
    }
}

lastword_gate::named_by_serde!(Progress);

/// How far a wish has got.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    /// The venue has shown it.
    Done,
    /// It is stored, and is pursued until it is met.
    Pending,
    /// The entry filled first, or the position ended first.
    TooLate,
}
