//! One or two vertical spreads, held as a unit. The desk calls each a condor, whatever its [`Structure`].

use std::fmt;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::{Contract, PerShare, Right, Root};

crate::named_by_serde!(Structure);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Structure {
    #[default]
    IronCondor,
    PutSpread,
    CallSpread,
    /// Its two shorts share a strike.
    IronFly,
}

/// A short option, and the long one farther out that caps its loss.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Spread {
    pub expiry: Date,
    pub short: PerShare,
    pub long: PerShare,
}

/// One side of a condor, as its two contracts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Vertical {
    pub right: Right,
    pub short: Contract,
    pub long: Contract,
}

/// It has at least one side. Two sides share an expiry unless one was rolled out.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Condor {
    pub root: Root,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub put: Option<Spread>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<Spread>,
}

impl Structure {
    pub const ALL: [Structure; 4] =
        [Structure::IronCondor, Structure::PutSpread, Structure::CallSpread, Structure::IronFly];

    pub fn of(put: Option<Spread>, call: Option<Spread>) -> Structure {
        match (put, call) {
            (Some(put), Some(call)) if put.short == call.short && put.expiry == call.expiry => Structure::IronFly,
            (Some(_), None) => Structure::PutSpread,
            (None, Some(_)) => Structure::CallSpread,
            _ => Structure::IronCondor,
        }
    }

    pub fn has(self, right: Right) -> bool {
        self != right.pick(Structure::CallSpread, Structure::PutSpread)
    }

    pub fn rights(self) -> impl Iterator<Item = Right> {
        Right::BOTH.into_iter().filter(move |right| self.has(*right))
    }
}

impl Vertical {
    /// The short contract, then the long.
    pub fn contracts(self) -> [Contract; 2] {
        [self.short, self.long]
    }

    pub fn expiry(&self) -> Date {
        self.short.expiry
    }

    pub fn width(&self) -> PerShare {
        self.right.beyond(self.long.strike, self.short.strike)
    }

    /// What it costs if it expires with the underlying at `price`.
    pub fn owed_at(&self, price: PerShare) -> PerShare {
        self.right.beyond(price, self.short.strike).min(self.width()).max(PerShare::ZERO)
    }

    /// The price at which it costs `credit` at expiry.
    pub fn break_even(&self, credit: PerShare) -> PerShare {
        self.short.strike + self.right.pick(-credit, credit)
    }
}

impl Condor {
    pub fn of_one_side(root: Root, right: Right, spread: Spread) -> Condor {
        Condor { root, put: None, call: None }.with_side(right, spread)
    }

    pub fn structure(&self) -> Structure {
        Structure::of(self.put, self.call)
    }

    pub fn side(&self, right: Right) -> Option<Spread> {
        right.pick(self.put, self.call)
    }

    /// `None` if it has two.
    pub fn only_side(&self) -> Option<Right> {
        Right::BOTH.into_iter().find(|right| self.side(right.opposite()).is_none())
    }

    pub fn vertical(&self, right: Right) -> Option<Vertical> {
        let Spread { expiry, short, long } = self.side(right)?;
        let contract = |strike| Contract { root: self.root.clone(), expiry, right, strike };
        Some(Vertical { right, short: contract(short), long: contract(long) })
    }

    /// The puts first.
    pub fn verticals(&self) -> impl Iterator<Item = Vertical> + use<> {
        Right::BOTH.map(|right| self.vertical(right)).into_iter().flatten()
    }

    /// The one on `side`, or all of them.
    pub fn verticals_on(&self, side: Option<Right>) -> impl Iterator<Item = Vertical> + use<> {
        self.verticals().filter(move |vertical| side.is_none_or(|side| side == vertical.right))
    }

    pub fn with_side(&self, right: Right, spread: Spread) -> Condor {
        let root = self.root.clone();
        match right {
            Right::Put => Condor { root, put: Some(spread), call: self.call },
            Right::Call => Condor { root, put: self.put, call: Some(spread) },
        }
    }

    /// `None` if that leaves no side.
    pub fn without_side(&self, right: Right) -> Option<Condor> {
        let kept = right.opposite();
        self.side(kept).map(|spread| Condor::of_one_side(self.root.clone(), kept, spread))
    }

    pub fn wider_wing(&self) -> PerShare {
        self.verticals().map(|vertical| vertical.width()).max().unwrap_or_default()
    }

    /// The most that it can cost at expiry. With two expiries, each side can lose in turn.
    pub fn worst_case(&self) -> PerShare {
        if self.first_expiry() == self.last_expiry() {
            self.wider_wing()
        } else {
            self.verticals().map(|vertical| vertical.width()).sum()
        }
    }

    /// Whether each wing is beyond its short, and the shorts do not cross.
    pub fn is_in_order(&self) -> bool {
        let is_covered = |vertical: Vertical| {
            vertical.width() > PerShare::ZERO && vertical.short.strike.min(vertical.long.strike) > PerShare::ZERO
        };
        let shorts_cross = self.put.zip(self.call).is_some_and(|(put, call)| put.short > call.short);
        self.put.or(self.call).is_some() && self.verticals().all(is_covered) && !shorts_cross
    }

    pub fn first_expiry(&self) -> Date {
        self.expiries().min().unwrap_or(Date::MAX)
    }

    pub fn last_expiry(&self) -> Date {
        self.expiries().max().unwrap_or(Date::MAX)
    }

    fn expiries(&self) -> impl Iterator<Item = Date> {
        self.put.iter().chain(&self.call).map(|spread| spread.expiry)
    }
}

impl fmt::Display for Condor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.root)?;
        if let Some(put) = self.put {
            let comma = if self.call.is_some() { "," } else { "" };
            write!(f, " {} {}/{} puts{comma}", put.expiry, put.long, put.short)?;
        }
        if let Some(call) = self.call {
            if self.put.is_none_or(|put| put.expiry != call.expiry) {
                write!(f, " {}", call.expiry)?;
            }
            write!(f, " {}/{} calls", call.short, call.long)?;
        }
        Ok(())
    }
}
