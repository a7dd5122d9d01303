//! What an outside signal ends: `flat` ends all that its source has in the symbol, and a side ends the opposite one.

use lastword_gate::{order::EntryOrder, proposal::ProposalStatus};
use lastword_market::outside::{SignalRequest, names_symbol};

use super::{Deciding, Decision};
use crate::{EntryOrigin, Happened, LiveOrder, Proposed, position::CloseReason};

impl Deciding<'_> {
    /// It needs no approval, on any account: it only reduces risk, and the owner's own source asks for it.
    pub(super) fn make_way_for(&mut self, request: &SignalRequest) {
        let account = self.account;
        for live in account.orders.iter().filter(|live| live.is_ended_by(request) && !live.wishes.wants_close()) {
            let mut live = live.clone();
            live.wishes.close(CloseReason::REQUESTED);
            let what = Happened::EndedBySignal { source: request.source.clone(), side: request.side };
            self.record(&live.order.evaluation, what);
            self.decide(Decision::Wish(live.into()));
        }
        for proposal in &account.proposals {
            if let Proposed::Entry(entry) = &proposal.proposed
                && ends(request, &entry.order, &entry.origin)
            {
                self.decide(Decision::EndProposal(proposal.id.clone(), ProposalStatus::Cancelled));
                self.record(&entry.order.evaluation, proposal.ending(ProposalStatus::Cancelled, None));
            }
        }
    }
}

impl LiveOrder {
    /// Whether the signal wants this order gone. Another source's orders, and the built-in setups', are not its to end.
    pub fn is_ended_by(&self, request: &SignalRequest) -> bool {
        ends(request, &self.order, &self.origin)
    }
}

fn ends(request: &SignalRequest, order: &EntryOrder, origin: &EntryOrigin) -> bool {
    origin.source.as_ref() == Some(&request.source)
        && names_symbol(&request.symbol, &order.symbol)
        && request.side.side() != Some(order.bracket.side)
}
