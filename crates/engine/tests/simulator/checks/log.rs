//! Follows the audit log: which levels each setup may trade, and that no target or rule fires twice or too soon.

use std::collections::{BTreeMap, BTreeSet};

use lastword_gate::{
    ids::{EvaluationId, MarketId, OrderId},
    units::Price,
};
use lastword_market::signal::SignalSource;
use lastword_perps::{Event, Happened, PositionRule};
use lastword_store::{Control, Record, Trailed};
use rust_decimal::Decimal;
use serde_json::json;

use crate::world::World;

#[derive(Default)]
pub struct Log {
    read_until: i64,
    /// The rules that may act only once on an order, and have.
    spent_rules: BTreeSet<(OrderId, String)>,
    pub plans: BTreeMap<EvaluationId, Plan>,
}

pub struct Plan {
    pub market: MarketId,
    /// An outside sender's own id.
    pub signal_id: Option<String>,
    pub entry: Decimal,
    pub stop_loss: Decimal,
    pub take_profit: Decimal,
    pub triggers: Vec<Decimal>,
    /// The baseline's levels, and those that a tool returned.
    pub real_levels: Vec<Price>,
    pub firings_left: usize,
}

impl Log {
    pub fn plan_in(&self, market: &MarketId) -> Option<&Plan> {
        self.plans_in(market).next()
    }

    pub fn plans_in(&self, market: &MarketId) -> impl Iterator<Item = &Plan> {
        self.plans.values().filter(move |plan| plan.market == *market)
    }
}

impl World<'_> {
    pub(super) fn read_log(&mut self) {
        let read_until = self.checks.log.read_until;
        for logged in self.database.ask(async |store| store.log_after(read_until, 1_000).await) {
            self.checks.log.read_until = logged.seq;
            let what = match &logged.record {
                Record::Setup(event) => json!(event.what),
                Record::Condor { what, .. } => json!(what),
                Record::Control(controlled) => json!(controlled),
            };
            let name = what["event"].as_str().unwrap();
            // What a model's run records has real times in it.
            let is_timed = ["entry_decided", "reassessed", "setup_confirmed"].contains(&name);
            let detail = if is_timed { &what["detail"]["advice"] } else { &what };
            let account = logged.account.as_ref().map_or("", |account| account.as_str());
            // The perpetuals desk has an event of the same name.
            let name = if matches!(logged.record, Record::Condor { what: Trailed::Reduced { .. }, .. }) {
                "condor reduced"
            } else {
                name
            };
            self.story.tell(&format!("logged {name}"), format_args!("{account} {detail}"));
            match logged.record {
                Record::Setup(event) => self.follow(event),
                Record::Condor { what, .. } => self.follow_condor(account, what),
                Record::Control(controlled) => {
                    if matches!(controlled.what, Control::Halted { reason } if reason.contains("max_losing_streak")) {
                        self.story.count("halted for losses");
                    }
                }
            }
        }
    }

    fn follow_condor(&self, account: &str, what: Trailed) {
        let customer = self.venues.accounts.iter().find(|customer| customer.id.as_str() == account);
        let brokerage = customer.unwrap().brokerage.as_ref().unwrap();
        match what {
            Trailed::PositionOpened { condor, .. } => {
                self.story.count(match (condor.contains("puts"), condor.contains("calls")) {
                    (true, true) if condor.contains("/500 puts") => "opened a fly",
                    (true, true) => "opened a condor",
                    _ => "opened a lone spread",
                });
                brokerage.condors_opened.update(|count| count + 1);
                brokerage.watch_loss();
            }
            Trailed::Proposed { reason: Some(reason), .. } if reason.contains("exit_at_loss_multiple") => {
                self.story.count("loss rule fired");
                assert!(
                    brokerage.may_have_touched_the_rule(),
                    "the loss rule fired before the chain had lost that much"
                );
            }
            Trailed::Reduced { condor, .. } if !condor.contains(',') => self.story.count("left a lone spread"),
            Trailed::OrderEnded { note: Some(note), .. } if note.contains("took its place") => {
                self.story.count("priced exit gave way");
            }
            _ => {}
        }
    }

    fn follow_exit_rule(&mut self, order: OrderId, rule: PositionRule) {
        self.story.count(&format!("rule {rule}"));
        let least_minutes = if rule == PositionRule::MaxHoldHours { 60 } else { 15 };
        let is_due = self.now().duration_since(self.setup_at).as_mins() >= least_minutes;
        assert!(is_due || self.nodes.has_stepped_a_clock, "{rule} acted too soon");
        if matches!(rule, PositionRule::TakePartialAtR | PositionRule::MaxHoldHours) {
            assert!(self.checks.log.spent_rules.insert((order, rule.to_string())), "{rule} acted twice");
        }
    }

    fn follow(&mut self, Event { evaluation, what, account, .. }: Event) {
        let plans = &mut self.checks.log.plans;
        match what {
            Happened::SetupConfirmed(context) => {
                let terms = &context.terms;
                let run = self.database.ask(async |store| store.planner_run(&evaluation).await);
                let mut real_levels = vec![terms.baseline.stop_loss, terms.baseline.take_profit];
                real_levels.extend(run.iter().flat_map(|run| &run.evidence).map(|level| terms.round(level.price)));
                let signal_id = match &context.source {
                    SignalSource::Outside(outside) => outside.signal_id.clone(),
                    _ => None,
                };
                let plan = Plan {
                    signal_id,
                    market: MarketId { venue: terms.venue, symbol: terms.symbol.clone() },
                    entry: terms.entry.get(),
                    stop_loss: terms.baseline.stop_loss.get(),
                    take_profit: terms.baseline.take_profit.get(),
                    triggers: Vec::new(),
                    real_levels,
                    firings_left: 0,
                };
                assert!(plans.insert(evaluation, plan).is_none(), "a setup was evaluated twice");
            }
            Happened::PlanResolved { resolution, .. } => {
                let plan = plans.get_mut(&evaluation).unwrap();
                plan.triggers = resolution.triggers.iter().map(|trigger| trigger.price.get()).collect();
                plan.firings_left = plan.triggers.len();
                self.story.count(&format!("plan {}", resolution.status));
                plan.triggers.iter().for_each(|_| self.story.count("target armed"));
                plan.stop_loss = resolution.stop_loss.map_or(plan.stop_loss, Price::get);
                plan.take_profit = resolution.take_profit.map_or(plan.take_profit, Price::get);
            }
            Happened::ExitRuleApplied { rule, .. } => {
                self.follow_exit_rule(OrderId::of_entry(&evaluation, &account.unwrap()), rule);
            }
            Happened::OrderCancelled { reason, .. } => self.story.count(&format!("cancelled {reason}")),
            Happened::TargetFired(_) => {
                let plan = plans.get_mut(&evaluation).unwrap();
                assert!(plan.firings_left > 0, "a target fired twice");
                plan.firings_left -= 1;
            }
            _ => {}
        }
    }
}
