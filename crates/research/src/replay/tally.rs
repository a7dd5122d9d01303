//! Folds a replay's audit events into what its report shows.

use std::collections::BTreeMap;

use lastword_gate::{order::Trade, plan::Resolution, run::EntryDecision};
use lastword_market::signal::FrozenContext;
use lastword_perps::{Baseline, Event, Happened};

use super::{Evaluated, Funnel};

/// A replay finishes one signal before it starts the next, so a signal's first events need no matching by id.
#[derive(Default)]
pub(super) struct Tally {
    /// How many times an agent has been asked, for `--max-model-runs`.
    pub agent_runs: usize,
    pub funnel: Funnel,
    pub evaluations: Vec<Evaluated>,
    pub trades: Vec<Trade>,
    /// The signal that is being evaluated, until its plan is resolved.
    context: Option<Box<FrozenContext>>,
    entry_decision: Option<EntryDecision>,
}

impl Tally {
    pub fn add(&mut self, event: &Event) {
        let funnel = &mut self.funnel;
        funnel.count_for_an_account(&event.what);
        match &event.what {
            Happened::SetupConfirmed(context) => self.context = Some(context.clone()),
            Happened::EntryDecided(entry) => {
                // With the Entry Agent turned off there is no trace, and the planner is still asked.
                self.agent_runs += usize::from(entry.trace.is_some() || entry.decision == EntryDecision::Take);
                self.entry_decision = Some(entry.decision);
                if let Some(cause) = entry.failure {
                    count(&mut funnel.entry_failures, cause);
                }
            }
            Happened::PlanResolved { resolution, .. } => self.add_evaluation(resolution),
            Happened::ShadowFinished(resolution) => {
                if let Some(latest) = self.evaluations.last_mut() {
                    latest.plan = resolution.clone();
                }
            }
            Happened::PoiEnded { reason, .. } => {
                if let Some(latest) = self.evaluations.last_mut() {
                    latest.skipped = *reason;
                }
            }
            Happened::TargetFired(touch) if touch.landmark.price().is_some() => funnel.targets_fired += 1,
            Happened::TargetFired(_) => funnel.bias_flips += 1,
            Happened::Reassessed(run) => {
                self.agent_runs += usize::from(!run.trace.turns.is_empty());
                match &run.failure {
                    Some(failure) => count(&mut funnel.sentinel_failures, failure.cause),
                    None => count(&mut funnel.reassessments, run.advice.action()),
                }
            }
            Happened::Closed(trade) => self.trades.push(Trade::clone(trade)),
            _ => {}
        }
    }

    fn add_evaluation(&mut self, plan: &Resolution) {
        let Some(context) = self.context.take() else { return };
        let Some(entry_decision) = self.entry_decision.take() else { return };
        self.evaluations.push(Evaluated {
            id: context.evaluation_id.clone(),
            at: context.terms.as_of,
            symbol: context.terms.symbol.clone(),
            side: context.terms.side,
            entry: context.terms.entry,
            score: context.score(),
            baseline: Baseline::of(&context),
            entry_decision,
            plan: plan.clone(),
            skipped: None,
        });
    }
}

impl Funnel {
    /// Counts one step of what an account made of a setup.
    pub(super) fn count_for_an_account(&mut self, what: &Happened) {
        match what {
            Happened::Proposed { .. } => self.unapproved += 1,
            Happened::RiskApproved(_) => self.orders += 1,
            Happened::RiskDenied(denials) => {
                self.refusals += 1;
                for denial in denials {
                    count(&mut self.denials, denial.code);
                }
            }
            Happened::OrderRejected { .. } => self.rejected += 1,
            Happened::OrderCancelled { reason, .. } => count(&mut self.cancelled, *reason),
            Happened::Filled(_) => self.filled += 1,
            Happened::Closed(_) => self.closed += 1,
            _ => {}
        }
    }
}

pub(super) fn count<K: Ord>(counts: &mut BTreeMap<K, u64>, key: K) {
    *counts.entry(key).or_default() += 1;
}
