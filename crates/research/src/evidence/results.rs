//! What each way of trading the setups made.

use std::collections::BTreeMap;

use rust_decimal::Decimal;
use serde::Serialize;

use super::{Edge, Family, Pair, Way};

const MOST_CURVE_POINTS: usize = 400;

/// One way's results, on the setups that it is scored on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct WayResult {
    pub total_r: Decimal,
    /// The mean after costs.
    pub net: Edge,
    /// The mean before fees and funding.
    pub gross: Edge,
}

/// Each way's total after so many setups.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct RunningTotal {
    pub setups: usize,
    pub total_r: BTreeMap<Way, Decimal>,
}

impl WayResult {
    /// `None` if no setup is scored that way.
    pub(super) fn of(way: Way, pairs: &[&Pair]) -> Option<WayResult> {
        let mean_of = |r: fn(&Pair, Way) -> Option<Decimal>| {
            Edge::of(pairs.iter().filter_map(|pair| Some((pair.at, r(pair, way)?))), Family::ONE)
        };
        Some(WayResult {
            total_r: pairs.iter().filter_map(|pair| pair.r(way)).sum::<Decimal>().normalize(),
            net: mean_of(Pair::r)?,
            gross: mean_of(Pair::gross_r)?,
        })
    }
}

/// One way less another, on the setups that both are scored on.
pub(super) fn difference(way: Way, less: Way, pairs: &[&Pair], family: Family) -> Option<Edge> {
    Edge::of(pairs.iter().filter_map(|pair| Some((pair.at, pair.r(way)? - pair.r(less)?))), family)
}

/// Thinned evenly. A way that is not scored on every setup is left out, since its curve would not compare.
pub(super) fn curve(pairs: &[&Pair]) -> Vec<RunningTotal> {
    let covers_all = |way: &Way| pairs.iter().all(|pair| pair.r(*way).is_some());
    let ways = Vec::from_iter(Way::ALL.into_iter().filter(covers_all));
    let mut so_far = RunningTotal::default();
    let mut points = Vec::new();
    for chunk in pairs.chunks(pairs.len().div_ceil(MOST_CURVE_POINTS).max(1)) {
        so_far.setups += chunk.len();
        for way in &ways {
            *so_far.total_r.entry(*way).or_default() += chunk.iter().filter_map(|pair| pair.r(*way)).sum::<Decimal>();
        }
        points.push(so_far.clone());
    }
    points
}
