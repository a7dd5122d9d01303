//! Exits under faults that last: the second failure in a row, and what we say about it.

use lastword_fakes::{Cause, Fault, database::Backdoor};
use lastword_gate::names::Venue;
use rust_decimal::{Decimal, dec};

use super::rig::*;

const CRYPTO: [Venue; 2] = [Venue::Bybit, Venue::Okx];

#[tokio::test]
async fn a_bare_position_whose_closes_fill_nothing_is_shown_bare_and_closed_in_the_end() {
    at_each(&REAL, async |rig| {
        let stop = rig.open().await.bracket.stop_loss;
        rig.exchange().cancel_stops();
        rig.exchange().quirks.no_liquidity = true;
        rig.trade_through(stop);
        rig.close().await;
        for _ in 0..3 {
            let orders = rig.exchange().orders.len();
            rig.pass(5);
            rig.reconcile().await;
            let shown = rig.shown().await;
            assert!(shown.contains("NO STOP at the venue") && shown.contains("filled nothing"), "{shown}");
            assert!(rig.exchange().orders.len() > orders, "every pass tries again");
        }
        assert_eq!(rig.alerts().len(), 2, "one for the stop and one for the close: {}", rig.story());

        rig.exchange().quirks.no_liquidity = false;
        rig.expect(rig.reconcile().await, "closed requested");
        rig.assert_flat().await;
    })
    .await;
}

#[tokio::test]
async fn a_refused_close_leaves_the_stop_in_place_and_backs_off() {
    at_each(&REAL, async |rig| {
        let stop = rig.open().await.bracket.stop_loss;
        rig.exchange().quirks.refuses_closes = true;
        rig.close().await;
        for _ in 0..8 {
            rig.assert_protected_at(stop);
            rig.pass(5);
            rig.reconcile().await;
        }
        let is_close = |request: &&lastword_fakes::Request| request.body.to_lowercase().contains("\"market\"");
        assert_eq!(rig.fake.requests().iter().filter(is_close).count(), 5, "after 0, 5, 10, 20 and 40 seconds");
        assert!(matches!(&rig.alerts()[..], [alert] if alert.contains("the venue refused")), "{}", rig.story());

        rig.exchange().quirks.refuses_closes = false;
        rig.pass(60);
        rig.expect(rig.reconcile().await, "closed requested");
    })
    .await;
}

#[tokio::test]
async fn a_close_that_keeps_getting_no_answer_alerts_with_the_reason() {
    at_each(&CRYPTO, async |rig| {
        rig.open().await;
        rig.fake.inject(|request| request.is_write().then_some(Fault::DropRequest));
        rig.close().await;
        rig.pass(30);
        rig.reconcile().await;
        assert!(rig.shown().await.contains("never reached the venue"), "{}", rig.story());
    })
    .await;
}

#[tokio::test]
async fn a_failed_read_makes_the_stop_unknown_and_alerts_if_it_lasts() {
    at_each(&REAL, async |rig| {
        rig.open().await;
        rig.fake.inject_at("position", Fault::Intercept(502, "<html>".into()));
        rig.expect(rig.reconcile().await, "");
        assert!(rig.shown().await.contains("stop UNKNOWN"), "{}", rig.shown().await);
        rig.pass(60);
        rig.expect(rig.reconcile().await, "alert");
        rig.fake.recover();
        rig.expect(rig.reconcile().await, "alert_ended");
        assert!(rig.shown().await.contains("confirmed at the venue"));
    })
    .await;
}

#[tokio::test]
async fn a_stop_is_put_back_while_the_database_takes_no_write() {
    at_each(&REAL, async |rig| {
        let stop = rig.open().await.bracket.stop_loss;
        let refuse = "CREATE TRIGGER full BEFORE UPDATE OF revision ON orders BEGIN SELECT RAISE(ABORT, 'full'); END";
        rig.exchange().quirks.refuses_closes = true;
        rig.close().await;
        Backdoor::to_file(&rig.database()).await.run(refuse).await.unwrap();
        rig.exchange().quirks.refuses_closes = false;
        rig.exchange().cancel_stops();
        rig.reconcile().await;
        rig.assert_protected_at(stop);
    })
    .await;
}

#[tokio::test]
async fn putting_back_a_stop_cancels_none_that_another_process_has_just_placed() {
    at_each(&[Venue::Alpaca], async |rig| {
        let order = rig.open().await;
        // The first list is from just before the stop was placed.
        let mut lists = [Fault::Intercept(200, "[]".into())].into_iter();
        rig.fake.inject(move |_| lists.next());
        rig.broker().protect(&order).await.unwrap_err();
        assert!(rig.fake.requests().iter().all(|request| request.method != "DELETE"));
        rig.assert_protected_at(order.bracket.stop_loss);
    })
    .await;
}

#[tokio::test]
async fn a_target_that_is_cancelled_by_hand_is_put_back() {
    at_each(&REAL, async |rig| {
        let order = rig.open().await;
        rig.exchange().cancel_target();
        rig.reconcile().await;
        rig.assert_protected_at(order.bracket.stop_loss);
        assert_eq!(rig.targets(), [order.bracket.take_profit.get()], "{}", rig.story());
    })
    .await;
}

#[tokio::test]
async fn a_target_that_is_moved_by_hand_is_kept_there() {
    at_each(&REAL, async |rig| {
        let moved = rig.open().await.bracket.take_profit.get() + rig.signed(1);
        rig.exchange().move_target(moved);
        rig.tighten().await;
        assert_eq!(rig.targets(), [moved], "{}", rig.story());
        rig.exchange().cancel_stops();
        rig.reconcile().await;
        assert_eq!(rig.targets(), [moved], "{}", rig.story());
    })
    .await;
}

#[tokio::test]
async fn putting_back_a_stop_keeps_a_tighter_one_that_has_appeared_since() {
    at_each(&[Venue::Okx, Venue::Alpaca], async |rig| {
        let as_read_long_ago = rig.open().await;
        rig.tighten().await;
        rig.broker().protect(&as_read_long_ago).await.unwrap();
        rig.assert_protected_at(rig.tighter_stop());
    })
    .await;
}

#[tokio::test]
async fn an_alert_ends_with_its_cause() {
    at_each(&REAL, async |rig| {
        rig.open().await;
        rig.exchange().quirks.refuses_stops = true;
        rig.expect(rig.tighten().await, "alert");
        rig.exchange().quirks.refuses_stops = false;
        rig.expect(rig.reconcile().await, "stop_confirmed, alert_ended");
        assert!(!rig.shown().await.contains("could not"));
    })
    .await;
}

#[tokio::test]
async fn a_stop_is_rounded_toward_the_price_on_a_tick_that_has_grown() {
    at_each(&CRYPTO, async |rig| {
        let order = rig.open().await;
        let tick = dec!(0.07);
        rig.exchange().tick = tick;
        rig.exchange().cancel_stops();
        rig.expect(rig.reconcile().await, "stop_confirmed, take_profit_moved");
        let tightened_by = rig.side.signed(rig.exchange().live_stops()[0].0 - order.bracket.stop_loss.get());
        assert!((Decimal::ZERO..tick).contains(&tightened_by), "{}", rig.story());
    })
    .await;
}

#[tokio::test]
async fn a_close_is_split_when_the_largest_market_order_has_shrunk() {
    at_each(&CRYPTO, async |rig| {
        let qty = rig.open().await.qty.get();
        rig.exchange().max_market_qty = (qty / dec!(2.5)).round_dp(1);
        rig.expect(rig.close().await, &format!("{0}, {0}, closed requested", rig.reduced()));
        assert_eq!(rig.trade().qty.get(), qty);
        rig.assert_flat().await;
    })
    .await;
}

#[tokio::test]
async fn dust_that_a_coarser_lot_leaves_is_named_and_not_sent() {
    at_each(&[Venue::Bybit], async |rig| {
        let order = rig.open().await;
        rig.exchange().lot = order.qty.get() - dec!(0.3);
        rig.expect(rig.close().await, "reduced, alert");
        assert!(rig.alerts()[0].starts_with("0.3 is left"), "{}", rig.story());
        let writes = || rig.fake.requests().iter().filter(|request| request.is_write()).count();
        let before = writes();
        rig.pass(600);
        rig.expect(rig.reconcile().await, "");
        assert_eq!(writes(), before);
        rig.assert_protected_at(order.bracket.stop_loss);
    })
    .await;
}

#[tokio::test]
async fn a_trade_is_booked_although_the_venue_has_forgotten_its_entry() {
    at_each(&CRYPTO, async |rig| {
        let stop = rig.open().await.bracket.stop_loss;
        rig.forget_history();
        rig.trade_through(stop);
        rig.expect(rig.reconcile().await, "closed stop_loss");
    })
    .await;
}

#[tokio::test]
async fn what_is_closed_between_an_entrys_first_fill_and_its_last_is_booked() {
    at_each(&REAL, async |rig| {
        rig.enter().await;
        rig.fill_one();
        rig.exchange().trade(rig.signed(-1), Cause::Request);
        rig.trade_through(rig.order().bracket.entry);
        rig.reconcile().await;
        rig.close().await;
        rig.assert_flat().await;
        assert_eq!(rig.trade().qty, rig.order().qty);
    })
    .await;
}

#[tokio::test]
async fn a_stop_out_is_booked_although_the_owner_has_bought_the_same_again() {
    at_each(&REAL, async |rig| {
        let order = rig.open().await;
        rig.trade_through(order.bracket.stop_loss);
        rig.trade_at(order.bracket.entry);
        rig.exchange().trade(rig.side.signed(order.qty.get()), Cause::Request);
        rig.pass(3_600);
        rig.expect(rig.reconcile().await, "closed stop_loss");
        assert_eq!(rig.exchange().live_stops(), [], "the new position is the owner's");
    })
    .await;
}

#[tokio::test]
async fn a_resting_entry_that_the_database_does_not_know_is_cancelled() {
    at_each(&REAL, async |mut rig| {
        rig.enter().await;
        let (restored, _folder) = new_store(&rig.account).await;
        rig.store = restored;
        rig.reconcile().await;
        rig.assert_flat().await;
    })
    .await;
}
