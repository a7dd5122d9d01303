//! One side of one expiry, reduced to whole numbers: which contracts may be legs, and the most that each short can add.

use std::cmp::Reverse;

use lastword_gate::options::{PerShare, Right};

use super::{
    Query, RankBy,
    wings::{Score, share_of_wing},
};
use crate::{Expiry, Listed};

/// All in units of [`PerShare`].
#[derive(Clone, Copy)]
pub(super) struct Leg {
    /// From spot, outward.
    distance: i64,
    bid: i64,
    ask: i64,
    /// Zero unless ranking by expected value.
    fair_value: i64,
}

pub(super) struct Short {
    index: usize,
    /// One past its farthest allowed wing.
    wings_end: usize,
    /// No condor scores more than the sum of its two shorts' bounds.
    pub bound: Score,
    most_credit: i64,
}

pub(super) struct Side {
    right: Right,
    spot: PerShare,
    /// Out of the money, nearest first.
    legs: Vec<Leg>,
    /// Highest bound first.
    pub shorts: Vec<Short>,
}

#[derive(Clone, Copy)]
pub(super) struct Wing {
    pub width: i64,
    pub credit: i64,
    /// What the ranking adds up: the credit, less the expected payoff if ranking by expected value.
    pub value: i64,
}

/// One short strike with each wing that it may have, narrowest first.
pub(super) struct Wings<'a> {
    side: &'a Side,
    short: Leg,
    longs: &'a [Leg],
    pub most_credit: i64,
}

impl Side {
    pub fn new(spot: PerShare, expiry: &Expiry, right: Right, query: &Query) -> Side {
        let Query { filters, rank_by, assumptions } = query;
        let leg = |listed: &Listed| {
            let distance = right.beyond(listed.strike, spot);
            let is_liquid =
                filters.min_open_interest.is_none_or(|least| least == 0 || listed.open_interest >= Some(least));
            (distance > PerShare::ZERO && listed.quote.is_usable() && is_liquid).then_some(())?;
            let fair_value = match rank_by {
                RankBy::ReturnOnRisk => 0,
                RankBy::ExpectedValue => assumptions.fair_value(expiry, right, listed.strike)?.units(),
            };
            let delta = || expiry.greeks(right, listed).map(|greeks| greeks.delta);
            let may_be_short = listed.is_two_sided() && filters.allows_short(right, distance, spot, delta);
            Some((
                Leg {
                    distance: distance.units(),
                    bid: listed.quote.bid.units(),
                    ask: listed.quote.ask.units(),
                    fair_value,
                },
                may_be_short,
            ))
        };
        let mut legs: Vec<_> = expiry.side(right).iter().filter_map(leg).collect();
        legs.sort_by_key(|(leg, _)| leg.distance);
        let (legs, may_be_short): (Vec<_>, Vec<_>) = legs.into_iter().unzip();

        let widest = filters.widest(right).map_or(i64::MAX, PerShare::units);
        let short = |index: usize| {
            let wings_end = legs.partition_point(|long| long.distance - legs[index].distance <= widest);
            let wings = || legs.get(index + 1..wings_end).into_iter().flatten().map(|long| legs[index].with_wing(long));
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
            Some(Short { index, wings_end, bound, most_credit: wings().map(|wing| wing.credit).max()? })
        };
        let mut shorts: Vec<_> = (0..legs.len()).filter(|index| may_be_short[*index]).filter_map(short).collect();
        shorts.sort_by_key(|short| Reverse(short.bound));
        Side { right, spot, legs, shorts }
    }

    pub fn wings(&self, short: &Short) -> Wings<'_> {
        Wings {
            side: self,
            short: self.legs[short.index],
            longs: &self.legs[short.index + 1..short.wings_end],
            most_credit: short.most_credit,
        }
    }
}

impl Leg {
    fn with_wing(&self, long: &Leg) -> Wing {
        let credit = self.bid - long.ask;
        Wing { width: long.distance - self.distance, credit, value: credit - (self.fair_value - long.fair_value) }
    }
}

impl Wings<'_> {
    pub fn len(&self) -> usize {
        self.longs.len()
    }

    pub fn get(&self, index: usize) -> Option<Wing> {
        self.longs.get(index).map(|long| self.short.with_wing(long))
    }

    pub fn strike(&self) -> PerShare {
        self.long_strike(0)
    }

    pub fn long_strike(&self, width: i64) -> PerShare {
        let distance = PerShare::from_units(self.short.distance + width);
        self.side.right.pick(self.side.spot - distance, self.side.spot + distance)
    }
}
