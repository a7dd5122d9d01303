//! What is held and what is working, on both desks, and what it has made so far.

use lastword_engine::{
    records::Account,
    service::{AccountStatus, OpenResult, Status},
    views::ShownOrder,
};
use lastword_perps::{
    LiveOrder,
    position::{Life, Protection},
};
use lastword_views::{numbers::PriceFormat, words::age};
use maud::{Markup, html};

use crate::{
    condors::{condor_row, condors_table, working_order},
    page::Page,
    parts::*,
    position::{closing_button, path_of},
};

pub fn holdings(page: &Page, status: &Status) -> Markup {
    let mut orders = Vec::new();
    let mut condors = Vec::new();
    let mut working = Vec::new();
    for AccountStatus { account, orders: its_orders, condors: its_condors, condor_orders, .. } in &status.accounts {
        orders.extend(its_orders.iter().map(|order| (account, order)));
        condors.extend(its_condors.iter().map(|condor| condor_row(account, condor)));
        working.extend(condor_orders.iter().map(|order| (account, order)));
    }
    html! {
        @if orders.is_empty() && condors.is_empty() && working.is_empty() {
            (empty("Nothing is open on either desk, and no order is working."))
        }
        (open_results(status))
        @if !orders.is_empty() { (positions_table(page, orders)) }
        @if !condors.is_empty() { div #condors { (condors_table(condors)) } }
        @for (account, order) in working { (working_order(account, order)) }
    }
}

/// Each desk's open P&L. Paper and real money are never added up.
fn open_results(status: &Status) -> Markup {
    let mut totals = Vec::new();
    for (money, is_live) in [("LIVE", true), ("paper", false)] {
        let accounts = || status.accounts.iter().filter(|it| it.account.settings.connection.is_live() == is_live);
        totals.push((
            format!("Perpetuals, {money}"),
            OpenResult::from_iter(accounts().flat_map(AccountStatus::open_perpetuals)),
        ));
        totals.push((
            format!("Options, {money}"),
            OpenResult::from_iter(accounts().flat_map(AccountStatus::open_options)),
        ));
    }
    totals.retain(|(_, open)| open.positions > 0);
    html! {
        @if !totals.is_empty() {
            dl.figures {
                @for (name, open) in totals {
                    div {
                        dt { (name) }
                        dd { (open.total().map_or_else(|| text("unknown"), |total| signed(total.get(), ""))) }
                        dd.detail {
                            "open P&L, on " (open.positions) @if open.positions == 1 { " position" } @else { " positions" }
                            @if open.unpriced > 0 { ", " (open.unpriced) " with no recent price" }
                        }
                    }
                }
            }
        }
    }
}

pub fn positions_table<'a>(page: &Page, orders: impl IntoIterator<Item = (&'a Account, &'a ShownOrder)>) -> Markup {
    let rows = orders.into_iter().map(|(account, order)| position_row(page, account, order));
    let header = ["Position", ">Open P&L", ">Entry", ">Last", ">Stop", ">Target", ">Action"];
    table(header, rows, "You have no position or entry here.")
}

fn position_row(page: &Page, account: &Account, order: &ShownOrder) -> [Markup; 7] {
    let live = &order.live;
    let held = live.held();
    let prices = PriceFormat::of(&live.order.bracket);
    let name = html! {
        a href=(path_of(live)) { (held.symbol) } " " (side(held.bracket.side)) " " span.muted { (held.qty) }
        div.detail { (account_name(account)) }
    };
    [
        name,
        open_result(order),
        entry(live),
        maybe(order.last_price.map(|price| prices.show(price))),
        stop(page, live),
        text(prices.show(held.bracket.take_profit)),
        closing_button(page, live),
    ]
}

/// Before costs.
pub fn open_result(order: &ShownOrder) -> Markup {
    html! {
        (signed_money(order.unrealised()))
        @if order.unrealised().is_some() { div.detail { (in_r(order.unrealised_r())) } }
    }
}

/// The price that it filled at, or that it waits for.
pub fn entry(live: &LiveOrder) -> Markup {
    let prices = PriceFormat::of(&live.order.bracket);
    match live.state.life.fill() {
        Some(fill) => text(prices.show(fill.price)),
        None => {
            html! { (prices.show(live.order.bracket.entry)) div.detail { (badge(Tone::Info, live.state.life.status())) } }
        }
    }
}

/// What the latest read of the venue said about an order's stop, and how long ago.
pub fn stop(page: &Page, live: &LiveOrder) -> Markup {
    let prices = PriceFormat::of(&live.order.bracket);
    if matches!(live.state.life, Life::Flat(_)) {
        return badge(Tone::Info, "closed, stop being removed");
    }
    let Some(protection) = live.protection() else {
        return html! { (prices.show(live.held().bracket.stop_loss)) div.detail { "with the entry" } };
    };
    let seen = html! {
        @if page.service().is_live() { " " span title=(protection) { (age(protection.at(), page.service().now())) } }
    };
    match protection {
        Protection::Confirmed { stop_loss, .. } => html! {
            (prices.show(*stop_loss))
            div.detail.reassuring { (badge(Tone::Good, "✓ at the venue")) (seen) }
        },
        Protection::Missing { .. } => html! { (badge(Tone::Bad, "NO STOP")) div.detail { (seen) } },
        Protection::Unknown { .. } => html! { (badge(Tone::Warn, "UNKNOWN")) div.detail { (seen) } },
    }
}
