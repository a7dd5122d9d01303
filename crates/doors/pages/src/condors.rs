//! The condors that are held: the list of them, and one with its rolls and its trail.

use std::{fmt::Display, str::FromStr};

use axum::extract::Path;
use lastword_engine::{
    options::ExitRequest,
    records::{Account, TrailEntry, Trailed},
    views::MarkedCondor,
};
use lastword_gate::{
    ids::PositionId,
    options::{Part, Right},
    proposal::Approver,
};
use lastword_http::Problem;
use lastword_options::{ExitWish, Position, PositionStatus};
use lastword_views::words::{closer, told, words};
use maud::{Markup, html};
use serde::Deserialize;

use crate::{
    adoption,
    notes::note_card,
    page::{Page, Posted, Shown, go_to},
    parts::*,
    payoff::payoff,
    scans,
};

const CLOSED_SHOWN: u32 = 10;
const TRAIL_SHOWN: u32 = 200;

#[derive(Deserialize)]
pub struct ExitForm {
    withdraw: Option<String>,
    qty: Option<String>,
    side: Option<String>,
    limit_price: Option<String>,
}

pub async fn list(page: Page) -> Shown {
    let accounts = Vec::from_iter(page.accounts.iter().filter(|account| account.settings.connection.trades_options()));
    let mut rows = Vec::new();
    for account in &accounts {
        let condors = page.service().condors(account, CLOSED_SHOWN).await?;
        rows.extend(condors.iter().map(|condor| condor_row(account, condor)));
    }
    let content = html! {
        (heading("Condors", "An exact search, and positions that are watched as one unit."))
        (live_card("positions", "Positions", condors_table(rows)))
        (adoption::not_adopted(&page, &accounts).await?)
        (card("Scans", scans::latest(&page, &accounts).await?))
    };
    page.show("Condors", content)
}

pub async fn show_position(page: Page, Path(id): Path<String>) -> Shown {
    let account = page.account_of_record(&id).await?;
    let found = page.service().condor(&account, &PositionId::new(&id)).await?;
    let condor = found.ok_or_else(|| Problem::not_found("position"))?;
    let trail = page.service().condor_trail(&account, &id, TRAIL_SHOWN).await?;
    let holdings = trail.iter().filter(|entry| entry.id == id).filter_map(holding_row);
    let content = html! {
        (heading(name(&condor.position), account_name(&account)))
        (position_card(&page, &account, &condor))
        (exit_card(&page, &condor.position))
        (note_card(&page, &account, &id).await?)
        (live_card("rolls", "Changes", table(["Held as", "How", "When", ">Credit so far"], holdings, "None.")))
        (live_card("trail", "Audit trail", trail_list(&trail)))
    };
    page.show("Condor", content)
}

/// Proposes an exit, or withdraws one that was confirmed.
pub async fn propose_exit(Path(id): Path<String>, Posted(page, form): Posted<ExitForm>) -> Shown {
    let desk = page.service().latest_options_desk(&page.account_of_record(&id).await?).await?;
    let id = PositionId::new(id);
    if form.withdraw.is_some() {
        desk.withdraw_exit(&id, Approver::Owner).await?;
        return go_to(&format!("/condors/positions/{id}"));
    }
    let part = Part { qty: if_filled("qty", form.qty)?, side: if_filled("side", form.side)? };
    let request = ExitRequest { part, limit_price: if_filled("limit_price", form.limit_price)?, reason: None };
    let proposal = desk.propose_exit(&id, request).await?;
    go_to(&format!("/proposals/{}", proposal.standing.id))
}

/// A field that may be left empty.
pub fn if_filled<T: FromStr<Err: Display>>(name: &str, typed: Option<String>) -> Result<Option<T>, Problem> {
    let typed = typed.as_deref().map(str::trim).filter(|typed| !typed.is_empty());
    typed.map(str::parse).transpose().map_err(|error| Problem::invalid(format!("{name}: {error}")))
}

/// A table of [`condor_row`]s.
pub fn condors_table(rows: impl IntoIterator<Item = [Markup; 7]>) -> Markup {
    let header = ["Condor", "Account", "Status", ">Rolls", ">At risk", ">P&L", "Checked"];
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

fn position_card(page: &Page, account: &Account, condor: &MarkedCondor) -> Markup {
    let position = &condor.position;
    let spot = condor.mark.as_ref().and_then(|mark| mark.spot);
    let strategy = position.opened_with.as_ref();
    let is_withdrawable = match position.wish_in_force(account.flatten_since) {
        Some(ExitWish::Confirmed { .. }) => true,
        Some(ExitWish::Rule { rule, .. }) => strategy.is_some_and(|strategy| strategy.sets(rule)),
        Some(ExitWish::Flatten { .. }) | None => false,
    };
    let rules = account.settings.exit_rules.for_position(position).in_words();
    html! {
        section.card.live[account.settings.connection.is_live()] #position data-live {
            (figures([
                ("Status", status_badge(position)),
                ("P&L, USD", result(condor.pnl())),
                ("Opened for, a share", maybe(position.opening_credit)),
                ("Credit so far, a share", text(position.cumulative_credit())),
                ("At risk, USD", dollars(position.at_risk())),
                ("Fees, USD", dollars(position.fees)),
                ("Checked", checked_at(condor)),
            ]))
            @for note in condor.needs_attention() { p.notice.warn { (note) } }
            @if position.has_legs { (payoff(&position.held, spot)) }
            p.muted {
                (sentence(&words(position.held.condor.structure())))
                @if let Some(strategy) = strategy { " Found by the strategy " q { (strategy.name) } "." }
                @if let Some(by) = position.closed_by { " Closed by " (closer(by)) "." }
                @if position.has_legs && !rules.is_empty() { " Its rules close it " (rules.join(", or ")) "." }
            }
            @if is_withdrawable {
                (page.form(&page.path, "", html! { (hidden("withdraw", "yes")) button { "Withdraw the exit" } }))
            }
        }
    }
}

/// It is not kept up to date, which would empty its fields.
fn exit_card(page: &Page, position: &Position) -> Markup {
    let held = &position.held;
    let sides = Right::BOTH.map(|right| Choice::new(right, format!("Only the {right}s")));
    let fields = html! {
        @if held.is_whole() {
            (field("Contracts", html! { input type="number" name="qty" min="1" max=(held.qty) placeholder="all"; }))
            @if held.condor.only_side().is_none() {
                (select("Side", "side", None, [Choice::new("", "Both")].into_iter().chain(sides)))
            }
            (field("Limit, a share", html! {
                input type="number" name="limit_price" min="0.01" step="0.01" placeholder="market";
            }))
        }
        button { "Propose an exit" }
    };
    html! { @if position.is_idle() && page.app.may_change { (card("Close", page.form(&page.path, "row", fields))) } }
}

/// The strikes that an entry of the trail left the position holding, if it changed them.
fn holding_row(entry: &TrailEntry) -> Option<[Markup; 4]> {
    match &entry.what {
        Trailed::PositionOpened { condor, credit, .. } => {
            Some([text(condor), text("opened"), when(entry.at), text(credit)])
        }
        Trailed::PositionAdopted { condor, credit, .. } => {
            Some([text(condor), text("adopted"), when(entry.at), text(credit)])
        }
        Trailed::Reduced { condor, qty, cumulative_credit } => {
            Some([text(condor), text(format!("{qty} left by an exit")), when(entry.at), text(cumulative_credit)])
        }
        Trailed::Rolled { condor, cumulative_credit } => {
            Some([text(condor), text("rolled"), when(entry.at), text(cumulative_credit)])
        }
        _ => None,
    }
}

fn trail_list(trail: &[TrailEntry]) -> Markup {
    html! {
        ol.timeline {
            @for entry in trail {
                li {
                    span.stage { (entry.kind) }
                    div { p { (told(&entry.what)) " " span.muted { (when(entry.at)) } } }
                }
            }
        }
    }
}

fn name(position: &Position) -> String {
    format!("{} × {}", position.held.qty, position.held.condor)
}

fn checked_at(condor: &MarkedCondor) -> Markup {
    condor.mark.as_ref().map_or_else(dash, |mark| when(mark.at))
}

fn status_badge(position: &Position) -> Markup {
    let tone = match position.status {
        PositionStatus::Open => Tone::Good,
        PositionStatus::Rolling | PositionStatus::Closing => Tone::Info,
        PositionStatus::Broken => Tone::Bad,
        PositionStatus::Closed => Tone::Plain,
    };
    badge(tone, position.status)
}
