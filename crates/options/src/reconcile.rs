//! What the broker's holdings say about our positions.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use lastword_gate::options::{Contract, SpreadOrder};

use crate::{Position, PositionStatus};

/// A position is closed only if all of it is still gone this long after it was first missed.
const CONFIRMED_GONE_AFTER: SignedDuration = SignedDuration::from_secs(60);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LegFate {
    Assigned,
    Exercised,
    Expired,
}

/// The legs that the broker holds too few of, each with how many are missing.
pub type Shortfall = Vec<(Contract, u32)>;

pub struct Compared<'a> {
    /// Positions that no working order could be changing.
    pub settled: Vec<(&'a Position, Shortfall)>,
    pub foreign: BTreeMap<Contract, i64>,
}

/// `holdings` are signed, and netted across the account. Older positions claim theirs first.
pub fn compare<'a>(
    positions: &'a [Position],
    working: &[SpreadOrder],
    mut holdings: BTreeMap<Contract, i64>,
) -> Compared<'a> {
    let is_trading =
        |contract: &Contract| working.iter().flat_map(|order| &order.legs).any(|leg| leg.symbol == *contract);
    let mut claim = |contract: &Contract, sign: i64, qty: u32| {
        let held = holdings.entry(contract.clone()).or_default();
        let taken = (*held * sign).clamp(0, qty.into());
        *held -= taken * sign;
        qty - taken as u32
    };
    let mut settled = Vec::new();
    for position in positions.iter().rev().filter(|position| position.has_legs) {
        let legs = position.held.condor.opening_legs(None);
        let missing = legs.iter().map(|leg| {
            (leg.symbol.clone(), claim(&leg.symbol, if leg.action.is_buy() { 1 } else { -1 }, position.held.qty))
        });
        let shortfall = missing.filter(|(_, count)| *count > 0).collect();
        if matches!(position.status, PositionStatus::Open | PositionStatus::Broken)
            && !legs.iter().any(|leg| is_trading(&leg.symbol))
        {
            settled.push((position, shortfall));
        }
    }
    for position in positions {
        for wing in &position.left_to_expire {
            claim(wing, 1, position.held.qty);
        }
    }
    holdings.retain(|contract, held| *held != 0 && !is_trading(contract));
    Compared { settled, foreign: holdings }
}

impl Position {
    /// A position with a leg missing is broken, and whole again if the leg comes back.
    pub fn observe(&mut self, shortfall: &Shortfall, fates: &BTreeMap<Contract, LegFate>, now: Timestamp) {
        self.held.missing = shortfall.iter().cloned().collect();
        if shortfall.is_empty() {
            (self.status, self.broken_since, self.note) = (PositionStatus::Open, None, None);
            return;
        }
        let told = shortfall.iter().map(|(contract, count)| match fates.get(contract) {
            Some(LegFate::Assigned) => format!("{count} {contract} was assigned, so check for shares"),
            Some(LegFate::Exercised) => format!("{count} {contract} was exercised, so check for shares"),
            Some(LegFate::Expired) => format!("{count} {contract} expired"),
            None => format!("{count} {contract} was closed or assigned without our order"),
        });
        (self.status, self.note) =
            (PositionStatus::Broken, Some(format!("At the broker, {}.", told.collect::<Vec<_>>().join("; "))));
        let since = *self.broken_since.get_or_insert(now);
        let is_all_gone = shortfall.len() == 4 && shortfall.iter().all(|(_, count)| *count == self.held.qty);
        if is_all_gone && now.duration_since(since) >= CONFIRMED_GONE_AFTER {
            // Legs that expired cost nothing, so the result is known.
            self.held.missing.retain(|contract, _| fates.get(contract) != Some(&LegFate::Expired));
            self.close(now);
        }
    }
}
