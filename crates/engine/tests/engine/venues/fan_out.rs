//! One setup, offered to several accounts at one venue.

use lastword_fakes::{COIN, Fault, KEY};
use lastword_gate::names::Venue;
use lastword_perps::{Event, Happened};

use super::{crowd::Crowd, rig::REAL};
use crate::harness::halt;

fn placed_on(events: &[Event]) -> Vec<&str> {
    let placed = events.iter().filter(|event| matches!(event.what, Happened::OrderPlaced { .. }));
    placed.filter_map(|event| Some(event.account.as_ref()?.as_str())).collect()
}

#[tokio::test]
async fn one_account_under_two_names_gets_one_order() {
    for (venue, second_key) in REAL.into_iter().flat_map(|venue| [(venue, KEY), (venue, "second")]) {
        let mut crowd = Crowd::at(venue).await;
        crowd.site.fake.add_key("second", KEY);
        crowd.add("a", KEY).await;
        crowd.add("b", second_key).await;
        crowd.next_candle().await;
        crowd.desk.finish().await;
        assert_eq!(crowd.site.fake.exchange().orders.len(), 1, "{venue} {second_key}");
    }
}

#[tokio::test]
async fn a_name_keeps_its_venue_account_until_it_is_halted_with_nothing_live() {
    for has_an_order in [false, true] {
        let mut crowd = Crowd::at(Venue::Bybit).await;
        crowd.add("old", KEY).await;
        if has_an_order {
            crowd.next_candle().await;
            crowd.desk.finish().await;
        }
        crowd.add("new", KEY).await;
        let identities = crowd.site.adapter(KEY).broker.identities().await.unwrap();
        let rival_of = async |name: &str| {
            let mut locked = crowd.store.lock_account(&name.parse().unwrap()).await.unwrap();
            let rival = locked.claim_venue_account(&identities).await.unwrap();
            locked.tx.commit().await.unwrap();
            rival.map(|name| name.to_string())
        };
        assert_eq!([rival_of("old").await, rival_of("new").await], [None, Some("old".into())]);
        halt(&crowd.store, &"old".parse().unwrap(), Some("retired")).await;
        assert_eq!(rival_of("new").await, has_an_order.then(|| "old".into()));
    }
}

#[tokio::test]
async fn the_first_order_does_not_wait_for_the_other_accounts_reads_and_public_data_is_shared() {
    let mut crowd = Crowd::at(Venue::Bybit).await;
    crowd.add_many(200).await;
    crowd.site.fake.enforce_limits();
    crowd.next_candle().await;
    crowd.desk.finish().await;

    let requests = crowd.site.fake.requests();
    let at = |path: &str| Vec::from_iter((0..requests.len()).filter(|index| requests[*index].path.ends_with(path)));
    let orders = at("order/create");
    assert_eq!((orders.len(), crowd.site.fake.breaches()), (200, 0));
    assert!(orders[0] < at("wallet-balance")[100], "the first order was request {}", orders[0]);
    assert!(at("tickers").len() < 100, "{} prices were read", at("tickers").len());
}

#[tokio::test]
async fn an_account_whose_venue_hangs_holds_up_no_other_order_and_no_later_candle() {
    let mut crowd = Crowd::at(Venue::Bybit).await;
    crowd.add_many(2).await;
    crowd.site.fake.inject(|request| (request.key() == "a0").then_some(Fault::Hang));
    let events = crowd.next_candle().await;
    crowd.site.fake.recover();
    let orders_of = |crowd: &Crowd, key: &str| crowd.site.fake.exchange_of(key, COIN).lock().unwrap().orders.len();
    assert!(events.iter().all(|event| event.account.as_ref().is_none_or(|name| name.as_str() == "a1")));
    assert_eq!(placed_on(&events), ["a1"]);

    // Its reads are tried again when they time out, and it then gets its order after all.
    crowd.desk.finish().await;
    assert_eq!([orders_of(&crowd, "a0"), orders_of(&crowd, "a1")], [1, 1]);
}
