//! Finds the whole structures among legs that are held at a broker, and are in no position of ours.

use std::collections::{BTreeMap, BTreeSet};

use jiff::civil::Date;
use lastword_gate::{
    ids::Symbol,
    options::{Condor, Contract, Contracts, Held, NetCredit, PerShare, Right, Root, Spread, Usd},
};
use serde::{Deserialize, Serialize};

/// What a broker holds beside our positions. A short is negative.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Outside {
    pub contracts: BTreeMap<Contract, i64>,
    pub groups: Vec<Group>,
    /// The contracts that are in no group.
    pub loose: BTreeMap<Contract, i64>,
    entry_prices: BTreeMap<Contract, PerShare>,
}

/// Legs that make a whole structure.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Group {
    pub ticker: Symbol,
    pub condor: Condor,
    pub qty: u32,
    /// By the broker's entry prices. `None` if it gave none, or they make no credit that is under the wing.
    pub credit: Option<NetCredit>,
}

/// Some of one spread.
#[derive(Clone, Copy)]
struct Lot {
    spread: Spread,
    qty: i64,
}

impl Group {
    /// As a position would hold it. With no known credit, it can lose its whole wing.
    pub fn held(&self) -> Held {
        let cash = self.credit.map_or(Usd::ZERO, |credit| credit.for_contracts(self.qty));
        Held::whole(self.condor.clone(), self.qty, cash)
    }

    pub fn contracts(&self) -> Vec<Contract> {
        self.condor.opening_legs(None).into_iter().map(|leg| leg.symbol).collect()
    }

    pub fn could_have_paid(&self, credit: NetCredit) -> bool {
        NetCredit::ZERO < credit && credit < self.condor.worst_case().received()
    }
}

impl Outside {
    pub fn of(contracts: BTreeMap<Contract, i64>, entry_prices: BTreeMap<Contract, PerShare>) -> Outside {
        let mut by_expiry = BTreeMap::<(Root, Date), Vec<(&Contract, i64)>>::new();
        for (contract, held) in contracts.iter().filter(|(contract, _)| !contract.root.is_adjusted()) {
            by_expiry.entry((contract.root.clone(), contract.expiry)).or_default().push((contract, *held));
        }
        let mut groups = Vec::new();
        for ((root, _), legs) in by_expiry {
            let [puts, calls] = Right::BOTH.map(|right| spreads_among(&legs, right).unwrap_or_default());
            let condors = paired(&root, puts, calls).into_iter();
            groups.extend(condors.filter_map(|(condor, qty)| group(condor, qty, &entry_prices)));
        }
        let mut loose = contracts.clone();
        for group in &groups {
            for leg in group.condor.opening_legs(None) {
                let sign = if leg.action.is_buy() { 1 } else { -1 };
                *loose.entry(leg.symbol).or_default() -= sign * i64::from(group.qty);
            }
        }
        loose.retain(|_, held| *held != 0);
        Outside { contracts, groups, loose, entry_prices }
    }

    /// Only these contracts: the group that they are, or else what they make on their own.
    pub fn only(mut self, named: &[Contract]) -> Outside {
        self.contracts.retain(|contract, _| named.contains(contract));
        self.groups.retain(|group| BTreeSet::from_iter(&group.contracts()) == BTreeSet::from_iter(named));
        if self.groups.is_empty() {
            return Outside::of(self.contracts, self.entry_prices);
        }
        Outside { loose: BTreeMap::new(), ..self }
    }
}

/// Gives each short the nearest wing beyond it, starting from the outside. `None` if a short is left with no wing, since
/// what the others' wings are there for is then in doubt.
fn spreads_among(legs: &[(&Contract, i64)], right: Right) -> Option<Vec<Lot>> {
    let mut inward: Vec<_> = legs.iter().filter(|(contract, _)| contract.right == right).collect();
    inward.sort_by_key(|(contract, _)| right.beyond(PerShare::ZERO, contract.strike));
    let mut wings: Vec<(PerShare, i64)> = Vec::new();
    let mut lots = Vec::new();
    for (contract, held) in inward {
        if *held > 0 {
            wings.push((contract.strike, *held));
        }
        let mut uncovered = held.saturating_neg();
        while uncovered > 0 {
            let (long, spare) = wings.pop()?;
            let qty = uncovered.min(spare);
            lots.push(Lot { spread: Spread { expiry: contract.expiry, short: contract.strike, long }, qty });
            wings.extend((spare > qty).then_some((long, spare - qty)));
            uncovered -= qty;
        }
    }
    Some(lots)
}

/// Joins put spreads with call spreads, those of the same size first. What has no partner stands alone.
fn paired(root: &Root, mut puts: Vec<Lot>, mut calls: Vec<Lot>) -> Vec<(Condor, i64)> {
    let mut condors = Vec::new();
    for needs_same_size in [true, false] {
        for put in &mut puts {
            for call in &mut calls {
                let qty = put.qty.min(call.qty);
                if qty > 0 && put.spread.short <= call.spread.short && (put.qty == call.qty || !needs_same_size) {
                    condors.push((Condor { root: root.clone(), put: Some(put.spread), call: Some(call.spread) }, qty));
                    put.qty -= qty;
                    call.qty -= qty;
                }
            }
        }
    }
    for (right, lots) in [(Right::Put, puts), (Right::Call, calls)] {
        let alone = lots.into_iter().filter(|lot| lot.qty > 0);
        condors.extend(alone.map(|lot| (Condor::of_one_side(root.clone(), right, lot.spread), lot.qty)));
    }
    condors
}

fn group(condor: Condor, qty: i64, entry_prices: &BTreeMap<Contract, PerShare>) -> Option<Group> {
    let credits = condor.verticals().map(|it| Some(*entry_prices.get(&it.short)? - *entry_prices.get(&it.long)?));
    let credit = credits.sum::<Option<PerShare>>().map(PerShare::received);
    let ticker = condor.root.underlying().parse().ok()?;
    let qty = Contracts::try_from(qty).ok()?.get();
    let group = Group { ticker, condor, qty, credit: None };
    Some(Group { credit: credit.filter(|credit| group.could_have_paid(*credit)), ..group })
}
