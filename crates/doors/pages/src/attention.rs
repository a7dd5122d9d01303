//! The top of the overview: what is wrong, what waits for an answer, and what has ended unasked.

use lastword_engine::{
    records::Account,
    service::Status,
    views::{Ending, Notice},
};
use lastword_http::Problem;
use lastword_views::words::outcomes::notice;
use maud::{Markup, html};
use serde::Deserialize;

use crate::{
    controls::write_offs,
    page::{Page, Posted, Shown},
    parts::*,
    proposals::pending_row,
    receipt::Receipt,
};

#[derive(Deserialize)]
pub struct Seen {
    /// The subjects of the notices that were on the page, with spaces between them. One that came since stays.
    subjects: String,
}

pub async fn attention(page: &Page, status: &Status) -> Result<Markup, Problem> {
    let faults = faults(page, status);
    let mut pending = Vec::new();
    let mut notices = Vec::new();
    for standing in &status.accounts {
        let account = &standing.account;
        pending.extend(standing.pending.iter().map(|proposal| pending_row(page, account, proposal)));
        if page.app.may_change {
            notices.extend(page.service().notices(account).await?.into_iter().map(|notice| (account, notice)));
        }
    }
    let is_calm = faults.is_empty() && page.staleness.is_empty() && pending.is_empty() && notices.is_empty();
    Ok(html! {
        @if is_calm { p.notice.good.reassuring { "Nothing needs attention." } }
        @if !faults.is_empty() {
            section.notice.warn.stack.tight {
                strong { "Needs attention" }
                ul { @for fault in &faults { li { (prose(fault)) } } }
                (write_offs(page, status))
            }
        }
        @if !pending.is_empty() { (card("Waiting for your approval", html! { @for row in &pending { (row) } })) }
        @if !notices.is_empty() { (notices_card(page, &notices)) }
    })
}

pub async fn dismiss(Posted(page, Seen { subjects }): Posted<Seen>) -> Shown {
    let subjects = Vec::from_iter(subjects.split(' '));
    let mut count = 0;
    for account in &page.accounts {
        count += page.service().dismiss(account, &subjects).await?;
    }
    page.go_back(Receipt::done(format!("Notices dismissed: {count}.")))
}

fn faults(page: &Page, status: &Status) -> Vec<String> {
    let mut faults = Vec::from_iter(status.halt.iter().map(|reason| format!("Every account is halted: {reason}.")));
    for account in page.accounts.iter().filter(|account| account.has_own_halt) {
        faults.extend(account.halt.iter().map(|reason| format!("Account {} is halted: {reason}.", account.id)));
    }
    faults.extend(status.attention());
    if let Some(cause) = &page.caller.user.telegram_fault {
        faults.push(format!("Telegram messages do not reach you ({cause}). Unblock the bot, and send it /status."));
    }
    faults
}

fn notices_card(page: &Page, notices: &[(&Account, Notice)]) -> Markup {
    let dismiss = |label: &str, subjects: &str| {
        page.form("/dismiss", "", html! { button.small name="subjects" value=(subjects) { (label) } })
    };
    let every_subject = Vec::from_iter(notices.iter().map(|(_, notice)| notice.subject.as_str())).join(" ");
    html! {
        section.card #notices {
            div.row.spread {
                h2 { "Since you last looked" }
                @if notices.len() > 1 { (dismiss("Dismiss all", &every_subject)) }
            }
            @for (account, Notice { subject, at, ending }) in notices {
                div.pending {
                    p {
                        (prose(&notice(ending))) " " a href=(page_of(ending)) { "See it" }
                        br;
                        span.muted { (account_name(account)) " " (when(*at)) }
                    }
                    (dismiss("Dismiss", subject.as_str()))
                }
            }
        }
    }
}

fn page_of(ending: &Ending) -> String {
    match ending {
        Ending::Closed(live) | Ending::Unfilled { order: live, .. } => format!("/positions/{}", live.order.id),
        Ending::SpreadUnfilled(order) => format!("/proposals/{}", order.proposal),
        Ending::ClosedByRule { order, .. } => format!("/condors/positions/{}", order.position),
        Ending::Lapsed(position) => format!("/condors/positions/{}", position.id),
    }
}
