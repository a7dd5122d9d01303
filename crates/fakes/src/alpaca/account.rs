//! An account with several markets: a request goes to the one that it is about, and a list covers them all.

use serde_json::Value;

use crate::{Request, SECRET, accounts::Caller, request::text};

/// The middle of every order's id. Its first group is changed to say which market keeps the order.
const ID_MIDDLE: &str = "-0000-4000-8000-";

pub(crate) fn answer(caller: &mut Caller, request: &Request) -> (u16, Value) {
    let Some(account) = caller.account.filter(|_| request.header("apca-api-secret-key") == SECRET) else {
        return super::refusal((401, "request is not authorized"));
    };
    let named = market_named(caller, request);
    let every = 0..caller.markets.len();
    let mut ask = |market: usize| {
        let (status, reply) = super::answer(&mut caller.markets[market], request);
        let marked = reply.to_string().replace(ID_MIDDLE, &format!("-{market:04}-4000-8000-"));
        (status, serde_json::from_str::<Value>(&marked).unwrap())
    };
    match (request.method.as_str(), request.path.as_str(), named) {
        ("GET", "/v2/account", _) => {
            let (status, mut reply) = ask(0);
            reply["id"] = format!("acc00000-0000-4000-8000-{account:012}").into();
            (status, reply)
        }
        ("GET", "/v2/positions" | "/v2/orders", None) => {
            (200, every.flat_map(|market| ask(market).1.as_array().cloned().unwrap()).collect())
        }
        ("GET", "/v2/orders:by_client_order_id", _) => every.map(ask).min_by_key(|(status, _)| *status).unwrap(),
        _ => ask(named.unwrap_or(0)),
    }
}

fn market_named(caller: &Caller, request: &Request) -> Option<usize> {
    if let Some(id) = request.path.strip_prefix("/v2/orders/") {
        return id.split('-').nth(1)?.parse().ok();
    }
    let asset = request.path.strip_prefix("/v2/assets/").unwrap_or_default();
    let symbol = request.param("symbols") + text(&request.json(), "symbol") + asset;
    caller.markets.iter().position(|exchange| exchange.symbol == symbol)
}
