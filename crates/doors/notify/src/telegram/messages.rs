//! What is said on Telegram, as its HTML. Text that is not ours goes in `code`, where nothing becomes a link or a
//! command.

use lastword_engine::{
    records::{Account, Control, Trailed},
    service::{AccountStatus, Status, StillOpen},
    timeline::Timeline,
};
use lastword_gate::{bracket::Bracket, names::Mode, options::SpreadOrder, wrapper::clipped};
use lastword_market::setup::{LivePoi, Outlook};
use lastword_options::Position;
use lastword_perps::{Happened, PositionRule};
use lastword_views::{
    numbers::{PriceFormat, reward_to_risk},
    words::{agent_name, condor_position, outcomes::spread_outcome, printable, story, told, words},
};
use maud::{Markup, html};

/// These keep every message within Telegram's 4,096 characters.
const MAX_QUOTED_CHARS: usize = 600;
const MAX_STATUS_LINES: usize = 14;
const MAX_STATUS_CHARS: usize = 130;
const MAX_STILL_OPEN: usize = 5;
const MAX_POIS: usize = 10;

/// Text that is not ours, made safe and kept short.
pub fn quoted(text: &str) -> Markup {
    html! { code { (clipped(&printable(text), MAX_QUOTED_CHARS)) } }
}

pub fn alert(fault: &str) -> Markup {
    html! { b { "Alert" } "\n" (quoted(fault)) }
}

pub fn resolved(news: &str) -> Markup {
    html! { b { "Resolved" } "\n" (news) }
}

/// A setup's three plans, and the gate's answer. `address` is the dashboard's.
pub fn trade_plan(timeline: &Timeline, address: &str) -> Option<Markup> {
    let setup = &timeline.evaluation;
    let required_rr = timeline.context()?.terms.planner_min_rr;
    let plan = timeline.plan()?;
    let plans = timeline.plans()?;
    Some(html! {
        b { "Trade Plan: " (setup.symbol) " " (setup.side) " at " (setup.entry) } " (" (setup.venue) ")\n"
        "Baseline: " (levels(plans.baseline)) "\n"
        @if let Some((answer, run)) = plan.proposal.as_ref().zip(plan.run.as_ref()) {
            "Proposed: " (plans.proposed.map_or("no valid plan".into(), levels)) "\n"
            (quoted(&format!("{}: {}", agent_name(&run.trace.agent), answer.summary))) "\n"
        }
        "Required RR: " (required_rr)
        @if plan.mode != Mode::Active { ", not enforced in " (plan.mode) " mode" }
        "\n"
        @if let Some(applied) = plans.applied {
            "Applied: " (levels(applied)) "\n"
            b { "ALLOWED" } " (" (plan.applied.status) ")"
        } @else {
            b { "REJECTED" }
            @if let Some(reason) = setup.skipped { " (" (words(reason)) ")" }
            @if let Some(error) = plan.applied.errors.first() { "\n" (quoted(&error.to_string())) }
        }
        "\n" (address) "/setups/" (setup.id)
    })
}

fn levels(bracket: Bracket) -> String {
    let [stop, target] = [bracket.stop_loss, bracket.take_profit].map(|price| PriceFormat::of(&bracket).show(price));
    format!("stop {stop}, target {target}, RR {}", reward_to_risk(bracket.rr()))
}

/// A step in a position's life. `None` for one that is not worth a message, as for the next two.
pub fn of_position(account: &Account, symbol: &str, what: &Happened) -> Option<Markup> {
    let title = match what {
        Happened::Filled(_) => "Filled",
        Happened::Closed(_) => "Closed",
        Happened::Alert { .. } | Happened::OrderRejected { .. } => "Alert",
        Happened::AlertEnded { .. } => "Alert ended",
        Happened::AdjustmentOrdered(_) => "Adjusting",
        Happened::AdjustmentSkipped { .. } => "Not adjusted",
        // A trailing stop moves at many a close.
        Happened::ExitRuleApplied { rule, .. } if *rule != PositionRule::TrailAtr => "Exit rule",
        _ => return None,
    };
    Some(about(account, &format!("{title}: {symbol}"), &story::block(what).headline))
}

/// A step in the life of a position on the options desk.
pub fn of_condor(account: &Account, Position { ticker, held, .. }: &Position, what: &Trailed) -> Option<Markup> {
    let with_its_legs = || format!("{} {}: {}", held.qty, held.condor, told(what));
    let (title, detail) = match what {
        Trailed::PositionOpened { .. } | Trailed::Rolled { .. } | Trailed::Reduced { .. } => ("Filled", told(what)),
        Trailed::PositionClosed { .. } => ("Closed", with_its_legs()),
        Trailed::Alerted { .. } | Trailed::Reconciled { .. } => ("Alert", with_its_legs()),
        _ => return None,
    };
    Some(about(account, &format!("{title}: {ticker} {}", words(held.condor.structure())), &detail))
}

/// An order on the options desk that has ended without doing all that it was for.
pub fn of_failed_order(account: &Account, order: &SpreadOrder) -> Markup {
    about(account, &format!("Alert: {} order", order.ticker), &spread_outcome(order))
}

pub fn of_control(account: Option<&Account>, what: &Control) -> Option<Markup> {
    let subject = account.map_or("Every account".into(), |account| format!("Account {}", account.id));
    match what {
        Control::Halted { reason } => Some(html! { b { (subject) " is halted" } "\n" (quoted(reason)) }),
        Control::StrayEntryCancelled { order, symbol } => Some(html! {
            b { (subject) ": an entry that this database has no record of was cancelled" } "\n"
            (quoted(&format!("{symbol}, order {order}")))
        }),
        Control::SignalRefused { what, refusal, .. } => {
            Some(about(account?, "Signal refused", &format!("{what}: {}", refusal.cause)))
        }
        Control::ModeSet { mode } => Some(html! { b { "The planner mode is now " (mode) } }),
        _ => None,
    }
}

/// The lifting of one account's halt, or with none of the service's. `their_own` are the reader's accounts.
pub fn resumed(account: Option<&Account>, their_own: &[Account]) -> Markup {
    let concerned = their_own.iter().filter(|own| account.is_none_or(|resumed| resumed.id == own.id));
    let still_halted = Vec::from_iter(concerned.filter_map(|own| Some(format!("{}: {}", own.id, own.halt.as_ref()?))));
    html! {
        b {
            @match account {
                Some(account) => { "Account " (account.id) "'s own halt is lifted" },
                None => "The service's halt is lifted",
            }
        }
        @if !still_halted.is_empty() { "\nStill halted: " (quoted(&still_halted.join("; "))) }
    }
}

/// The points of interest that a market's price has just reached. `address` is the dashboard's.
pub fn pois_activated(outlook: &Outlook, activated: &[&LivePoi], address: &str) -> Markup {
    let prices = PriceFormat::Places(outlook.tick.precision());
    html! {
        b { "POI activated: " (outlook.market.symbol) } " (" (outlook.market.venue) "), at " (prices.show(outlook.close))
        @for LivePoi { poi, side, .. } in activated.iter().take(MAX_POIS) {
            "\n" (poi.timeframe) " " (words(poi.level_type)) " from " (prices.show(poi.bottom)) " to " (prices.show(poi.top))
            ", for a " (side.pick("long", "short"))
        }
        @if activated.len() > MAX_POIS { "\nThe dashboard has " (activated.len() - MAX_POIS) " more." }
        "\nIt is no setup until a break confirms it.\n" (address) "/markets?market=" (outlook.market)
    }
}

/// News of one account, which always says whether its money is real.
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

/// The reply to `/status`.
pub fn status(status: &Status) -> Markup {
    let mut lines = status.attention();
    for standing in &status.accounts {
        lines.push(account_line(standing));
        lines.extend(standing.orders.iter().map(|order| order.live.to_string()));
        lines.extend(standing.condors.iter().map(|condor| condor_position(&condor.position)));
    }
    lines.extend(status.why_nothing_traded.iter().cloned());
    html! {
        b { "Running, in " (status.mode.mode) " mode" }
        @for line in lines.iter().take(MAX_STATUS_LINES) { "\n" (quoted(&clipped(line.trim(), MAX_STATUS_CHARS))) }
        @if lines.len() > MAX_STATUS_LINES { "\nThe dashboard has " (lines.len() - MAX_STATUS_LINES) " more." }
    }
}

fn account_line(standing: &AccountStatus) -> String {
    let account = &standing.account;
    let state = if account.halt.is_some() { "HALTED".into() } else { account.settings.autonomy.to_string() };
    let budget = standing.loss_budget_left().map(|left| format!(", loss budget left {}", left.to_cents()));
    format!("{} ({}): {state}{}", account.id, account.settings.connection.money(), budget.unwrap_or_default())
}
