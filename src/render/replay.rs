//! The report of `replay`: its markets, its funnel, its trades and their results.

use std::{
    collections::BTreeMap,
    fmt::Display,
    io::{self, Write},
    path::Path,
};

use lastword_engine::records::DataKind;
use lastword_gate::{order::Trade, run::Role};
use lastword_market::Market;
use lastword_research::replay::{
    AccountResults, FundingCover, Funnel, MarketSpan, ReplayReport, ReportRow, SignalCounts,
};
use lastword_views::{
    numbers::{exit_price, hours_or_days, percent_of, places},
    words::{
        agent_name,
        funnel::{Loss, Stage, poi_stages, stages_from},
        or_dash, printable, time, words,
    },
};

use super::layout::{heading, table};

const TRADES_SHOWN: usize = 15;
const REFUSALS_SHOWN: usize = 5;

pub fn replay(out: &mut impl Write, report: &ReplayReport) -> io::Result<()> {
    let data = if report.data == DataKind::Simulated { "a simulated market" } else { "history" };
    writeln!(out, "Paper trading on {data}, in {} mode", report.mode)?;
    markets(out, &report.markets)?;
    for (role, agent) in Role::ALL.into_iter().zip([&report.entry_agent, &report.planner, &report.sentinel]) {
        writeln!(out, "  {:<17}{}", format!("{}:", role.title()), agent_name(agent))?;
    }
    report.notes.iter().try_for_each(|note| writeln!(out, "{note}"))?;

    heading(out, "Funnel")?;
    funnel(out, &report.summary.funnel, report.summary.signals.as_ref())?;
    refusals(out, &report.rows)?;
    agent_counts(out, &report.summary.funnel)?;
    if report.trades.is_empty() {
        writeln!(out, "\nNo trade closed. The funnel shows where each setup stopped.")?;
    } else {
        trades(out, &report.trades)?;
    }
    heading(out, "Results, after costs")?;
    results(out, &report.summary.accounts)?;
    costs(out, &report.markets)
}

/// What was played of each market.
pub(super) fn markets(out: &mut impl Write, markets: &[MarketSpan]) -> io::Result<()> {
    for span in markets {
        let Market { symbol, venue, timeframe, tick, .. } = &span.market;
        let time = format!("{} to {}", or_dash(span.from), or_dash(span.to));
        write!(out, "  {symbol} on {venue}: {} {timeframe} candles, {time}, tick {tick}", span.candles)?;
        if let Some(count) = span.warm_up_candles {
            write!(out, ", after {count} of warm-up")?;
        }
        if let Some(finer) = span.fills_on {
            write!(out, ", filled on {finer} candles")?;
        }
        writeln!(out)?;
    }
    Ok(())
}

/// What each venue charged, and how much of each market's funding was real.
pub(super) fn costs(out: &mut impl Write, markets: &[MarketSpan]) -> io::Result<()> {
    let venues = BTreeMap::from_iter(markets.iter().map(|span| (span.market.venue, span.costs)));
    let has_real_rates = markets.iter().any(|span| span.funding.is_some());
    let constant = if has_real_rates { "a funding constant of" } else { "funding" };
    for (venue, costs) in &venues {
        let place = if venues.len() > 1 { format!(" at {venue}") } else { String::new() };
        let exits = if venue.capabilities().rests_targets { "stops" } else { "stops and targets" };
        writeln!(
            out,
            "Costs{place}: maker {}%, taker {}%, slippage {}% on {exits}, {constant} {}% per 8 hours. Fills are pessimistic.",
            costs.maker_percent, costs.taker_percent, costs.stop_slippage_percent, costs.funding_percent_per_8h
        )?;
    }
    for span in markets.iter().filter(|span| has_real_rates && span.market.venue.capabilities().charges_funding) {
        let paid = match span.funding {
            None => "no real funding rates, so the constant throughout".into(),
            Some(FundingCover { rates, constant_hours: 0 }) => format!("{rates} real funding rates, with no gap"),
            Some(FundingCover { rates, constant_hours }) => {
                format!("{rates} real funding rates, and the constant for {}", hours_or_days(constant_hours))
            }
        };
        writeln!(out, "  {}: {paid}", span.market.symbol)?;
    }
    Ok(())
}

pub fn next_step(out: &mut impl Write, database: Option<&Path>) -> io::Result<()> {
    match database.map(|path| printable(&path.display().to_string())) {
        Some(path) => {
            writeln!(
                out,
                "\nTo see one setup: lastword timeline ID --db {path}   (leave ID out to list them)\n\
                 To score the planner: lastword report --db {path}   (after --mode shadow or active)\n\
                 To browse it all: lastword serve --db {path}"
            )
        }
        None => writeln!(out, "\nAdd --db run.db to keep every setup's timeline."),
    }
}

fn funnel(out: &mut impl Write, funnel: &Funnel, signals: Option<&SignalCounts>) -> io::Result<()> {
    let stages: Vec<Stage> = match signals {
        Some(signals) => signal_stages(signals).into_iter().chain(stages_from("evaluated", funnel)).collect(),
        None => poi_stages(funnel).into_iter().chain(stages_from("setups", funnel)).collect(),
    };
    let row = |Stage { name, count, losses }: Stage| {
        [count.to_string(), name.into(), listed(losses.into_iter().map(|loss| (loss.label, loss.count)))]
    };
    table(out, [">count", "stage", "went no further"], stages.into_iter().map(row))
}

fn signal_stages(signals: &SignalCounts) -> [Stage; 2] {
    let not_entries = [Loss::new(signals.duplicates, "duplicate"), Loss::new(signals.flat, "flat")];
    let entries = signals.rows - signals.duplicates - signals.flat;
    let refused = signals.refused.iter().map(|(fault, count)| Loss::new(*count, fault));
    [
        Stage::new("rows of signals", signals.rows, not_entries),
        Stage::new("checked against the market", entries, refused),
    ]
}

/// The first signals that were refused, each by its line.
fn refusals(out: &mut impl Write, rows: &[ReportRow]) -> io::Result<()> {
    let mut refused = rows.iter().filter_map(|row| match row {
        ReportRow::Unevaluated(signal) => Some((signal.sender.line, signal.refusal.as_ref()?)),
        _ => None,
    });
    for (line, refusal) in refused.by_ref().take(REFUSALS_SHOWN) {
        writeln!(out, "Refused, line {line}: {}", printable(&refusal.to_string()))?;
    }
    match refused.count() {
        0 => Ok(()),
        more => writeln!(out, "and {more} more (--json has them all)"),
    }
}

/// What the agents did, with no line for what never happened.
fn agent_counts(out: &mut impl Write, funnel: &Funnel) -> io::Result<()> {
    for (label, counts) in [
        ("Plans", counted(&funnel.plans)),
        ("Entry Agent failures", counted(&funnel.entry_failures)),
        ("Planner failures", counted(&funnel.planner_failures)),
        ("Reassessed after", listed([("target touches", funnel.targets_fired), ("bias flips", funnel.bias_flips)])),
        ("The Sentinel said", counted(&funnel.reassessments)),
        ("Sentinel failures", counted(&funnel.sentinel_failures)),
    ] {
        if !counts.is_empty() {
            writeln!(out, "{label}: {counts}")?;
        }
    }
    Ok(())
}

fn counted<K: Display>(counts: &BTreeMap<K, u64>) -> String {
    listed(counts.iter().map(|(key, count)| (key, *count)))
}

/// Counts as a list in words, without those that are zero.
fn listed(counts: impl IntoIterator<Item = (impl Display, u64)>) -> String {
    let above_zero = counts.into_iter().filter(|(_, count)| *count > 0);
    Vec::from_iter(above_zero.map(|(name, count)| format!("{count} {name}"))).join(", ")
}

fn trades(out: &mut impl Write, trades: &[Trade]) -> io::Result<()> {
    let shown = &trades[trades.len().saturating_sub(TRADES_SHOWN)..];
    let title = format!("Trades: the last {} of {} (--json has them all)", shown.len(), trades.len());
    heading(out, if shown.len() < trades.len() { &title } else { "Trades" })?;
    let row = |trade: &Trade| {
        [
            trade.evaluation_id.to_string(),
            trade.account.to_string(),
            trade.symbol.to_string(),
            trade.side.to_string(),
            time(trade.closed_at),
            trade.entry_price.to_string(),
            exit_price(trade),
            words(trade.exit_reason),
            trade.pnl.to_cents().to_string(),
            places(trade.r, 2),
        ]
    };
    table(
        out,
        ["setup", "account", "symbol", "side", "closed", ">entry", ">exit", "by", ">P&L", ">R"],
        shown.iter().map(row),
    )
}

fn results(out: &mut impl Write, accounts: &[AccountResults]) -> io::Result<()> {
    let row = |AccountResults { account, starting_equity, ending_equity, results }: &AccountResults| {
        [
            account.to_string(),
            results.trades.to_string(),
            or_dash(results.win_rate.map(percent_of)),
            places(results.total_r, 2),
            or_dash(results.mean_r.map(|r| places(r, 2))),
            or_dash(results.profit_factor.map(|factor| places(factor, 2))),
            percent_of(results.max_drawdown),
            results.fees.to_cents().to_string(),
            results.funding.to_cents().to_string(),
            format!("{} -> {}", starting_equity.to_cents(), ending_equity.to_cents()),
        ]
    };
    let header = [
        "account",
        ">trades",
        ">win rate",
        ">total R",
        ">mean R",
        ">profit factor",
        ">drawdown",
        ">fees",
        ">funding",
        ">equity",
    ];
    table(out, header, accounts.iter().map(row))
}
