//! An interval for a mean in R that holds however often it is looked at.
//!
//! It is the asymptotic confidence sequence of Waudby-Smith, Arbour, Sinha, Kennedy and Ramdas ("Time-uniform central
//! limit theory and asymptotic confidence sequences", theorem 2.2). One observation is a UTC day, because the setups
//! of one day move together, across markets too.

use std::collections::BTreeMap;

use jiff::{Timestamp, civil::Date, tz::Offset};
use rust_decimal::{
    Decimal, RoundingStrategy, dec,
    prelude::{FromPrimitive, ToPrimitive},
};
use serde::{Deserialize, Serialize};

/// The chance that the true mean is ever outside the interval, both sides together.
const MISS_CHANCE: f64 = 0.05;
/// The interval is as tight as it can be after this many days. It is fixed, since choosing it from the data would
/// void the promise.
const TUNED_FOR_DAYS: f64 = 1_000.0;
/// A short record has not met its rare days yet, and many small gains before one large loss look like an edge. So the
/// spread also counts some imagined days, whose setups each ended this far from the mean.
const IMAGINED_R: f64 = 1.0;
/// Two plans that are both stopped out still differ by their fees, which says nothing of the rare wins.
const LEAST_DIFFERENCE: Decimal = dec!(0.1);
const PLACES: u32 = 4;

/// How many intervals are read together, such as the rows of one table. Each is widened so that all hold at once.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Family(usize);

impl Family {
    pub const ONE: Family = Family(1);

    pub fn of(intervals: usize) -> Family {
        Family(intervals.max(1))
    }
}

/// A mean in R a setup, of results or of differences between two plans, with its 95% interval.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edge {
    pub mean_r: Decimal,
    pub low: Decimal,
    pub high: Decimal,
    /// How many setups it is the mean of.
    pub pairs: usize,
    /// How many of them were at least 0.1 R from zero.
    pub differing: usize,
    /// How many days had any of them.
    pub days: usize,
}

/// Results in R, or differences in R, summed by the day of their setups. They may be added in any order.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct DailyResults {
    days: BTreeMap<Date, Day>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
struct Day {
    total_r: Decimal,
    setups: usize,
    differing: usize,
}

/// What the interval needs to know of the days so far.
#[derive(Default)]
struct Sums {
    all: Day,
    days: usize,
    /// The sums over the days of total², of total × setups, and of setups².
    squared_totals: f64,
    products: f64,
    squared_setups: f64,
}

/// What an interval's width depends on, besides the results.
#[derive(Clone, Copy)]
struct Size {
    days: f64,
    setups: f64,
    family: Family,
}

impl Edge {
    /// The mean of `results`, each with the time of its setup. `None` if there are none.
    pub fn of(results: impl IntoIterator<Item = (Timestamp, Decimal)>, family: Family) -> Option<Edge> {
        DailyResults::from_iter(results).edge(family)
    }

    /// How far its interval would reach each way, were the record `growth` times as long and otherwise alike.
    pub(super) fn margin_after(&self, growth: f64, family: Family) -> f64 {
        let now = Size { days: self.days as f64, setups: self.pairs as f64, family };
        let then = Size { days: now.days * growth, setups: now.setups * growth, family };
        let margin = self.high.saturating_sub(self.mean_r).to_f64().unwrap_or(f64::MAX);
        let variance = (margin / now.standard_errors()).powi(2) - now.imagined_variance();
        then.margin(variance.max(0.0) / growth)
    }
}

impl DailyResults {
    pub fn add(&mut self, at: Timestamp, r: Decimal) {
        let setup = Day { total_r: r, setups: 1, differing: usize::from(r.abs() >= LEAST_DIFFERENCE) };
        self.days.entry(Offset::UTC.to_datetime(at).date()).or_default().include(&setup);
    }

    /// The mean and its interval. `None` if there are no results.
    pub fn edge(&self, family: Family) -> Option<Edge> {
        let mut sums = Sums::default();
        for day in self.days.values() {
            sums.include(day);
        }
        sums.edge(family)
    }

    /// The mean and its interval as they stood after each day, oldest first.
    pub fn day_by_day(&self, family: Family) -> Vec<(Date, Edge)> {
        let mut sums = Sums::default();
        let mut curve = Vec::new();
        for (date, day) in &self.days {
            sums.include(day);
            curve.extend(sums.edge(family).map(|edge| (*date, edge)));
        }
        curve
    }
}

impl FromIterator<(Timestamp, Decimal)> for DailyResults {
    fn from_iter<I: IntoIterator<Item = (Timestamp, Decimal)>>(results: I) -> DailyResults {
        let mut daily = DailyResults::default();
        for (at, r) in results {
            daily.add(at, r);
        }
        daily
    }
}

impl Day {
    fn include(&mut self, other: &Day) {
        self.total_r = self.total_r.saturating_add(other.total_r);
        self.setups += other.setups;
        self.differing += other.differing;
    }
}

impl Sums {
    fn include(&mut self, day: &Day) {
        let total = day.total_r.to_f64().unwrap_or_default();
        let setups = day.setups as f64;
        self.all.include(day);
        self.days += 1;
        self.squared_totals += total * total;
        self.products += total * setups;
        self.squared_setups += setups * setups;
    }

    fn edge(&self, family: Family) -> Option<Edge> {
        let mean_r = self.all.total_r.checked_div(self.all.setups.into())?;
        let size = Size { days: self.days as f64, setups: self.all.setups as f64, family };
        let margin = size.margin(self.variance_of(mean_r.to_f64()?));
        let margin = Decimal::from_f64(margin).unwrap_or(Decimal::MAX);
        let rounded = |r: Decimal, strategy| r.round_dp_with_strategy(PLACES, strategy).normalize();
        Some(Edge {
            mean_r: rounded(mean_r, RoundingStrategy::MidpointNearestEven),
            low: rounded(mean_r.saturating_sub(margin), RoundingStrategy::ToNegativeInfinity),
            high: rounded(mean_r.saturating_add(margin), RoundingStrategy::ToPositiveInfinity),
            pairs: self.all.setups,
            differing: self.all.differing,
            days: self.days,
        })
    }

    /// The mean's variance, from how far each day's total was from what the mean would give that many setups.
    fn variance_of(&self, mean: f64) -> f64 {
        let squares = self.squared_totals - 2.0 * mean * self.products + mean * mean * self.squared_setups;
        squares.max(0.0) / (self.all.setups as f64).powi(2)
    }
}

impl Size {
    /// How far the interval reaches each way, for a mean with this variance.
    fn margin(self, variance: f64) -> f64 {
        self.standard_errors() * (variance + self.imagined_variance()).sqrt()
    }

    /// For a single look it would be 1.96.
    fn standard_errors(self) -> f64 {
        let surprise = -2.0 * (MISS_CHANCE / self.family.0 as f64).ln();
        let information = self.days * (surprise + surprise.ln_1p()) / TUNED_FOR_DAYS;
        ((1.0 + 1.0 / information) * (surprise + information.ln_1p())).sqrt()
    }

    /// As many days are imagined as Agresti and Coull add to a proportion: the square of the standard errors.
    fn imagined_variance(self) -> f64 {
        let imagined_setups = self.standard_errors().powi(2) * self.setups / self.days;
        imagined_setups * (IMAGINED_R / self.setups).powi(2)
    }
}
