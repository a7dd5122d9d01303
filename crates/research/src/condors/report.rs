//! What a condor replay did, and what its history could not show.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{ToSpan, civil::Date};
use lastword_gate::{
    ids::Symbol,
    options::{Condor, Contract, NetCredit, PerShare, RiskProfile, Usd},
    trading_days::is_trading_day,
    units::Fraction,
};
use lastword_options::{
    ExitRule, ExitRules, Position,
    monitor::Alert,
    search::{Filter, Query},
};
use lastword_venues::paper::PaperOptions;
use serde::Serialize;

use super::CondorReplay;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct CondorReport {
    pub ticker: Symbol,
    pub from: Date,
    pub to: Date,
    pub strategy: Option<String>,
    pub query: Query,
    pub risk_profile: RiskProfile,
    pub exit_rules: ExitRules,
    pub fill: Fraction,
    pub summary: Totals,
    pub trades: Vec<ReplayedCondor>,
    /// One for each day that was replayed.
    pub equity: Vec<DayEquity>,
    /// Trading days that the history lacks.
    pub missing_days: Vec<Date>,
    /// Days that it has, though the market was closed.
    pub skipped_days: Vec<Date>,
    pub no_entry: Vec<NoEntry>,
}

/// The replay's totals. A trade whose result is unknown counts in `trades`, `unknown` and `fees`, and in nothing else.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Totals {
    pub starting_equity: Usd,
    pub trades: usize,
    pub wins: usize,
    pub losses: usize,
    pub unknown: usize,
    pub open: usize,
    /// What the closed trades made, after fees.
    pub pnl: Usd,
    /// What the open ones have made, at the last day's mid.
    pub open_pnl: Option<Usd>,
    pub fees: Usd,
    pub max_drawdown: Drawdown,
}

/// The largest fall in equity from an earlier peak.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Drawdown {
    pub amount: Usd,
    pub peak: Usd,
    pub date: Option<Date>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Open,
    Exited,
    Expired,
    /// It expired on a day that the history lacks.
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct ReplayedCondor {
    pub opened: Date,
    pub closed: Option<Date>,
    pub condor: Condor,
    pub qty: u32,
    /// The underlying's price at entry.
    pub spot: PerShare,
    pub net_credit: NetCredit,
    pub max_loss: Usd,
    pub outcome: Outcome,
    /// The rule that closed it, or how it expired.
    pub reason: Option<String>,
    /// What it made, after fees. While it is open, at the last day's mid.
    pub pnl: Option<Usd>,
    /// The lowest that `pnl` stood on any day.
    pub worst_pnl: Option<Usd>,
    pub fees: Usd,
    pub alerts: BTreeSet<Alert>,
    pub unquoted: Vec<Unquoted>,
    pub failed_exits: Vec<FailedExit>,
    #[serde(skip)]
    marks: BTreeMap<Date, Option<Usd>>,
}

/// A day on which a condor could not be valued.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Unquoted {
    pub date: Date,
    pub legs: Vec<Contract>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct FailedExit {
    pub date: Date,
    pub rule: ExitRule,
    pub cause: String,
}

/// A day with room for a position, on which none was opened.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct NoEntry {
    pub date: Date,
    /// If nothing matched, the filter to blame.
    pub filter: Option<Filter>,
    pub reason: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct DayEquity {
    pub date: Date,
    /// `None` if a leg had no quote.
    pub equity: Option<Usd>,
}

impl ReplayedCondor {
    pub(super) fn opened(day: Date, spot: PerShare, position: &Position) -> ReplayedCondor {
        ReplayedCondor {
            opened: day,
            closed: None,
            condor: position.held.condor.clone(),
            qty: position.held.qty,
            spot,
            net_credit: position.cumulative_credit(),
            max_loss: position.held.max_loss(),
            outcome: Outcome::Open,
            reason: None,
            pnl: None,
            worst_pnl: None,
            fees: position.fees,
            alerts: BTreeSet::new(),
            unquoted: Vec::new(),
            failed_exits: Vec::new(),
            marks: BTreeMap::new(),
        }
    }

    pub(super) fn mark(&mut self, day: Date, position: &Position, pnl: Option<Usd>) {
        self.pnl = pnl;
        self.fees = position.fees;
        self.alerts = position.raised.clone();
        self.worst_pnl = self.worst_pnl.into_iter().chain(pnl).min();
        self.marks.insert(day, pnl);
    }

    pub(super) fn close(&mut self, day: Date, position: &Position, exit_reason: Option<String>) {
        self.outcome = match position.result() {
            Some(_) if position.settled.is_empty() => Outcome::Exited,
            Some(_) => Outcome::Expired,
            None => Outcome::Unknown,
        };
        if self.outcome == Outcome::Exited {
            self.closed = Some(day);
            self.reason = exit_reason;
        } else {
            self.closed = Some(self.condor.first_expiry());
            self.reason = position.note.clone();
        }
    }

    /// What it had made by the end of `day`.
    fn pnl_on(&self, day: Date) -> Option<Usd> {
        self.marks.range(..=day).next_back().map_or(Some(Usd::ZERO), |(_, pnl)| *pnl)
    }
}

impl CondorReport {
    pub(super) fn new(
        replay: &CondorReplay,
        query: Query,
        trades: Vec<ReplayedCondor>,
        no_entry: Vec<NoEntry>,
    ) -> CondorReport {
        let days = &replay.history.days;
        let from = days.keys().next().copied().unwrap_or_default();
        let to = days.keys().next_back().copied().unwrap_or_default();
        let (replayed, skipped_days): (Vec<Date>, _) = days.keys().partition(|day| is_trading_day(**day));
        let known = || trades.iter().filter(|trade| trade.outcome != Outcome::Unknown);
        let equity_on = |date| {
            let pnl: Option<Usd> = known().map(|trade| trade.pnl_on(date)).sum();
            DayEquity { date, equity: pnl.map(|pnl| PaperOptions::STARTING_CASH + pnl) }
        };
        let equity: Vec<_> = replayed.into_iter().map(equity_on).collect();
        let calendar = from.series(1.day()).take_while(|day| *day <= to);
        CondorReport {
            ticker: replay.history.ticker.clone(),
            from,
            to,
            strategy: replay.strategy.as_ref().map(|saved| saved.name.clone()),
            query,
            risk_profile: replay.risk_profile,
            exit_rules: replay.exit_rules,
            fill: replay.fill,
            summary: Totals::of(&trades, &equity),
            missing_days: calendar.filter(|day| is_trading_day(*day) && !days.contains_key(day)).collect(),
            trades,
            equity,
            skipped_days,
            no_entry,
        }
    }
}

impl Totals {
    fn of(trades: &[ReplayedCondor], equity: &[DayEquity]) -> Totals {
        let with = |outcome| trades.iter().filter(move |trade| trade.outcome == outcome);
        let results = || with(Outcome::Exited).chain(with(Outcome::Expired)).filter_map(|trade| trade.pnl);
        let starting_equity = PaperOptions::STARTING_CASH;
        Totals {
            starting_equity,
            trades: trades.len(),
            wins: results().filter(|pnl| *pnl > Usd::ZERO).count(),
            losses: results().filter(|pnl| *pnl <= Usd::ZERO).count(),
            unknown: with(Outcome::Unknown).count(),
            open: with(Outcome::Open).count(),
            pnl: results().sum(),
            open_pnl: with(Outcome::Open).map(|trade| trade.pnl).sum(),
            fees: trades.iter().map(|trade| trade.fees).sum(),
            max_drawdown: Drawdown::of(starting_equity, equity),
        }
    }
}

impl Drawdown {
    fn of(mut peak: Usd, days: &[DayEquity]) -> Drawdown {
        let mut deepest = Drawdown { amount: Usd::ZERO, peak, date: None };
        for (date, equity) in days.iter().filter_map(|day| Some((day.date, day.equity?))) {
            peak = peak.max(equity);
            if peak - equity > deepest.amount {
                deepest = Drawdown { amount: peak - equity, peak, date: Some(date) };
            }
        }
        deepest
    }
}
