//! Keeps a league under its cap, though a run's cost is known only once it is over.
//!
//! Runs go side by side only while the cap would cover them all at their longest. Nearer the cap they go one at a time,
//! and stop when it would not cover twice the dearest so far.

use lastword_agents::{Agent, AgentSettings};
use lastword_gate::{run::Usage, units::Money};

/// Several times the prompt, the tools and the context, for the levels that a model may ask for.
const LONGEST_TURN_TOKENS: u64 = 30_000;
/// A hosted model's pace while it thinks and writes.
const TOKENS_PER_SECOND: u64 = 100;

pub(super) struct Spending {
    cap: Option<Money>,
    spent: Money,
    /// In the order of the league's planners.
    planners: Vec<RunCosts>,
}

struct RunCosts {
    /// Of a run that takes every turn and all its time.
    at_its_longest: Money,
    /// `None` until one has answered.
    dearest: Option<Money>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Clearance {
    Go,
    /// Until a run that is under way has ended.
    Wait,
    CapIsReached,
}

impl Spending {
    pub fn new(planners: &[Agent], cap: Option<Money>) -> Spending {
        let costs =
            |planner: &Agent| RunCosts { at_its_longest: cost_at_its_longest(planner.settings()), dearest: None };
        Spending { cap, spent: Money::ZERO, planners: planners.iter().map(costs).collect() }
    }

    pub fn spent(&self) -> Money {
        self.spent
    }

    pub fn add_answer(&mut self, planner: usize, cost: Option<Money>) {
        let cost = cost.unwrap_or_default();
        let dearest = &mut self.planners[planner].dearest;
        *dearest = Some(dearest.unwrap_or_default().max(cost));
        self.spent += cost;
    }

    pub fn add_broken_off(&mut self, cost: Option<Money>) {
        self.spent += cost.unwrap_or_default();
    }

    /// Whether `planner` may start a run, while each of `under_way` has one.
    pub fn clearance(&self, planner: usize, under_way: &[usize]) -> Clearance {
        let Some(cap) = self.cap else { return Clearance::Go };
        if under_way.is_empty() {
            let dearest = self.planners[planner].dearest.unwrap_or_default();
            let fits = self.spent < cap && self.spent + dearest + dearest <= cap;
            return if fits { Clearance::Go } else { Clearance::CapIsReached };
        }
        let allowances = under_way.iter().chain([&planner]).map(|planner| self.planners[*planner].allowance());
        match allowances.sum::<Option<Money>>() {
            Some(set_aside) if self.spent + set_aside <= cap => Clearance::Go,
            _ => Clearance::Wait,
        }
    }
}

impl RunCosts {
    /// What to set aside for a run beside others. `None` for a model that has yet to show what it costs.
    fn allowance(&self) -> Option<Money> {
        self.dearest.map(|dearest| self.at_its_longest.max(dearest + dearest))
    }
}

fn cost_at_its_longest(settings: &AgentSettings) -> Money {
    let usage = Usage {
        input_tokens: u64::from(settings.max_turns.get()) * LONGEST_TURN_TOKENS,
        output_tokens: settings.deadline().as_secs() * TOKENS_PER_SECOND,
        ..Usage::default()
    };
    settings.cost_of(usage).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;
    use rust_decimal::Decimal;

    use super::*;

    fn cents(count: i64) -> Money {
        Money::clamped(Decimal::new(count, 2))
    }

    fn spending(cap: Money) -> Spending {
        let planners = vec![RunCosts { at_its_longest: cents(50), dearest: None }];
        Spending { cap: Some(cap), spent: Money::ZERO, planners }
    }

    /// Plays runs that cost what `cost` says, 8 at a time. Returns what was spent, and the most that were under way.
    fn play(cap: Money, mut cost: impl FnMut(usize) -> Money) -> (Money, usize) {
        let mut spending = spending(cap);
        let mut under_way = Vec::new();
        let mut most_under_way = 0;
        loop {
            match spending.clearance(0, &under_way) {
                Clearance::CapIsReached => return (spending.spent(), most_under_way),
                Clearance::Go if under_way.len() < 8 => under_way.push(0),
                _ => {
                    spending.add_answer(0, Some(cost(under_way.len())));
                    under_way.pop();
                }
            }
            most_under_way = most_under_way.max(under_way.len());
        }
    }

    #[test]
    fn the_cap_holds_and_is_nearly_used_when_costs_vary() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for cap in (500..2_000).step_by(7) {
            let (spent, most_under_way) = play(cents(cap), |_| cents(rng.random_range(1..=6)));
            assert!((cents(cap - 12)..=cents(cap)).contains(&spent), "{spent} of {cap}");
            assert_eq!(most_under_way, 8);
        }
    }

    #[test]
    fn the_cap_holds_when_cheap_runs_are_followed_by_eight_at_their_longest() {
        for cap in 100..1_000 {
            let (spent, _) = play(cents(cap), |under_way| if under_way > 1 { cents(50) } else { cents(1) });
            assert!(spent <= cents(cap), "{spent} of {cap}");
        }
    }

    #[test]
    fn a_model_that_is_dearer_than_its_settings_suggest_shows_it_alone() {
        assert_eq!(play(cents(1_000), |_| cents(300)), (cents(600), 1));
    }
}
