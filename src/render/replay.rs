use std::{
    collections::BTreeMap,
    fmt::Display,
    io::{self, Write},
    path::Path,
};

use lastword_gate::{order::Trade, run::Role};
use lastword_market::setup::EndReason;
use lastword_research::replay::{AccountResults, Funnel, MarketSpan, ReplayReport};
use lastword_store::DataKind;
use rust_decimal::{Decimal, RoundingStrategy};

use super::{agent_name, heading, or_dash, printable, table, time, words};

const TRADES_SHOWN: usize = 15;

pub fn replay(out: &mut impl Write, report: &ReplayReport) -> io::Result<()> {
    let data = if report.data == DataKind::Simulated { "a simulated market" } else { "history" };
    writeln!(out, "Paper trading on {data}, in {} mode", report.mode)?;
    for MarketSpan { market, candles, from, to, .. } in &report.markets {
        let (symbol, venue, timeframe, tick) = (&market.symbol, market.venue, market.timeframe, market.tick);
        writeln!(
            out,
            "  {symbol} on {venue}: {candles} {timeframe} candles, {} to {}, tick {tick}",
            or_dash(*from),
            or_dash(*to)
        )?;
    }
    for (role, agent) in Role::ALL.into_iter().zip([&report.entry_agent, &report.planner, &report.sentinel]) {
        writeln!(out, "  {:<17}{}", format!("{}:", role.title()), agent_name(agent))?;
    }
    report.notes.iter().try_for_each(|note| writeln!(out, "{note}"))?;

    heading(out, "Funnel")?;
    funnel(out, &report.summary.funnel)?;
    if report.trades.is_empty() {
        writeln!(out, "\nNo trade closed. The funnel shows where each setup stopped.")?;
    } else {
        trades(out, &report.trades)?;
    }
    heading(out, "Results, after costs")?;
    results(out, &report.summary.accounts)?;
    let Some(MarketSpan { costs, market, .. }) = report.markets.first() else { return Ok(()) };
    let exits = if market.venue.capabilities().rests_targets { "stops" } else { "stops and targets" };
    writeln!(
        out,
        "Costs: maker {}%, taker {}%, slippage {}% on {exits}, funding {}% per 8 hours. Fills are pessimistic.",
        costs.maker_percent, costs.taker_percent, costs.stop_slippage_percent, costs.funding_percent_per_8h
    )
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

fn funnel(out: &mut impl Write, funnel: &Funnel) -> io::Result<()> {
    use EndReason::*;
    let or_waiting = |reasons: &[EndReason], lost: u64| {
        let ended = || funnel.skipped.iter().filter(|(reason, _)| reasons.contains(reason));
        let waiting = lost.saturating_sub(ended().map(|(_, count)| count).sum());
        listed(ended().map(|(reason, count)| (words(reason), *count)).chain([("still waiting".into(), waiting)]))
    };
    let skipped = |reasons: &[EndReason]| or_waiting(reasons, 0);
    let offered = [Missed, BaselineUnsound, EntryFailed, EntryRejected, PlanRejected]
        .iter()
        .filter_map(|reason| funnel.skipped.get(reason));
    let stages = [
        (funnel.pois, "points of interest", or_waiting(&[NeverReached], funnel.pois - funnel.activated)),
        (
            funnel.activated,
            "activated",
            or_waiting(&[ClosedThrough, NoConfirmation, Superseded], funnel.activated - funnel.confirmed),
        ),
        (funnel.confirmed, "confirmed by a break", skipped(&[NoStopLevel, NoTargetLevel])),
        (funnel.setups, "setups", skipped(&[Missed, BaselineUnsound, EntryFailed, EntryRejected, PlanRejected])),
        (funnel.setups - offered.sum::<u64>(), "offered to accounts", counted(&funnel.denials)),
        (funnel.orders, "orders", listed(funnel.cancelled.iter().map(|(reason, count)| (words(reason), *count)))),
        (funnel.filled, "filled", listed([("still open", funnel.filled - funnel.closed)].into_iter())),
        (funnel.closed, "closed", String::new()),
    ];
    table(
        out,
        [">count", "stage", "went no further"],
        stages.map(|(count, stage, lost)| [count.to_string(), stage.into(), lost]),
    )?;
    for (label, counts) in [
        ("Plans", counted(&funnel.plans)),
        ("Entry Agent failures", counted(&funnel.entry_failures)),
        ("Planner failures", counted(&funnel.planner_failures)),
        (
            "Reassessed after",
            listed([("target touches", funnel.targets_fired), ("bias flips", funnel.bias_flips)].into_iter()),
        ),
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

fn listed(counts: impl Iterator<Item = (impl Display, u64)>) -> String {
    counts.filter(|(_, count)| *count > 0).map(|(name, count)| format!("{count} {name}")).collect::<Vec<_>>().join(", ")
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
            places(trade.exit_price.get(), trade.entry_price.get().scale()),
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
    let percent = |fraction: Decimal| format!("{}%", places(fraction * Decimal::ONE_HUNDRED, 1));
    let row = |AccountResults { account, starting_equity, ending_equity, results }: &AccountResults| {
        [
            account.to_string(),
            results.trades.to_string(),
            or_dash(results.win_rate.map(percent)),
            places(results.total_r, 2),
            or_dash(results.mean_r.map(|r| places(r, 2))),
            or_dash(results.profit_factor.map(|factor| places(factor, 2))),
            percent(results.max_drawdown),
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

pub fn places(value: Decimal, places: u32) -> String {
    let mut rounded = value.round_dp_with_strategy(places, RoundingStrategy::MidpointAwayFromZero).normalize();
    rounded.rescale(places);
    rounded.to_string()
}
