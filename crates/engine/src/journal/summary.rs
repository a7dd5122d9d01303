//! A journal's figures, which cover every trade that its filter admits.

use std::collections::BTreeMap;

use async_trait::async_trait;
use jiff::{Timestamp, tz::Offset};
use lastword_gate::{options::new_york_date, units::Money};
use lastword_store::{Store, StoreError, Topic, on_another_thread};
use serde::{Deserialize, Serialize};

use super::{ClosedTrade, Desk, JournalFilter, Totals, TradeId};
use crate::summaries::Question;

lastword_gate::named_by_serde!(Dimension);

const MOST_CURVE_POINTS: usize = 200;
/// A longer history is broken down by year instead.
const MOST_MONTHS: usize = 18;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Journal {
    pub totals: Totals,
    /// The deepest fall of the running P&L from a peak.
    pub max_drawdown: Money,
    /// The running P&L, from the first entry on. It is thinned evenly, and ends with the last trade.
    pub curve: Vec<CurvePoint>,
    pub breakdowns: BTreeMap<Dimension, BTreeMap<String, Totals>>,
    /// Newest first.
    pub trades: Vec<TradeId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CurvePoint {
    pub at: Timestamp,
    pub pnl: Money,
}

/// What trades are grouped by. Months and years are those of the close: in UTC, or on the options desk in New York.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dimension {
    Desk,
    Symbol,
    Side,
    Source,
    Strategy,
    ExitReason,
    Month,
    Year,
}

#[async_trait]
impl Question for JournalFilter {
    type Answer = Journal;
    const TOPIC: Topic = Topic::Audited;

    async fn answer(&self, store: &Store) -> Result<Journal, StoreError> {
        let positions = store.closed_positions(&self.account, self.span.clone(), u32::MAX).await?;
        let mut trades = Vec::from_iter(positions.iter().filter_map(ClosedTrade::of_position));
        trades.retain(|trade| self.admits(trade));
        let mut page = Vec::new();
        loop {
            page = store.trades_after(&self.account, self.span.clone(), page.last()).await?;
            if page.is_empty() {
                return on_another_thread(move || Ok(Journal::of(trades))).await;
            }
            trades.extend(page.iter().map(ClosedTrade::of_order).filter(|trade| self.admits(trade)));
        }
    }
}

impl Journal {
    /// The names of the groups along one dimension.
    pub fn groups(&self, dimension: Dimension) -> impl Iterator<Item = &str> {
        self.breakdowns.get(&dimension).into_iter().flat_map(BTreeMap::keys).map(String::as_str)
    }

    fn of(mut trades: Vec<ClosedTrade>) -> Journal {
        trades.sort_by(|one, other| (one.closed_at, &one.id).cmp(&(other.closed_at, &other.id)));
        let mut journal = Journal::default();
        let first_entry = trades.iter().map(|trade| trade.opened_at).min();
        journal.curve.extend(first_entry.map(|at| CurvePoint { at, pnl: Money::ZERO }));

        let mut peak = Money::ZERO;
        let thinning = trades.len().div_ceil(MOST_CURVE_POINTS);
        for (place, trade) in trades.iter().enumerate() {
            journal.add(trade);
            let pnl = journal.totals.pnl();
            peak = peak.max(pnl);
            journal.max_drawdown = journal.max_drawdown.max(peak - pnl);
            let still_to_come = trades.len() - 1 - place;
            if still_to_come.is_multiple_of(thinning) {
                journal.curve.push(CurvePoint { at: trade.closed_at, pnl });
            }
        }

        let is_long = journal.groups(Dimension::Month).count() > MOST_MONTHS;
        journal.breakdowns.remove(if is_long { &Dimension::Month } else { &Dimension::Year });
        journal.trades = trades.into_iter().rev().map(|trade| trade.id).collect();
        journal
    }

    fn add(&mut self, trade: &ClosedTrade) {
        let day = match trade.id.desk() {
            Desk::Perpetuals => Offset::UTC.to_datetime(trade.closed_at).date(),
            Desk::Options => new_york_date(trade.closed_at),
        };
        let groups = [
            (Dimension::Desk, Some(trade.id.desk().to_string())),
            (Dimension::Symbol, Some(trade.symbol.canonical())),
            (Dimension::Side, trade.side.map(|side| side.to_string())),
            (Dimension::Source, trade.source.as_ref().map(ToString::to_string)),
            (Dimension::Strategy, trade.strategy.clone()),
            (Dimension::ExitReason, Some(trade.exit_reason.clone())),
            (Dimension::Month, Some(day.strftime("%Y-%m").to_string())),
            (Dimension::Year, Some(day.year().to_string())),
        ];
        self.totals.add(trade);
        for (dimension, group) in groups {
            if let Some(group) = group {
                self.breakdowns.entry(dimension).or_default().entry(group).or_default().add(trade);
            }
        }
    }
}
