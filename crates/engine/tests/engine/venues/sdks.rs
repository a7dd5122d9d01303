//! The venues' official SDKs against the same fakes, so that the fakes are more than our own reading of the venues.

use std::{
    io::Write,
    process::{Command, Stdio},
};

use lastword_fakes::{Fake, Request};
use lastword_gate::{
    names::{Side, Venue},
    options::RollIntent,
};
use lastword_market::Timeframe;
use rust_decimal::Decimal;
use serde_json::{Value, json};

use super::{options::OptionsRig, rig::*, samples::reference};

pub fn python(script: &str, input: &Value) -> Value {
    let script = format!("{}/tests/sdks/{script}", env!("CARGO_MANIFEST_DIR"));
    let mut child = Command::new("python3").arg(script).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.to_string().as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    serde_json::from_slice(&output.stdout).unwrap()
}

/// python-okx sends unset fields as empty strings, and alpaca-py sends decimals as numbers.
fn comparable(value: &Value) -> Value {
    let number = |text: &str| {
        text.parse::<Decimal>().map_or_else(|_| value.clone(), |number| number.normalize().to_string().into())
    };
    match value {
        Value::Object(members) => members
            .iter()
            .filter(|(_, member)| *member != "" && !member.is_null())
            .map(|(name, member)| (name, comparable(member)))
            .collect(),
        Value::Array(items) => items.iter().map(comparable).collect(),
        Value::String(text) => number(text),
        other => number(&other.to_string()),
    }
}

fn last_post(fake: &Fake) -> (String, Value) {
    let request = fake.requests().into_iter().rfind(|request| request.method == "POST").unwrap();
    (request.path.clone(), comparable(&request.json()))
}

#[tokio::test]
#[ignore = "needs the official Python SDKs"]
async fn each_sdk_places_and_reads_back_the_same_entry_as_ours() {
    at_each(&REAL, async |rig| {
        rig.enter().await;
        let order = rig.order();
        let theirs = fake(rig.venue);
        theirs.exchange().price = rig.exchange().price;
        let input =
            json!({"kind": rig.venue, "url": theirs.url, "id": order.id, "qty": order.qty, "bracket": order.bracket});
        assert_eq!(python("place_order.py", &input), json!({"id": order.id, "is_resting": true}));
        assert_eq!(last_post(&rig.fake), last_post(&theirs));
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the official Python SDKs"]
async fn alpacas_sdk_places_and_reads_back_the_same_condor_as_ours() {
    let (ours, theirs) = (OptionsRig::new().await, OptionsRig::new().await);
    let order = ours.open().await.unwrap();
    let id = format!("{}-{}", order.id, order.attempts.len());
    let input = json!({
        "kind": "condor", "url": theirs.fake.url, "id": id, "qty": order.qty, "credit": order.limit(),
        "legs": order.legs,
    });
    assert_eq!(python("place_order.py", &input), json!({"id": id, "is_resting": false}));
    assert_eq!(last_post(&ours.fake), last_post(&theirs.fake));
}

#[tokio::test]
#[ignore = "needs Python and the reference data"]
async fn every_kind_of_alpaca_request_fits_its_openapi_file() {
    let (stocks, options) = (Rig::new(Venue::Alpaca, Side::Long).await, OptionsRig::new().await);
    stocks.exchange().quirks.loses_attached_stop = true;
    let order = stocks.open().await;
    stocks.tighten().await;
    stocks.close().await;
    let (alpaca, now) = (adapter(Venue::Alpaca, &stocks.fake, false), stocks.exchange().now());
    alpaca.checkup.checks().await;
    alpaca.candles.candles(&order.symbol, Timeframe::M15, now - Timeframe::D1.duration()..now).await.unwrap();
    let id = options.open().await.unwrap().position;
    options.roll(&id, RollIntent::SpreadRoll).await.unwrap();
    let kept = options.fake.exchange().options.positions.pop_first().unwrap();
    options.fake.exchange().options.positions = [kept].into();
    options.desk().reconcile().await.unwrap();
    options.exit(&id).await.unwrap();

    let described = |request: &Request| {
        json!({
            "method": request.method, "path": request.path, "query": request.params(), "body": request.json(),
        })
    };
    let requests: Vec<_> = stocks.fake.requests().iter().chain(&options.fake.requests()).map(described).collect();
    let report = python("check_openapi.py", &json!({"folder": reference("alpaca/openapi"), "requests": requests}));
    assert_eq!(report, json!({"operations": 14, "faults": []}));
}
