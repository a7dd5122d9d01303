//! The best wing for one short, and the best pair of wings for a short put and a short call.

use std::cmp::Reverse;

use lastword_gate::options::{NetCredit, PerShare, Right, Usd};

use super::{
    Query, RankBy,
    allowed::SpreadLimit,
    sides::{Wing, Wings},
};
use crate::Expiry;

/// Higher is better: an expected value, or the credit's share of the wider wing, which orders as return on risk does.
pub(super) type Score = i64;

/// Fine enough that two different fractions of any real wings never get the same score.
const SHARE_BITS: u32 = 60;
const MOST_NARROWINGS: usize = 12;
/// Past any break-even, in units of [`PerShare`].
const ANY_PRICE: i64 = 1 << 40;

pub(super) fn share_of_wing(credit: i64, wing: i64) -> Score {
    ((i128::from(credit) << SHARE_BITS) / i128::from(wing)) as Score
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Best {
    pub score: Score,
    /// The put's, then the call's. A lone spread has its own twice.
    pub widths: [i64; 2],
}

impl Best {
    pub fn wider(&self) -> i64 {
        self.widths[0].max(self.widths[1])
    }

    fn beats(&self, other: &Best) -> bool {
        let merit = |best: &Best| (best.score, Reverse((best.wider(), best.widths)));
        merit(self) > merit(other)
    }
}

/// The filters on the whole, for one expiry. All but the last come down to a least credit for a given wider wing.
pub(super) struct Bounds {
    rank_by: RankBy,
    equal_wings: bool,
    min_credit: i64,
    max_loss: i64,
    min_pop: Option<f64>,
    /// The put's and the call's. With a break-even nearer than this, that side alone loses too often for `min_pop`.
    nearest_break_evens: Option<[PerShare; 2]>,
    spread_limit: SpreadLimit,
}

impl Bounds {
    pub fn new(Query { filters, rank_by, .. }: &Query, expiry: &Expiry) -> Bounds {
        let nearest = |least| Right::BOTH.map(|right| nearest_break_even(expiry, right, least));
        Bounds {
            rank_by: *rank_by,
            equal_wings: filters.equal_wings == Some(true),
            min_credit: filters.min_credit.map_or(0, NetCredit::units).max(1),
            // A cent a contract is one unit a share.
            max_loss: filters.largest_loss().map_or(i64::MAX / 2, Usd::units),
            min_pop: filters.min_pop,
            nearest_break_evens: filters.min_pop.map(nearest),
            spread_limit: filters.spread_limit(),
        }
    }

    fn score(&self, value: i64, width: i64) -> Score {
        match self.rank_by {
            RankBy::ReturnOnRisk => share_of_wing(value, width),
            RankBy::ExpectedValue => value,
        }
    }

    /// Whether `value` on a wider wing of `width` scores `floor` or more, without dividing.
    fn reaches(&self, value: i64, width: i64, floor: Score) -> bool {
        match self.rank_by {
            RankBy::ReturnOnRisk => i128::from(value) << SHARE_BITS >= i128::from(floor) * i128::from(width),
            RankBy::ExpectedValue => value >= floor,
        }
    }

    /// No condor on these shorts that scores `floor` has more credit. `None` if none can, or none is likely enough to profit.
    ///
    /// A share of the wing limits the width that a credit can have, and that width limits the credit in turn.
    fn most_credit(&self, expiry: &Expiry, sides: &[Wings; 2], floor: Score) -> Option<i64> {
        let mut credit = sides[0].most_credit + sides[1].most_credit;
        if self.rank_by != RankBy::ReturnOnRisk || floor <= 0 {
            return Some(credit);
        }
        // Rounding must only ever widen.
        let width_for_each_unit = (1_u64 << SHARE_BITS) as f64 / floor as f64 * (1.0 + 1e-9);
        for _ in 0..MOST_NARROWINGS {
            if !self.is_likely_enough(expiry, sides, credit) {
                return None;
            }
            let widest = (credit as f64 * width_for_each_unit) as i64;
            let within = sides[0].most_credit_within(widest)? + sides[1].most_credit_within(widest)?;
            if within >= credit {
                break;
            }
            credit = within;
        }
        Some(credit)
    }

    fn is_likely_enough(&self, expiry: &Expiry, sides: &[Wings], credit: i64) -> bool {
        let Some((least, [put, call])) = self.min_pop.zip(self.nearest_break_evens) else { return true };
        // This rules out most pairs of shorts, and takes no logarithm.
        let reaches = |side: &Wings| side.right().beyond(side.right().pick(put, call), side.strike()).units() <= credit;
        sides.iter().all(reaches) && chance_of_profit(expiry, sides, credit) >= Some(least)
    }

    /// More credit moves both break-evens out, so a least probability of profit is a least credit too. `None` if even
    /// `most_credit` is too little.
    fn least_credit(&self, expiry: &Expiry, sides: &[Wings], most_credit: i64) -> Option<i64> {
        let mut low = self.min_credit;
        let mut high = most_credit;
        let is_enough = |credit| self.is_likely_enough(expiry, sides, credit);
        if low > high || !is_enough(high) {
            return None;
        }
        if is_enough(low) {
            return Some(low);
        }
        while high - low > 1 {
            let middle = low.midpoint(high);
            if is_enough(middle) { high = middle } else { low = middle }
        }
        Some(high)
    }
}

/// By bisection, and never further out than the true one.
fn nearest_break_even(expiry: &Expiry, right: Right, least_pop: f64) -> PerShare {
    let is_far_enough =
        |price| expiry.chance_beyond(right, PerShare::from_units(price)).is_none_or(|chance| 1.0 - chance >= least_pop);
    let [mut near, mut far] = right.pick([ANY_PRICE, -ANY_PRICE], [-ANY_PRICE, ANY_PRICE]);
    while near.abs_diff(far) > 1 {
        let middle = near.midpoint(far);
        if is_far_enough(middle) { far = middle } else { near = middle }
    }
    PerShare::from_units(near)
}

fn chance_of_profit(expiry: &Expiry, sides: &[Wings], credit: i64) -> Option<f64> {
    let cushion = PerShare::from_units(credit);
    let mut chance = 1.0;
    for side in sides {
        chance -= expiry.chance_beyond(side.right(), side.strike() + side.right().pick(-cushion, cushion))?;
    }
    Some(chance.max(0.0))
}

/// Of two wings that score the same, the narrower.
pub(super) fn best_alone(expiry: &Expiry, side: &Wings, bounds: &Bounds) -> Option<Best> {
    let least_credit = bounds.least_credit(expiry, std::slice::from_ref(side), side.most_credit)?;
    let is_valid = |wing: &Wing| {
        (least_credit.max(wing.width - bounds.max_loss)..wing.width).contains(&wing.credit)
            && bounds.spread_limit.allows(wing.credit, wing.looseness)
    };
    let valid = (0..side.len()).filter_map(|index| side.get(index)).filter(is_valid);
    let scored = valid.map(|wing| Best { score: bounds.score(wing.value, wing.width), widths: [wing.width; 2] });
    scored.reduce(|best, next| if next.beats(&best) { next } else { best })
}

/// The wings of one side that the sweep has passed, with the most that any of them offers.
#[derive(Clone, Copy)]
struct Passed {
    count: usize,
    most_value: i64,
    most_credit: i64,
}

/// Takes each wing in turn as the wider one, in rising order of width. Its partners are the other side's wings already
/// passed, and they are looked at only if the best of them could pass the filters and beat what is known.
pub(super) fn best(expiry: &Expiry, sides: &[Wings; 2], bounds: &Bounds, mut floor: Score) -> Option<Best> {
    let ceiling = bounds.most_credit(expiry, sides, floor)?;
    let least_credit = bounds.least_credit(expiry, sides, ceiling)?;
    let mut passed = [Passed { count: 0, most_value: i64::MIN / 2, most_credit: i64::MIN / 2 }; 2];
    let mut best: Option<Best> = None;
    for _ in 0..sides[0].len() + sides[1].len() {
        let next = [0, 1].map(|side| sides[side].get(passed[side].count));
        let (this, wing) = match next {
            [Some(put), Some(call)] if call.width < put.width => (1, call),
            [Some(put), _] => (0, put),
            [None, call] => (1, call?),
        };
        let other = 1 - this;
        let needed = least_credit.max(wing.width - bounds.max_loss);
        let is_too_wide = bounds.rank_by == RankBy::ReturnOnRisk && !bounds.reaches(ceiling, wing.width, floor);
        if needed > ceiling || is_too_wide {
            break;
        }
        let Passed { count, most_value, most_credit } = passed[other];
        if count > 0
            && wing.credit + most_credit >= needed
            && bounds.reaches(wing.value + most_value, wing.width, floor)
        {
            let partners =
                (if bounds.equal_wings { count - 1 } else { 0 }..count).filter_map(|index| sides[other].get(index));
            let is_valid = |partner: &Wing| {
                (needed..wing.width).contains(&(wing.credit + partner.credit))
                    && (!bounds.equal_wings || partner.width == wing.width)
                    && bounds.spread_limit.allows(wing.credit + partner.credit, wing.looseness + partner.looseness)
            };
            let partner = partners.filter(is_valid).max_by_key(|partner| (partner.value, Reverse(partner.width)));
            if let Some(partner) =
                partner.filter(|partner| bounds.reaches(wing.value + partner.value, wing.width, floor))
            {
                let score = bounds.score(wing.value + partner.value, wing.width);
                let found = Best {
                    score,
                    widths: if this == 0 { [wing.width, partner.width] } else { [partner.width, wing.width] },
                };
                if best.is_none_or(|best| found.beats(&best)) {
                    best = Some(found);
                    floor = score;
                }
            }
        }
        let own = &mut passed[this];
        *own = Passed {
            count: own.count + 1,
            most_value: own.most_value.max(wing.value),
            most_credit: own.most_credit.max(wing.credit),
        };
    }
    best
}
