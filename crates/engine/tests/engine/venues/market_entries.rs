//! A market entry is a bounded limit with its stop attached, and it never rests.

use lastword_gate::{
    names::{Side, Venue},
    units::Price,
};
use rust_decimal::{Decimal, dec};

use super::rig::{REAL, Rig};

async fn at_each(test: impl AsyncFn(Rig)) {
    for venue in REAL {
        for side in Side::BOTH {
            test(Rig::at_market(venue, side).await).await;
        }
    }
}

#[tokio::test]
async fn it_is_bounded_by_the_accounts_own_venue_and_fills_at_the_price_with_its_stop() {
    at_each(async |rig| {
        // This venue's price is not the one that the signal saw.
        let price = rig.exchange().price + rig.side.signed(dec!(0.05));
        rig.exchange().price = price;
        rig.expect(rig.enter().await, "risk_approved, order_placed");
        rig.expect(rig.reconcile().await, "filled, stop_confirmed");

        let bracket = rig.order().bracket;
        let reach = rig.side.gain(Price::clamped(price), bracket.entry);
        assert!(reach <= price * dec!(0.001) && reach > price * dec!(0.001) - dec!(0.01), "{}", rig.story());
        assert_eq!(rig.exchange().orders[0].limit, Some(bracket.entry.get()));
        assert_eq!(rig.exchange().entry_price, price);
        rig.assert_protected_at(bracket.stop_loss);
    })
    .await;
}

#[tokio::test]
async fn with_nothing_to_trade_with_it_ends_within_seconds_and_says_why() {
    at_each(async |rig| {
        rig.exchange().quirks.no_liquidity = true;
        rig.expect(rig.enter().await, "risk_approved, order_placed");
        if rig.venue == Venue::Alpaca {
            rig.expect(rig.reconcile().await, "");
            rig.pass(3);
        }
        rig.expect(rig.reconcile().await, "order_cancelled not_filled_at_once");
        rig.assert_flat().await;
    })
    .await;
}

#[tokio::test]
async fn in_a_thin_book_what_fills_has_its_stop_and_the_rest_is_cancelled() {
    at_each(async |rig| {
        rig.exchange().quirks.depth = Some(Decimal::ONE);
        rig.enter().await;
        let happened = rig.reconcile().await;
        if rig.venue == Venue::Okx {
            // A part would have had no stop there.
            rig.expect(happened, "order_cancelled not_filled_at_once");
            return rig.assert_flat().await;
        }
        rig.expect(happened, "filled, order_cancelled rest_not_filled_at_once, stop_confirmed");
        assert_eq!(rig.exchange().position, rig.signed(1));
        rig.assert_protected_at(rig.order().bracket.stop_loss);
        rig.expect(rig.reconcile().await, "");
    })
    .await;
}

#[tokio::test]
async fn one_that_the_venue_has_forgotten_is_known_by_its_position() {
    let rig = Rig::at_market(Venue::Bybit, Side::Long).await;
    rig.enter().await;
    rig.forget_history();
    rig.reconcile().await;
    rig.pass(121);
    assert!(rig.reconcile().await.contains("filled"), "{}", rig.story());
    rig.assert_protected_at(rig.order().bracket.stop_loss);
}

#[tokio::test]
async fn on_the_services_paper_it_fills_at_the_price_without_waiting_for_a_candle() {
    for side in Side::BOTH {
        let rig = Rig::at_market(Venue::Paper, side).await;
        let paper = rig.stored_paper().await;
        rig.expect(rig.enter_through(paper.clone()).await, "risk_approved, order_placed");
        let price = rig.exchange().price;
        assert_eq!(paper.holdings().await.unwrap()[0].entry.get(), price + side.signed(price * dec!(0.0002)));
    }
}
