//! A close look at one condor: its legs, the move that the market expects, and its P&L by price and date.

use jiff::{Timestamp, ToSpan, civil::Date};
use lastword_gate::options::{BidAsk, Contract, Held, OptionLeg, PerShare, Usd, new_york_date};
use serde::Serialize;

use crate::{Chain, chain::years_until, six_places};

/// The table's dates cut the time to the first expiry into this many steps.
const DATE_STEPS: i32 = 3;
/// Its prices are the strikes, and these many expected moves from spot.
const MOVES: [f64; 5] = [-2.0, -1.0, 0.0, 1.0, 2.0];

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Analysis {
    pub legs: Vec<LegFigures>,
    pub expected_move: Option<ExpectedMove>,
    pub pnl_by_price_and_date: PnlTable,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct LegFigures {
    pub symbol: Contract,
    /// `short` or `long`.
    pub side: &'static str,
    pub bid: Option<PerShare>,
    pub ask: Option<PerShare>,
    pub implied_volatility: Option<f64>,
    pub delta: Option<f64>,
    pub open_interest: Option<u64>,
}

/// One standard deviation up to the first expiry, at its at-the-money volatility.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct ExpectedMove {
    pub amount: PerShare,
    pub low: PerShare,
    pub high: PerShare,
}

/// For the whole quantity and before fees, if each leg keeps its volatility.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct PnlTable {
    /// The first is the quotes' own moment, and the last the first expiry.
    pub dates: Vec<Date>,
    pub rows: Vec<PnlRow>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct PnlRow {
    pub price: PerShare,
    /// One for each date. `None` if a leg that is still alive then has no volatility.
    pub pnl: Vec<Option<Usd>>,
}

impl Analysis {
    pub fn of(chain: &Chain, held: &Held) -> Analysis {
        let legs = held.condor.opening_legs(None);
        let expected_move = expected_move(chain, held);
        let mut prices: Vec<_> = legs.iter().map(|leg| leg.symbol.strike).collect();
        let amount = expected_move.map_or(0.0, |expected| expected.amount.to_f64());
        prices.extend(MOVES.map(|moves| chain.spot + to_cent(moves * amount)));
        prices.retain(|price| *price > PerShare::ZERO);
        prices.sort();
        prices.dedup();

        let moments = moments(chain, held);
        let row = |price| PnlRow { price, pnl: moments.iter().map(|at| pnl_at(chain, held, price, *at)).collect() };
        Analysis {
            legs: legs.iter().map(|leg| LegFigures::of(chain, leg)).collect(),
            expected_move,
            pnl_by_price_and_date: PnlTable {
                dates: moments.iter().copied().map(new_york_date).collect(),
                rows: prices.into_iter().map(row).collect(),
            },
        }
    }
}

impl LegFigures {
    fn of(chain: &Chain, OptionLeg { symbol, action }: &OptionLeg) -> LegFigures {
        let listed = chain.listed(symbol);
        let quote = listed.map(|listed| listed.quote).filter(BidAsk::is_usable);
        LegFigures {
            symbol: symbol.clone(),
            side: if action.is_buy() { "long" } else { "short" },
            bid: quote.map(|quote| quote.bid),
            ask: quote.map(|quote| quote.ask),
            implied_volatility: implied_volatility(chain, symbol).map(six_places),
            delta: chain.greeks(symbol).map(|greeks| six_places(greeks.delta)),
            open_interest: listed.and_then(|listed| listed.open_interest),
        }
    }
}

fn expected_move(chain: &Chain, held: &Held) -> Option<ExpectedMove> {
    let expiry = chain.expiry(&held.condor.root, held.condor.first_expiry())?;
    let amount = to_cent(chain.spot.to_f64() * expiry.at_the_money_volatility()? * expiry.forward?.years.sqrt());
    Some(ExpectedMove { amount, low: (chain.spot - amount).max(PerShare::ZERO), high: chain.spot + amount })
}

fn moments(chain: &Chain, held: &Held) -> Vec<Timestamp> {
    let expiry = held.condor.first_expiry();
    let days = (expiry - new_york_date(chain.as_of)).get_days();
    let mut steps: Vec<_> = (0..DATE_STEPS).map(|step| days * step / DATE_STEPS).collect();
    steps.dedup();
    let before = steps.into_iter().filter_map(|days| chain.as_of.checked_add((24 * days).hours()).ok());
    before.chain([held.condor.root.settles_at(expiry)]).collect()
}

fn pnl_at(chain: &Chain, held: &Held, price: PerShare, at: Timestamp) -> Option<Usd> {
    let mut cost = PerShare::ZERO;
    for vertical in held.condor.verticals() {
        cost += value_at(chain, &vertical.short, price, at)? - value_at(chain, &vertical.long, price, at)?;
    }
    Some(held.cash - cost.for_contracts(held.qty))
}

fn value_at(chain: &Chain, contract: &Contract, price: PerShare, at: Timestamp) -> Option<PerShare> {
    let Contract { root, expiry, right, strike } = contract;
    let years = years_until(root, *expiry, at);
    if years <= 0.0 {
        return Some(right.beyond(price, *strike).max(PerShare::ZERO));
    }
    // Deep in the money a mid can be under the least that the contract is worth. Its twin has the same volatility.
    let twin = Contract { right: right.opposite(), ..contract.clone() };
    let volatility = implied_volatility(chain, contract).or_else(|| implied_volatility(chain, &twin))?;
    let model = chain.expiry(root, *expiry)?.forward?.moved_to(price.to_f64(), years);
    Some(PerShare::estimated(model.price(*right, *strike, volatility)))
}

fn implied_volatility(chain: &Chain, contract: &Contract) -> Option<f64> {
    chain.expiry(&contract.root, contract.expiry)?.implied_volatility(contract.right, chain.listed(contract)?)
}

fn to_cent(dollars: f64) -> PerShare {
    PerShare::estimated((dollars * 100.0).round() / 100.0)
}
