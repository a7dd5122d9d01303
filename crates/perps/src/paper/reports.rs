//! What the paper venue answers when it is asked, in the terms of any other venue.

use lastword_gate::{
    account::{Balance, Instrument, Quote},
    fills::{FillHistory, FillOrigin, VenueFill},
    ids::{OrderId, Symbol},
    order::{EntryOrder, ExitReason},
    units::{Money, Percent, Qty, Tick},
    venue::{Exits, Guarded, Holding, OrderReport, VenueError},
};
use rust_decimal::dec;

use super::{Ledger, PaperState};
use crate::position::{Observation, Step};

impl Ledger {
    /// Performs a step of a pass over `order`. Paper answers at once, so there is nothing to wait for.
    pub fn perform(&mut self, step: &Step, order: &EntryOrder) -> Observation {
        match step {
            Step::LookUpEntry => Observation::Entry(Ok(self.look_up(&order.id))),
            Step::LookUpClose(id) => Observation::Close(Ok(self.look_up(id))),
            Step::ReadPosition(held) => Observation::Position(Ok(self.position(held))),
            Step::ReadHistory(held) => Observation::History(Ok(self.history(held))),
            Step::ReadInstrument => Observation::Instrument(self.instrument(&order.symbol).map(Some)),
            Step::CancelEntry => {
                self.cancel(&order.id);
                Observation::CancelSent(Ok(()))
            }
            Step::Protect(held) => Observation::ProtectSent(self.protect(held)),
            Step::Close { held, qty, .. } => Observation::CloseSent(self.close(held, *qty)),
            Step::ClearExits(_) => Observation::ExitsCleared(Ok(())),
            Step::Wait(_) | Step::Rest => Observation::Nothing,
        }
    }

    pub fn balance(&self) -> Balance {
        let unrealised = self.live.iter().filter_map(|paper| {
            let price = self.latest_mark(&paper.order.symbol).ok()?.quote.price;
            Some(paper.pnl_at(price))
        });
        let equity = (self.cash + unrealised.sum()).as_gain();
        let margin = self.live.iter().map(|paper| paper.order.margin()).sum();
        Balance { equity, available: equity - margin }
    }

    /// The terms and the price for a new entry. Refused outside the market's hours.
    pub fn market(&self, symbol: &Symbol) -> Result<(Instrument, Quote), VenueError> {
        let mark = self.tradable_mark(symbol)?;
        Ok((terms(mark.tick), mark.quote))
    }

    pub fn instrument(&self, symbol: &Symbol) -> Result<Instrument, VenueError> {
        Ok(terms(self.latest_mark(symbol)?.tick))
    }

    pub fn holdings(&self) -> Vec<Holding> {
        self.live.iter().filter_map(|paper| paper.holding()).collect()
    }

    /// A close fills at once, so only entries are ever found.
    pub fn look_up(&self, id: &OrderId) -> Option<OrderReport> {
        Some(match self.find(id)?.state {
            PaperState::Filled { entry, .. } => OrderReport { is_working: false, fill: Some(entry) },
            PaperState::Working => OrderReport { is_working: true, fill: None },
            PaperState::Cancelled => OrderReport { is_working: false, fill: None },
        })
    }

    pub fn position(&self, order: &EntryOrder) -> Option<Guarded> {
        let paper = self.find(&order.id)?;
        let bracket = paper.order.bracket;
        let exits = Exits { stop: Some(bracket.stop_loss), target: Some(bracket.take_profit) };
        Some(Guarded { holding: paper.holding()?, exits: Ok(exits) })
    }

    pub fn history(&self, order: &EntryOrder) -> FillHistory {
        let mut history = FillHistory::default();
        let Some(paper) = self.find(&order.id) else { return history };
        let PaperState::Filled { entry, exit } = paper.state else { return history };
        let side = order.bracket.side;
        let closing = |fill, reason| VenueFill { fill, side: side.opposite(), origin: FillOrigin::Other(reason) };

        history.fills.push(VenueFill { fill: entry, side, origin: FillOrigin::Entry });
        history.fills.extend(paper.reductions.iter().map(|fill| closing(*fill, ExitReason::Requested)));
        history.fills.extend(exit.map(|exit| closing(exit.fill, exit.reason)));
        history.funding.extend(exit.map(|exit| (exit.fill.at, exit.funding)));
        history
    }
}

pub(super) fn terms(tick: Tick) -> Instrument {
    Instrument {
        tick,
        lot: Qty::FINEST_LOT,
        min_qty: Qty::ZERO,
        max_qty: None,
        min_notional: Money::ZERO,
        max_leverage: 100,
        maintenance_margin: Percent::clamped(dec!(0.5)),
    }
}
