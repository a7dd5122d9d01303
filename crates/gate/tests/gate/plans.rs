use jiff::SignedDuration;
use lastword_gate::{
    names::{Mode, Venue},
    plan::{
        Cause,
        ErrorCode::{self, *},
        PlanContext, PlanVerdict, Source, Status, WarningCode, resolve, review, rule,
    },
};
use serde_json::{Value, json};

use crate::fixtures::*;

fn judge(answer: &Value) -> PlanVerdict {
    review(&context(), &evidence(), &answer.to_string(), context().as_of)
}

fn with(pointer: &str, value: Value) -> Value {
    let mut answer = answer();
    *answer.pointer_mut(pointer).unwrap() = value;
    answer
}

fn codes(verdict: PlanVerdict) -> Vec<ErrorCode> {
    verdict.unwrap_err().errors.iter().map(|error| error.code).collect()
}

#[test]
fn each_rule_refuses_its_own_fault() {
    for (pointer, value, expected) in [
        ("/entry", json!("100.01"), vec![EntryChanged]),
        ("/side", json!("SHORT"), vec![SideChanged]),
        ("/baseline/take_profit", json!(105), vec![BaselineMismatch]),
        ("/take_profit/level_id", json!("invented"), vec![UnknownLevel]),
        ("/take_profit/source_tool", json!("get_candles"), vec![ToolNotAllowed, SourceMismatch]),
        ("/take_profit/source_type", json!("pdh"), vec![SourceMismatch]),
        ("/take_profit/source_level", json!("106.01"), vec![SourceMismatch]),
        ("/take_profit/price", json!("106.01"), vec![PriceNotLevel]),
        ("/decision", json!("KEEP_BASELINE"), vec![DecisionMismatch]),
        ("/take_profit", leg("same"), vec![DecisionMismatch, RrMismatch]),
        ("/stop_loss", leg("low"), vec![WrongDirection, AlreadyCrossed, RrMismatch]),
        ("/stop_loss", leg("tight"), vec![StopTooTight, RrMismatch]),
        ("/rr", json!("3.06"), vec![RrMismatch]),
        ("/take_profit", leg("low"), vec![RrMismatch, RrBelowFloor]),
        ("/management_triggers/0", trigger("near"), vec![TriggerDirection]),
        ("/management_triggers/0", trigger("invented"), vec![UnknownLevel]),
    ] {
        assert_eq!(codes(judge(&with(pointer, value.clone()))), expected, "{pointer} = {value}");
    }
}

#[test]
fn a_target_may_be_as_far_as_the_contexts_reach_and_no_farther() {
    let within = |reach: &str| {
        let context = PlanContext { max_target_distance: Some(reach.parse().unwrap()), ..context() };
        review(&context, &evidence(), &answer().to_string(), context.as_of)
    };
    assert!(within("6.00").is_ok());
    assert_eq!(codes(within("5.99")), [TargetOutOfReach]);
    assert!(judge(&answer()).is_ok(), "a context with no reach sets no limit");
}

#[test]
fn the_schema_is_strict_at_every_depth() {
    let mut without_a_nullable_field = answer();
    without_a_nullable_field.as_object_mut().unwrap().remove("stop_loss");
    let mut with_a_nested_extra = answer();
    with_a_nested_extra["management_triggers"][0]["close_percent"] = json!(25);
    for answer in [
        without_a_nullable_field,
        with_a_nested_extra,
        json!([answer()]),
        with("/baseline", json!(["98.00", "104.00"])),
        with("/side", json!({"LONG": null})),
        with("/take_profit/price", json!("-106")),
        with("/take_profit/price", json!("1e40")),
        with("/take_profit/confidence", json!(1.01)),
        with("/management_triggers", vec![trigger("low"); 6].into()),
    ] {
        assert_eq!(codes(judge(&answer)), [Malformed], "{answer}");
    }
    let repeated_key = answer().to_string().replacen('{', r#"{"rr": "9","#, 1);
    assert_eq!(codes(review(&context(), &evidence(), &repeated_key, context().as_of)), [Malformed]);
}

#[test]
fn a_context_is_fresh_up_to_its_limit() {
    let after = |ms| {
        let now = context().as_of + SignedDuration::from_millis(ms);
        review(&context(), &evidence(), &answer().to_string(), now)
    };
    assert!(after(120_000).is_ok());
    assert_eq!(codes(after(120_001)), [Stale]);
    assert_eq!(codes(after(-3_600_000)), [Stale]);
}

#[test]
fn a_wrong_relation_and_a_far_trigger_only_warn() {
    let mut answer = with("/take_profit/relation_to_baseline", json!("closer"));
    answer["management_triggers"] = json!([trigger("low"), trigger("far")]);
    let resolution = resolve(&context(), Mode::Active, Some(&judge(&answer)));
    assert_eq!(resolution.status, Status::Adjusted);
    let warnings: Vec<_> = resolution.warnings.iter().map(|warning| warning.code).collect();
    assert_eq!(warnings, [WarningCode::RelationMismatch, WarningCode::TriggerBeyondTarget]);
    assert_eq!(resolution.triggers.len(), 1);
}

#[test]
fn the_first_matching_situation_decides() {
    let (valid, timeout) = (judge(&answer()), Err(Cause::Timeout.into()));
    let changed = |change: fn(&mut lastword_gate::plan::PlanContext)| {
        let mut context = context();
        change(&mut context);
        context
    };
    let crossed = changed(|context| context.last_price = "98".parse().unwrap());
    let stocks = changed(|context| context.venue = Venue::Alpaca);
    let poor = changed(|context| context.baseline.take_profit = "102.99".parse().unwrap());
    for (context, mode, verdict, source, status, target) in [
        (&crossed, Mode::Active, &valid, Source::Rejected, Status::Failed, None),
        (&poor, Mode::Deterministic, &valid, Source::Deterministic, Status::Validated, Some("102.99")),
        (&stocks, Mode::Active, &valid, Source::Deterministic, Status::Validated, Some("104.00")),
        (&context(), Mode::Shadow, &valid, Source::Deterministic, Status::Shadow, Some("104.00")),
        (&context(), Mode::Active, &valid, Source::Planner, Status::Adjusted, Some("106.00")),
        (&context(), Mode::Active, &timeout, Source::DeterministicFallback, Status::Fallback, Some("104.00")),
        (&poor, Mode::Active, &timeout, Source::Rejected, Status::Failed, None),
    ] {
        let ruling = rule(&Frozen(context), mode, Some(verdict));
        assert_eq!((ruling.resolution.source, ruling.resolution.status), (source, status));
        assert_eq!(ruling.plan.map(|plan| plan.bracket().take_profit.to_string()).as_deref(), target);
        assert_eq!(ruling.resolution.triggers.is_empty(), source != Source::Planner);
    }
}

#[test]
fn a_known_risk_amount_gives_a_quantity_as_evidence() {
    let mut context = context();
    context.risk_amount = Some("50".parse().unwrap());
    assert_eq!(resolve(&context, Mode::Deterministic, None).qty.unwrap().to_string(), "25");
}
