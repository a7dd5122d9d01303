//! What a scripted model says.

use serde_json::{Value, json};

use super::{Asked, Say};

/// An answer that moves the target to the farthest level that the tools returned, and sets a trigger at the nearest.
pub fn adjusted(asked: &Asked) -> Value {
    let levels = asked.levels();
    aimed_at(&asked.context(), levels.last().unwrap(), &levels[..1])
}

pub fn aimed_at(context: &Value, far: &Value, obstacles: &[Value]) -> Value {
    let trigger = |near: &Value| {
        json!({
            "price": near["price"], "level_id": near["id"], "source_type": near["type"], "timeframe": near["timeframe"],
            "source_tool": near["tool"], "priority": "low", "rationale": "First obstacle.", "expected_reaction": "A pause.",
            "action_hint": "REASSESS_POSITION",
        })
    };
    json!({
        "decision": "ADJUST", "side": context["side"], "entry": context["entry"], "baseline": context["baseline"],
        "stop_loss": null,
        "take_profit": {
            "price": far["price"], "level_id": far["id"], "source_level": far["price"], "source_type": far["type"],
            "timeframe": far["timeframe"], "source_tool": far["tool"], "relation_to_baseline": "farther",
            "reason": "Farther liquidity.", "confidence": 0.6,
        },
        "rr": far["rr"],
        "management_triggers": Vec::from_iter(obstacles.iter().map(trigger)),
        "summary": "Aim farther.",
    })
}

/// Looks at the swings ahead, and then ends its run with `answer`.
pub fn look_then(asked: &Asked, answer: impl Fn(Value) -> Say) -> Say {
    if asked.turn() == 1 {
        Say::Call("get_swings", json!({"side": "target", "limit": 50}))
    } else {
        answer(adjusted(asked))
    }
}

pub fn submit(answer: Value) -> Say {
    Say::Call("submit_plan", answer)
}

/// Looks at the breaks behind the price, and defends at the first that the gate should accept.
pub fn defend(asked: &Asked) -> Say {
    if asked.turn() == 1 {
        return Say::Call("get_structure", json!({"side": "stop"}));
    }
    let context = asked.context();
    let number = |value: &Value| value.as_str().unwrap().parse::<f64>().unwrap();
    let away = |price: &Value| (number(price) - number(&context["last_price"])).abs();
    let fits = |level: &Value| {
        (number(&context["min_stop_distance"])..away(&context["stop_loss"])).contains(&away(&level["price"]))
    };
    let level = asked.levels().into_iter().find(fits).unwrap();
    assess("DEFEND", cited(&level), Value::Null)
}

pub fn cited(level: &Value) -> Value {
    json!({
        "price": level["price"], "level_id": level["id"], "source_type": level["type"], "timeframe": level["timeframe"],
        "source_tool": level["tool"],
    })
}

pub fn assess(action: &str, stop_loss: Value, reduce_percent: Value) -> Say {
    let answer =
        json!({"action": action, "stop_loss": stop_loss, "reduce_percent": reduce_percent, "reason": "<b>Why</b> not"});
    Say::Call("submit_assessment", answer)
}

/// Plays every role: takes the setup, adjusts its plan, and defends its position.
pub fn all_roles(asked: &Asked) -> Say {
    match () {
        () if asked.is_planner() => look_then(asked, submit),
        () if asked.is_sentinel() => defend(asked),
        () => Say::Call("submit_decision", json!({"decision": "TAKE", "reasons": ["Scripted."]})),
    }
}

/// The next call of a planner that cites only what it was shown. It aims at the farthest of the nearest swings that
/// clears the floor. On a long it first gets the ratio wrong, so that it needs its repair turn.
pub fn honest_call(asked: &Asked) -> (&'static str, Value) {
    if asked.turn() == 1 {
        return ("get_swings", json!({"side": "target", "limit": 8}));
    }
    let context = asked.context();
    let number = |value: &Value| value.as_str().unwrap().parse::<f64>().unwrap();
    let levels = asked.levels();
    let target = levels.iter().rfind(|level| number(&level["rr"]) > number(&context["planner_min_rr"]));
    let is_new = |level: &&Value| number(&level["price"]) != number(&context["baseline"]["take_profit"]);
    // Some plans have a trigger and some an empty list, since each can be wrapped in its own ways.
    let obstacles = if levels.len().is_multiple_of(2) { &levels[..levels.len().min(1)] } else { &[] };
    let mut plan = match target.filter(is_new) {
        Some(target) => aimed_at(&context, target, obstacles),
        None => unchanged(&context),
    };
    if asked.turn() == 2 && context["side"] == "LONG" {
        plan["rr"] = "99".into();
    }
    ("submit_plan", plan)
}

/// The same planner, but it asks for a price a little beyond the level that it cites.
pub fn lying_call(asked: &Asked) -> (&'static str, Value) {
    let (tool, mut arguments) = honest_call(asked);
    if tool == "submit_plan" {
        arguments["decision"] = "ADJUST".into();
    }
    if let Some(price) = arguments.pointer_mut("/take_profit/price") {
        *price = format!("{:.2}", price.as_str().unwrap().parse::<f64>().unwrap() + 0.5).into();
    }
    (tool, arguments)
}

/// Keeps the baseline if that is allowed, and otherwise declines to plan.
pub fn unchanged(context: &Value) -> Value {
    let decision = if context["baseline_clears_floor"] == true { "KEEP_BASELINE" } else { "NO_VALID_PLAN" };
    json!({
        "decision": decision, "side": context["side"], "entry": context["entry"], "baseline": context["baseline"],
        "stop_loss": null, "take_profit": null, "rr": context["baseline_rr"], "management_triggers": [],
        "summary": "No swing is better.",
    })
}

/// Plays every role on any setup, and looks before it answers.
pub fn honest(asked: &Asked) -> Say {
    if asked.is_planner() || asked.turn() == 1 {
        let (tool, arguments) = honest_call(asked);
        Say::Call(tool, arguments)
    } else if asked.is_sentinel() {
        assess("HOLD", Value::Null, Value::Null)
    } else {
        Say::Call("submit_decision", json!({"decision": "TAKE", "reasons": ["Scripted."]}))
    }
}
