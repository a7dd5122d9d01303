//! Searching for condors: the latest scans, one scan's candidates, and proposing one of them.

use std::collections::BTreeMap;

use axum::extract::Path;
use lastword_engine::{
    options::{Criteria, EntryRequest, SearchRequest},
    records::{Account, Search},
};
use lastword_gate::{
    ids::SearchId,
    options::{Contracts, Right, Structure, Terms},
};
use lastword_http::Problem;
use lastword_options::{
    Candidate, Feed,
    search::{Filter, Filters},
};
use lastword_views::{
    numbers::percent,
    words::{no_match, strikes, words},
};
use maud::{Markup, html};
use serde::Deserialize;

use crate::{
    page::{Asking, Page, Posted, Shown, go_to, if_filled},
    parts::*,
    payoff::payoff,
};

const SCANS_SHOWN: u32 = 8;
const CANDIDATES: usize = 10;

#[derive(Deserialize)]
pub struct NewScan {
    account: String,
    ticker: String,
    structure: Option<Structure>,
    /// Of each short.
    delta: Option<String>,
    width: Option<String>,
    monthly_only: Option<String>,
}

/// Which candidate, and for a proposal how many of it. Each is 1 by default.
#[derive(Deserialize)]
pub struct Chosen {
    rank: Option<usize>,
    qty: Option<Contracts>,
}

/// The form for a new scan, and these accounts' latest.
pub async fn latest(page: &Page, accounts: &[&Account]) -> Result<Markup, Problem> {
    let mut rows_by_id = BTreeMap::new();
    for account in accounts {
        for (id, search) in page.service().latest_searches(account, SCANS_SHOWN).await? {
            let row = scan_row(account, &id, &search);
            rows_by_id.insert(id, row);
        }
    }
    // Ids sort in the order that they were made.
    let newest_first = rows_by_id.into_values().rev().flatten();
    let header = ["Search", "Account", "Quotes", ">Candidates", ">Best return"];
    let if_none = "No scan yet. Run one here with a paper or Alpaca account, or from an MCP client.";
    let new_scan = html! {
        (select("Account", "account", None, accounts.iter().copied().map(account_choice)))
        (field("Ticker", html! { input name="ticker" placeholder="SPY" size="8" required; }))
        (select("Structure", "structure", None, Structure::ALL.map(|it| Choice::new(it, words(it)))))
        (field("Delta", html! { input name="delta" placeholder="0.10 to 0.25" inputmode="decimal" size="10"; }))
        (field("Width", html! { input name="width" placeholder="any" inputmode="decimal" size="5"; }))
        (select("Expiry", "monthly_only", None, [Choice::new("", "30 to 45 days"), Choice::new(true, "The monthly")]))
        button.primary { "Scan" }
    };
    Ok(html! {
        @if !accounts.is_empty() { (page.form("/condors", "row filters", new_scan)) }
        div #scans data-live { (table(header, newest_first, if_none)) }
    })
}

pub async fn run(Posted(page, form): Posted<NewScan>) -> Shown {
    let account = page.account(&form.account)?;
    let structure = form.structure.unwrap_or_default();
    let delta = if_filled::<f64>("delta", form.delta, "a delta from 0 to 1, such as 0.16")?;
    let filters = Filters {
        structure: form.structure,
        put_delta: delta.filter(|_| structure.has(Right::Put)),
        call_delta: delta.filter(|_| structure.has(Right::Call)),
        width: if_filled("width", form.width, "the wings' width in points, such as 5")?,
        monthly_only: if_filled("monthly_only", form.monthly_only, "one from the list")?,
        ..Filters::default()
    };
    if let Some((filter, why)) = filters.fault() {
        let field = if filter == Filter::Width { "width" } else { "delta" };
        return Err(Problem::invalid(format!("the {field} {why}")).at(field));
    }
    let ticker = form.ticker.trim().to_uppercase().parse().map_err(|error| Problem::invalid(error).at("ticker"))?;
    let criteria = Criteria { filters, ..Criteria::default() };
    let request = SearchRequest { criteria, ..SearchRequest::new(ticker, CANDIDATES) };
    let desk = page.service().latest_options_desk(account).await?;
    let scan = desk.find(&request, None).await?;
    match scan.no_match {
        Some(why) => Err(Problem::conflict(no_match(&why, str::to_owned))),
        None => go_to(&format!("/condors/scans/{}", scan.id)),
    }
}

pub async fn show(Path(id): Path<String>, Asking(page, Chosen { rank, .. }): Asking<Chosen>) -> Shown {
    let account = page.account_of_record(&id).await?;
    let search = find_search(&page, &account, &id).await?;
    let rank = rank.unwrap_or(1);
    let chosen = ranked(&search, rank)?;
    let one = Terms::Entry { condor: chosen.condor(), qty: Contracts::of::<1>(), credit: chosen.net_credit }.result();
    let contracts = html! { input type="number" name="qty" value="1" min="1" max=(chosen.max_qty.max(1)) required; };
    let fields = html! {
        (hidden("rank", rank))
        (field("Contracts", contracts))
        button.primary { "Propose" }
    };
    let offer = html! {
        (payoff(&one, Some(chosen.spot)))
        (page.form(&format!("/condors/scans/{}", encoded(&id)), "row", fields))
    };
    let implied = if chosen.spot_source.is_some() { ", by put-call parity" } else { "" };
    let title = format!("{} at {}{implied}", chosen.ticker, chosen.spot);
    let content = html! {
        (heading(title, html! { (account_name(&account)) " " (quotes(chosen)) }))
        (card(&format!("{rank}. {}", one.condor), offer))
        (card("Candidates", candidates(&search, rank)))
    };
    page.show("Scan", content)
}

pub async fn propose_entry(Path(id): Path<String>, Posted(page, Chosen { rank, qty }): Posted<Chosen>) -> Shown {
    let account = page.account_of_record(&id).await?;
    let search = find_search(&page, &account, &id).await?;
    let candidate = ranked(&search, rank.unwrap_or(1))?;
    let request = EntryRequest {
        ticker: candidate.ticker.clone(),
        candidate: candidate.into(),
        qty: qty.unwrap_or(Contracts::of::<1>()),
        saved_strategy_id: None,
    };
    let proposal = page.service().latest_options_desk(&account).await?.propose_entry(request).await?;
    go_to(&format!("/proposals/{}", proposal.standing.id))
}

/// A search as a row of the list. `None` if it found nothing.
fn scan_row(account: &Account, id: &SearchId, search: &Search) -> Option<[Markup; 5]> {
    let candidates = search.candidates();
    let best = candidates.first()?;
    let kind = if matches!(search, Search::Run { .. }) { "optimiser run" } else { "scan" };
    Some([
        html! { a href={ "/condors/scans/" (id) } { (best.ticker) " " (kind) } },
        account_name(account),
        quotes(best),
        text(candidates.len()),
        text(percent(best.return_on_risk)),
    ])
}

fn candidates(search: &Search, chosen_rank: usize) -> Markup {
    let row = |(candidate, rank): (&Candidate, usize)| {
        let sides = Right::BOTH.into_iter().filter_map(|right| strikes(&candidate.condor(), right));
        let label = format!("{rank}. {}", Vec::from_iter(sides).join(" · "));
        [
            html! { a href={ "?rank=" (rank) } aria-current=[(rank == chosen_rank).then_some("true")] { (label) } },
            html! { (candidate.expiry) " " span.muted { (candidate.dte) " d" } },
            text(amount(candidate.net_credit.to_decimal())),
            dollars(candidate.max_loss),
            text(percent(candidate.return_on_risk)),
            maybe(candidate.pop.map(percent)),
            result(candidate.expected_value),
            text(&candidate.events),
        ]
    };
    let header = ["Strikes", "Expiry", ">Credit", ">Max loss", ">Return", ">POP", ">EV", "Events"];
    html! {
        (table(header, search.candidates().into_iter().zip(1..).map(row), ""))
        p.muted {
            "The credit is a share, at the natural price. Max loss and EV are USD for one. POP and EV are estimates."
        }
    }
}

/// Where a candidate's quotes came from, and when.
fn quotes(candidate: &Candidate) -> Markup {
    let tone = if candidate.feed == Feed::Simulated { Tone::Warn } else { Tone::Plain };
    html! { (badge(tone, candidate.feed)) " " (when(candidate.quote_time)) }
}

async fn find_search(page: &Page, account: &Account, id: &str) -> Result<Search, Problem> {
    page.service().search(account, &SearchId::new(id)).await?.ok_or_else(|| Problem::not_found("scan"))
}

/// The candidate at `rank`, which counts from 1.
fn ranked(search: &Search, rank: usize) -> Result<&Candidate, Problem> {
    search.candidates().get(rank.wrapping_sub(1)).copied().ok_or_else(|| Problem::not_found("candidate"))
}
