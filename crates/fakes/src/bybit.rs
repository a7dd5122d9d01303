//! Bybit v5: every error is HTTP 200, stops belong to the position, and cursors come percent-encoded.

use jiff::Timestamp;
use rust_decimal::{Decimal, dec};
use serde_json::{Value, json};

use crate::{
    Cause, Exchange, Request, Status,
    accounts::Caller,
    candles,
    exchange::{EQUITY, Levels, TimeInForce, fee},
    market_lists,
    request::{number, or_empty, signature, text},
};

type Refusal = (u32, &'static str);
type Answer = Result<Value, Refusal>;

const OFF_TICK: Refusal = (10001, "Price invalid");
const ABOVE_THE_BAND: Refusal = (30208, "The order price is higher than the maximum buying price");
const BELOW_THE_BAND: Refusal = (30209, "The order price is lower than the minimum selling price");
const WEEK_MS: i64 = 7 * 24 * 3_600_000;

pub(crate) fn answer(caller: &mut Caller, request: &Request) -> (u16, Value) {
    let now = caller.markets[0].now();
    let answer = authenticate(caller, request, now).and_then(|()| route_account(caller, request));
    (200, envelope(answer, now))
}

pub(crate) fn envelope(answer: Answer, now: Timestamp) -> Value {
    let (code, message, result) = match answer {
        Ok(result) => (0, "OK", result),
        Err((code, message)) => (code, message, json!({})),
    };
    json!({"retCode": code, "retMsg": message, "result": result, "retExtInfo": {}, "time": now.as_millisecond()})
}

fn authenticate(caller: &Caller, request: &Request, now: Timestamp) -> Result<(), Refusal> {
    let [key, time, window] =
        ["api-key", "timestamp", "recv-window"].map(|name| request.header(&format!("x-bapi-{name}")));
    let payload = if request.is_write() { &request.body } else { &request.query };
    let age = || now.as_millisecond() - time.parse::<i64>().unwrap();
    match () {
        () if request.path.starts_with("/v5/market/") => Ok(()),
        () if caller.account.is_none() => Err((10003, "API key is invalid.")),
        () if request.header("x-bapi-sign") != hex::encode(signature(&format!("{time}{key}{window}{payload}"))) => {
            Err((10004, "error sign!"))
        }
        () if age() <= -1_000 || age() > window.parse().unwrap() => {
            Err((10002, "invalid request, please check your timestamp"))
        }
        () => Ok(()),
    }
}

/// Answers what is about the whole account, and passes the rest to the market that it names.
fn route_account(caller: &mut Caller, request: &Request) -> Answer {
    let symbol = request.param("symbol") + text(&request.json(), "symbol");
    let markets = caller.markets.iter();
    let quirks = caller.markets[0].quirks;
    match request.path.trim_start_matches("/v5/") {
        "user/query-api" => {
            let wallet = if quirks.key_can_withdraw { vec!["Withdraw"] } else { vec![] };
            let permissions = json!({"ContractTrade": ["Order", "Position"], "Wallet": wallet});
            Ok(json!({"userID": caller.account, "readOnly": 0, "permissions": permissions}))
        }
        "account/info" if quirks.portfolio_margin => Ok(json!({"marginMode": "PORTFOLIO_MARGIN"})),
        "account/info" if quirks.isolated_margin => Ok(json!({"marginMode": "ISOLATED_MARGIN"})),
        "account/info" => Ok(json!({"marginMode": "REGULAR_MARGIN"})),
        "position/set-leverage" if quirks.portfolio_margin => Err((110038, "pm mode cannot set leverage")),
        "market/tickers" | "market/instruments-info" if request.param("category") != "linear" => {
            Err((10001, "Illegal category"))
        }
        "market/tickers" if symbol.is_empty() => Ok(market_lists::bybit_tickers(markets.map(|exchange| &**exchange))),
        "market/instruments-info" if symbol.is_empty() => Ok(paged(request, all_instruments(caller))),
        "position/list" if symbol.is_empty() => {
            let rows = markets.flat_map(|exchange| positions(exchange));
            Ok(paged(request, rows.filter(|row| row["side"] != "").collect()))
        }
        "order/realtime" if symbol.is_empty() => {
            let rows = markets.flat_map(|exchange| exchange.working().map(|index| order(exchange, index)));
            Ok(paged(request, rows.collect()))
        }
        _ => route(caller.market(&symbol), request),
    }
}

fn route(exchange: &mut Exchange, request: &Request) -> Answer {
    let body = request.json();
    let is_about_symbol = request.param("symbol") == exchange.symbol || body["symbol"] == exchange.symbol;
    match request.path.trim_start_matches("/v5/") {
        _ if is_about_symbol && exchange.quirks.is_delisted && request.is_write() => {
            Err((110074, "This contract is not live"))
        }
        _ if is_about_symbol && exchange.quirks.is_delisted => Err((10001, "params error: symbol invalid")),
        "market/time" => Ok(json!({"timeSecond": exchange.now().as_second().to_string()})),
        "market/instruments-info" => {
            Ok(paged(request, vec![instrument(exchange, "OTHERUSDT"), instrument(exchange, &exchange.symbol)]))
        }
        "market/tickers" => Ok(json!({"list": [{"symbol": request.param("symbol"), "lastPrice": exchange.price}]})),
        "market/funding/history" => market_lists::bybit_funding(exchange, request),
        "market/kline" => klines(exchange, request),
        "account/wallet-balance" => Ok(wallet(exchange)),
        "position/list" => Ok(paged(request, positions(exchange))),
        "position/set-leverage" if exchange.leverage == text(&body, "buyLeverage") => {
            Err((110043, "leverage not modified"))
        }
        "position/set-leverage" => {
            exchange.leverage = text(&body, "buyLeverage").into();
            Ok(json!({}))
        }
        "position/trading-stop" => set_stop(exchange, &body),
        "order/create" => create(exchange, &body),
        "order/cancel" => match exchange.find(text(&body, "orderLinkId")) {
            Some(index) if exchange.cancel(index) => Ok(json!({"orderId": index.to_string()})),
            _ => Err((110001, "order not exists or too late to cancel")),
        },
        list @ ("order/realtime" | "order/history") => {
            let is_wiped = |index: &usize| {
                list == "order/realtime"
                    && exchange.quirks.has_restarted
                    && exchange.orders[*index].status != Status::Open
            };
            let found = exchange.find(&request.param("orderLinkId")).filter(|index| !is_wiped(index));
            Ok(json!({"list": Vec::from_iter(found.map(|index| order(exchange, index))), "nextPageCursor": ""}))
        }
        "execution/list" => executions(exchange, request),
        _ => Err((10032, "Demo trading are not supported.")),
    }
}

/// One row a page, and even the last row carries a cursor.
fn paged(request: &Request, rows: Vec<Value>) -> Value {
    let at = request.param("cursor").split(':').next().unwrap().parse().unwrap_or(0);
    let cursor = if at < rows.len() { format!("{}%3A1%2C621%3A1", at + 1) } else { String::new() };
    json!({"list": Vec::from_iter(rows.get(at)), "nextPageCursor": cursor})
}

/// With a dated future and a USDC perpetual, as the real list has.
fn all_instruments(caller: &Caller) -> Vec<Value> {
    let mut dated = instrument(&caller.markets[0], "SIMUSDT-26DEC25");
    dated["contractType"] = "LinearFutures".into();
    let mut in_usdc = instrument(&caller.markets[0], "SIMPERP");
    in_usdc["settleCoin"] = "USDC".into();
    let listed = caller.markets.iter().filter(|exchange| !exchange.quirks.is_delisted);
    listed.map(|exchange| instrument(exchange, &exchange.symbol)).chain([dated, in_usdc]).collect()
}

fn instrument(exchange: &Exchange, symbol: &str) -> Value {
    json!({
        "symbol": symbol, "contractType": "LinearPerpetual", "status": "Trading", "settleCoin": "USDT",
        "deliveryTime": "0", "priceFilter": {"tickSize": exchange.tick}, "leverageFilter": {"maxLeverage": "100.00"},
        "lotSizeFilter": {
            "qtyStep": exchange.lot, "minOrderQty": exchange.lot, "minNotionalValue": "5", "maxOrderQty": "90000",
            "maxMktOrderQty": exchange.max_market_qty,
        },
    })
}

fn klines(exchange: &Exchange, request: &Request) -> Answer {
    if request.param("symbol") != exchange.symbol {
        return Err((10001, "Not supported symbols"));
    }
    let [start, end, limit] = ["start", "end", "limit"].map(|name| request.param(name).parse::<i64>().unwrap());
    let length = request.param("interval").parse().unwrap_or(1_440) * 60_000;
    let times = candles::newest_first(length, 0, start - start % length, end.min(exchange.now().as_millisecond()));
    let row = |time| {
        let prices = exchange
            .minutes
            .as_ref()
            .map_or(Some(candles::prices(time).map(Decimal::from)), |given| given.get(&time).copied())?;
        Some(Value::from_iter(
            [time.into()].into_iter().chain(prices).chain([dec!(5), dec!(500)]).map(|n| n.to_string()),
        ))
    };
    Ok(json!({"list": Value::from_iter(times.filter_map(row).take(limit.min(1_000) as usize))}))
}

fn wallet(exchange: &Exchange) -> Value {
    let total = or_empty((!exchange.quirks.isolated_margin).then_some(EQUITY));
    let coin = json!({
        "coin": "USDT", "equity": "4271.12", "walletBalance": "4271.12", "totalPositionIM": "2466.37",
        "totalOrderIM": "0", "locked": "0", "bonus": "", "availableToWithdraw": "",
    });
    json!({"list": [{"totalEquity": total, "totalAvailableBalance": total, "coin": [coin]}]})
}

fn side(qty: Decimal) -> &'static str {
    if qty > Decimal::ZERO { "Buy" } else { "Sell" }
}

fn positions(exchange: &Exchange) -> Vec<Value> {
    let row = |index: u8, qty: Decimal| {
        let is_held = !qty.is_zero();
        json!({
            "symbol": exchange.symbol, "positionIdx": index, "size": qty.abs(), "side": if is_held { side(qty) } else { "" },
            "leverage": if exchange.quirks.portfolio_margin { "" } else { &exchange.leverage },
            "avgPrice": or_empty(is_held.then_some(exchange.entry_price)),
            "stopLoss": or_empty(exchange.live_stops().first().filter(|_| is_held).map(|(stop, _)| *stop)),
            "takeProfit": or_empty(exchange.live_targets().first().filter(|_| is_held).map(|(target, _)| *target)),
        })
    };
    if exchange.quirks.hedge_mode {
        vec![row(1, Decimal::ZERO), row(2, exchange.position)]
    } else {
        vec![row(0, exchange.position)]
    }
}

fn levels(body: &Value) -> Levels {
    [number(body, "stopLoss"), number(body, "takeProfit")]
}

/// A level that is left out is kept.
fn set_stop(exchange: &mut Exchange, body: &Value) -> Answer {
    let [stop, target] = levels(body);
    if !exchange.are_on_tick([stop, target]) {
        return Err(OFF_TICK);
    }
    if stop.is_some_and(|stop| !exchange.accepts_stop(stop)) {
        return Err((10001, "StopLoss set for the position is invalid"));
    }
    if target.is_some_and(|target| !exchange.accepts_moved_target(target)) {
        return Err((10001, "TakeProfit set for the position is invalid"));
    }
    let present = [exchange.live_stops(), exchange.live_targets()].map(|live| live.first().map(|(price, _)| *price));
    let levels = [stop.or(present[0]), target.or(present[1])];
    if levels == present {
        return Err((34040, "not modified"));
    }
    exchange.cancel_stops();
    exchange.add_exits("", None, -exchange.position, levels);
    Ok(json!({}))
}

fn create(exchange: &mut Exchange, body: &Value) -> Answer {
    let id = text(body, "orderLinkId");
    let size = text(body, "qty").parse::<Decimal>().map_err(|_| (10001, "qty must be a string"))?;
    let qty = if body["side"] == "Buy" { size } else { -size };
    let limit = number(body, "price");
    let is_remembered =
        |index: usize| !exchange.quirks.forgets_finished_ids || exchange.orders[index].status == Status::Open;
    match () {
        () if exchange.quirks.hedge_mode => return Err((10001, "position idx not match position mode")),
        () if body["symbol"] != exchange.symbol || body["category"] != "linear" || id.len() > 36 => {
            return Err((10001, "params error"));
        }
        () if !exchange.is_on_lot(size) => return Err((10001, "Qty invalid")),
        () if !exchange.are_on_tick(levels(body).into_iter().chain([limit])) => return Err(OFF_TICK),
        () if limit.is_none() && size > exchange.max_market_qty => {
            return Err((10001, "The number of contracts exceeds maximum limit allowed: too large"));
        }
        () if limit.is_none() && exchange.quirks.refuses_closes => {
            return Err(if qty > Decimal::ZERO { ABOVE_THE_BAND } else { BELOW_THE_BAND });
        }
        () if exchange.find(id).is_some_and(is_remembered) => return Err((110072, "OrderLinkedID is duplicate")),
        () if body["reduceOnly"] == true && !exchange.reduces(qty) => return Err((110017, "current position is zero")),
        () => {}
    }
    let time_in_force = match text(body, "timeInForce") {
        "" | "GTC" => TimeInForce::GoodTillCancelled,
        "IOC" => TimeInForce::ImmediateOrCancel,
        "FOK" => TimeInForce::FillOrKill,
        _ => return Err((10001, "timeInForce invalid")),
    };
    let index = exchange.submit(id, qty, limit);
    if levels(body) != [None, None] {
        exchange.add_exits("", Some(index), -qty, levels(body));
    }
    exchange.arrive(index, time_in_force);
    Ok(json!({"orderId": index.to_string(), "orderLinkId": id}))
}

fn order(exchange: &Exchange, index: usize) -> Value {
    let order = &exchange.orders[index];
    let status = match order.status {
        Status::Filled => "Filled",
        Status::Cancelled => "Cancelled",
        _ if order.filled.is_zero() => "New",
        _ => "PartiallyFilled",
    };
    json!({
        "orderId": index.to_string(), "orderLinkId": order.client_id, "symbol": exchange.symbol, "side": side(order.qty),
        "orderStatus": status, "qty": order.qty.abs(), "price": or_empty(order.limit),
        "cumExecQty": order.filled.abs(), "avgPrice": or_empty(order.price), "cumExecFee": "",
        "cumFeeDetail": {"USDT": fee(order.filled, order.price)},
        "updatedTime": order.at.as_millisecond().to_string(),
    })
}

fn executions(exchange: &Exchange, request: &Request) -> Answer {
    let [start, end] = ["startTime", "endTime"].map(|name| request.param(name).parse::<i64>().unwrap());
    if end - start > WEEK_MS {
        return Err((10001, "The time range between startTime and endTime cannot exceed 7 days."));
    }
    let fills = exchange.fills.iter().map(|fill| {
        let order = &exchange.orders[fill.order];
        let (kind, stop_type) = match order.cause {
            Cause::Request => ("Trade", "UNKNOWN"),
            Cause::Stop => ("Trade", "StopLoss"),
            Cause::Target => ("Trade", "TakeProfit"),
            Cause::Liquidation => ("BustTrade", ""),
        };
        let row = json!({
            "execType": kind, "stopOrderType": stop_type, "orderLinkId": order.client_id, "side": side(fill.qty),
            "execQty": fill.qty.abs(), "execPrice": order.price, "execFee": fee(fill.qty, order.price),
        });
        (fill.at, row)
    });
    // A funding row looks like a fill of the whole position.
    let whole = exchange.orders.first().map_or(Decimal::ONE, |entry| -entry.qty);
    let funding = exchange.funding.iter().map(|(at, paid)| {
        (
            *at,
            json!({
                "execType": "Funding", "side": side(whole), "execQty": whole.abs(), "execPrice": exchange.price,
                "execFee": paid,
            }),
        )
    });
    let rows =
        fills.chain(funding).filter(|(at, _)| (start..=end).contains(&at.as_millisecond())).map(|(at, mut row)| {
            row["execId"] = at.to_string().into();
            row["execTime"] = at.as_millisecond().to_string().into();
            row
        });
    Ok(paged(request, rows.rev().collect()))
}
