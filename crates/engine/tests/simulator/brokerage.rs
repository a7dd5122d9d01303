//! One Alpaca account's options: their quotes, and what the broker's own ledger says of the condor.

use std::{
    cell::Cell,
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
};

use jiff::{ToSpan, civil::Date};
use lastword_fakes::{COIN, Exchange};
use lastword_gate::options::{Contract, Right, Spread};
use rust_decimal::{Decimal, dec};
use serde_json::Value;

const SPOT: i64 = 500;
pub const WIDTH: i64 = 5;
const NEAREST_SHORT: i64 = 30;
/// The steps from the nearest short of a condor to a fly's.
pub const AT_THE_MONEY: i64 = -NEAREST_SHORT / WIDTH;
/// By the steps from the nearest short outwards.
const FIRST_EXPIRYS_MIDS: [(i64, Decimal); 6] = [
    (AT_THE_MONEY, dec!(2.40)),
    (AT_THE_MONEY + 1, dec!(2.00)),
    (0, dec!(1.60)),
    (1, dec!(1.20)),
    (2, dec!(0.90)),
    (3, dec!(0.70)),
];
pub const EXPIRIES: i64 = 2;
const HALF_SPREAD: Decimal = dec!(0.01);
/// For the rounding of mids, a share.
const ROUNDING: Decimal = dec!(0.02);

pub struct Brokerage {
    exchange: Arc<Mutex<Exchange>>,
    first_expiry: Date,
    /// The account's `exit_at_loss_multiple`.
    pub loss_multiple: Option<Decimal>,
    /// The ledger cannot tell two condors apart.
    pub condors_opened: Cell<usize>,
    /// Whether the loss has ever been as large as the rule asks for.
    has_touched_the_rule: Cell<bool>,
}

/// Whether the condor's loss has reached the standing rule, by the broker's ledger.
#[derive(Clone, Copy, PartialEq)]
pub enum Loss {
    Under,
    Near,
    Over,
}

impl Brokerage {
    pub fn new(exchange: Arc<Mutex<Exchange>>, today: Date, loss_multiple: Option<Decimal>) -> Brokerage {
        let first_expiry = today.nth_weekday(5, jiff::civil::Weekday::Friday).unwrap();
        let brokerage = Brokerage {
            exchange,
            first_expiry,
            loss_multiple,
            condors_opened: 0.into(),
            has_touched_the_rule: false.into(),
        };
        brokerage.exchange().price = SPOT.into();
        Right::BOTH.into_iter().for_each(|right| brokerage.quote(right, Decimal::ONE));
        brokerage
    }

    pub fn exchange(&self) -> MutexGuard<'_, Exchange> {
        self.exchange.lock().unwrap()
    }

    /// The spread that is `steps` strikes out from the nearest, and `weeks` after the first expiry.
    pub fn spread(&self, right: Right, steps: i64, weeks: i64) -> Spread {
        let strike =
            |steps: i64| (SPOT + right.pick(-1, 1) * (NEAREST_SHORT + WIDTH * steps)).to_string().parse().unwrap();
        Spread { expiry: self.first_expiry + weeks.weeks(), short: strike(steps), long: strike(steps + 1) }
    }

    /// Prices one side of the chain at `factor` times what it first was.
    pub fn quote(&self, right: Right, factor: Decimal) {
        for weeks in 0..EXPIRIES {
            for (steps, mid) in FIRST_EXPIRYS_MIDS {
                let Spread { expiry, short: strike, .. } = self.spread(right, steps, weeks);
                let symbol = Contract { root: COIN.parse().unwrap(), expiry, right, strike }.to_string();
                let mid = (mid * factor * (Decimal::ONE + Decimal::new(weeks, 1))).round_dp(2);
                self.exchange().options.quotes.insert(symbol, (mid - HALF_SPREAD, mid + HALF_SPREAD));
            }
        }
    }

    /// Negative if short.
    pub fn held(&self) -> BTreeMap<Contract, i64> {
        self.exchange().options.positions.iter().map(|(symbol, qty)| (symbol.parse().unwrap(), *qty)).collect()
    }

    /// How many more long options of this right it holds than its shorts and its assigned shares need.
    pub fn spare_wings(&self, right: Right) -> i64 {
        let net: i64 = self.held().iter().filter(|(contract, _)| contract.right == right).map(|(_, qty)| qty).sum();
        let lots = i64::try_from(self.exchange().position).unwrap() / 100;
        net - right.pick(lots, -lots).max(0)
    }

    /// Whether all that is left is the hedge of assigned shares, if there are any.
    pub fn holds_only_hedges(&self) -> bool {
        self.held().values().all(|qty| *qty > 0) && Right::BOTH.into_iter().all(|right| self.spare_wings(right) == 0)
    }

    pub fn has_traded(&self) -> bool {
        !self.fills().is_empty()
    }

    /// The quantity and the debit a share of each order that has filled at all, oldest first.
    fn fills(&self) -> Vec<(Decimal, Decimal)> {
        let number = |value: &Value| value.as_str()?.parse::<Decimal>().ok();
        let fill = |order: &Value| number(&order["filled_qty"]).zip(number(&order["filled_avg_price"]));
        self.exchange().options.orders.iter().filter_map(fill).collect()
    }

    /// Over every fill since the entry, against the entry's credit. `None` unless there is a rule, and one condor that
    /// no partial fill, partial exit or assignment has split.
    pub fn loss(&self) -> Option<Loss> {
        let fills = self.fills();
        let (qty, opening_debit) = *fills.first()?;
        let exchange = self.exchange();
        let is_part_filled = |order: &Value| order["filled_qty"] != "0" && order["status"] != "filled";
        let is_split = exchange.options.orders.iter().any(is_part_filled) || !exchange.options.activities.is_empty();
        if is_split || fills.iter().any(|(filled, _)| *filled != qty) || self.condors_opened.get() > 1 {
            return None;
        }
        let value_of = |(symbol, held): (&String, &i64)| {
            let (bid, ask) = exchange.options.quotes[symbol];
            (bid + ask) / Decimal::TWO * Decimal::from(*held) / qty
        };
        let paid: Decimal = fills.iter().map(|(_, debit)| debit).sum();
        let loss = paid - exchange.options.positions.iter().map(value_of).sum::<Decimal>();
        Some(match loss + opening_debit * self.loss_multiple? {
            beyond if beyond > ROUNDING => Loss::Over,
            beyond if beyond < -ROUNDING => Loss::Under,
            _ => Loss::Near,
        })
    }

    pub fn has_resting_ticket_of(&self, order: &lastword_gate::ids::OrderId) -> bool {
        let options = &self.exchange().options;
        let client_id = |index: usize| options.orders[index]["client_order_id"].as_str().unwrap_or_default();
        options.resting().into_iter().any(|index| client_id(index).starts_with(order.as_str()))
    }

    /// Call after each change of a quote or a holding.
    pub fn watch_loss(&self) {
        if self.has_traded() && self.loss() != Some(Loss::Under) {
            self.has_touched_the_rule.set(true);
        }
    }

    pub fn may_have_touched_the_rule(&self) -> bool {
        self.has_touched_the_rule.get()
    }
}
