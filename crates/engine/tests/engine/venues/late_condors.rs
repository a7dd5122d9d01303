//! Orders of ours that reach Alpaca after they were given up, or that a restored database does not know.

use lastword_fakes::Fault;
use lastword_gate::proposal::Approver;
use lastword_options::PositionStatus;
use serde_json::Value;

use super::options::OptionsRig;
use crate::{condor_harness::entry, harness::halt};

/// Confirms a proposal whose order is held up on its way until it has been given up. Returns that order's body.
async fn held_up(rig: &OptionsRig, proposal: &lastword_gate::ids::ProposalId) -> Value {
    rig.fake.inject(|request| (request.method == "POST").then_some(Fault::DropRequest));
    let id = rig.desk().confirm(proposal, Approver::Agent).await.unwrap().id;
    rig.wait(120).await;
    rig.fake.recover();
    assert!(!rig.desk().order(&id).await.unwrap().is_live());
    rig.sent().pop().unwrap()
}

async fn late_entry(rig: &OptionsRig) -> Value {
    let proposal = rig.desk().propose_entry(entry(&rig.best().await.unwrap(), 2)).await.unwrap();
    held_up(rig, &proposal.standing.id).await
}

#[tokio::test]
async fn an_entry_that_fills_after_it_was_given_up_becomes_a_position_once() {
    for fills_on_arrival in [true, false] {
        let rig = OptionsRig::new().await;
        let body = late_entry(&rig).await;
        rig.fake.exchange().options.fills_at_mid = fills_on_arrival;
        rig.fake.exchange().options.fills_beat_cancels = true;
        assert!(rig.fake.exchange().receive_late(&body));
        for _ in 0..2 {
            rig.desk().reconcile().await.unwrap();
            assert_eq!(rig.fake.exchange().options.positions.len(), 4);
            rig.assert_books_agree().await;
        }
    }
}

#[tokio::test]
async fn a_late_order_that_is_still_working_is_cancelled_with_or_without_its_record() {
    let rig = OptionsRig::new().await;
    let body = late_entry(&rig).await;
    let restored = OptionsRig::new().await;
    for rig in [rig, restored] {
        let mut by_hand = body.clone();
        by_hand["client_order_id"] = "6ba7b810-9dad-41d1-80b4-00c04fd430c8-1".into();
        assert!(rig.fake.exchange().receive_late(&body) && rig.fake.exchange().receive_late(&by_hand));
        rig.desk().reconcile().await.unwrap();
        let statuses: Vec<_> = rig.fake.exchange().options.orders.iter().map(|order| order["status"].clone()).collect();
        assert_eq!(statuses, ["canceled", "new"]);
    }
}

#[tokio::test]
async fn an_exit_that_fills_after_it_was_given_up_is_booked_at_its_price() {
    for is_missed_first in [false, true] {
        let rig = OptionsRig::new().await;
        rig.fake.exchange().options.fills_at_mid = true;
        let opened = rig.position(&rig.open().await.unwrap().position).await;
        let body =
            held_up(&rig, &rig.desk().propose_exit(&opened.id, Default::default()).await.unwrap().standing.id).await;
        assert!(rig.fake.exchange().receive_late(&body));
        if is_missed_first {
            rig.wait(60).await;
            assert_eq!(rig.position(&opened.id).await.status, PositionStatus::Broken);
        }
        rig.desk().reconcile().await.unwrap();
        let debit = rig.fake.exchange().options.orders.last().unwrap()["filled_avg_price"].clone();
        let paid = debit.as_str().unwrap().parse::<lastword_gate::options::NetCredit>().unwrap().for_contracts(2);
        let closed = rig.position(&opened.id).await;
        assert_eq!((closed.status, closed.result()), (PositionStatus::Closed, Some(opened.held.cash - paid)));
    }
}

#[tokio::test]
async fn a_halt_cancels_a_working_order_that_a_restored_database_does_not_know() {
    let body = late_entry(&OptionsRig::new().await).await;
    let restored = OptionsRig::new().await;
    assert!(restored.fake.exchange().receive_late(&body));
    halt(&restored.store, &restored.account.id, Some("restored")).await;
    restored.desk().work().await;
    assert_eq!(restored.fake.exchange().options.orders[0]["status"], "canceled");
}

#[tokio::test]
async fn a_condor_that_a_restored_database_does_not_know_is_shown_as_ours_and_alerted_once() {
    let body = late_entry(&OptionsRig::new().await).await;
    let restored = OptionsRig::new().await;
    let by_hand = "SIM250417C00900000";
    restored.fake.exchange().options.fills_at_mid = true;
    restored.fake.exchange().options.positions.insert(by_hand.into(), 3);
    assert!(restored.fake.exchange().receive_late(&body));
    let (before, _) = restored.store.audit_head().await.unwrap();
    for _ in 0..2 {
        assert_eq!(restored.desk().reconcile().await.unwrap(), [(by_hand.parse().unwrap(), 3)].into());
        assert_eq!(restored.desk().strays().await.unwrap().held.len(), 4);
    }
    assert_eq!(restored.store.audit_head().await.unwrap().0, before + 1);

    restored.fake.exchange().options.positions.clear();
    restored.desk().reconcile().await.unwrap();
    assert!(restored.desk().strays().await.unwrap().notes().is_empty());
}
