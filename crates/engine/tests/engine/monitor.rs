//! The condor monitor, standing exit rules, settlement and re-pricing.

use jiff::{SignedDuration, Timestamp};
use lastword_gate::{
    options::{PerShare, Right, RollIntent},
    proposal::{Approver, Autonomy, RefusalCode},
};
use lastword_options::{Position, PositionStatus::*};
use lastword_store::Trailed;

use crate::condor_harness::*;

async fn told(condors: &Condors, position: &Position) -> Vec<Trailed> {
    condors.desk.trail(position.id.as_str()).await.unwrap().0.into_iter().map(|entry| entry.what).collect()
}

fn settles(position: &Position, right: Right) -> Timestamp {
    position.held.condor.root.settles_at(position.held.condor.side(right).unwrap().expiry)
}

#[tokio::test]
async fn each_alert_is_raised_once_and_closes_nothing_by_default() {
    let condors = Condors::new().await;
    let position = condors.open(1).await;
    condors.move_spot(position.held.condor.call.unwrap().short + "0.5".parse().unwrap());
    for _ in 0..2 {
        condors.monitor_at(settles(&position, Right::Put) - SignedDuration::from_hours(21 * 24)).await;
    }
    let alerts: Vec<_> =
        told(&condors, &position).await.into_iter().filter(|what| matches!(what, Trailed::Alerted { .. })).collect();
    assert_eq!(alerts.len(), 3, "{alerts:?}");
    assert!(["21 days", "through the short call", "dividend"].iter().all(|text| format!("{alerts:?}").contains(text)));
    assert_eq!(condors.position(&position.id).await.status, Open);
}

#[tokio::test]
async fn a_condor_that_delivers_shares_is_closed_at_the_last_call_whatever_the_halt_or_autonomy() {
    let condors = Condors::new().await;
    let position = condors.open(2).await;
    condors
        .store
        .change_account(&condors.account.id, |account| account.settings.autonomy = Autonomy::Approval)
        .await
        .unwrap();
    crate::harness::halt(&condors.store, &condors.account.id, Some("news")).await;
    for (minutes_left, status) in [(91, Open), (90, Closed)] {
        condors.monitor_at(settles(&position, Right::Put) - SignedDuration::from_mins(minutes_left)).await;
        assert_eq!(condors.position(&position.id).await.status, status);
    }
    assert!(told(&condors, &position).await.contains(&Trailed::Confirmed { approver: Approver::StandingRule }));
}

#[tokio::test]
async fn each_standing_rule_closes_only_once_its_owner_has_set_it() {
    type Provoke = fn(&Condors, &Position);
    let cases: [(&str, &str, Provoke); 4] = [
        ("exit_at_dte", "45", |_, _| {}),
        ("exit_when_tested", "on", |condors, held| condors.move_spot(held.held.condor.put.unwrap().short)),
        ("exit_at_loss_multiple", "1", |condors, held| {
            condors.requote(&held.held.condor.vertical(Right::Put).unwrap().contracts()[0], "5.80", "5.82")
        }),
        ("exit_at_profit_percent", "50", |condors, held| {
            for (contract, price) in Right::BOTH
                .iter()
                .flat_map(|right| held.held.condor.vertical(*right).unwrap().contracts())
                .zip(["0.03", "0.02"].repeat(2))
            {
                condors.requote(&contract, price, price);
            }
        }),
    ];
    for (rule, value, provoke) in cases {
        let condors = Condors::new().await;
        let position = condors.open(1).await;
        provoke(&condors, &position);
        condors.desk.monitor().await.unwrap();
        assert_eq!(condors.position(&position.id).await.status, Open, "{rule}");
        condors.set(rule, value).await;
        condors.desk.monitor().await.unwrap();
        assert_eq!(condors.position(&position.id).await.status, Closed, "{rule}");
    }
}

#[tokio::test]
async fn expiry_settles_at_what_the_spread_is_worth() {
    for (past_the_short, owed) in [("-5", "0"), ("1", "200"), ("50", "600")] {
        let condors = Condors::new().await;
        condors.set("exit_before_delivery", "off").await;
        let position = condors.open(2).await;
        assert_eq!(position.held.condor.vertical(Right::Put).unwrap().width(), "3".parse().unwrap());
        condors.move_spot(position.held.condor.put.unwrap().short - past_the_short.parse::<PerShare>().unwrap());
        condors.settle(&position, Right::Put).await;
        let settled = condors.position(&position.id).await;
        assert_eq!(
            (settled.status, settled.result()),
            (Closed, Some(position.held.cash - position.fees - owed.parse().unwrap()))
        );
    }
}

#[tokio::test]
async fn sides_that_expire_apart_settle_apart() {
    let condors = Condors::new().await;
    condors.set("exit_before_delivery", "off").await;
    let opened = condors.open(1).await;
    let expiry = Some(opened.held.condor.call.unwrap().expiry + jiff::Span::new().weeks(1));
    condors
        .roll(lastword_engine::options::RollRequest {
            expiry,
            ..roll(&opened.id, RollIntent::SpreadRoll, Some(Right::Call))
        })
        .await
        .unwrap();
    let rolled = condors.position(&opened.id).await;
    for (right, status) in [(Right::Put, Open), (Right::Call, Closed)] {
        condors.settle(&rolled, right).await;
        assert_eq!(condors.position(&opened.id).await.status, status);
    }
    assert_eq!(condors.position(&opened.id).await.result(), Some(rolled.held.cash - rolled.fees));
}

#[tokio::test]
async fn a_proposal_is_repriced_into_one_successor_and_only_that_can_be_confirmed() {
    for (waited, code) in [(0, RefusalCode::ProposalCancelled), (61, RefusalCode::ProposalExpired)] {
        let condors = Condors::new().await;
        let (best, old) = (condors.best().await, condors.propose(1).await);
        condors.wait(waited).await;
        condors.requote(&best.condor().vertical(Right::Put).unwrap().contracts()[0], "4.50", "4.52");
        let new = condors.desk.reprice(&old).await.unwrap().standing.id;
        assert_eq!(condors.desk.reprice(&old).await.unwrap().standing.id, new);
        assert_eq!(condors.confirm(&old).await.unwrap_err().code, code);
        assert!(condors.confirm(&new).await.unwrap().limit() > best.net_credit);
        assert_eq!(condors.desk.reprice(&new).await.unwrap_err().code, RefusalCode::ProposalAlreadyConsumed);
    }
}
