//! One account's closed trades, and what the models have cost.

use axum::{http::header, response::IntoResponse};
use jiff::{SignedDuration, Timestamp};
use lastword_gate::{order::Trade, run::Role, units::Money};
use lastword_options::{Position, PositionStatus};
use lastword_research::replay::Results;
use lastword_store::{Account, ModelRun, Spend};
use maud::{Markup, html};
use rust_decimal::{Decimal, prelude::ToPrimitive};
use serde::Deserialize;

use super::{
    condors::positions_table,
    page::{Asking, Page, Shown},
    parts::*,
    plot::Plot,
};
use crate::{
    http::Problem,
    render::{places, words},
};

const TRADES_COUNTED: u32 = 200;
const TRADES_LISTED: usize = 30;
const MOST_EXPORTED: u32 = 100_000;
const RUNS_LISTED: u32 = 20;
const MONTH: SignedDuration = SignedDuration::from_hours(30 * 24);
const ALL_TIME: std::ops::Range<Timestamp> = Timestamp::UNIX_EPOCH..Timestamp::MAX;

#[derive(Deserialize)]
pub struct Chosen {
    account: Option<String>,
}

impl Chosen {
    /// By default, the one that closed a trade last.
    async fn of<'a>(&self, page: &'a Page) -> Result<Option<&'a Account>, Problem> {
        if let Some(name) = &self.account {
            return page.account(name).map(Some);
        }
        let mut latest = Vec::new();
        for account in page.accounts.iter().rev() {
            latest.push((
                page.store().trades(&account.id, ALL_TIME, 1).await?.pop().map(|trade| trade.closed_at),
                account,
            ));
        }
        Ok(latest.into_iter().max_by_key(|(closed_at, _)| *closed_at).map(|(_, account)| account))
    }
}

pub async fn show(Asking(page, chosen): Asking<Chosen>) -> Shown {
    let of_account = match chosen.of(&page).await? {
        Some(account) => of_account(&page, account).await?,
        None => card("Closed trades", empty("You have no account yet, so there is nothing to show.")),
    };
    page.show("Journal", html! { (heading("Journal", "Results are after fees and funding. 1R is an order's planned loss.")) (of_account) (model_cost(&page).await?) })
}

async fn of_account(page: &Page, account: &Account) -> Result<Markup, Problem> {
    let (trades, condors) = closed(page, account, TRADES_COUNTED).await?;
    let results = Results::of(trades.iter().rev(), Money::ZERO);
    let row = |trade: &Trade| {
        [
            html! { a href={ "/setups/" (trade.evaluation_id) } { (trade.symbol) } " " (side(trade.side)) },
            when(trade.closed_at),
            text(trade.entry_price),
            text(places(trade.exit_price.get(), trade.entry_price.get().scale())),
            text(words(trade.exit_reason)),
            signed(trade.pnl.get(), ""),
            signed(trade.r, " R"),
        ]
    };
    Ok(html! {
        section.card.live[account.settings.connection.is_live()] {
            form.row.filters method="get" action="/journal" {
                (select("Account", "account", Some(account.id.to_string()), account_options(&page.accounts)))
                button { "Show" }
                a.button href={ "/journal.csv?account=" (encoded(account.id.as_str())) } download { "Export CSV" }
            }
            div #results data-live { @if trades.is_empty() { (empty("No perpetual or stock trade has closed on this account yet.")) } @else {
                (figures([
                    (if trades.len() == TRADES_COUNTED as usize { "Latest trades" } else { "Trades" }, text(results.trades)),
                    ("Total", signed(results.total_r, " R")),
                    ("P&L", signed(results.pnl.get(), "")),
                    ("Won", maybe(results.win_rate.map(|rate| format!("{}%", places(rate * Decimal::ONE_HUNDRED, 0))))),
                    ("Profit factor", maybe(results.profit_factor.map(|factor| places(factor, 2)))),
                    ("Fees and funding", money(results.fees + results.funding)),
                ]))
                (equity_curve(&trades))
                (table(["Trade", "Closed", ">Entry", ">Exit", "By", ">P&L", ">Result"], trades.iter().take(TRADES_LISTED).map(row), ""))
            } }
        }
        @if !condors.is_empty() { (card("Closed condors", positions_table(condors.iter().take(TRADES_LISTED).map(|position| (account, position, None))))) }
    })
}

/// Newest first.
async fn closed(page: &Page, account: &Account, limit: u32) -> Result<(Vec<Trade>, Vec<Position>), Problem> {
    let trades = page.store().trades(&account.id, ALL_TIME, limit).await?;
    let mut condors = page.store().begin().await?.positions(&account.id, limit).await?;
    condors.retain(|position| position.status == PositionStatus::Closed);
    Ok((trades, condors))
}

fn equity_curve(newest_first: &[Trade]) -> Markup {
    let (Some(first), Some(last)) = (newest_first.last(), newest_first.first()) else { return html! {} };
    let (mut total, x) = (Money::ZERO, |time: Timestamp| time.as_second() as f64);
    let totals = newest_first.iter().rev().map(|trade| {
        total += trade.pnl;
        (x(trade.closed_at), total.get().to_f64().unwrap_or_default())
    });
    let points = Vec::from_iter([(x(first.opened_at), 0.0)].into_iter().chain(totals));
    let plot = Plot::around(points.iter().copied());
    let ends = html! { @for time in [first.opened_at, last.closed_at] { (plot.label(x(time), &time.strftime("%Y-%m-%d").to_string())) } };
    html! { h2 { "Equity curve, as the change from closed trades" } (plot.draw("Equity curve", html! { (plot.line("applied", &points, true)) (ends) })) }
}

async fn model_cost(page: &Page) -> Result<Markup, Problem> {
    let (store, runs, mut roles) = (page.store(), page.store().model_runs(RUNS_LISTED).await?, Vec::new());
    // A replay's runs are dated in its own history.
    let now = runs.first().filter(|_| !page.service().is_live()).map_or(page.service().now(), |run| run.at);
    for role in Role::ALL.into_iter().filter(|_| !runs.is_empty()) {
        let (today, month) = (store.spend(role, now).await?, store.spend(role, now - MONTH).await?);
        let cost = |spend: &Spend| html! { (places(spend.cost_usd.get(), 4)) @if spend.unpriced > 0 { " " (badge("warn", format!("+ {} unpriced", spend.unpriced))) } };
        roles.push([
            text(role.title()),
            text(today.tokens),
            cost(&today),
            text(month.runs),
            text(month.tokens),
            cost(&month),
        ]);
    }
    let run = |run: &ModelRun| {
        [
            html! { a href={ "/setups/" (run.evaluation_id) } { (when(run.at)) } },
            text(run.role.title()),
            text(&run.agent),
            text(format!("{} ms", run.latency_ms)),
            text(run.usage),
            maybe(run.cost_usd.map(|cost| places(cost.get(), 4))),
        ]
    };
    Ok(live_card(
        "cost",
        "Model cost",
        html! {
            (table(["Role", ">Tokens today", ">USD today", ">Runs, 30 days", ">Tokens, 30 days", ">USD, 30 days"], roles, "No model has run. The built-in rules agents are not AI, and cost nothing."))
            @if !runs.is_empty() { h2 { "Latest runs" } (table(["Run", "Role", "Model", ">Latency", ">Tokens", ">USD"], runs.iter().map(run), "")) }
        },
    ))
}

pub async fn export(Asking(page, chosen): Asking<Chosen>) -> Shown {
    let account = chosen.of(&page).await?.ok_or_else(|| Problem::not_found("account"))?;
    let ((trades, condors), money) =
        (closed(&page, account, MOST_EXPORTED).await?, account.settings.connection.money());
    let data = page.store().purpose();
    let perpetuals = trades.iter().rev().map(|it| {
        let words =
            [it.evaluation_id.to_string(), it.symbol.to_string(), it.side.to_string(), it.exit_reason.to_string()];
        let numbers = [
            it.qty.get(),
            it.entry_price.get(),
            it.exit_price.get(),
            it.fees.get(),
            it.funding.get(),
            it.pnl.get(),
            it.r,
        ];
        (words, [Some(it.opened_at), Some(it.closed_at)], numbers.map(Some))
    });
    let condors = condors.iter().rev().map(|it| {
        let words =
            [it.id.to_string(), it.held.condor.to_string(), "CONDOR".into(), it.note.clone().unwrap_or_default()];
        let numbers = [
            Some(it.held.qty.into()),
            None,
            None,
            Some(it.fees.to_decimal()),
            None,
            it.result().map(|pnl| pnl.to_decimal()),
            None,
        ];
        (words, [Some(it.opened_at), it.closed_at], numbers)
    });
    let header = "account,money,data,id,symbol,side,exit_reason,opened_at,closed_at,qty,entry_price,exit_price,fees,funding,pnl,r";
    let mut file = csv::Writer::from_writer(Vec::new());
    file.write_record(header.split(',')).map_err(Problem::internal)?;
    for (words, times, numbers) in perpetuals.chain(condors) {
        let words = [account.id.to_string(), money.into(), data.to_string()].into_iter().chain(words).map(as_text);
        let values = times
            .map(|time| time.map(|time| time.to_string()))
            .into_iter()
            .chain(numbers.map(|number| number.map(|number| number.to_string())));
        file.write_record(words.chain(values.map(Option::unwrap_or_default))).map_err(Problem::internal)?;
    }
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8"),
        (header::CONTENT_DISPOSITION, "attachment; filename=\"journal.csv\""),
    ];
    Ok((headers, file.into_inner().map_err(Problem::internal)?).into_response())
}

/// A spreadsheet would run a cell that starts like a formula.
fn as_text(cell: String) -> String {
    if cell.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{cell}") } else { cell }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_cell_is_never_a_formula() {
        assert_eq!(
            ["=1+1", "\t@SUM(A1)", "-2", "SPY"].map(|cell| super::as_text(cell.into())),
            ["'=1+1", "'\t@SUM(A1)", "'-2", "SPY"]
        );
    }
}
