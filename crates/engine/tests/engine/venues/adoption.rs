//! What is already at Alpaca: counted, adopted, and then managed like our own. Also its dividends and its day orders.

use jiff::{SignedDuration, ToSpan};
use lastword_engine::options::{AdoptionRequest, ExitRequest, RollRequest};
use lastword_gate::{
    options::{Condor, Contract, NetCredit, Part, Right, RollIntent, Spread, SpreadStatus, Structure, Usd},
    proposal::{Approver, RefusalCode},
};
use lastword_options::{Dates, PositionStatus};
use serde_json::{Value, json};

use super::{options::OptionsRig, sdks::python};
use crate::condor_harness::{entry, roll, ticker};

fn their_condor() -> Condor {
    let spread = |short: &str, long: &str| {
        Some(Spread {
            expiry: "2025-05-09".parse().unwrap(),
            short: short.parse().unwrap(),
            long: long.parse().unwrap(),
        })
    };
    Condor { root: "SIM".parse().unwrap(), put: spread("475", "470"), call: spread("525", "530") }
}

/// Sells it as its owner would by hand, at whatever it fetches.
fn sell_by_hand(rig: &OptionsRig, condor: &Condor, qty: u32) {
    let leg = |leg: lastword_gate::options::OptionLeg| {
        let side = if leg.action.is_buy() { "buy" } else { "sell" };
        json!({"symbol": leg.symbol, "ratio_qty": "1", "side": side, "position_intent": leg.action})
    };
    let legs: Value = condor.opening_legs(None).into_iter().map(leg).collect();
    let order = json!({
        "order_class": "mleg", "legs": legs, "qty": qty.to_string(), "limit_price": "-0.01", "client_order_id": "by-hand",
    });
    assert!(rig.fake.exchange().receive_late(&order));
}

/// What every fill at the broker has received.
fn brokers_cash(rig: &OptionsRig) -> Usd {
    let received = |order: &Value| {
        let debit: NetCredit = order["filled_avg_price"].as_str()?.parse().unwrap();
        Some((-debit).for_contracts(order["filled_qty"].as_str()?.parse().unwrap()))
    };
    rig.fake.exchange().options.orders.iter().filter_map(received).sum()
}

/// Adopts the broker's three condors, rolls them both ways, and closes them a part at a time.
async fn adopt_roll_and_close(rig: &OptionsRig) {
    let orders = rig.sent().len();
    let adoption = rig.desk().adopt(&AdoptionRequest::default()).await.unwrap();
    let [adopted] = &adoption.adopted[..] else { panic!("not one structure") };
    let id = &adopted.position.id;
    let held = rig.position(id).await.held;
    assert_eq!((held.condor, held.qty, held.cash, rig.sent().len()), (their_condor(), 3, brokers_cash(rig), orders));
    assert!(rig.desk().reconcile().await.unwrap().is_empty());
    assert!(rig.desk().adopt(&AdoptionRequest::default()).await.is_err());

    for intent in [RollIntent::SpreadRoll, RollIntent::FullRoll] {
        assert_eq!(rig.roll(id, intent).await.unwrap().status, SpreadStatus::Filled);
        rig.assert_books_agree().await;
    }
    for part in [Part { qty: Some(1), side: None }, Part { qty: None, side: Some(Right::Put) }, Part::ALL] {
        let proposal = rig.desk().propose_exit(id, ExitRequest { part, ..ExitRequest::default() }).await.unwrap();
        assert_eq!(rig.carry_out(&proposal.standing.id).await.unwrap().status, SpreadStatus::Filled);
        rig.assert_books_agree().await;
    }
    assert!(rig.fake.exchange().options.positions.is_empty());
    assert_eq!(rig.desk().performance().await.unwrap().total.pnl, brokers_cash(rig));
}

#[tokio::test]
async fn a_condor_that_was_sold_by_hand_is_adopted_rolled_and_closed() {
    let rig = OptionsRig::new().await;
    sell_by_hand(&rig, &their_condor(), 3);
    adopt_roll_and_close(&rig).await;
}

#[tokio::test]
#[ignore = "needs the official Python SDKs"]
async fn a_condor_that_alpacas_sdk_placed_is_adopted_rolled_and_closed() {
    let rig = OptionsRig::new().await;
    let legs = their_condor().opening_legs(None);
    let input = json!({"kind": "condor", "url": rig.fake.url, "id": "theirs", "qty": 3, "credit": 0.5, "legs": legs});
    assert_eq!(python("place_order.py", &input), json!({"id": "theirs", "is_resting": false}));
    adopt_roll_and_close(&rig).await;
}

#[tokio::test]
async fn whole_structures_are_valued_and_count_toward_the_limits_and_nothing_closes_them() {
    let rig = OptionsRig::new().await;
    sell_by_hand(&rig, &their_condor(), 26);
    let at_risk = Usd::estimated(26.0 * 500.0) - brokers_cash(&rig);
    assert_eq!(rig.desk().overview().await.unwrap().at_risk[&ticker()], at_risk);
    assert_eq!(rig.desk().reconcile().await.unwrap().len(), 4);
    let view = rig.desk().morning_view(None).await.unwrap();
    assert!(view.positions.is_empty() && view.not_adopted[0].1.valuation.pnl.unwrap() < Usd::ZERO);

    let best = rig.best().await.unwrap();
    let room = rig.desk().overview().await.unwrap().headroom.per_ticker - at_risk;
    assert_eq!(i64::from(best.max_qty), room.units() / best.max_loss.units());
    let too_many = entry(&best, i64::from(best.max_qty) + 1);
    assert!(rig.desk().propose_entry(too_many).await.unwrap_err().cause.contains("the limit for this ticker"));

    crate::condor_harness::order_flatten(&rig.store, &rig.account, rig.desk().now()).await;
    rig.wait(60).await;
    assert!(rig.sent().is_empty());
}

#[tokio::test]
async fn legs_that_are_not_a_whole_structure_are_not_adopted() {
    let rig = OptionsRig::new().await;
    let puts = their_condor().without_side(Right::Call).unwrap();
    sell_by_hand(&rig, &puts, 2);
    let [short, wing] = puts.vertical(Right::Put).unwrap().contracts();
    let naming =
        |legs: &[&Contract]| AdoptionRequest { legs: legs.iter().copied().cloned().collect(), ..Default::default() };
    let refusal = async |request| rig.desk().adopt(&request).await.err().unwrap();
    assert!(refusal(naming(&[&short])).await.cause.contains("not a whole structure"));
    assert!(
        refusal(AdoptionRequest { credit: "5".parse().ok(), ..Default::default() }).await.cause.contains("wing of 5")
    );

    rig.fake.exchange().options.positions.insert(short.to_string(), -3);
    for request in [AdoptionRequest::default(), naming(&[&short, &wing])] {
        assert_eq!(refusal(request).await.code, RefusalCode::InvalidArgument);
    }
    assert!(rig.desk().idle_positions().await.unwrap().is_empty());
    assert_eq!(
        rig.desk().propose_entry(entry(&rig.best().await.unwrap(), 1)).await.unwrap_err().code,
        RefusalCode::RiskLimit
    );
}

#[tokio::test]
async fn two_adoptions_at_once_make_one_position() {
    let rig = OptionsRig::new().await;
    sell_by_hand(&rig, &their_condor(), 1);
    let one = rig.desk();
    let other = rig.desk();
    let request = AdoptionRequest::default();
    let (first, second) = tokio::join!(one.adopt(&request), other.adopt(&request));
    assert_ne!(first.is_ok(), second.is_ok());
    rig.assert_books_agree().await;
}

#[tokio::test]
async fn a_side_that_expires_worthless_leaves_a_spread_that_can_be_rolled() {
    let rig = OptionsRig::new().await;
    let opened = rig.position(&rig.open().await.unwrap().position).await;
    let expiry = Some(opened.held.condor.first_expiry() + 1.week());
    let request = RollRequest { expiry, ..roll(&opened.id, RollIntent::SpreadRoll, Some(Right::Put)) };
    rig.carry_out(&rig.desk().propose_roll(request).await.unwrap().standing.id).await.unwrap();
    for leg in opened.held.condor.vertical(Right::Call).unwrap().contracts() {
        let options = &mut rig.fake.exchange().options;
        options.positions.remove(&leg.to_string());
        options.activities.push(json!({"id": leg, "activity_type": "OPEXP", "symbol": leg, "status": "executed"}));
    }
    rig.desk().reconcile().await.unwrap();
    let left = rig.position(&opened.id).await;
    assert_eq!((left.status, left.held.condor.structure()), (PositionStatus::Open, Structure::PutSpread));
    assert_eq!(rig.roll(&opened.id, RollIntent::FullRoll).await.unwrap().status, SpreadStatus::Filled);
    rig.assert_books_agree().await;
}

#[tokio::test]
async fn a_resting_order_is_looked_up_sparingly_and_ends_when_the_broker_ends_it() {
    let rig = OptionsRig::new().await;
    let id = rig.open().await.unwrap().position;
    let desk = rig.desk();
    let request = ExitRequest { limit_price: "0.10".parse().ok(), ..ExitRequest::default() };
    let proposal = desk.propose_exit(&id, request).await.unwrap();
    desk.confirm(&proposal.standing.id, Approver::Agent).await.unwrap();
    let before = rig.fake.requests().len();
    for _ in 0..60 {
        rig.clock.set(desk.now() + SignedDuration::from_secs(1));
        desk.work().await;
    }
    desk.see_orders_out().await;
    assert_eq!(rig.fake.requests().len() - before, 4);

    let sent = rig.sent().len();
    rig.fake.exchange().options.orders.last_mut().unwrap()["status"] = "expired".into();
    for _ in 0..3 {
        rig.wait(60).await;
    }
    let position = rig.position(&id).await;
    assert_eq!((position.status, position.exit_wish, rig.sent().len()), (PositionStatus::Open, None, sent));
}

#[tokio::test]
async fn a_dividend_is_known_once_it_is_declared_or_if_the_stock_pays_none() {
    let rig = OptionsRig::new().await;
    let [past, inside, after] = ["2025-01-17", "2025-04-25", "2025-07-18"].map(|date| date.parse().unwrap());
    for (dividends, expected) in [
        (vec![], Dates::Known(vec![])),
        (vec![past], Dates::Unknown),
        (vec![past, inside], Dates::Known(vec![inside])),
        (vec![past, after], Dates::Known(vec![])),
    ] {
        rig.fake.exchange().options.dividends = dividends;
        let events = rig.best().await.unwrap().events;
        assert_eq!((events.ex_dividend, events.earnings), (expected, Dates::Unknown));
    }
}
