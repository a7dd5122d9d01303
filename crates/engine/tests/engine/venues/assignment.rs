//! Condors at Alpaca after an assignment, and the rules that Alpaca has for what is left.

use jiff::SignedDuration;
use lastword_fakes::Fault;
use lastword_gate::{
    options::{Right, SpreadStatus},
    proposal::{Approver, RefusalCode},
};
use lastword_options::{Position, PositionStatus};
use rust_decimal::{Decimal, dec};
use serde_json::json;

use super::options::OptionsRig;
use crate::condor_harness::{alerts, entry, order_flatten, roll};

/// Two condors, at a broker that fills the first price of a walk.
async fn opened() -> (OptionsRig, Position) {
    let rig = OptionsRig::new().await;
    rig.fake.exchange().options.fills_beat_cancels = true;
    let position = rig.position(&rig.open().await.unwrap().position).await;
    (rig, position)
}

fn symbols(position: &Position, right: Right) -> [String; 2] {
    position.held.condor.vertical(right).unwrap().contracts().map(|contract| contract.to_string())
}

async fn wait_minutes(rig: &OptionsRig, minutes: usize) {
    for _ in 0..minutes {
        rig.wait(60).await;
    }
}

#[tokio::test]
async fn the_last_days_exit_closes_whole_spreads_and_keeps_a_wing_while_its_shares_remain() {
    for (right, assigned) in [(Right::Put, 2), (Right::Put, 1), (Right::Call, 1)] {
        let (rig, position) = opened().await;
        let [short, wing] = symbols(&position, right);
        rig.fake.exchange().assign(&short, assigned);
        let condor = &position.held.condor;
        rig.clock.set(condor.root.settles_at(condor.put.unwrap().expiry) - SignedDuration::from_mins(80));
        rig.desk().reconcile().await.unwrap();
        drop(rig.desk().monitor().await);
        wait_minutes(&rig, 4).await;
        assert_eq!(rig.fake.exchange().options.positions, [(wing.clone(), assigned)].into());
        assert_eq!(rig.position(&position.id).await.status, PositionStatus::Broken);
        let told = alerts(&rig.desk(), &position.id).await;
        assert_eq!(
            told.iter().filter(|alert| alert.contains(&wing) && alert.contains("shares")).count(),
            1,
            "{told:?}"
        );

        rig.fake.exchange().position = Decimal::ZERO;
        wait_minutes(&rig, 3).await;
        assert!(rig.fake.exchange().options.positions.is_empty());
        assert_eq!(rig.position(&position.id).await.status, PositionStatus::Closed);
    }
}

#[tokio::test]
async fn an_exit_proposed_just_after_an_assignment_leaves_out_that_side() {
    let (rig, position) = opened().await;
    let [short_put, long_put] = symbols(&position, Right::Put);
    rig.fake.exchange().assign(&short_put, 2);
    let order = rig.exit(&position.id).await.unwrap();
    assert_eq!(order.status, SpreadStatus::Filled);
    assert_eq!(rig.fake.exchange().options.positions, [(long_put.clone(), 2)].into());
    let refusal = rig.exit(&position.id).await.unwrap_err();
    assert!(refusal.cause.contains(&long_put) && refusal.cause.contains("shares"), "{refusal}");
    assert!(
        rig.desk().propose_roll(roll(&position.id, lastword_gate::options::RollIntent::FullRoll, None)).await.is_err()
    );
}

#[tokio::test]
async fn a_flatten_sells_only_as_much_of_a_wing_as_no_shares_need() {
    let (rig, position) = opened().await;
    let [short_put, long_put] = symbols(&position, Right::Put);
    rig.fake.exchange().assign(&short_put, 2);
    rig.fake.exchange().position = dec!(40);
    order_flatten(&rig.store, &rig.account, rig.desk().now()).await;
    wait_minutes(&rig, 5).await;
    assert_eq!(rig.fake.exchange().options.positions, [(long_put, 1)].into());
}

#[tokio::test]
async fn a_single_leg_walks_on_its_contracts_tick() {
    for (is_penny_program, quote, sold, walk) in [
        (true, (dec!(3.00), dec!(3.30)), true, vec![dec!(3.15), dec!(3.10), dec!(3.05), dec!(3.00)]),
        (false, (dec!(3.00), dec!(3.30)), true, vec![dec!(3.20), dec!(3.10), dec!(3.00)]),
        (false, (dec!(0.31), dec!(0.42)), false, vec![dec!(0.35), dec!(0.40), dec!(0.45)]),
        (false, (dec!(0), dec!(0.01)), false, vec![dec!(0.05)]),
    ] {
        let (rig, position) = opened().await;
        let leg = symbols(&position, Right::Put)[usize::from(sold)].clone();
        {
            let options = &mut rig.fake.exchange().options;
            options.is_penny_program = is_penny_program;
            options.fills_beat_cancels = false;
            options.positions.retain(|symbol, _| *symbol == leg);
            options.quotes.insert(leg, quote);
        }
        rig.desk().reconcile().await.unwrap();
        let before = rig.sent().len();
        assert_eq!(rig.exit(&position.id).await.unwrap().status, SpreadStatus::Filled);
        let price = |order: &serde_json::Value| order["limit_price"].as_str().unwrap().parse::<Decimal>().unwrap();
        assert_eq!(rig.sent()[before..].iter().map(price).collect::<Vec<_>>(), walk);
    }
}

#[tokio::test]
async fn a_walk_that_is_resumed_the_next_day_sends_nothing() {
    let rig = OptionsRig::new().await;
    let proposal = rig.desk().propose_entry(entry(&rig.best().await.unwrap(), 1)).await.unwrap().standing.id;
    let id = rig.desk().confirm(&proposal, Approver::Agent).await.unwrap().id;
    rig.wait(24 * 3_600).await;
    let order = rig.desk().order(&id).await.unwrap();
    assert_eq!((order.status, rig.sent().len()), (SpreadStatus::Cancelled, 1));
    assert!(order.note.unwrap().contains("approval"));
}

#[tokio::test]
async fn a_roll_that_is_resumed_the_next_day_opens_nothing() {
    let (rig, position) = opened().await;
    let request = roll(&position.id, lastword_gate::options::RollIntent::FullRoll, None);
    let proposal = rig.desk().propose_roll(request).await.unwrap().standing.id;
    rig.desk().confirm(&proposal, Approver::Agent).await.unwrap();
    rig.wait(24 * 3_600).await;
    wait_minutes(&rig, 1).await;
    assert!(rig.fake.exchange().options.positions.is_empty());
    assert!(rig.position(&position.id).await.note.unwrap().contains("approval"));
}

#[tokio::test]
async fn a_key_that_the_broker_refuses_is_not_blamed_on_the_ticker() {
    let rig = OptionsRig::new().await;
    let refusal = json!({"message": "request is not authorized"}).to_string();
    rig.fake.inject(move |request| request.path.contains("stocks").then(|| Fault::Intercept(401, refusal.clone())));
    let refusal = rig.best().await.unwrap_err();
    assert!(refusal.code == RefusalCode::Unavailable && refusal.cause.contains("not authorized"), "{refusal}");
}

#[tokio::test]
async fn only_a_narrow_quote_or_a_recent_trade_can_test_a_strike() {
    let below_the_puts = 400.0;
    for (bid, ask, trade, minutes_since_trade, spot) in [
        (300.0, 500.1, 500.0, 0, Some("500")),
        (500.2, 300.0, 500.0, 0, Some("500")),
        (0.0, 500.1, below_the_puts, 6, None),
        (300.0, 500.1, below_the_puts, 0, Some("400")),
        (399.9, 400.1, 500.0, 0, Some("400")),
    ] {
        let (rig, position) = opened().await;
        let when_tested = |account: &mut lastword_store::Account| account.settings.exit_rules.exit_when_tested = true;
        rig.store.change_account(&rig.account.id, when_tested).await.unwrap();
        let now = rig.desk().now();
        let traded_at = now - SignedDuration::from_mins(minutes_since_trade);
        let reply = json!({
            "quotes": {"SIM": {"bp": bid, "ap": ask, "t": now}},
            "trades": {"SIM": {"p": trade, "t": traded_at}},
        });
        rig.fake
            .inject(move |request| request.path.contains("stocks").then(|| Fault::Intercept(200, reply.to_string())));
        let (_, valuation) = rig.desk().positions(Some(&position.id)).await.unwrap().remove(0);
        assert_eq!(valuation.spot, spot.map(|spot| spot.parse().unwrap()));
        rig.desk().monitor().await.unwrap();
        assert_eq!(rig.position(&position.id).await.exit_wish.is_some(), spot == Some("400"));
        let names_a_feed =
            |request: &lastword_fakes::Request| request.path.contains("stocks") && request.param("feed") == "iex";
        assert!(!rig.fake.requests().iter().any(names_a_feed));
    }
}
