//! What is said on Telegram, as its HTML. Text that is not ours goes in `code`, where nothing becomes a link or a command.

use lastword_engine::{
    service::{Status, StillOpen},
    timeline::Timeline,
};
use lastword_gate::{bracket::Bracket, names::Mode, wrapper::clipped};
use lastword_perps::Happened;
use lastword_store::{Account, Control, Trailed};
use maud::{Markup, html};

use crate::render::{agent_name, condor_position, places, printable, story, told, words};

/// These keep every message within Telegram's 4,096 characters.
const MAX_QUOTED_CHARS: usize = 600;
const MAX_STATUS_LINES: usize = 14;
const MAX_STATUS_CHARS: usize = 130;
const MAX_STILL_OPEN: usize = 5;

pub fn quoted(text: &str) -> Markup {
    html! { code { (clipped(&printable(text), MAX_QUOTED_CHARS)) } }
}

pub fn trade_plan(timeline: &Timeline, address: &str) -> Option<Markup> {
    let (row, terms, plan, plans) =
        (&timeline.evaluation, &timeline.context()?.terms, timeline.plan()?, timeline.plans()?);
    let levels = |it: Bracket| {
        format!("stop {}, target {}, RR {}", it.stop_loss, it.take_profit, places(it.rr().get().trunc_with_scale(2), 2))
    };
    Some(html! {
        b { "Trade Plan: " (row.symbol) " " (row.side) " at " (row.entry) } " (" (row.venue) ")\n"
        "Baseline: " (levels(plans.baseline)) "\n"
        @if let Some((answer, run)) = plan.proposal.as_ref().zip(plan.run.as_ref()) {
            "Proposed: " (plans.proposed.map_or("no valid plan".into(), levels)) "\n"
            (quoted(&format!("{}: {}", agent_name(&run.trace.agent), answer.summary))) "\n"
        }
        "Required RR: " (terms.planner_min_rr) @if plan.mode != Mode::Active { ", not enforced in " (plan.mode) " mode" } "\n"
        @if let Some(applied) = plans.applied {
            "Applied: " (levels(applied)) "\n" b { "ALLOWED" } " (" (plan.applied.status) ")"
        } @else {
            b { "REJECTED" } @if let Some(reason) = row.skipped { " (" (words(reason)) ")" }
            @if let Some(error) = plan.applied.errors.first() { "\n" (quoted(&error.to_string())) }
        }
        "\n" (address) "/setups/" (row.id)
    })
}

/// `None` for a step that is not worth a message.
pub fn of_position(account: &Account, symbol: &str, what: &Happened) -> Option<Markup> {
    let title = match what {
        Happened::Filled(_) => "Filled",
        Happened::Closed(_) => "Closed",
        Happened::Alert { .. } | Happened::OrderRejected { .. } => "Alert",
        Happened::AlertEnded { .. } => "Alert ended",
        Happened::AdjustmentOrdered(_) | Happened::AdjustmentSkipped { .. } => "Reassessed",
        _ => return None,
    };
    Some(about(account, &format!("{title}: {symbol}"), &story::block(what).headline))
}

pub fn of_condor(account: &Account, what: &Trailed) -> Option<Markup> {
    let title = match what {
        Trailed::PositionOpened { .. } | Trailed::Rolled { .. } => "Filled: condor",
        Trailed::PositionClosed { .. } => "Closed: condor",
        Trailed::OrderEnded { note: Some(_), will_retry: false, .. } => "Alert: condor order",
        Trailed::Alerted { .. } | Trailed::Reconciled { .. } => "Alert: condor",
        _ => return None,
    };
    Some(about(account, title, &told(what)))
}

pub fn of_control(account: Option<&Account>, what: &Control) -> Option<Markup> {
    let subject = account.map_or("Every account".into(), |account| format!("Account {}", account.id));
    match what {
        Control::Halted { reason } => Some(html! { b { (subject) " is halted" } "\n" (quoted(reason)) }),
        Control::Resumed => Some(html! { b { (subject) "'s halt is lifted" } }),
        Control::StrayEntryCancelled { order, symbol } => Some(html! {
            b { (subject) ": an entry that this database has no record of was cancelled" } "\n"
            (quoted(&format!("{symbol}, order {order}")))
        }),
        Control::ModeSet { mode } => Some(html! { b { "The planner mode is now " (mode) } }),
        _ => None,
    }
}

pub fn about(account: &Account, title: &str, detail: &str) -> Markup {
    let money = if account.settings.connection.is_live() { "🔴 LIVE MONEY" } else { "paper" };
    html! { b { (title) } " · " (account.id) " · " (money) "\n" (quoted(detail)) }
}

/// The reply to a halt or a flatten. `done` is said only if nothing is left.
pub fn pursued(done: &str, left: &[StillOpen]) -> Markup {
    html! {
        @if left.is_empty() { (done) } @else {
            b { "Your accounts are halted, but this is still open" } ", and is tried until it is done:"
            @for open in left.iter().take(MAX_STILL_OPEN) { "\n" (quoted(&open.to_string())) }
            @if left.len() > MAX_STILL_OPEN { "\nThe dashboard has " (left.len() - MAX_STILL_OPEN) " more." }
        }
    }
}

pub fn status(status: &Status) -> Markup {
    let of_accounts = status.accounts.iter().flat_map(|standing| {
        let (account, left) = (
            &standing.account,
            standing.loss_budget_left().map(|left| format!(", loss budget left {}", left.to_cents())),
        );
        let state = if account.halt.is_some() { "HALTED".into() } else { account.settings.autonomy.to_string() };
        [format!("{} ({}): {state}{}", account.id, account.settings.connection.money(), left.unwrap_or_default())]
            .into_iter()
            .chain(standing.orders.iter().map(|(live, _)| live.to_string()))
            .chain(standing.condors.iter().map(|(position, _)| condor_position(position)))
    });
    let lines: Vec<_> =
        status.attention().into_iter().chain(of_accounts).chain(status.why_nothing_traded.clone()).collect();
    html! {
        b { "Running, in " (status.mode.mode) " mode" }
        @for line in lines.iter().take(MAX_STATUS_LINES) { "\n" (quoted(&clipped(line.trim(), MAX_STATUS_CHARS))) }
        @if lines.len() > MAX_STATUS_LINES { "\nThe dashboard has " (lines.len() - MAX_STATUS_LINES) " more." }
    }
}
