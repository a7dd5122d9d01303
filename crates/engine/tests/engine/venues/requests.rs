//! The owner's changes to one position, and the standing rules that need no candle, on paper and at each venue.

use lastword_gate::{
    manage::{PositionRequest, Reduction},
    names::Venue,
    proposal::{Refusal, RefusalCode},
    units::Price,
};
use lastword_perps::account::Progress;
use lastword_store::Actor;
use rust_decimal::{Decimal, dec};
use serde_json::json;

use super::rig::{REAL, Rig, at_each};

const EVERY: [Venue; 4] = [Venue::Paper, Venue::Bybit, Venue::Okx, Venue::Alpaca];

impl Rig {
    /// Only stores the wish, as a process that then dies would.
    async fn request(&self, request: PositionRequest) -> Result<Progress, Refusal> {
        let live = self.live().await;
        let adjustment = self.trader().await.request(&live, request).await?;
        Ok(self.live().await.progress_of(adjustment))
    }

    async fn live(&self) -> lastword_perps::LiveOrder {
        self.store.order(&self.order().id).await.unwrap().unwrap()
    }

    async fn set_limit(&self, key: &str, value: &str) {
        let mut limits = json!(self.account.settings.limits);
        limits[key] = serde_json::from_str(value).unwrap();
        let limits = serde_json::from_value(limits).unwrap();
        self.store.change_account(&self.account.id, |account| account.settings.limits = limits).await.unwrap();
    }

    fn past(&self, price: Price, by: Decimal) -> Price {
        price.shifted(self.side.signed(by))
    }
}

#[tokio::test]
async fn a_moved_target_fills_there_and_the_stop_never_leaves() {
    at_each(&EVERY, async |rig| {
        let bracket = rig.open().await.bracket;
        let further = rig.past(bracket.take_profit, dec!(1));
        assert_eq!(rig.request(PositionRequest::MoveTarget(further)).await, Ok(Progress::Pending));
        // A stop that had gone for a moment would be confirmed anew.
        rig.expect(rig.reconcile().await, "take_profit_moved");
        if rig.venue != Venue::Paper {
            rig.assert_protected_at(bracket.stop_loss);
            assert_eq!(rig.targets(), [further.get()]);
        }
        rig.trade_at(rig.past(bracket.take_profit, dec!(0.5)));
        rig.expect(rig.reconcile().await, "");
        rig.trade_at(rig.past(further, dec!(0.01)));
        rig.expect(rig.reconcile().await, "closed take_profit");
        rig.assert_flat().await;
    })
    .await;
}

#[tokio::test]
async fn a_target_that_was_moved_can_be_moved_by_hand_and_back_again() {
    at_each(&REAL, async |rig| {
        let asked = rig.past(rig.open().await.bracket.take_profit, dec!(1));
        let by_hand = rig.past(asked, dec!(1));
        for _ in 0..2 {
            rig.request(PositionRequest::MoveTarget(asked)).await.unwrap();
            rig.reconcile().await;
            assert_eq!(rig.targets(), [asked.get()]);
            rig.exchange().move_target(by_hand.get());
            rig.expect(rig.reconcile().await, "take_profit_moved");
            assert_eq!(rig.targets(), [by_hand.get()]);
        }
    })
    .await;
}

#[tokio::test]
async fn a_target_that_the_price_has_since_passed_holds_up_no_stop() {
    at_each(&[Venue::Bybit, Venue::Okx], async |rig| {
        let bracket = rig.open().await.bracket;
        let nearer = rig.past(bracket.entry, dec!(0.02));
        rig.request(PositionRequest::MoveTarget(nearer)).await.unwrap();
        rig.trade_at(rig.past(nearer, dec!(0.01)));
        rig.exchange().cancel_stops();
        rig.expect(rig.reconcile().await, "stop_confirmed, alert");
        rig.assert_protected_at(bracket.stop_loss);
        assert!(rig.alerts()[0].starts_with("The target could not be moved"), "{}", rig.story());

        rig.trade_at(bracket.entry);
        rig.pass(60);
        rig.expect(rig.reconcile().await, "take_profit_moved, alert_ended");
    })
    .await;
}

#[tokio::test]
async fn a_stop_that_the_price_has_since_passed_holds_up_no_target() {
    at_each(&[Venue::Bybit, Venue::Okx], async |rig| {
        let bracket = rig.open().await.bracket;
        rig.request(PositionRequest::TightenStop(rig.tighter_stop())).await.unwrap();
        rig.trade_through(rig.tighter_stop());
        rig.exchange().cancel_target();
        rig.reconcile().await;
        rig.assert_protected_at(bracket.stop_loss);
        assert_eq!(rig.targets(), [bracket.take_profit.get()], "{}", rig.story());
        assert!(rig.alerts()[0].starts_with("The stop could not be moved"), "{}", rig.story());
    })
    .await;
}

#[tokio::test]
async fn what_makes_no_sense_is_refused_and_stores_nothing() {
    at_each(&EVERY, async |rig| {
        let order = rig.open().await;
        let bracket = order.bracket;
        for (request, cause) in [
            (PositionRequest::TightenStop(rig.past(bracket.stop_loss, dec!(-0.01))), "never loosens"),
            (PositionRequest::TightenStop(bracket.entry), "already at or past"),
            (PositionRequest::MoveTarget(rig.tighter_stop()), "already at or past"),
            (PositionRequest::Reduce(Reduction::Qty(order.qty)), "not less than"),
            (PositionRequest::Reduce(Reduction::Qty("0.000000001".parse().unwrap())), "venue's minimum"),
            (PositionRequest::CancelEntry, "already filled"),
        ] {
            let refusal = rig.request(request).await.unwrap_err();
            assert!(refusal.code == RefusalCode::InvalidArgument && refusal.cause.contains(cause), "{refusal}");
        }
        assert_eq!(rig.live().await.wishes, Default::default());
    })
    .await;
}

#[tokio::test]
async fn a_position_is_tightened_reduced_and_closed_and_the_account_trades_on() {
    at_each(&EVERY, async |rig| {
        let order = rig.open().await;
        rig.request(PositionRequest::TightenStop(rig.tighter_stop())).await.unwrap();
        rig.request(PositionRequest::Reduce(Reduction::Percent("50".parse().unwrap()))).await.unwrap();
        rig.reconcile().await;
        let held = rig.broker().holdings().await.unwrap()[0].qty.get();
        assert!((held - order.qty.get() / Decimal::TWO).abs() < Decimal::ONE, "{}", rig.story());
        assert_eq!(rig.live().await.protection().unwrap().confirmed_stop(), Some(rig.tighter_stop()));

        rig.request(PositionRequest::Close).await.unwrap();
        rig.expect(rig.reconcile().await, "closed requested");
        rig.assert_flat().await;
        assert!(rig.request(PositionRequest::Close).await.unwrap_err().cause.ends_with("has ended"));
        assert_eq!(rig.store.account(&rig.account.id).await.unwrap().halt, None);
    })
    .await;
}

#[tokio::test]
async fn an_entry_that_its_owner_ends_says_so() {
    for request in [PositionRequest::CancelEntry, PositionRequest::Close] {
        at_each(&EVERY, async |rig| {
            rig.enter().await;
            rig.request(request).await.unwrap();
            rig.expect(rig.reconcile().await, "order_cancelled requested");
            rig.assert_flat().await;
        })
        .await;
    }
}

#[tokio::test]
async fn a_position_that_no_candle_reaches_is_still_closed_for_its_age() {
    at_each(&[Venue::Paper, Venue::Bybit, Venue::Okx], async |rig| {
        rig.set_limit("max_hold_hours", "1").await;
        rig.open().await;
        rig.pass(1_800);
        rig.expect(rig.reconcile().await, "");
        rig.pass(3_600);
        rig.expect(rig.reconcile().await, "exit_rule_applied, closed max_hold");
        rig.assert_flat().await;
    })
    .await;
}

#[tokio::test]
async fn losses_halt_the_account_until_it_is_resumed_and_then_no_more() {
    for (limit, value) in [("max_losing_streak", "1"), ("max_drawdown_percent", "0.05")] {
        at_each(&[Venue::Paper, Venue::Bybit], async |rig| {
            let halt = async || rig.store.account(&rig.account.id).await.unwrap().halt;
            rig.set_limit(limit, value).await;
            rig.trade_through(rig.open().await.bracket.stop_loss);
            // With no survey after it, as on paper once the last order has ended.
            rig.trader().await.tend_orders(&mut Vec::new()).await.unwrap();
            assert!(halt().await.unwrap().contains(limit));

            let owner = Actor { user: None, at: rig.live().await.state.life.trade().unwrap().closed_at };
            rig.store.set_halt(Some(&rig.account.id), None, &owner).await.unwrap();
            rig.reconcile().await;
            assert_eq!(halt().await, None);
        })
        .await;
    }
}
