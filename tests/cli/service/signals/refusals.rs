//! A bad signal places nothing, and its owner is told why.

use jiff::{SignedDuration, Timestamp};
use rust_decimal::{Decimal, dec};
use serde_json::json;

use super::rig::Rig;
use crate::service::{
    messengers::{Messengers, OWNER},
    text, until,
};

#[tokio::test]
async fn each_bad_signal_is_shown_with_its_cause_at_every_door() {
    let messengers = Messengers::start().await;
    let rig = Rig::start_in(Messengers::sandbox(), &messengers.settings()).await;
    messengers.link(&rig.server, &rig.admin, OWNER).await;

    let hour = SignedDuration::from_hours(1);
    let long = |more| rig.long(more).to_string();
    let cases = [
        (r#"{"symbol": "SIMUSDT", "side": "long", "entry": {{close}}}"#.into(), "MALFORMED", "was not filled in"),
        (r#"{"symbol": "SIMUSDT", "side": "long", "stop_loss": NaN}"#.into(), "MALFORMED", "NaN"),
        ("order buy @ 1 filled on SIMUSDT".into(), "MALFORMED", "neither JSON nor a form"),
        (long(json!({"stop_loss": null})), "MALFORMED", "stop_loss"),
        (long(json!({"side": "sell"})), "MALFORMED", "would open a short"),
        (long(json!({"qty": 5})), "MALFORMED", "limits size every order"),
        (long(json!({"symbol": "DOGEUSDT.P"})), "UNWATCHED_SYMBOL", "can trade SIMUSDT"),
        (long(json!({"time": Timestamp::now() - hour})), "STALE", "timenow"),
        (long(json!({"time": Timestamp::now() + hour})), "FUTURE_TIME", "in the future"),
        (long(json!({"stop_loss": rig.at(dec!(1.02))})), "UNSOUND_LEVELS", "stop"),
        (long(json!({"take_profit": rig.at(dec!(10))})), "PRICE_FAR_OFF", "the market is at"),
        (long(json!({"take_profit": rig.at(dec!(1.01))})), "DENIED", "RR"),
    ];
    for (body, code, cause) in cases {
        let reply = rig.send(&body).await;
        let signal = match reply.status {
            202 => rig.outcome(&text(&reply.json()["id"])).await,
            status => {
                assert_eq!((status, &reply.json()["code"]), (400, &json!(code)), "{body}");
                rig.signals().await.remove(0)
            }
        };
        assert!(signal["code"] == code && text(&signal["cause"]).contains(cause), "{body}: {signal}");
        assert!(rig.sandbox.run("status").ok().contains(cause), "{cause}");
        assert!(rig.server.page(&rig.admin, "/signals").await.text.contains(cause), "{cause}");
    }
    messengers.message_with("would open a short").await;
    assert_eq!(rig.entries_sent(), 0);
}

#[tokio::test]
async fn a_reused_id_and_a_revoked_hook_place_nothing_and_are_not_silent() {
    let rig = Rig::start().await;
    let first = rig.decided(rig.long(json!({"id": "Long", "take_profit": rig.at(dec!(1.01))}))).await;
    let again = rig.send(rig.long(json!({"id": "Long"}))).await.json();
    assert_eq!([&again["id"], &again["repeat"]], [&first["id"], &json!(true)]);
    assert_eq!(rig.signals().await[0]["code"], "REUSED_ID");

    let tokens = rig.server.get(&rig.admin, "/v1/tokens").await["tokens"].take();
    let hook = tokens.as_array().unwrap().iter().find(|token| token["kind"] == "webhook").unwrap();
    rig.sandbox.run(&format!("token revoke {}", text(&hook["id"]))).ok();
    assert_eq!(rig.send(rig.long(json!({}))).await.status, 401);
    assert!(rig.sandbox.run("status").ok().contains("which has been revoked"));
    assert_eq!(rig.entries_sent(), 0);
}

#[tokio::test]
async fn a_flood_is_dropped_and_keeps_no_exit_out() {
    let rig = Rig::start().await;
    rig.decided(rig.long(json!({"id": "real"}))).await;
    let mut sent = 0;
    until("the flood is refused", async || {
        let mut status = 0;
        for _ in 0..40 {
            sent += 1;
            status = rig.send(rig.long(json!({"id": sent, "symbol": "UNWATCHED"}))).await.status;
        }
        status == 429
    })
    .await;
    assert_eq!(rig.signals().await[0]["code"], "TOO_MANY_SIGNALS");
    assert!(rig.signals().await.len() < sent && rig.position() > Decimal::ZERO);

    assert_eq!(rig.send(json!({"symbol": "SIMUSDT", "side": "flat"})).await.status, 202);
    rig.is_flat_soon().await;
    assert_eq!(rig.entries_sent(), 1);
}
