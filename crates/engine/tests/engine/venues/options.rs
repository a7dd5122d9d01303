//! The options desk on the Alpaca adapter.

use std::sync::Arc;

use futures::{StreamExt, stream};
use jiff::SignedDuration;
use lastword_engine::{
    clock::{Clock, ManualClock},
    options::{OptionsDesk, PROPOSAL_TTL, last_pnl, needs_attention},
    readings::CondorMark,
};
use lastword_fakes::{Fake, Fault};
use lastword_gate::{
    account::Limits,
    ids::{PositionId, ProposalId},
    names::Venue,
    options::{Contract, Right, RollIntent, SpreadOrder, SpreadStatus},
    proposal::{Approver, Refusal, RefusalCode},
};
use lastword_options::{Candidate, Position, PositionStatus};
use lastword_store::{Account, Store};
use lastword_venues::simulated;
use rust_decimal::Decimal;
use serde_json::{Value, json};

use super::{
    lost_replies::faults_for,
    rig::{adapter, fake, new_store},
};
use crate::condor_harness::{entry, request, roll, ticker};

/// Every step runs as a new process would.
pub struct OptionsRig {
    pub fake: Fake,
    is_live: bool,
    pub store: Store,
    pub account: Account,
    pub clock: Arc<ManualClock>,
    _folder: tempfile::TempDir,
}

impl OptionsRig {
    pub async fn new() -> OptionsRig {
        let (fake, clock, account) = (
            fake(Venue::Alpaca),
            Arc::new(ManualClock::default()),
            Account::paper("a".parse().unwrap(), Limits::default()),
        );
        clock.set("2025-04-01T15:00:00Z".parse().unwrap());
        let ((store, _folder), chain) = (new_store(&account).await, simulated::chain(&ticker(), clock.now()).unwrap());
        let mut exchange = fake.exchange();

        exchange.price = chain.spot.to_decimal();
        for (expiry, right) in chain.expiries().iter().flat_map(|expiry| Right::BOTH.map(|right| (expiry, right))) {
            for listed in
                expiry.side(right).iter().filter(|listed| (listed.strike.to_decimal() % Decimal::from(5)).is_zero())
            {
                let contract =
                    Contract { root: expiry.root.clone(), expiry: expiry.date, right, strike: listed.strike };
                exchange
                    .options
                    .quotes
                    .insert(contract.to_string(), (listed.quote.bid.to_decimal(), listed.quote.ask.to_decimal()));
            }
        }
        drop(exchange);
        OptionsRig { fake, is_live: false, store, account, clock, _folder }
    }

    pub fn desk(&self) -> OptionsDesk {
        // The fake's clock runs on, and on a slow machine its quotes would be from the future.
        self.fake.exchange().set_time(self.clock.now());

        let broker = adapter(Venue::Alpaca, &self.fake, self.is_live).options.unwrap();
        OptionsDesk::new(self.store.clone(), &self.account, broker, self.clock.clone(), PROPOSAL_TTL)
    }

    pub async fn wait(&self, seconds: i64) {
        self.clock.set(self.clock.now() + SignedDuration::from_secs(seconds));

        self.desk().work().await;
    }

    /// Confirms, and lets time pass until nothing is in flight.
    pub async fn carry_out(&self, proposal: &ProposalId) -> Result<SpreadOrder, Refusal> {
        let id = self.desk().confirm(proposal, Approver::Agent).await?.id;
        for _ in 0..12 {
            let (desk, mut tx) = (self.desk(), self.store.begin().await?);
            let is_rolling =
                tx.positions(&self.account.id, 0).await?.iter().any(|position| position.reopening.is_some());
            drop(tx);
            if !is_rolling && !desk.orders().await?.iter().any(SpreadOrder::is_live) {
                return desk.order(&id).await;
            }
            self.wait(60).await;
        }
        panic!("order {id} never ended")
    }

    pub async fn best(&self) -> Result<Candidate, Refusal> {
        Ok(self.desk().find(&request(), None).await?.results.remove(0))
    }

    pub async fn open(&self) -> Result<SpreadOrder, Refusal> {
        self.carry_out(&self.desk().propose_entry(entry(&self.best().await?, 2)).await?.standing.id).await
    }

    pub async fn roll(&self, id: &PositionId, intent: RollIntent) -> Result<SpreadOrder, Refusal> {
        let side = (intent == RollIntent::SpreadRoll).then_some(Right::Call);
        self.carry_out(&self.desk().propose_roll(roll(id, intent, side)).await?.standing.id).await
    }

    pub async fn exit(&self, id: &PositionId) -> Result<SpreadOrder, Refusal> {
        self.carry_out(&self.desk().propose_exit(id, Default::default()).await?.standing.id).await
    }

    pub async fn position(&self, id: &PositionId) -> Position {
        self.store.begin().await.unwrap().position(&self.account.id, id).await.unwrap().unwrap()
    }

    pub fn sent(&self) -> Vec<Value> {
        self.fake.requests().iter().filter(|request| request.method == "POST").map(|request| request.json()).collect()
    }

    /// The broker holds our condors, leg for leg, and nothing else.
    pub async fn assert_books_agree(&self) {
        let positions = self.store.begin().await.unwrap().positions(&self.account.id, 0).await.unwrap();
        let legs = positions.iter().flat_map(|position| {
            let signed = |leg: lastword_gate::options::OptionLeg| {
                (leg.symbol.to_string(), i64::from(position.held.qty) * if leg.action.is_buy() { 1 } else { -1 })
            };
            position.held.condor.opening_legs(None).into_iter().map(signed)
        });
        assert!(positions.len() <= 1);
        assert_eq!(self.fake.exchange().options.positions, legs.collect());
    }
}

fn price(order: &Value, name: &str) -> Decimal {
    order[name].as_str().unwrap().parse().unwrap()
}

#[tokio::test]
async fn a_credit_is_sent_negative_and_walked_by_cancelling_and_a_debit_is_sent_positive() {
    let rig = OptionsRig::new().await;
    let (best, id) = (rig.best().await.unwrap(), rig.open().await.unwrap().position);
    let walk = rig.sent();
    assert!(walk.len() > 1 && walk.is_sorted_by(|a, b| price(a, "limit_price") < price(b, "limit_price")));
    assert!(walk.iter().all(|order| order["order_class"] == "mleg" && order["legs"].as_array().unwrap().len() == 4));
    assert_eq!(price(walk.last().unwrap(), "limit_price"), -best.net_credit.to_decimal());
    assert_eq!(rig.position(&id).await.cumulative_credit(), best.net_credit);
    assert!(rig.desk().reconcile().await.unwrap().is_empty() && rig.position(&id).await.status == PositionStatus::Open);
    assert!(
        adapter(Venue::Alpaca, &rig.fake, false).broker.holdings().await.unwrap().is_empty(),
        "stocks never see a leg"
    );

    assert_eq!(rig.exit(&id).await.unwrap().status, SpreadStatus::Filled);
    assert!(price(rig.sent().last().unwrap(), "limit_price") > best.net_credit.to_decimal());
    assert!(rig.fake.requests().iter().all(|request| request.method != "PATCH"));
    rig.assert_books_agree().await;
}

#[tokio::test]
async fn a_fill_that_beats_its_cancel_is_booked_at_its_own_price_and_ends_the_walk() {
    let rig = OptionsRig::new().await;
    rig.fake.exchange().options.fills_beat_cancels = true;
    let position = rig.position(&rig.open().await.unwrap().position).await;
    assert_eq!(
        (rig.sent().len(), position.cumulative_credit().to_decimal()),
        (1, -price(&rig.sent()[0], "limit_price"))
    );
    rig.assert_books_agree().await;
}

/// What is refused or never arrives is asked for once more, as its proposer would.
async fn whole_condor(rig: &OptionsRig) {
    let is_filled =
        |order: &Result<SpreadOrder, Refusal>| order.as_ref().is_ok_and(|order| order.status == SpreadStatus::Filled);
    rig.fake.exchange().options.fills_beat_cancels = true;
    let first = rig.open().await;
    let id = if is_filled(&first) { first } else { rig.open().await }.unwrap().position;
    rig.assert_books_agree().await;
    for intent in [RollIntent::SpreadRoll, RollIntent::FullRoll] {
        assert!(is_filled(&rig.roll(&id, intent).await) || is_filled(&rig.roll(&id, intent).await));
        rig.assert_books_agree().await;
    }
    let has_reopened = rig.position(&id).await.status == PositionStatus::Open;
    assert!(!has_reopened || is_filled(&rig.exit(&id).await) || is_filled(&rig.exit(&id).await));
    let exchange = rig.fake.exchange();
    let fills = exchange.options.orders.iter().filter(|order| order["status"] == "filled").count();
    assert_eq!((fills, exchange.options.positions.len()), (if has_reopened { 5 } else { 3 }, 0));
    assert!(exchange.options.orders.iter().all(|order| order["status"] != "new"));
}

#[tokio::test]
async fn with_any_reply_lost_each_entry_roll_and_exit_fills_once() {
    let clean = OptionsRig::new().await;
    whole_condor(&clean).await;
    let faults = faults_for(&clean.fake.requests());
    assert!(faults.len() >= 5 * 4);
    let with_fault = async |fault| {
        let rig = OptionsRig::new().await;
        rig.fake.inject(fault);
        whole_condor(&rig).await;
    };
    stream::iter(faults).for_each_concurrent(12, with_fault).await;
}

#[tokio::test]
async fn an_order_is_not_written_off_for_one_empty_answer_after_an_outage() {
    let rig = OptionsRig::new().await;
    let proposal = rig.desk().propose_entry(entry(&rig.best().await.unwrap(), 1)).await.unwrap().standing.id;
    let id = rig.desk().confirm(&proposal, Approver::Agent).await.unwrap().id;
    rig.fake.inject_at("by_client_order_id", Fault::Reply(404, json!({"code": 40410000}).to_string()));
    rig.wait(600).await;
    assert!(rig.desk().order(&id).await.unwrap().is_live());
}

/// The short put's OCC symbol, and then its wing's.
fn put_symbols(position: &Position) -> [String; 2] {
    position.held.condor.vertical(Right::Put).unwrap().contracts().map(|contract| contract.to_string())
}

#[tokio::test]
async fn a_leg_that_the_broker_closed_or_assigned_breaks_the_position_and_what_is_left_can_be_closed() {
    let rig = OptionsRig::new().await;
    rig.fake.exchange().options.fills_beat_cancels = true;
    let id = rig.open().await.unwrap().position;
    let [short_put, _] = put_symbols(&rig.position(&id).await);
    let foreign = "SIM250417C00900000";
    rig.fake.exchange().options.positions.remove(&short_put);
    rig.fake.exchange().options.positions.insert(foreign.into(), -3);
    let not_ours = rig.desk().reconcile().await.unwrap();
    assert_eq!(not_ours, [(foreign.parse().unwrap(), -3)].into());
    let position = rig.position(&id).await;
    assert!(position.status == PositionStatus::Broken && position.note.unwrap().contains(&short_put));

    rig.fake
        .exchange()
        .options
        .activities
        .push(json!({"id": "1", "activity_type": "OPASN", "symbol": short_put, "status": "executed"}));
    rig.desk().reconcile().await.unwrap();
    assert!(rig.position(&id).await.note.unwrap().contains("was assigned, so check for shares"));
    assert!(rig.roll(&id, RollIntent::FullRoll).await.is_err());
    // No shares are held, so the wing follows the call spread.
    for legs in [2, 1] {
        assert_eq!(rig.exit(&id).await.unwrap().legs.len(), legs);
    }
    assert_eq!(rig.fake.exchange().options.positions, [(foreign.into(), -3)].into());
    let (closed, mut tx) = (rig.position(&id).await, rig.store.begin().await.unwrap());
    assert_eq!(
        (closed.result(), tx.realised_on_condors(&rig.account.id).await.unwrap()),
        (None, -closed.held.max_loss() - closed.fees)
    );
}

#[tokio::test]
async fn a_leg_lost_since_the_last_mark_shows_at_once_and_voids_the_marked_result() {
    let rig = OptionsRig::new().await;
    rig.fake.exchange().options.fills_beat_cancels = true;
    let id = rig.open().await.unwrap().position;
    rig.desk().monitor().await.unwrap();
    let (whole, mark) = (rig.position(&id).await, rig.store.reading::<CondorMark>(id.as_str()).await.unwrap());
    assert!(last_pnl(&whole, mark.as_ref()).is_some());

    let [short_put, _] = put_symbols(&whole);
    rig.fake.exchange().options.positions.remove(&short_put);
    rig.desk().reconcile().await.unwrap();
    let broken = rig.position(&id).await;
    assert_eq!(last_pnl(&broken, mark.as_ref()), None);
    assert!(needs_attention(&broken, mark.as_ref())[0].contains(&short_put));
}

#[tokio::test]
async fn a_last_leg_is_closed_by_a_plain_order_at_a_positive_price() {
    let rig = OptionsRig::new().await;
    rig.fake.exchange().options.fills_beat_cancels = true;
    let id = rig.open().await.unwrap().position;
    let [_, long_put] = put_symbols(&rig.position(&id).await);
    rig.fake.exchange().options.positions.retain(|symbol, _| *symbol == long_put);
    rig.desk().reconcile().await.unwrap();
    let (order, sent) = (rig.exit(&id).await.unwrap(), rig.sent().pop().unwrap());
    assert!(sent["symbol"] == long_put && sent["side"] == "sell" && sent["legs"].is_null());
    assert_eq!(order.executions().next().unwrap().net_credit.to_decimal(), price(&sent, "limit_price"));
}

#[tokio::test]
async fn a_live_account_is_never_priced_from_the_indicative_feed() {
    let mut rig = OptionsRig::new().await;
    let best = rig.best().await.unwrap();
    rig.is_live = true;
    rig.fake.exchange().quirks.lacks_opra = true;
    let before = rig.fake.requests().len();
    let refusal = rig.desk().propose_entry(entry(&best, 1)).await.unwrap_err();
    assert!(refusal.code == RefusalCode::Unavailable && refusal.cause.contains("OPRA"), "{refusal:?}");
    assert!(rig.fake.requests()[before..].iter().all(|request| request.param("feed") != "indicative"));
}
