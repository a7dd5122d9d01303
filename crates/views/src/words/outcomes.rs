//! What came of a proposal, an order or a setup, in its owner's words.

use std::collections::BTreeSet;

use lastword_engine::{records::Proposal, timeline::Timeline, views::Ending};
use lastword_gate::{
    options::{NetCredit, OrderPurpose, Right, SpreadOrder, SpreadStatus},
    order::ExitReason,
    proposal::{Approver, ProposalStatus},
};
use lastword_market::setup::EndReason;
use lastword_perps::{Happened, LiveOrder};

use super::{cause_in_words, closer, story, words};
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
    let mut told =
        format!("The {} {} ({}), for {}, ", order.ticker, spread_purpose(order), strikes_of(order), order.qty);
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

/// Such as `437/439 puts, 463/465 calls`.
fn strikes_of(order: &SpreadOrder) -> String {
    let side = |right: Right| {
        let contracts = order.legs.iter().map(|leg| &leg.symbol).filter(|contract| contract.right == right);
        let strikes = BTreeSet::from_iter(contracts.map(|contract| contract.strike));
        let listed = Vec::from_iter(strikes.iter().map(ToString::to_string)).join("/");
        (!strikes.is_empty()).then(|| format!("{listed} {right}s"))
    };
    Vec::from_iter(Right::BOTH.into_iter().filter_map(side)).join(", ")
}

/// A price a share, such as `0.82 debit`.
pub fn net_price(credit: NetCredit) -> String {
    let amount = credit.to_decimal().abs().normalize();
    format!("{} {}", places(amount, amount.scale().max(2)), if credit < NetCredit::ZERO { "debit" } else { "credit" })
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
        Ending::Lapsed(position) => {
            let result = position.result().map_or("an unknown result".into(), |pnl| format!("{pnl} USD"));
            let by = position.closed_by.map(closer).unwrap_or_default();
            format!("{} {} was closed by {by}, for {result}.", position.held.qty, position.held.condor)
        }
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
