use lastword_gate::{
    names::Mode,
    plan::{Source, review, rule},
    units::Price,
};
use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed, TestRunner},
};
use rust_decimal::{Decimal, RoundingStrategy, dec};
use serde_json::{Value, json};

use crate::fixtures::*;

fn runner(cases: u32) -> TestRunner {
    TestRunner::new(Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })
}

const FIELDS: [&str; 14] = [
    "/decision",
    "/side",
    "/entry",
    "/rr",
    "/baseline/stop_loss",
    "/stop_loss",
    "/stop_loss/price",
    "/stop_loss/level_id",
    "/take_profit",
    "/take_profit/price",
    "/take_profit/source_level",
    "/take_profit/timeframe",
    "/management_triggers",
    "/management_triggers/0/price",
];

fn junk() -> impl Strategy<Value = Value> {
    let extremes = ["79228162514264337593543950335", "-79228162514264337593543950335", "1e12", "1e-12", "0", "NaN"];
    prop_oneof![
        select(vec![Value::Null, json!(true), json!([]), json!({}), json!("KEEP_BASELINE"), json!("far")]),
        select(extremes.to_vec()).prop_map(Value::from),
        (9_000..11_000_i64).prop_map(|cents| Decimal::new(cents, 2).to_string().into()),
        any::<f64>().prop_map(Value::from),
        ".{0,8}".prop_map(Value::from),
    ]
}

/// Honest in form, with legs from anywhere, and then up to two fields spoiled.
fn answers() -> impl Strategy<Value = Value> {
    let id = || select(vec!["wide", "near", "tight", "low", "same", "far", "tie", "invented"]);
    let spoils = prop::collection::vec((select(FIELDS.to_vec()), junk()), 0..3);
    (prop::option::of(id()), prop::option::of(id()), spoils).prop_map(|(stop, target, spoils)| {
        let from_entry =
            |id: Option<&str>, baseline| (id.map_or(baseline, price_of).parse::<f64>().unwrap() - 100.0).abs();
        let mut answer = answer();
        answer["decision"] = json!(if stop.or(target).is_some() { "ADJUST" } else { "KEEP_BASELINE" });
        answer["stop_loss"] = stop.map(leg).into();
        answer["take_profit"] = target.map(leg).into();
        answer["rr"] = json!(from_entry(target, "104") / from_entry(stop, "98"));
        for (pointer, value) in spoils {
            if let Some(field) = answer.pointer_mut(pointer) {
                *field = value;
            }
        }
        answer
    })
}

/// Worked out from the answer's ids and the fixture alone, with none of the gate's code.
fn cited(answer: &Value, name: &str, baseline: Decimal) -> Decimal {
    if answer[name].is_null() {
        return baseline;
    }
    let level = LEVELS.iter().find(|level| answer[name]["level_id"] == level.0).unwrap();
    level.1.parse::<Decimal>().unwrap().round_dp_with_strategy(2, RoundingStrategy::MidpointTowardZero)
}

#[test]
fn the_levels_applied_are_the_whole_baseline_or_a_whole_valid_plan() {
    let seen = std::cell::RefCell::new(Vec::new());
    let modes = select(vec![Mode::Deterministic, Mode::Shadow, Mode::Active, Mode::Active]);
    let property = |(answer, mode, floor): (Value, Mode, Decimal)| {
        let mut context = context();
        context.planner_min_rr = floor.to_string().parse().unwrap();
        let verdict = review(&context, &evidence(), &answer.to_string(), context.as_of);
        let ruling = rule(&Frozen(&context), mode, Some(&verdict));
        let source = ruling.resolution.source;
        seen.borrow_mut().push(source);
        let Some(bracket) = ruling.plan.map(|plan| plan.bracket()) else {
            prop_assert!(mode == Mode::Active && floor > dec!(2) && !ruling.resolution.execution_allowed);
            return Ok(());
        };
        prop_assert_eq!((bracket.side, bracket.entry), (context.side, context.entry));
        prop_assert_eq!(ruling.resolution.stop_loss, Some(bracket.stop_loss));
        let (stop, target) = (Price::get(bracket.stop_loss), Price::get(bracket.take_profit));
        if source == Source::Planner {
            prop_assert_eq!(mode, Mode::Active);
            prop_assert_eq!(stop, cited(&answer, "stop_loss", dec!(98)));
            prop_assert_eq!(target, cited(&answer, "take_profit", dec!(104)));
            prop_assert!(stop <= dec!(99.70) && target > dec!(100.50));
        } else {
            prop_assert_eq!((stop, target), (dec!(98), dec!(104)));
        }
        prop_assert!(mode != Mode::Active || target - dec!(100) >= floor * (dec!(100) - stop));
        Ok(())
    };
    runner(3_000).run(&(answers(), modes, select(vec![dec!(1.5), dec!(2.5)])), property).unwrap();
    for source in [Source::Planner, Source::Deterministic, Source::DeterministicFallback, Source::Rejected] {
        assert!(seen.borrow().iter().filter(|seen| **seen == source).count() > 50, "too few {source} cases");
    }
}

#[test]
fn an_answer_cut_short_anywhere_is_refused() {
    let text = answer().to_string();
    for end in 0..text.len() {
        assert!(review(&context(), &evidence(), &text[..end], context().as_of).is_err(), "{end}");
    }
}

#[test]
fn arbitrary_text_is_refused() {
    let property = |text: String| {
        prop_assert!(review(&context(), &evidence(), &text, context().as_of).is_err());
        Ok(())
    };
    runner(1_000).run(&r#"([{}\[\]":,\\é0-9e.\- ]|</?think>|```){0,40}"#, property).unwrap();
    let deep = format!(r#"{{"summary": {}{}}}"#, "[".repeat(30_000), "]".repeat(30_000));
    property(deep).unwrap();
}
