//! One paper account on chain files, from day to day.

use std::fs;

use lastword_gate::options::Right;
use lastword_options::Listed;
use serde_json::{Value, json};

use crate::{Sandbox, mcp_client::Client};

const EXPIRY: &str = "2025-04-11";

/// Saves three expiries of a day's simulated chain, quoted at 15:00 in New York.
pub fn save(sandbox: &Sandbox, name: &str, ticker: &str, day: &str, spot: &str) {
    let quoted_at = format!("{day}T19:00:00Z");
    let chain = lastword_venues::simulated::chain(&ticker.parse().unwrap(), quoted_at.parse().unwrap()).unwrap();
    let mut text = "ticker,quote_time,spot,type,expiry,strike,bid,ask\n".to_owned();
    for (expiry, right) in chain.expiries()[..3].iter().flat_map(|expiry| Right::BOTH.map(|right| (expiry, right))) {
        let date = expiry.date;
        for Listed { strike, quote, .. } in expiry.side(right) {
            text += &format!("{ticker},{quoted_at},{spot},{right},{date},{strike},{},{}\n", quote.bid, quote.ask);
        }
    }
    sandbox.write(name, text);
}

/// Sells the 495/490 puts, and gives the position's id and its credit.
pub fn sell_puts(client: &mut Client, ticker: &str) -> (Value, f64) {
    let strikes = json!({"ticker": ticker, "expiry": EXPIRY, "short_put": 495, "long_put": 490});
    let candidate = client.call("analyze_position", strikes)["candidate"].take();
    assert!(candidate["structure"] == "put_spread" && candidate.get("short_call").is_none(), "{candidate}");
    let confirm =
        client.propose(json!({"action": "propose_entry", "ticker": ticker, "candidate": candidate, "qty": 1}));
    let order = client.call("trade", confirm)["id"].take();
    let position = client.call("get_orders", json!({"order_id": order}))["orders"][0]["position_id"].take();
    (position, candidate["net_credit"].as_f64().unwrap())
}

fn position(client: &mut Client, id: &Value) -> Value {
    client.call("get_positions", json!({"position_id": id}))["positions"][0].take()
}

#[test]
fn saving_the_next_day_over_the_last_loses_nothing_and_an_earlier_day_is_not_traded() {
    let sandbox = Sandbox::new();
    save(&sandbox, "chain.csv", "XSP", "2025-04-01", "500");
    let mut client = Client::start(&sandbox, "--chain chain.csv");
    let (id, credit) = sell_puts(&mut client, "XSP");
    save(&sandbox, "chain.csv", "XSP", "2025-04-02", "500");
    assert_eq!(position(&mut client, &id)["dte"], 9);

    for (spoil, fault) in [
        (
            &(|| save(&sandbox, "chain.csv", "XSP", "2025-04-01", "500")) as &dyn Fn(),
            "already had XSP quotes of 2025-04-02",
        ),
        (
            &|| {
                save(&sandbox, "chain.csv", "XSP", "2025-04-02", "500");
                let text = fs::read_to_string(sandbox.path("chain.csv")).unwrap();
                sandbox.write("chain.csv", text.replace("T19:00", "T14:00"));
            },
            "already had XSP quotes of 2025-04-02T19:00",
        ),
        (&|| sandbox.write("chain.csv", "half a downl"), "chain.csv"),
        (&|| fs::remove_file(sandbox.path("chain.csv")).unwrap(), "cannot open it"),
    ] {
        spoil();
        let refusal = client.try_call("trade", json!({"action": "propose_exit", "position_id": id})).unwrap_err();
        assert!(refusal.starts_with("MARKET_CLOSED") && refusal.contains(fault), "{refusal}");
        assert!(client.call("get_account", json!({}))["equity_note"].is_string());
        let held = position(&mut client, &id);
        assert_eq!((&held["status"], &held["dte"], &held["pnl"]), (&json!("open"), &json!(9), &Value::Null));
    }
    drop(client);
    save(&sandbox, "chain.csv", "XSP", "2025-04-01", "500");
    sandbox.run("mcp --chain chain.csv").fails(1, "choose another --account");

    // The day of its expiry is saved before the close, and settles it once the next day's is.
    save(&sandbox, "chain.csv", "XSP", EXPIRY, "493");
    let mut client = Client::start(&sandbox, "--chain chain.csv");
    assert_eq!(position(&mut client, &id)["status"], "open");
    save(&sandbox, "chain.csv", "XSP", "2025-04-14", "500");
    let closed = position(&mut client, &id);
    assert_eq!((&closed["closed_by"], closed["opening_credit"].as_f64()), (&json!("expiry"), Some(credit)));
    assert!((closed["pnl"].as_f64().unwrap() - (100.0 * (credit - 2.0) - 1.30)).abs() < 0.005, "{closed}");
}

#[test]
fn a_ticker_whose_file_lags_is_neither_settled_nor_closed_until_its_own_day_is_saved() {
    let sandbox = Sandbox::new();
    save(&sandbox, "a.csv", "AAA", "2025-04-01", "500");
    save(&sandbox, "b.csv", "BBB", "2025-04-01", "");
    let mut client = Client::start(&sandbox, "--chain a.csv --chain b.csv");
    let scan = client.call("find_iron_condors", json!({"ticker": ["AAA", "bbb", "CCC"], "expiry": EXPIRY, "top": 2}));
    let of = |ticker| scan["candidates"].as_array().unwrap().iter().find(|it| it["ticker"] == ticker).unwrap();
    assert_eq!((&of("AAA")["spot_source"], &of("BBB")["spot_source"]), (&Value::Null, &json!("put_call_parity")));
    assert!(scan["notes"][0].as_str().unwrap().contains("only for AAA, BBB, not CCC"), "{scan}");

    let (id, _) = sell_puts(&mut client, "AAA");
    save(&sandbox, "b.csv", "BBB", "2025-04-14", "500");
    let waiting = position(&mut client, &id);
    assert!(waiting["status"] == "open" && waiting["needs_attention"].to_string().contains("newer chain"), "{waiting}");
    let exit = client.try_call("trade", json!({"action": "propose_exit", "position_id": id})).unwrap_err();
    assert!(exit.contains("AAA needs a newer chain"), "{exit}");
    save(&sandbox, "a.csv", "AAA", EXPIRY, "500");
    assert_eq!(position(&mut client, &id)["closed_by"], "expiry");
    assert_eq!(client.call("get_performance", json!({}))["by_ticker"][0]["wins"], 1);
}

#[test]
fn named_strikes_that_the_gate_would_refuse_are_priced_and_not_offered() {
    let sandbox = Sandbox::new();
    save(&sandbox, "chain.csv", "XSP", "2025-04-01", "500");
    let in_the_money = json!({"ticker": "XSP", "expiry": EXPIRY, "short_put": 505, "long_put": 500});
    let reply = Client::start(&sandbox, "--chain chain.csv").call("analyze_position", in_the_money);
    assert_eq!(reply["candidate"]["max_qty"], 0);
    assert!(reply["cannot_be_opened"].as_str().unwrap().contains("not out of the money"), "{reply}");
}

#[tokio::test]
async fn a_dated_account_of_the_first_format_opens_by_name_and_goes_on() {
    let sandbox = Sandbox::new();
    save(&sandbox, "chain.csv", "XSP", "2025-04-01", "500");
    let (id, _) = sell_puts(&mut Client::start(&sandbox, "--chain chain.csv --account paper-xsp-2025-04-01"), "XSP");
    let as_it_was = json!({"chain_file": {
        "path": sandbox.path("chain.csv"), "ticker": "XSP", "spot": 500, "as_of": "2025-04-01T19:00:00Z", "day_first": null,
    }});
    let update = format!("UPDATE accounts SET settings = json_set(settings, '$.connection', json('{as_it_was}'))");
    sandbox.backdoor().await.run(&update).await.unwrap();

    let mut client = Client::start(&sandbox, "--account paper-xsp-2025-04-01");
    assert!(position(&mut client, &id)["pnl"].is_number());
    save(&sandbox, "chain.csv", "XSP", "2025-04-02", "500");
    assert_eq!(position(&mut client, &id)["dte"], 9);
}

#[test]
fn a_strategy_is_saved_as_given_changed_and_deleted() {
    let sandbox = Sandbox::new();
    let mut client = Client::start(&sandbox, "");
    let given = json!({"name": "mine", "structure": "put_spread", "put_delta": 0.16, "width": 5, "exit_at_dte": 21});
    let saved = client.call("save_strategy", given);
    assert_eq!(saved["filters"], json!({"structure": "put_spread", "put_delta": 0.16, "width": 5}));
    let id = &saved["saved_strategy_id"];
    let change = json!({"saved_strategy_id": id, "width": 10, "exit_at_profit_percent": 50, "remove": "exit_at_dte"});
    let changed = client.call("save_strategy", change);
    assert_eq!(
        (&changed["filters"]["width"], &changed["exit_rules"]),
        (&json!(10), &json!({"exit_at_profit_percent": 50.0}))
    );
    for bad in [
        json!({"put_delta": 16}),
        json!({"remove": "colour"}),
        json!({"exit_at_loss_multiple": 0}),
        json!({"structure": "iron_fly"}),
    ] {
        let mut arguments = bad.clone();
        arguments["saved_strategy_id"] = id.clone();
        assert!(client.try_call("save_strategy", arguments).unwrap_err().starts_with("INVALID_ARGUMENT"), "{bad}");
    }
    for unfiltered in [true, false] {
        let changed = client.call("save_strategy", json!({"saved_strategy_id": id, "unfiltered": unfiltered}));
        assert_eq!(changed["unfiltered"], unfiltered);
    }
    let account = client.call("get_account", json!({}));
    assert_eq!(account["saved_strategies"][0]["filters"], changed["filters"]);
    assert_eq!(account["exit_rules"]["exit_before_delivery"], true);
    client.call("save_strategy", json!({"saved_strategy_id": id, "delete": true}));
    assert_eq!(client.call("get_account", json!({}))["saved_strategies"], json!([]));
}
