//! A condor with every figure worked out from the chain.

use jiff::{Timestamp, civil::Date};
use lastword_gate::{
    ids::{CandidateId, Symbol},
    options::{Condor, Headroom, NetCredit, OptionLeg, PerShare, Right, Root, Spread, Usd, market_price},
};
use serde::{Deserialize, Serialize};

use crate::{Chain, Expiry, Feed, pricing::Greeks, six_places};

pub(crate) const SHARES_PER_CONTRACT: f64 = 100.0;

/// What expected value takes for granted.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Assumptions {
    /// The volatility to come. `None` takes each expiry's at-the-money implied volatility.
    pub volatility: Option<f64>,
    pub fee_per_contract: Usd,
}

impl Default for Assumptions {
    fn default() -> Self {
        Assumptions { volatility: None, fee_per_contract: Usd::from_units(65) }
    }
}

impl Assumptions {
    pub fn check_volatility(volatility: f64) -> Result<f64, &'static str> {
        if (0.001..=5.0).contains(&volatility) {
            Ok(volatility)
        } else {
            Err("expected a volatility from 0.001 to 5, such as 0.15")
        }
    }

    pub(crate) fn volatility_for(&self, expiry: &Expiry) -> Option<f64> {
        expiry.forward.and(self.volatility.or_else(|| expiry.at_the_money_volatility()))
    }

    /// A contract's expected payoff, discounted. Rounded here, so that sums of these are exact.
    pub(crate) fn fair_value(&self, expiry: &Expiry, right: Right, strike: PerShare) -> Option<PerShare> {
        Some(PerShare::estimated(expiry.forward?.price(right, strike, self.volatility_for(expiry)?)))
    }
}

/// Money and greeks are for one condor.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    pub candidate_id: Option<CandidateId>,
    pub ticker: Symbol,
    pub root: Root,
    pub expiry: Date,
    pub dte: i32,
    pub long_put: PerShare,
    pub short_put: PerShare,
    pub short_call: PerShare,
    pub long_call: PerShare,
    pub net_credit: NetCredit,
    pub mid_credit: NetCredit,
    pub max_loss: Usd,
    pub return_on_risk: f64,
    pub pop: Option<f64>,
    pub expected_value: Option<Usd>,
    pub assumed_volatility: Option<f64>,
    pub break_evens: [PerShare; 2],
    pub short_put_delta: Option<f64>,
    pub short_call_delta: Option<f64>,
    pub greeks: Option<Greeks>,
    pub min_open_interest: Option<u64>,
    pub spot: PerShare,
    pub quote_time: Timestamp,
    pub feed: Feed,
    pub max_qty: u32,
}

impl Candidate {
    /// At `credit`, or else at the natural price. `None` if a leg is not quoted.
    pub fn of(
        chain: &Chain,
        condor: &Condor,
        credit: Option<NetCredit>,
        assumptions: &Assumptions,
        headroom: &Headroom,
    ) -> Option<Candidate> {
        let Condor { root, put, call } = condor.clone();
        let expiry = chain.expiry(&root, put.expiry)?;
        let legs = condor.opening_legs(None);
        let (natural, mid_credit) = market_price(&legs, chain).ok()?;
        let net_credit = credit.unwrap_or(natural);
        let cushion = PerShare::from_units(net_credit.units());
        let max_loss = (condor.worst_case() - cushion).for_contracts(1);
        let break_evens = [put.short - cushion, call.short + cushion];
        let owed = legs.iter().map(|OptionLeg { symbol, action }| {
            assumptions
                .fair_value(expiry, symbol.right, symbol.strike)
                .map(|value| if action.is_buy() { -value } else { value })
        });
        let fees = assumptions.fee_per_contract.times(4);
        let short_delta = |right| chain.greeks(&condor.contracts(right)[0]).map(|greeks| six_places(greeks.delta));
        Some(Candidate {
            candidate_id: None,
            ticker: chain.ticker.clone(),
            root,
            expiry: expiry.date,
            dte: expiry.dte,
            long_put: put.long,
            short_put: put.short,
            short_call: call.short,
            long_call: call.long,
            net_credit,
            mid_credit,
            max_loss,
            return_on_risk: six_places(net_credit.units() as f64 / max_loss.units() as f64),
            pop: expiry.chance_between(break_evens[0], break_evens[1]).map(six_places),
            expected_value: owed.sum::<Option<PerShare>>().map(|owed| (cushion - owed).for_contracts(1) - fees),
            assumed_volatility: assumptions.volatility_for(expiry).map(six_places),
            break_evens,
            short_put_delta: short_delta(Right::Put),
            short_call_delta: short_delta(Right::Call),
            greeks: net_greeks(chain, condor, 1),
            min_open_interest: legs.iter().map(|leg| chain.listed(&leg.symbol)?.open_interest).min().flatten(),
            spot: chain.spot,
            quote_time: chain.as_of,
            feed: chain.feed,
            max_qty: headroom.max_qty(max_loss),
        })
    }

    pub fn condor(&self) -> Condor {
        let put = Spread { expiry: self.expiry, short: self.short_put, long: self.long_put };
        Condor { root: self.root.clone(), put, call: Spread { short: self.short_call, long: self.long_call, ..put } }
    }
}

pub(crate) fn net_greeks(chain: &Chain, condor: &Condor, qty: u32) -> Option<Greeks> {
    let shares = SHARES_PER_CONTRACT * f64::from(qty);
    let legs = condor.opening_legs(None);
    Greeks::net(legs.iter().map(|leg| (chain.greeks(&leg.symbol), if leg.action.is_buy() { shares } else { -shares })))
}
