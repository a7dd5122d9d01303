//! Lone spreads and flies, exits of a part or at a price, and cancels.

use lastword_engine::options::ExitRequest;
use lastword_gate::{
    options::{Action, NetCredit, Part, Right, SpreadStatus, Structure, Usd},
    proposal::{Approver, RefusalCode},
};
use lastword_options::{ClosedBy, ExitRule, PositionStatus::*};

use crate::condor_harness::*;

fn price(text: &str) -> NetCredit {
    text.parse().unwrap()
}

fn part(qty: Option<u32>, side: Option<Right>) -> ExitRequest {
    ExitRequest { part: Part { qty, side }, ..ExitRequest::default() }
}

fn at(limit: &str) -> ExitRequest {
    ExitRequest { limit_price: Some(price(limit)), ..ExitRequest::default() }
}

#[tokio::test]
async fn every_structure_opens_and_closes_with_its_wings() {
    for structure in Structure::ALL {
        let condors = Condors::new().await;
        condors.set("exit_when_tested", "on").await;
        let opened = condors.open_as(structure, 2).await;
        assert_eq!(opened.held.condor.structure(), structure);
        assert_eq!(opened.at_risk(), Usd::estimated(1_000.0) - opened.held.cash);
        // A fly is not tested merely because it starts at its short strike.
        condors.desk.monitor().await.unwrap();
        assert_eq!(condors.position(&opened.id).await.status, Open, "{structure}");

        condors.exit(&opened.id).await.unwrap();
        assert!(condors.sent().iter().all(|ticket| ticket.legs.len() == 2 * structure.rights().count()));
        let closed = condors.position(&opened.id).await;
        assert_eq!(closed.result(), Some(condors.cash_flow().await));
        assert_eq!(
            (closed.opening_credit, closed.closed_by),
            (Some(opened.cumulative_credit()), Some(ClosedBy::Agent))
        );
    }
}

#[tokio::test]
async fn what_is_left_keeps_its_id_and_its_credit_and_the_parts_add_up() {
    let condors = Condors::new().await;
    let opened = condors.open(5).await;
    let id = &opened.id;
    assert_eq!(condors.exit_with(id, part(Some(2), None)).await.unwrap().qty, 2);
    let left = condors.position(id).await;
    assert_eq!((left.status, left.held.qty, left.cumulative_credit()), (Open, 3, opened.cumulative_credit()));

    // One of the three loses its calls, which makes it a position of its own.
    condors.exit_with(id, part(Some(1), Some(Right::Call))).await.unwrap();
    let order = condors.exit_with(id, part(None, Some(Right::Put))).await.unwrap();
    assert_eq!(Vec::from_iter(order.legs.iter().map(|leg| leg.action)), [Action::BuyToClose, Action::SellToClose]);
    condors.wait(600).await;
    let live = condors.desk.idle_positions().await.unwrap();
    let mut held = Vec::from_iter(live.iter().map(|it| (it.held.qty, it.held.condor.structure(), it.id == *id)));
    held.sort_by_key(|held| held.0);
    assert_eq!(held, [(1, Structure::PutSpread, false), (2, Structure::CallSpread, true)]);

    for position in live {
        assert_eq!(
            (position.status, position.opening_credit, &position.exit_wish),
            (Open, opened.opening_credit, &None)
        );
        condors.exit(&position.id).await.unwrap();
    }
    let total = condors.desk.performance().await.unwrap().total;
    assert_eq!((total.trades, total.pnl, total.opening_credit), (3, condors.cash_flow().await, opened.held.cash));
}

#[tokio::test]
async fn a_part_that_fills_one_at_a_time_stops_at_what_was_asked() {
    let condors = Condors::new().await;
    let id = condors.open(5).await.id;
    condors.behave(Behaviour::FillsOne);
    condors.exit_with(&id, part(Some(3), None)).await.unwrap();
    for _ in 0..12 {
        condors.wait(60).await;
    }
    let left = condors.position(&id).await;
    assert_eq!((left.status, left.held.qty, left.exit_wish), (Open, 2, None));
}

#[tokio::test]
async fn a_side_that_is_closed_leaves_only_its_own_bidless_wing_and_the_rules_go_on() {
    let condors = Condors::new().await;
    let opened = condors.open(1).await;
    let calls = opened.held.condor.vertical(Right::Call).unwrap();
    condors.requote(&calls.short, "0.01", "0.02");
    condors.requote(&calls.long, "0", "0.01");
    condors.exit_with(&opened.id, part(None, Some(Right::Call))).await.unwrap();
    assert_eq!(condors.position(&opened.id).await.left_to_expire, [calls.long]);

    condors.set("exit_at_dte", "45").await;
    condors.desk.monitor().await.unwrap();
    assert_eq!(condors.position(&opened.id).await.closed_by, Some(ClosedBy::Rule(ExitRule::AtDte)));
}

#[tokio::test]
async fn a_bad_exit_is_refused_and_changes_nothing() {
    let condors = Condors::new().await;
    let opened = condors.open_as(Structure::PutSpread, 2).await;
    let sent = condors.sent().len();
    for (request, cause) in [
        (part(Some(3), None), "holds 2"),
        (part(Some(0), None), "holds 2"),
        (part(None, Some(Right::Call)), "no open call side"),
        (at("5.01"), "up to the wing of 5"),
        (at("0.001"), "up to the wing of 5"),
    ] {
        let refusal = condors.desk.propose_exit(&opened.id, request).await.unwrap_err();
        assert!(refusal.code == RefusalCode::InvalidArgument && refusal.cause.contains(cause), "{refusal}");
    }
    assert_eq!(condors.position(&opened.id).await, opened);
    assert_eq!((condors.sent().len(), condors.desk.proposals(None, 9).await.unwrap().len()), (sent, 1));
}

#[tokio::test]
async fn an_order_at_a_named_price_waits_for_it_all_day() {
    let condors = Condors::new().await;
    let opened = condors.open(2).await;
    let before = condors.sent().len();
    let order =
        condors.exit_with(&opened.id, ExitRequest { part: Part { qty: Some(1), side: None }, ..at("0.50") }).await;
    let order = order.unwrap();
    condors.wait(4 * 3_600).await;
    assert!(condors.desk.order(&order.id).await.unwrap().is_resting());
    assert_eq!(Vec::from_iter(condors.sent()[before..].iter().map(|ticket| ticket.limit)), [price("-0.50")]);
    assert_eq!(condors.position(&opened.id).await.at_risk(), opened.at_risk());

    condors.price_at(&opened.held.condor, price("0.45"), "0.05");
    condors.wait(1).await;
    let left = condors.position(&opened.id).await;
    assert_eq!((left.status, left.held.qty), (Open, 1));
}

#[tokio::test]
async fn the_next_days_quotes_do_not_fill_yesterdays_order() {
    let condors = Condors::new().await;
    let opened = condors.open(1).await;
    let order = condors.exit_with(&opened.id, at("0.50")).await.unwrap();
    condors.pass_ms(24 * 3_600_000);
    condors.price_at(&opened.held.condor, price("0.10"), "0");
    for _ in 0..2 {
        condors.wait(600).await;
    }
    assert_eq!(condors.desk.order(&order.id).await.unwrap().status, SpreadStatus::Cancelled);
    assert_eq!(condors.position(&opened.id).await.status, Open);
    assert!(condors.notes(&opened.id).await.contains("limit order ended unfilled"));
}

#[tokio::test]
async fn a_generous_limit_is_tried_only_after_the_natural_price() {
    let condors = Condors::new().await;
    let opened = condors.open(1).await;
    condors.price_at(&opened.held.condor, price("1"), "0.09");
    let order = condors.exit_with(&opened.id, at("2.50")).await.unwrap();
    assert_eq!(order.prices, ["-1", "-1.06", "-1.09", "-2.50"].map(price));
    assert_eq!(condors.sent().last().unwrap().limit, price("-1.09"));
}

#[tokio::test]
async fn an_order_at_a_named_price_never_holds_up_a_flatten_or_a_stop() {
    for closed_by in [ClosedBy::Flatten, ClosedBy::Rule(ExitRule::AtLoss)] {
        let condors = Condors::new().await;
        let opened = condors.open(1).await;
        condors.set("exit_at_loss_multiple", "1").await;
        let waiting = condors.desk.propose_exit(&opened.id, at("0.10")).await.unwrap().standing.id;
        condors.exit_with(&opened.id, at("0.10")).await.unwrap();
        condors.behave(Behaviour::RejectsAll);
        if closed_by == ClosedBy::Flatten {
            condors.flatten().await;
        } else {
            condors.price_at(&opened.held.condor, price("2.80"), "0");
        }
        condors.desk.monitor().await.unwrap();
        assert!(condors.sent().last().unwrap().limit < price("-1"), "it is tried in the same pass");
        assert!(condors.confirm(&waiting).await.is_err());

        condors.behave(Behaviour::Normal);
        condors.wait(5).await;
        assert_eq!(condors.position(&opened.id).await.closed_by, Some(closed_by));
    }
}

#[tokio::test]
async fn a_rule_does_not_close_the_other_side_for_a_loss_on_one_that_had_already_closed() {
    let condors = Condors::new().await;
    let opened = condors.open(1).await;
    condors.set("exit_at_loss_multiple", "1").await;
    condors
        .exit_with(&opened.id, ExitRequest { part: Part { qty: None, side: Some(Right::Put) }, ..at("0.10") })
        .await
        .unwrap();
    condors.behave(Behaviour::HasFilledUnseen);
    condors.price_at(&opened.held.condor, price("2.80"), "0");
    for _ in 0..2 {
        condors.desk.monitor().await.unwrap();
        condors.wait(5).await;
    }
    let left = condors.position(&opened.id).await;
    assert_eq!((left.status, left.held.condor.structure()), (Open, Structure::CallSpread));
}

#[tokio::test]
async fn a_cancel_withdraws_a_working_entry_or_exit_and_not_the_owners_exit() {
    let condors = Condors::new().await;
    let id = condors.open(1).await.id;
    let at_risk = condors.desk.overview().await.unwrap().at_risk;
    condors.behave(Behaviour::NeverFills);
    let entry = condors.confirm(&condors.propose(1).await).await.unwrap();
    let exit = condors.exit_with(&id, at("0.10")).await.unwrap();
    for order in [entry, exit] {
        let cancelled = condors.desk.cancel_order(&order.id, Approver::Agent).await.unwrap();
        assert_eq!((cancelled.status, cancelled.note.as_deref()), (SpreadStatus::Cancelled, Some("it was withdrawn")));
        let again = condors.desk.cancel_order(&order.id, Approver::Agent).await.unwrap_err();
        assert_eq!(again.code, RefusalCode::InvalidArgument);
    }
    let sent = condors.sent().len();
    condors.wait(600).await;
    assert_eq!((condors.sent().len(), condors.desk.overview().await.unwrap().at_risk), (sent, at_risk));

    let proposal = condors.desk.propose_exit(&id, at("0.10")).await.unwrap().standing.id;
    let owners = condors.desk.confirm(&proposal, Approver::Owner).await.unwrap().id;
    assert_eq!(condors.desk.cancel_order(&owners, Approver::Agent).await.unwrap_err().code, RefusalCode::PositionBusy);
    assert!(condors.other_process("stranger").await.cancel_order(&owners, Approver::Owner).await.is_err());
    assert!(condors.desk.order(&owners).await.unwrap().is_live());
}

#[tokio::test]
async fn the_morning_view_says_where_the_price_stands() {
    let condors = Condors::new().await;
    let opened = condors.open(2).await;
    condors.open_as(Structure::PutSpread, 1).await;
    let short_call = opened.held.condor.call.unwrap().short;
    condors.move_spot(short_call - "2".parse().unwrap());
    let half = NetCredit::from_units(opened.cumulative_credit().units() / 2);
    condors.price_at(&opened.held.condor, half, "0");

    let view = condors.desk.morning_view(None).await.unwrap();
    let valuation = &view.positions.iter().find(|it| it.position.id == opened.id).unwrap().valuation;
    let [put, call] = &valuation.short_strikes[..] else { panic!("{valuation:?}") };
    assert_eq!((put.is_near, call.is_near, call.distance), (false, true, "2".parse().ok()));
    assert_eq!(valuation.credit_earned_percent, Some(50.0));
    assert!(valuation.needs_attention.contains(&format!("The price is near its {short_call} call.")));
    let theta: f64 = view.positions.iter().map(|it| it.valuation.greeks.unwrap().theta).sum();
    assert!((view.net_greeks()[&ticker()].unwrap().theta - theta).abs() < 1e-5);
}

#[tokio::test]
async fn a_trail_for_a_chat_leaves_out_idle_searches_and_repeated_tries() {
    let condors = Condors::new().await;
    let id = condors.open(1).await.id;
    let lengths = async || {
        let all = condors.desk.trail(id.as_str()).await.unwrap().0.len();
        (all, condors.desk.decisions(id.as_str()).await.unwrap().0.len())
    };
    condors.behave(Behaviour::RejectsAll);
    condors.flatten().await;
    condors.wait(0).await;
    let (all, decisions) = lengths().await;
    for _ in 0..5 {
        condors.desk.find_rolls(&id, None, Some(Right::Put), Default::default()).await.unwrap();
        condors.wait(300).await;
    }
    assert_eq!(lengths().await, (all + 5 * 5, decisions));
}
