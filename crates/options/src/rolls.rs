//! Where a position could be rolled to.

use std::cmp::Reverse;

use jiff::civil::Date;
use lastword_gate::{
    options::{
        Closing, Commitments, Condor, Held, Market, NetCredit, PerShare, Right, RollTerms, Spread, Usd, market_price,
        new_york_date,
    },
    proposal::Refusal,
};
use serde::Serialize;

use crate::{
    Assumptions, Chain, Expiry, Listed,
    search::{Filters, Query, RankBy, search_beside},
};

/// The middle of the default search's range of deltas.
const TARGET_DELTA: f64 = 0.175;
/// A side is rolled within its expiry, or to the first one at least this many days later.
const DAYS_OUT: [i32; 3] = [0, 7, 28];
pub const MAX_DAYS_OUT: i32 = 45;
const FULL_ROLLS: usize = 3;

/// What a roll is for, in the order that they are listed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RollKind {
    /// To strikes like a new trade's.
    NewStrikes,
    /// To a later expiry, in the money or not.
    SameStrikes,
    /// The untested side, halfway to the other short or all the way, which makes a fly.
    UntestedIn,
}

/// Which rolls are wanted. The default is every kind.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct RollAims {
    /// Only to the expiry whose days are nearest this.
    pub target_dte: Option<u16>,
    pub credit_only: bool,
    /// Only those that keep their strikes, or only those that do not.
    pub keep_strikes: Option<bool>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Roll {
    pub kind: RollKind,
    pub terms: RollTerms,
}

/// One search for a position's rolls.
pub struct RollSearch<'a> {
    pub chain: &'a Chain,
    pub held: &'a Held,
    pub aims: RollAims,
    /// The most that the position may be able to lose afterwards.
    pub room: Usd,
    /// The rest of the account, which no new leg may conflict with.
    pub others: &'a Commitments,
}

/// Closing one side of a whole condor, or both, at the natural price.
pub fn closing_price(chain: &Chain, held: &Held, side: Option<Right>) -> Result<NetCredit, Refusal> {
    Closing::of_sides(held, side, chain).natural_price(chain)
}

/// A roll at natural prices. If a new leg is not quoted the credit is zero, and the gate says why.
pub fn at_market(chain: &Chain, held: &Held, to: Condor, side: Option<Right>) -> Result<RollTerms, Refusal> {
    let open_credit =
        market_price(&to.opening_legs(side), chain).map(|(natural, _)| natural.up_to_cent()).unwrap_or_default();
    Ok(RollTerms { held: held.clone(), close_credit: closing_price(chain, held, side)?, to, side, open_credit })
}

/// What a roll would bring at mid.
pub fn mid_credit(chain: &Chain, roll: &RollTerms) -> Option<NetCredit> {
    let legs = [Closing::of_sides(&roll.held, roll.side, chain).legs, roll.to.opening_legs(roll.side)].concat();
    market_price(&legs, chain).ok().map(|(_, mid)| mid)
}

impl RollSearch<'_> {
    /// Rolls of one side, or of both if `side` is `None`: by kind, and then with the most net credit first. No wing gets
    /// wider, and the gate would take each that fits the `room`.
    pub fn candidates(&self, side: Option<Right>) -> Result<Vec<Roll>, Refusal> {
        let close_credit = closing_price(self.chain, self.held, side)?;
        let targets = match side {
            Some(right) => self.spread_rolls(right, close_credit),
            None => self.full_rolls(close_credit),
        };
        let mut rolls: Vec<Roll> = Vec::new();
        for (kind, to) in targets {
            let terms = at_market(self.chain, self.held, to, side)?;
            let is_wanted = self.aims.keep_strikes.is_none_or(|keeps| keeps == (kind == RollKind::SameStrikes));
            if is_wanted && self.allows(&terms) && rolls.iter().all(|known| known.terms != terms) {
                rolls.push(Roll { kind, terms });
            }
        }
        rolls.sort_by_key(|roll| (roll.kind, Reverse(roll.terms.net_credit())));
        Ok(rolls)
    }

    fn allows(&self, roll: &RollTerms) -> bool {
        let market = Market { quotes: self.chain, commitments: self.others, now: self.chain.as_of };
        (!self.aims.credit_only || roll.net_credit() > NetCredit::ZERO) && roll.can_be_ordered(market)
    }

    fn spread_rolls(&self, right: Right, close_credit: NetCredit) -> Vec<(RollKind, Condor)> {
        let condor = &self.held.condor;
        let Some(old) = condor.side(right) else { return Vec::new() };
        let mut spreads = Vec::new();
        for expiry in self.expiries_from(old.expiry) {
            if expiry.date > old.expiry {
                spreads.push((RollKind::SameStrikes, Spread { expiry: expiry.date, ..old }));
            }
            let choices = self.spreads_in(expiry, right, old);
            let fresh = self.nearest_target_delta(expiry, right, &choices, close_credit);
            spreads.extend(fresh.map(|spread| (RollKind::NewStrikes, spread)));
        }
        if self.aims.target_dte.is_none() {
            spreads.extend(self.brought_in(right, old).into_iter().map(|spread| (RollKind::UntestedIn, spread)));
        }
        spreads.into_iter().map(|(kind, spread)| (kind, condor.with_side(right, spread))).collect()
    }

    /// The expiries to try for a side that expires on `current`.
    fn expiries_from(&self, current: Date) -> Vec<&Expiry> {
        let of_root = || self.chain.expiries().iter().filter(|expiry| expiry.root == self.held.condor.root);
        if let Some(target) = self.aims.target_dte {
            return Vec::from_iter(nearest_dte(of_root().filter(|expiry| expiry.date > current), target));
        }
        let days_out = |expiry: &Expiry| (expiry.date - current).get_days();
        let first_after = |days| of_root().find(|expiry| (days..=MAX_DAYS_OUT).contains(&days_out(expiry)));
        DAYS_OUT.into_iter().filter_map(first_after).collect()
    }

    /// Each short that could replace `old`, with its widest wing that is no wider. None shares a contract with `old`,
    /// because one order cannot both close and open a contract.
    fn spreads_in(&self, expiry: &Expiry, right: Right, old: Spread) -> Vec<Spread> {
        let is_new = |leg: &&Listed| {
            leg.quote.is_usable() && (expiry.date != old.expiry || ![old.short, old.long].contains(&leg.strike))
        };
        let legs = || expiry.side(right).iter().filter(is_new);
        let longs: Vec<_> = legs().filter(|leg| self.others.may_buy(&expiry.contract(right, leg.strike))).collect();
        let widest = right.beyond(old.long, old.short);
        let with_wing = |short: &Listed| {
            let width = |long: &&Listed| right.beyond(long.strike, short.strike);
            let long = longs.iter().copied().filter(|long| width(long) <= widest).max_by_key(width)?;
            let spread = Spread { expiry: expiry.date, short: short.strike, long: long.strike };
            let is_sound = self.held.condor.with_side(right, spread).is_in_order() && short.quote.bid > long.quote.ask;
            is_sound.then_some(spread)
        };
        legs().filter(|leg| self.others.may_sell(&expiry.contract(right, leg.strike))).filter_map(with_wing).collect()
    }

    /// If it has to pay, that is the farthest that a credit reaches, even if that is still in the money.
    fn nearest_target_delta(
        &self,
        expiry: &Expiry,
        right: Right,
        choices: &[Spread],
        close_credit: NetCredit,
    ) -> Option<Spread> {
        let old = self.held.condor.side(right)?;
        let with_miss = |spread: &Spread| {
            let short = expiry.listed(right, spread.short)?;
            let credit = (short.quote.bid - expiry.listed(right, spread.long)?.quote.ask).received();
            let is_out = right.beyond(spread.short, self.chain.spot) > PerShare::ZERO;
            let is_farther = right.beyond(spread.short, old.short) > PerShare::ZERO;
            let pays = credit + close_credit > NetCredit::ZERO;
            let is_allowed = if self.aims.credit_only { pays && (is_out || is_farther) } else { is_out };
            let delta = expiry.greeks(right, short).filter(|_| is_allowed)?.delta;
            Some(((delta.abs() - TARGET_DELTA).abs(), *spread))
        };
        choices.iter().filter_map(with_miss).min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, spread)| spread)
    }

    /// Nothing unless the other side is the one that the price is nearer to.
    fn brought_in(&self, right: Right, old: Spread) -> Vec<Spread> {
        let condor = &self.held.condor;
        let room = |right: Right, spread: Spread| right.beyond(spread.short, self.chain.spot);
        let tested = condor.side(right.opposite()).filter(|other| room(right.opposite(), *other) < room(right, old));
        let Some((tested, expiry)) = tested.zip(self.chain.expiry(&condor.root, old.expiry)) else { return Vec::new() };
        let mut choices = self.spreads_in(expiry, right, old);
        choices.retain(|spread| right.beyond(spread.short, old.short) < PerShare::ZERO);
        let halfway = PerShare::from_units(old.short.units().midpoint(tested.short.units()));
        let nearest = |aim: PerShare| choices.iter().min_by_key(|spread| (spread.short - aim).units().abs()).copied();
        [halfway, tested.short].into_iter().filter_map(nearest).collect()
    }

    fn full_rolls(&self, close_credit: NetCredit) -> Vec<(RollKind, Condor)> {
        let Held { condor, qty, cash, .. } = self.held;
        let last = condor.last_expiry();
        let mut rolls = Vec::new();
        for expiry in self.expiries_from(last).into_iter().filter(|expiry| expiry.date > last) {
            let moved = |spread: Option<Spread>| spread.map(|spread| Spread { expiry: expiry.date, ..spread });
            let to = Condor { root: condor.root.clone(), put: moved(condor.put), call: moved(condor.call) };
            rolls.push((RollKind::SameStrikes, to));
        }

        let dte = (last - new_york_date(self.chain.as_of)).get_days().max(0);
        let later = self.chain.expiries().iter().filter(|expiry| expiry.date > last);
        let aimed_at = self.aims.target_dte.and_then(|target| nearest_dte(later, target));
        let days = aimed_at.map_or([dte + 1, dte + MAX_DAYS_OUT], |expiry| [expiry.dte; 2]);
        let [min_dte, max_dte] = days.map(|days| u16::try_from(days).ok());
        let filters = Filters {
            structure: Some(condor.structure()),
            min_dte,
            max_dte,
            max_width: Some(condor.wider_wing()),
            min_credit: self.aims.credit_only.then(|| NetCredit::ONE_CENT - close_credit),
            // What one new condor may lose, once the old legs are paid for.
            max_loss: Some((self.room + *cash + close_credit.for_contracts(*qty)).share(1, *qty)),
            // The wings are held to the old width, and narrow ones always give much of their credit to the spread.
            max_spread_percent: None,
            ..Filters::standard()
        };
        let query = Query { filters, rank_by: RankBy::ReturnOnRisk, assumptions: Assumptions::default() };
        let found = search_beside(self.chain, &query, FULL_ROLLS, self.others);
        rolls.extend(found.into_iter().map(|to| (RollKind::NewStrikes, to)));
        rolls
    }
}

/// Of two that are as near, the earlier.
pub fn nearest_dte<'a>(expiries: impl Iterator<Item = &'a Expiry>, target: u16) -> Option<&'a Expiry> {
    expiries.min_by_key(|expiry| (expiry.dte - i32::from(target)).abs())
}
