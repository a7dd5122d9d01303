//! What every adapter promises the engine, checked against its fake with no engine in between.

use std::{sync::Arc, time::Duration};

use lastword_engine::clock::Clock;
use lastword_fakes::{Cause, Fault, KEY, Status};
use lastword_gate::{
    bracket::Bracket,
    ids::{EvaluationId, OrderId, Symbol},
    names::{Side, Venue},
    number::Within,
    order::EntryOrder,
    units::Price,
};
use lastword_venues::{Broker, Exits, VenueError};
use rust_decimal::{Decimal, dec};
use tokio::time::Instant;

use super::{loopback::Site, rig::REAL};

pub fn symbol(venue: Venue, coin: &str) -> Symbol {
    let quote = if venue == Venue::Alpaca { "" } else { "USDT" };
    format!("{coin}{quote}").parse().unwrap()
}

/// Long 10 from 100, with its stop at 95 and its target at 110.
pub fn long(venue: Venue, coin: &str) -> EntryOrder {
    let account = "a".parse().unwrap();
    let evaluation = EvaluationId::new(coin);
    let [entry, stop_loss, take_profit] = [dec!(100), dec!(95), dec!(110)].map(Price::clamped);
    EntryOrder {
        id: OrderId::of_entry(&evaluation, &account),
        account,
        evaluation,
        symbol: symbol(venue, coin),
        bracket: Bracket { side: Side::Long, entry, stop_loss, take_profit },
        entry_kind: Default::default(),
        qty: "10".parse().unwrap(),
        leverage: Within::of::<2>(),
        risk: "50".parse().unwrap(),
    }
}

pub struct Held {
    pub site: Site,
    pub broker: Arc<dyn Broker>,
    pub order: EntryOrder,
}

impl Held {
    pub fn bare(venue: Venue) -> Held {
        let site = Site::new(venue);
        site.fake.exchange().trade(dec!(10), Cause::Request);
        Held { broker: site.adapter(KEY).broker, order: long(venue, "SIM"), site }
    }

    pub async fn protected(venue: Venue) -> Held {
        let held = Held::bare(venue);
        held.broker.protect(&held.order).await.unwrap();
        held
    }

    pub async fn close(&self, qty: &str) -> Result<(), VenueError> {
        self.broker.close(&self.order, qty.parse().unwrap(), &OrderId::of_close(&self.order.id, 0)).await
    }

    /// The stop and the target, which the adapter and the venue's own books must agree on.
    pub async fn exits(&self) -> [Option<Decimal>; 2] {
        let Exits { stop, target } = self.broker.position(&self.order).await.unwrap().unwrap().exits.unwrap();
        let seen = [stop, target].map(|level| level.map(Price::get));
        let exchange = self.site.fake.exchange();
        let expected = seen.map(|level| Vec::from_iter(level.map(|price| (price, dec!(-10)))));
        assert_eq!([exchange.live_stops(), exchange.live_targets()], expected, "{}", self.site.venue);
        seen
    }
}

#[tokio::test(start_paused = true)]
async fn a_target_moved_by_hand_is_seen_and_both_levels_can_be_moved_again_and_again() {
    for venue in REAL {
        let mut held = Held::protected(venue).await;
        held.site.fake.exchange().move_target(dec!(112));
        assert_eq!(held.exits().await, [Some(dec!(95)), Some(dec!(112))]);
        for step in (1..=4).map(Decimal::from) {
            held.order.bracket.stop_loss = Price::clamped(dec!(95) + step);
            held.order.bracket.take_profit = Price::clamped(dec!(112) + step);
            held.broker.protect(&held.order).await.unwrap();
            assert_eq!(held.exits().await, [Some(dec!(95) + step), Some(dec!(112) + step)]);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_target_is_put_back_and_no_stop_is_cancelled_for_it() {
    for venue in REAL {
        let held = Held::protected(venue).await;
        held.site.fake.exchange().cancel_target();
        assert_eq!(held.exits().await[1], None);
        for _ in 0..2 {
            held.broker.protect(&held.order).await.unwrap();
            assert_eq!(held.exits().await, [Some(dec!(95)), Some(dec!(110))]);
        }
        let requests = held.site.fake.requests();
        assert!(!requests.iter().any(|request| request.method == "DELETE" || request.path.contains("cancel")));
        held.close("10").await.unwrap();
        held.broker.clear_exits(&held.order).await.unwrap();
        assert_eq!(held.site.fake.exchange().live_targets(), []);
    }
}

#[tokio::test(start_paused = true)]
async fn terms_are_read_afresh_until_the_symbol_is_delisted() {
    for venue in REAL {
        let Held { site, broker, order } = Held::bare(venue);
        site.fake.exchange().quirks.market_is_closed = true;
        assert_eq!(broker.instrument(&order.symbol).await.unwrap().unwrap().tick.get(), dec!(0.01));
        if venue != Venue::Alpaca {
            site.fake.exchange().lot = dec!(2);
            site.fake.exchange().max_market_qty = dec!(4);
            let terms = broker.instrument(&order.symbol).await.unwrap().unwrap();
            assert_eq!((terms.lot.get(), terms.max_qty.unwrap().get()), (dec!(2), dec!(4)));
        }
        site.fake.inject_at("", Fault::Intercept(404, "<html>".into()));
        assert!(broker.instrument(&order.symbol).await.is_err());
        site.fake.recover();
        site.fake.exchange().quirks.is_delisted = true;
        assert_eq!(broker.instrument(&order.symbol).await, Ok(None));
    }
}

#[tokio::test(start_paused = true)]
async fn our_resting_entries_are_found_in_every_symbol_and_on_no_other_account() {
    for venue in REAL {
        let site = Site::new(venue);
        site.fake.add_market("TWO");
        site.fake.add_account("other");
        let mut ours = Vec::new();
        for coin in ["SIM", "TWO"] {
            let order = long(venue, coin);
            let exchange = site.fake.exchange_of(KEY, coin);
            for client_id in [order.id.as_str(), "byhand", "0f8fad5bd9cb469fa16570867728950e"] {
                exchange.lock().unwrap().submit(client_id, dec!(10), Some(dec!(90)));
            }
            ours.push((order.symbol, order.id));
        }
        let broker = site.adapter(KEY).broker;
        assert_eq!(broker.resting_entries().await.unwrap(), ours);
        assert_eq!(site.adapter("other").broker.resting_entries().await.unwrap(), []);

        broker.cancel(&ours[1].0, &ours[1].1).await.unwrap();
        assert_eq!(broker.resting_entries().await.unwrap(), ours[..1]);
        assert_eq!(site.fake.exchange_of(KEY, "TWO").lock().unwrap().orders[0].status, Status::Cancelled);
    }
}

#[tokio::test(start_paused = true)]
async fn positions_in_two_symbols_keep_their_own_exits() {
    for venue in REAL {
        let held = Held::protected(venue).await;
        held.site.fake.add_market("TWO");
        held.site.fake.exchange_of(KEY, "TWO").lock().unwrap().trade(dec!(10), Cause::Request);
        let mut second = long(venue, "TWO");
        for stop in [dec!(97), dec!(98)] {
            second.bracket.stop_loss = Price::clamped(stop);
            held.broker.protect(&second).await.unwrap();
        }
        assert_eq!(held.broker.holdings().await.unwrap().len(), 2);
        held.site.fake.trade_at("TWO", dec!(98));
        assert_eq!(held.broker.position(&second).await, Ok(None));
        assert_eq!(held.exits().await, [Some(dec!(95)), Some(dec!(110))]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_close_that_finds_no_liquidity_ends_unfilled_and_is_later_forgotten() {
    for venue in REAL {
        let held = Held::bare(venue);
        held.site.fake.exchange().quirks.no_liquidity = true;
        held.close("10").await.unwrap();
        let id = OrderId::of_close(&held.order.id, 0);
        let report = held.broker.look_up(&held.order.symbol, &id).await.unwrap().unwrap();
        assert!(!report.is_working && report.fill.is_none());
        tokio::time::sleep(Duration::from_secs(1)).await;
        held.site.fake.exchange().forget_history_before(held.site.clock.now());
        assert_eq!(held.broker.look_up(&held.order.symbol, &id).await, Ok(None));
    }
}

#[tokio::test(start_paused = true)]
async fn a_venue_that_never_answers_costs_a_write_eight_seconds_of_simulated_time() {
    let held = Held::protected(Venue::Bybit).await;
    held.site.fake.inject_at("", Fault::Hang);
    let asked = Instant::now();
    assert!(matches!(held.close("10").await, Err(VenueError::Unknown(_))));
    assert_eq!(asked.elapsed().as_secs(), 8);
}
