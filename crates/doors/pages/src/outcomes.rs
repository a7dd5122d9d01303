//! How far an order has got, as a badge and its result.

use lastword_engine::views::ListedSetup;
use lastword_gate::options::{SpreadOrder, SpreadStatus};
use lastword_market::setup::EndReason;
use lastword_perps::{LiveOrder, position::Life};
use lastword_views::words::{outcomes, words};
use maud::{Markup, html};

use crate::parts::*;

const ORDERS_SHOWN: usize = 3;

/// A closed order gives its R first.
pub fn order_outcome(live: &LiveOrder) -> Markup {
    match &live.state.life {
        Life::Closed { trade, .. } => {
            html! { strong { (signed(trade.r, " R")) } " " span.together { (words(trade.exit_reason)) } }
        }
        Life::Open(_) => badge(Tone::Info, "open"),
        Life::Flat(_) => badge(Tone::Info, "closing"),
        Life::Sending(_) => badge(Tone::Warn, "being sent"),
        Life::Working(_) => badge(Tone::Info, "entry working"),
        Life::Cancelled => badge(Tone::Plain, "not filled"),
        Life::Rejected => badge(Tone::Bad, "order rejected"),
    }
}

/// Why a setup was skipped, or else what came of the viewer's own orders for it.
pub fn setup_outcome(ListedSetup { setup, orders }: &ListedSetup) -> Markup {
    match (setup.skipped, &orders[..]) {
        (Some(EndReason::NoAccountTookIt), _) => badge(Tone::Plain, "denied"),
        (Some(reason), _) => badge(Tone::Plain, reason),
        (None, []) => badge(Tone::Plain, "no order of yours"),
        (None, [only]) => order_outcome(only),
        (None, several) => html! {
            @for live in several.iter().take(ORDERS_SHOWN) {
                div { (order_outcome(live)) " " span.muted { (live.order.account) } }
            }
            @if several.len() > ORDERS_SHOWN { div.detail { "and " (several.len() - ORDERS_SHOWN) " more" } }
        },
    }
}

pub fn spread_badge(order: &SpreadOrder) -> Markup {
    let tone = match order.status {
        SpreadStatus::Pending | SpreadStatus::Working => Tone::Info,
        SpreadStatus::Filled => Tone::Good,
        SpreadStatus::Cancelled => Tone::Warn,
        SpreadStatus::Rejected => Tone::Bad,
    };
    badge(tone, outcomes::spread_status(order))
}

pub fn spread_outcome(order: &SpreadOrder) -> Markup {
    html! { (spread_badge(order)) " " (outcomes::spread_outcome(order)) }
}
