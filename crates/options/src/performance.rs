//! What positions have made: in all, and the closed ones by strategy, ticker and month.

use std::{collections::BTreeMap, fmt};

use lastword_gate::{
    ids::{StrategyId, Symbol},
    options::{Usd, new_york_date},
};
use serde::Serialize;

use crate::Position;

/// A sum of results, in which one that is not known counts at its worst.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Floor {
    pub amount: Usd,
    /// How many positions count at their worst.
    pub unknown: usize,
}

impl Floor {
    /// `start`, and each position's result.
    pub fn of<'a>(start: Usd, results: impl IntoIterator<Item = (&'a Position, Option<Usd>)>) -> Floor {
        let mut floor = Floor { amount: start, unknown: 0 };
        for (position, result) in results {
            floor.amount += result.unwrap_or(-position.held.max_loss() - position.fees);
            floor.unknown += usize::from(result.is_none());
        }
        floor
    }

    pub fn exact(self) -> Option<Usd> {
        (self.unknown == 0).then_some(self.amount)
    }
}

impl fmt::Display for Floor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.unknown > 0 { "at least " } else { "" }, self.amount)
    }
}

/// A part that was closed on its own counts as a trade. One whose result is unknown counts only in `trades`, `unknown`
/// and `fees`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Results {
    pub trades: usize,
    pub wins: usize,
    pub losses: usize,
    pub unknown: usize,
    /// After fees.
    pub pnl: Usd,
    pub fees: Usd,
    /// What their entries received.
    pub opening_credit: Usd,
    pub worst_pnl: Option<Usd>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct StrategyResults {
    pub name: Option<String>,
    pub results: Results,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Performance {
    pub total: Results,
    /// `None` holds those that no saved strategy found.
    pub by_strategy: BTreeMap<Option<StrategyId>, StrategyResults>,
    pub by_ticker: BTreeMap<Symbol, Results>,
    /// By the month in New York in which they closed, such as `2025-04`.
    pub by_month: BTreeMap<String, Results>,
}

impl Performance {
    /// Counts a position, if it is closed. A strategy goes by the name that it had in the last one counted.
    pub fn add(&mut self, position: &Position) {
        let Some(closed_at) = position.closed_at else { return };
        let opened_with = position.opened_with.as_ref();
        let strategy = self.by_strategy.entry(opened_with.map(|strategy| strategy.id.clone())).or_default();
        strategy.name = opened_with.map(|strategy| strategy.name.clone());
        strategy.results.add(position);
        self.total.add(position);
        self.by_ticker.entry(position.ticker.clone()).or_default().add(position);
        self.by_month.entry(new_york_date(closed_at).strftime("%Y-%m").to_string()).or_default().add(position);
    }
}

impl Results {
    fn add(&mut self, position: &Position) {
        self.trades += 1;
        self.fees += position.fees;
        let Some(pnl) = position.result() else {
            self.unknown += 1;
            return;
        };
        if pnl > Usd::ZERO {
            self.wins += 1;
        } else {
            self.losses += 1;
        }
        self.pnl += pnl;
        self.opening_credit += position.opening_credit.unwrap_or_default().for_contracts(position.held.qty);
        self.worst_pnl = Some(self.worst_pnl.map_or(pnl, |worst| worst.min(pnl)));
    }
}
