//! The rules that an answer must pass. Every rule runs, so that one reply names everything that is wrong.

use jiff::Timestamp;
use rust_decimal::{Decimal, dec};

use super::{
    Answer, Cause, Citation, Decision, ErrorCode::*, Errors, Evidence, Failure, Finding, PlanContext, PlanVerdict,
    Relation, Trigger, WarningCode, unless,
};
use crate::{bracket::Bracket, freshness::staleness};

const RR_TOLERANCE: Decimal = dec!(0.05);

const RULES: &[fn(&Case) -> Errors] = &[
    entry_unchanged,
    side_unchanged,
    baseline_quoted_correctly,
    context_fresh,
    levels_were_returned,
    decision_matches_legs,
    levels_are_tradable,
    target_within_reach,
    rr_stated_correctly,
    rr_clears_floor,
    triggers_lie_ahead,
];

/// An answer that passed every rule. Only [`review`] makes one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ValidPlan {
    pub(super) bracket: Bracket,
    pub(super) triggers: Vec<Trigger>,
    pub(super) warnings: Vec<Finding<WarningCode>>,
}

struct Case<'a> {
    context: &'a PlanContext,
    evidence: &'a [Evidence],
    answer: &'a Answer,
    now: Timestamp,
    baseline: Bracket,
    proposed: Bracket,
}

/// Judges a model's raw answer. `evidence` is what the tools returned in that same run.
pub fn review(context: &PlanContext, evidence: &[Evidence], text: &str, now: Timestamp) -> PlanVerdict {
    let answer = Answer::parse(text).map_err(Failure::malformed)?;
    if answer.decision == Decision::NoValidPlan {
        return Err(Cause::NoValidPlan.into());
    }
    let baseline = context.baseline_bracket();
    let proposed = answer.bracket(context);
    let case = Case { context, evidence, answer: &answer, now, baseline, proposed };
    let errors: Errors = RULES.iter().flat_map(|rule| rule(&case)).collect();
    if errors.is_empty() { Ok(accept(&case)) } else { Err(Failure { cause: Cause::ValidationFailed, errors }) }
}

/// Why the baseline itself cannot be traded, in any mode.
pub fn baseline_errors(context: &PlanContext) -> Errors {
    tradable(context, &context.baseline_bracket())
}

/// Why levels that an agent named in place of a baseline cannot be traded. They are held to the planner's reach and floor.
pub fn named_level_errors(context: &PlanContext) -> Errors {
    let bracket = context.baseline_bracket();
    if !bracket.is_in_order() {
        return tradable(context, &bracket);
    }
    let at_worst_fill = context.entry_kind.order_levels(bracket, context.last_price, context.tick_size);
    [tradable(context, &bracket), within_reach(context, &bracket), clears_floor(context, &at_worst_fill)].concat()
}

fn entry_unchanged(case: &Case) -> Errors {
    let stated = case.context.round_entry(case.answer.entry);
    let entry = case.baseline.entry;
    unless(stated == entry, EntryChanged, || format!("the entry is {entry}, not {stated}"))
}

fn side_unchanged(case: &Case) -> Errors {
    let stated = case.answer.side;
    let side = case.context.side;
    unless(stated == side, SideChanged, || format!("the side is {side}, not {stated}"))
}

fn baseline_quoted_correctly(case: &Case) -> Errors {
    let quoted = case.context.bracket(case.answer.baseline.stop_loss, case.answer.baseline.take_profit);
    let Bracket { stop_loss, take_profit, .. } = case.baseline;
    unless(quoted == case.baseline, BaselineMismatch, || {
        format!("the baseline is stop {stop_loss} and target {take_profit}")
    })
}

fn context_fresh(case: &Case) -> Errors {
    let fault = staleness(case.context.as_of, case.now, case.context.max_age_seconds);
    fault.map(|fault| Finding::new(Stale, format!("the context is {fault}"))).into_iter().collect()
}

fn levels_were_returned(case: &Case) -> Errors {
    let legs = [("stop_loss", &case.answer.stop_loss), ("take_profit", &case.answer.take_profit)];
    let legs = legs.into_iter().filter_map(|(name, leg)| Some(Citation::of_leg(name, leg.as_ref()?)));
    let triggers = case.answer.management_triggers.iter().map(Citation::of_trigger);
    legs.chain(triggers)
        .flat_map(|citation| citation.errors(case.evidence, |price| case.context.round(price)))
        .collect()
}

fn decision_matches_legs(case: &Case) -> Errors {
    let changed = case.proposed != case.baseline;
    unless(changed == (case.answer.decision == Decision::Adjust), DecisionMismatch, || {
        format!("{} {}", case.answer.decision, if changed { "changes a leg" } else { "changes no leg" })
    })
}

fn levels_are_tradable(case: &Case) -> Errors {
    tradable(case.context, &case.proposed)
}

fn tradable(context: &PlanContext, bracket: &Bracket) -> Errors {
    let Bracket { side, entry, stop_loss, take_profit } = *bracket;
    let last = context.last_price;
    let minimum = context.min_stop_distance;
    [
        unless(bracket.is_in_order(), WrongDirection, || {
            let order = side.pick("<", ">");
            format!("a {side} needs stop {stop_loss} {order} entry {entry} {order} target {take_profit}")
        }),
        unless(bracket.risk() >= minimum, StopTooTight, || {
            format!("the stop is {} from entry, and the minimum is {minimum}", bracket.risk())
        }),
        unless(!bracket.is_crossed_by(last), AlreadyCrossed, || {
            format!("the last price {last} is not between the stop {stop_loss} and the target {take_profit}")
        }),
    ]
    .concat()
}

fn target_within_reach(case: &Case) -> Errors {
    within_reach(case.context, &case.proposed)
}

fn within_reach(context: &PlanContext, bracket: &Bracket) -> Errors {
    let Some(reach) = context.max_target_distance else { return Errors::new() };
    let distance = bracket.reward();
    unless(distance <= reach, TargetOutOfReach, || {
        format!("the target is {distance} from entry, and the maximum is {reach}")
    })
}

fn rr_stated_correctly(case: &Case) -> Errors {
    let stated = case.answer.rr;
    let rr = case.proposed.rr();
    unless(stated.saturating_sub(rr.get()).abs() <= RR_TOLERANCE, RrMismatch, || {
        format!("these levels give RR {}, not {stated}", rr.for_display())
    })
}

fn rr_clears_floor(case: &Case) -> Errors {
    clears_floor(case.context, &case.proposed)
}

fn clears_floor(context: &PlanContext, bracket: &Bracket) -> Errors {
    let floor = context.planner_min_rr;
    unless(bracket.clears(floor), RrBelowFloor, || {
        format!("RR {} is under the planner's floor of {floor}", bracket.rr().for_display())
    })
}

fn triggers_lie_ahead(case: &Case) -> Errors {
    let Bracket { side, entry, .. } = case.proposed;
    let prices = case.answer.management_triggers.iter().map(|trigger| case.context.round(trigger.price));
    prices
        .flat_map(|price| {
            unless(side.is_ahead(price, entry), TriggerDirection, || {
                format!("the trigger at {price} is not on the target's side of the entry {entry}")
            })
        })
        .collect()
}

fn accept(case: &Case) -> ValidPlan {
    let Case { proposed, baseline, answer, .. } = case;
    let mut warnings = Vec::new();
    for (name, leg, price, baseline_price) in [
        ("stop_loss", &answer.stop_loss, proposed.stop_loss, baseline.stop_loss),
        ("take_profit", &answer.take_profit, proposed.take_profit, baseline.take_profit),
    ] {
        let actual = Relation::between(proposed.entry, price, baseline_price);
        if let Some(stated) = leg.as_ref().map(|leg| leg.relation_to_baseline).filter(|stated| *stated != actual) {
            let message = format!("{name}: relation_to_baseline is `{actual}`, not `{stated}`");
            warnings.push(Finding::new(WarningCode::RelationMismatch, message));
        }
    }
    let rounded = |trigger: &Trigger| Trigger { price: case.context.round(trigger.price), ..trigger.clone() };
    let (dropped, triggers): (Vec<_>, Vec<_>) =
        answer.management_triggers.iter().map(rounded).partition(|trigger| proposed.target_reached_by(trigger.price));
    warnings.extend(dropped.iter().map(|trigger| {
        let message = format!("the trigger at {} is at or beyond the target, and was dropped", trigger.price);
        Finding::new(WarningCode::TriggerBeyondTarget, message)
    }));
    ValidPlan { bracket: *proposed, triggers, warnings }
}
