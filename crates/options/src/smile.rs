//! The distribution of the price at expiry that one expiry's smile implies.

use lastword_gate::options::{PerShare, Right};

use crate::{
    Expiry,
    pricing::{fit_line, normal_cdf, normal_density},
};

/// The grid runs this many steps to each side of the forward. Lengths are in at-the-money standard deviations.
const HALF_GRID: usize = 100;
const GRID_STEP: f64 = 0.08;
const SMOOTHING_REACH: f64 = 0.6;
const FEWEST_NEIGHBOURS: usize = 3;

#[derive(Debug)]
pub(crate) struct Smile {
    pub at_the_money: f64,
    forward: f64,
    /// In log-moneyness.
    step: f64,
    /// Never falls, which the search relies on.
    chance_below: Vec<f64>,
}

impl Smile {
    /// Smooths the out-of-the-money volatilities, and differentiates the put price by strike, skew included.
    pub fn fit(expiry: &Expiry) -> Option<Smile> {
        let model = expiry.forward?;
        let points = Right::BOTH.into_iter().flat_map(|right| {
            let quoted = expiry.side(right).iter().filter(|listed| listed.is_two_sided());
            let outside =
                quoted.filter(move |listed| (listed.strike.to_f64() < model.forward) == (right == Right::Put));
            outside.filter_map(move |listed| {
                Some(((listed.strike.to_f64() / model.forward).ln(), expiry.implied_volatility(right, listed)?))
            })
        });
        let points: Vec<_> = points.collect();
        let root_years = model.years.sqrt();
        let nearest = points.iter().min_by(|a, b| a.0.abs().total_cmp(&b.0.abs()))?;
        let step = GRID_STEP * nearest.1 * root_years;
        let reach = SMOOTHING_REACH * nearest.1 * root_years;
        let chance_at = |index: usize| {
            let moneyness = (index as f64 - HALF_GRID as f64) * step;
            let (volatility, skew) = smoothed(&points, moneyness, reach)?;
            let d2 = -moneyness / (volatility * root_years) - volatility * root_years / 2.0;
            Some((normal_cdf(-d2) + normal_density(d2) * root_years * skew).clamp(0.0, 1.0))
        };
        let mut chance_below = (0..=2 * HALF_GRID).map(chance_at).collect::<Option<Vec<_>>>()?;
        // From the middle outward, so that thin quotes in a tail cannot disturb the centre.
        for offset in 1..=HALF_GRID {
            let left = HALF_GRID - offset;
            let right = HALF_GRID + offset;
            chance_below[left] = chance_below[left].min(chance_below[left + 1]);
            chance_below[right] = chance_below[right].max(chance_below[right - 1]);
        }
        Some(Smile { at_the_money: smoothed(&points, 0.0, reach)?.0, forward: model.forward, step, chance_below })
    }

    pub fn chance_below(&self, price: PerShare) -> f64 {
        let position = (price.to_f64().max(0.0) / self.forward).ln() / self.step + HALF_GRID as f64;
        let position = position.clamp(0.0, 2.0 * HALF_GRID as f64);
        let index = (position as usize).min(2 * HALF_GRID - 1);
        let low = self.chance_below[index];
        let high = self.chance_below[index + 1];
        (low + (high - low) * (position - index as f64)).min(high)
    }
}

/// The volatility and its slope, by a local line. Past the last quote the smile is flat.
fn smoothed(points: &[(f64, f64)], moneyness: f64, reach: f64) -> Option<(f64, f64)> {
    let at = moneyness.max(points.first()?.0).min(points.last()?.0);
    let middle = points.partition_point(|point| point.0 < at);
    let neighbours = &points[middle.saturating_sub(FEWEST_NEIGHBOURS)..(middle + FEWEST_NEIGHBOURS).min(points.len())];
    let reach = neighbours.iter().map(|point| (point.0 - at).abs() * 1.01).fold(reach, f64::max);
    let near = &points
        [points.partition_point(|point| point.0 < at - reach)..points.partition_point(|point| point.0 < at + reach)];
    let weighted = near.iter().map(|(x, volatility)| (x - at, *volatility, (1.0 - ((x - at) / reach).powi(2)).powi(2)));
    let (volatility, slope) = fit_line(weighted)?;
    Some((volatility.max(0.001), slope.filter(|_| at == moneyness).unwrap_or(0.0)))
}
