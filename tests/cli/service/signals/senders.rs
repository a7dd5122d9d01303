//! What the guide tells people to paste, and the owner's own doors.

use jiff::Timestamp;
use rust_decimal::{Decimal, dec};
use serde_json::{Value, json};

use super::rig::Rig;
use crate::service::{text, until};

const GUIDE: &str = include_str!("../../../../docs/signals.md");

/// The first JSON block under one of the guide's headings.
fn block_under(heading: &str) -> &'static str {
    let (_, section) = GUIDE.split_once(&format!("## {heading}\n")).unwrap();
    let (_, block) = section.split_once("```json\n").unwrap();
    block.split_once("```").unwrap().0
}

fn filled(template: &str, values: &[(&str, &str)]) -> String {
    values.iter().fold(template.into(), |text: String, (placeholder, value)| text.replace(placeholder, value))
}

fn tradingview_alert(position: &str) -> String {
    let now = format!("{:.0}", Timestamp::now());
    let values = [("{{ticker}}", "SIMUSDT.P"), ("{{strategy.market_position}}", position), ("{{timenow}}", &now)];
    filled(block_under("TradingView"), &values)
}

/// As a form, which is freqtrade's default.
fn freqtrade_event(event: &str, trade_id: &str, direction: &str) -> String {
    let config: Value = serde_json::from_str(&format!("{{{}}}", block_under("freqtrade"))).unwrap();
    let values = [
        ("{pair}", "SIM/USDT:USDT"),
        ("{direction}", direction),
        ("{trade_id}", trade_id),
        ("{open_date}", "2026-01-31 14:00:03.120000+00:00"),
        ("{enter_tag}", "None"),
        ("{exit_reason}", "roi"),
    ];
    let mut form = reqwest::Url::parse("http://localhost").unwrap();
    for (name, template) in config["webhook"][event].as_object().unwrap() {
        form.query_pairs_mut().append_pair(name, &filled(&text(template), &values));
    }
    form.query().unwrap().into()
}

#[tokio::test]
async fn the_guides_tradingview_alert_opens_reverses_and_closes() {
    let rig = Rig::start().await;
    rig.sandbox.run("account limits main min_rr_ratio=0.1").ok();

    assert_eq!(rig.decided(tradingview_alert("long")).await["status"], "ordered");
    let stops = rig.venue.exchange().live_stops();
    assert!(rig.position() > Decimal::ZERO && stops.len() == 1 && stops[0].0 < rig.price, "{stops:?}");

    let short = rig.decided(tradingview_alert("short")).await;
    assert_eq!(short["status"], "ordered", "{short}");
    let stops = rig.venue.exchange().live_stops();
    assert!(rig.position() < Decimal::ZERO && stops.len() == 1 && stops[0].0 > rig.price, "{stops:?}");
    let timeline = rig.sandbox.run(&format!("timeline {}", text(&short["id"]))).ok();
    assert!(timeline.contains("tradingview") && timeline.contains("nearest unswept swing"), "{timeline}");

    assert_eq!(rig.decided(tradingview_alert("flat")).await["status"], "applied");
    rig.is_flat_soon().await;
    assert_eq!(rig.entries_sent(), 2);
}

#[tokio::test]
async fn the_guides_freqtrade_block_follows_its_trades() {
    let rig = Rig::start().await;
    rig.sandbox.run("account limits main min_rr_ratio=0.1").ok();
    for (trade_id, direction, is_long) in [("1", "Long", true), ("2", "Short", false)] {
        let entry = rig.decided(freqtrade_event("entry", trade_id, direction)).await;
        assert_eq!([&entry["status"], &entry["source"]], ["ordered", "freqtrade"], "{entry}");
        assert_eq!(rig.position() > Decimal::ZERO, is_long);
        // freqtrade sends this again when it adds to a position.
        assert_eq!(rig.send(freqtrade_event("entry", trade_id, direction)).await.json()["repeat"], true);

        rig.decided(freqtrade_event("exit", trade_id, direction)).await;
        rig.is_flat_soon().await;
    }
    assert_eq!(rig.entries_sent(), 2);
}

#[tokio::test]
async fn flat_ends_only_its_own_source_and_is_never_taken_for_a_repeat_after_an_entry() {
    let rig = Rig::start().await;
    let flat = json!({"symbol": "SIMUSDT", "side": "flat"});
    for note in ["first", "second"] {
        rig.decided(rig.long(json!({"note": note}))).await;
        rig.decided(json!({"symbol": "SIMUSDT", "side": "flat", "source": "another", "note": note})).await;
        let opposite = json!({"side": "short", "stop_loss": rig.at(dec!(1.03)), "take_profit": rig.at(dec!(0.92))});
        let mut opposite = rig.long(opposite);
        opposite["source"] = format!("another-{note}").into();
        assert_eq!(rig.decided(opposite).await["code"], "DENIED");
        assert!(rig.position() > Decimal::ZERO);

        assert_eq!(rig.send(&flat).await.json()["repeat"], false);
        rig.is_flat_soon().await;
    }
}

#[tokio::test]
async fn the_owner_sends_signals_from_the_command_line_the_api_and_the_dashboard() {
    let rig = Rig::start().await;
    let Rig { server, admin, sandbox, .. } = &rig;
    let [limit, stop, target] = [dec!(0.99), dec!(0.96), dec!(1.08)].map(|factor| rig.at(factor));

    let command = format!("signal sim/usdt LONG --entry {limit} --stop-loss {stop} --take-profit {target} --wait 120");
    assert!(sandbox.run(&command).ok().contains("ordered"));
    assert_eq!((rig.entries_sent(), rig.position()), (1, Decimal::ZERO));
    sandbox.run("signal SIMUSDT flat").ok();
    until("the limit is cancelled", async || {
        server.get(admin, "/v1/orders").await["orders"][0]["status"] == "cancelled"
    })
    .await;
    sandbox.run("signal SIMUSDT buy").fails(1, "would open a short");

    sandbox.run("account autonomy main approval").ok();
    let reply = server.call(admin, "POST /v1/signals", rig.long(json!({"account": "main"}))).await;
    assert_eq!(reply.status, 202, "{}", reply.text);
    assert_eq!(rig.outcome(&text(&reply.json()["id"])).await["status"], "proposed");
    assert_eq!(rig.entries_sent(), 1);
    let proposal = text(&server.get(admin, "/v1/proposals?status=pending").await["proposals"][0]["id"]);
    server.ok(admin, &format!("POST /v1/proposals/{proposal}/approve"), Value::Null).await;
    assert!(rig.position() > Decimal::ZERO);

    let form = "account=main&id=shown-once&symbol=SIMUSDT&side=flat&entry=&stop_loss=&take_profit=&note=";
    assert_eq!(server.post_form(admin, "/signals", form).await.status, 303);
    rig.is_flat_soon().await;
    assert!(server.page(admin, "/signals").await.text.contains("Flat SIMUSDT from manual"));
}
