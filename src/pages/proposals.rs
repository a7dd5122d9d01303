//! Approval. Everything shown is the server's own, apart from the proposer's reason, which is marked as theirs.

use axum::extract::Path;
use lastword_engine::proposals::summary;
use lastword_gate::{
    ids::ProposalId,
    options::{NetCredit, OptionLeg, Terms},
    proposal::{Approver, ProposalStatus},
};
use lastword_store::{Account, CondorProposal, Payload, Proposal};
use maud::{Markup, html};
use serde::Deserialize;

use super::{
    condors::payoff,
    page::{Page, Posted, Shown, go_to},
    parts::*,
};
use crate::render::words;

const SHOWN_FOR_EACH_ACCOUNT: u32 = 20;

#[derive(Deserialize)]
pub struct Answer {
    answer: Choice,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Choice {
    Approve,
    Reject,
    Reprice,
}

pub async fn list(page: Page) -> Shown {
    let (mut pending, mut answered) = (Vec::new(), Vec::new());
    for account in &page.accounts {
        let is_pending = |proposal: &Proposal| page.service().status_of(proposal, account) == ProposalStatus::Pending;
        let waiting = page.store().proposals(&account.id, Some(ProposalStatus::Pending), 100).await?;
        pending.extend(waiting.into_iter().filter(is_pending).map(|proposal| (account, proposal)));
        let latest = page.store().proposals(&account.id, None, SHOWN_FOR_EACH_ACCOUNT).await?;
        answered
            .extend(latest.into_iter().filter(|proposal| !is_pending(proposal)).map(|proposal| (account, proposal)));
    }
    answered.sort_by_key(|(_, proposal)| std::cmp::Reverse(proposal.created_at));
    let row = |(account, proposal): &(&Account, Proposal)| {
        let link = html! { a.long href={ "/proposals/" (proposal.standing.id) } { (summary(proposal, &account.settings.connection)) } };
        [link, when(proposal.created_at), status_badge(page.service().status_of(proposal, account))]
    };
    page.show("Approvals", html! {
        (heading("Approvals", "Price and risk are checked again at the moment that you approve."))
        (live_card("pending", "Waiting", html! {
            @if pending.is_empty() { (empty("Nothing waits for you. An account on approval asks here before each order.")) }
            @for (account, proposal) in &pending { (pending_row(&page, account, proposal)) }
        }))
        (live_card("answered", "Earlier", table(["Proposal", "Made", "Status"], answered.iter().map(row), "There are none yet.")))
    })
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

pub async fn show(page: Page, Path(id): Path<String>) -> Shown {
    let (proposal, account) = page.service().proposal(&page.accounts, &ProposalId::new(id)).await?;
    let (connection, is_live) = (&account.settings.connection, account.settings.connection.is_live());
    let details = match &proposal.payload {
        Payload::Condor(details) => condor(details),
        Payload::Perpetual(details) => {
            let (order, bracket) = (&details.order, details.order.bracket);
            figures([
                ("Order", html! { (side(bracket.side)) " " (order.symbol) }),
                ("Quantity, at most", text(order.qty)),
                ("Worst price", text(bracket.entry)),
                ("Stop", text(bracket.stop_loss)),
                ("Target", text(bracket.take_profit)),
                ("Loss at the stop", money(order.risk)),
            ])
        }
        Payload::Advice(details) => figures([
            ("Position", html! { (side(details.held.bracket.side)) " " (details.held.qty) " " (details.held.symbol) }),
            ("Stop now", text(details.held.bracket.stop_loss)),
            ("The Sentinel says", text(details.advice)),
        ]),
    };
    page.show("Approval", html! {
        (heading("Approval", account_name(account)))
        section.card.approval.live[is_live] {
            p.summary { (summary(&proposal, connection)) }
            div #answer data-live { (buttons(&page, account, &proposal)) }
            (details)
            @if let Some(setup) = proposal.payload.setup() { p { a href={ "/setups/" (setup) } { "See the setup and its chart" } } }
        }
    })
}

pub async fn answer(Path(id): Path<String>, Posted(page, Answer { answer }): Posted<Answer>) -> Shown {
    let (service, accounts, id) = (page.service(), &page.accounts, ProposalId::new(id));
    let answered = match answer {
        Choice::Approve => service.confirm(accounts, &id, Approver::Owner).await?,
        Choice::Reject => service.reject(accounts, &id).await?,
        Choice::Reprice => service.reprice(accounts, &id).await?,
    };
    go_to(&format!("/proposals/{}", answered.standing.id))
}

fn buttons(page: &Page, account: &Account, proposal: &Proposal) -> Markup {
    let (status, is_live) = (page.service().status_of(proposal, account), account.settings.connection.is_live());
    let can_reprice = matches!(proposal.payload, Payload::Condor(_))
        && matches!(status, ProposalStatus::Pending | ProposalStatus::Expired);
    let choices = html! {
        @if status == ProposalStatus::Pending {
            button class=(if is_live { "danger" } else { "primary" }) name="answer" value="approve" {
                (if is_live { "Approve with REAL MONEY" } else { "Approve on paper" })
            }
            button name="answer" value="reject" { "Reject" }
        }
        @if can_reprice { button name="answer" value="reprice" { "Re-price" } }
    };
    html! {
        div.row.spread {
            (page.form(&page.path, "row", choices))
            @if status == ProposalStatus::Pending { (countdown(page, account, proposal)) } @else { (status_badge(status)) }
        }
        @if status == ProposalStatus::Confirmed { p.muted { "Confirmed is not filled: " a href="/" { "the overview" } " shows what came of it." } }
    }
}

fn condor(CondorProposal { terms, candidate, reason, .. }: &CondorProposal) -> Markup {
    let (result, credit) = (terms.result(), terms.net_credit());
    let legs = match terms {
        Terms::Entry { condor, .. } | Terms::Reopen { condor, .. } => condor.opening_legs(None),
        Terms::Exit { held, .. } => held
            .condor
            .all_closing_legs(None)
            .into_iter()
            .filter(|leg| !held.missing.contains_key(&leg.symbol))
            .collect(),
        Terms::Roll(roll) => [roll.held.condor.all_closing_legs(roll.side), roll.to.opening_legs(roll.side)].concat(),
    };
    let leg = |OptionLeg { symbol, action }: &OptionLeg| {
        [
            text(words(action)),
            text(result.qty),
            text(format!("{} {} {}", symbol.root, symbol.strike, symbol.right)),
            text(symbol.expiry),
        ]
    };
    let is_exit = matches!(terms, Terms::Exit { .. });
    html! {
        (figures([
            ("Worst price, a share", text(if credit < NetCredit::ZERO { format!("{} debit", -credit) } else { format!("{credit} credit") })),
            if is_exit { ("Result before fees, USD", self::result(Some(result.cash).filter(|_| result.missing.is_empty()))) } else { ("Maximum loss, USD", dollars(result.max_loss())) },
        ]))
        (table(["Leg", ">Contracts", "Option", "Expiry"], legs.iter().map(leg), ""))
        @if !is_exit { (payoff(&result, candidate.as_ref().map(|candidate| candidate.spot))) }
        @if let Some(reason) = reason { p.muted { "The proposer's own words: " q { (reason) } } }
    }
}

fn status_badge(status: ProposalStatus) -> Markup {
    badge(if status == ProposalStatus::Confirmed { "good" } else { "warn" }, status)
}

/// The script counts down from the server's figure, so a phone's own clock does not matter.
fn countdown(page: &Page, account: &Account, proposal: &Proposal) -> Markup {
    match page.service().seconds_left(proposal, account) {
        Some(left) => html! { span.countdown role="timer" data-left=(left) { (left) " s left" } },
        None => html! { span.countdown.muted { "until superseded" } },
    }
}
