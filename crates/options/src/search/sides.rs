//! One side of one expiry, reduced to whole numbers: which contracts may be legs, and the most that each short can add.

use std::{cmp::Reverse, ops::Range};

use jiff::civil::Date;
use lastword_gate::options::{Commitments, PerShare, Right, Spread};

use super::{
    Query, RankBy,
    wings::{Score, share_of_wing},
};
use crate::{Expiry, Listed};

/// All in units of [`PerShare`].
#[derive(Clone, Copy)]
pub(super) struct Leg {
    /// From spot, outward. Only a fly's short can have one that is not above zero.
    distance: i64,
    bid: i64,
    ask: i64,
    /// Zero unless ranking by expected value.
    fair_value: i64,
}

pub(super) struct Short {
    leg: Leg,
    /// Which of the side's longs it may have.
    wings: Range<usize>,
    /// No condor scores more than the sum of its two shorts' bounds.
    pub bound: Score,
    most_credit: i64,
}

pub(super) struct Side {
    right: Right,
    spot: PerShare,
    /// What may be a wing, nearest first.
    longs: Vec<Leg>,
    /// Highest bound first.
    pub shorts: Vec<Short>,
}

#[derive(Clone, Copy)]
pub(super) struct Wing {
    pub width: i64,
    pub credit: i64,
    /// What the ranking adds up: the credit, less the expected payoff if ranking by expected value.
    pub value: i64,
    /// The two legs' asks, less their bids.
    pub looseness: i64,
}

/// One short strike with each wing that it may have, narrowest first.
pub(super) struct Wings<'a> {
    side: &'a Side,
    short: Leg,
    longs: &'a [Leg],
    pub most_credit: i64,
}

impl Side {
    pub fn new(spot: PerShare, expiry: &Expiry, right: Right, query: &Query, held: &Commitments) -> Side {
        let Query { filters, rank_by, assumptions } = query;
        let leg = |listed: &Listed| {
            let fair_value = match rank_by {
                RankBy::ReturnOnRisk => 0,
                RankBy::ExpectedValue => assumptions.fair_value(expiry, right, listed.strike)?.units(),
            };
            let distance = right.beyond(listed.strike, spot).units();
            Some(Leg { distance, bid: listed.quote.bid.units(), ask: listed.quote.ask.units(), fair_value })
        };
        let may_be_long = |listed: &&Listed| {
            right.beyond(listed.strike, spot) > PerShare::ZERO
                && filters.allows_leg(listed)
                && held.may_buy(&expiry.contract(right, listed.strike))
        };
        let mut longs: Vec<_> = expiry.side(right).iter().filter(may_be_long).filter_map(leg).collect();
        longs.sort_by_key(|long| long.distance);

        let widths = filters.widths(right);
        let short = |leg: Leg| {
            let nearest = longs.partition_point(|long| long.distance - leg.distance < *widths.start());
            let end = longs.partition_point(|long| long.distance - leg.distance <= *widths.end());
            let wings = || longs.get(nearest..end).into_iter().flatten().map(|long| leg.with_wing(long));
            let bound = match rank_by {
                // A spread's share of the wider wing is at most its share of its own, unless it is a debit.
                RankBy::ReturnOnRisk => {
                    let richest = wings().reduce(|a, b| {
                        if i128::from(b.credit) * i128::from(a.width) > i128::from(a.credit) * i128::from(b.width) {
                            b
                        } else {
                            a
                        }
                    })?;
                    share_of_wing(richest.credit.clamp(0, 2 * richest.width), richest.width) + 1
                }
                RankBy::ExpectedValue => wings().map(|wing| wing.value).max()?,
            };
            Some(Short { leg, wings: nearest..end, bound, most_credit: wings().map(|wing| wing.credit).max()? })
        };
        let mut sellable = filters.shorts(expiry, right, spot);
        sellable.retain(|listed| held.may_sell(&expiry.contract(right, listed.strike)));
        let mut shorts: Vec<_> = sellable.into_iter().filter_map(leg).filter_map(short).collect();
        shorts.sort_by_key(|short| Reverse(short.bound));
        Side { right, spot, longs, shorts }
    }

    pub fn wings(&self, short: &Short) -> Wings<'_> {
        Wings { side: self, short: short.leg, longs: &self.longs[short.wings.clone()], most_credit: short.most_credit }
    }
}

impl Leg {
    fn with_wing(&self, long: &Leg) -> Wing {
        let credit = self.bid - long.ask;
        Wing {
            width: long.distance - self.distance,
            credit,
            value: credit - (self.fair_value - long.fair_value),
            looseness: self.ask - self.bid + long.ask - long.bid,
        }
    }
}

impl Wings<'_> {
    pub fn len(&self) -> usize {
        self.longs.len()
    }

    pub fn get(&self, index: usize) -> Option<Wing> {
        self.longs.get(index).map(|long| self.short.with_wing(long))
    }

    pub fn right(&self) -> Right {
        self.side.right
    }

    pub fn strike(&self) -> PerShare {
        self.long_strike(0)
    }

    pub fn spread(&self, expiry: Date, width: i64) -> Spread {
        Spread { expiry, short: self.strike(), long: self.long_strike(width) }
    }

    fn long_strike(&self, width: i64) -> PerShare {
        let distance = PerShare::from_units(self.short.distance + width);
        self.side.right.pick(self.side.spot - distance, self.side.spot + distance)
    }
}
