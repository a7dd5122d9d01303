//! A condor with every figure worked out from the chain.

use jiff::{Timestamp, civil::Date};
use lastword_gate::{
    ids::{CandidateId, Symbol},
    options::{
        Condor, Headroom, Held, NetCredit, OptionLeg, PerShare, Right, Root, Spread, Structure, Usd, market_price,
    },
};
use serde::{Deserialize, Serialize};

use crate::{Chain, Events, Expiry, Feed, SpotSource, pricing::Greeks, six_places};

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

/// Money and greeks are for one condor. A lone spread has no strikes on its other side.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    pub candidate_id: Option<CandidateId>,
    pub ticker: Symbol,
    #[serde(default)]
    pub structure: Structure,
    pub root: Root,
    pub expiry: Date,
    pub dte: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub long_put: Option<PerShare>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub short_put: Option<PerShare>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub short_call: Option<PerShare>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub long_call: Option<PerShare>,
    pub net_credit: NetCredit,
    pub mid_credit: NetCredit,
    pub max_loss: Usd,
    pub return_on_risk: f64,
    pub pop: Option<f64>,
    pub expected_value: Option<Usd>,
    pub assumed_volatility: Option<f64>,
    pub break_evens: Vec<PerShare>,
    pub short_put_delta: Option<f64>,
    pub short_call_delta: Option<f64>,
    pub greeks: Option<Greeks>,
    pub min_open_interest: Option<u64>,
    #[serde(default)]
    pub events: Events,
    pub spot: PerShare,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spot_source: Option<SpotSource>,
    pub quote_time: Timestamp,
    pub feed: Feed,
    pub max_qty: u32,
}

impl Candidate {
    /// At `credit`, or else at the natural price. `None` if a leg is not quoted. Its events are left unknown.
    pub fn of(
        chain: &Chain,
        condor: &Condor,
        credit: Option<NetCredit>,
        assumptions: &Assumptions,
        headroom: &Headroom,
    ) -> Option<Candidate> {
        let expiry_of = |date| chain.expiry(&condor.root, date);
        let first = expiry_of(condor.first_expiry())?;
        let legs = condor.opening_legs(None);
        let (natural, mid_credit) = market_price(&legs, chain).ok()?;
        let net_credit = credit.unwrap_or(natural);
        let cushion = net_credit.cushion();
        let max_loss = (condor.worst_case() - cushion).for_contracts(1).max(Usd::ZERO);
        let owed = legs.iter().map(|OptionLeg { symbol, action }| {
            let value = assumptions.fair_value(expiry_of(symbol.expiry)?, symbol.right, symbol.strike)?;
            Some(if action.is_buy() { -value } else { value })
        });
        let fees: Usd = legs.iter().map(|_| assumptions.fee_per_contract).sum();
        let short_delta = |right| Some(six_places(chain.greeks(&condor.vertical(right)?.short)?.delta));
        Some(Candidate {
            candidate_id: None,
            ticker: chain.ticker.clone(),
            structure: condor.structure(),
            root: condor.root.clone(),
            expiry: first.date,
            dte: first.dte,
            long_put: condor.put.map(|put| put.long),
            short_put: condor.put.map(|put| put.short),
            short_call: condor.call.map(|call| call.short),
            long_call: condor.call.map(|call| call.long),
            net_credit,
            mid_credit,
            max_loss,
            return_on_risk: six_places(net_credit.units() as f64 / max_loss.units() as f64),
            pop: chance_of_profit(chain, condor, cushion).map(six_places),
            expected_value: owed.sum::<Option<PerShare>>().map(|owed| (cushion - owed).for_contracts(1) - fees),
            assumed_volatility: assumptions.volatility_for(first).map(six_places),
            break_evens: condor.verticals().map(|vertical| vertical.break_even(cushion)).collect(),
            short_put_delta: short_delta(Right::Put),
            short_call_delta: short_delta(Right::Call),
            greeks: net_greeks(chain, condor, 1),
            min_open_interest: legs.iter().map(|leg| chain.listed(&leg.symbol)?.open_interest).min().flatten(),
            events: Events::default(),
            spot: chain.spot,
            spot_source: chain.spot_source,
            quote_time: chain.as_of,
            feed: chain.feed,
            max_qty: headroom.max_qty(max_loss),
        })
    }

    /// The figures of what is held, or would be after a roll, at the credit that it has gathered.
    pub fn of_held(chain: &Chain, held: &Held, assumptions: &Assumptions) -> Option<Candidate> {
        let credit = held.cash.per_share(held.qty);
        let candidate = Candidate::of(chain, &held.condor, Some(credit), assumptions, &Headroom::of(Usd::ZERO))?;
        Some(Candidate { break_evens: held.break_evens(), ..candidate })
    }

    pub fn condor(&self) -> Condor {
        let spread = |short: Option<PerShare>, long: Option<PerShare>| {
            Some(Spread { expiry: self.expiry, short: short?, long: long? })
        };
        Condor {
            root: self.root.clone(),
            put: spread(self.short_put, self.long_put),
            call: spread(self.short_call, self.long_call),
        }
    }
}

/// The chance that no side expires past its break-even.
pub(crate) fn chance_of_profit(chain: &Chain, condor: &Condor, credit: PerShare) -> Option<f64> {
    let mut chance = 1.0;
    for vertical in condor.verticals() {
        let expiry = chain.expiry(&condor.root, vertical.expiry())?;
        chance -= expiry.chance_beyond(vertical.right, vertical.break_even(credit))?;
    }
    Some(if credit > PerShare::ZERO { chance.max(0.0) } else { 0.0 })
}

pub(crate) fn net_greeks(chain: &Chain, condor: &Condor, qty: u32) -> Option<Greeks> {
    let shares = SHARES_PER_CONTRACT * f64::from(qty);
    let legs = condor.opening_legs(None);
    Greeks::net(legs.iter().map(|leg| (chain.greeks(&leg.symbol), if leg.action.is_buy() { shares } else { -shares })))
}
