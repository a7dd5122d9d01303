use std::collections::BTreeSet;

use lastword_engine::readings::Feed;
use lastword_gate::{
    ids::{EvaluationId, Symbol},
    plan::Status,
};
use lastword_market::setup::EndReason::*;
use lastword_perps::EvaluationRow;
use lastword_store::EvaluationFilter;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::{
    funnel::funnel,
    page::{Asking, Shown},
    parts::*,
};
use crate::{
    http::Problem,
    render::{places, words},
};

const PAGE_SIZE: u32 = 50;
const STATUSES: [Status; 6] =
    [Status::Adjusted, Status::BaselineKept, Status::Fallback, Status::Failed, Status::Shadow, Status::Validated];

#[derive(Clone, Serialize, Deserialize)]
pub struct Filter {
    symbol: Option<Symbol>,
    plan: Option<Status>,
    outcome: Option<String>,
    before: Option<EvaluationId>,
}

pub async fn list(Asking(page, filter): Asking<Filter>) -> Shown {
    let Filter { symbol, plan: plan_status, outcome, before } = filter.clone();
    let skipped = outcome.as_deref().map(EvaluationFilter::outcome).transpose().map_err(Problem::invalid)?;
    let rows = page
        .store()
        .evaluations(&EvaluationFilter { symbol, plan_status, skipped, before, only_planned: false }, PAGE_SIZE)
        .await?;
    let mut feeds = page.store().readings::<Feed>().await?;
    feeds.retain(|feed| feed.is_traded);
    let last = rows.last().filter(|_| rows.len() == PAGE_SIZE as usize);
    let older = last
        .and_then(|last| serde_urlencoded::to_string(Filter { before: Some(last.id.clone()), ..filter.clone() }).ok());
    let any_of = |values: Vec<String>| {
        [(String::new(), "Any".to_owned())]
            .into_iter()
            .chain(values.into_iter().map(|value| (value.clone(), words(value).replace("executed", "offered"))))
    };
    let symbols = BTreeSet::from_iter(feeds.iter().map(|feed| feed.market.symbol.to_string()));
    let outcomes = [Missed, BaselineUnsound, EntryFailed, EntryRejected, PlanRejected, NoAccountTookIt]
        .map(|reason| reason.to_string());
    let chosen = feeds.iter().filter(|feed| filter.symbol.as_ref().is_none_or(|symbol| *symbol == feed.market.symbol));
    page.show("Setups", html! {
        (heading("Setups", "What code found, and what became of it."))
        (live_card("funnel", "Funnel", funnel(chosen)))
        section.card {
            form.row.filters method="get" action="/setups" {
                (select("Symbol", "symbol", filter.symbol.as_ref().map(Symbol::to_string), any_of(symbols.into_iter().collect())))
                (select("Plan", "plan", filter.plan.map(|status| status.to_string()), any_of(STATUSES.map(|status| status.to_string()).into())))
                (select("Outcome", "outcome", outcome, any_of([&["executed".to_owned()][..], &outcomes].concat())))
                button { "Filter" }
            }
            div #list data-live {
                (setups_table(&rows))
                @if let Some(query) = older { p { a.button href={ "/setups?" (query) } { "Older" } } }
            }
        }
    })
}

pub fn setups_table(rows: &[EvaluationRow]) -> Markup {
    let row = |row: &EvaluationRow| {
        let applied = row.rr.filter(|rr| *rr != row.baseline_rr);
        [
            html! { a href={ "/setups/" (row.id) } { (row.symbol) } " " (side(row.side)) },
            when(row.at),
            text(row.score.map(|score| score.to_string()).unwrap_or_default()),
            html! { (places(row.baseline_rr.get(), 2)) @if let Some(rr) = applied { " → " strong { (places(rr.get(), 2)) } } },
            plan_badge(row.plan_status),
            outcome_badge(row),
        ]
    };
    let none = "No setup to show. Expect about one a day from a watched 15m market.";
    table(["Setup", "Confirmed", ">Score", ">RR", "Plan", "Outcome"], rows.iter().map(row), none)
}

/// An account can still have left its proposal unanswered, so this claims no order.
pub fn outcome_badge(row: &EvaluationRow) -> Markup {
    row.skipped.map_or_else(|| badge("good", "offered"), |reason| badge("", reason))
}
