//! `sweep`, as a user runs it.

use serde_json::Value;

use crate::{Sandbox, reference};

const LOOSE: &str =
    "[entry_agent]\nagent = \"none\"\n[[replay_accounts]]\nname = \"paper\"\nlimits.min_rr_ratio = 0.2\n";

fn with_candles() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_candles("bybit-simusdt.csv", 5_000);
    sandbox.write("loose.toml", LOOSE);
    sandbox
}

fn totals(result: &Value) -> [&Value; 2] {
    [&result["trades"], &result["total_r"]]
}

#[test]
fn the_settings_to_paste_replay_to_the_result_that_the_sweep_gave_them() {
    let sandbox = with_candles();
    sandbox.write("none.toml", "[entry_agent]\nagent = \"none\"\n");
    let line = "sweep bybit-simusdt.csv --config none.toml --folds 2 --vary setups.entry=break,market \
        --vary setups.sessions=[],[london,tokyo] --vary limits.min_rr_ratio=0.2 --vary limits.break_even_at_r=off,0.5";
    let report = sandbox.run(&format!("{line} --json")).json();
    let results = report["results"].as_array().unwrap();
    assert_eq!((results.len(), report["folds"].as_array().unwrap().len()), (8, 2));
    assert_eq!(report["verdict"], "no_edge_shown");

    let pasted = report["settings_to_paste"].as_str().unwrap();
    sandbox.write("pasted.toml", format!("[entry_agent]\nagent = \"none\"\n{pasted}"));
    let replayed = sandbox.run("replay bybit-simusdt.csv --config pasted.toml --json").json();
    let chosen = results.iter().find(|result| result["settings"] == report["next_choice"]).unwrap();
    assert_eq!(totals(chosen), totals(&replayed["summary"]));

    let text = sandbox.run(line).ok();
    assert!(text.contains("No edge shown") && text.contains(pasted), "{text}");
}

#[test]
fn a_key_that_changes_nothing_and_a_model_that_is_not_asked_are_named() {
    let sandbox = with_candles();
    sandbox.write("model.toml", format!("{LOOSE}[sentinel]\nagent = \"openai::any\"\n"));
    let text =
        sandbox.run("sweep bybit-simusdt.csv --config model.toml --folds 1 --vary setups.approach_percent=1,2").ok();
    assert!(text.contains("`setups.approach_percent` changed no") && text.contains("name a model"), "{text}");
}

#[test]
fn a_bad_grid_is_refused_before_any_file_is_read() {
    let sandbox = Sandbox::new();
    let tens =
        ["levels.swing_bars", "levels.atr_bars", "setups.entry_candles", "setups.min_stop_atr", "limits.leverage"]
            .map(|key| format!("--vary {key}=1,2,3,4,5,6,7,8,9,10"))
            .join(" ");
    for (options, cause) in [
        ("--vary setups.stop_bufer_percent=1", "unknown field `stop_bufer_percent`"),
        ("--vary limits.break_even=1", "unknown field `break_even`"),
        ("--vary stop_buffer_percent=1", "reads no such setting"),
        ("--vary service.poll_seconds=1,2", "reads no such setting"),
        ("--vary setups.entry_candles=5,0", "setups.entry_candles=0: 0 is out of range"),
        ("--vary setups.stop=swing,tight", "unknown variant `tight`"),
        ("--vary mode=active,live", "deterministic, shadow or active"),
        ("--vary costs.maker_percent=off", "only a limit can be `off`"),
        ("--vary limits.leverage=off", "cannot be `off`"),
        ("--vary entry_agent.agent=openai::any", "asks no model"),
        ("--vary limits.leverage=1 --vary replay_accounts.limits.leverage=2", "twice"),
        ("--vary setups.sides=long --signals missing.csv", "with --signals"),
        ("--vary setups.sides", "KEY=A,B,C"),
        ("--vary setups.sides=long --folds 0", "--folds"),
        (&format!("{tens} --vary setups.sides=long,short"), "200000 variants"),
    ] {
        sandbox.run(&format!("sweep missing.csv {options}")).fails(2, cause);
    }
}

#[test]
fn too_few_trades_are_refused_and_leave_no_database() {
    let sandbox = with_candles();
    let line = "sweep bybit-simusdt.csv --vary setups.entry_candles=5,10 --db run.db";
    sandbox.run(&format!("{line} --folds 20")).fails(2, "too few trades for --folds 20");
    sandbox.write("one.csv", "time,symbol,side\n2025-01-05T00:00:00Z,SIMUSDT,long\n");
    sandbox.run(&format!("{line} --signals one.csv")).fails(2, "1 of the signals");
    assert!(!sandbox.path("run.db").exists());
}

#[test]
fn a_database_is_never_replaced_unasked() {
    let sandbox = with_candles();
    let line = "sweep bybit-simusdt.csv --config loose.toml --folds 1 --vary setups.entry_candles=5,10 --db run.db";
    assert!(sandbox.run(line).ok().contains("lastword serve --db run.db"));
    sandbox.run(line).fails(1, "already exists");
    sandbox.run(&format!("{line} --overwrite")).ok();
}

#[test]
#[ignore = "needs the reference data"]
fn variants_of_a_real_history_equal_their_own_replays() {
    let sandbox = Sandbox::new();
    let file = reference("data/candles/bybit-ethusdt-perp-15m.csv.gz").display().to_string();
    let line = format!("sweep {file} --vary mode=deterministic,active --vary setups.confirmation_candles=8,16 --json");
    let report = sandbox.run(&line).json();
    for number in [1, 2] {
        let result = &report["results"][number];
        let settings = &result["settings"];
        let text = format!(
            "mode = {}\nsetups.confirmation_candles = {}\n",
            settings["mode"], settings["setups.confirmation_candles"]
        );
        sandbox.write("variant.toml", text);
        let replayed = sandbox.run(&format!("replay {file} --config variant.toml --json")).json();
        assert_eq!(totals(result), totals(&replayed["summary"]));
    }
}
