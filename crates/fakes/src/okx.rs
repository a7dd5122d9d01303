//! OKX v5: sizes are contracts, stops are separate orders, and a finished order's id can be used again.

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use rust_decimal::{Decimal, dec};
use serde_json::{Value, json};

use crate::{
    Cause, Exchange, PASSPHRASE, Request, Status,
    accounts::Caller,
    candles,
    exchange::{EQUITY, Exits, Levels, TimeInForce, fee},
    market_lists,
    request::{number, or_empty, signature, text},
};

type Refusal = (u32, &'static str);
type Answer = Result<Vec<Value>, Refusal>;

const COINS_PER_CONTRACT: Decimal = dec!(10);
const BAD_STOP: Refusal = (51280, "SL trigger price is invalid");
const HONG_KONG_MIDNIGHT_MS: i64 = 16 * 3_600_000;

pub(crate) fn answer(caller: &mut Caller, request: &Request) -> (u16, Value) {
    if let Err((code, message)) = authenticate(caller, request) {
        return (401, json!({"code": code.to_string(), "msg": message}));
    }
    let reply = match route_account(caller, request) {
        Ok(data) => json!({"code": "0", "msg": "", "data": data}),
        Err((code, message)) if request.is_write() => {
            json!({"code": "1", "msg": "All operations failed", "data": [{"sCode": code.to_string(), "sMsg": message}]})
        }
        Err((code, message)) => json!({"code": code.to_string(), "msg": message, "data": []}),
    };
    (200, reply)
}

fn authenticate(caller: &Caller, request: &Request) -> Result<(), Refusal> {
    let [passphrase, time, sign] =
        ["passphrase", "timestamp", "sign"].map(|name| request.header(&format!("ok-access-{name}")));
    let Request { method, path, query, body, .. } = request;
    let signed = format!("{time}{method}{path}{}{query}{body}", if query.is_empty() { "" } else { "?" });
    let now = caller.markets[0].now();
    match () {
        () if path.contains("/public/") || path.contains("/market/") => Ok(()),
        () if caller.account.is_none() => Err((50111, "Invalid OK-ACCESS-KEY")),
        () if passphrase != PASSPHRASE => Err((50105, "Passphrase incorrect")),
        () if sign != BASE64_STANDARD.encode(signature(&signed)) => Err((50113, "Invalid Sign")),
        () if now.duration_since(time.parse::<Timestamp>().unwrap()).as_secs().abs() > 30 => {
            Err((50102, "Timestamp request expired"))
        }
        () if request.header("exptime").parse().is_ok_and(|limit: i64| limit < now.as_millisecond()) => {
            Err((50036, "expTime is earlier than the current time"))
        }
        () => Ok(()),
    }
}

fn instrument_in(request: &Request) -> String {
    let body = request.json();
    request.param("instId") + text(&body, "instId") + text(&body[0], "instId")
}

/// Answers what is about the whole account, and passes the rest to the market that it names.
fn route_account(caller: &mut Caller, request: &Request) -> Answer {
    let instrument = instrument_in(request);
    let markets = caller.markets.iter();
    let quirks = caller.markets[0].quirks;
    match request.path.trim_start_matches("/api/v5/") {
        "account/config" => Ok(vec![json!({
            "uid": caller.account.unwrap().to_string(), "acctLv": "2",
            "posMode": if quirks.hedge_mode { "long_short_mode" } else { "net_mode" },
            "perm": if quirks.key_can_withdraw { "read_only,withdraw,trade" } else { "read_only,trade" },
        })]),
        "market/tickers" | "public/instruments" if request.param("instType") != "SWAP" => {
            Err((51000, "Parameter instType error"))
        }
        "market/tickers" => Ok(market_lists::okx_tickers(markets.map(|exchange| &**exchange))),
        "public/instruments" if instrument.is_empty() => {
            let mut inverse = listing(&caller.markets[0]);
            inverse["instId"] = "SIM-USD-SWAP".into();
            inverse["ctType"] = "inverse".into();
            let listed = markets.filter(|exchange| !exchange.quirks.is_delisted);
            Ok(listed.map(|exchange| listing(exchange)).chain([inverse]).collect())
        }
        "account/positions" if instrument.is_empty() => Ok(markets.map(|exchange| position(exchange)).collect()),
        "trade/orders-pending" => {
            Ok(markets.flat_map(|exchange| exchange.working().map(|index| order(exchange, index))).collect())
        }
        _ => route(caller.market(&instrument), request),
    }
}

fn route(exchange: &mut Exchange, request: &Request) -> Answer {
    let body = request.json();
    let now = exchange.now().as_millisecond().to_string();
    let done = || Ok(vec![json!({"sCode": "0", "sMsg": ""})]);
    let named = instrument_in(request) == exchange.symbol;
    match request.path.trim_start_matches("/api/v5/") {
        _ if named && exchange.quirks.is_delisted => Err((51001, "Instrument ID does not exist")),
        "public/time" => Ok(vec![json!({"ts": now})]),
        "public/instruments" => Ok(vec![listing(exchange)]),
        "market/ticker" => Ok(vec![json!({"instId": request.param("instId"), "last": exchange.price, "ts": now})]),
        "public/funding-rate-history" => market_lists::okx_funding(exchange, request),
        "market/history-candles" => candle_rows(exchange, request),
        "account/balance" => Ok(vec![
            json!({"totalEq": "", "details": [{"ccy": "USDT", "eq": EQUITY, "availEq": "", "availBal": EQUITY}]}),
        ]),
        "account/set-leverage" => {
            exchange.leverage = text(&body, "lever").into();
            Ok(vec![body])
        }
        "account/positions" => Ok(vec![position(exchange)]),
        "account/bills-archive" => {
            let bill = |(at, paid): &(Timestamp, Decimal)| {
                json!({
                    "billId": millis(*at), "instId": exchange.symbol, "ts": millis(*at), "balChg": -paid,
                })
            };
            Ok(exchange.funding.iter().rev().map(bill).collect())
        }
        "trade/order" if request.is_write() => place(exchange, &body),
        "trade/order" => {
            let index = request
                .param("ordId")
                .parse()
                .ok()
                .filter(|index| exchange.remembers(*index))
                .or(exchange.find(&request.param("clOrdId")));
            Ok(vec![order(exchange, index.ok_or((51603, "Order does not exist"))?)])
        }
        "trade/cancel-order" => match exchange.find(text(&body, "clOrdId")) {
            Some(index) if exchange.cancel(index) => done(),
            _ => Err((51400, "Order cancellation failed as the order has been filled, canceled or does not exist")),
        },
        "trade/fills-history" => Ok(fills(exchange)),
        "trade/orders-algo-pending" => Ok(exchange
            .exits
            .iter()
            .enumerate()
            .filter(|(_, exits)| exits.status == Status::Open)
            .map(|(index, exits)| algo(exchange, index, exits))
            .collect()),
        "trade/order-algo" => place_algo(exchange, &body).and(done()),
        "trade/amend-algos" => amend_algo(exchange, &body).and(done()),
        "trade/cancel-algos" => {
            for item in body.as_array().ok_or((50002, "JSON syntax error"))? {
                live_algo(exchange, item)?.status = Status::Cancelled;
            }
            done()
        }
        other => panic!("the fake has no {other}"),
    }
}

fn listing(exchange: &Exchange) -> Value {
    json!({
        "instId": exchange.symbol, "ctType": "linear", "settleCcy": "USDT", "state": "live", "ruleType": "normal",
        "expTime": "", "ctVal": COINS_PER_CONTRACT, "ctMult": "1", "tickSz": exchange.tick,
        "lotSz": contracts(exchange.lot), "minSz": contracts(exchange.lot), "lever": "100",
        "maxMktSz": contracts(exchange.max_market_qty),
    })
}

fn position(exchange: &Exchange) -> Value {
    let price = or_empty((!exchange.position.is_zero()).then_some(exchange.entry_price));
    json!({"instId": exchange.symbol, "posSide": "net", "pos": contracts(exchange.position), "avgPx": price})
}

fn contracts(coins: Decimal) -> Decimal {
    (coins / COINS_PER_CONTRACT).normalize()
}

fn millis(time: Timestamp) -> String {
    time.as_millisecond().to_string()
}

fn side(qty: Decimal) -> &'static str {
    if qty > Decimal::ZERO { "buy" } else { "sell" }
}

fn signed_coins(exchange: &Exchange, body: &Value) -> Result<Decimal, Refusal> {
    let size = number(body, "sz")
        .filter(|size| exchange.is_on_lot(size * COINS_PER_CONTRACT))
        .ok_or((51121, "Order quantity must be a multiple of the lot size"))?;
    Ok(COINS_PER_CONTRACT * if body["side"] == "buy" { size } else { -size })
}

fn client_id<'a>(body: &'a Value, name: &str) -> Result<&'a str, Refusal> {
    Some(text(body, name))
        .filter(|id| id.len() <= 32 && id.chars().all(|c| c.is_ascii_alphanumeric()))
        .ok_or((51000, "Parameter clOrdId error"))
}

fn levels(exchange: &Exchange, body: &Value) -> Result<Levels, Refusal> {
    levels_named(exchange, body, ["sl", "tp"])
}

/// Each trigger price needs its order price.
fn levels_named(exchange: &Exchange, body: &Value, prefixes: [&str; 2]) -> Result<Levels, Refusal> {
    let triggers = prefixes.map(|leg| number(body, &format!("{leg}TriggerPx")));
    let has_order_price = prefixes.map(|leg| number(body, &format!("{leg}OrdPx")).is_some());
    if triggers == [None, None] || triggers.map(|price| price.is_some()) != has_order_price {
        return Err((51000, "Parameter slOrdPx error"));
    }
    if !exchange.are_on_tick(triggers) {
        return Err((51000, "Parameter slTriggerPx error"));
    }
    Ok(triggers)
}

fn candle_rows(exchange: &Exchange, request: &Request) -> Answer {
    if request.param("instId") != exchange.symbol {
        return Err((51001, "Instrument ID does not exist"));
    }
    let bar = request.param("bar");
    let now = exchange.now().as_millisecond();
    let (count, unit) = bar.split_at(bar.find(char::is_alphabetic).unwrap());
    let (minutes, shift) = match unit {
        "m" => (1, 0),
        "H" => (60, 0),
        "Dutc" => (1_440, 0),
        "D" => (1_440, HONG_KONG_MIDNIGHT_MS),
        _ => return Err((51000, "Parameter bar error")),
    };
    let length = count.parse::<i64>().unwrap() * minutes * 60_000;
    let times = candles::newest_first(length, shift, 0, now.min(request.param("after").parse::<i64>().unwrap() - 1));
    let row = |time: i64| {
        let rest = [5, 50, 5_000, (time + length <= now).into()];
        Value::from_iter([time].into_iter().chain(candles::prices(time)).chain(rest).map(|n| n.to_string()))
    };
    Ok(times.take(request.param("limit").parse().unwrap_or(100).min(300)).map(row).collect())
}

fn place(exchange: &mut Exchange, body: &Value) -> Answer {
    let id = client_id(body, "clOrdId")?;
    let qty = signed_coins(exchange, body)?;
    match () {
        () if body["instId"] != exchange.symbol => return Err((51001, "Instrument ID does not exist")),
        () if exchange.quirks.hedge_mode => return Err((51000, "Parameter posSide error")),
        () if !text(body, "slTriggerPx").is_empty() => return Err((54070, "Use the attachAlgoOrds array")),
        () if exchange.find(id).is_some_and(|index| exchange.orders[index].status == Status::Open) => {
            return Err((51016, "Duplicated clOrdId"));
        }
        () if body["reduceOnly"] == true && !exchange.reduces(qty) => return Err((51169, "No position to reduce")),
        () if !exchange.are_on_tick([number(body, "px")]) => return Err((51000, "Parameter px error")),
        () if body["ordType"] == "market" && qty.abs() > exchange.max_market_qty => {
            return Err((51202, "Market order amount exceeds the maximum amount"));
        }
        () if body["ordType"] == "market" && exchange.quirks.refuses_closes => {
            return Err((51006, "Order price is not within the price limit"));
        }
        () => {}
    }
    let attached = body["attachAlgoOrds"]
        .get(0)
        .map(|attached| Ok((client_id(attached, "attachAlgoClOrdId")?, levels(exchange, attached)?)))
        .transpose()?;
    let time_in_force = match text(body, "ordType") {
        "limit" | "market" => TimeInForce::GoodTillCancelled,
        "ioc" => TimeInForce::ImmediateOrCancel,
        "fok" => TimeInForce::FillOrKill,
        _ => return Err((51000, "Parameter ordType error")),
    };
    let index = exchange.submit(id, qty, number(body, "px"));
    if let Some((id, levels)) = attached {
        exchange.add_exits(id, Some(index), -qty, levels);
    }
    exchange.arrive(index, time_in_force);
    Ok(vec![json!({"ordId": index.to_string(), "clOrdId": id, "sCode": "0", "sMsg": "Order placed"})])
}

fn place_algo(exchange: &mut Exchange, body: &Value) -> Result<(), Refusal> {
    let id = client_id(body, "algoClOrdId")?;
    let [stop, target] = levels(exchange, body)?;
    match exchange.exits.iter().find(|exits| exits.status == Status::Open && exits.client_id == id) {
        Some(Exits { entry: Some(_), .. }) => {
            return Err((51068, "id already exists within algoClOrdId and attachAlgoClOrdId"));
        }
        Some(_) => return Err((51065, "algoClOrdId already exists")),
        None => {}
    }
    if stop.is_some_and(|stop| !exchange.accepts_stop(stop)) {
        return Err(BAD_STOP);
    }
    if body["cxlOnClosePos"] == true && exchange.position.is_zero() {
        return Err((51023, "Position does not exist"));
    }
    // A conditional order that is given both legs silently drops its target.
    let target = target.filter(|_| body["ordType"] == "oco" || stop.is_none());
    exchange.add_exits(id, None, signed_coins(exchange, body)?, [stop, target]);
    exchange.exits.last_mut().unwrap().ends_with_position = body["cxlOnClosePos"] == true;
    Ok(())
}

fn amend_algo(exchange: &mut Exchange, body: &Value) -> Result<(), Refusal> {
    let [stop, target] = levels_named(exchange, body, ["newSl", "newTp"])?;
    if stop.is_some_and(|stop| !exchange.accepts_stop(stop)) {
        return Err(BAD_STOP);
    }
    if target.is_some_and(|target| !exchange.accepts_moved_target(target)) {
        let code = if exchange.position > Decimal::ZERO { 51279 } else { 51277 };
        return Err((code, "TP trigger price is on the wrong side of the last price"));
    }
    let exits = live_algo(exchange, body)?;
    if (stop.is_some() && exits.stop.is_none()) || (target.is_some() && exits.target.is_none()) {
        return Err((51526, "Unable to add or remove a take-profit or stop-loss"));
    }
    exits.stop = stop.or(exits.stop);
    exits.target = target.or(exits.target);
    Ok(())
}

fn live_algo<'a>(exchange: &'a mut Exchange, body: &Value) -> Result<&'a mut Exits, Refusal> {
    let exits = exchange.exits.get_mut(text(body, "algoId").parse::<usize>().unwrap());
    exits.filter(|exits| exits.status == Status::Open).ok_or((51527, "The stop does not exist"))
}

fn algo(exchange: &Exchange, index: usize, exits: &Exits) -> Value {
    json!({
        "algoId": index.to_string(), "algoClOrdId": exits.client_id, "instId": exchange.symbol,
        "ordType": if exits.stop.and(exits.target).is_some() { "oco" } else { "conditional" },
        "state": "live", "side": side(exits.qty), "sz": contracts(exits.qty.abs()), "closeFraction": "",
        "slTriggerPx": or_empty(exits.stop), "slTriggerPxType": "mark", "tpTriggerPx": or_empty(exits.target),
    })
}

fn order(exchange: &Exchange, index: usize) -> Value {
    let order = &exchange.orders[index];
    let state = match order.status {
        Status::Filled => "filled",
        Status::Cancelled => "canceled",
        _ if order.filled.is_zero() => "live",
        _ => "partially_filled",
    };
    json!({
        "ordId": index.to_string(), "clOrdId": order.client_id, "instId": exchange.symbol, "state": state,
        "side": side(order.qty), "sz": contracts(order.qty.abs()), "px": or_empty(order.limit),
        "accFillSz": contracts(order.filled.abs()), "avgPx": or_empty(order.price),
        "fee": -fee(order.filled, order.price), "uTime": millis(order.at),
        "fillTime": order.price.map(|_| millis(order.at)).unwrap_or_default(),
        "source": if matches!(order.cause, Cause::Stop | Cause::Target) { "7" } else { "" },
        "category": if order.cause == Cause::Liquidation { "full_liquidation" } else { "normal" },
    })
}

fn fills(exchange: &Exchange) -> Vec<Value> {
    let rows = exchange.fills.iter().rev().map(|fill| {
        let order = &exchange.orders[fill.order];
        json!({
            "billId": millis(fill.at), "ordId": fill.order.to_string(), "clOrdId": order.client_id,
            "side": side(fill.qty), "fillPx": order.price, "fillSz": contracts(fill.qty.abs()),
            "fee": -fee(fill.qty, order.price), "fillTime": millis(fill.at),
        })
    });
    rows.collect()
}
