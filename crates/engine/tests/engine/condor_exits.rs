//! A wish to close a condor is stored, and pursued until it is met or withdrawn.

use lastword_gate::{
    options::{NetCredit, OrderPurpose, RollIntent, SpreadStatus},
    proposal::{Approver, ProposalStatus, RefusalCode},
};
use lastword_options::PositionStatus::*;

use crate::{condor_harness::*, harness::halt};

fn price(text: &str) -> NetCredit {
    text.parse().unwrap()
}

#[tokio::test]
async fn a_flatten_outlasts_a_closed_market_rejections_unfilled_orders_and_restarts() {
    let condors = Condors::new().await;
    let id = condors.open(2).await.id;
    condors.flatten().await;
    for (behaviour, cause) in [
        (Behaviour::Closed, "market is closed"),
        (Behaviour::RejectsAll, "rejected"),
        (Behaviour::NeverFills, "did not fill"),
    ] {
        condors.behave(behaviour);
        for _ in 0..4 {
            condors.pass_ms(300_000);
            condors.other_process("main").await.work().await;
        }
        let notes = condors.notes(&id).await;
        assert!(notes.contains(cause), "{cause}: {notes}");
    }
    assert_eq!(alerts(&condors.desk, &id).await.len(), 1);

    condors.behave(Behaviour::Normal);
    condors.wait(60).await;
    assert_eq!(condors.position(&id).await.status, Closed);
    assert_eq!(condors.notes(&id).await, "");
}

#[tokio::test]
async fn tries_that_fail_come_further_apart_up_to_five_minutes() {
    let condors = Condors::new().await;
    condors.open(1).await;
    condors.behave(Behaviour::RejectsAll);
    condors.flatten().await;
    condors.wait(0).await;
    for seconds in [5, 10, 20, 40, 80, 160, 300, 300] {
        let before = condors.sent().len();
        condors.wait(seconds - 1).await;
        assert_eq!(condors.sent().len(), before, "{seconds}");
        condors.wait(1).await;
        assert_eq!(condors.sent().len(), before + 1, "{seconds}");
    }
    // A clock that is put back does not put the next try off.
    let before = condors.sent().len();
    condors.wait(-3_600).await;
    assert_eq!(condors.sent().len(), before + 1);
}

#[tokio::test]
async fn a_flatten_ends_entries_rolls_and_proposals_and_closes_every_condor() {
    let condors = Condors::new().await;
    let rolling = condors.open(1).await.id;
    let proposed = condors.open(1).await.id;
    condors.desk.propose_roll(roll(&proposed, RollIntent::FullRoll, None)).await.unwrap();
    condors.behave(Behaviour::NeverFillsOpens);
    let entry = condors.confirm(&condors.propose(1).await).await.unwrap();
    let side = Some(lastword_gate::options::Right::Put);
    let spread_roll = condors.roll(roll(&rolling, RollIntent::SpreadRoll, side)).await.unwrap();
    condors.flatten().await;
    condors.wait(0).await;
    for order in [entry, spread_roll] {
        assert_eq!(condors.desk.order(&order.id).await.unwrap().status, SpreadStatus::Cancelled);
    }
    for id in [rolling, proposed] {
        assert_eq!(condors.position(&id).await.status, Closed);
    }
    assert!(condors.desk.proposals(Some(ProposalStatus::Pending), 9).await.unwrap().is_empty());
}

#[tokio::test]
async fn two_processes_that_pursue_one_flatten_send_one_order() {
    for _ in 0..5 {
        let condors = Condors::new().await;
        condors.open(1).await;
        let other = condors.other_process("main").await;
        condors.behave(Behaviour::NeverFills);
        condors.flatten().await;
        tokio::join!(condors.desk.work(), other.work());
        let orders = condors.desk.orders().await.unwrap();
        assert_eq!(orders.iter().filter(|order| order.purpose == OrderPurpose::Exit).count(), 1);
        let mut client_ids: Vec<_> = condors.sent().into_iter().map(|ticket| ticket.client_id).collect();
        client_ids.sort();
        assert!(client_ids.is_sorted_by(|one, next| one < next));
    }
}

#[tokio::test]
async fn resuming_withdraws_a_flatten_and_its_note() {
    let condors = Condors::new().await;
    let id = condors.open(1).await.id;
    condors.behave(Behaviour::Closed);
    condors.flatten().await;
    condors.wait(0).await;
    assert!(condors.notes(&id).await.contains("flatten"));
    halt(&condors.store, &condors.account.id, None).await;
    condors.behave(Behaviour::Normal);
    condors.wait(600).await;
    assert_eq!(condors.position(&id).await.status, Open);
    assert_eq!(condors.notes(&id).await, "");
}

#[tokio::test]
async fn a_confirmed_exit_is_tried_again_but_never_above_its_price() {
    let condors = Condors::new().await;
    let position = condors.open(3).await;
    condors.price_at(&position.held.condor, price("1"), "0.05");
    condors.behave(Behaviour::FillsOne);
    assert_eq!(condors.exit(&position.id).await.unwrap().limit(), price("-1.05"));
    condors.wait(30).await;
    assert_eq!(condors.position(&position.id).await.held.qty, 2);

    condors.behave(Behaviour::Normal);
    condors.price_at(&position.held.condor, price("1.50"), "0.05");
    let before = condors.sent().len();
    condors.wait(60).await;
    assert_eq!(condors.sent().len(), before);
    assert!(condors.notes(&position.id).await.contains("1.05"));

    condors.price_at(&position.held.condor, price("1.03"), "0.05");
    condors.wait(60).await;
    assert_eq!(condors.sent().last().unwrap().limit, price("-1.05"));
    condors.price_at(&position.held.condor, price("0.90"), "0.05");
    condors.wait(1).await;
    assert_eq!(condors.position(&position.id).await.status, Closed);
}

#[tokio::test]
async fn a_confirmed_exit_ends_with_its_day_and_says_so() {
    let condors = Condors::new().await;
    let id = condors.open(1).await.id;
    condors.behave(Behaviour::NeverFills);
    condors.exit(&id).await.unwrap();
    condors.wait(30).await;
    condors.behave(Behaviour::Normal);
    condors.wait(24 * 3_600).await;
    assert_eq!(condors.position(&id).await.status, Open);
    assert!(condors.notes(&id).await.contains("still open"));
    assert!(alerts(&condors.desk, &id).await.last().unwrap().contains("still open"));
}

#[tokio::test]
async fn an_agent_can_withdraw_its_own_exit_and_not_the_owners() {
    for (approver, status) in [(Approver::Agent, Open), (Approver::Owner, Closed)] {
        let condors = Condors::new().await;
        let id = condors.open(1).await.id;
        condors.behave(Behaviour::NeverFills);
        let proposal = condors.desk.propose_exit(&id, Default::default()).await.unwrap().standing.id;
        condors.desk.confirm(&proposal, approver).await.unwrap();
        assert_eq!(condors.desk.cancel(&proposal).await.is_ok(), approver == Approver::Agent);
        condors.wait(30).await;
        condors.behave(Behaviour::Normal);
        condors.wait(60).await;
        assert_eq!(condors.position(&id).await.status, status);
    }
}

#[tokio::test]
async fn a_rules_exit_stands_after_the_price_recovers_until_the_owner_changes_the_rule() {
    for (changed_to, status) in [("1", Closed), ("2", Open), ("off", Open)] {
        let condors = Condors::new().await;
        let position = condors.open(1).await;
        let credit = position.cumulative_credit();
        condors.set("exit_at_loss_multiple", "1").await;
        condors.price_at(&position.held.condor, credit + credit, "0");
        condors.behave(Behaviour::RejectsAll);
        drop(condors.desk.monitor().await);

        condors.behave(Behaviour::Normal);
        condors.price_at(&position.held.condor, credit, "0");
        let rolled = condors.roll(roll(&position.id, RollIntent::FullRoll, None)).await;
        assert_eq!(rolled.unwrap_err().code, RefusalCode::PositionBusy);
        condors.set("exit_at_loss_multiple", changed_to).await;
        condors.wait(60).await;
        assert_eq!(condors.position(&position.id).await.status, status, "{changed_to}");
    }
}
