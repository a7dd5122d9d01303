//! Replies that are not what was asked for. None may panic, become a zero or an empty account, or show a secret.

use futures::future::join_all;
use lastword_fakes::{Fault, KEY, SECRET};
use lastword_gate::names::{Side, Venue};
use lastword_venues::VenueError;
use serde_json::json;

use super::rig::*;

#[tokio::test]
async fn a_reply_with_no_result_is_an_error_that_shows_no_key() {
    let echo = format!("bad {KEY} {SECRET}");
    let bodies = [
        (502, format!("<html>{echo}</html>")),
        (404, "{}".into()),
        (200, String::new()),
        (200, "{\"retCode\":0,\"code\":\"0\"}".into()),
        (200, json!({"retCode": 10016, "retMsg": echo, "code": "50001", "msg": echo, "message": echo}).to_string()),
    ];
    let check = async |(venue, (status, body)): (Venue, (u16, String))| {
        let fake = fake(venue);
        fake.inject(move |request| (!request.path.ends_with("/time")).then(|| Fault::Reply(status, body.clone())));
        let (broker, symbol, id) =
            (adapter(venue, &fake, false).broker, "SIMUSDT".parse().unwrap(), lastword_gate::ids::OrderId::new("x"));
        let results = tokio::join!(broker.balance(), broker.holdings(), broker.look_up(&symbol, &id));
        let errors = format!("{} {} {}", results.0.unwrap_err(), results.1.unwrap_err(), results.2.unwrap_err());
        assert!(!errors.contains(KEY) && !errors.contains(SECRET), "{errors}");
    };
    join_all(REAL.into_iter().flat_map(|venue| bodies.clone().map(|body| (venue, body))).map(check)).await;
}

#[tokio::test]
async fn an_empty_number_is_never_zero_and_an_unknown_status_is_still_watched() {
    for (venue, held, filled, status) in [
        (Venue::Bybit, "size", "cumExecQty", "orderStatus"),
        (Venue::Okx, "pos", "accFillSz", "state"),
        (Venue::Alpaca, "qty", "filled_qty", "status"),
    ] {
        let rig = Rig::new(venue, Side::Long).await;
        let (order, broker) = (rig.open().await, rig.broker());
        rig.fake.inject_at("", Fault::Set(held, "".into()));
        assert!(matches!(broker.position(&order).await, Err(VenueError::Unknown(_))));
        rig.expect(rig.reconcile().await, "");
        rig.fake.inject_at("", Fault::Set(filled, "".into()));
        assert!(matches!(broker.look_up(&order.symbol, &order.id).await, Err(VenueError::Unknown(_))));
        rig.fake.inject_at("", Fault::Set(status, "Novel".into()));
        assert!(broker.look_up(&order.symbol, &order.id).await.unwrap().unwrap().is_working);
        rig.assert_protected_at(order.bracket.stop_loss);
    }
}

#[tokio::test]
async fn an_empty_page_of_positions_closes_nothing_and_removes_no_stop() {
    at_each(&REAL, async |rig| {
        let stop = rig.open().await.bracket.stop_loss;
        let empty = if rig.venue == Venue::Alpaca {
            json!([])
        } else {
            json!({"retCode": 0, "result": {"list": []}, "code": "0", "data": []})
        };
        rig.fake.inject_at("position", Fault::Reply(200, empty.to_string()));
        rig.expect(rig.reconcile().await, "");
        rig.pass(120);
        rig.expect(rig.reconcile().await, "alert");
        rig.assert_protected_at(stop);
    })
    .await;
}

#[tokio::test]
async fn a_refusal_inside_a_server_error_is_looked_up() {
    at_each(&REAL, async |rig| {
        let body = json!({"retCode": 110007, "code": "51008", "message": "insufficient buying power"}).to_string();
        rig.fake.inject(move |request| {
            request.body.to_lowercase().contains("\"limit\"").then(|| Fault::Reply(500, body.clone()))
        });
        rig.expect(rig.enter().await, "risk_approved, order_unconfirmed");
        rig.expect(rig.reconcile().await, "order_placed");
    })
    .await;
}

#[tokio::test]
async fn a_position_can_be_closed_while_its_stops_cannot_be_read() {
    let rig = Rig::new(Venue::Okx, Side::Long).await;
    let stop = rig.open().await.bracket.stop_loss;
    rig.fake.inject_at("orders-algo-pending", Fault::Reply(401, json!({"code": "50120"}).to_string()));
    rig.expect(rig.reconcile().await, "");
    rig.assert_protected_at(stop);
    rig.close().await;
    assert!(rig.exchange().position.is_zero());
    rig.fake.recover();
    rig.expect(rig.reconcile().await, "closed requested");
    rig.assert_flat().await;
}
