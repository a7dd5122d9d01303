//! The Condors page: what is held and what is working on the options desk.

use lastword_engine::{records::Account, views::MarkedCondor};
use lastword_gate::options::SpreadOrder;
use lastword_options::{Position, PositionStatus};
use maud::{Markup, html};

use crate::{
    adoption,
    outcomes::spread_outcome,
    page::{Page, Shown},
    parts::*,
    scans,
};

const CLOSED_SHOWN: u32 = 10;

pub async fn list(page: Page) -> Shown {
    let accounts = Vec::from_iter(page.accounts.iter().filter(|account| account.settings.connection.trades_options()));
    let mut rows = Vec::new();
    let mut working = Vec::new();
    for account in &accounts {
        let condors = page.service().condors(account, CLOSED_SHOWN).await?;
        rows.extend(condors.iter().map(|condor| condor_row(account, condor)));
        let orders = page.service().condor_orders(account, 0).await?;
        working.extend(orders.iter().map(|order| working_order(account, order)));
    }
    let content = html! {
        (heading("Condors", "An exact search, and positions that are watched as one unit."))
        (live_card("positions", "Positions", html! { (condors_table(rows)) @for order in working { (order) } }))
        (adoption::not_adopted(&page, &accounts).await?)
        (card("Scans", scans::latest(&page, &accounts).await?))
    };
    page.show("Condors", content)
}

/// A table of [`condor_row`]s.
pub fn condors_table(rows: impl IntoIterator<Item = [Markup; 7]>) -> Markup {
    let header = ["Position", "Account", "Status", ">Rolls", ">At risk", ">P&L", "Checked"];
    table(header, rows, "No condor yet. Scan for one, and propose it.")
}

pub fn condor_row(account: &Account, condor: &MarkedCondor) -> [Markup; 7] {
    let position = &condor.position;
    [
        html! { a.long href={ "/condors/positions/" (position.id) } { (name(position)) } },
        account_name(account),
        status_badge(position),
        text(position.rolls),
        dollars(position.at_risk()),
        result(condor.pnl()),
        checked_at(condor),
    ]
}

pub fn working_order(account: &Account, order: &SpreadOrder) -> Markup {
    html! {
        p { (spread_outcome(order)) " " (account_name(account)) " " a href={ "/proposals/" (order.proposal) } { "See it" } }
    }
}

pub fn name(position: &Position) -> String {
    let is_broken = position.has_legs && !position.held.is_whole();
    format!("{}{} × {}", if is_broken { "What is left of " } else { "" }, position.held.qty, position.held.condor)
}

pub fn checked_at(condor: &MarkedCondor) -> Markup {
    condor.mark.as_ref().map_or_else(dash, |mark| when(mark.at))
}

pub fn status_badge(position: &Position) -> Markup {
    let tone = match position.status {
        PositionStatus::Open => Tone::Good,
        PositionStatus::Rolling | PositionStatus::Closing => Tone::Info,
        PositionStatus::Broken => Tone::Bad,
        PositionStatus::Closed => Tone::Plain,
    };
    badge(tone, position.status)
}
