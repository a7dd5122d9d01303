//! What a proposal asks for.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use super::{Condor, Contract, Contracts, NetCredit, OptionLeg, Part, PerShare, Right, Usd};

crate::named_by_serde!(RollIntent);

/// What is asked for. Each price is the worst that the order may fill at.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Terms {
    Entry {
        condor: Condor,
        qty: Contracts,
        credit: NetCredit,
    },
    Exit {
        held: Held,
        credit: NetCredit,
        #[serde(default)]
        part: Part,
        /// The price was named, so the order waits at it for the rest of the day.
        #[serde(default)]
        rests: bool,
    },
    Roll(RollTerms),
    /// The second half of a full roll: `held` is what the first half closed.
    Reopen {
        held: Held,
        condor: Condor,
        credit: NetCredit,
    },
}

/// A position, as far as the rules need it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Held {
    pub condor: Condor,
    pub qty: u32,
    /// All premium received less all paid, since entry.
    pub cash: Usd,
    /// How many of each leg the broker no longer holds.
    pub missing: BTreeMap<Contract, u32>,
    /// How many of each leg our own orders have closed since it broke.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub closed: BTreeMap<Contract, u32>,
    /// How many of each wing cap the loss on shares, in place of a short that is gone.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub hedging: BTreeMap<Contract, u32>,
}

impl Held {
    pub fn whole(condor: Condor, qty: u32, cash: Usd) -> Held {
        Held { condor, qty, cash, missing: BTreeMap::new(), closed: BTreeMap::new(), hedging: BTreeMap::new() }
    }

    pub fn is_whole(&self) -> bool {
        self.missing.is_empty() && self.closed.is_empty()
    }

    /// How many of a leg the broker should hold, going by our own orders alone.
    pub fn expects(&self, leg: &Contract) -> u32 {
        self.qty.saturating_sub(self.closed.get(leg).copied().unwrap_or(0))
    }

    /// How many of a leg the broker held when it was last read.
    pub fn holds(&self, leg: &Contract) -> u32 {
        self.expects(leg).saturating_sub(self.missing.get(leg).copied().unwrap_or(0))
    }

    /// The legs of which any are still held, each with the action that opened it.
    pub fn legs(&self) -> Vec<OptionLeg> {
        let mut legs = self.condor.opening_legs(None);
        legs.retain(|leg| self.holds(&leg.symbol) > 0);
        legs
    }

    pub fn max_loss(&self) -> Usd {
        (self.condor.worst_case().for_contracts(self.qty) - self.cash).max(Usd::ZERO)
    }

    /// Before fees.
    pub fn result_at_expiry(&self, price: PerShare) -> Usd {
        self.cash - self.condor.verticals().map(|vertical| vertical.owed_at(price).for_contracts(self.qty)).sum()
    }

    /// A side has none if the credit covers its whole wing, or if there is no credit left.
    pub fn break_evens(&self) -> Vec<PerShare> {
        let credit = self.cash.per_share(self.qty).cushion();
        let sides = self.condor.verticals().filter(|vertical| PerShare::ZERO < credit && credit < vertical.width());
        sides.map(|vertical| vertical.break_even(credit)).collect()
    }

    /// `qty` of it, with their share of its cash.
    pub fn portion(&self, qty: u32) -> Held {
        Held { qty, cash: self.cash.share(qty, self.qty), ..self.clone() }
    }

    pub(super) fn after(&self, condor: &Condor, credit: NetCredit) -> Held {
        Held { condor: condor.clone(), cash: self.cash + credit.for_contracts(self.qty), ..self.clone() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RollIntent {
    FullRoll,
    SpreadRoll,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RollTerms {
    pub held: Held,
    pub to: Condor,
    /// `None` rolls both sides.
    pub side: Option<Right>,
    pub close_credit: NetCredit,
    pub open_credit: NetCredit,
}

impl RollTerms {
    pub fn net_credit(&self) -> NetCredit {
        self.close_credit + self.open_credit
    }

    pub fn result(&self) -> Held {
        self.held.after(&self.to, self.net_credit())
    }
}

impl Terms {
    /// The position that these terms were worked out for.
    pub fn held(&self) -> Option<&Held> {
        match self {
            Terms::Entry { .. } => None,
            Terms::Exit { held, .. } | Terms::Reopen { held, .. } | Terms::Roll(RollTerms { held, .. }) => Some(held),
        }
    }

    /// The contracts that are traded, as they stand afterwards at the worst prices allowed. After an exit of every side
    /// they have no legs, and their cash is the result.
    pub fn result(&self) -> Held {
        match self {
            Terms::Entry { condor, qty, credit } => {
                Held::whole(condor.clone(), qty.get(), credit.for_contracts(qty.get()))
            }
            Terms::Exit { held, credit, part, .. } => {
                let left = part.side.and_then(|side| held.condor.without_side(side));
                held.portion(part.qty.unwrap_or(held.qty)).after(left.as_ref().unwrap_or(&held.condor), *credit)
            }
            Terms::Roll(roll) => roll.result(),
            Terms::Reopen { held, condor, credit } => held.after(condor, *credit),
        }
    }

    /// The long wings that these terms give up, but an order of `legs` does not sell.
    pub fn wings_left_by(&self, legs: &[OptionLeg]) -> impl Iterator<Item = Contract> {
        let held = match self {
            Terms::Exit { held, .. } => Some(held),
            Terms::Roll(roll) => Some(&roll.held),
            Terms::Entry { .. } | Terms::Reopen { .. } => None,
        };
        let mut side = if let Terms::Exit { part, .. } = self { part.side } else { None };
        let mut kept = Vec::new();
        if let Terms::Roll(roll) = self
            && roll.side.is_some()
        {
            side = roll.side;
            kept = roll.to.opening_legs(side);
        }
        let wings =
            held.into_iter().filter(|held| held.is_whole()).flat_map(move |held| held.condor.opening_legs(side));
        wings
            .filter(move |wing| wing.action.is_buy() && legs.iter().chain(&kept).all(|leg| leg.symbol != wing.symbol))
            .map(|wing| wing.symbol)
    }

    pub fn net_credit(&self) -> NetCredit {
        match self {
            Terms::Entry { credit, .. } | Terms::Exit { credit, .. } | Terms::Reopen { credit, .. } => *credit,
            Terms::Roll(roll) => roll.net_credit(),
        }
    }
}

/// The summary that a person approves. It states the worst case, and holds none of the proposer's words.
impl fmt::Display for Terms {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let result = self.result();
        let credit = self.net_credit();
        let Held { condor, qty, cash, .. } = &result;
        let max_loss = result.max_loss();
        let price = if credit < NetCredit::ZERO {
            format!("a debit of at most {}", -credit)
        } else {
            format!("a credit of at least {credit}")
        };
        match self {
            Terms::Entry { .. } | Terms::Reopen { .. } => {
                write!(f, "sell {qty} {condor}, for {price} a share. Maximum loss {max_loss} USD.")
            }
            Terms::Exit { held, .. } if !held.is_whole() => {
                write!(f, "close legs that are left of {qty} {condor}, for {price} a share.")
            }
            Terms::Exit { held, part, rests, .. } => {
                let of_all = if part.qty.is_some() { format!(" of {}", held.qty) } else { String::new() };
                match part.side {
                    Some(side) => write!(
                        f,
                        "close the {side}s of {qty}{of_all} {}, for {price} a share. That leaves {qty} {condor}, with \
                         a maximum loss of {max_loss} USD.",
                        held.condor
                    )?,
                    None => write!(
                        f,
                        "close {qty}{of_all} {condor}, for {price} a share. Result {cash} USD or better, before fees."
                    )?,
                }
                if part.qty.is_some() {
                    write!(f, " The position keeps the other {}.", held.qty.saturating_sub(*qty))?;
                }
                if *rests {
                    write!(f, " The order works until the close.")?;
                }
                Ok(())
            }
            Terms::Roll(RollTerms { held, side, close_credit, open_credit, .. }) => {
                write!(
                    f,
                    "roll {qty} {} to {condor}, for {price} a share. Maximum loss afterwards {max_loss} USD.",
                    held.condor
                )?;
                if side.is_some() {
                    return Ok(());
                }
                let debit = -*close_credit;
                write!(
                    f,
                    " It is two orders, closing for at most {debit} and then opening for at least {open_credit};"
                )?;
                write!(f, " if the second fails, the position stays closed.")
            }
        }
    }
}
