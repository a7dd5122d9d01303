//! The first page: what needs attention, what is open, and the switches.

use lastword_engine::{
    health::Condition,
    readings::{Feed, WorkerHealth, WorkerState, WorkersOfAKind},
    records::{Account, EvaluationFilter},
    service::{AccountStatus, Status},
    views::{ShownOrder, latest_setups},
};
use lastword_perps::{
    LiveOrder,
    position::{Life, Protection},
};
use lastword_views::words::{age, words};
use maud::{Markup, html};

use crate::{
    condors::{condor_row, condors_table},
    controls::{halt_switch, mode_switch, write_offs},
    page::{Page, Shown},
    parts::*,
    position,
    proposals::pending_row,
    setups::setups_table,
};

const LATEST_SETUPS: u32 = 5;

pub async fn show(page: Page) -> Shown {
    let status = page.service().status(page.accounts.clone()).await?;
    let visible = EvaluationFilter { viewer: page.caller.viewer(), ..EvaluationFilter::default() };
    let setups = latest_setups(page.service(), &visible, LATEST_SETUPS).await?;
    let content = html! {
        (heading("Overview", "Times are UTC."))
        div.stack #attention data-live { (attention(&page, &status)) }
        div.columns {
            div.stack {
                (live_card("positions", "Positions and entries", positions(&page, &status)))
                (write_offs(&page, &status))
                (condors(&status))
                (live_card("accounts", "Accounts", accounts(&status)))
                (live_card("latest", "Latest setups", setups_table(&setups)))
            }
            div.stack {
                (live_card("mode", "Planner mode", mode_switch(&page, &status)))
                @if page.app.may_change { (live_card("halt", "Halt", halt_switch(&page, &status))) }
                (live_card("health", "Workers and feeds", health(&page, &status)))
                (why_nothing_traded(&status.why_nothing_traded))
            }
        }
    };
    page.show("Overview", content)
}

/// Halts, faults, and the proposals that wait.
fn attention(page: &Page, status: &Status) -> Markup {
    let items = [halts(page, status), status.attention()].concat();
    let is_any_pending = status.accounts.iter().any(|standing| !standing.pending.is_empty());
    let pending = html! {
        @for standing in &status.accounts {
            @for proposal in &standing.pending { (pending_row(page, &standing.account, proposal)) }
        }
    };
    html! {
        @if !items.is_empty() {
            section.notice.warn {
                strong { "Needs attention" }
                ul { @for item in &items { li { (prose(item)) } } }
            }
        } @else if !is_any_pending {
            p.notice.good { "Nothing needs attention." }
        }
        @if is_any_pending { (card("Waiting for your approval", pending)) }
    }
}

fn halts(page: &Page, status: &Status) -> Vec<String> {
    if let Some(reason) = &status.halt {
        return vec![format!("Every account is halted: {reason}.")];
    }
    let halt_of = |account: &Account| Some(format!("Account {} is halted: {}.", account.id, account.halt.as_ref()?));
    page.accounts.iter().filter_map(halt_of).collect()
}

fn positions(page: &Page, status: &Status) -> Markup {
    let mut orders = Vec::new();
    for standing in &status.accounts {
        orders.extend(standing.orders.iter().map(|order| (&standing.account, order)));
    }
    positions_table(page, orders)
}

pub fn positions_table<'a>(page: &Page, orders: impl IntoIterator<Item = (&'a Account, &'a ShownOrder)>) -> Markup {
    let rows = orders.into_iter().map(|(account, order)| position_row(page, account, order));
    let header = ["Position", "Account", ">Entry", ">Stop", ">Target", ">Last", ">Change"];
    table(header, rows, "No perpetual or stock is open, and no entry is working.")
}

fn position_row(page: &Page, account: &Account, ShownOrder { live, last_price }: &ShownOrder) -> [Markup; 7] {
    let held = live.held();
    let name = html! {
        a href={ "/setups/" (held.evaluation) } { (held.symbol) }
        " " (side(held.bracket.side))
        " " span.muted { (held.qty) }
    };
    let entry = match live.state.life.fill() {
        Some(fill) => text(fill.price),
        None => html! { (held.bracket.entry) " " (badge(Tone::Info, live.state.life.status())) },
    };
    [
        name,
        account_name(account),
        entry,
        stop(page, live),
        text(held.bracket.take_profit),
        maybe(*last_price),
        position::buttons(page, live),
    ]
}

/// What the latest read of the venue said about an order's stop, and how long ago.
fn stop(page: &Page, live: &LiveOrder) -> Markup {
    if matches!(live.state.life, Life::Flat(_)) {
        return badge(Tone::Info, "closed, stop being removed");
    }
    let Some(protection) = live.protection() else {
        return html! { (live.held().bracket.stop_loss) " " (badge(Tone::Plain, "with the entry")) };
    };
    html! {
        @match protection {
            Protection::Confirmed { stop_loss, .. } => { (stop_loss) " " (badge(Tone::Good, "✓ at the venue")) },
            Protection::Missing { .. } => (badge(Tone::Bad, "NO STOP")),
            Protection::Unknown { .. } => (badge(Tone::Warn, "UNKNOWN")),
        }
        " "
        span.muted title=(protection) {
            @if page.service().is_live() { (age(protection.at(), page.service().now())) }
        }
    }
}

fn condors(status: &Status) -> Markup {
    let mut rows = Vec::new();
    for standing in &status.accounts {
        rows.extend(standing.condors.iter().map(|condor| condor_row(&standing.account, condor)));
    }
    html! { div #condors data-live hidden[rows.is_empty()] { (card("Condors", condors_table(rows))) } }
}

fn accounts(status: &Status) -> Markup {
    let header = ["Account", "Orders", ">Equity", ">Today", "Loss budget left"];
    let if_none = html! { "You have no account yet. " a href="/accounts" { "Add a paper one" } "." };
    table(header, status.accounts.iter().map(account_row), if_none)
}

fn account_row(standing: &AccountStatus) -> [Markup; 5] {
    let account = &standing.account;
    let budget = match standing.day.zip(standing.loss_budget_left()) {
        Some((day, left)) => html! {
            @let whole = account.settings.limits.daily_loss_allowed(day);
            span.together { progress max=(whole) value=(left) aria-label="Loss budget left" {} " " (money(left)) }
        },
        None => html! { span.muted { "not read yet" } },
    };
    [
        account_name(account),
        if account.halt.is_some() { badge(Tone::Bad, "halted") } else { text(account.settings.autonomy) },
        standing.check.as_ref().map_or_else(dash, |check| money(check.equity)),
        signed(standing.realised_today.get(), ""),
        budget,
    ]
}

fn health(page: &Page, status: &Status) -> Markup {
    let is_live = page.service().is_live();
    let last_candle = |feed: &Feed| match feed.last_close {
        None => badge(Tone::Warn, "no candle"),
        Some(last) if !is_live => when(last),
        Some(last) if feed.is_stale(status.now) => badge(Tone::Bad, age(last, status.now)),
        Some(last) => badge(Tone::Good, age(last, status.now)),
    };
    html! {
        ul.pairs {
            @if is_live { li { span { "service" } (condition_badge(status.health.condition())) } }
            @for feed in &status.feeds {
                li {
                    span { (feed.market) " " span.muted { (feed.timeframe) } }
                    (last_candle(feed))
                }
            }
            @for (name, WorkersOfAKind { worst_state: state, count, restarts }) in WorkerHealth::by_kind(&status.health.workers) {
                li {
                    span {
                        (words(name))
                        @if count > 1 { span.muted { " × " (count) } }
                    }
                    span {
                        @if restarts > 0 { span.muted { "restarts: " (restarts) " " } }
                        (worker_badge(state))
                    }
                }
            }
        }
        @if !is_live { p.muted { "No worker runs on this data." } }
    }
}

fn condition_badge(condition: Condition) -> Markup {
    let tone = match condition {
        Condition::Ok => Tone::Good,
        Condition::Degraded => Tone::Warn,
        Condition::Down => Tone::Bad,
    };
    badge(tone, condition)
}

fn worker_badge(state: WorkerState) -> Markup {
    let tone = match state {
        WorkerState::Ok => Tone::Good,
        WorkerState::Starting => Tone::Info,
        WorkerState::Failing | WorkerState::Restarting | WorkerState::Stuck | WorkerState::Missing => Tone::Bad,
    };
    badge(tone, state)
}

fn why_nothing_traded(reasons: &[String]) -> Markup {
    let list = html! { ul.plain { @for reason in reasons { li { (prose(reason)) } } } };
    html! { div #silence data-live hidden[reasons.is_empty()] { (card("Why nothing traded today", list)) } }
}
