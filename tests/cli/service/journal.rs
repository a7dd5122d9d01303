//! The journal at each door: its totals beside a replay's own, its filters, its notes and its export.

use serde_json::{Value, json};

use super::{Server, text};
use crate::{Sandbox, halts::account_with_position, mcp_client::Client};

#[test]
fn the_command_covers_every_trade_of_a_replay_and_its_filters_part_them() {
    let sandbox = Sandbox::new();
    sandbox.write_candles("sim.csv", 6_000);
    let replayed = sandbox.run("replay sim.csv --db run.db --json").json();
    let journal = |options: &str| sandbox.run(&format!("journal --db run.db --json {options}")).json();
    let all = journal("");
    for figure in ["trades", "wins", "win_rate", "total_r", "mean_r", "profit_factor", "fees", "funding", "pnl"] {
        assert_eq!(all["totals"][figure], replayed["summary"][figure], "{figure}");
    }

    let count = |options: &str| journal(options)["totals"]["trades"].as_u64().unwrap();
    let middle = text(&replayed["trades"][3]["closed_at"]);
    for (one, other) in [
        ("--side long", "--side SHORT"),
        ("--result won", "--result lost"),
        (&format!("--until {middle}"), &format!("--since {middle}")),
    ] {
        assert!(count(one) > 0 && count(other) > 0, "{one}");
        assert_eq!(count(one) + count(other), count(""), "{one}");
    }
    assert_eq!(all["breakdowns"]["exit_reason"]["stop_loss"], journal("--exit-reason stop_loss")["totals"]);
    assert_eq!(count("--desk options"), 0);
    sandbox.run("journal --db run.db --side up").fails(2, "--side: expected long or short");
    sandbox.run("journal --db run.db --since 2025-02-01 --until 2025-01-01").fails(2, "--until");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_trade_that_has_just_closed_is_counted_and_its_note_stays_text() {
    let sandbox = Sandbox::new();
    let (_fake, order) = account_with_position(&sandbox, "a").await;
    let server = Server::start(&sandbox, "");
    let admin = server.first_user().await;
    assert_eq!(server.get(&admin, "/v1/journal").await["totals"]["trades"], 0);

    let set_note =
        async |note: &str| server.call(&admin, &format!("PUT /v1/notes/{}", order.id), json!({"note": note})).await;
    assert_eq!(set_note("=cmd() <script>x</script>").await.status, 200);
    assert_eq!(set_note(&"x".repeat(2_001)).await.status, 400);
    server.ok(&admin, &format!("POST /v1/positions/{}/close", order.id), Value::Null).await;
    super::until("it is booked", async || server.get(&admin, "/v1/journal").await["totals"]["trades"] == 1).await;

    assert_eq!(server.get(&admin, "/v1/journal").await["trades"][0]["note"], "=cmd() <script>x</script>");
    assert!(server.page(&admin, "/journal").await.text.contains("&lt;script&gt;x"));
    let file = server.page(&admin, "/journal.csv").await;
    assert_eq!(file.headers["content-disposition"], "attachment; filename=\"journal-a.csv\"");
    assert!(
        file.text.contains(",'=cmd()") && file.text.contains(&order.bracket.stop_loss.to_string()),
        "{}",
        file.text
    );
    set_note("").await;
    assert_eq!(server.get(&admin, "/v1/journal").await["trades"][0]["note"], Value::Null);
}

#[tokio::test]
async fn a_closed_condor_is_in_the_journal_and_in_its_own_desks_standing() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, "");
    let admin = server.first_user().await;
    let mut client = Client::start(&sandbox, "");
    let confirm = client.propose_entry();
    client.call("trade", confirm);
    server.ok(&admin, "POST /v1/accounts/paper/flatten", Value::Null).await;
    super::until("it is closed", async || server.get(&admin, "/v1/journal").await["totals"]["trades"] == 1).await;

    let number = |value: &Value| text(value).parse::<rust_decimal::Decimal>().unwrap();
    let trade = server.get(&admin, "/v1/journal?desk=options").await["trades"][0].take();
    let gained = (number(&trade["entry_price"]) - number(&trade["exit_price"])) * number(&trade["qty"]);
    assert_eq!(gained * rust_decimal::dec!(100) - number(&trade["fees"]), number(&trade["pnl"]));
    let options = server.get(&admin, "/v1/status").await["accounts"][0]["options"].take();
    assert_eq!(number(&options["equity"]), rust_decimal::dec!(100_000) + number(&trade["pnl"]));
}
