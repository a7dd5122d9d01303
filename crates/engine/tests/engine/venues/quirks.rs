//! Each venue's own traps, most of which have cost another project money.

use jiff::{SignedDuration, Timestamp};
use lastword_fakes::{Cause, Fault};
use lastword_gate::{
    ids::OrderId,
    names::{Side, Venue},
};
use lastword_market::Timeframe;
use rust_decimal::dec;
use serde_json::json;

use super::{lost_replies::striking, rig::*};

const PERPETUALS: [Venue; 2] = [Venue::Bybit, Venue::Okx];

#[tokio::test]
async fn okx_is_sent_contracts_a_plain_id_and_attached_exits_and_is_read_back_in_coins() {
    let rig = Rig::new(Venue::Okx, Side::Long).await;
    let order = rig.open().await;
    let sent = rig.fake.requests().into_iter().rfind(|request| request.is_write()).unwrap();
    let (body, contracts) = (sent.json(), (order.qty.get() / dec!(10)).normalize());
    assert_eq!((body["sz"].as_str(), rig.exchange().position), (Some(&*contracts.to_string()), order.qty.get()));
    assert_eq!(rig.broker().holdings().await.unwrap()[0].qty, order.qty);
    assert!(body["clOrdId"].as_str().is_some_and(|id| id.len() <= 32 && id.chars().all(char::is_alphanumeric)));
    assert!(body["slTriggerPx"].is_null() && body["attachAlgoOrds"][0]["slTriggerPx"].is_string());
    assert!(sent.header("x-simulated-trading") == "1" && !sent.header("exptime").is_empty());
}

#[tokio::test]
async fn an_entry_that_filled_before_its_lost_reply_was_missed_is_not_sent_again() {
    at_each(&PERPETUALS, async |rig| {
        rig.exchange().quirks =
            lastword_fakes::Quirks { forgets_finished_ids: true, has_restarted: true, ..Default::default() };
        rig.fake.inject(|request| request.body.to_lowercase().contains("\"limit\"").then_some(Fault::DropReply));
        rig.expect(rig.enter().await, "risk_approved, order_unconfirmed");
        rig.trade_through(rig.order().bracket.entry);
        rig.expect(rig.reconcile().await, "filled, stop_confirmed");
        assert_eq!(rig.exchange().orders.len(), 1);
    })
    .await;
}

/// Bybit's fake serves one row a page, behind a cursor that has to be signed as it came.
#[tokio::test]
async fn funding_is_a_cost_and_never_a_fill_however_many_pages_and_weeks_it_takes() {
    at_each(&PERPETUALS, async |rig| {
        let order = rig.open().await;
        for paid in [dec!(3), dec!(-1)] {
            let mut exchange = rig.exchange();
            exchange.charge_funding(paid);
            let later = exchange.now() + SignedDuration::from_hours(6 * 24);
            exchange.set_time(later);
        }
        rig.trade_through(order.bracket.stop_loss);
        rig.expect(rig.reconcile().await, "closed stop_loss");
        let trade = rig.trade();
        let fees = order.qty.get() * (trade.entry_price.get() + trade.exit_price.get()) * dec!(0.0005);
        let gain = rig.side.signed(trade.exit_price.get() - trade.entry_price.get()) * order.qty.get();
        assert_eq!((trade.qty, trade.funding.get(), trade.pnl.get()), (order.qty, dec!(2), gain - fees - dec!(2)));
    })
    .await;
}

#[tokio::test]
async fn hedge_mode_is_refused_before_anything_is_sent() {
    at_each(&PERPETUALS, async |rig| {
        rig.exchange().quirks.hedge_mode = true;
        rig.expect(rig.enter().await, "risk_approved, order_rejected");
        assert!(rig.story().contains("hedge") && !rig.fake.requests().iter().any(|request| request.is_write()));
    })
    .await;
}

#[tokio::test]
async fn a_live_key_that_can_withdraw_places_nothing() {
    at_each(&PERPETUALS, async |mut rig| {
        rig.is_live = true;
        rig.exchange().quirks.key_can_withdraw = true;
        rig.expect(rig.enter().await, "risk_approved, order_rejected");
        assert!(rig.story().contains("can withdraw") && rig.exchange().orders.is_empty());
    })
    .await;
}

#[tokio::test]
async fn bybit_shows_a_position_behind_an_empty_row_and_only_the_margin_that_is_free() {
    let fake = fake(Venue::Bybit);
    fake.exchange().quirks = lastword_fakes::Quirks { hedge_mode: true, isolated_margin: true, ..Default::default() };
    fake.exchange().trade(dec!(-2), Cause::Request);
    let broker = adapter(Venue::Bybit, &fake, false).broker;
    assert_eq!(broker.holdings().await.unwrap()[0].to_string(), "SHORT 2 SIMUSDT at 100");
    assert_eq!(broker.balance().await.unwrap().available.get(), dec!(1804.75));
}

#[tokio::test]
async fn bybit_takes_an_order_whose_leverage_was_already_set_and_whose_instrument_is_on_a_later_page() {
    let rig = Rig::new(Venue::Bybit, Side::Long).await;
    rig.exchange().leverage = "2".into();
    rig.expect(rig.enter().await, "risk_approved, order_placed");
    assert!(
        rig.fake
            .requests()
            .iter()
            .any(|request| request.path.ends_with("instruments-info") && request.query.contains("cursor=1%3A1%2C"))
    );
}

#[tokio::test]
async fn requests_are_signed_by_the_venues_clock_even_after_it_jumps() {
    for venue in PERPETUALS {
        let fake = fake(venue);
        let broker = adapter(venue, &fake, false).broker;
        for minutes in [-10, 10] {
            fake.exchange().set_time(Timestamp::now() + SignedDuration::from_mins(minutes));
            assert_eq!(broker.balance().await.unwrap().equity.get(), dec!(100000));
        }
    }
}

#[tokio::test]
async fn candles_are_closed_whole_across_pages_even_an_empty_one_and_on_the_utc_grid() {
    let now: Timestamp = "2025-03-10T12:07:00Z".parse().unwrap();
    for (venue, timeframe, count) in [
        (Venue::Bybit, Timeframe::M15, 2_500),
        (Venue::Okx, Timeframe::M15, 700),
        (Venue::Bybit, Timeframe::D1, 30),
        (Venue::Okx, Timeframe::D1, 30),
    ] {
        let (fake, length) = (fake(venue), timeframe.duration());
        fake.exchange().set_time(now);
        let empty = json!({"retCode": 0, "result": {"list": []}, "time": 1, "code": "0", "data": []});
        fake.inject(striking(1, 1, Fault::Intercept(200, empty.to_string())));
        let start =
            Timestamp::from_second(now.as_second() - now.as_second() % length.as_secs()).unwrap() - length * count;
        let symbol = "SIMUSDT".parse().unwrap();
        let candles =
            adapter(venue, &fake, false).candles.candles(&symbol, timeframe, start..now + length).await.unwrap();
        assert!(
            candles.iter().map(|candle| candle.open_time).eq((0..count).map(|n| start + length * n)),
            "{venue} {timeframe}"
        );
    }
}

#[tokio::test]
async fn alpacas_candles_hold_regular_hours_only_on_every_timeframe_and_on_a_half_day() {
    let fake = fake(Venue::Alpaca);
    let time = |text: &str| format!("2025-{text}Z").parse::<Timestamp>().unwrap();
    fake.exchange().set_time(time("12-01T15:07"));
    let source = adapter(Venue::Alpaca, &fake, false).candles;
    // A whole Wednesday, Thanksgiving, a half day, a weekend, and 37 minutes of Monday.
    let span = time("11-26T00:00")..time("12-02T00:00");
    for (timeframe, count, first, last) in [
        (Timeframe::M1, 390 + 210 + 37, "11-26T14:30", "12-01T15:06"),
        (Timeframe::M15, 26 + 14 + 2, "11-26T14:30", "12-01T14:45"),
        (Timeframe::H1, 7 + 4 + 1, "11-26T14:00", "12-01T14:00"),
        (Timeframe::H4, 3 + 2, "11-26T12:00", "11-28T16:00"),
    ] {
        let candles = source.candles(&"SIM".parse().unwrap(), timeframe, span.clone()).await.unwrap();
        assert_eq!(candles.len(), count, "{timeframe}");
        assert_eq!((candles[0].open_time, candles[count - 1].open_time), (time(first), time(last)));
        // The fake's highs are 150 or more in extended hours.
        assert!(candles.iter().all(|candle| candle.high.get() < dec!(110)), "{timeframe}");
    }
    let just_inside = time("11-26T16:00")..time("11-26T16:01");
    let whole = source.candles(&"SIM".parse().unwrap(), Timeframe::H4, just_inside).await.unwrap();
    assert_eq!(whole[0].volume.unwrap().get(), dec!(40), "eight half hours of 5");
}

#[tokio::test]
async fn an_alpaca_short_whose_stop_was_gapped_over_is_closed() {
    let rig = Rig::new(Venue::Alpaca, Side::Short).await;
    let stop = rig.open().await.bracket.stop_loss;
    rig.exchange().price = stop.get() * dec!(1.05);
    rig.expect(rig.reconcile().await, "alert, closed unprotected");
    rig.assert_flat().await;
}

#[tokio::test]
async fn an_alpaca_close_outside_market_hours_keeps_its_stop_until_it_can_fill() {
    let rig = Rig::new(Venue::Alpaca, Side::Long).await;
    let stop = rig.open().await.bracket.stop_loss;
    rig.exchange().quirks.market_is_closed = true;
    rig.expect(rig.close().await, "alert");
    rig.assert_protected_at(stop);
    rig.exchange().quirks.market_is_closed = false;
    rig.expect(rig.reconcile().await, "closed requested");
}

#[tokio::test]
async fn an_isolated_position_at_okx_is_never_taken_for_ours() {
    let rig = Rig::new(Venue::Okx, Side::Long).await;
    let order = rig.open().await;
    let row = |mode: &str, pos: &str| json!({"instId": "SIM-USDT-SWAP", "mgnMode": mode, "pos": pos, "avgPx": "100"});
    rig.fake.inject_at("positions", Fault::Set("data", json!([row("isolated", "0.01"), row("cross", "7")])));
    assert_eq!(rig.broker().position(&order).await.unwrap().unwrap().holding.qty.get(), dec!(70));
}

#[tokio::test]
async fn an_alpaca_order_that_the_owner_repriced_is_followed_to_its_successor() {
    let fake = fake(Venue::Alpaca);
    let replaced = json!({"status": "replaced", "replaced_by": "next", "filled_qty": "0"});
    let successor =
        json!({"status": "filled", "filled_qty": "3", "filled_avg_price": "99", "filled_at": Timestamp::now()});
    fake.inject(move |request| {
        Some(Fault::Intercept(200, if request.path == "/v2/orders/next" { &successor } else { &replaced }.to_string()))
    });
    let report = adapter(Venue::Alpaca, &fake, false).broker.look_up(&"SIM".parse().unwrap(), &OrderId::new("x")).await;
    assert_eq!(report.unwrap().unwrap().fill.unwrap().qty.get(), dec!(3));
}
