//! What the broker's holdings say about our positions.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use lastword_gate::ids::Symbol;
use lastword_gate::options::{Contract, OrderPurpose, PerShare, Right, SpreadOrder, Vertical};

use crate::{ClosedBy, Position};

/// A position is closed only if all of it is still gone this long after it was first missed.
const CONFIRMED_GONE_AFTER: SignedDuration = SignedDuration::from_secs(60);

const SHARES_PER_CONTRACT: u64 = 100;

/// What a broker holds, netted across the account. A short is negative.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Holdings {
    pub contracts: BTreeMap<Contract, i64>,
    /// What each contract was opened at on average, where the broker says.
    pub entry_prices: BTreeMap<Contract, PerShare>,
    pub shares: BTreeMap<Symbol, i64>,
}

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
            let sign = if leg.action.is_buy() { 1 } else { -1 };
            (leg.symbol.clone(), claim(&leg.symbol, sign, position.held.expects(&leg.symbol)))
        });
        let shortfall = missing.filter(|(_, count)| *count > 0).collect();
        if position.is_idle() && !legs.iter().any(|leg| is_trading(&leg.symbol)) {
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
    /// A position with a leg missing is broken, and whole again if the leg comes back. `shares` are the account's in
    /// the underlying.
    pub fn observe(&mut self, shortfall: &Shortfall, shares: i64, fates: &BTreeMap<Contract, LegFate>, now: Timestamp) {
        self.held.missing = shortfall.iter().cloned().collect();
        if let Some(right) = self.outlive_worthless_side(fates) {
            self.become_idle();
            self.broken_since = None;
            self.note = Some(format!("Its {right}s expired worthless."));
            return;
        }
        self.held.hedging = self.wings_that_hedge(shares);
        self.become_idle();
        if shortfall.is_empty() {
            self.broken_since = None;
            self.note = (!self.held.is_whole()).then(|| "Some of its legs have been closed.".into());
            return;
        }
        let told = shortfall.iter().map(|(contract, count)| match fates.get(contract) {
            Some(LegFate::Assigned) => format!("{count} {contract} was assigned, so check for shares"),
            Some(LegFate::Exercised) => format!("{count} {contract} was exercised, so check for shares"),
            Some(LegFate::Expired) => format!("{count} {contract} expired"),
            None => format!("{count} {contract} was closed or assigned without our order"),
        });
        let mut note = format!("At the broker, {}.", told.collect::<Vec<_>>().join("; "));
        for (wing, count) in &self.held.hedging {
            let ticker = &self.ticker;
            note += &format!(
                " The account holds {shares} {ticker} shares, and no exit sells the {count} {wing} that hedge them."
            );
        }
        self.note = Some(note);
        let since = *self.broken_since.get_or_insert(now);
        if self.held.legs().is_empty() && now.duration_since(since) >= CONFIRMED_GONE_AFTER {
            // Legs that expired cost nothing, so the result is known.
            self.held.missing.retain(|contract, _| fates.get(contract) != Some(&LegFate::Expired));
            self.close(Some(if self.held.missing.is_empty() { ClosedBy::Expiry } else { ClosedBy::Broker }), now);
        }
    }

    /// Drops a side if it has expired, and is all that is missing from a position whose other side runs on.
    fn outlive_worthless_side(&mut self, fates: &BTreeMap<Contract, LegFate>) -> Option<Right> {
        let has_expired = |leg: &Contract| {
            fates.get(leg) == Some(&LegFate::Expired) && self.held.missing.get(leg) == Some(&self.held.qty)
        };
        let expired = self.held.condor.verticals().find(|it| has_expired(&it.short) && has_expired(&it.long))?;
        let is_all_that_is_gone = self.held.missing.len() == 2 && self.held.closed.is_empty();
        if !(is_all_that_is_gone && self.outlive(&expired)) {
            return None;
        }
        self.held.missing.clear();
        self.held.hedging.clear();
        Some(expired.right)
    }

    /// An assigned put leaves shares, and an assigned call leaves them short. Either way its wing now caps their loss.
    /// The broker may not name the assignment until the next day, so any short that is gone counts.
    fn wings_that_hedge(&self, shares: i64) -> BTreeMap<Contract, u32> {
        let mut hedging = BTreeMap::new();
        for Vertical { right, short, long: wing } in self.held.condor.verticals() {
            let exposed = right.pick(shares.max(0), shares.min(0)).unsigned_abs();
            let needed = u32::try_from(exposed.div_ceil(SHARES_PER_CONTRACT)).unwrap_or(u32::MAX);
            let gone = self.held.missing.get(&short).copied().unwrap_or(0);
            let unpaired = self.held.holds(&wing).saturating_sub(self.held.holds(&short));
            let count = needed.min(gone).min(unpaired);
            if count > 0 {
                hedging.insert(wing, count);
            }
        }
        hedging
    }

    /// The position as it was before `late`, an exit or roll that filled after it had been given up, took legs that were
    /// then missed. `None` if the position has changed so that the order no longer fits it.
    pub fn before_late_fill(&self, late: &SpreadOrder) -> Option<Position> {
        let mut position = self.clone();
        let own_legs = self.held.condor.all_closing_legs(None);
        for leg in late.legs.iter().filter(|leg| !leg.action.opens()) {
            let missed = position.held.missing.remove(&leg.symbol).unwrap_or(0);
            let could_be_closed = if self.has_legs { self.held.expects(&leg.symbol) } else { missed };
            if !own_legs.contains(leg) || could_be_closed < late.qty {
                return None;
            }
            if missed > late.qty {
                position.held.missing.insert(leg.symbol.clone(), missed - late.qty);
            }
        }
        if let OrderPurpose::SpreadRoll(to) = &late.purpose {
            let is_traded = |right| late.legs.iter().any(|leg| leg.symbol.right == right);
            let fits = |right| is_traded(right) || to.side(right) == self.held.condor.side(right);
            if !(self.has_legs && position.held.is_whole() && Right::BOTH.into_iter().all(fits)) {
                return None;
            }
        }
        position.has_legs = true;
        position.closed_at = None;
        position.closed_by = None;
        if position.held.is_whole() {
            position.held.hedging.clear();
            position.broken_since = None;
            position.note = None;
        }
        position.become_idle();
        Some(position)
    }
}
