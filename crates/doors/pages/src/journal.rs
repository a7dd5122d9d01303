//! One account's closed trades, and what the models have cost.

use jiff::Timestamp;
use lastword_engine::{
    readings::title,
    records::{Account, ModelRun, Spend},
    views::{ClosedTrades, ModelCosts, RoleSpend},
};
use lastword_gate::{order::Trade, units::Money};
use lastword_http::Problem;
use lastword_research::replay::Results;
use lastword_views::{
    numbers::{exit_price, float, percent_of, places},
    words::words,
};
use maud::{Markup, html};
use serde::Deserialize;

use crate::{
    condors::{condor_row, condors_table},
    page::{Asking, Page, Shown},
    parts::*,
    plot::Plot,
};

const TRADES_COUNTED: u32 = 200;
const TRADES_LISTED: usize = 30;
const RUNS_LISTED: u32 = 20;
const COST_PLACES: u32 = 4;

#[derive(Deserialize)]
pub struct Chosen {
    account: Option<String>,
}

impl Chosen {
    /// The account that is named, or else the one that closed a trade last, or else the first.
    pub async fn account<'a>(&self, page: &'a Page) -> Result<Option<&'a Account>, Problem> {
        if let Some(name) = &self.account {
            return page.account(name).map(Some);
        }
        let mut chosen = page.accounts.first();
        let mut latest = None;
        for account in &page.accounts {
            let closed_at = page.service().last_closed_at(account).await?;
            if closed_at > latest {
                latest = closed_at;
                chosen = Some(account);
            }
        }
        Ok(chosen)
    }
}

pub async fn show(Asking(page, chosen): Asking<Chosen>) -> Shown {
    let trades = match chosen.account(&page).await? {
        Some(account) => closed_trades(&page, account, &page.service().closed_trades(account, TRADES_COUNTED).await?),
        None => card("Closed trades", empty("You have no account yet, so there is nothing to show.")),
    };
    let costs = page.service().model_costs(RUNS_LISTED, &page.caller.viewer()).await?;
    let content = html! {
        (heading("Journal", "Results are after fees and funding. 1R is an order's planned loss."))
        (trades)
        (live_card("cost", "Model cost", model_costs(&costs)))
    };
    page.show("Journal", content)
}

fn closed_trades(page: &Page, account: &Account, closed: &ClosedTrades) -> Markup {
    let condors = closed.condors.iter().take(TRADES_LISTED).map(|condor| condor_row(account, condor));
    html! {
        section.card.live[account.settings.connection.is_live()] {
            form.row.filters method="get" action="/journal" {
                (select("Account", "account", Some(account.id.to_string()), page.accounts.iter().map(account_choice)))
                button { "Show" }
                a.button href={ "/journal.csv?account=" (encoded(account.id.as_str())) } download { "Export CSV" }
            }
            div #results data-live { (results(&closed.perpetuals)) }
        }
        @if !closed.condors.is_empty() { (card("Closed condors", condors_table(condors))) }
    }
}

fn results(newest_first: &[Trade]) -> Markup {
    if newest_first.is_empty() {
        return empty("No perpetual or stock trade has closed on this account yet.");
    }
    let results = Results::of(newest_first.iter().rev(), Money::ZERO);
    let counted = if newest_first.len() == TRADES_COUNTED as usize { "Latest trades" } else { "Trades" };
    let header = ["Trade", "Closed", ">Entry", ">Exit", "By", ">P&L", ">Result"];
    html! {
        (figures([
            (counted, text(results.trades)),
            ("Total", signed(results.total_r, " R")),
            ("P&L", signed(results.pnl.get(), "")),
            ("Won", maybe(results.win_rate.map(percent_of))),
            ("Profit factor", maybe(results.profit_factor.map(|factor| places(factor, 2)))),
            ("Fees and funding", money(results.fees + results.funding)),
        ]))
        (equity_curve(newest_first))
        (table(header, newest_first.iter().take(TRADES_LISTED).map(trade_row), ""))
    }
}

fn trade_row(trade: &Trade) -> [Markup; 7] {
    [
        html! { a href={ "/setups/" (trade.evaluation_id) } { (trade.symbol) } " " (side(trade.side)) },
        when(trade.closed_at),
        text(trade.entry_price),
        text(exit_price(trade)),
        text(words(trade.exit_reason)),
        signed(trade.pnl.get(), ""),
        signed(trade.r, " R"),
    ]
}

fn equity_curve(newest_first: &[Trade]) -> Markup {
    let Some((oldest, newest)) = newest_first.last().zip(newest_first.first()) else { return html! {} };
    let x_of = |time: Timestamp| time.as_second() as f64;
    let mut points = vec![(x_of(oldest.opened_at), 0.0)];
    let mut total = Money::ZERO;
    for trade in newest_first.iter().rev() {
        total += trade.pnl;
        points.push((x_of(trade.closed_at), float(total.get())));
    }
    let plot = Plot::around(points.iter().copied());
    let marks = html! {
        (plot.shaded_line("applied", &points))
        @for time in [oldest.opened_at, newest.closed_at] {
            (plot.label(x_of(time), &time.strftime("%Y-%m-%d").to_string()))
        }
    };
    html! {
        h2 { "Equity curve, as the change from closed trades" }
        (plot.draw("Equity curve", marks))
    }
}

fn model_costs(ModelCosts { roles, latest_runs }: &ModelCosts) -> Markup {
    let by_role = ["Role", ">Tokens today", ">USD today", ">Runs, 30 days", ">Tokens, 30 days", ">USD, 30 days"];
    let if_none = "No model has run. The built-in rules agents are not AI, and cost nothing.";
    html! {
        (table(by_role, roles.iter().map(role_row), if_none))
        @if !latest_runs.is_empty() {
            h2 { "Latest runs" }
            (table(["Run", "Role", "Model", ">Latency", ">Tokens", ">USD"], latest_runs.iter().map(run_row), ""))
        }
    }
}

fn role_row(RoleSpend { role, rival, today, last_30_days }: &RoleSpend) -> [Markup; 6] {
    let cost = |spend: &Spend| {
        html! {
            (places(spend.cost_usd.get(), COST_PLACES))
            @if spend.unpriced > 0 { " " (badge(Tone::Warn, format!("+ {} unpriced", spend.unpriced))) }
        }
    };
    [
        text(title(*role, rival.as_ref())),
        text(today.tokens),
        cost(today),
        text(last_30_days.runs),
        text(last_30_days.tokens),
        cost(last_30_days),
    ]
}

fn run_row(run: &ModelRun) -> [Markup; 6] {
    [
        html! { a href={ "/setups/" (run.evaluation_id) } { (when(run.at)) } },
        text(title(run.role, run.rival.as_ref())),
        text(&run.agent),
        text(format!("{} ms", run.latency_ms)),
        text(run.usage),
        maybe(run.cost_usd.map(|cost| places(cost.get(), COST_PLACES))),
    ]
}
