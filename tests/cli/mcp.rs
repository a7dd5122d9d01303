use std::time::Duration;

use serde_json::{Value, json};

use crate::{Sandbox, mcp_client::Client};

const ON_CHAIN: &str = "--chain chain.csv";

fn with_chain() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_chain("chain.csv");
    sandbox
}

#[test]
fn every_schema_is_flat_and_plain() {
    fn check(schema: &Value) {
        assert!(schema["type"].is_string(), "{schema}");
        assert!(["$ref", "$defs", "oneOf", "anyOf", "allOf"].iter().all(|key| schema.get(key).is_none()));
        schema["properties"].as_object().into_iter().flat_map(|properties| properties.values()).for_each(check);
    }
    let sandbox = Sandbox::new();
    let mut client = Client::start(&sandbox, "");
    client.send("tools/list", json!({}));
    let tools = client.receive()["result"]["tools"].take();
    assert_eq!(tools.as_array().unwrap().len(), 16);
    tools.as_array().unwrap().iter().for_each(|tool| check(&tool["inputSchema"]));
    client.send_call("approve", json!({}));
    assert_eq!(client.receive()["error"]["code"], -32602);
}

#[test]
fn with_no_set_up_every_reply_says_that_it_is_simulated() {
    let sandbox = Sandbox::new();
    let mut client = Client::start(&sandbox, "");
    let confirm = client.propose_entry();
    assert_eq!(client.call("trade", confirm)["simulated"], true);
    assert_eq!(client.call("trade", json!({"action": "list"}))[0]["simulated"], true);
    assert_eq!(client.call("get_account", json!({}))["simulated"], true);
    assert!(client.try_call("trade", json!({})).unwrap_err().contains("simulated"));
}

#[test]
fn each_refusal_has_a_code_and_changes_nothing() {
    let sandbox = with_chain();
    let mut client = Client::start(&sandbox, ON_CHAIN);
    let best = client.best();
    let entry = |pointer: &str, value: Value| {
        let mut arguments =
            json!({"action": "propose_entry", "ticker": "SIM", "candidate": best, "qty": 1, "limit": null});
        *arguments.pointer_mut(pointer).unwrap() = value;
        arguments
    };
    for (arguments, expected) in [
        (entry("/qty", json!(0)), "INVALID_ARGUMENT: `qty`"),
        (entry("/qty", json!(1.5)), "INVALID_ARGUMENT: `qty`"),
        (entry("/qty", json!(1_000_000_000)), "INVALID_ARGUMENT: `qty`"),
        (entry("/qty", Value::Null), "INVALID_ARGUMENT: `qty` is required"),
        (entry("/qty", json!(10_000)), "RISK_LIMIT"),
        (entry("/limit", json!(5)), "INVALID_ARGUMENT: `limit` is not a parameter of propose_entry"),
        (entry("/ticker", json!("QQQ")), "INVALID_CANDIDATE"),
        (entry("/candidate", json!("{")), "INVALID_ARGUMENT: `candidate`"),
        (entry("/candidate/net_credit", json!(1.9)), "PRICE_DRIFT"),
        (entry("/candidate/short_put", json!(481.3)), "INVALID_CANDIDATE"),
        (entry("/candidate/long_call", Value::Null), "INVALID_CANDIDATE: `candidate.long_call` is required"),
        (entry("/candidate/expiry", json!("2020-01-17")), "INVALID_CANDIDATE: the expiry 2020-01-17 has passed"),
        (entry("/candidate/structure", json!("put_spread")), "INVALID_CANDIDATE: `candidate.structure`"),
        (json!({"action": "propose_exit", "position_id": "p", "limit_price": -1}), "INVALID_ARGUMENT: `limit_price`"),
        (json!({"action": "propose_exit", "position_id": "p", "side": "both"}), "INVALID_ARGUMENT: `side`"),
        (json!({"action": "cancel", "order_id": "none"}), "INVALID_ARGUMENT: this account has no order"),
        (json!({"action": "list", "limit": 0}), "INVALID_ARGUMENT: `limit`"),
        (json!({"action": "list", "limit": 51}), "INVALID_ARGUMENT: `limit`"),
        (json!({"action": "list", "status": "filled"}), "INVALID_ARGUMENT: `status`"),
        (json!({"action": "approve"}), "INVALID_ARGUMENT: `action`"),
        (json!({"action": "confirm", "proposal_id": "' OR 1=1 --"}), "PROPOSAL_NOT_FOUND"),
        (json!({"action": "propose_exit", "position_id": "none"}), "POSITION_NOT_FOUND"),
        (
            json!({"action": "propose_roll", "position_id": "p", "intent": "full_roll", "open_order_type": "limit"}),
            "INVALID_ARGUMENT: `open_net_credit`",
        ),
    ] {
        let text = client.try_call("trade", arguments).unwrap_err();
        assert!(text.starts_with(expected), "expected {expected}, got {text}");
    }
    assert!(client.try_call("find_iron_condors", json!({"ticker": "QQQ"})).unwrap_err().contains("only for SIM"));
    assert_eq!(client.call("trade", json!({"action": "list"})), json!([]));
}

#[test]
fn wrapped_arguments_are_unwrapped_as_a_models_are_and_two_meanings_are_refused() {
    let sandbox = with_chain();
    let mut client = Client::start(&sandbox, ON_CHAIN);
    let candidate = client.best();
    let twice_encoded = json!(candidate.to_string()).to_string();
    let entry =
        json!({"action": "PROPOSE_ENTRY", "ticker": "SIM", "candidate": twice_encoded, "qty": 1.0, "intent": "null"});
    let proposal = client.call("trade", json!({"arguments": entry.to_string()}));
    assert_eq!(proposal["payload"]["candidate"], candidate);

    let two_strikes = candidate.to_string().replacen('{', r#"{"short_put": 1, "#, 1);
    for (arguments, cause) in [
        (json!({"action": "propose_entry", "ticker": "SIM", "candidate": two_strikes, "qty": 1}), "is given twice"),
        (json!({"dry_run": {"action": "confirm", "proposal_id": proposal["id"]}}), "`action` is required"),
    ] {
        let refusal = client.try_call("trade", arguments).unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn numbers_and_objects_may_come_as_strings_and_other_figures_are_recomputed() {
    let sandbox = with_chain();
    let mut client = Client::start(&sandbox, ON_CHAIN);
    let honest = client.call(
        "find_iron_condors",
        json!({"ticker": "sim", "min_dte": "30", "min_delta": "0.1", "equal_wings": "true"}),
    )["candidates"][0]
        .take();
    let mut flattering = honest.clone();
    (flattering["max_loss"], flattering["pop"], flattering["short_put"]) =
        (json!(1), json!(0.99), json!(honest["short_put"].to_string()));
    let arguments = json!({
        "action": "propose_entry", "ticker": "SIM", "candidate": flattering.to_string(), "qty": "2", "reason": null,
    });
    let proposal = client.call("trade", arguments);
    assert_eq!((&proposal["payload"]["candidate"], &proposal["payload"]["qty"]), (&honest, &json!(2)));
    assert!(proposal["created_at"].as_str().unwrap().starts_with("2025-04-01T20:0"));
    let cancelled = client.call("trade", json!({"action": "cancel", "proposal_id": proposal["id"]}));
    assert_eq!(cancelled, json!({"ok": true, "proposal_id": proposal["id"], "status": "cancelled"}));
    assert!(
        client
            .try_call("trade", json!({"action": "confirm", "proposal_id": proposal["id"]}))
            .unwrap_err()
            .starts_with("PROPOSAL_CANCELLED")
    );
}

#[test]
fn a_hundred_confirms_from_two_processes_make_one_order() {
    let sandbox = with_chain();
    let mut clients = [Client::start(&sandbox, ON_CHAIN), Client::start(&sandbox, ON_CHAIN)];
    clients[1].call("get_account", json!({}));
    let confirm = clients[0].propose_entry();
    (0..100).for_each(|number| clients[number % 2].send_call("trade", confirm.clone()));
    let (won, lost): (Vec<_>, Vec<_>) = (0..100).map(|number| clients[number % 2].outcome()).partition(Result::is_ok);
    assert_eq!(won.len(), 1);
    let order = won[0].as_ref().unwrap()["id"].as_str().unwrap();
    for text in lost.into_iter().filter_map(Result::err) {
        assert!(text.starts_with("PROPOSAL_ALREADY_CONSUMED") && text.contains(order), "{text}");
    }
    let positions = clients[1].list("get_positions", "positions");
    assert_eq!(
        (clients[1].list("get_orders", "orders").len(), positions.len(), &positions[0]["qty"]),
        (1, 1, &json!(1))
    );
}

#[tokio::test]
async fn a_process_killed_between_the_halves_of_a_full_roll_resumes_it() {
    let sandbox = with_chain();
    let mut client = Client::start(&sandbox, ON_CHAIN);
    let confirm = client.propose_entry();
    client.call("trade", confirm);
    let opened = client.list("get_positions", "positions").remove(0);
    let confirm = client.propose(json!({"action": "propose_roll", "position_id": opened["id"], "intent": "full_roll"}));

    // The second half cannot be stored, which holds the process between the two until it is killed.
    let mut database = sandbox.backdoor().await;
    let hold = "CREATE TRIGGER hold BEFORE INSERT ON spread_orders WHEN NEW.record LIKE '%roll_open%' BEGIN SELECT RAISE(ABORT, 'held'); END";
    database.run(hold).await.unwrap();
    client.call("trade", confirm);
    assert_eq!(
        (client.list("get_orders", "orders").len(), &client.list("get_positions", "positions")[0]["status"]),
        (2, &json!("rolling"))
    );
    drop(client);
    database.run("DROP TRIGGER hold").await.unwrap();

    let mut client = Client::start(&sandbox, "--account paper-chains");
    let (orders, rolled) = (client.list("get_orders", "orders"), client.list("get_positions", "positions").remove(0));
    let kinds: Vec<_> =
        orders.iter().map(|order| format!("{} {}", order["type"], order["status"]).replace('"', "")).collect();
    assert_eq!(kinds, ["full_roll_open filled", "full_roll_close filled", "entry filled"]);
    assert!(rolled["status"] == "open" && rolled["rolls"] == 1 && rolled["legs"] != opened["legs"]);
}

#[test]
fn a_confirm_finishes_even_if_the_caller_hangs_up() {
    let sandbox = with_chain();
    let mut client = Client::start(&sandbox, ON_CHAIN);
    let confirm = client.propose_entry();
    client.send_call("trade", confirm);
    drop(client.child.stdin.take());
    assert!(client.child.wait().unwrap().success());
    assert_eq!(Client::start(&sandbox, ON_CHAIN).list("get_orders", "orders")[0]["status"], "filled");
}

#[tokio::test]
async fn the_expirer_marks_a_proposal_by_its_own_accounts_clock() {
    let sandbox = with_chain();
    let (mut patient, mut hasty) = (Client::start(&sandbox, ON_CHAIN), Client::start(&sandbox, "--proposal-ttl 200ms"));
    let (in_2025, today) = (patient.propose_entry(), hasty.propose_entry());
    let mut database = sandbox.backdoor().await;
    let mut expired = 0;
    for _ in 0..200 {
        expired = database.count("proposals WHERE status = 'expired'").await;
        if expired > 0 {
            break;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    assert_eq!(expired, 1);
    assert!(hasty.try_call("trade", today).unwrap_err().starts_with("PROPOSAL_EXPIRED"));
    assert_eq!(patient.call("trade", in_2025)["status"], "pending");
}

#[test]
fn the_printed_config_has_absolute_paths_and_creates_nothing() {
    let sandbox = with_chain();
    let server = sandbox.run("mcp --print-config --chain chain.csv").json()["mcpServers"]["lastword"].take();
    assert_eq!((&server["command"], &server["args"][0]), (&json!(env!("CARGO_BIN_EXE_lastword")), &json!("mcp")));
    assert!(std::path::Path::new(server["args"][2].as_str().unwrap()).is_file() && !sandbox.path("home").exists());
}
