//! Option chains and orders. A multi-leg price is what the buyer pays, and a wrong sign is not rejected.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{Timestamp, ToSpan, civil::Date};
use rust_decimal::{Decimal, dec, prelude::ToPrimitive};
use serde_json::{Map, Value, json};

use super::{Answer, INTENT_MISMATCH, Kind, NOT_CANCELABLE, Refusal, id_of, order, page};
use crate::{
    Exchange, Request,
    request::{number, text},
};

const UNCOVERED: Refusal = (422, "mleg uncovered short contracts not allowed, please use single leg order");
const NAKED: Refusal = (403, "account not eligible to trade uncovered option contracts");
const OPPOSITE_ORDER: Refusal = (403, "cannot open a long buy while a short sell order is open");
const HELD_BY_ORDERS: Refusal = (403, "insufficient qty available for order");
const OFF_TICK: Refusal = (422, "limit price does not fulfill the minimum price increment");
/// These trade in pennies at any price.
const ALWAYS_IN_PENNIES: [&str; 3] = ["SPY", "QQQ", "IWM"];
const SHARES_PER_CONTRACT: i64 = 100;

pub struct OptionBook {
    /// The bid and ask, by OCC symbol.
    pub quotes: BTreeMap<String, (Decimal, Decimal)>,
    pub positions: BTreeMap<String, i64>,
    /// The average price at which each was opened.
    pub entry_prices: BTreeMap<String, Decimal>,
    /// The underlying's ex-dividend dates. Each is paid a month later.
    pub dividends: Vec<Date>,
    pub orders: Vec<Value>,
    pub activities: Vec<Value>,
    pub level: u8,
    /// The contracts' `ppind`: ticks of 0.01 and 0.05, and not of 0.05 and 0.10.
    pub is_penny_program: bool,
    /// Otherwise an order fills only at the bid or ask.
    pub fills_at_mid: bool,
    /// A resting order fills at its limit just as its cancel arrives.
    pub fills_beat_cancels: bool,
}

impl Default for OptionBook {
    fn default() -> OptionBook {
        OptionBook {
            quotes: BTreeMap::new(),
            positions: BTreeMap::new(),
            entry_prices: BTreeMap::new(),
            dividends: Vec::new(),
            orders: Vec::new(),
            activities: Vec::new(),
            level: 3,
            is_penny_program: true,
            fills_at_mid: false,
            fills_beat_cancels: false,
        }
    }
}

fn direction(leg: &Value) -> i64 {
    if leg["side"] == "buy" { 1 } else { -1 }
}

fn opens(leg: &Value) -> bool {
    text(leg, "position_intent").ends_with("open")
}

/// A plain order is its own only leg.
fn legs_of(order: &Value) -> &[Value] {
    order["legs"].as_array().map_or(std::slice::from_ref(order), Vec::as_slice)
}

fn whole(order: &Value, name: &str) -> i64 {
    number(order, name).unwrap().to_i64().unwrap()
}

fn is_open(order: &Value) -> bool {
    order["status"] == "new" || order["status"] == "partially_filled"
}

fn unfilled(order: &Value) -> i64 {
    whole(order, "qty") - whole(order, "filled_qty")
}

/// The parts of an OCC symbol.
struct Occ<'a> {
    root: &'a str,
    expiry: &'a str,
    is_put: bool,
    strike: Decimal,
}

impl Occ<'_> {
    fn of(symbol: &str) -> Occ<'_> {
        let (root, tail) = symbol.split_at(symbol.len() - 15);
        Occ {
            root,
            expiry: &tail[..6],
            is_put: &tail[6..7] == "P",
            strike: Decimal::new(tail[7..].parse().unwrap(), 3),
        }
    }
}

/// Each leg that is sold needs one of its own that is bought in the same order: of the same right, and expiring no
/// sooner. Buying a short back does not cover a new one, which is why a lone short cannot be rolled.
fn is_covered(legs: &[Value]) -> bool {
    let (mut bought, mut sold): (Vec<_>, Vec<_>) = legs.iter().partition(|leg| direction(leg) > 0);
    // New shorts have the fewest legs to choose from, so they choose first.
    sold.sort_by_key(|leg| !opens(leg));
    for sale in sold {
        let short = Occ::of(text(sale, "symbol"));
        let covers = |purchase: &&Value| {
            let long = Occ::of(text(purchase, "symbol"));
            long.is_put == short.is_put && long.expiry >= short.expiry && (opens(purchase) || !opens(sale))
        };
        let Some(index) = bought.iter().position(covers) else { return false };
        bought.remove(index);
    }
    true
}

impl Exchange {
    /// Assigns `count` of a short option. The contracts go, and their shares are bought or sold at the strike.
    pub fn assign(&mut self, symbol: &str, count: i64) {
        let held = self.options.positions.get_mut(symbol).unwrap();
        assert!(0 < count && count <= -*held, "{count} {symbol} are not held short");
        *held += count;
        self.options.positions.retain(|_, held| *held != 0);
        let contract = Occ::of(symbol);
        self.position += Decimal::from(count * SHARES_PER_CONTRACT * if contract.is_put { 1 } else { -1 });
        self.entry_price = contract.strike;
        let id = self.options.activities.len().to_string();
        self.options.activities.push(json!({
            "id": id, "activity_type": "OPASN", "symbol": symbol, "qty": count.to_string(), "status": "executed",
        }));
    }

    /// An option order that was sent earlier reaches the venue only now. False if it is refused.
    pub fn receive_late(&mut self, body: &Value) -> bool {
        let now = self.now();
        self.options.place(body, now).is_ok()
    }
}

impl OptionBook {
    fn listed(&self, request: &Request) -> impl Iterator<Item = (&String, &(Decimal, Decimal))> {
        let [first, last] = ["gte", "lte"].map(|end| request.param(&format!("expiration_date_{end}")).replace('-', ""));
        self.quotes
            .iter()
            .filter(move |(symbol, _)| (first.clone()..=last.clone()).contains(&format!("20{}", &symbol[3..9])))
    }

    pub(super) fn contracts(&self, request: &Request) -> Value {
        let row = |(symbol, _)| {
            json!({
                "symbol": symbol, "tradable": true, "multiplier": "100", "open_interest": null,
                "ppind": self.is_penny_program,
            })
        };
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

    /// The dates select by the day of payment, and both default to today. A kind with no rows has no member.
    pub(super) fn corporate_actions(&self, request: &Request, now: Timestamp) -> Value {
        let today = jiff::tz::Offset::UTC.to_datetime(now).date();
        let [start, end] = ["start", "end"].map(|name| request.param(name).parse().unwrap_or(today));
        let paid = self.dividends.iter().map(|ex_date| (ex_date, *ex_date + 1.month()));
        let rows = paid.filter(|(_, paid)| (start..=end).contains(paid)).map(|(ex_date, paid)| {
            json!({"symbol": request.param("symbols"), "rate": 0.5, "ex_date": ex_date, "process_date": paid})
        });
        let (rows, token) = page(request, rows);
        let actions = if rows.is_empty() { json!({}) } else { json!({"cash_dividends": rows}) };
        json!({"corporate_actions": actions, "next_page_token": token})
    }

    /// Newest first. Only the open ones, unless the request says otherwise, and none if it asks for a stock's.
    pub(super) fn listed_orders(&self, request: &Request) -> impl Iterator<Item = Value> {
        let is_for_stocks = !request.param("symbols").is_empty();
        let status = request.param("status");
        let is_asked_for = move |order: &&Value| match status.as_str() {
            "all" => true,
            "closed" => !is_open(order),
            _ => is_open(order),
        };
        self.orders.iter().rev().filter(move |_| !is_for_stocks).filter(is_asked_for).cloned()
    }

    fn tick(&self, symbol: &str, price: Decimal) -> Decimal {
        match (self.is_penny_program, price < dec!(3)) {
            _ if ALWAYS_IN_PENNIES.contains(&Occ::of(symbol).root) => dec!(0.01),
            (true, true) => dec!(0.01),
            (true, false) | (false, true) => dec!(0.05),
            (false, false) => dec!(0.10),
        }
    }

    fn check_shape(&self, body: &Value) -> Result<(), Refusal> {
        let limit = number(body, "limit_price").unwrap();
        if limit.normalize().scale() > 2 {
            return Err((422, "sub-penny increment"));
        }
        if body["order_class"] == "mleg" {
            let legs = legs_of(body);
            let distinct = legs.iter().map(|leg| text(leg, "symbol")).collect::<BTreeSet<_>>().len();
            if distinct != legs.len() || !(2..=4).contains(&distinct) || !body["symbol"].is_null() {
                return Err((422, "invalid legs"));
            }
            return if is_covered(legs) { Ok(()) } else { Err(UNCOVERED) };
        }
        if body["side"].is_null() || limit <= Decimal::ZERO {
            return Err((422, "side and a positive price are required"));
        }
        if !(limit % self.tick(text(body, "symbol"), limit)).is_zero() {
            return Err(OFF_TICK);
        }
        if body["position_intent"] == "sell_to_open" { Err(NAKED) } else { Ok(()) }
    }

    /// Holdings net by contract, so a leg has to agree with what is held and with what is on order.
    fn check_leg(&self, leg: &Value, qty: i64) -> Result<(), Refusal> {
        let held_the_other_way = -direction(leg) * self.positions.get(text(leg, "symbol")).unwrap_or(&0);
        let contradicts = if opens(leg) { held_the_other_way > 0 } else { held_the_other_way < qty };
        if contradicts {
            return Err(INTENT_MISMATCH);
        }
        let mut available = held_the_other_way;
        for order in self.orders.iter().filter(|order| is_open(order)) {
            for resting in legs_of(order).iter().filter(|resting| resting["symbol"] == leg["symbol"]) {
                if opens(leg) && opens(resting) && direction(resting) != direction(leg) {
                    return Err(OPPOSITE_ORDER);
                }
                if !opens(resting) {
                    available -= unfilled(order);
                }
            }
        }
        if !opens(leg) && available < qty { Err(HELD_BY_ORDERS) } else { Ok(()) }
    }

    pub(super) fn place(&mut self, body: &Value, now: Timestamp) -> Answer {
        let is_multi = body["order_class"] == "mleg";
        let legs = legs_of(body);
        let qty = number(body, "qty").unwrap();
        let limit = number(body, "limit_price").unwrap();
        self.check_shape(body)?;
        for leg in legs {
            self.check_leg(leg, whole(body, "qty"))?;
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
        let index = self.orders.len();
        let sign = if is_multi { Decimal::ONE } else { direction(body).into() };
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
            "position_intent": text(body, "position_intent"), "asset_class": if is_multi { "" } else { "us_option" },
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
        match is_open(&self.orders[index]) {
            true if self.fills_beat_cancels => self.fill(index, number(&self.orders[index], "limit_price").unwrap()),
            true => self.orders[index]["status"] = "canceled".into(),
            false => return Err(NOT_CANCELABLE),
        }
        Ok(Value::Null)
    }

    /// The indexes of the orders that can still fill.
    pub fn resting(&self) -> Vec<usize> {
        (0..self.orders.len()).filter(|index| is_open(&self.orders[*index])).collect()
    }

    /// Fills up to `most` of a resting order, at its limit.
    pub fn fill_resting(&mut self, index: usize, most: i64) {
        let order = &self.orders[index];
        self.fill_some(index, most.min(unfilled(order)), number(order, "limit_price").unwrap());
    }

    fn fill(&mut self, index: usize, price: Decimal) {
        self.fill_some(index, unfilled(&self.orders[index]), price);
    }

    fn fill_some(&mut self, index: usize, qty: i64, price: Decimal) {
        let order = &mut self.orders[index];
        order["filled_qty"] = (whole(order, "filled_qty") + qty).to_string().into();
        order["filled_avg_price"] = json!(price);
        order["status"] = if unfilled(order) == 0 { "filled" } else { "partially_filled" }.into();
        // Each leg trades at its natural price, and the first takes up the difference from the order's.
        let natural = |leg: &Value| {
            let (bid, ask) = self.quotes.get(text(leg, "symbol")).copied().unwrap_or_default();
            if direction(leg) > 0 { ask } else { bid }
        };
        let legs = legs_of(order);
        let mut difference =
            price - legs.iter().map(|leg| Decimal::from(direction(leg)) * natural(leg)).sum::<Decimal>();
        for leg in legs {
            let symbol = text(leg, "symbol");
            let held = self.positions.entry(symbol.into()).or_default();
            let share = Decimal::from(direction(leg)) * std::mem::take(&mut difference);
            let leg_price = if legs.len() == 1 { price } else { natural(leg) + share };
            if opens(leg) {
                let average = self.entry_prices.entry(symbol.into()).or_default();
                let paid = *average * Decimal::from(held.abs()) + leg_price * Decimal::from(qty);
                *average = (paid / Decimal::from(held.abs() + qty)).round_dp(4);
            }
            *held += direction(leg) * qty;
        }
        self.positions.retain(|_, held| *held != 0);
    }
}
