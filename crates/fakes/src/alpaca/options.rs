//! Option chains and orders. A multi-leg price is what the buyer pays, and a wrong sign is not rejected.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use rust_decimal::{Decimal, prelude::ToPrimitive};
use serde_json::{Map, Value, json};

use super::{Answer, INTENT_MISMATCH, Kind, NOT_CANCELABLE, id_of, order, page};
use crate::{
    Request,
    request::{number, text},
};

pub struct OptionBook {
    /// The bid and ask, by OCC symbol.
    pub quotes: BTreeMap<String, (Decimal, Decimal)>,
    pub positions: BTreeMap<String, i64>,
    pub orders: Vec<Value>,
    pub activities: Vec<Value>,
    pub level: u8,
    /// Otherwise an order fills only at the bid or ask.
    pub fills_at_mid: bool,
    /// A resting order fills at its limit just as its cancel arrives.
    pub fills_beat_cancels: bool,
}

impl Default for OptionBook {
    fn default() -> OptionBook {
        let (quotes, positions, orders, activities) = Default::default();
        OptionBook { quotes, positions, orders, activities, level: 3, fills_at_mid: false, fills_beat_cancels: false }
    }
}

fn direction(leg: &Value) -> i64 {
    if leg["side"] == "buy" { 1 } else { -1 }
}

impl OptionBook {
    fn listed(&self, request: &Request) -> impl Iterator<Item = (&String, &(Decimal, Decimal))> {
        let [first, last] = ["gte", "lte"].map(|end| request.param(&format!("expiration_date_{end}")).replace('-', ""));
        self.quotes
            .iter()
            .filter(move |(symbol, _)| (first.clone()..=last.clone()).contains(&format!("20{}", &symbol[3..9])))
    }

    pub(super) fn contracts(&self, request: &Request) -> Value {
        let row = |(symbol, _)| json!({"symbol": symbol, "tradable": true, "multiplier": "100", "open_interest": null});
        let (rows, token) = page(request, self.listed(request).map(row));
        json!({"option_contracts": rows, "next_page_token": token})
    }

    pub(super) fn snapshots(&self, request: &Request, now: Timestamp) -> Value {
        let row = |(symbol, (bid, ask)): (&String, &(Decimal, Decimal))| {
            (symbol.clone(), json!({"latestQuote": {"bp": bid.to_f64(), "ap": ask.to_f64(), "t": now}}))
        };
        let (rows, token) = page(request, self.listed(request).map(row));
        json!({"snapshots": Map::from_iter(rows), "next_page_token": token})
    }

    pub(super) fn place(&mut self, body: &Value, now: Timestamp) -> Answer {
        let is_multi = body["order_class"] == "mleg";
        let legs = if is_multi { body["legs"].as_array().unwrap().clone() } else { vec![body.clone()] };
        let (qty, limit) = (number(body, "qty").unwrap(), number(body, "limit_price").unwrap());
        let distinct = legs.iter().map(|leg| text(leg, "symbol")).collect::<BTreeSet<_>>().len();
        let contradicts = |leg: &Value| {
            let opposite = -direction(leg) * self.positions.get(text(leg, "symbol")).unwrap_or(&0);
            if text(leg, "position_intent").ends_with("close") { Decimal::from(opposite) < qty } else { opposite > 0 }
        };
        match () {
            () if is_multi && (distinct != legs.len() || !(2..=4).contains(&distinct) || !body["symbol"].is_null()) => {
                return Err((422, "invalid legs"));
            }
            () if !is_multi && (body["side"].is_null() || limit <= Decimal::ZERO) => {
                return Err((422, "side and a positive price are required"));
            }
            () if limit.normalize().scale() > 2 => return Err((422, "sub-penny increment")),
            () if legs.iter().any(contradicts) => return Err(INTENT_MISMATCH),
            () => {}
        }
        let leg_cost = |leg: &Value| {
            let (bid, ask) = self.quotes[text(leg, "symbol")];
            let natural = if direction(leg) > 0 { ask } else { bid };
            Decimal::from(direction(leg)) * if self.fills_at_mid { (bid + ask) / Decimal::TWO } else { natural }
        };
        let cost = legs
            .iter()
            .map(leg_cost)
            .sum::<Decimal>()
            .round_dp_with_strategy(2, rust_decimal::RoundingStrategy::ToNegativeInfinity);
        let (index, sign) = (self.orders.len(), if is_multi { Decimal::ONE } else { direction(body).into() });
        let leg = |leg: &Value| {
            let own = json!({
                "symbol": leg["symbol"], "side": leg["side"], "position_intent": leg["position_intent"],
                "status": "new",
            });
            order(id_of(Kind::Options, index), now, own)
        };
        let own = json!({
            "client_order_id": body["client_order_id"], "order_class": if is_multi { "mleg" } else { "" },
            "symbol": text(body, "symbol"), "side": text(body, "side"), "qty": qty, "type": "limit",
            "time_in_force": "day", "limit_price": limit, "status": "new",
            "legs": is_multi.then(|| Value::from_iter(legs.iter().map(leg))),
        });
        self.orders.push(order(id_of(Kind::Options, index), now, own));
        if limit * sign >= cost {
            self.fill(index, cost * sign);
        }
        Ok(self.orders[index].clone())
    }

    pub(super) fn cancel(&mut self, index: usize) -> Answer {
        match self.orders[index]["status"] == "new" {
            true if self.fills_beat_cancels => self.fill(index, number(&self.orders[index], "limit_price").unwrap()),
            true => self.orders[index]["status"] = "canceled".into(),
            false => return Err(NOT_CANCELABLE),
        }
        Ok(Value::Null)
    }

    fn fill(&mut self, index: usize, price: Decimal) {
        let order = &mut self.orders[index];
        (order["status"], order["filled_qty"], order["filled_avg_price"]) =
            ("filled".into(), order["qty"].clone(), json!(price));
        let qty = number(order, "qty").unwrap().to_i64().unwrap();
        for leg in order["legs"].as_array().map_or(std::slice::from_ref(order), Vec::as_slice) {
            *self.positions.entry(text(leg, "symbol").into()).or_default() += direction(leg) * qty;
        }
        self.positions.retain(|_, held| *held != 0);
    }
}
