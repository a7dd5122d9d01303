//! What has happened to a position on the options desk. Each row names its subject, and links to it.

use std::collections::BTreeMap;

use lastword_engine::{
    options::decisions_among,
    records::{Account, LinkKind, TrailEntry, Trailed},
};
use lastword_gate::ids::ProposalId;
use lastword_http::Problem;
use lastword_options::Position;
use lastword_views::words::{
    outcomes::{net_price, proposal_status},
    told,
};
use maud::{Markup, html};

use crate::{page::Page, parts::*};

const DECISIONS_SHOWN: usize = 200;

/// The number of each proposal in one trail, by its id.
type Numbers<'a> = BTreeMap<&'a str, usize>;

pub async fn trail_cards(page: &Page, account: &Account, position: &Position) -> Result<Markup, Problem> {
    let id = position.id.as_str();
    let trail = page.service().condor_trail(account, id).await?;
    let changes = Vec::from_iter(trail.iter().filter(|entry| entry.id == id).filter_map(change_row));
    let recorded = trail.len();
    let decisions = decisions_among(trail, id);
    let proposals = decisions.iter().filter(|entry| matches!(entry.what, Trailed::Proposed { .. }));
    let numbers = Numbers::from_iter(proposals.map(|entry| entry.id.as_str()).zip(1..));
    let shown = &decisions[decisions.len().saturating_sub(DECISIONS_SHOWN)..];
    let list = html! {
        ol.timeline {
            @for entry in shown {
                li {
                    span.stage { (subject(entry, id, &numbers)) }
                    div { p { (event(page, entry).await?) " " span.muted { (when(entry.at)) } } }
                }
            }
        }
        @if shown.len() < recorded {
            p.muted {
                "These are the latest decisions, " (shown.len()) " of " (recorded) " records. "
                code { "/v1/trails/" (id) } " has the searches and the repeated tries too."
            }
        }
    };
    let has_changes = !changes.is_empty();
    Ok(html! {
        (live_card_if(has_changes, "rolls", "Changes", table(["Held as", "How", "When", ">Net so far"], changes, "")))
        (live_card("trail", "Audit trail", list))
    })
}

/// `position` is the page's own. An order goes by its proposal's number, and is shown on that proposal's page.
fn subject(entry: &TrailEntry, position: &str, numbers: &Numbers) -> Markup {
    let numbered = |proposal: &str| {
        html! {
            a href={ "/proposals/" (proposal) } { (entry.kind) @if let Some(number) = numbers.get(proposal) { " " (number) } }
        }
    };
    match entry.kind {
        LinkKind::Proposal => numbered(&entry.id),
        LinkKind::Order => entry.parent_id.as_deref().map_or_else(|| text(entry.kind), numbered),
        LinkKind::Position if entry.id == position => text("this position"),
        LinkKind::Position => html! { a href={ "/condors/positions/" (entry.id) } { "another part" } },
        _ if matches!(entry.what, Trailed::Scan { .. } | Trailed::OptimizerRun { .. }) => {
            html! { a href={ "/condors/scans/" (entry.id) } { (entry.kind) } }
        }
        _ => text(entry.kind),
    }
}

/// Only the proposal itself knows whether it was rejected or withdrawn.
async fn event(page: &Page, entry: &TrailEntry) -> Result<String, Problem> {
    let Trailed::ProposalEnded { status } = entry.what else { return Ok(told(&entry.what)) };
    let (proposal, _) = page.service().proposal(&page.accounts, &ProposalId::new(&entry.id)).await?;
    Ok(proposal_status(&proposal, status).into())
}

/// The strikes that an entry of the trail left the position holding, if it changed them.
fn change_row(entry: &TrailEntry) -> Option<[Markup; 4]> {
    let (condor, how, credit) = match &entry.what {
        Trailed::PositionOpened { condor, credit, .. } => (condor, "opened".into(), credit),
        Trailed::PositionAdopted { condor, credit, .. } => (condor, "adopted".into(), credit),
        Trailed::Reduced { condor, qty, cumulative_credit } => {
            (condor, format!("{qty} left by an exit"), cumulative_credit)
        }
        Trailed::Rolled { condor, cumulative_credit } => (condor, "rolled".into(), cumulative_credit),
        _ => return None,
    };
    Some([text(condor), text(how), when(entry.at), text(net_price(*credit))])
}
