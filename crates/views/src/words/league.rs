//! A league's table in words.

use lastword_gate::units::Money;
use lastword_research::league::{LeagueReport, Standing};
use rust_decimal::Decimal;

use super::or_dash;
use crate::numbers::places;

pub const OWN_EDGE: &str = "Results are in R a setup, after costs, with no limits or management. The verdict is on the \
    own edge: the result less that of trading just the baselines that clear the RR floor. Each column's 95% intervals \
    hold together, however often you look.";

/// What was played, as in "392 setups on bybit:ETHUSDT, 2024-01-03 to 2026-01-20".
pub fn scope(league: &LeagueReport) -> String {
    let markets = Vec::from_iter(league.markets.iter().map(ToString::to_string));
    let mut scope = format!("{} setups on {}", league.setups, markets.join(", "));
    if let Some((first, last)) = league.first_day.zip(league.last_day) {
        scope += &format!(", {first} to {last}");
    }
    scope
}

pub fn valid(planner: &Standing) -> String {
    or_dash(planner.valid_percent.map(|percent| format!("{percent}%")))
}

pub fn cost(planner: &Standing) -> String {
    planner.cost_usd.map_or("no price".into(), dollars)
}

/// An amount under a dollar gets more places, so that a few runs do not show as free.
pub fn dollars(cost: Money) -> String {
    let is_small = !cost.get().is_zero() && cost.get() < Decimal::ONE;
    places(cost.get(), if is_small { 4 } else { 2 })
}

/// The median.
pub fn latency(planner: &Standing) -> String {
    or_dash(planner.latency_ms.filter(|_| !planner.control).map(|ms| format!("{:.1} s", ms as f64 / 1_000.0)))
}
