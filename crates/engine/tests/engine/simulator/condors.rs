//! One account's condors, which two processes open, roll and close with no lease between them.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    sync::Arc,
};

use jiff::ToSpan;
use lastword_engine::options::{EntryRequest, OptionsDesk, PROPOSAL_TTL, RollRequest};
use lastword_gate::{
    account::Limits,
    options::{Right, RollIntent},
    proposal::{Approver, ProposalStatus, Refusal},
};
use lastword_options::PositionStatus;
use lastword_store::Account;

use super::{
    Cast, Storm,
    nodes::{Shared, Task},
    options_broker::Brokerage,
};
use crate::{
    condor_harness::{entry, roll},
    harness::halt,
};

const STEPS: usize = 150;
const QTY: u32 = 3;

pub async fn run(storm: &Arc<Storm>, cast: &Cast) {
    let (mut shared, broker) = (Shared::new(storm, cast).await, Arc::new(Brokerage::new(storm, &cast.chain)));
    let (account, store) = (Account::paper("main".parse().unwrap(), Limits::default()), shared.store.clone());
    store.add_account(&account).await.unwrap();
    storm.clock.set(cast.chain.as_of);
    storm.set_fault_percent(*storm.pick(&[0, 5, 15, 30]));
    let start = || {
        (
            Rc::new(OptionsDesk::new(store.clone(), &account, broker.clone(), storm.clock.clone(), PROPOSAL_TTL)),
            Task::None,
        )
    };
    let mut nodes = [start(), start()];
    for _ in 0..STEPS {
        storm.count("step");
        storm.tick();
        let (node, roll) = (&mut nodes[storm.roll(0..2) as usize], storm.roll(0..100));
        if roll < 68 && node.1.is_none() {
            let (desk, storm, request) = (node.0.clone(), storm.clone(), entry(&cast.condor, QTY.into()));
            node.1 = Some(Box::pin(async move { drop(act(&desk, &storm, request).await) }));
        }
        match roll {
            0..65 => {
                for _ in 0..storm.roll(1..4) {
                    shared.turn(&mut node.1).await;
                    storm.tick();
                }
            }
            65..68 => shared.turn_with_failing_writes(&mut node.1).await,
            68..80 => broker.fill(),
            80..95 => storm.pass_ms(storm.roll(1..5_000)),
            95..97 => {
                storm.count("long pause");
                storm.pass_ms(*storm.pick(&[31_000, 50_000, 130_000]));
            }
            97 => halt(&store, &account.id, storm.chance(30).then_some("news")).await,
            _ => {}
        }
        if matches!(roll, 65 | 98..) {
            storm.count("crash");
            *node = start();
        }
        check(&mut shared, &broker, &account).await;
    }

    storm.note("the faults stop");
    storm.set_fault_percent(0);
    for (_, task) in &mut nodes {
        shared.finish(task).await;
    }
    for _ in 0..12 {
        let desk = nodes[0].0.clone();
        storm.pass_ms(70_000);
        shared
            .finish(&mut Some(Box::pin(
                async move { desk.try_work().await.and(desk.reconcile().await).map(drop).unwrap() },
            )))
            .await;
        if storm.chance(50) && broker.tickets().iter().any(|placed| placed.is_working) {
            broker.fill();
        }
        check(&mut shared, &broker, &account).await;
    }
    let (mut tx, mut ours) = (store.begin().await.unwrap(), BTreeMap::new());
    assert!(
        tx.spread_orders(&account.id, 0).await.unwrap().is_empty()
            && broker.tickets().iter().all(|placed| !placed.is_working),
        "an order never ends"
    );
    for position in tx.positions(&account.id, 0).await.unwrap() {
        assert_eq!(position.status, PositionStatus::Open, "{position:#?}");
        for leg in position.held.condor.opening_legs(None) {
            *ours.entry(leg.symbol).or_default() +=
                i64::from(position.held.qty) * if leg.action.is_buy() { 1 } else { -1 };
        }
    }
    ours.retain(|_, qty| *qty != 0);
    assert_eq!(ours, broker.held(), "our positions are not the broker's");
    drop(tx);
    shared.close().await;
}

/// What an agent or a worker might do next.
async fn act(desk: &OptionsDesk, storm: &Storm, entry: EntryRequest) -> Result<(), Refusal> {
    let (pending, held) = (desk.proposals(Some(ProposalStatus::Pending), 1).await?, desk.idle_positions().await?);
    let is_busy = desk.orders().await?.iter().any(|order| order.is_live());
    match (pending.first(), held.first(), storm.roll(0..10)) {
        (Some(proposal), _, 0..8) => desk.confirm(&proposal.standing.id, Approver::Agent).await.map(drop),
        (_, _, 0..9) if is_busy => desk.try_work().await,
        (_, None, _) => desk.propose_entry(entry).await.map(drop),
        (_, Some(position), 0..4) => desk.propose_exit(&position.id, None).await.map(drop),
        (_, Some(position), _) => {
            let (intent, side) =
                *storm.pick(&[(RollIntent::FullRoll, None), (RollIntent::SpreadRoll, Some(Right::Put))]);
            desk.propose_roll(RollRequest {
                expiry: Some(position.held.condor.put.expiry + 1.week()),
                ..roll(&position.id, intent, side)
            })
            .await
            .map(drop)
        }
    }
}

/// Invariants 4 and 5.
async fn check(shared: &mut Shared, broker: &Brokerage, account: &Account) {
    if shared.new_records().await.is_empty() && broker.tickets().is_empty() {
        return;
    }
    let orders = shared.store.begin().await.unwrap().spread_orders(&account.id, 100).await.unwrap();
    let (held, tickets) = (broker.held(), broker.tickets());
    assert_eq!(
        BTreeSet::from_iter(tickets.iter().map(|placed| &placed.terms.client_id)).len(),
        tickets.len(),
        "a ticket was sent twice"
    );
    let mut stored = 0;
    for order in orders {
        let its_own = || tickets.iter().filter(|placed| placed.terms.client_id.starts_with(order.id.as_str()));
        let at_stake: u32 =
            its_own().map(|placed| if placed.is_working { placed.terms.qty } else { placed.filled }).sum();
        assert!(at_stake <= order.qty && order.qty <= QTY, "an order was doubled");
        stored += its_own().count();
    }
    assert_eq!(stored, tickets.len(), "an order was not stored first");
    for right in Right::BOTH {
        assert_eq!(
            held.iter().filter(|(contract, _)| contract.right == right).map(|(_, qty)| qty).sum::<i64>(),
            0,
            "a short has no wing"
        );
    }
}
