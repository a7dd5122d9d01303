//! The figures for a set of closed trades. One that has no meaning yet is `None`, never zero.

use lastword_engine::{journal::Totals, settings::PaperAccount};
use lastword_gate::{ids::AccountId, order::Trade, units::Money};
use rust_decimal::Decimal;
use serde::Serialize;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Results {
    pub trades: usize,
    pub wins: usize,
    /// From 0 to 1.
    pub win_rate: Option<Decimal>,
    pub total_r: Decimal,
    pub mean_r: Option<Decimal>,
    /// What the winners made over what the losers lost.
    pub profit_factor: Option<Decimal>,
    /// The deepest fall from a peak of closed-trade equity, from 0 to 1.
    pub max_drawdown: Decimal,
    pub fees: Money,
    pub funding: Money,
    pub pnl: Money,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct AccountResults {
    pub account: AccountId,
    pub starting_equity: Money,
    /// With any open position marked at the last close.
    pub ending_equity: Money,
    #[serde(flatten)]
    pub results: Results,
}

impl AccountResults {
    pub(super) fn of(account: &PaperAccount, ending_equity: Money, trades: &[Trade]) -> AccountResults {
        let results = Results::of(trades.iter().filter(|trade| trade.account == account.name), account.equity);
        AccountResults { account: account.name.clone(), starting_equity: account.equity, ending_equity, results }
    }
}

impl Results {
    /// `trades` are in the order that they closed.
    pub fn of<'a>(trades: impl Iterator<Item = &'a Trade> + Clone, starting_equity: Money) -> Results {
        let totals = Totals::of(trades.clone());
        Results {
            trades: totals.trades,
            wins: totals.wins,
            win_rate: totals.win_rate(),
            total_r: totals.total_r().unwrap_or_default(),
            mean_r: totals.mean_r(),
            profit_factor: totals.profit_factor(),
            max_drawdown: max_drawdown(trades, starting_equity),
            fees: totals.fees.as_gain(),
            funding: totals.funding.as_gain(),
            pnl: totals.pnl(),
        }
    }
}

fn max_drawdown<'a>(trades: impl Iterator<Item = &'a Trade>, starting_equity: Money) -> Decimal {
    let mut equity = starting_equity;
    let mut peak = starting_equity;
    let mut deepest = Decimal::ZERO;
    for trade in trades {
        equity += trade.pnl;
        peak = peak.max(equity);
        deepest = deepest.max((peak - equity).per(peak).unwrap_or_default());
    }
    deepest
}
