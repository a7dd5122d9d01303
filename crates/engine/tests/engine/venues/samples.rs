//! The venues' published replies, served in place of the fakes' own. They are reference data, and not in this repository.

use jiff::Timestamp;
use lastword_engine::connect::Adapter;
use lastword_fakes::{Fake, Fault};
use lastword_gate::{
    ids::{OrderId, Symbol},
    names::{Side, Venue},
    options::TicketTerms,
    order::EntryOrder,
};
use lastword_market::Timeframe;
use lastword_venues::{Funding, TicketReport};
use serde_json::{Value, json};

use super::rig::*;

pub fn reference(name: &str) -> std::path::PathBuf {
    std::path::Path::new(&std::env::var_os("LASTWORD_REFERENCE").unwrap()).join("apis/samples").join(name)
}

/// Those named `.result` were recorded without their envelope.
fn sample(name: &str) -> Value {
    let body: Value = serde_json::from_slice(&std::fs::read(reference(&format!("{name}.json"))).unwrap()).unwrap();
    if name.ends_with(".result") { json!({"retCode": 0, "result": body, "time": 1_700_000_000_000_i64}) } else { body }
}

/// An adapter that gets these replies wherever the path or query has the text beside them.
fn served(venue: Venue, replies: &[(&'static str, Value)]) -> (Adapter, Fake) {
    let (fake, replies) = (fake(venue), replies.to_vec());
    fake.inject(move |request| {
        let (_, body) =
            replies.iter().find(|(part, _)| format!("{}?{}", request.path, request.query).contains(part))?;
        Some(Fault::Intercept(if body["message"].is_string() { 403 } else { 200 }, body.to_string()))
    });
    (adapter(venue, &fake, false), fake)
}

fn symbol(name: &str) -> Symbol {
    name.parse().unwrap()
}

async fn order_in(name: &str, side: Side) -> EntryOrder {
    let rig = Rig::new(Venue::Paper, side).await;
    rig.enter().await;
    EntryOrder { symbol: symbol(name), qty: "1".parse().unwrap(), ..rig.order() }
}

fn span(start: &str, end: &str) -> std::ops::Range<Timestamp> {
    start.parse().unwrap()..end.parse().unwrap()
}

#[tokio::test]
#[ignore = "needs the reference data"]
async fn bybit_samples_parse() {
    let with = |replies: &[(&'static str, &str)]| {
        let end = ("cursor=", json!({"retCode": 0, "result": {"list": []}}));
        served(
            Venue::Bybit,
            &[end]
                .into_iter()
                .chain(replies.iter().map(|(part, name)| (*part, sample(&format!("bybit/{name}")))))
                .collect::<Vec<_>>(),
        )
    };
    let order = order_in("BTCUSDT", Side::Long).await;
    let (bybit, _fake) = with(&[
        ("instruments-info", "instruments_linear"),
        ("tickers", "tickers_linear.result"),
        ("wallet-balance", "wallet_balance_cross"),
        ("position/list", "positions_open_no_leverage"),
        ("order/realtime", "order_new_hedge_mode"),
        ("order/cancel", "order_cancel_ack"),
        ("execution/list", "executions.result"),
        ("kline", "kline_inverse_1h"),
    ]);
    let (broker, (instrument, quote)) = (&bybit.broker, bybit.broker.market(&order.symbol).await.unwrap());
    assert_eq!(format!("{} {} {}", instrument.tick, instrument.lot, quote.price), "0.10 0.001 22379.70");
    assert_eq!(broker.balance().await.unwrap().available.to_string(), "17887.72614237");
    let position = broker.position(&order).await.unwrap().unwrap();
    assert_eq!(
        (position.holding.to_string(), position.exits.map(|exits| exits.stop)),
        ("LONG 0.01 BTCUSDT at 177489.6".into(), Ok(None))
    );
    let resting = broker.look_up(&order.symbol, &OrderId::new("test-000005")).await.unwrap().unwrap();
    assert!(resting.is_working && resting.fill.is_none() && broker.cancel(&order.symbol, &order.id).await.is_ok());
    let fills = broker.history(&order, Timestamp::now() - jiff::SignedDuration::from_hours(1)).await.unwrap().fills;
    assert_eq!(format!("{} {} {}", fills[0].side, fills[0].fill.price, fills[0].fill.fee), "SHORT 26816.8 0.1609008");
    let candles = bybit
        .candles
        .candles(&order.symbol, Timeframe::H1, span("2022-12-09T16:00Z", "2022-12-09T19:00Z"))
        .await
        .unwrap();
    assert_eq!(
        candles.iter().map(|candle| candle.open.to_string()).collect::<Vec<_>>(),
        ["17086.5", "17071.5", "17071"]
    );

    let (bybit, _fake) = with(&[
        ("instruments-info", "instruments_prelaunch"),
        ("position/list", "positions_flat.result"),
        ("order/realtime", "order_filled_reduce_only"),
        ("wallet-balance", "error_10032_demo"),
    ]);
    assert!(
        bybit
            .broker
            .market(&symbol("PRE02ZROUSDT"))
            .await
            .unwrap_err()
            .to_string()
            .contains("not a USDT perpetual that is trading")
    );
    assert!(bybit.broker.holdings().await.unwrap().is_empty());
    let fill = bybit.broker.look_up(&order.symbol, &OrderId::new("")).await.unwrap().unwrap().fill.unwrap();
    assert_eq!(format!("{} {} {}", fill.qty, fill.price, fill.fee), "0.001 122529.9 0.06739145");
    assert!(bybit.broker.balance().await.unwrap_err().to_string().contains("refused: bybit 10032"));
}

#[tokio::test]
#[ignore = "needs the reference data"]
async fn okx_samples_parse() {
    let okx = |name: &str| sample(&format!("okx/{name}"));
    let (order, mut stop) = (order_in("LTCUSDT", Side::Short).await, okx("algo_pending_stop"));
    let common = [
        ("instruments", okx("instruments_swap")),
        ("bills", okx("empty_data")),
        ("trade/order?inst", okx("order_filled_swap")),
    ];
    let with = |replies: &[(&'static str, Value)]| served(Venue::Okx, &[&common, replies].concat());
    let (adapter, _fake) = with(&[
        ("ticker", okx("ticker")),
        ("balance", okx("balance_multi_currency")),
        ("positions", okx("positions_open_hedge_long")),
        ("fills-history", okx("fills_spot")),
        ("history-candles", okx("candles_1m_open_bar")),
        ("orders-algo-pending", okx("empty_data")),
        ("order-algo", okx("algo_place_ack")),
        ("cancel-order", okx("order_cancel_ack")),
        ("trade/order", okx("order_place_ack")),
    ]);
    let broker = &adapter.broker;
    for (name, lot) in [("BTCUSDT", "0.0001"), ("ETHUSDT", "0.001"), ("LTCUSDT", "0.1"), ("ADAUSDT", "10")] {
        let (instrument, quote) = broker.market(&symbol(name)).await.unwrap();
        assert_eq!((instrument.lot.to_string(), quote.price.to_string()), (lot.into(), "9999.99".into()));
    }
    assert_eq!(broker.balance().await.unwrap().equity.to_cents().to_string(), "4992.89");
    assert_eq!(broker.holdings().await.unwrap()[0].to_string(), "LONG 1 LTCUSDT at 68.24");
    let fill = broker.look_up(&order.symbol, &order.id).await.unwrap().unwrap().fill.unwrap();
    assert_eq!(format!("{} {} {}", fill.qty, fill.price, fill.fee), "1 68.24 0.00003412");
    assert_eq!(broker.history(&order, Timestamp::now()).await.unwrap().fills[0].fill.price.to_string(), "67.84");
    let candles = adapter
        .candles
        .candles(&order.symbol, Timeframe::M1, span("2023-03-16T01:04Z", "2023-03-16T01:07Z"))
        .await
        .unwrap();
    assert_eq!(candles.len(), 2, "the third is still forming");
    assert_eq!([broker.protect(&order).await, broker.cancel(&order.symbol, &order.id).await], [Ok(()), Ok(())]);

    // The sample's stop is a short's, and has to bear our id to be taken for ours.
    let mut short = okx("positions_open_hedge_long");
    (short["data"][0]["posSide"], short["data"][0]["mgnMode"]) = ("short".into(), "cross".into());
    stop["data"][0]["algoClOrdId"] = format!("lws{}", order.id)[..32].into();
    let (adapter, _fake) =
        with(&[("positions", short), ("orders-algo-pending", stop), ("trade/order", okx("error_51000_posside"))]);
    assert_eq!(
        adapter.broker.position(&order).await.unwrap().unwrap().exits.map(|exits| exits.stop),
        Ok(Some("100".parse().unwrap()))
    );
    assert!(
        adapter
            .broker
            .close(&order, order.qty, &order.id)
            .await
            .unwrap_err()
            .to_string()
            .contains("refused: okx 51000")
    );
}

#[tokio::test]
#[ignore = "needs the reference data"]
async fn alpaca_samples_parse() {
    let [spec, recorded, sdk] = ["spec-examples", "third-party-recorded", "sdk-recorded"]
        .map(|folder| move |name: &str| sample(&format!("alpaca/{folder}/{name}")));
    let (now, ticker) = (Timestamp::now(), symbol("AAPL"));
    let ticket = TicketTerms {
        client_id: "x".into(),
        ticker: ticker.clone(),
        legs: Vec::new(),
        qty: 2,
        limit: Default::default(),
        sent_at: now,
    };
    for (order, expected) in [
        (recorded("orders_nested_credit_spread")[0].take(), Some("2.01")),
        (spec("order_mleg_filled_debit"), Some("-1.28")),
        (spec("order_option_single"), None),
        (spec("order_bracket"), None),
        (spec("order_equity"), None),
    ] {
        let (alpaca, _fake) = served(Venue::Alpaca, &[("by_client_order_id", order)]);
        match (alpaca.options.unwrap().look_up(&ticket, now).await.unwrap(), expected) {
            (TicketReport::Ended(Some(fill)), Some(credit)) => assert_eq!(fill.net_credit.to_string(), credit),
            (TicketReport::Working, None) => {
                assert!(alpaca.broker.look_up(&ticker, &OrderId::new("x")).await.unwrap().unwrap().is_working)
            }
            other => panic!("{other:?}"),
        }
    }

    let mut contracts = recorded("option_contracts_adjusted");
    let listed = ["AAPL240426C00152500", "AAPL240426C00155000", "AAPL240426C00157500"];
    contracts["option_contracts"]
        .as_array_mut()
        .unwrap()
        .extend(listed.map(|symbol| json!({"symbol": symbol, "tradable": true, "multiplier": "100"})));
    let expiry = "2024-04-26".parse().unwrap();
    let (alpaca, fake) = served(
        Venue::Alpaca,
        &[
            ("activities", recorded("activities_fee_and_leg_fills")),
            ("account", spec("account")),
            ("clock", spec("clock")),
            ("positions", recorded("positions_option_legs")),
            ("page_token=TUVU", json!({"bars": sdk("stock_bars_page2")["bars"]})),
            ("stocks/bars", sdk("stock_bars_page1")),
            ("page_token=NQ", json!({"option_contracts": []})),
            ("contracts", contracts),
            ("page_token=QUFQ", sdk("option_chain_page2")),
            ("snapshots/AAPL?feed=opra", recorded("error_403_opra")),
            ("snapshots/AAPL", sdk("option_chain_page1")),
            ("snapshots/NIO", sdk("option_chain_missing_trade")),
            ("snapshots/SPX", sdk("option_snapshot_spxw_no_greeks")),
        ],
    );
    let options = alpaca.options.unwrap();
    assert!(
        matches!(options.funding().await.unwrap(), Funding::Reported(funds) if funds.options_level == 2 && funds.equity.to_string() == "123346.11")
    );
    assert_eq!(alpaca.broker.balance().await.unwrap().available.to_string(), "122716.3050");
    assert!(options.market_is_open().await.unwrap() && options.leg_fates(now).await.unwrap().is_empty());
    assert_eq!(options.holdings().await.unwrap().unwrap().contracts.into_values().collect::<Vec<_>>(), [1, 1, -1]);
    let bars = alpaca
        .candles
        .candles(&symbol("META"), Timeframe::D1, span("2022-06-01T00:00Z", "2022-07-01T00:00Z"))
        .await
        .unwrap();
    assert_eq!(bars.iter().map(|bar| bar.close.to_string()).collect::<Vec<_>>(), ["196.64", "184", "175.57", "164.26"]);
    let chain = options.chain(&ticker, expiry..=expiry, now).await.unwrap();
    let bids: Vec<_> = chain
        .expiries()
        .iter()
        .flat_map(|expiry| expiry.side(lastword_gate::options::Right::Call))
        .map(|listed| listed.quote.bid.to_string())
        .collect();
    assert_eq!(bids[..2], ["16.25", "13.60"]);
    for (name, quoted_at) in [("NIO", "2024-03-06T20:59:59"), ("SPX", "2024-03-07T13:56:22")] {
        assert!(
            options.chain(&symbol(name), expiry..=expiry, now).await.unwrap().as_of.to_string().starts_with(quoted_at)
        );
    }
    let live = adapter(Venue::Alpaca, &fake, true).options.unwrap().chain(&ticker, expiry..=expiry, now).await;
    assert!(live.unwrap_err().to_string().contains("OPRA agreement is not signed"));
}
