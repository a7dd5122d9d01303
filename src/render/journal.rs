//! One account's closed trades: a page of them, their breakdowns, and their totals.

use std::io::{self, Write};

use lastword_engine::journal::{ClosedTrade, Journal, Totals};
use lastword_gate::ids::AccountId;
use lastword_views::{
    json::JournalPage,
    numbers::{percent_of, places, prices_of},
    words::{or_dash, time, words},
};

use super::layout::{heading, table};

pub fn journal(out: &mut impl Write, account: &AccountId, journal: &Journal, page: &JournalPage) -> io::Result<()> {
    if journal.trades.is_empty() {
        return writeln!(out, "Account {account} has no such closed trade.");
    }
    writeln!(out, "Trades of {account}, page {} of {}\n", page.number, page.of)?;
    let header = ["closed", "symbol", "side", ">entry", ">exit", "by", ">P&L", ">R", "note"];
    table(out, header, page.trades.iter().map(trade_row))?;

    heading(out, "Results, after costs")?;
    let mut rows = Vec::new();
    for (dimension, groups) in journal.breakdowns.iter().filter(|(_, groups)| groups.len() > 1) {
        rows.extend(groups.iter().map(|(name, totals)| totals_row(format!("{} {name}", words(dimension)), totals)));
    }
    rows.push(totals_row("all".into(), &journal.totals));
    table(out, ["group", ">trades", ">win rate", ">total R", ">profit factor", ">fees", ">funding", ">P&L"], rows)?;
    writeln!(out, "Deepest drawdown: {}", journal.max_drawdown.to_cents())?;
    if journal.totals.unknown > 0 {
        writeln!(out, "Trades whose result is unknown, and is left out: {}", journal.totals.unknown)?;
    }
    Ok(())
}

fn trade_row(trade: &ClosedTrade) -> [String; 9] {
    let price = |price: Option<_>| or_dash(price.map(|price| prices_of(trade).show_decimal(price)));
    [
        time(trade.closed_at),
        trade.legs.clone().unwrap_or_else(|| trade.symbol.to_string()),
        or_dash(trade.side),
        price(trade.entry_price),
        price(trade.exit_price),
        words(&trade.exit_reason),
        or_dash(trade.pnl.map(|pnl| pnl.to_cents())),
        or_dash(trade.r.map(|r| places(r, 2))),
        trade.note.clone().unwrap_or_default(),
    ]
}

fn totals_row(name: String, totals: &Totals) -> [String; 8] {
    [
        name,
        totals.trades.to_string(),
        or_dash(totals.win_rate().map(percent_of)),
        or_dash(totals.total_r().map(|r| places(r, 2))),
        or_dash(totals.profit_factor().map(|factor| places(factor, 2))),
        totals.fees.to_cents().to_string(),
        totals.funding.to_cents().to_string(),
        totals.pnl().to_cents().to_string(),
    ]
}
