//! One account's closed trades on both desks. Every figure covers all that pass the filter.

use std::collections::BTreeMap;

use jiff::Timestamp;
use lastword_engine::{
    journal::{ClosedTrade, Dimension, Journal, JournalFilter, Totals, TradeId},
    records::Account,
};
use lastword_gate::wrapper::clipped;
use lastword_http::Problem;
use lastword_views::{
    input::{FieldFault, JournalQuery},
    json::JournalPage,
    numbers::{float, percent_of, places, prices_of},
    words::words,
};
use maud::{Markup, html};
use rust_decimal::Decimal;

use crate::{
    filters::Filters,
    model_costs::model_costs,
    page::{Asking, Page, Shown},
    parts::*,
    plot::Plot,
};

const RUNS_LISTED: u32 = 20;
const NOTE_CHARS_LISTED: usize = 140;

/// The account that is named, or else the one that closed a trade last.
pub async fn chosen_account<'a>(page: &'a Page, query: &JournalQuery) -> Result<Option<&'a Account>, Problem> {
    match &query.account {
        Some(name) => page.account(name).map(Some),
        None => Ok(page.service().last_to_trade(&page.accounts).await?),
    }
}

pub async fn show(Asking(page, query): Asking<JournalQuery>) -> Shown {
    let service = page.service();
    let title = heading("Journal", "Results are after fees and funding. 1R is an order's planned loss.");
    let costs =
        live_card("cost", "Model cost", model_costs(&service.model_costs(RUNS_LISTED, &page.caller.viewer()).await?));
    let Some(account) = chosen_account(&page, &query).await? else {
        let none = html! { "You have no account, and so no trade. " a href="/accounts" { "Add one" } "." };
        return page.show("Journal", html! { (title) (card("Closed trades", empty(none))) (costs) });
    };
    let query = JournalQuery { account: Some(account.id.to_string()), ..query };
    let whole = service.summary(JournalFilter::all_of(account.id.clone())).await?;
    let form = |fault| filter_form(&page, &query, &whole.answer, fault);
    let (filter, number) = match query.parse(account.id.clone()).and_then(|filter| Ok((filter, query.page()?))) {
        Ok(wanted) => wanted,
        Err(fault) => return page.show_refused("Journal", html! { (title) (form(Some(fault))) }),
    };
    let summary = service.summary(filter.clone()).await?;
    let journal = summary.answer.as_ref();
    let listed = JournalPage::read(service, &filter, journal, number).await?;
    let content = html! {
        (title)
        (form(None))
        div.stack #results data-live {
            (outdated(&summary))
            @if whole.answer.trades.is_empty() {
                (empty("No trade has closed on this account yet."))
            } @else if journal.trades.is_empty() {
                (empty("No trade matches this filter."))
            } @else {
                (results(account, journal))
                div.tiles.wide { @for (dimension, groups) in &journal.breakdowns { (breakdown(*dimension, groups)) } }
                (card("Trades", trades(&page, &query, &listed)))
            }
        }
        (costs)
    };
    page.show("Journal", content)
}

/// `whole` is the account's journal with no filter, which says what there is to choose from.
fn filter_form(page: &Page, query: &JournalQuery, whole: &Journal, fault: Option<FieldFault>) -> Markup {
    let filters = Filters { fault: fault.as_ref() };
    let named = |dimension| whole.groups(dimension).map(|name| Choice::new(name, name));
    let coded = |dimension| whole.groups(dimension).map(|code| Choice::new(code, words(code).to_lowercase()));
    let JournalQuery { since, until, desk, symbol, side, source, exit_reason, result, .. } = query;
    let is_narrowed = [since, until, desk, symbol, side, source, exit_reason, result].iter().any(|it| it.is_some());
    let unfiltered = JournalQuery { account: query.account.clone(), ..JournalQuery::default() };
    html! {
        form.card method="get" action="/journal" {
            div.row.filters {
                (select("Account", "account", query.account.clone(), page.accounts.iter().map(account_choice)))
                button.primary { "Show" }
                button formaction="/journal.csv" { "Export CSV" }
                @if is_narrowed { a.button href=(address(&unfiltered)) { "Clear the filter" } }
            }
            details open[is_narrowed] {
                summary { "Filter" }
                div.row.filters {
                    (filters.dates(since, until))
                    (filters.choice("Desk", "desk", desk, coded(Dimension::Desk)))
                    (filters.choice("Symbol", "symbol", symbol, named(Dimension::Symbol)))
                    (filters.choice("Side", "side", side, coded(Dimension::Side)))
                    (filters.choice("Source", "source", source, named(Dimension::Source)))
                    (filters.choice("Closed by", "exit_reason", exit_reason, coded(Dimension::ExitReason)))
                    (filters.choice("Result", "result", result, ["won", "lost"].map(Choice::in_words)))
                }
            }
            @if let Some(fault) = fault.as_ref().filter(|fault| fault.field == "page") { (crate::parts::fault(&fault.to_string())) }
        }
    }
}

pub fn address(query: &JournalQuery) -> String {
    format!("/journal?{}", serde_urlencoded::to_string(query).unwrap_or_default())
}

fn results(account: &Account, journal: &Journal) -> Markup {
    let totals = &journal.totals;
    html! {
        section.card.live[account.settings.connection.is_live()] #totals {
            h2 { (account_name(account)) }
            (figures([
                ("Trades", text(totals.trades)),
                ("P&L", signed(totals.pnl().get(), "")),
                ("Total R", in_r(totals.total_r())),
                ("Won", maybe(totals.win_rate().map(percent_of))),
                ("Profit factor", maybe(totals.profit_factor().map(|factor| places(factor, 2)))),
                ("Deepest drawdown", money(journal.max_drawdown)),
                ("Fees", money(totals.fees)),
                ("Funding", money(totals.funding)),
            ]))
            @if totals.total_r().is_some() && journal.groups(Dimension::Desk).count() > 1 {
                p.muted { "Total R is of the perpetuals desk alone." }
            }
            @if totals.unknown > 0 {
                p.notice.warn { "Trades whose result is unknown, and is left out: " (totals.unknown) "." }
            }
            h2 { "Equity curve, as the change from closed trades" }
            (equity_curve(journal))
        }
    }
}

fn equity_curve(journal: &Journal) -> Markup {
    let x_of = |time: Timestamp| time.as_second() as f64;
    let points = Vec::from_iter(journal.curve.iter().map(|point| (x_of(point.at), float(point.pnl.get()))));
    let plot = Plot::around(points.iter().copied());
    let marks = html! {
        (plot.shaded_line("applied", &points))
        @for end in journal.curve.first().into_iter().chain(journal.curve.last()) {
            (plot.label(x_of(end.at), &end.at.strftime("%F").to_string()))
        }
    };
    plot.draw("Equity curve", marks)
}

/// Nothing, if all trades fall in one group.
fn breakdown(dimension: Dimension, groups: &BTreeMap<String, Totals>) -> Markup {
    let is_coded = matches!(dimension, Dimension::Side | Dimension::ExitReason);
    let row = |(name, totals): (&String, &Totals)| {
        [
            text(if is_coded { words(name).to_lowercase() } else { name.clone() }),
            text(totals.trades),
            maybe(totals.win_rate().map(percent_of)),
            in_r(totals.total_r()),
            signed_money((totals.unknown < totals.trades).then(|| totals.pnl())),
        ]
    };
    html! {
        @if groups.len() > 1 {
            section.card.compact {
                h2 { "By " (words(dimension)) }
                (table(["Group", ">Trades", ">Won", ">R", ">P&L"], groups.iter().map(row), ""))
            }
        }
    }
}

fn trades(page: &Page, query: &JournalQuery, JournalPage { number, of, trades }: &JournalPage) -> Markup {
    let link = |label: &str, number: usize| {
        html! { a.button href=(address(&JournalQuery { page: Some(number.to_string()), ..query.clone() })) { (label) } }
    };
    let header = ["Trade", ">P&L", ">Result", "Closed", ">Entry", ">Exit", "By", "Note"];
    html! {
        div #trades { (table(header, trades.iter().map(|trade| trade_row(page, trade)), "")) }
        div.row {
            @if *number > 1 { (link("Newest", 1)) (link("Newer", number - 1)) }
            @if number < of { (link("Older", number + 1)) (link("Oldest", *of)) }
            span.muted { "Page " (number) " of " (of) }
        }
    }
}

fn trade_row(page: &Page, trade: &ClosedTrade) -> [Markup; 8] {
    let path = match &trade.id {
        TradeId::Order(id) => format!("/positions/{id}"),
        TradeId::Position(id) => format!("/condors/positions/{id}"),
    };
    let name = html! {
        a href=(path) { @if trade.legs.is_some() { (trade.qty) " × " } (trade.legs.as_deref().unwrap_or(trade.symbol.as_str())) }
        @if let Some(direction) = trade.side { " " (side(direction)) }
    };
    let note = html! {
        @if let Some(note) = &trade.note { span.note { (clipped(note, NOTE_CHARS_LISTED)) } " " }
        @if page.app.may_change { a href={ (path) "#note" } { @if trade.note.is_some() { "Edit" } @else { "Add" } } }
    };
    let price = |price: Option<Decimal>| maybe(price.map(|price| prices_of(trade).show_decimal(price)));
    [
        name,
        signed_money(trade.pnl),
        in_r(trade.r),
        when(trade.closed_at),
        price(trade.entry_price),
        price(trade.exit_price),
        text(words(&trade.exit_reason)),
        note,
    ]
}
