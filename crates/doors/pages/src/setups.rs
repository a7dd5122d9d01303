//! The list of setups, under the funnel that they came through.

use std::{collections::BTreeSet, fmt::Display};

use lastword_engine::{readings::Feed, records::EvaluationFilter, views::latest_setups};
use lastword_gate::{
    ids::{EvaluationId, Symbol},
    plan::Status,
};
use lastword_http::Problem;
use lastword_perps::EvaluationRow;
use lastword_views::{
    numbers::reward_to_risk,
    words::{funnel::not_traded, words},
};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use crate::{
    funnel::funnel,
    page::{Asking, Shown},
    parts::*,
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
    let wanted = EvaluationFilter {
        symbol: filter.symbol.clone(),
        plan_status: filter.plan,
        skipped: filter.outcome.as_deref().map(EvaluationFilter::outcome).transpose().map_err(Problem::invalid)?,
        before: filter.before.clone(),
        only_planned: false,
        viewer: page.caller.viewer(),
    };
    let setups = latest_setups(page.service(), &wanted, PAGE_SIZE).await?;
    let feeds = page.service().traded_feeds().await?;
    let is_chosen = |feed: &&Feed| filter.symbol.as_ref().is_none_or(|symbol| *symbol == feed.market.symbol);
    let content = html! {
        (heading("Setups", "What code found, and what became of it."))
        (live_card("funnel", "Funnel", funnel(feeds.iter().filter(is_chosen))))
        section.card {
            (filter_form(&filter, &feeds))
            div #list data-live {
                (setups_table(&setups))
                @if let Some(query) = next_page(&filter, &setups) {
                    p { a.button href={ "/setups?" (query) } { "Older" } }
                }
            }
        }
    };
    page.show("Setups", content)
}

fn filter_form(filter: &Filter, feeds: &[Feed]) -> Markup {
    let symbols = BTreeSet::from_iter(feeds.iter().map(|feed| feed.market.symbol.to_string()));
    let symbols = or_any(symbols.iter().map(in_words));
    let plans = or_any(STATUSES.map(in_words));
    let outcomes = or_any([Choice::new("executed", "offered")]).chain(not_traded().into_iter().map(in_words));
    html! {
        form.row.filters method="get" action="/setups" {
            (select("Symbol", "symbol", filter.symbol.as_ref().map(Symbol::to_string), symbols))
            (select("Plan", "plan", filter.plan.map(|status| status.to_string()), plans))
            (select("Outcome", "outcome", filter.outcome.clone(), outcomes))
            button { "Filter" }
        }
    }
}

fn in_words(code: impl Display) -> Choice {
    Choice::new(&code, words(&code))
}

fn or_any(choices: impl IntoIterator<Item = Choice>) -> impl Iterator<Item = Choice> {
    [Choice::new("", "Any")].into_iter().chain(choices)
}

/// The query for the setups before these, if there may be any.
fn next_page(filter: &Filter, setups: &[EvaluationRow]) -> Option<String> {
    let last_of_a_full_page = setups.get(PAGE_SIZE as usize - 1)?;
    serde_urlencoded::to_string(Filter { before: Some(last_of_a_full_page.id.clone()), ..filter.clone() }).ok()
}

pub fn setups_table(setups: &[EvaluationRow]) -> Markup {
    let row = |setup: &EvaluationRow| {
        let rr = html! {
            (reward_to_risk(setup.baseline_rr))
            @if let Some(applied) = setup.rr.filter(|rr| *rr != setup.baseline_rr) {
                " → " strong { (reward_to_risk(applied)) }
            }
        };
        [
            html! { a href={ "/setups/" (setup.id) } { (setup.symbol) } " " (side(setup.side)) @if let Some(source) = &setup.source { " " span.muted { (source) } } },
            when(setup.at),
            html! { @if let Some(score) = setup.score { (score) } },
            rr,
            plan_badge(setup.plan_status),
            outcome_badge(setup),
        ]
    };
    let if_none = "No setup to show. Expect about one a day from a watched 15m market.";
    table(["Setup", "Confirmed", ">Score", ">RR", "Plan", "Outcome"], setups.iter().map(row), if_none)
}

/// Why a setup was skipped, or else "offered". That claims no order, since a proposal can have gone unanswered.
pub fn outcome_badge(setup: &EvaluationRow) -> Markup {
    match setup.skipped {
        Some(reason) => badge(Tone::Plain, reason),
        None => badge(Tone::Good, "offered"),
    }
}
