//! Which way an account already faces in each contract.

use std::collections::BTreeSet;

use super::{Contract, OptionLeg};

/// The contracts that an account holds or has ordered. A broker nets each contract across the account, so one that is
/// held long cannot also be sold short, or the reverse.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Commitments {
    long: BTreeSet<Contract>,
    short: BTreeSet<Contract>,
}

impl Commitments {
    pub fn add_long(&mut self, contract: Contract) {
        self.long.insert(contract);
    }

    pub fn add_short(&mut self, contract: Contract) {
        self.short.insert(contract);
    }

    /// Legs that close commit the account to nothing, and are left out.
    pub fn add_legs(&mut self, legs: impl IntoIterator<Item = OptionLeg>) {
        for leg in legs.into_iter().filter(|leg| leg.action.opens()) {
            if leg.action.is_buy() { self.add_long(leg.symbol) } else { self.add_short(leg.symbol) }
        }
    }

    /// Whether a holding, negative if short, faces the way that these do.
    pub fn explains(&self, contract: &Contract, held: i64) -> bool {
        if held > 0 { self.long.contains(contract) } else { self.short.contains(contract) }
    }

    pub fn may_buy(&self, contract: &Contract) -> bool {
        !self.short.contains(contract)
    }

    pub fn may_sell(&self, contract: &Contract) -> bool {
        !self.long.contains(contract)
    }
}
