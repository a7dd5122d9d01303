//! Approval. Everything shown is the server's own, apart from the proposer's reason, which is marked as theirs.

use std::cmp::Reverse;

use axum::extract::Path;
use lastword_engine::{
    proposals::summary,
    records::{Account, CondorProposal, Payload, Proposal},
    views::ProposalOutcome,
};
use lastword_gate::{
    ids::ProposalId,
    options::{OptionLeg, Terms},
    proposal::{Approver, ProposalStatus},
};
use lastword_http::Problem;
use lastword_views::{
    numbers::PriceFormat,
    words::{outcomes, words},
};
use maud::{Markup, html};
use serde::Deserialize;

use crate::{
    outcomes::{order_outcome, spread_badge, spread_outcome},
    page::{Page, Posted, Shown},
    parts::*,
    payoff::payoff,
    position::path_of,
    receipt::Receipt,
};

const PENDING_SHOWN: u32 = 100;
const EARLIER_SHOWN: u32 = 20;

#[derive(Deserialize)]
pub struct AnswerForm {
    answer: Answer,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Answer {
    Approve,
    Reject,
    Reprice,
}

pub async fn list(page: Page) -> Shown {
    let service = page.service();
    let mut pending = Vec::new();
    let mut earlier = Vec::new();
    for account in &page.accounts {
        for proposal in service.pending_proposals(account, PENDING_SHOWN).await? {
            pending.push(pending_row(&page, account, &proposal));
        }
        for proposal in service.proposals(account, None, EARLIER_SHOWN).await? {
            if service.status_of(&proposal, account) != ProposalStatus::Pending {
                earlier.push((account, proposal));
            }
        }
    }
    earlier.sort_by_key(|(_, proposal)| Reverse(proposal.created_at));
    let mut rows = Vec::new();
    for (account, proposal) in earlier.iter().take(EARLIER_SHOWN as usize) {
        rows.push(earlier_row(&page, account, proposal).await?);
    }
    let waiting = html! {
        @if pending.is_empty() { (empty("Nothing waits for you. An account on approval asks here before each order.")) }
        @for row in &pending { (row) }
    };
    let content = html! {
        (heading("Approvals", "Price and risk are checked again at the moment that you approve."))
        (live_card("pending", "Waiting", waiting))
        (live_card("answered", "The latest that have ended", table(["Proposal", "Made", "Answer", "Order"], rows, "There are none yet.")))
    };
    page.show("Approvals", content)
}

pub async fn show(page: Page, Path(id): Path<String>) -> Shown {
    let (proposal, account) = page.service().proposal(&page.accounts, &ProposalId::new(id)).await?;
    let connection = &account.settings.connection;
    let content = html! {
        (heading("Approval", account_name(account)))
        section.card.approval.live[connection.is_live()] {
            p.summary { (summary(&proposal, connection)) }
            div #answer data-live {
                (buttons(&page, account, &proposal))
                @if let Some(outcome) = page.service().outcome_of(&proposal, account).await? { (what_came_of_it(&outcome)) }
            }
            (details(&proposal.payload))
            @if let Some(setup) = proposal.payload.setup() {
                p { a href={ "/setups/" (setup) } { "See the setup and its chart" } }
            }
        }
    };
    page.show("Approval", content)
}

pub async fn answer(Path(id): Path<String>, Posted(page, AnswerForm { answer }): Posted<AnswerForm>) -> Shown {
    let id = ProposalId::new(id);
    let service = page.service();
    let answered = match answer {
        Answer::Approve => service.confirm(&page.accounts, &id, Approver::Owner).await?,
        Answer::Reject => service.reject_as_owner(&page.accounts, &id).await?,
        Answer::Reprice => service.reprice(&page.accounts, &id).await?,
    };
    let done = match answer {
        Answer::Approve => "Approved. This page follows the order.",
        Answer::Reject => "Rejected. Nothing was ordered.",
        Answer::Reprice => "This is a new proposal, at the present price.",
    };
    page.go_on(&format!("/proposals/{}", answered.standing.id), Receipt::done(done))
}

pub fn pending_row(page: &Page, account: &Account, proposal: &Proposal) -> Markup {
    html! {
        div.pending.live[account.settings.connection.is_live()] {
            p { (money_badge(account)) " " (summary(proposal, &account.settings.connection)) }
            (countdown(page, account, proposal))
            a.button.primary href={ "/proposals/" (proposal.standing.id) } { "Review" }
        }
    }
}

async fn earlier_row(page: &Page, account: &Account, proposal: &Proposal) -> Result<[Markup; 4], Problem> {
    let summary = summary(proposal, &account.settings.connection);
    let order = match page.service().outcome_of(proposal, account).await? {
        Some(ProposalOutcome::Order(order)) => order_outcome(&order.live),
        Some(ProposalOutcome::Spreads(orders)) => orders.last().map_or_else(dash, spread_badge),
        None => dash(),
    };
    Ok([
        html! { a.long href={ "/proposals/" (proposal.standing.id) } { (summary) } },
        when(proposal.created_at),
        status_badge(proposal, page.service().status_of(proposal, account)),
        order,
    ])
}

fn what_came_of_it(outcome: &ProposalOutcome) -> Markup {
    match outcome {
        ProposalOutcome::Order(order) => html! {
            p #outcome { "The order: " (order_outcome(&order.live)) " " a href=(path_of(&order.live)) { "See it" } }
            @for alert in &order.live.state.alerts { p.notice.warn { (prose(&alert.message)) } }
        },
        ProposalOutcome::Spreads(orders) => html! {
            div.stack.tight #outcome {
                @for order in orders { p { (spread_outcome(order)) } }
                @if let Some(filled) = orders.iter().find(|order| !order.is_live() && order.filled_qty() > 0) {
                    p { a href={ "/condors/positions/" (filled.position) } { "See the position" } }
                }
            }
        },
    }
}

fn buttons(page: &Page, account: &Account, proposal: &Proposal) -> Markup {
    let status = page.service().status_of(proposal, account);
    let is_pending = status == ProposalStatus::Pending;
    let is_condor = matches!(proposal.payload, Payload::Condor(_));
    let choices = html! {
        @if is_pending {
            @if account.settings.connection.is_live() {
                button.danger name="answer" value="approve" { "Approve with REAL MONEY" }
            } @else {
                button.primary name="answer" value="approve" { "Approve on paper" }
            }
            button name="answer" value="reject" { "Reject" }
        }
        @if is_condor && (is_pending || status == ProposalStatus::Expired) {
            button name="answer" value="reprice" { "Re-price" }
        }
    };
    html! {
        div.row.spread {
            (page.form(&page.path, "row", choices))
            @if is_pending { (countdown(page, account, proposal)) } @else { (status_badge(proposal, status)) }
        }
    }
}

fn details(payload: &Payload) -> Markup {
    match payload {
        Payload::Condor(details) => condor_details(details),
        Payload::Perpetual(details) => {
            let order = &details.order;
            let price = |price| text(PriceFormat::of(&order.bracket).show(price));
            figures([
                ("Order", html! { (side(order.bracket.side)) " " (order.symbol) }),
                ("Quantity, at most", text(order.qty)),
                ("Worst price", price(order.bracket.entry)),
                ("Stop", price(order.bracket.stop_loss)),
                ("Target", price(order.bracket.take_profit)),
                ("Loss at the stop", money(order.risk)),
            ])
        }
        Payload::Advice(details) => {
            let held = &details.held;
            figures([
                ("Position", html! { (side(held.bracket.side)) " " (held.qty) " " (held.symbol) }),
                ("Stop now", text(PriceFormat::of(&held.bracket).show(held.bracket.stop_loss))),
                ("The Sentinel says", text(details.advice)),
            ])
        }
        Payload::Change(details) => {
            let held = &details.held;
            figures([
                ("Order", html! { (side(held.bracket.side)) " " (held.qty) " " (held.symbol) }),
                ("Stop now", text(PriceFormat::of(&held.bracket).show(held.bracket.stop_loss))),
                ("An agent asks to", text(details.adjustment)),
            ])
        }
    }
}

fn condor_details(CondorProposal { terms, planned, candidate, reason, .. }: &CondorProposal) -> Markup {
    let after = terms.result();
    // An exit of one side leaves a spread, which is shown as an entry's would be.
    let is_exit = matches!(terms, Terms::Exit { part, .. } if part.side.is_none());
    let price = outcomes::net_price(terms.net_credit());
    let outcome = if is_exit {
        // With a leg missing, the cash is not the whole result.
        ("Result before fees, USD", result(after.missing.is_empty().then_some(after.cash)))
    } else {
        ("Maximum loss, USD", dollars(after.max_loss()))
    };
    let leg_row = |OptionLeg { symbol, action }: &OptionLeg, qty: u32| {
        let option = format!("{} {} {}", symbol.root, symbol.strike, symbol.right);
        [text(words(action)), text(qty), text(option), text(symbol.expiry)]
    };
    html! {
        (figures([("Worst price, a share", text(price)), outcome]))
        @if let Some(planned) = planned {
            (table(["Leg", ">Contracts", "Option", "Expiry"], planned.legs.iter().map(|leg| leg_row(leg, planned.qty)), ""))
        }
        @if !is_exit { (payoff(&after, candidate.as_ref().map(|candidate| candidate.spot))) }
        @if let Some(reason) = reason { p.muted { "The proposer's own words: " q { (reason) } } }
    }
}

/// It is never green, since a yes is not yet a fill.
fn status_badge(proposal: &Proposal, status: ProposalStatus) -> Markup {
    let tone = if status == ProposalStatus::Expired { Tone::Warn } else { Tone::Plain };
    badge(tone, outcomes::proposal_status(proposal, status))
}

/// The time that is left. The script counts down from the server's figure, so a phone's own clock does not matter.
fn countdown(page: &Page, account: &Account, proposal: &Proposal) -> Markup {
    match page.service().seconds_left(proposal, account) {
        Some(left) => html! { span.countdown role="timer" data-left=(left) { (left) " s left" } },
        None => html! { span.countdown.muted { "until superseded" } },
    }
}
