//! The price of the underlying that a chain's own quotes imply.

use lastword_gate::options::{PerShare, Right};

use crate::{Chain, Expiry, Listed};

const STRIKES_USED: usize = 5;
/// A spot further than this from parity is a mistake.
const TOLERANCE: f64 = 0.03;
/// Parity gives a forward, which interest and dividends move by up to this much a year.
const MOST_CARRY: f64 = 0.06;
/// Within this many days, that is lost in the tolerance.
const NEAR_DTE: i32 = 60;
/// A pair whose quotes together are wider than this share of the price says too little of it.
const WIDEST_PAIR: f64 = 0.03;

/// What one expiry's quotes imply.
struct Implied {
    price: PerShare,
    dte: i32,
}

impl Chain {
    /// Gives a chain whose spot is zero the one that parity implies. `None` if its quotes imply none.
    pub fn or_implied_spot(self) -> Option<Chain> {
        if self.spot > PerShare::ZERO {
            return Some(self);
        }
        let price = self.implied()?.price;
        Some(self.with_implied_spot(price))
    }

    /// The price that parity implies, if the spot is too far from it to be right.
    pub fn spot_contradicted_by(&self) -> Option<PerShare> {
        let Implied { price, dte } = self.implied()?;
        let carry = MOST_CARRY * f64::from((dte - NEAR_DTE).max(0)) / 365.0;
        ((self.spot.to_f64() / price.to_f64() - 1.0).abs() > TOLERANCE + carry).then_some(price)
    }

    fn implied(&self) -> Option<Implied> {
        // Its options are priced on futures, which can stand far from the index.
        if self.ticker.as_str() == "VIX" {
            return None;
        }
        // The quotes of an expiry's last day may be left over from before it settled.
        self.expiries().iter().filter(|expiry| expiry.dte > 0).find_map(implied_by)
    }
}

/// The middle one of strike + call - put, among the strikes where the two are closest in price.
fn implied_by(expiry: &Expiry) -> Option<Implied> {
    let pair = |put: &Listed| {
        let call = expiry.listed(Right::Call, put.strike).filter(|call| call.is_two_sided() && put.is_two_sided())?;
        let gap = call.mid()? - put.mid()?;
        let price = put.strike.to_f64() + gap;
        let looseness = (call.quote.ask - call.quote.bid + put.quote.ask - put.quote.bid).to_f64();
        (looseness < WIDEST_PAIR * price).then_some((gap.abs(), price))
    };
    let mut pairs: Vec<_> = expiry.side(Right::Put).iter().filter_map(pair).collect();
    pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut prices: Vec<_> = pairs.into_iter().take(STRIKES_USED).map(|(_, price)| price).collect();
    prices.sort_by(f64::total_cmp);
    let price = PerShare::estimated((prices.get(prices.len() / 2)? * 100.0).round() / 100.0);
    (price > PerShare::ZERO).then_some(Implied { price, dte: expiry.dte })
}
