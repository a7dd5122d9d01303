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
    /// No wing gives it more.
    most_credit: i64,
}

pub(super) struct Side {
    right: Right,
    spot: PerShare,
    /// What may be a wing, nearest first.
    longs: Vec<Leg>,
    /// For each long, the lowest ask of it and of those nearer.
    cheapest: Vec<i64>,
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
        let mut cheapest = Vec::from_iter(longs.iter().map(|long| long.ask));
        for index in 1..cheapest.len() {
            cheapest[index] = cheapest[index].min(cheapest[index - 1]);
        }

        let widths = filters.widths(right);
        let short = |leg: Leg| {
            let nearest = longs.partition_point(|long| long.distance - leg.distance < *widths.start());
            let end = longs.partition_point(|long| long.distance - leg.distance <= *widths.end());
            let wings = || longs.get(nearest..end).into_iter().flatten().map(|long| leg.with_wing(long));
            let bound = match rank_by {
                // A spread's share of the wider wing is at most its share of its own, unless it is a debit.
                RankBy::ReturnOnRisk => {
                    let richest = leg.richest_of(wings())?;
                    share_of_wing(richest.credit.clamp(0, 2 * richest.width), richest.width) + 1
                }
                RankBy::ExpectedValue => wings().map(|wing| wing.value).max()?,
            };
            Some(Short { leg, wings: nearest..end, bound, most_credit: leg.bid - cheapest[end - 1] })
        };
        let mut sellable = filters.shorts(expiry, right, spot);
        sellable.retain(|listed| held.may_sell(&expiry.contract(right, listed.strike)));
        let mut shorts: Vec<_> = sellable.into_iter().filter_map(leg).filter_map(short).collect();
        shorts.sort_by_key(|short| Reverse(short.bound));
        Side { right, spot, longs, cheapest, shorts }
    }

    pub fn wings(&self, short: &Short) -> Wings<'_> {
        Wings { side: self, short: short.leg, longs: &self.longs[short.wings.clone()], most_credit: short.most_credit }
    }
}

impl Leg {
    /// The wing with the most credit for its width. `wings` are narrowest first.
    fn richest_of(&self, mut wings: impl Iterator<Item = Wing>) -> Option<Wing> {
        let mut richest = wings.next()?;
        for wing in wings {
            let would_beat = |credit: i64| {
                i128::from(credit) * i128::from(richest.width) > i128::from(richest.credit) * i128::from(wing.width)
            };
            // Not even a wing that cost nothing would, so no wider one can.
            if !would_beat(self.bid) {
                break;
            }
            if would_beat(wing.credit) {
                richest = wing;
            }
        }
        Some(richest)
    }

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

    /// No wing of up to `width` gives more. `None` if there is none so narrow.
    pub fn most_credit_within(&self, width: i64) -> Option<i64> {
        let count = self.side.longs.partition_point(|long| long.distance - self.short.distance <= width);
        Some(self.most_credit.min(self.short.bid - self.side.cheapest[count.checked_sub(1)?]))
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
