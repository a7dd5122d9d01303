//! An account's entries: whether to take a signal, and when to withdraw what is waiting.

use jiff::SignedDuration;
use lastword_gate::{
    account::{Book, DayStart, Exposure},
    costs::Costs,
    ids::{OrderId, ProposalId},
    order::CancelReason,
    plan::Finding,
    proposal::{Approver, Autonomy, ProposalStatus, Refusal, RefusalCode},
    risk::{ApprovedOrder, Denial, Facts, approve, approve_proposed},
    units::Money,
};

use super::{Deciding, Decision, Offer, VenueFacts, midnight_before, not_pending};
use crate::{
    EntryOrigin, Happened, LiveOrder, MarketUpdate, PendingProposal, PerpetualProposal, Proposed,
    withdrawal::WaitingEntry,
};

/// How long a market entry may work at a venue that cannot be told to cancel it at once.
const MARKET_ENTRY_WORKS_FOR: SignedDuration = SignedDuration::from_secs(3);
/// How long a market entry waits for its owner's yes. Its reason was the market of that moment.
const MARKET_PROPOSAL_LASTS: SignedDuration = SignedDuration::from_mins(10);

impl<'a> Deciding<'a> {
    pub(super) fn consider_offer(&mut self, offer: &Offer, venue: &VenueFacts) {
        let book = self.book(&OrderId::of_entry(&offer.evaluation, &self.account.id), venue);
        let facts = self.facts(&book, offer.costs, venue);
        match approve(&offer.evaluation, &offer.plan, &facts) {
            Err(denials) => {
                self.record(&offer.evaluation, Happened::RiskDenied(denials));
                self.halt_for_losses(Some(facts.day));
            }
            Ok(approved) => match self.account.autonomy {
                Autonomy::Autonomous => self.enter(approved, &offer.origin),
                Autonomy::Approval => self.propose(&approved, offer),
            },
        }
    }

    /// Price and risk are checked again, and the size can only shrink.
    pub(super) fn approve_entry(&mut self, id: &ProposalId, venue: &VenueFacts, by: Approver) -> Result<(), Refusal> {
        let proposal = self.account.proposal_to_approve(id, by, self.now)?;
        let Proposed::Entry(entry) = &proposal.proposed else { return Err(not_pending(id)) };
        let book = self.book(&entry.order.id, venue);
        let facts = self.facts(&book, entry.costs, venue);
        let approved = approve_proposed(&entry.order.id, &facts)
            .map_err(|denials| refusal_for(&denials, "It stays pending; approve it again once that has changed."))?;

        self.confirm(proposal, &entry.order.id, by);
        self.enter(approved, &entry.origin);
        Ok(())
    }

    pub(super) fn withdraw_spent_entries(&mut self, update: MarketUpdate) {
        let account = self.account;
        for live in account.orders.iter().filter(|live| live.awaits_fill() && update.concerns(&live.origin)) {
            if let Some(reason) = update.reason_to_cancel(&WaitingEntry::new(&live.order, &live.origin), self.now) {
                self.cancel_entry(live, reason);
            }
        }
        for proposal in &account.proposals {
            if let Proposed::Entry(entry) = &proposal.proposed
                && update.concerns(&entry.origin)
                && let waiting = WaitingEntry::new(&entry.order, &entry.origin)
                && let Some(reason) = update.reason_to_withdraw_proposal(&waiting, self.now)
            {
                let is_late = reason == CancelReason::TimedOut;
                let status = if is_late { ProposalStatus::Expired } else { ProposalStatus::Cancelled };
                self.decide(Decision::EndProposal(proposal.id.clone(), status));
                self.record(&entry.order.evaluation, proposal.ending(status, Some(reason)));
            }
        }
    }

    /// What today began with: as it is known, or else by this equity, which is then kept for the day.
    pub(super) fn begin_day(&mut self, equity: Money) -> DayStart {
        if let Some(day) = self.account.start_of_today(self.now) {
            return day;
        }
        let day = DayStart::first_seen(midnight_before(self.now), equity, self.account.realised_today(self.now));
        self.decide(Decision::BeginDay(day));
        day
    }

    fn enter(&mut self, approved: ApprovedOrder, origin: &EntryOrigin) {
        let mut live = LiveOrder::new(&approved, origin.clone());
        if live.order.entry_kind.is_market() {
            live.origin.cancel_by = self.now + MARKET_ENTRY_WORKS_FOR;
        }
        self.record(&live.order.evaluation, Happened::RiskApproved(live.order.clone()));
        self.decide(Decision::Enter(approved, live.into()));
    }

    pub(super) fn propose(&mut self, approved: &ApprovedOrder, offer: &Offer) {
        let order = approved.order();
        let id = ProposalId::of_entry(&order.id);
        self.record(&offer.evaluation, Happened::Proposed { proposal: id.clone(), order: order.clone() });
        let entry = PerpetualProposal { order: order.clone(), origin: offer.origin.clone(), costs: offer.costs };
        let expires_at = if order.entry_kind.is_market() {
            offer.deadline.min(self.now + MARKET_PROPOSAL_LASTS)
        } else {
            offer.deadline
        };
        self.decide(Decision::Propose(PendingProposal {
            id,
            created_at: self.now,
            expires_at,
            proposed: Proposed::Entry(entry.into()),
        }));
    }

    pub(super) fn cancel_entry(&mut self, live: &LiveOrder, reason: CancelReason) {
        let mut live = live.clone();
        live.wishes.cancel(reason);
        self.decide(Decision::Wish(live.into()));
    }

    /// `candidate` is the id that the order under consideration would have.
    pub(super) fn book(&self, candidate: &OrderId, venue: &VenueFacts) -> Book {
        let account = self.account;
        let ours = account.orders.iter().map(|live| &live.order);
        let foreign = venue.holdings.iter().filter(|held| held.is_none_of(ours.clone().map(|order| &order.symbol)));
        let proposed = account.proposals.iter().filter_map(|proposal| match &proposal.proposed {
            Proposed::Entry(entry) => Some(entry.order.clone()),
            Proposed::Advice(_) | Proposed::Change(_) => None,
        });
        Book {
            exposures: ours.clone().map(Exposure::of_order).collect(),
            foreign: foreign.map(Exposure::of_holding).collect(),
            proposed: proposed.collect(),
            realised_today: account.realised_today(self.now),
            stop_outs: account.results.iter().filter(|result| result.is_stop_out).cloned().collect(),
            losses: account.losses(),
            already_ordered: account.order(candidate).is_some() || account.ended_order.as_ref() == Some(candidate),
            halt: account.halt.clone(),
        }
    }

    pub(super) fn facts<'b>(&mut self, book: &'b Book, costs: Costs, venue: &VenueFacts) -> Facts<'b>
    where
        'a: 'b,
    {
        Facts {
            day: self.begin_day(venue.balance.equity),
            account: &self.account.id,
            limits: &self.account.limits,
            costs,
            balance: venue.balance,
            instrument: venue.instrument,
            quote: venue.quote,
            book,
            now: self.now,
        }
    }
}

/// Tells whoever asked for an order why it cannot go now.
pub(super) fn refusal_for(denials: &[Finding<Denial>], next_step: &str) -> Refusal {
    let code = match denials.first().map(|denial| denial.code) {
        Some(Denial::Halted) => RefusalCode::Halted,
        Some(Denial::PriceCrossed | Denial::PriceMoved | Denial::StaleMarketData) => RefusalCode::PriceDrift,
        _ => RefusalCode::RiskLimit,
    };
    let reasons = Vec::from_iter(denials.iter().map(ToString::to_string));
    code.because(reasons.join("; "), next_step)
}
