//! Every plan that the gate would accept for a setup, for the planners that choose without thinking.

use lastword_gate::{
    bracket::Bracket,
    plan::{Answer, Decision, PlanContext, PlanVerdict, review},
    run::{Attempt, PlannerRun, Trace},
    units::{Money, Price},
};
use lastword_market::signal::Signal;

use crate::{
    rules::{leg, unchanged},
    tools::{Region, ToolLevel, Toolbox},
};

const REASON: &str = "A control chose it.";

/// The stops and targets that the tools offer, with the baseline's.
pub struct ValidPlans<'a> {
    terms: &'a PlanContext,
    levels: Vec<ToolLevel>,
    /// Both are nearest the entry first.
    stops: Vec<Price>,
    targets: Vec<Price>,
}

/// A stop, and the targets that clear the floor with it, nearest first. There is at least one.
pub struct StopWithTargets<'a> {
    pub stop: Price,
    pub targets: &'a [Price],
}

impl<'a> ValidPlans<'a> {
    pub fn of(setup: &'a Signal) -> ValidPlans<'a> {
        let terms = &setup.context.terms;
        let baseline = terms.baseline_bracket();
        let levels = Toolbox::new(setup).every_level();
        let prices = |region: Region, of_baseline: Price| {
            let offered = levels.iter().filter(|level| level.side == region).map(|level| level.citation.price);
            let mut prices = Vec::from_iter(offered.chain([of_baseline]));
            prices.sort_by_cached_key(|price| baseline.entry.distance_to(*price));
            prices.dedup();
            prices
        };
        let is_tradable = |bracket: Bracket| {
            bracket.is_in_order()
                && bracket.risk() >= terms.min_stop_distance
                && !bracket.is_crossed_by(terms.last_price)
        };
        let mut stops = prices(Region::Stop, baseline.stop_loss);
        stops.retain(|stop| is_tradable(Bracket { stop_loss: *stop, ..baseline }));
        let mut targets = prices(Region::Target, baseline.take_profit);
        targets.retain(|target| is_tradable(Bracket { take_profit: *target, ..baseline }));
        ValidPlans { terms, levels, stops, targets }
    }

    /// Nearest stop first.
    pub fn by_stop(&self) -> impl Iterator<Item = StopWithTargets<'_>> {
        let baseline = self.terms.baseline_bracket();
        let with_targets = move |stop: &Price| {
            let is_too_near = |target: &Price| {
                !Bracket { stop_loss: *stop, take_profit: *target, ..baseline }.clears(self.terms.planner_min_rr)
            };
            StopWithTargets { stop: *stop, targets: &self.targets[self.targets.partition_point(is_too_near)..] }
        };
        self.stops.iter().map(with_targets).take_while(|choice| !choice.targets.is_empty())
    }

    /// Puts a plan through the gate, as `agent`'s answer. No plan is `NO_VALID_PLAN`.
    pub fn submit(&self, agent: &str, plan: Option<Bracket>) -> (PlanVerdict, PlannerRun) {
        let terms = self.terms;
        let baseline = terms.baseline_bracket();
        let mut evidence = Vec::new();
        let mut cite = |price: Price, of_baseline: Price| {
            let level = self.levels.iter().find(|level| level.citation.price == price && price != of_baseline)?;
            evidence.push(level.citation.clone());
            Some(leg(level.clone(), REASON, baseline.entry, of_baseline))
        };
        let answer = match plan {
            None => Answer { decision: Decision::NoValidPlan, ..unchanged(terms) },
            Some(plan) => Answer {
                decision: if plan == baseline { Decision::KeepBaseline } else { Decision::Adjust },
                stop_loss: cite(plan.stop_loss, baseline.stop_loss),
                take_profit: cite(plan.take_profit, baseline.take_profit),
                rr: plan.rr().for_display().get(),
                ..unchanged(terms)
            },
        };
        let answer = serde_json::to_string(&Answer { summary: REASON.into(), ..answer }).unwrap_or_default();
        let verdict = review(terms, &evidence, &answer, terms.as_of);
        let trace =
            Trace { agent: agent.into(), started_at: terms.as_of, cost_usd: Some(Money::ZERO), ..Trace::default() };
        let attempts = vec![Attempt { answer, failure: verdict.as_ref().err().cloned() }];
        (verdict, PlannerRun { trace, attempts, evidence })
    }
}
