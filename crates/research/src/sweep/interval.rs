//! The 95% interval of a mean R, from trades that are neither independent nor symmetric.
//!
//! Trades that share a day or overlap move together, so each such group is one observation of a Student's t interval.
//! That alone trusts a sample which has yet to meet its rare large results. So, as Agresti and Coull do for a
//! proportion, the low end adds two groups that lose in full, and the high end two more of the best.

use jiff::SignedDuration;
use lastword_perps::account::midnight_before;
use rust_decimal::{
    Decimal,
    prelude::{FromPrimitive, ToPrimitive},
};

use super::{CurvePoint, OutOfSample, ScoredTrade, Total};

const FEWEST_GROUPS: f64 = 10.0;
const ADDED_GROUPS: usize = 2;
/// An account that is never flat would be one group. Cut after this many mean holds, neighbours share little.
const HOLDS_IN_A_GROUP: i32 = 3;
const PLACES: u32 = 4;

impl OutOfSample {
    pub(super) fn of(mut trades: Vec<ScoredTrade>) -> OutOfSample {
        trades.sort_by_key(|trade| (trade.placed_at, trade.closed_at, trade.r));
        let mut total = Total::default();
        let mut sums = Sums::default();
        let mut curve = Vec::new();
        for group in groups(&trades) {
            let of_group = Total::of(group);
            total.trades += of_group.trades;
            total.total_r = (total.total_r + of_group.total_r).normalize();
            sums.add(Group { trades: of_group.trades as f64, r: of_group.total_r.to_f64().unwrap_or_default() });
            curve.extend(group.last().map(|last| CurvePoint {
                at: last.placed_at,
                total_r: total.total_r,
                low: sums.low().and_then(|low| rounded(low * sums.trades)),
                high: sums.high().and_then(|high| rounded(high * sums.trades)),
            }));
        }
        OutOfSample {
            total,
            mean_r: total.total_r.checked_div(total.trades.into()).map(|mean| mean.round_dp(PLACES).normalize()),
            low: sums.low().and_then(rounded),
            high: sums.high().and_then(rounded),
            curve,
        }
    }
}

/// `trades` are in the order that they were placed.
fn groups(trades: &[ScoredTrade]) -> Vec<&[ScoredTrade]> {
    let held: SignedDuration = trades.iter().map(|trade| trade.closed_at.duration_since(trade.placed_at)).sum();
    let mean_hold = held.checked_div(trades.len().try_into().unwrap_or(i32::MAX)).unwrap_or_default();
    let mut groups = Vec::new();
    let mut rest = trades;
    while let Some(first) = rest.first() {
        let mut flat_at = first.closed_at;
        let mut length = 1;
        while let Some(next) = rest.get(length) {
            let shares_a_day = midnight_before(next.placed_at) == midnight_before(rest[length - 1].placed_at);
            let overlaps = next.placed_at < flat_at;
            let is_near = next.placed_at.duration_since(first.placed_at) < mean_hold * HOLDS_IN_A_GROUP;
            if !(shares_a_day || (overlaps && is_near)) {
                break;
            }
            flat_at = flat_at.max(next.closed_at);
            length += 1;
        }
        groups.push(&rest[..length]);
        rest = &rest[length..];
    }
    groups
}

#[derive(Clone, Copy)]
struct Group {
    trades: f64,
    r: f64,
}

/// Running sums over groups, from which the variance of their ratio follows.
#[derive(Clone, Copy, Default)]
struct Sums {
    groups: f64,
    trades: f64,
    r: f64,
    trades_squared: f64,
    r_squared: f64,
    r_by_trades: f64,
    best_mean: Option<f64>,
}

impl Sums {
    fn add(&mut self, Group { trades, r }: Group) {
        self.groups += 1.0;
        self.trades += trades;
        self.r += r;
        self.trades_squared += trades * trades;
        self.r_squared += r * r;
        self.r_by_trades += r * trades;
        self.best_mean = Some(self.best_mean.map_or(r / trades, |best| best.max(r / trades)));
    }

    fn low(self) -> Option<f64> {
        let widened = self.with_added_groups(self.mean().min(-1.0))?;
        Some(widened.mean() - widened.margin())
    }

    fn high(self) -> Option<f64> {
        let widened = self.with_added_groups(self.best_mean?.max(1.0))?;
        Some(widened.mean() + widened.margin())
    }

    /// They are of the usual size, and each of their trades makes `r`.
    fn with_added_groups(mut self, r: f64) -> Option<Sums> {
        if self.groups < FEWEST_GROUPS {
            return None;
        }
        let trades = self.trades / self.groups;
        for _ in 0..ADDED_GROUPS {
            self.add(Group { trades, r: r * trades });
        }
        Some(self)
    }

    fn mean(self) -> f64 {
        self.r / self.trades
    }

    fn margin(self) -> f64 {
        let mean = self.mean();
        let residuals = self.r_squared - 2.0 * mean * self.r_by_trades + mean * mean * self.trades_squared;
        let freedom = self.groups - 1.0;
        student_t(freedom) * (residuals.max(0.0) * self.groups / freedom).sqrt() / self.trades
    }
}

/// The 97.5th percentile, by Fisher's expansion. From ten degrees of freedom on, it is right to three places.
fn student_t(freedom: f64) -> f64 {
    1.959_964 + 2.372_272 / freedom + 2.822_499 / freedom.powi(2) + 2.555_85 / freedom.powi(3)
}

fn rounded(value: f64) -> Option<Decimal> {
    Some(Decimal::from_f64(value)?.round_dp(PLACES).normalize())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn students_t_agrees_with_the_tables() {
        for (freedom, expected) in [(10.0, 2.228), (30.0, 2.042), (120.0, 1.980)] {
            assert!((student_t(freedom) - expected).abs() < 0.001);
        }
    }
}
