//! An iron condor, and the two spreads that it is made of.

use std::fmt;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::{Contract, PerShare, Right, Root};

/// A short option, and the long one farther out that caps its loss.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Spread {
    pub expiry: Date,
    pub short: PerShare,
    pub long: PerShare,
}

/// The two sides share an expiry unless one was rolled out.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Condor {
    pub root: Root,
    pub put: Spread,
    pub call: Spread,
}

impl Condor {
    pub fn side(&self, right: Right) -> Spread {
        right.pick(self.put, self.call)
    }

    pub fn with_side(&self, right: Right, spread: Spread) -> Condor {
        let (put, call) = right.pick((spread, self.call), (self.put, spread));
        Condor { root: self.root.clone(), put, call }
    }

    pub fn width(&self, right: Right) -> PerShare {
        right.beyond(self.side(right).long, self.side(right).short)
    }

    /// The most that it can cost at expiry. With two expiries, each side can lose in turn.
    pub fn worst_case(&self) -> PerShare {
        let [put, call] = Right::BOTH.map(|right| self.width(right));
        if self.put.expiry == self.call.expiry { put.max(call) } else { put + call }
    }

    /// What one side costs if it expires with the underlying at `price`.
    pub fn owed_at(&self, right: Right, price: PerShare) -> PerShare {
        right.beyond(price, self.side(right).short).min(self.width(right)).max(PerShare::ZERO)
    }

    pub fn is_in_order(&self) -> bool {
        [PerShare::ZERO, self.put.long, self.put.short, self.call.short, self.call.long].is_sorted_by(|a, b| a < b)
    }

    pub fn first_expiry(&self) -> Date {
        self.put.expiry.min(self.call.expiry)
    }

    /// The short contract, then the long.
    pub fn contracts(&self, right: Right) -> [Contract; 2] {
        let Spread { expiry, short, long } = self.side(right);
        [short, long].map(|strike| Contract { root: self.root.clone(), expiry, right, strike })
    }
}

impl fmt::Display for Condor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Condor { root, put, call } = self;
        let call_expiry = if call.expiry == put.expiry { String::new() } else { format!("{} ", call.expiry) };
        write!(
            f,
            "{root} {} {}/{} puts, {call_expiry}{}/{} calls",
            put.expiry, put.long, put.short, call.short, call.long
        )
    }
}
