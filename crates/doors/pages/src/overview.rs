//! The first page: whether anything is wrong, what is held, and what waits for its owner.

use lastword_engine::{
    health::Condition,
    readings::{Feed, WorkerHealth, WorkerState, WorkersOfAKind},
    records::EvaluationFilter,
    service::{AccountStatus, Status},
    views::latest_setups,
};
use lastword_options::performance::Floor;
use lastword_views::words::{age, words};
use maud::{Markup, html};

use crate::{
    accounts,
    attention::attention,
    controls::{mode_switch, service_switch, stop_buttons},
    holdings::holdings,
    markets::market_link,
    page::{Page, Shown},
    parts::*,
    setups::setups_table,
};

const LATEST_SETUPS: u32 = 5;

pub async fn show(page: Page) -> Shown {
    let status = page.service().status(page.accounts.clone()).await?;
    let visible = EvaluationFilter { viewer: page.caller.viewer(), ..EvaluationFilter::default() };
    let setups = latest_setups(page.service(), &visible, LATEST_SETUPS).await?;
    let setups = page.service().with_orders(setups, &page.accounts).await?;
    let is_new = is_new(&page, &status);
    let has_accounts = !status.accounts.is_empty();
    let reasons = html! { ul.plain { @for reason in &status.why_nothing_traded { li { (prose(reason)) } } } };
    let content = html! {
        div.heading.spread {
            h1 { "Overview" }
            div.row #halt data-live { (stop_buttons(&page, &page.accounts)) }
        }
        div.stack #attention data-live { (attention(&page, &status).await?) }
        div.columns {
            div.stack {
                (live_card_if(is_new, "start", "Next steps", next_steps(&page, &status)))
                (live_card_if(!is_new, "positions", "What you hold", holdings(&page, &status)))
                (live_card_if(has_accounts, "accounts", "Accounts", accounts_table(&status)))
                (live_card_if(!setups.is_empty(), "latest", "Latest setups", setups_table(&setups)))
            }
            div.stack {
                (live_card_if(!is_new && !status.why_nothing_traded.is_empty(), "silence", "Why nothing traded today", reasons))
                (live_card_if(!is_new, "mode", "Planner mode", mode_switch(&page, &status)))
                (live_card("health", "Workers and feeds", health(&page, &status)))
            }
        }
    };
    page.show("Overview", content)
}

/// Whether there is still nothing that could trade.
fn is_new(page: &Page, status: &Status) -> bool {
    let is_in_use = |standing: &AccountStatus| {
        standing.options.is_some() || !standing.orders.is_empty() || !standing.condor_orders.is_empty()
    };
    let is_set_up = !status.accounts.is_empty() && (has_markets(page, status) || status.accounts.iter().any(is_in_use));
    page.service().is_live() && !is_set_up
}

fn has_markets(page: &Page, status: &Status) -> bool {
    !status.feeds.is_empty() || !page.service().settings.markets.is_empty()
}

fn next_steps(page: &Page, status: &Status) -> Markup {
    let done = badge(Tone::Good, "done");
    html! {
        ol.steps {
            li {
                p { strong { "Add an account. " } @if !status.accounts.is_empty() { (done) } }
                @if status.accounts.is_empty() { (accounts::new_account(page)) }
            }
            li {
                p { strong { "Watch a market. " } @if has_markets(page, status) { (done) } }
                @if !has_markets(page, status) {
                    p {
                        "Start the service again as " code { "lastword serve --market bybit:ETHUSDT" }
                        ". Its prices are public, so that needs no key."
                    }
                }
            }
            li {
                p {
                    strong { "Or start with options. " }
                    "A paper account can " a href="/condors" { "scan a simulated chain" } " at once."
                }
            }
        }
        p.muted { "To see a full dashboard first, run " code { "lastword demo --serve" } "." }
    }
}

fn accounts_table(status: &Status) -> Markup {
    let header = ["Account", "Desk", "Orders", ">Equity", ">Today", "Loss budget left"];
    table(header, status.accounts.iter().flat_map(desk_rows), "")
}

/// A row for each desk that the account uses.
fn desk_rows(standing: &AccountStatus) -> Vec<[Markup; 6]> {
    let account = &standing.account;
    let row = |desk: &str, equity: Markup, today: Markup, budget: Markup| {
        let orders = if account.halt.is_some() { badge(Tone::Bad, "halted") } else { text(account.settings.autonomy) };
        [account_name(account), text(desk), orders, equity, today, budget]
    };
    let budget = match standing.day.zip(standing.loss_budget_left()) {
        Some((day, left)) => html! {
            @let whole = account.settings.limits.daily_loss_allowed(day);
            span.together { progress max=(whole) value=(left) aria-label="Loss budget left" {} " " (money(left)) }
        },
        None => html! { span.muted { "not read yet" } },
    };
    let mut rows = Vec::new();
    if standing.check.is_some() || standing.options.is_none() {
        let equity = standing.check.as_ref().map_or_else(dash, |check| money(check.equity));
        rows.push(row("perpetuals", equity, signed(standing.realised_today.get(), ""), budget));
    }
    if let Some(options) = standing.options {
        let at_least = |floor: Floor| html! { @if floor.unknown > 0 { span.muted { "at least " } } };
        let equity = match options.paper_equity {
            Some(equity) => html! { (at_least(equity)) (dollars(equity.amount)) },
            None => html! { span.muted { "shared" } },
        };
        let today = html! { (at_least(options.realised_today)) (result(Some(options.realised_today.amount))) };
        rows.push(row("options", equity, today, dash()));
    }
    rows
}

fn health(page: &Page, status: &Status) -> Markup {
    let is_live = page.service().is_live();
    let unread = status.health.unread_markets();
    let last_candle = |feed: &Feed| match feed.last_close {
        None => badge(Tone::Warn, "no candle"),
        Some(last) if !is_live => when(last),
        Some(last) if feed.is_stale(status.now) || unread.contains(&feed.market) => {
            badge(Tone::Bad, age(last, status.now))
        }
        Some(last) => badge(Tone::Good, age(last, status.now)),
    };
    html! {
        ul.pairs.reassuring {
            @if is_live { li { span { "service" } (condition_badge(status.health.condition())) } }
            @for feed in &status.feeds {
                li {
                    span { (market_link(&feed.market)) " " span.muted { (feed.timeframe) } }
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
        p.muted { @if !is_live { "No worker runs on this data. " } "Times are UTC." }
        (service_switch(page, status))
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
