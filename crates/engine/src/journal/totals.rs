//! What some closed trades add up to. A figure that has no meaning yet is `None`, never zero.

use lastword_gate::{order::Trade, units::Money};
use rust_decimal::Decimal;

use super::ClosedTrade;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Totals {
    pub trades: usize,
    pub wins: usize,
    /// How many have a result that is not known. No figure but `trades` and `fees` covers them.
    pub unknown: usize,
    pub fees: Money,
    pub funding: Money,
    won: Money,
    lost: Money,
    /// Only the perpetuals desk measures in R.
    trades_in_r: usize,
    r: Decimal,
}

impl Totals {
    pub fn of<'a>(trades: impl IntoIterator<Item = &'a Trade>) -> Totals {
        let mut totals = Totals::default();
        for trade in trades {
            totals.add_costs(trade.fees, trade.funding);
            totals.add_result(Some(trade.pnl), Some(trade.r));
        }
        totals
    }

    pub(super) fn add(&mut self, trade: &ClosedTrade) {
        self.add_costs(trade.fees, trade.funding);
        self.add_result(trade.pnl, trade.r);
    }

    /// After fees and funding.
    pub fn pnl(&self) -> Money {
        (self.won - self.lost).as_gain()
    }

    pub fn total_r(&self) -> Option<Decimal> {
        (self.trades_in_r > 0).then(|| self.r.normalize())
    }

    pub fn mean_r(&self) -> Option<Decimal> {
        share(self.r, self.trades_in_r)
    }

    /// From 0 to 1.
    pub fn win_rate(&self) -> Option<Decimal> {
        share(self.wins.into(), self.trades - self.unknown)
    }

    /// What the winners made over what the losers lost.
    pub fn profit_factor(&self) -> Option<Decimal> {
        self.won.per(self.lost)
    }

    fn add_costs(&mut self, fees: Money, funding: Money) {
        self.fees += fees;
        self.funding += funding;
    }

    fn add_result(&mut self, pnl: Option<Money>, r: Option<Decimal>) {
        self.trades += 1;
        match pnl {
            None => self.unknown += 1,
            Some(gain) if gain > Money::ZERO => {
                self.wins += 1;
                self.won += gain;
            }
            Some(loss) => self.lost += -loss,
        }
        if let Some(r) = r {
            self.trades_in_r += 1;
            self.r = self.r.saturating_add(r);
        }
    }
}

fn share(amount: Decimal, count: usize) -> Option<Decimal> {
    Money::clamped(amount).per(Money::clamped(count.into()))
}
