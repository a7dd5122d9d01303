//! Bracket and OCO orders. Open exits hold the shares, and cancelling one cancels its partner.

use rust_decimal::Decimal;
use serde_json::{Value, json};

use super::{Answer, INTENT_MISMATCH, Kind, NOT_CANCELABLE, id_of, order, parts};
use crate::{
    Cause, Exchange, Status,
    exchange::TimeInForce,
    request::{number, text},
};

const OFF_TICK: (u16, &str) = (422, "sub-penny increment does not fulfill minimum pricing criteria");
const BAD_STOP: (u16, &str) = (422, "stop_loss.stop_price is invalid");

pub(super) fn place(exchange: &mut Exchange, body: &Value) -> Answer {
    let id = text(body, "client_order_id");
    let shares = number(body, "qty").filter(|qty| exchange.is_on_lot(*qty)).ok_or((422, "qty must be whole"))?;
    let qty = if body["side"] == "buy" { shares } else { -shares };
    let stop = number(&body["stop_loss"], "stop_price");
    let target = number(&body["take_profit"], "limit_price");
    if !exchange.are_on_tick([stop, target, number(body, "limit_price")]) {
        return Err(OFF_TICK);
    }
    if body["type"] == "market" && exchange.quirks.refuses_closes {
        return Err((422, "market order rejected due to trading halt on symbol"));
    }
    let levels = || [Some(stop.unwrap()), Some(target.unwrap())];
    if qty * exchange.position < Decimal::ZERO && !exchange.live_stops().is_empty() {
        return Err((403, "insufficient qty available for order"));
    }
    match text(body, "order_class") {
        "bracket" if !["day", "gtc"].contains(&text(body, "time_in_force")) => {
            return Err((422, "bracket orders support only day and gtc time_in_force"));
        }
        "bracket" => {
            let entry = exchange.submit(id, qty, number(body, "limit_price"));
            exchange.add_exits("", Some(entry), -qty, levels());
            exchange.arrive(entry, TimeInForce::GoodTillCancelled);
        }
        "oco" if !exchange.reduces(qty) || !exchange.accepts_stop(stop.unwrap()) => return Err(BAD_STOP),
        "oco" => exchange.add_exits(id, None, qty, levels()),
        _ if text(body, "position_intent").ends_with("close") && !exchange.reduces(qty) => return Err(INTENT_MISMATCH),
        _ => {
            exchange.submit(id, qty, None);
        }
    }
    Ok(orders(exchange).into_iter().find(|order| order["client_order_id"] == id).unwrap())
}

pub(super) fn replace(exchange: &mut Exchange, id: &str, body: &Value) -> Answer {
    let (kind, index) = parts(id);
    let (cause, field) = match kind {
        Kind::Stop => (Cause::Stop, "stop_price"),
        Kind::Target => (Cause::Target, "limit_price"),
        _ => return Err((422, "order is not open")),
    };
    let price = number(body, field).unwrap();
    if !exchange.are_on_tick([Some(price)]) {
        return Err(OFF_TICK);
    }
    if exchange.exits[index].status != Status::Open || (kind == Kind::Stop && !exchange.accepts_stop(price)) {
        return Err(BAD_STOP);
    }
    let exits = &mut exchange.exits[index];
    let level = if kind == Kind::Stop { &mut exits.stop } else { &mut exits.target };
    *level = Some(price);
    exits.replacements.push((cause, text(body, "client_order_id").into()));
    Ok(exit(exchange, index, kind))
}

pub(super) fn cancel(exchange: &mut Exchange, kind: Kind, index: usize) -> Answer {
    let is_in_time = match (kind, exchange.exits.get_mut(index)) {
        (Kind::Target | Kind::Stop, Some(exits)) if matches!(exits.status, Status::Open | Status::Held) => {
            exits.status = Status::Cancelled;
            true
        }
        _ => kind == Kind::Plain && exchange.cancel(index),
    };
    is_in_time.then_some(Value::Null).ok_or(NOT_CANCELABLE)
}

/// Nested: a bracket under its entry, an OCO's stop under its target, and a replacement on its own.
pub(super) fn orders(exchange: &Exchange) -> Vec<Value> {
    let mut heads: Vec<_> = (0..exchange.orders.len()).map(|index| plain(exchange, index)).collect();
    for (index, exits) in exchange.exits.iter().enumerate() {
        let [mut target, stop] = [Kind::Target, Kind::Stop].map(|kind| {
            let mut versions = versions(exchange, index, kind);
            heads.extend(versions.drain(1..));
            versions.remove(0)
        });
        if let Some(entry) = exits.entry {
            heads[entry]["order_class"] = "bracket".into();
            heads[entry]["legs"] = json!([target, stop]);
        } else {
            target["client_order_id"] = exits.client_id.as_str().into();
            target["legs"] = json!([stop]);
            heads.push(target);
        }
    }
    let fired = exchange.exits.iter().filter_map(|exits| exits.fired);
    let forgotten =
        (0..exchange.orders.len()).filter(|index| !exchange.remembers(*index) && !has_live_legs(exchange, *index));
    let hidden: Vec<_> = fired.chain(forgotten).map(|index| id_of(Kind::Plain, index)).collect();
    heads.into_iter().filter(|head| !hidden.iter().any(|id| head["id"] == *id)).rev().collect()
}

fn has_live_legs(exchange: &Exchange, entry: usize) -> bool {
    exchange.exits.iter().any(|exits| exits.entry == Some(entry) && exits.status == Status::Open)
}

/// A stop or a target as it was first placed, and then each order that replaced it.
fn versions(exchange: &Exchange, index: usize, kind: Kind) -> Vec<Value> {
    let cause = if kind == Kind::Target { Cause::Target } else { Cause::Stop };
    let mut versions = vec![exit(exchange, index, kind)];
    let replacements = exchange.exits[index].replacements.iter().enumerate();
    for (nth, (_, client_id)) in replacements.filter(|(_, (replaced, _))| *replaced == cause) {
        let mut newest = exit(exchange, index, kind);
        if !client_id.is_empty() {
            newest["client_order_id"] = client_id.as_str().into();
        }
        let old = versions.last_mut().unwrap();
        old["id"] = id_of(Kind::Replaced, index * 1_000 + nth).into();
        old["status"] = "replaced".into();
        old["filled_qty"] = "0".into();
        versions.push(newest);
    }
    for newer in 1..versions.len() {
        versions[newer - 1]["replaced_by"] = versions[newer]["id"].clone();
    }
    versions
}

fn side(qty: Decimal) -> &'static str {
    if qty > Decimal::ZERO { "buy" } else { "sell" }
}

fn plain(exchange: &Exchange, index: usize) -> Value {
    let plain = &exchange.orders[index];
    let status = match plain.status {
        Status::Filled => "filled",
        Status::Cancelled => "canceled",
        _ if plain.filled.is_zero() => "new",
        _ => "partially_filled",
    };
    let own = json!({
        "client_order_id": if plain.client_id.is_empty() { format!("generated{index}") } else { plain.client_id.clone() },
        "symbol": exchange.symbol, "side": side(plain.qty), "qty": plain.qty.abs(), "status": status,
        "limit_price": plain.limit, "type": if plain.limit.is_some() { "limit" } else { "market" },
        "filled_qty": plain.filled.abs(), "filled_avg_price": plain.price,
        "filled_at": (plain.status == Status::Filled).then_some(plain.at),
        "created_at": plain.placed_at, "submitted_at": plain.placed_at,
    });
    order(id_of(Kind::Plain, index), plain.at, own)
}

fn exit(exchange: &Exchange, index: usize, kind: Kind) -> Value {
    let exits = &exchange.exits[index];
    let cause = if kind == Kind::Target { Cause::Target } else { Cause::Stop };
    let fill = exits.fired.map(|fired| &exchange.orders[fired]).filter(|fired| fired.cause == cause);
    let status = match exits.status {
        _ if fill.is_some() => "filled",
        Status::Open if kind == Kind::Target => "new",
        // A stop says this both before its entry fills and while it is live.
        Status::Open | Status::Held => "held",
        Status::Filled | Status::Cancelled => "canceled",
    };
    let own = json!({
        "symbol": exchange.symbol, "side": side(exits.qty), "qty": exits.qty.abs(), "status": status,
        "type": if kind == Kind::Target { "limit" } else { "stop" },
        "limit_price": (kind == Kind::Target).then_some(exits.target),
        "stop_price": (kind != Kind::Target).then_some(exits.stop),
        "filled_qty": fill.map_or(Decimal::ZERO, |fill| fill.filled.abs()),
        "filled_avg_price": fill.and_then(|fill| fill.price), "filled_at": fill.map(|fill| fill.at),
    });
    order(id_of(kind, index), exchange.now(), own)
}
