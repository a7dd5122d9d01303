//! Alpaca's trading and data hosts, as one. This file has the routes, the account and the quotes.

pub(crate) mod account;
mod bars;
pub(crate) mod options;
mod stocks;

use jiff::Timestamp;
use rust_decimal::{Decimal, prelude::ToPrimitive};
use serde_json::{Value, json};

use crate::{Exchange, Request, exchange::EQUITY, request::text};

type Refusal = (u16, &'static str);
type Answer = Result<Value, Refusal>;

const NOT_FOUND: Refusal = (404, "order not found");
const NOT_CANCELABLE: Refusal = (422, "order is not cancelable");
const DUPLICATE: Refusal = (422, "client_order_id must be unique");
const INTENT_MISMATCH: Refusal = (422, "position intent mismatch");
const PAGE_ROWS: usize = 500;

/// One market's answer to a request whose key has been checked.
fn answer(exchange: &mut Exchange, request: &Request) -> (u16, Value) {
    match route(exchange, request) {
        Ok(Value::Null) => (204, Value::Null),
        Ok(reply) => (200, reply),
        Err(refused) => refusal(refused),
    }
}

fn refusal((status, message): Refusal) -> (u16, Value) {
    (status, json!({"code": u32::from(status) * 100_000 + 10_000, "message": message}))
}

fn route(exchange: &mut Exchange, request: &Request) -> Answer {
    let body = request.json();
    let now = exchange.now();
    let by_client_id = |id: &str| {
        stocks::orders(exchange)
            .into_iter()
            .chain(exchange.options.orders.clone())
            .find(|order| order["client_order_id"] == id)
    };
    let segments: Vec<_> = request.path.split('/').skip(2).collect();
    match (request.method.as_str(), &segments[..]) {
        ("GET", ["assets", symbol]) if *symbol == exchange.symbol && !exchange.quirks.is_delisted => {
            Ok(json!({"symbol": exchange.symbol, "class": "us_equity", "status": "active", "tradable": true}))
        }
        ("GET", ["assets", _]) => Err((404, "asset not found")),
        _ if exchange.quirks.is_delisted
            && (request.param("symbols") == exchange.symbol || body["symbol"] == exchange.symbol) =>
        {
            Err((422, "asset is not active"))
        }
        ("GET", ["account"]) => Ok(json!({
            "status": "ACTIVE", "equity": EQUITY, "buying_power": EQUITY * Decimal::TWO, "multiplier": "2",
            "options_buying_power": EQUITY, "options_trading_level": exchange.options.level, "trading_blocked": false,
        })),
        ("GET", ["account", "activities"]) => Ok(exchange.options.activities.clone().into()),
        ("GET", ["clock"]) => Ok(json!({"timestamp": now, "is_open": !exchange.quirks.market_is_closed})),
        ("GET", ["positions"]) => {
            let legs =
                exchange.options.positions.iter().map(|(symbol, qty)| (&**symbol, "us_option", Decimal::from(*qty)));
            let held =
                legs.chain([(&*exchange.symbol, "us_equity", exchange.position)]).filter(|(.., qty)| !qty.is_zero());
            let row = |(symbol, class, qty): (&str, &str, Decimal)| {
                let side = if qty.is_sign_negative() { "short" } else { "long" };
                let of_option = exchange.options.entry_prices.get(symbol).copied();
                let entry_price = of_option.unwrap_or(exchange.entry_price.max(Decimal::ONE));
                json!({
                    "symbol": symbol, "asset_class": class, "qty": qty, "side": side,
                    "avg_entry_price": entry_price, "current_price": exchange.price,
                })
            };
            Ok(held.map(row).collect())
        }
        ("GET", ["stocks", "quotes", "latest"]) => {
            let price = exchange.price.to_f64();
            Ok(json!({"quotes": {request.param("symbols"): {"bp": price, "ap": price, "t": now}}}))
        }
        ("GET", ["stocks", "bars"]) => bars::bars(exchange, request, now),
        ("GET", ["corporate-actions"]) => Ok(exchange.options.corporate_actions(request, now)),
        ("GET", ["options", "contracts"]) => Ok(exchange.options.contracts(request)),
        ("GET", ["options", "snapshots", _]) if exchange.quirks.lacks_opra && request.param("feed") == "opra" => {
            Err((403, "OPRA agreement is not signed"))
        }
        ("GET", ["options", "snapshots", _]) => Ok(exchange.options.snapshots(request, now)),
        ("GET", ["orders"]) => Ok(exchange.options.listed_orders(request).chain(stocks::orders(exchange)).collect()),
        ("GET", ["orders:by_client_order_id"]) => by_client_id(&request.param("client_order_id")).ok_or(NOT_FOUND),
        ("POST" | "PATCH", _) if by_client_id(text(&body, "client_order_id")).is_some() => Err(DUPLICATE),
        ("POST", ["orders"]) if body["symbol"] == exchange.symbol => stocks::place(exchange, &body),
        ("POST", ["orders"]) => exchange.options.place(&body, now),
        ("PATCH", ["orders", id]) => stocks::replace(exchange, id, &body),
        ("DELETE", ["orders", id]) => match parts(id) {
            (Kind::Options, index) => exchange.options.cancel(index),
            (kind, index) => stocks::cancel(exchange, kind, index),
        },
        other => panic!("the fake has no {other:?}"),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Plain,
    Target,
    Stop,
    Replaced,
    Options,
}

/// An id is a UUID, here one that says where its order is kept.
fn id_of(kind: Kind, index: usize) -> String {
    format!("0000000{}-0000-4000-8000-{index:012}", kind as u8)
}

fn parts(id: &str) -> (Kind, usize) {
    let kinds = [Kind::Plain, Kind::Target, Kind::Stop, Kind::Replaced, Kind::Options];
    (kinds[id[..8].parse::<usize>().unwrap()], id[24..].parse().unwrap())
}

/// The members that every order has, with `own` laid over them.
fn order(id: String, at: Timestamp, own: Value) -> Value {
    let mut order = json!({
        "client_order_id": id, "id": id, "created_at": at, "updated_at": at, "submitted_at": at, "filled_at": null,
        "filled_qty": "0", "filled_avg_price": null, "order_class": "simple", "time_in_force": "gtc",
        "extended_hours": false, "legs": null,
    });
    order.as_object_mut().unwrap().extend(own.as_object().unwrap().clone());
    order
}

/// The first page is empty, and still has a token.
fn page<T>(request: &Request, rows: impl Iterator<Item = T>) -> (Vec<T>, Option<String>) {
    let Some(at) = request.param("page_token").strip_suffix("+/=").map(|at| at.parse::<usize>().unwrap()) else {
        return (Vec::new(), Some("0+/=".into()));
    };
    let rows: Vec<_> = rows.skip(at).take(PAGE_ROWS).collect();
    let token = (rows.len() == PAGE_ROWS).then(|| format!("{}+/=", at + PAGE_ROWS));
    (rows, token)
}
