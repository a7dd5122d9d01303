use axum::extract::Path;
use lastword_engine::{
    options::{EntryRequest, SearchRequest, last_pnl, latest_mark, needs_attention},
    readings::CondorMark,
};
use lastword_gate::{
    ids::{PositionId, SearchId},
    options::{Contracts, Held, PerShare, Terms},
    proposal::Approver,
};
use lastword_options::{Candidate, ExitWish, Feed, Position, PositionStatus};
use lastword_store::{Account, Search, TrailEntry, Trailed};
use maud::{Markup, html};
use serde::Deserialize;

use super::{
    page::{Asking, Page, Posted, Shown, go_to},
    parts::*,
    plot::Plot,
};
use crate::{http::Problem, render::told};

const CLOSED_SHOWN: u32 = 10;
const SCANS_SHOWN: u32 = 8;
const CANDIDATES: usize = 10;
const TRAIL_SHOWN: u32 = 200;

#[derive(Deserialize)]
pub struct NewScan {
    account: String,
    ticker: String,
}

#[derive(Deserialize)]
pub struct Chosen {
    rank: Option<usize>,
    qty: Option<Contracts>,
}

#[derive(Deserialize)]
pub struct ExitForm {
    withdraw: Option<String>,
}

pub async fn list(page: Page) -> Shown {
    let (mut held, mut scans) = (Vec::new(), Vec::new());
    let accounts = Vec::from_iter(page.accounts.iter().filter(|account| account.settings.connection.trades_options()));
    for account in &accounts {
        let positions = page.store().begin().await?.positions(&account.id, CLOSED_SHOWN).await?;
        for position in positions {
            held.push((*account, mark_of(&page, account, &position).await?, position));
        }
        scans.extend(
            page.store()
                .latest_searches(&account.id, SCANS_SHOWN)
                .await?
                .into_iter()
                .map(|(id, search)| (*account, id, search)),
        );
    }
    scans.sort_by(|one, other| other.1.cmp(&one.1));
    let scan_row = |(account, id, search): &(&Account, SearchId, Search)| {
        let (candidates, kind) =
            (search.candidates(), if matches!(search, Search::Run { .. }) { "optimiser run" } else { "scan" });
        let best = candidates.first()?;
        let link = html! { a href={ "/condors/scans/" (id) } { (best.ticker) " " (kind) } };
        Some([link, account_name(account), quotes(best), text(candidates.len()), text(percent(best.return_on_risk))])
    };
    let new_scan = html! {
        (select("Account", "account", None, account_options(accounts.iter().copied())))
        (field("Ticker", html! { input name="ticker" placeholder="SPY" size="8" required; }))
        button.primary { "Scan" }
    };
    page.show("Condors", html! {
        (heading("Condors", "An exact search, and positions that are watched as one unit."))
        (live_card("positions", "Positions", positions_table(held.iter().map(|(account, mark, position)| (*account, position, mark.as_ref())))))
        (card("Scans", html! {
            @if !accounts.is_empty() { (page.form("/condors", "row filters", new_scan)) }
            div #scans data-live {
                (table(["Search", "Account", "Quotes", ">Candidates", ">Best return"], scans.iter().filter_map(scan_row), "No scan yet. Run one here with a paper or Alpaca account, or from an MCP client."))
            }
        }))
    })
}

pub fn positions_table<'a>(
    positions: impl IntoIterator<Item = (&'a Account, &'a Position, Option<&'a CondorMark>)>,
) -> Markup {
    let row = |(account, position, mark): (&Account, &Position, Option<&CondorMark>)| {
        [
            html! { a.long href={ "/condors/positions/" (position.id) } { (position.held.qty) " × " (position.held.condor) } },
            account_name(account),
            status(position),
            text(position.rolls),
            dollars(position.at_risk()),
            result(last_pnl(position, mark)),
            checked(mark),
        ]
    };
    table(
        ["Condor", "Account", "Status", ">Rolls", ">At risk", ">P&L", "Checked"],
        positions.into_iter().map(row),
        "No condor yet. Scan for one, and propose it.",
    )
}

pub async fn scan(Posted(page, NewScan { account, ticker }): Posted<NewScan>) -> Shown {
    let ticker = ticker.trim().to_uppercase().parse().map_err(Problem::invalid)?;
    let request = SearchRequest {
        ticker,
        filters: Default::default(),
        unfiltered: false,
        rank_by: None,
        volatility: None,
        top: CANDIDATES,
    };
    let scan = page.service().options_desk(page.account(&account)?)?.find(&request, None).await?;
    match scan.no_match {
        Some(why) => Err(Problem::conflict(crate::mcp::no_match(&why, str::to_owned))),
        None => go_to(&format!("/condors/scans/{}", scan.id)),
    }
}

pub async fn show_scan(Path(id): Path<String>, Asking(page, Chosen { rank, .. }): Asking<Chosen>) -> Shown {
    let ((account, search), rank) = (find_scan(&page, &id).await?, rank.unwrap_or(1));
    let (candidates, chosen) = (search.candidates(), ranked(&search, rank)?);
    let row = |(candidate, place): (&&Candidate, usize)| {
        let strikes = format!(
            "{}/{} · {}/{}",
            candidate.long_put, candidate.short_put, candidate.short_call, candidate.long_call
        );
        [
            html! { a href={ "?rank=" (place) } aria-current=[(place == rank).then_some("true")] { (place) ". " (strikes) } },
            html! { (candidate.expiry) " " span.muted { (candidate.dte) " d" } },
            text(amount(candidate.net_credit.to_decimal())),
            dollars(candidate.max_loss),
            text(percent(candidate.return_on_risk)),
            maybe(candidate.pop.map(percent)),
            result(candidate.expected_value),
        ]
    };
    let one = Terms::Entry { condor: chosen.condor(), qty: Contracts::of::<1>(), credit: chosen.net_credit }.result();
    let propose = html! {
        input type="hidden" name="rank" value=(rank);
        (field("Contracts", html! { input type="number" name="qty" value="1" min="1" max=(chosen.max_qty.max(1)) required; }))
        button.primary { "Propose" }
    };
    page.show("Scan", html! {
        (heading(html! { (chosen.ticker) " at " (chosen.spot) }, html! { (account_name(&account)) " " (quotes(chosen)) }))
        (card(&format!("{rank}. {}", one.condor), html! { (payoff(&one, Some(chosen.spot))) (page.form(&format!("/condors/scans/{}", encoded(&id)), "row", propose)) }))
        (card("Candidates", html! {
            (table(["Puts · calls", "Expiry", ">Credit", ">Max loss", ">Return", ">POP", ">EV"], candidates.iter().zip(1..).map(row), ""))
            p.muted { "The credit is a share, at the natural price. Max loss and EV are USD a condor. POP and EV are estimates." }
        }))
    })
}

pub async fn propose_entry(Path(id): Path<String>, Posted(page, Chosen { rank, qty }): Posted<Chosen>) -> Shown {
    let (account, search) = find_scan(&page, &id).await?;
    let (candidate, qty) = (ranked(&search, rank.unwrap_or(1))?, qty.unwrap_or(Contracts::of::<1>()));
    let request =
        EntryRequest { ticker: candidate.ticker.clone(), candidate: candidate.into(), qty, saved_strategy_id: None };
    go_to(&format!("/proposals/{}", page.service().options_desk(&account)?.propose_entry(request).await?.standing.id))
}

pub async fn show_position(page: Page, Path(id): Path<String>) -> Shown {
    let (account, store) = (owner_of(&page, &id).await?, page.store());
    let position = store
        .begin()
        .await?
        .position(&account.id, &PositionId::new(&id))
        .await?
        .ok_or_else(|| Problem::not_found("position"))?;
    let mark = mark_of(&page, &account, &position).await?;
    let trail = store.trail(&account.id, &id, TRAIL_SHOWN).await?;
    let is_withdrawable = matches!(position.wish_in_force(account.flatten_since), Some(ExitWish::Confirmed { .. }));
    let held_as = |entry: &TrailEntry| match &entry.what {
        Trailed::PositionOpened { condor, credit, .. } => {
            Some([text(condor), text("opened"), when(entry.at), text(credit)])
        }
        Trailed::Rolled { condor, cumulative_credit } => {
            Some([text(condor), text("rolled"), when(entry.at), text(cumulative_credit)])
        }
        _ => None,
    };
    page.show("Condor", html! {
        (heading(html! { (position.held.qty) " × " (position.held.condor) }, account_name(&account)))
        section.card.live[account.settings.connection.is_live()] #position data-live {
            (figures([
                ("Status", status(&position)),
                ("P&L, USD", result(last_pnl(&position, mark.as_ref()))),
                ("Credit so far, a share", text(position.cumulative_credit())),
                ("At risk, USD", dollars(position.at_risk())),
                ("Fees, USD", dollars(position.fees)),
                ("Checked", checked(mark.as_ref())),
            ]))
            @for note in needs_attention(&position, mark.as_ref()) { p.notice.warn { (note) } }
            @if position.has_legs { (payoff(&position.held, mark.as_ref().and_then(|mark| mark.spot))) }
            @if position.is_idle() { (page.form(&page.path, "", html! { button { "Propose an exit" } })) }
            @if is_withdrawable { (page.form(&page.path, "", html! { input type="hidden" name="withdraw" value="yes"; button { "Withdraw the exit" } })) }
        }
        (live_card("rolls", "Rolls", table(["Held as", "How", "When", ">Credit so far"], trail.iter().filter(|entry| entry.id == id).filter_map(held_as), "None.")))
        (live_card("trail", "Audit trail", html! { ol.timeline { @for entry in &trail {
            li { span.stage { (entry.kind) } div { p { (told(&entry.what)) " " span.muted { (when(entry.at)) } } } }
        } } }))
    })
}

/// Proposes an exit, or withdraws one that was confirmed.
pub async fn propose_exit(Path(id): Path<String>, Posted(page, ExitForm { withdraw }): Posted<ExitForm>) -> Shown {
    let desk = page.service().options_desk(&owner_of(&page, &id).await?)?;
    let id = PositionId::new(id);
    if withdraw.is_some() {
        desk.withdraw_exit(&id, Approver::Owner).await?;
        return go_to(&format!("/condors/positions/{id}"));
    }
    go_to(&format!("/proposals/{}", desk.propose_exit(&id, None).await?.standing.id))
}

pub fn payoff(held: &Held, spot: Option<PerShare>) -> Markup {
    let (put, call) = (held.condor.put, held.condor.call);
    let (low, high) =
        (spot.map_or(put.long, |spot| spot.min(put.long)), spot.map_or(call.long, |spot| spot.max(call.long)));
    let margin = PerShare::from_units((high - low).units() / 5);
    let points = [low - margin, put.long, put.short, call.short, call.long, high + margin]
        .map(|price| (price.to_f64(), held.result_at_expiry(price).to_f64()));
    let plot = Plot::around(points);
    let marks = html! {
        (plot.line("applied", &points, true))
        @for price in held.break_evens() { (plot.upright("even", price.to_f64(), 1, &format!("break-even {price}"))) }
        @if let Some(spot) = spot { (plot.upright("spot", spot.to_f64(), 0, &format!("spot {spot}"))) }
        (plot.numbered())
    };
    html! {
        (plot.draw("The result at expiry, by the underlying's price", marks))
        p.muted {
            "The result at expiry in USD, before fees."
            @if put.expiry != call.expiry { " Its sides expire apart, so each can lose in turn, which this does not show." }
        }
    }
}

async fn mark_of(page: &Page, account: &Account, position: &Position) -> Result<Option<CondorMark>, Problem> {
    Ok(latest_mark(page.store(), position, page.service().now() + account.clock_offset).await?)
}

fn checked(mark: Option<&CondorMark>) -> Markup {
    mark.map_or_else(|| html! { span.muted { "–" } }, |mark| when(mark.at))
}

async fn owner_of(page: &Page, id: &str) -> Result<Account, Problem> {
    page.service().account_of_link(page.accounts.clone(), id).await?.ok_or_else(|| Problem::not_found("record"))
}

async fn find_scan(page: &Page, id: &str) -> Result<(Account, Search), Problem> {
    let account = owner_of(page, id).await?;
    let search = page.store().search(&account.id, &SearchId::new(id)).await?;
    Ok((account, search.ok_or_else(|| Problem::not_found("scan"))?))
}

fn ranked(search: &Search, rank: usize) -> Result<&Candidate, Problem> {
    search.candidates().get(rank.wrapping_sub(1)).copied().ok_or_else(|| Problem::not_found("candidate"))
}

fn quotes(candidate: &Candidate) -> Markup {
    html! { (badge(if candidate.feed == Feed::Simulated { "warn" } else { "" }, candidate.feed)) " " (when(candidate.quote_time)) }
}

fn status(position: &Position) -> Markup {
    let tone = match position.status {
        PositionStatus::Open => "good",
        PositionStatus::Rolling | PositionStatus::Closing => "info",
        PositionStatus::Broken => "bad",
        PositionStatus::Closed => "",
    };
    badge(tone, position.status)
}

fn percent(fraction: f64) -> String {
    format!("{:.1}%", fraction * 100.0)
}
