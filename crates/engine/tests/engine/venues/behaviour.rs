//! What every venue has to do alike. The first tests take the paper venue too; the rest need an owner or a fault.

use lastword_fakes::{Cause, Fault};
use lastword_gate::{manage::Adjustment, names::Venue, units::Qty};
use rust_decimal::{Decimal, dec};

use super::rig::*;

const EVERY: [Venue; 4] = [Venue::Paper, Venue::Bybit, Venue::Okx, Venue::Alpaca];

#[tokio::test]
async fn a_filled_entry_is_held_with_its_stop_until_the_stop_fills() {
    at_each(&EVERY, async |rig| {
        let order = rig.open().await;
        let position = rig.broker().position(&order).await.unwrap().unwrap();
        assert_eq!(
            (position.holding.side, position.holding.qty, position.exits.map(|exits| exits.stop)),
            (rig.side, order.qty, Ok(Some(order.bracket.stop_loss)))
        );
        rig.expect(rig.reconcile().await, "");
        rig.trade_through(order.bracket.stop_loss);
        rig.expect(rig.reconcile().await, "closed stop_loss");
        assert!((dec!(-1.3)..dec!(-0.7)).contains(&rig.trade().r), "{}", rig.story());
        assert!(rig.broker().holdings().await.unwrap().is_empty());
        rig.assert_flat().await;
    })
    .await;
}

#[tokio::test]
async fn a_target_closes_the_position() {
    at_each(&EVERY, async |rig| {
        rig.trade_at(rig.open().await.bracket.take_profit.shifted(rig.side.signed(dec!(0.01))));
        rig.expect(rig.reconcile().await, "closed take_profit");
        assert!(rig.trade().r > Decimal::ONE);
        rig.assert_flat().await;
    })
    .await;
}

#[tokio::test]
async fn a_stop_moves_only_toward_the_price_and_then_fills_there() {
    at_each(&EVERY, async |rig| {
        let order = rig.open().await;
        rig.expect(rig.tighten().await, "stop_confirmed");
        rig.expect(rig.adjust(Adjustment::Tighten { stop_loss: order.bracket.stop_loss }).await, "");
        rig.trade_through(rig.tighter_stop());
        rig.expect(rig.reconcile().await, "closed stop_loss");
        rig.assert_flat().await;
    })
    .await;
}

#[tokio::test]
async fn a_halt_cancels_an_entry() {
    at_each(&EVERY, async |rig| {
        rig.enter().await;
        rig.expect(rig.halt().await, "order_cancelled halted");
        rig.trade_through(rig.order().bracket.entry);
        assert!(rig.broker().holdings().await.unwrap().is_empty());
        rig.assert_flat().await;
    })
    .await;
}

#[tokio::test]
async fn a_close_goes_through_a_halt_and_leaves_no_stop() {
    at_each(&EVERY, async |rig| {
        rig.open().await;
        rig.expect(rig.halt().await, "");
        rig.expect(rig.close().await, "closed requested");
        rig.assert_flat().await;
    })
    .await;
}

#[tokio::test]
async fn a_part_fill_gets_a_stop_of_its_own_size_and_the_rest_is_cancelled() {
    for attaches_stop_on_cancel in [false, true] {
        at_each(&REAL, async |rig| {
            rig.exchange().quirks.attaches_stop_on_cancel = attaches_stop_on_cancel;
            rig.enter().await;
            rig.fill_one();
            rig.expect(rig.reconcile().await, "filled, stop_confirmed");
            rig.trade_through(rig.order().bracket.entry);
            assert_eq!(rig.exchange().position, rig.signed(1));
            rig.assert_protected_at(rig.order().bracket.stop_loss);
        })
        .await;
    }
}

#[tokio::test]
async fn a_stop_that_never_appears_or_is_removed_is_placed() {
    at_each(&REAL, async |rig| {
        rig.exchange().quirks.loses_attached_stop = true;
        let stop = rig.open().await.bracket.stop_loss;
        rig.assert_protected_at(stop);
        rig.exchange().cancel_stops();
        rig.reconcile().await;
        rig.assert_protected_at(stop);
    })
    .await;
}

#[tokio::test]
async fn a_position_whose_stop_cannot_be_placed_is_closed_with_an_alert() {
    at_each(&REAL, async |rig| {
        rig.exchange().quirks =
            lastword_fakes::Quirks { loses_attached_stop: true, refuses_stops: true, ..Default::default() };
        rig.enter().await;
        rig.trade_through(rig.order().bracket.entry);
        rig.expect(rig.reconcile().await, "filled, alert, closed unprotected");
        rig.assert_flat().await;
    })
    .await;
}

#[tokio::test]
async fn what_fills_after_an_emergency_close_is_closed_too() {
    at_each(&[Venue::Bybit, Venue::Okx], async |rig| {
        rig.exchange().quirks =
            lastword_fakes::Quirks { loses_attached_stop: true, refuses_stops: true, ..Default::default() };
        rig.enter().await;
        rig.fill_one();
        rig.fake.inject(|request| {
            (request.path.ends_with("/cancel") || request.path.ends_with("cancel-order")).then_some(Fault::DropRequest)
        });
        rig.expect(rig.reconcile().await, "filled, alert, alert");
        rig.trade_through(rig.order().bracket.entry);
        rig.expect(rig.reconcile().await, "filled, closed unprotected");
        rig.assert_flat().await;
    })
    .await;
}

#[tokio::test]
async fn a_stop_that_cannot_be_moved_stays_where_it_was() {
    at_each(&REAL, async |rig| {
        let stop = rig.open().await.bracket.stop_loss;
        rig.exchange().quirks.refuses_stops = true;
        rig.expect(rig.tighten().await, "alert");
        rig.expect(rig.reconcile().await, "");
        rig.assert_protected_at(stop);
    })
    .await;
}

#[tokio::test]
async fn a_close_by_hand_or_by_liquidation_is_booked_and_its_leftover_stop_removed() {
    for (cause, expected) in [(Cause::Request, "closed manual"), (Cause::Liquidation, "closed liquidation, alert")] {
        at_each(if cause == Cause::Request { &REAL } else { &REAL[..2] }, async |rig| {
            let qty = rig.open().await.qty.get();
            rig.exchange().trade(-rig.side.signed(qty), cause);
            rig.expect(rig.reconcile().await, expected);
            rig.assert_flat().await;
        })
        .await;
    }
}

#[tokio::test]
async fn the_owners_own_trades_beside_ours_leave_what_is_held_protected() {
    at_each(&[Venue::Bybit, Venue::Okx], async |rig| {
        let order = rig.open().await;
        rig.trade_at(order.bracket.entry.midpoint(order.bracket.take_profit));
        let whole = rig.side.signed(order.qty.get());
        for (qty, told) in [(whole, ""), (-whole, ""), (-rig.signed(1), rig.reduced())] {
            rig.exchange().trade(qty, Cause::Request);
            rig.expect(rig.reconcile().await, told);
        }
        rig.assert_protected_at(order.bracket.stop_loss);
    })
    .await;
}

#[tokio::test]
async fn a_position_that_is_not_ours_is_shown_left_alone_and_blocks_an_entry() {
    at_each(&REAL, async |rig| {
        rig.exchange().trade(dec!(-30), Cause::Request);
        rig.expect(rig.enter().await, "risk_denied FOREIGN_POSITION");
        assert!(rig.trader().await.reconcile().await.unwrap().foreign[0].to_string().starts_with("SHORT 30 SIM"));
        assert!(!rig.fake.requests().iter().any(|request| request.is_write()));
    })
    .await;
}

#[tokio::test]
async fn a_halt_that_comes_after_the_risk_check_still_stops_the_send() {
    at_each(&[Venue::Bybit, Venue::Okx], async |rig| {
        let ((reached, mut has_reached), (resume, may_resume)) =
            (tokio::sync::mpsc::unbounded_channel(), std::sync::mpsc::channel::<()>());
        rig.fake.inject(move |request| {
            if request.path.ends_with("set-leverage") {
                reached.send(()).unwrap();
                may_resume.recv().unwrap();
            }
            None
        });
        let halt = async {
            has_reached.recv().await;
            crate::harness::halt(&rig.store, &rig.account.id, Some("news")).await;
            resume.send(()).unwrap();
        };
        rig.expect(tokio::join!(rig.enter(), halt).0, "risk_approved, order_rejected");
        assert!(rig.exchange().orders.is_empty());
    })
    .await;
}

#[tokio::test]
async fn a_reduced_position_keeps_its_stop_and_is_booked_as_one_trade() {
    at_each(&[Venue::Paper, Venue::Bybit, Venue::Okx], async |rig| {
        let order = rig.open().await;
        rig.trade_at(order.bracket.entry.midpoint(order.bracket.take_profit));
        rig.expect(rig.adjust(Adjustment::Reduce { qty: Qty::clamped(dec!(1)) }).await, rig.reduced());
        let position =
            rig.broker().position(&rig.store.order(&order.id).await.unwrap().unwrap().held()).await.unwrap().unwrap();
        assert_eq!(
            (position.holding.qty.get(), position.exits.map(|exits| exits.stop)),
            (order.qty.get() - dec!(1), Ok(Some(order.bracket.stop_loss)))
        );
        rig.trade_through(order.bracket.stop_loss);
        rig.expect(rig.reconcile().await, "closed stop_loss");
        assert!(rig.trade().qty == order.qty && rig.trade().r > dec!(-1), "{}", rig.story());
        rig.assert_flat().await;
    })
    .await;
}

#[tokio::test]
async fn a_reduction_whose_reply_is_lost_is_never_sent_again() {
    at_each(&[Venue::Bybit, Venue::Okx], async |rig| {
        let order = rig.open().await;
        rig.fake.inject(|request| request.is_write().then_some(Fault::DropReply));
        rig.expect(rig.adjust(Adjustment::Reduce { qty: Qty::clamped(dec!(1)) }).await, rig.reduced());
        rig.fake.recover();
        rig.pass(600);
        rig.expect(rig.reconcile().await, "");
        assert_eq!(rig.exchange().position.abs(), order.qty.get() - dec!(1));
    })
    .await;
}
