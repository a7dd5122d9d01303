//! The list of setups, under the funnel that they came through.

use std::collections::BTreeSet;

use lastword_engine::{
    readings::Feed,
    records::EvaluationFilter,
    views::{ListedSetup, latest_setups},
};
use lastword_gate::{
    ids::{EvaluationId, Symbol},
    plan::Status,
};
use lastword_http::Problem;
use lastword_market::setup::EndReason;
use lastword_perps::EvaluationRow;
use lastword_research::replay::FunnelFilter;
use lastword_views::{
    input::{FieldFault, read_field, read_span},
    numbers::reward_to_risk,
    words::{
        funnel::{not_traded, stages},
        words,
    },
};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use crate::{
    filters::Filters,
    funnel::funnel,
    outcomes::setup_outcome,
    page::{Asking, Page, Shown},
    parts::*,
};

const PAGE_SIZE: usize = 50;
const STATUSES: [Status; 6] =
    [Status::Adjusted, Status::BaselineKept, Status::Fallback, Status::Failed, Status::Shadow, Status::Validated];

/// The page's query, as it was given.
#[derive(Clone, Serialize, Deserialize)]
pub struct Query {
    symbol: Option<String>,
    since: Option<String>,
    until: Option<String>,
    plan: Option<String>,
    outcome: Option<String>,
    before: Option<EvaluationId>,
    after: Option<EvaluationId>,
}

/// The funnel goes by the symbol and the dates. The list goes by the rest too.
struct Wanted {
    funnel: FunnelFilter,
    list: EvaluationFilter,
}

/// One page of the list, and whether there are others either way.
struct Listed {
    setups: Vec<ListedSetup>,
    has_newer: bool,
    has_older: bool,
}

pub async fn list(Asking(page, query): Asking<Query>) -> Shown {
    let feeds = page.service().traded_feeds().await?;
    let title = heading("Setups", "What code found, and what became of it.");
    let wanted = match query.parse(&page) {
        Ok(wanted) => wanted,
        Err(fault) => {
            return page.show_refused("Setups", html! { (title) (filter_form(&query, &feeds, Some(&fault))) });
        }
    };
    let counted = page.service().summary(wanted.funnel.clone()).await?;
    let is_followed = |symbol: &Symbol| feeds.iter().any(|feed| feed.market.symbol == *symbol);
    if counted.answer.signals == 0 && wanted.funnel.symbol.as_ref().is_some_and(|symbol| !is_followed(symbol)) {
        let fault = FieldFault::new("symbol", "no market has that symbol; choose one from the list");
        return page.show_refused("Setups", html! { (title) (filter_form(&query, &feeds, Some(&fault))) });
    }
    let stages = stages(&counted.answer.with_pois(&feeds, &wanted.funnel));
    let list_of =
        |reason: EndReason| Query { outcome: Some(reason.to_string()), plan: None, ..query.newest() }.address();
    let listed = one_page(&page, &wanted.list).await?;
    let content = html! {
        (title)
        (filter_form(&query, &feeds, None))
        (live_card("funnel", "Funnel", html! { (outdated(&counted)) (funnel(&stages, counted.answer.signals, list_of)) }))
        section.card #list data-live {
            h2 { "Setups that match: " span #count { (counted.answer.count_of(&wanted.list)) } }
            (setups_table(&listed.setups))
            (pager(&query, &listed))
        }
    };
    page.show("Setups", content)
}

impl Query {
    fn parse(&self, page: &Page) -> Result<Wanted, FieldFault> {
        let [since, until] = read_span(&self.since, &self.until)?;
        let funnel = FunnelFilter {
            symbol: read_field("symbol", &self.symbol, |text| text.to_uppercase().parse())?,
            since,
            until,
            viewer: page.caller.viewer(),
            accounts: page.accounts.iter().map(|account| account.id.clone()).collect(),
        };
        let unknown = "there is no such choice";
        let list = EvaluationFilter {
            plan_status: read_field("plan", &self.plan, |text| text.to_uppercase().parse().map_err(|_| unknown))?,
            skipped: read_field("outcome", &self.outcome, |text| EvaluationFilter::outcome(text).map_err(|_| unknown))?,
            before: self.before.clone(),
            after: self.after.clone().filter(|_| self.before.is_none()),
            ..funnel.of_setups()
        };
        Ok(Wanted { funnel, list })
    }

    /// The same filter, at its first page.
    fn newest(&self) -> Query {
        Query { before: None, after: None, ..self.clone() }
    }

    fn address(&self) -> String {
        format!("/setups?{}", serde_urlencoded::to_string(self).unwrap_or_default())
    }
}

/// It reads one more than it shows, so that no button leads to an empty page.
async fn one_page(page: &Page, filter: &EvaluationFilter) -> Result<Listed, Problem> {
    let mut rows: Vec<EvaluationRow> = latest_setups(page.service(), filter, PAGE_SIZE as u32 + 1).await?;
    let has_more = rows.len() > PAGE_SIZE;
    let is_going_back = filter.after.is_some();
    if has_more {
        rows.remove(if is_going_back { 0 } else { PAGE_SIZE });
    }
    Ok(Listed {
        setups: page.service().with_orders(rows, &page.accounts).await?,
        has_newer: if is_going_back { has_more } else { filter.before.is_some() },
        has_older: is_going_back || has_more,
    })
}

fn pager(query: &Query, Listed { setups, has_newer, has_older }: &Listed) -> Markup {
    let id = |listed: Option<&ListedSetup>| listed.map(|listed| listed.setup.id.clone());
    let newer = Query { after: id(setups.first()), ..query.newest() };
    let older = Query { before: id(setups.last()), ..query.newest() };
    html! {
        div.row {
            @if *has_newer {
                a.button href=(query.newest().address()) { "Newest" }
                a.button href=(newer.address()) { "Newer" }
            }
            @if *has_older { a.button href=(older.address()) { "Older" } }
        }
    }
}

fn filter_form(query: &Query, feeds: &[Feed], fault: Option<&FieldFault>) -> Markup {
    let filters = Filters { fault };
    let symbols = BTreeSet::from_iter(feeds.iter().map(|feed| &feed.market.symbol));
    let plans = STATUSES.map(|status| Choice::new(status, words(status).to_lowercase()));
    let outcomes = [Choice::new("executed", "taken by an account")]
        .into_iter()
        .chain(not_traded().into_iter().map(Choice::in_words));
    html! {
        form.card.filters method="get" action="/setups" {
            (filters.choice("Symbol", "symbol", &query.symbol, symbols.iter().map(|symbol| Choice::new(symbol, symbol))))
            (filters.choice("Plan", "plan", &query.plan, plans))
            (filters.choice("Outcome", "outcome", &query.outcome, outcomes))
            (filters.dates(&query.since, &query.until))
            button { "Filter" }
        }
    }
}

pub fn setups_table(setups: &[ListedSetup]) -> Markup {
    let row = |listed: &ListedSetup| {
        let setup = &listed.setup;
        let name = html! {
            a href={ "/setups/" (setup.id) } { (setup.symbol) } " " (side(setup.side))
            @if let Some(source) = &setup.source { " " span.muted { (source) } }
        };
        let rr = html! {
            (reward_to_risk(setup.baseline_rr))
            @if let Some(applied) = setup.rr.filter(|rr| *rr != setup.baseline_rr) {
                " → " strong { (reward_to_risk(applied)) }
            }
        };
        [name, setup_outcome(listed), when(setup.at), maybe(setup.score), rr, plan_badge(setup.plan_status)]
    };
    let if_none = "No setup to show. Expect about one a day from a watched 15m market.";
    table(["Setup", "Outcome", "Confirmed", ">Score", ">RR", "Plan"], setups.iter().map(row), if_none)
}
