//! A wrapping with one meaning is undone. Anything else is refused, or left as it came for the strict reader.

use lastword_gate::unwrapping::{ToolSpec, calls_in, only_meaning, tool_named};
use serde_json::{Value, json};

fn tools() -> [ToolSpec; 2] {
    let leg = json!({"type": "object", "properties": {"price": {"type": "string"}}, "required": ["price"]});
    let submit = json!({
        "type": "object",
        "properties": {
            "decision": {"type": "string", "enum": ["KEEP", "ADJUST"]},
            "leg": {"anyOf": [leg, {"type": "null"}]},
            "notes": {"type": "array", "items": {"type": "string"}},
            "summary": {"type": "string"},
        },
        "required": ["decision", "leg", "notes", "summary"],
    });
    let look = json!({
        "type": "object",
        "properties": {
            "timeframe": {"type": "string", "enum": ["1m", "4h"]}, "limit": {"type": "integer"},
            "ratio": {"type": "number"}, "all": {"type": "boolean"}, "label": {"type": "string"},
        },
    });
    [("submit_plan", submit), ("get_swings", look)].map(|(name, parameters)| ToolSpec {
        name: name.into(),
        description: "",
        parameters,
    })
}

fn plan() -> Value {
    json!({"decision": "ADJUST", "leg": {"price": "1.10"}, "notes": ["a"], "summary": "null"})
}

/// The answer in a reply's text.
fn written(text: &str) -> Result<Value, String> {
    let tools = tools();
    let calls = calls_in(text, &tools)?.into_iter();
    only_meaning(calls.map(|call| tools[0].unwrap_arguments(call.arguments)))
}

#[test]
fn each_value_takes_the_type_of_its_schema() {
    let [submit, look] = tools();
    let sent =
        json!({"decision": "adjust", "leg": [r#"{"price": "1.10"}"#], "notes": {"item": "a"}, "summary": "null"});
    assert_eq!(submit.unwrap_arguments(json!({"plan": sent})), Ok(plan()));
    let sent = json!({"timeframe": "None", "limit": "5.0", "ratio": "0.50", "all": "True", "label": 2026});
    assert_eq!(look.unwrap_arguments(sent), Ok(json!({"limit": 5, "ratio": 0.5, "all": true, "label": "2026"})));
}

#[test]
fn only_a_null_or_an_empty_list_is_ever_filled_in() {
    assert_eq!(tools()[0].read_arguments(""), Ok(json!({"leg": null, "notes": []})));
}

#[test]
fn a_value_that_would_have_to_be_guessed_is_left_as_it_came() {
    let [submit, look] = tools();
    for sent in [
        json!({"timeframe": "1M"}),
        json!({"limit": "2.5", "ratio": "1,5", "all": "yes"}),
        json!({"limit": "about 5", "ratio": "0.12345678901234567890123", "all": 1, "label": 1.5}),
        json!({"dry_run": {"limit": 5}}),
        json!({"arguments": {"limit": 5}, "limit": 6}),
        json!({"arguments": {"limit": 5}, "input": {"limit": 6}}),
        json!({"name": "submit_plan", "arguments": {"limit": 5}}),
    ] {
        assert_eq!(look.unwrap_arguments(sent.clone()), Ok(sent));
    }
    for leg in [json!({}), json!("the swing"), json!([{"price": "1"}, {"price": "2"}])] {
        let sent = json!({"decision": "KEEP_IT", "leg": leg, "notes": [], "summary": "{\"a\": 1}", "legg": 1});
        assert_eq!(submit.unwrap_arguments(sent.clone()), Ok(sent));
    }
}

#[test]
fn two_meanings_and_broken_json_are_refused_with_the_cause() {
    let plan = plan().to_string();
    let other = plan.replace("ADJUST", "KEEP");
    let parameter = "<parameter=decision>KEEP</parameter>";
    for (text, cause) in [
        (format!("{plan} or rather {other}"), "more than one answer"),
        (format!("[{plan}, {other}]"), "more than one answer"),
        (format!("{plan}<function=submit_plan>{parameter}</function>"), "more than one answer"),
        (r#"{"decision": "KEEP", "decision": "ADJUST"}"#.into(), "`decision` is given twice"),
        (r#"{"leg": "{\"price\": \"1\", \"price\": \"2\"}"}"#.into(), "`leg`: `price` is given twice"),
        (format!("<function=submit_plan>{parameter}{parameter}</function>"), "`decision` is given twice"),
        (r#"{"leg": "{\"price\": \"1"}"#.into(), "`leg`: the JSON is invalid or cut off"),
        (r#"{"decision": "KEEP",}"#.into(), "invalid or cut off"),
        (r#"{"decision": "KEEP"}, "notes": ["a"]}"#.into(), "goes on after"),
        (format!("<function=submit_plan><parameter=summary>a{parameter}</function>"), "not closed"),
        (format!("<think>{plan}"), "still reasoning"),
        (format!("<think>{plan}</think>No."), "no JSON object"),
        ("submit_plan(decision='KEEP')".into(), "no JSON object"),
    ] {
        let refused = written(&text).unwrap_err();
        assert!(refused.contains(cause), "{text}: {refused}");
    }
}

/// Filling in nulls makes this matter: a call that lost its tail must not pass for one that left it out.
#[test]
fn no_beginning_of_a_call_passes_for_a_call() {
    let tags = "<parameter=decision>ADJUST</parameter><parameter=summary>null</parameter>\
        <parameter=leg>{\"price\": \"1.10\"}</parameter><parameter=notes>[\"a\"]</parameter>";
    for whole in [
        plan().to_string(),
        json!(plan().to_string()).to_string(),
        json!([{"name": "submit_plan", "arguments": plan()}]).to_string(),
        json!({"tool_calls": [{"function": {"name": "submit_plan", "arguments": plan().to_string()}}]}).to_string(),
        format!("<function=submit_plan>{tags}</function>"),
    ] {
        assert_eq!(written(&whole), Ok(plan()), "{whole}");
        for end in 0..whole.len() {
            assert!(written(&whole[..end]).is_err(), "{}", &whole[..end]);
        }
    }
}

#[test]
fn a_name_means_a_tool_only_if_it_can_mean_no_other() {
    let tools = tools();
    let named = |name| tool_named(&tools, name).map(|tool| tool.name.as_str());
    for name in ["default_api:submit_plan", "functions.submit_plan:0", "mcp__desk__submit_plan", " Submit_Plan\n"] {
        assert_eq!(named(name), Some("submit_plan"), "{name}");
    }
    for name in ["", "submit", "submit_plans", "do_not_submit_plan", "never submit_plan", "get_swings.submit_plan"] {
        assert_eq!(named(name), None, "{name}");
    }
}

#[test]
fn a_tool_that_prose_only_mentions_is_not_called() {
    let names = |text: &str| Vec::from_iter(calls_in(text, &tools()).unwrap().into_iter().map(|call| call.name));
    assert_eq!(names(&format!("From get_swings I conclude: {}", plan())), [None]);
    assert_eq!(names(r#"Let me call get_swings({"limit": 5})"#), [Some("get_swings".to_owned())]);
}
