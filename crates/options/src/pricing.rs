//! Black's model, on the forward that the quotes themselves imply. No interest rate or dividend is assumed.

use std::f64::consts::TAU;

use implied_vol::{DefaultSpecialFn, ImpliedBlackVolatility, SpecialFn};
use lastword_gate::options::{PerShare, Right};
use serde::{Deserialize, Serialize};

use crate::{Listed, six_places};

const STRIKES_FOR_DISCOUNT: usize = 20;
const STRIKES_FOR_FORWARD: usize = 5;
/// Quotes are too coarse to show a short expiry's rate, so the fit is held between zero and this.
const HIGHEST_RATE: f64 = 0.15;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Forward {
    pub spot: f64,
    pub forward: f64,
    pub discount: f64,
    pub years: f64,
}

/// For one share. Theta is per calendar day, and vega per point of volatility.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Greeks {
    pub delta: f64,
    pub gamma: f64,
    pub theta: f64,
    pub vega: f64,
}

impl Greeks {
    /// One that is unknown makes the whole unknown.
    pub fn sum(parts: impl IntoIterator<Item = Option<Greeks>>) -> Option<Greeks> {
        Greeks::net(parts.into_iter().map(|greeks| (greeks, 1.0)))
    }

    /// The sum of several holdings, each with its signed number of shares. One unknown leg makes the whole unknown.
    pub(crate) fn net(holdings: impl Iterator<Item = (Option<Greeks>, f64)>) -> Option<Greeks> {
        let mut net = Greeks::default();
        for (greeks, shares) in holdings {
            let greeks = greeks?;
            net.delta += greeks.delta * shares;
            net.gamma += greeks.gamma * shares;
            net.theta += greeks.theta * shares;
            net.vega += greeks.vega * shares;
        }
        Some(Greeks {
            delta: six_places(net.delta),
            gamma: six_places(net.gamma),
            theta: six_places(net.theta),
            vega: six_places(net.vega),
        })
    }
}

impl Forward {
    /// Call less put is `discount * (forward - strike)`: the slope gives the discount, and the level the forward.
    pub(crate) fn from_parity(puts: &[Listed], calls: &[Listed], spot: PerShare, years: f64) -> Option<Forward> {
        let spot = spot.to_f64();
        let pair = |put: &Listed| {
            let call = &calls[calls.binary_search_by_key(&put.strike, |call| call.strike).ok()?];
            Some((put.strike.to_f64(), call.mid()? - put.mid()?)).filter(|_| put.is_two_sided() && call.is_two_sided())
        };
        let mut pairs: Vec<_> = puts.iter().filter_map(pair).collect();
        pairs.sort_by(|a, b| (a.0 - spot).abs().total_cmp(&(b.0 - spot).abs()));
        pairs.truncate(STRIKES_FOR_DISCOUNT);
        let (_, slope) = fit_line(pairs.iter().map(|(strike, gap)| (strike - spot, *gap, 1.0)))?;
        let discount = slope.map_or(1.0, |slope| (-slope).clamp((-HIGHEST_RATE * years).exp(), 1.0));
        let mut forwards: Vec<_> =
            pairs.iter().take(STRIKES_FOR_FORWARD).map(|(strike, gap)| strike + gap / discount).collect();
        forwards.sort_by(f64::total_cmp);
        let forward = *forwards.get(forwards.len() / 2)?;
        (forward > 0.0 && forward.is_finite()).then_some(Forward { spot, forward, discount, years })
    }

    /// The same rate and yield, with the underlying at `spot` and `years` left.
    pub(crate) fn moved_to(&self, spot: f64, years: f64) -> Forward {
        let left = years / self.years;
        Forward {
            spot,
            forward: spot * (self.forward / self.spot).powf(left),
            discount: self.discount.powf(left),
            years,
        }
    }

    /// Today's value.
    pub fn price(&self, right: Right, strike: PerShare, volatility: f64) -> f64 {
        let sign = right.pick(-1.0, 1.0);
        let (d1, d2) = self.d1_d2(strike, volatility);
        self.discount * sign * (self.forward * normal_cdf(sign * d1) - strike.to_f64() * normal_cdf(sign * d2))
    }

    pub fn implied_volatility(&self, right: Right, strike: PerShare, price: f64) -> Option<f64> {
        let option = ImpliedBlackVolatility::builder().option_price(price / self.discount).forward(self.forward);
        let option = option.strike(strike.to_f64()).expiry(self.years).is_call(right == Right::Call).build()?;
        option.calculate::<DefaultSpecialFn>().filter(|volatility| volatility.is_finite() && *volatility > 0.0)
    }

    /// With respect to spot, at the rate and yield that the discount and the forward imply.
    pub fn greeks(&self, right: Right, strike: PerShare, volatility: f64) -> Greeks {
        let Forward { spot, forward, discount, years } = *self;
        let sign = right.pick(-1.0, 1.0);
        let (d1, _) = self.d1_d2(strike, volatility);
        let rate = -discount.ln() / years;
        let carry = (forward / spot).ln() / years;
        let delta = sign * discount * forward / spot * normal_cdf(sign * d1);
        let gamma = discount * forward / spot * normal_density(d1) / (spot * volatility * years.sqrt());
        let value = self.price(right, strike, volatility);
        let theta = rate * value - carry * spot * delta - 0.5 * (volatility * spot).powi(2) * gamma;
        Greeks { delta, gamma, theta: theta / 365.0, vega: gamma * spot * spot * volatility * years / 100.0 }
    }

    fn d1_d2(&self, strike: PerShare, volatility: f64) -> (f64, f64) {
        let deviation = volatility * self.years.sqrt();
        let d1 = (self.forward / strike.to_f64()).ln() / deviation + deviation / 2.0;
        (d1, d1 - deviation)
    }
}

pub(crate) fn normal_cdf(x: f64) -> f64 {
    DefaultSpecialFn::norm_cdf(x)
}

pub(crate) fn normal_density(x: f64) -> f64 {
    (-x * x / 2.0).exp() / TAU.sqrt()
}

/// Weighted least squares over `(x, y, weight)`: the value at zero, and the slope if the points have any spread.
pub(crate) fn fit_line(points: impl Iterator<Item = (f64, f64, f64)>) -> Option<(f64, Option<f64>)> {
    let [weight, x, y, xx, xy] = points.fold([0.0; 5], |[sw, sx, sy, sxx, sxy], (x, y, w)| {
        [sw + w, sx + w * x, sy + w * y, sxx + w * x * x, sxy + w * x * y]
    });
    let mean_x = x / weight;
    let mean_y = y / weight;
    let variance = xx / weight - mean_x * mean_x;
    let slope = (variance > 1e-12).then(|| (xy / weight - mean_x * mean_y) / variance);
    (weight > 0.0).then(|| (mean_y - slope.unwrap_or(0.0) * mean_x, slope))
}
