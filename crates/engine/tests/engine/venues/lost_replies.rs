//! A whole trade, with one of its requests or replies lost.

use futures::{StreamExt, stream};
use lastword_fakes::{Fault, Request};
use lastword_gate::names::{Side, Venue};

use super::rig::*;

/// The entry fills in part and its attached stop is lost, so that every kind of write is needed.
async fn whole_trade(rig: &Rig) {
    rig.exchange().quirks =
        lastword_fakes::Quirks { loses_attached_stop: true, forgets_finished_ids: true, ..Default::default() };
    let settle = async |is_done: &dyn Fn() -> bool| {
        for _ in 0..3 {
            if !is_done() {
                rig.reconcile().await;
                rig.pass(120);
            }
        }
    };
    let entered = rig.enter().await;
    if rig.exchange().orders.is_empty() {
        assert!(!entered.contains("order_placed"));
        settle(&|| false).await;
        assert!(rig.exchange().orders.is_empty(), "an entry was sent again: {}", rig.story());
        return rig.assert_flat().await;
    }
    rig.fill_one();
    settle(&|| {
        rig.story().contains("StopConfirmed") && rig.exchange().orders[0].status == lastword_fakes::Status::Cancelled
    })
    .await;
    rig.assert_protected_at(rig.order().bracket.stop_loss);

    let has_moved = || rig.exchange().live_stops().iter().any(|(stop, _)| *stop == rig.tighter_stop().get());
    for _ in 0..2 {
        if !has_moved() {
            rig.tighten().await;
        }
    }
    rig.assert_protected_at(rig.tighter_stop());

    rig.close().await;
    settle(&|| rig.story().contains("Closed")).await;
    rig.assert_flat().await;
    let filled: Vec<_> = rig.exchange().orders.iter().map(|order| order.filled).collect();
    assert_eq!(filled, [rig.signed(1), rig.signed(-1)], "one entry and one close: {}", rig.story());
}

/// The fault for `run` requests in a row, from the one numbered `first`.
pub fn striking(first: usize, run: usize, fault: Fault) -> impl FnMut(&Request) -> Option<Fault> + Send {
    let mut numbers = 0..;
    move |_| numbers.next().is_some_and(|number| (first..first + run).contains(&number)).then(|| fault.clone())
}

/// Each write loses its reply, its request, or its reply and the three tries of the read after it, or gets an HTML page.
pub fn faults_for(clean: &[Request]) -> Vec<impl FnMut(&Request) -> Option<Fault> + Send + use<>> {
    let writes = clean.iter().enumerate().filter(|(_, request)| request.is_write()).map(|(number, _)| number);
    let ways = [
        (1, Fault::DropReply),
        (1, Fault::DropRequest),
        (4, Fault::DropReply),
        (1, Fault::Reply(502, "<html>Bad Gateway</html>".into())),
    ];
    writes.flat_map(|number| ways.clone().map(|(run, fault)| striking(number, run, fault))).collect()
}

async fn survives_every_loss(venue: Venue) {
    let clean = Rig::new(venue, Side::Long).await;
    whole_trade(&clean).await;
    let faults = faults_for(&clean.fake.requests());
    assert!(faults.len() >= 5 * 4, "entry, cancel, stop, amendment and close");
    let with_fault = async |fault| {
        let rig = Rig::new(venue, Side::Long).await;
        rig.fake.inject(fault);
        whole_trade(&rig).await;
    };
    stream::iter(faults).for_each_concurrent(12, with_fault).await;
}

#[tokio::test]
async fn bybit_ends_with_one_order_and_a_protected_position() {
    survives_every_loss(Venue::Bybit).await;
}

#[tokio::test]
async fn okx_ends_with_one_order_and_a_protected_position() {
    survives_every_loss(Venue::Okx).await;
}

#[tokio::test]
async fn alpaca_ends_with_one_order_and_a_protected_position() {
    survives_every_loss(Venue::Alpaca).await;
}

fn is_look_up(request: &Request) -> bool {
    ["orderLinkId", "clOrdId", "client_order_id"].iter().any(|id| request.query.contains(id))
}

#[tokio::test]
async fn a_fill_gets_its_stop_even_while_its_entry_cannot_be_looked_up() {
    at_each(&[Venue::Bybit, Venue::Okx], async |rig| {
        rig.exchange().quirks.loses_attached_stop = true;
        rig.enter().await;
        rig.fill_one();
        rig.fake.inject(|request| is_look_up(request).then_some(Fault::DropReply));
        rig.reconcile().await;
        rig.assert_protected_at(rig.order().bracket.stop_loss);
        assert_eq!(rig.exchange().orders[0].status, lastword_fakes::Status::Cancelled);
        rig.fake.recover();
        rig.expect(rig.reconcile().await, "filled, stop_confirmed, alert_ended");
    })
    .await;
}

#[tokio::test]
async fn a_lost_close_that_cannot_be_looked_up_puts_the_stop_back_and_alerts() {
    let rig = Rig::new(Venue::Alpaca, Side::Long).await;
    let stop = rig.open().await.bracket.stop_loss;
    rig.fake.inject(|request| (is_look_up(request) || request.body.contains("market")).then_some(Fault::DropRequest));
    rig.expect(rig.close().await, "stop_confirmed");
    rig.assert_protected_at(stop);
    rig.pass(20);
    rig.expect(rig.reconcile().await, "stop_confirmed, alert");
    rig.assert_protected_at(stop);
}
