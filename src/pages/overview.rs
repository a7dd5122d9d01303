use lastword_engine::{
    health::Condition,
    readings::{Feed, WorkerHealth, WorkerState},
    service::{AccountStatus, Status},
};
use lastword_gate::units::Price;
use lastword_perps::{
    LiveOrder,
    position::{Life, Protection},
};
use lastword_store::Account;
use maud::{Markup, html};

use super::{
    condors::positions_table,
    controls::{halt_switch, mode_switch, write_offs},
    page::{Page, Shown},
    parts::*,
    proposals::pending_row,
    setups::setups_table,
};
use crate::render::age;

const LATEST_SETUPS: u32 = 5;

pub async fn show(page: Page) -> Shown {
    let status = page.service().status(page.accounts.clone()).await?;
    let setups = page.store().evaluations(&Default::default(), LATEST_SETUPS).await?;
    let pending: Vec<_> = status
        .accounts
        .iter()
        .flat_map(|standing| standing.pending.iter().map(|proposal| (&standing.account, proposal)))
        .collect();
    let orders = status.accounts.iter().flat_map(|standing| {
        standing.orders.iter().map(|(live, price)| position(&page, &standing.account, live, *price))
    });
    let condors: Vec<_> = status
        .accounts
        .iter()
        .flat_map(|standing| standing.condors.iter().map(|(held, mark)| (&standing.account, held, mark.as_ref())))
        .collect();
    let content = html! {
        (heading("Overview", "Times are UTC."))
        div.stack #attention data-live {
            (attention(&page, &status, pending.is_empty()))
            @if !pending.is_empty() {
                (card("Waiting for your approval", html! { @for (account, proposal) in pending { (pending_row(&page, account, proposal)) } }))
            }
        }
        div.columns {
            div.stack {
                (live_card("positions", "Positions and entries", table(
                    ["Position", "Account", ">Entry", ">Stop", ">Target", ">Last"],
                    orders,
                    "No perpetual or stock is open, and no entry is working.",
                )))
                (write_offs(&page, &status))
                div #condors data-live hidden[condors.is_empty()] { (card("Condors", positions_table(condors))) }
                (live_card("accounts", "Accounts", table(
                    ["Account", "Orders", ">Equity", ">Today", "Loss budget left"],
                    status.accounts.iter().map(account),
                    html! { "You have no account yet. " a href="/accounts" { "Add a paper one" } "." },
                )))
                (live_card("latest", "Latest setups", setups_table(&setups)))
            }
            div.stack {
                (live_card("mode", "Planner mode", mode_switch(&page, &status)))
                @if page.app.may_change { (live_card("halt", "Halt", halt_switch(&page, &status))) }
                (live_card("health", "Workers and feeds", health(&page, &status)))
                div #silence data-live hidden[status.why_nothing_traded.is_empty()] {
                    (card("Why nothing traded today", html! { ul.plain { @for reason in &status.why_nothing_traded { li { (prose(reason)) } } } }))
                }
            }
        }
    };
    page.show("Overview", content)
}

fn attention(page: &Page, status: &Status, is_all_answered: bool) -> Markup {
    let halted = page
        .accounts
        .iter()
        .filter(|_| status.halt.is_none())
        .filter_map(|account| Some((&account.id, account.halt.as_ref()?)));
    let halts = (status.halt.iter().map(|reason| format!("Every account is halted: {reason}.")))
        .chain(halted.map(|(id, reason)| format!("Account {id} is halted: {reason}.")));
    let items: Vec<_> = halts.chain(status.attention()).collect();
    html! {
        @if items.is_empty() && is_all_answered { p.notice.good { "Nothing needs attention." } }
        @if !items.is_empty() {
            section.notice.warn { strong { "Needs attention" } ul { @for item in items { li { (prose(&item)) } } } }
        }
    }
}

fn position(page: &Page, account: &Account, live: &LiveOrder, last: Option<Price>) -> [Markup; 6] {
    let held = live.held();
    let life = &live.state.life;
    let stop = match (life, live.protection()) {
        (Life::Flat(_), _) => badge("info", "closed, stop being removed"),
        (_, None) => html! { (held.bracket.stop_loss) " " (badge("", "with the entry")) },
        (_, Some(protection)) => html! {
            @match protection {
                Protection::Confirmed { stop_loss, .. } => { (stop_loss) " " (badge("good", "✓ at the venue")) },
                Protection::Missing { .. } => (badge("bad", "NO STOP")),
                Protection::Unknown { .. } => (badge("warn", "UNKNOWN")),
            }
            " " span.muted title=(protection) { @if page.service().is_live() { (age(protection.at(), page.service().now())) } }
        },
    };
    [
        html! { a href={ "/setups/" (held.evaluation) } { (held.symbol) } " " (side(held.bracket.side)) " " span.muted { (held.qty) } },
        account_name(account),
        life.fill()
            .map_or_else(|| html! { (held.bracket.entry) " " (badge("info", life.status())) }, |fill| text(fill.price)),
        stop,
        text(held.bracket.take_profit),
        maybe(last),
    ]
}

fn account(standing: &AccountStatus) -> [Markup; 5] {
    let account = &standing.account;
    let budget = standing.day.zip(standing.loss_budget_left()).map(|(day, left)| {
        let whole = account.settings.limits.daily_loss_allowed(day);
        html! { span.together { progress max=(whole) value=(left) aria-label="Loss budget left" {} " " (money(left)) } }
    });
    [
        account_name(account),
        if account.halt.is_some() { badge("bad", "halted") } else { text(account.settings.autonomy) },
        maybe(standing.check.as_ref().map(|check| amount(check.equity.get()))),
        signed(standing.realised_today.get(), ""),
        budget.unwrap_or_else(|| html! { span.muted { "not read yet" } }),
    ]
}

fn health(page: &Page, status: &Status) -> Markup {
    let is_live = page.service().is_live();
    let tone = |state| match state {
        WorkerState::Ok => "good",
        WorkerState::Starting => "info",
        WorkerState::Failing | WorkerState::Restarting | WorkerState::Stuck | WorkerState::Missing => "bad",
    };
    let condition = status.health.condition();
    let condition_tone = match condition {
        Condition::Ok => "good",
        Condition::Degraded => "warn",
        Condition::Down => "bad",
    };
    let last = |feed: &Feed| match feed.last_close {
        Some(last) if is_live => badge(if feed.is_stale(status.now) { "bad" } else { "good" }, age(last, status.now)),
        Some(last) => when(last),
        None => badge("warn", "no candle"),
    };
    html! {
        ul.pairs {
            @if is_live { li { span { "service" } (badge(condition_tone, condition)) } }
            @for feed in &status.feeds { li { span { (feed.market) " " span.muted { (feed.timeframe) } } (last(feed)) } }
            @for (name, (state, count, restarts)) in WorkerHealth::by_kind(&status.health.workers) {
                li {
                    span { (name.replace('_', " ")) @if count > 1 { span.muted { " × " (count) } } }
                    span { @if restarts > 0 { span.muted { "restarts: " (restarts) " " } } (badge(tone(state), state)) }
                }
            }
        }
        @if !is_live { p.muted { "No worker runs on this data." } }
    }
}
