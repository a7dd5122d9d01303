//! The trader's rules for the built-in setups and their agents, as settings.

use serde_json::Value;

use crate::{Ran, Sandbox};

fn replay_with(settings: &str, options: &str) -> Ran {
    let sandbox = Sandbox::new();
    sandbox.write_candles("SIMUSDT.csv", 3_000);
    sandbox.write("rules.toml", settings);
    sandbox.run(&format!("replay SIMUSDT.csv --config rules.toml {options}"))
}

fn evaluations(report: &Value) -> impl Iterator<Item = &Value> {
    report["evaluations"].as_array().unwrap().iter()
}

#[test]
fn the_funnel_counts_what_a_rule_removes_under_its_name() {
    let settings = "[setups.by_symbol.\"sim/usdt:usdt\"]\nsides = \"long\"";
    let report = replay_with(settings, "--json").json();
    assert!(evaluations(&report).all(|setup| setup["side"] == "LONG"));
    let removed = report["summary"]["funnel"]["skipped"]["sides"].as_u64().unwrap();
    assert!(replay_with(settings, "").ok().contains(&format!("{removed} removed by `sides`")));
}

#[test]
fn the_entry_agent_has_a_threshold_and_either_agent_can_be_turned_off() {
    let was_taken = |setup: &&Value| setup["entry_decision"] == "TAKE";
    let strict = replay_with("[entry_agent]\nmin_score = 65", "--json").json();
    assert_eq!(evaluations(&strict).filter(was_taken).map(|setup| setup["score"].as_u64()).min(), Some(Some(65)));

    let off =
        replay_with("[entry_agent]\nagent = \"none\"\n[sentinel]\nagent = \"none\"", "--mode active --json").json();
    assert!(evaluations(&off).all(|setup| was_taken(&setup) || setup["skipped"] == "baseline_unsound"));
    let advice = off["summary"]["funnel"]["reassessments"].as_object().unwrap();
    assert_eq!(Vec::from_iter(advice.keys()), ["HOLD"]);
}

#[test]
fn a_bad_rule_is_named_by_its_line_and_key() {
    for (settings, cause) in [
        ("[setups]\nsessions = [\"paris\"]", "line 2: setups.sessions: \"paris\" is not tokyo"),
        ("[setups.by_symbol.ETHUSDT]\n\nstop = \"atr\"", "line 3: setups.by_symbol.ETHUSDT.stop: unknown variant"),
        ("[entry_agent]\nmin_score = 101", "line 2: entry_agent.min_score"),
        ("[sentinel]\nmin_score = 50", "sentinel: `min_score` belongs under [entry_agent]"),
        ("[planner]\nagent = \"none\"", "planner's `agent` cannot be `none`"),
    ] {
        replay_with(settings, "").fails(1, cause);
    }
    replay_with("", "--planner none").fails(2, "deterministic mode");
}
