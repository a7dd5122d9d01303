//! What came of a proposal, an order or a setup, in its owner's words.

use lastword_engine::{records::Proposal, timeline::Timeline, views::Ending};
use lastword_gate::{
    options::{NetCredit, OrderPurpose, SpreadOrder, SpreadStatus},
    order::ExitReason,
    proposal::{Approver, ProposalStatus},
};
use lastword_market::setup::EndReason;
use lastword_perps::{Happened, LiveOrder};

use super::{cause_in_words, story, words};
use crate::numbers::{PriceFormat, places};

/// A proposal's status as its owner would say it. `status` is by its account's clock.
pub fn proposal_status(proposal: &Proposal, status: ProposalStatus) -> &'static str {
    match (status, proposal.answered_by) {
        (ProposalStatus::Pending, _) => "pending",
        (ProposalStatus::Expired, _) => "expired",
        (ProposalStatus::Cancelled, Some(Approver::Owner)) => "rejected",
        (ProposalStatus::Cancelled, _) => "withdrawn",
        (ProposalStatus::Confirmed, Some(Approver::Agent)) => "confirmed by an agent",
        (ProposalStatus::Confirmed, Some(Approver::StandingRule)) => "ordered by a rule",
        (ProposalStatus::Confirmed, _) => "approved",
    }
}

/// What an order on the options desk is for.
pub fn spread_purpose(order: &SpreadOrder) -> &'static str {
    match order.purpose {
        OrderPurpose::Entry(_) => "entry",
        OrderPurpose::Exit => "exit",
        OrderPurpose::SpreadRoll(_) => "roll",
        OrderPurpose::RollClose { .. } => "roll's closing half",
        OrderPurpose::RollOpen(_) => "roll's opening half",
    }
}

/// How far an order on the options desk has got, in a word or two.
pub fn spread_status(order: &SpreadOrder) -> &'static str {
    match order.status {
        SpreadStatus::Pending | SpreadStatus::Working => "working",
        SpreadStatus::Filled => "filled",
        _ if order.filled_qty() > 0 => "partly filled",
        SpreadStatus::Cancelled => "not filled",
        SpreadStatus::Rejected => "rejected",
    }
}

/// The same in a sentence, with its prices and what went wrong.
pub fn spread_outcome(order: &SpreadOrder) -> String {
    let mut told = format!("The {} {}, for {}, ", order.ticker, spread_purpose(order), order.qty);
    if order.is_live() {
        told += &format!("is working at {} or better", net_price(order.limit()));
    } else {
        told += &format!("was {}", spread_status(order));
    }
    for fill in order.executions() {
        told += &format!("; {} at {}", fill.qty, net_price(fill.net_credit));
    }
    if let Some(note) = &order.note {
        told += &format!(": {}", note.trim_end_matches('.'));
    }
    let is_half_done =
        matches!(order.purpose, OrderPurpose::RollOpen(_)) && !order.is_live() && order.filled_qty() < order.qty;
    told + if is_half_done { ". The old legs are closed, and were not replaced." } else { "." }
}

fn net_price(credit: NetCredit) -> String {
    if credit < NetCredit::ZERO { format!("{} debit", -credit) } else { format!("{credit} credit") }
}

/// An ending that the owner did not ask for.
pub fn notice(ending: &Ending) -> String {
    match ending {
        Ending::Closed(live) => closed(live),
        Ending::Unfilled { order, cause } => {
            format!("The {} entry did not fill. It was {}.", name_of(order), story::block(cause).headline)
        }
        Ending::SpreadUnfilled(order) => spread_outcome(order),
        Ending::ClosedByRule { order, rule } => format!("Closed by the {rule}. {}", spread_outcome(order)),
    }
}

fn name_of(live: &LiveOrder) -> String {
    format!("{} {}", live.order.symbol, live.order.bracket.side.pick("long", "short"))
}

fn closed(live: &LiveOrder) -> String {
    let Some(trade) = live.state.life.trade() else { return live.to_string() };
    let how = match trade.exit_reason {
        ExitReason::BreakEven => "at the stop that `break_even_at_r` had set".into(),
        ExitReason::TrailingStop => "at the stop that `trail_atr` had set".into(),
        ExitReason::MaxHold => "by the rule `max_hold_hours`".into(),
        ExitReason::Unprotected => "because its stop could not be placed".into(),
        ExitReason::ByVenue => "by the venue".into(),
        other => format!("by {}", words(other)),
    };
    let price = PriceFormat::of(&live.order.bracket).show(trade.exit_price);
    format!("The {} was closed {how}, at {price}, for {} R.", name_of(live), places(trade.r, 2))
}

/// Why a setup was not traded, in the words of whoever stopped it. Empty if it was not skipped.
pub fn why_skipped(timeline: &Timeline) -> Vec<String> {
    let Some(reason) = timeline.evaluation.skipped else { return Vec::new() };
    let entry = timeline.happened().find_map(|what| match what {
        Happened::EntryDecided(entry) => Some(entry),
        _ => None,
    });
    let entry_reasons = entry.into_iter().flat_map(|entry| entry.reasons.iter().cloned());
    let applied = timeline.plan().map(|plan| &plan.applied);
    let errors = applied.into_iter().flat_map(|applied| &applied.errors).map(|error| error.message.clone());
    let mut told = Vec::new();
    match reason {
        EndReason::EntryRejected => {
            told.push("The Entry Agent rejected it".into());
            told.extend(entry_reasons);
        }
        EndReason::EntryFailed => {
            let cause = entry.and_then(|entry| entry.failure).map_or("it gave no answer", cause_in_words);
            let fault = entry.and_then(|entry| entry.trace.as_ref()?.fault.as_ref());
            told.push(format!("The Entry Agent failed: {cause}"));
            told.extend(fault.map(|fault| fault.message.clone()));
        }
        EndReason::PlanRejected => {
            let cause = applied.and_then(|applied| applied.cause).map(cause_in_words);
            told.extend(cause.map(|cause| format!("The planner gave nothing to apply: {cause}")));
            told.extend(errors);
            told.extend(timeline.context().filter(|context| !context.baseline_clears_floor).map(|context| {
                format!(
                    "The baseline cannot stand in, since its RR is under the floor of {}",
                    context.terms.planner_min_rr
                )
            }));
        }
        EndReason::NoAccountTookIt => told.push("No account took it".into()),
        _ => {
            told.extend(entry_reasons);
            told.extend(errors);
        }
    }
    told
}
