//! One position on the options desk, with its controls.

use axum::extract::Path;
use lastword_engine::{
    options::{ExitRequest, RollRequest},
    records::{Account, Connection},
    views::MarkedCondor,
};
use lastword_gate::{
    ids::PositionId,
    options::{Held, OptionLeg, Part, Right, RollIntent},
    proposal::Approver,
};
use lastword_http::Problem;
use lastword_options::{ExitWish, Position, PositionStatus, rolls::RollAims};
use lastword_views::words::{closer, outcomes::net_price, words};
use maud::{Markup, html};
use serde::Deserialize;

use crate::{
    condor_trail::trail_cards,
    condors::{checked_at, name, status_badge},
    notes::note_card,
    page::{Page, Posted, Shown, go_to, if_filled},
    parts::*,
    payoff::payoff,
    receipt::Receipt,
};

#[derive(Deserialize)]
pub struct ExitForm {
    withdraw: Option<String>,
    qty: Option<String>,
    side: Option<String>,
    limit_price: Option<String>,
}

#[derive(Deserialize)]
pub struct RollForm {
    side: Option<String>,
    target_dte: Option<String>,
    keep_strikes: Option<String>,
    credit_only: Option<String>,
}

pub async fn show(page: Page, Path(id): Path<String>) -> Shown {
    let account = page.account_of_record(&id).await?;
    let found = page.service().condor(&account, &PositionId::new(&id)).await?;
    let condor = found.ok_or_else(|| Problem::not_found("position"))?;
    let position = &condor.position;
    let may_close = position.is_idle() && page.app.may_change;
    let may_roll = may_close && position.status == PositionStatus::Open;
    let content = html! {
        div #name data-live { (heading(name(position), account_name(&account))) }
        (position_card(&page, &account, &condor))
        (live_card_if(may_close, "exit", "Close", html! { @if may_close { (exit_form(&page, position)) } }))
        (live_card_if(may_roll, "roll", "Roll", html! { @if may_roll { (roll_form(&page, position)) } }))
        (note_card(&page, &account, &id).await?)
        (trail_cards(&page, &account, position).await?)
    };
    page.show("Position", content)
}

/// Proposes an exit, or withdraws one that was confirmed.
pub async fn propose_exit(Path(id): Path<String>, Posted(page, form): Posted<ExitForm>) -> Shown {
    let desk = page.service().latest_options_desk(&page.account_of_record(&id).await?).await?;
    let id = PositionId::new(id);
    if form.withdraw.is_some() {
        desk.withdraw_exit(&id, Approver::Owner).await?;
        return page.go_on(&page.path, Receipt::done("The exit is withdrawn, and no order is working for it."));
    }
    let qty = if_filled("qty", form.qty, "a whole number of contracts")?;
    let side = if_filled("side", form.side, "put or call")?;
    let limit_price = if_filled("limit_price", form.limit_price, "a price a share, such as 0.45")?;
    let proposal = desk.propose_exit(&id, ExitRequest { part: Part { qty, side }, limit_price, reason: None }).await?;
    go_to(&format!("/proposals/{}", proposal.standing.id))
}

/// Proposes the best roll of the kind that is asked for.
pub async fn propose_roll(Path(id): Path<String>, Posted(page, form): Posted<RollForm>) -> Shown {
    let desk = page.service().latest_options_desk(&page.account_of_record(&id).await?).await?;
    let side: Option<Right> = if_filled("side", form.side, "put or call")?;
    let aims = RollAims {
        target_dte: if_filled("target_dte", form.target_dte, "a whole number of days")?,
        keep_strikes: if_filled("keep_strikes", form.keep_strikes, "one from the list")?,
        credit_only: if_filled("credit_only", form.credit_only, "one from the list")?.unwrap_or(false),
    };
    let request = RollRequest {
        position: PositionId::new(id),
        intent: if side.is_some() { RollIntent::SpreadRoll } else { RollIntent::FullRoll },
        side,
        aims,
        candidate: None,
        short_strike: None,
        long_strike: None,
        expiry: None,
        close_credit: None,
        open_credit: None,
    };
    go_to(&format!("/proposals/{}", desk.propose_roll(request).await?.standing.id))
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
                ("Net so far, a share", text(net_price(position.cumulative_credit()))),
                ("At risk, USD", dollars(position.at_risk())),
                ("Fees, USD", dollars(position.fees)),
                ("Checked", checked_at(condor)),
            ]))
            @for note in condor.needs_attention() { p.notice.warn { (note) } }
            @if position.has_legs {
                // The payoff of a broken one depends on shares and fills that we never saw.
                @if position.held.is_whole() { (payoff(&position.held, spot)) } @else { (legs_held(&position.held)) }
            }
            p.muted {
                (sentence(&words(position.held.condor.structure())))
                @if account.settings.connection == Connection::Paper { " Its quotes are simulated." }
                @if let Some(whole) = &position.part_of {
                    " It was split from " a href={ "/condors/positions/" (whole) } { "another position" } "."
                }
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

fn legs_held(held: &Held) -> Markup {
    let row = |OptionLeg { symbol, action }: OptionLeg| {
        [
            text(format!("{} {} {}", symbol.root, symbol.strike, symbol.right)),
            text(if action.is_buy() { "long" } else { "short" }),
            text(held.holds(&symbol)),
            text(symbol.expiry),
        ]
    };
    table(["Still held", "Side", ">Contracts", "Expiry"], held.legs().into_iter().map(row), "No leg is held.")
}

fn exit_form(page: &Page, position: &Position) -> Markup {
    let held = &position.held;
    let fields = html! {
        @if held.is_whole() {
            (field("Contracts", html! { input type="number" name="qty" min="1" max=(held.qty) placeholder="all"; }))
            (side_choice(held))
            (field("Limit, a share", html! {
                input type="number" name="limit_price" min="0.01" step="0.01" placeholder="market";
            }))
        }
        button { "Propose an exit" }
    };
    page.form(&page.path, "row", fields)
}

fn roll_form(page: &Page, position: &Position) -> Markup {
    let fields = html! {
        (side_choice(&position.held))
        (field("To, in days", html! { input type="number" name="target_dte" min="1" placeholder="any"; }))
        (select("Strikes", "keep_strikes", None, [Choice::new(false, "New ones"), Choice::new(true, "The same")]))
        (select("Price", "credit_only", None, [Choice::new("", "Any"), Choice::new(true, "Only a credit")]))
        button { "Propose a roll" }
    };
    page.form(&format!("/condors/rolls/{}", position.id), "row", fields)
}

/// Nothing, for a lone spread.
fn side_choice(held: &Held) -> Markup {
    let sides = Right::BOTH.map(|right| Choice::new(right, format!("Only the {right}s")));
    let choices = [Choice::new("", "Both")].into_iter().chain(sides);
    html! { @if held.condor.only_side().is_none() { (select("Side", "side", None, choices)) } }
}
