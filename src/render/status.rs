//! How the service and its accounts stand.

use std::io::{self, Write};

use jiff::Timestamp;
use lastword_engine::{
    health::{Condition, Health, Presence},
    readings::{Feed, WorkerHealth},
    service::{AccountStatus, Status},
};
use lastword_views::words::{age, condor_position, or_dash, printable};

use super::layout::{heading, table, wrapped};

pub fn status(out: &mut impl Write, status: &Status) -> io::Result<()> {
    let halt = status.halt.as_ref().map(|reason| format!(", and HALTED: {}", printable(reason))).unwrap_or_default();
    writeln!(out, "lastword is {}, in {} mode{halt}", headline(&status.health), status.mode.mode)?;
    list(out, "Needs attention", &status.attention())?;
    if !status.health.workers.is_empty() {
        heading(out, "Workers")?;
        workers(out, &status.health.workers)?;
    }
    if !status.feeds.is_empty() {
        heading(out, "Feeds")?;
        feeds(out, &status.feeds, status.now)?;
    }
    if !status.accounts.is_empty() {
        heading(out, "Accounts")?;
        status.accounts.iter().try_for_each(|standing| account(out, standing))?;
    }
    list(out, "Why nothing traded today", &status.why_nothing_traded)
}

fn workers(out: &mut impl Write, workers: &[WorkerHealth]) -> io::Result<()> {
    let rows = WorkerHealth::by_kind(workers).into_iter().map(|(name, kind)| {
        [name.into(), kind.count.to_string(), kind.worst_state.to_string(), kind.restarts.to_string()]
    });
    table(out, ["worker", ">count", "worst state", ">restarts"], rows)
}

fn feeds(out: &mut impl Write, feeds: &[Feed], now: Timestamp) -> io::Result<()> {
    let row = |feed: &Feed| {
        [
            feed.market.to_string(),
            feed.timeframe.to_string(),
            or_dash(feed.last_close.map(|last| age(last, now))),
            or_dash(feed.daily_bias),
            if feed.is_traded { "traded" } else { "for its bias" }.into(),
        ]
    };
    table(out, ["market", "candles", "last close", "daily bias", "use"], feeds.iter().map(row))
}

fn headline(health: &Health) -> String {
    let running = match health.presence {
        Presence::Running { nodes: 1 } => "running".into(),
        Presence::Running { nodes } => format!("running on {nodes} nodes"),
        Presence::Unknown | Presence::Stalled => return "DOWN".into(),
        Presence::Stopped { .. } | Presence::NotNeeded => return "NOT RUNNING".into(),
    };
    match health.condition() {
        Condition::Ok => running,
        Condition::Degraded => format!("{running} but DEGRADED"),
        Condition::Down => format!("{running} but UNHEALTHY"),
    }
}

fn account(out: &mut impl Write, standing: &AccountStatus) -> io::Result<()> {
    let account = &standing.account;
    let connection = &account.settings.connection;
    let state = match &account.halt {
        Some(reason) => format!("HALTED: {}", printable(reason)),
        None => account.settings.autonomy.to_string(),
    };
    write!(out, "{} ({}, {}): {state}", account.id, connection.venue(), connection.money())?;
    if let Some((check, left)) = standing.check.as_ref().zip(standing.loss_budget_left()) {
        write!(out, ", equity {}, loss budget left {}", check.equity.to_cents(), left.to_cents())?;
    }
    writeln!(out)?;
    if let Some(options) = standing.options {
        let equity = options.paper_equity.map(|equity| format!("equity {equity}, ")).unwrap_or_default();
        writeln!(out, "  options desk: {equity}today {}", options.realised_today)?;
    }
    for order in &standing.orders {
        wrapped(out, "  ", &order.live.to_string())?;
        writeln!(out, "    id {}", order.live.order.id)?;
    }
    for condor in &standing.condors {
        wrapped(out, "  ", &condor_position(&condor.position))?;
    }
    for proposal in &standing.pending {
        wrapped(out, "  ", &format!("waits for: lastword approve {}", proposal.standing.id))?;
    }
    Ok(())
}

/// A list under its title, or nothing if it is empty.
fn list(out: &mut impl Write, title: &str, items: &[String]) -> io::Result<()> {
    if !items.is_empty() {
        heading(out, title)?;
    }
    items.iter().try_for_each(|item| wrapped(out, "- ", item))
}
