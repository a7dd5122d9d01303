//! The report of `condors replay`.

use std::{
    collections::BTreeMap,
    fmt::Display,
    io::{self, Write},
};

use lastword_gate::{
    options::{Right, Structure, Usd},
    units::Fraction,
};
use lastword_options::ExitRules;
use lastword_research::condors::{CondorReport, Outcome, ReplayedCondor, Totals};
use lastword_views::words::{evidence::ranked, or_dash, strikes, words};
use rust_decimal::Decimal;

use super::layout::{heading, table, wrapped};

const DATES_SHOWN: usize = 12;
const REASONS_SHOWN: usize = 5;

/// `spelled` gives a filter's name as the caller would write it.
pub fn condor_replay(out: &mut impl Write, report: &CondorReport, spelled: impl Fn(&str) -> String) -> io::Result<()> {
    let CondorReport { ticker, from, to, .. } = report;
    let traded = match report.query.filters.structure() {
        Structure::IronCondor => "condors",
        Structure::PutSpread => "put spreads",
        Structure::CallSpread => "call spreads",
        Structure::IronFly => "iron flies",
    };
    writeln!(out, "Paper trading {ticker} {traded} on {}, {from} to {to}", days(report.equity.len()))?;
    let source = report.strategy.as_ref().map_or("the filters".into(), |name| format!("the strategy \"{name}\""));
    wrapped(out, "  Entry: ", &format!("the best match for {source}, by {}", words(report.query.rank_by)))?;
    wrapped(out, "  Exit:  ", &exit_rules(&report.exit_rules))?;
    if report.trades.is_empty() {
        writeln!(out, "\nNo condor was opened.")?;
    } else {
        heading(out, "Trades")?;
        trades(out, &report.trades)?;
        heading(out, "Results in USD, after fees")?;
        results(out, &report.summary)?;
    }
    for (title, notes) in [("Days with no entry", no_entry(report, spelled)), ("Gaps", gaps(report))] {
        if !notes.is_empty() {
            heading(out, title)?;
            notes.iter().try_for_each(|note| wrapped(out, "- ", note))?;
        }
    }
    if !report.trades.is_empty() {
        let fills = fills(report.fill);
        writeln!(out, "\nFills are {fills}, daily values at mid, and expiry at that day's spot in the file.")?;
    }
    Ok(())
}

/// Where orders fill, to follow "Fills are".
pub(super) fn fills(toward_mid: Fraction) -> String {
    match toward_mid.get() {
        share if share.is_zero() => "at the natural price".into(),
        share if share == Decimal::ONE => "at mid".into(),
        share => format!("{}% of the way from the natural price to mid", (share * Decimal::ONE_HUNDRED).normalize()),
    }
}

fn exit_rules(rules: &ExitRules) -> String {
    let rules = rules.in_words();
    if rules.is_empty() { "at expiry".into() } else { format!("{}, or else at expiry", rules.join(", ")) }
}

fn trades(out: &mut impl Write, trades: &[ReplayedCondor]) -> io::Result<()> {
    let row = |(trade, number): (&ReplayedCondor, usize)| {
        let condor = &trade.condor;
        let ending = match trade.outcome {
            Outcome::Open => "still open".into(),
            Outcome::Exited => words(or_dash(trade.reason.as_ref()).trim_start_matches("standing rule ")),
            Outcome::Expired => "expired".into(),
            Outcome::Unknown => "result unknown".into(),
        };
        [
            number.to_string(),
            trade.opened.to_string(),
            or_dash(trade.closed),
            format!("{} {}", condor.root, condor.first_expiry()),
            or_dash(strikes(condor, Right::Put)),
            or_dash(strikes(condor, Right::Call)),
            trade.qty.to_string(),
            format!("{:.2}", trade.net_credit.to_decimal()),
            dollars(trade.max_loss),
            or_dash(trade.worst_pnl.map(dollars)),
            or_dash(trade.pnl.map(dollars)),
            ending,
        ]
    };
    let header = [
        ">#",
        "opened",
        "closed",
        "expiry",
        "puts",
        "calls",
        ">qty",
        ">credit",
        ">max loss",
        ">worst",
        ">P&L",
        "ending",
    ];
    table(out, header, trades.iter().zip(1..).map(row))
}

fn results(out: &mut impl Write, totals: &Totals) -> io::Result<()> {
    let Totals { wins, losses, unknown, open, max_drawdown: drawdown, .. } = totals;
    writeln!(out, "Closed        {} from {wins} won and {losses} lost", dollars(totals.pnl))?;
    if *open > 0 {
        let value = totals.open_pnl.map_or("no value on the last day".into(), dollars);
        writeln!(out, "Open          {value}, with {open} still held")?;
    }
    if *unknown > 0 {
        writeln!(out, "Unknown       {unknown} left out of the results and the drawdown")?;
    }
    writeln!(out, "Fees          {}", dollars(totals.fees))?;
    let share = drawdown.amount.to_f64() / drawdown.peak.to_f64() * 100.0;
    let when = drawdown.date.map(|date| format!(", {share:.2}% of equity, on {date}")).unwrap_or_default();
    writeln!(out, "Max drawdown  {}{when}", dollars(drawdown.amount))
}

/// Why nothing was opened on the days when nothing was, the commonest reasons first.
fn no_entry(report: &CondorReport, spelled: impl Fn(&str) -> String) -> Vec<String> {
    let mut counts = BTreeMap::<String, usize>::new();
    for day in &report.no_entry {
        let filter = day.filter.map(|filter| format!("nothing matched: {} ", spelled(&filter.to_string())));
        *counts.entry(format!("{}{}", filter.unwrap_or_default(), day.reason)).or_default() += 1;
    }
    let counts = ranked(&counts);
    let others = counts.iter().skip(REASONS_SHOWN).map(|(_, count)| *count).reduce(|a, b| a + b);
    let notes = counts.iter().take(REASONS_SHOWN).map(|(reason, count)| format!("{}: {reason}.", days(*count)));
    notes.chain(others.map(|count| format!("{}: other reasons, which --json lists.", days(count)))).collect()
}

/// What the history lacked, and what that leaves unknown.
fn gaps(report: &CondorReport) -> Vec<String> {
    let mut notes = Vec::new();
    if !report.missing_days.is_empty() {
        notes.push(format!("Trading days missing from the history: {}.", listed(&report.missing_days)));
    }
    if !report.skipped_days.is_empty() {
        notes.push(format!("Not traded, because the market was closed: {}.", listed(&report.skipped_days)));
    }
    for (trade, number) in report.trades.iter().zip(1..) {
        if let Some(first) = trade.unquoted.first() {
            let count = days(trade.unquoted.len());
            let legs = listed(&first.legs);
            notes.push(format!("#{number} had no value on {count}, first on {}: no quote for {legs}.", first.date));
        }
        if let Some(first) = trade.failed_exits.first() {
            let count = days(trade.failed_exits.len());
            let cause = first.cause.trim_end_matches('.');
            notes.push(format!("#{number} was due to close and did not on {count}, first on {}: {cause}.", first.date));
        }
        if trade.outcome == Outcome::Unknown {
            let worst = dollars(-trade.max_loss - trade.fees);
            let best = dollars(trade.net_credit.for_contracts(trade.qty) - trade.fees);
            notes.push(format!("#{number} expired on a missing day. Its result is between {worst} and {best}."));
        }
    }
    let unvalued = report.equity.iter().filter(|day| day.equity.is_none()).count();
    if unvalued > 0 {
        notes.push(format!("The drawdown leaves out {} with no value, so it may have been deeper.", days(unvalued)));
    }
    notes
}

fn listed(items: &[impl Display]) -> String {
    let shown: Vec<_> = items.iter().take(DATES_SHOWN).map(ToString::to_string).collect();
    let more = Some(items.len() - shown.len()).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
    shown.join(", ") + &more.unwrap_or_default()
}

fn days(count: usize) -> String {
    format!("{count} day{}", if count == 1 { "" } else { "s" })
}

fn dollars(amount: Usd) -> String {
    format!("{:.2}", amount.to_decimal())
}
