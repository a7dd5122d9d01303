//! Approval accounts on the perpetuals desk.

use lastword_engine::{clock::ManualClock, perps::Agents, proposals};
use lastword_gate::{
    ids::ProposalId,
    names::Mode::Deterministic,
    order::EntryOrder,
    proposal::{Approver, Autonomy, RefusalCode},
};
use lastword_perps::Happened;

use crate::harness::{Baseline::ClearsFloor, *};

async fn proposed() -> (Harness, ProposalId, EntryOrder) {
    let mut harness = Harness::new(ClearsFloor, Agents::default(), &[any_rr(); 2]).await;
    harness
        .store
        .change_account(&"a0".parse().unwrap(), |account| account.settings.autonomy = Autonomy::Approval)
        .await
        .unwrap();
    let events = harness.step(Deterministic).await;
    assert_eq!(account_events(&events), ["a0 proposed", "a1 risk_approved", "a1 order_placed"]);
    assert_eq!(harness.brokers[0].sends(), 0);
    let found = events.into_iter().find_map(|event| match event.what {
        Happened::Proposed { proposal, order } => Some((proposal, order)),
        _ => None,
    });
    let (id, order) = found.unwrap();
    (harness, id, order)
}

async fn refusal(harness: &Harness, account: usize, id: &ProposalId) -> RefusalCode {
    harness.desk.traders[account].approve(id, Approver::Owner).await.unwrap_err().code
}

#[tokio::test]
async fn an_entry_waits_for_its_owner_across_a_restart_and_is_ordered_once() {
    let (mut harness, id, order) = proposed().await;
    let last = harness.context.terms.last_price;
    for _ in 0..5 {
        harness.step_to(last, last).await;
    }
    harness.restart().await;
    assert_eq!(refusal(&harness, 1, &id).await, RefusalCode::ProposalNotFound);
    let by_an_agent = harness.desk.traders[0].approve(&id, Approver::Agent).await;
    assert_eq!(by_an_agent.unwrap_err().code, RefusalCode::ApprovalRequired);
    assert_eq!(orders(&harness.desk.traders[0].approve(&id, Approver::Owner).await.unwrap()), [order]);
    assert_eq!(refusal(&harness, 0, &id).await, RefusalCode::ProposalAlreadyConsumed);
    assert_eq!(harness.brokers[0].sends(), 1);
}

#[tokio::test]
async fn risk_is_checked_again_at_approval_and_the_size_never_grows() {
    let (harness, id, order) = proposed().await;
    let account = order.account.clone();
    halt(&harness.store, &account, Some("news")).await;
    assert_eq!(refusal(&harness, 0, &id).await, RefusalCode::Halted);
    halt(&harness.store, &account, None).await;
    harness
        .store
        .change_account(&account, |account| account.settings.limits.risk_percent = "1".parse().unwrap())
        .await
        .unwrap();
    assert_eq!(orders(&harness.desk.traders[0].approve(&id, Approver::Owner).await.unwrap())[0].qty, order.qty);
}

#[tokio::test]
async fn a_proposal_ends_when_its_entry_would_have() {
    for (ending, code) in [
        ("target", RefusalCode::ProposalCancelled),
        ("stop", RefusalCode::ProposalCancelled),
        ("time", RefusalCode::ProposalExpired),
    ] {
        let (mut harness, id, order) = proposed().await;
        harness.restart().await;
        let last = harness.context.terms.last_price;
        let (candles, reach) = match ending {
            "target" => (1, order.bracket.take_profit),
            "stop" => (1, order.bracket.stop_loss),
            _ => (24, last),
        };
        for _ in 0..candles {
            harness.step_to(last, reach).await;
        }
        assert_eq!(
            (refusal(&harness, 0, &id).await, harness.count("proposals WHERE status = 'pending'").await),
            (code, 0),
            "{ending}"
        );
    }
}

#[tokio::test]
async fn the_owner_can_say_no() {
    let (harness, id, order) = proposed().await;
    proposals::cancel(&harness.store, &order.account, &id, &ManualClock::default()).await.unwrap();
    assert_eq!(refusal(&harness, 0, &id).await, RefusalCode::ProposalCancelled);
}
