//! The prices that an order tries on its way to its limit.

use super::{NetCredit, OptionLeg, Ticks};

const WALK_STEPS: i64 = 3;
pub(super) const MAX_PRICES: usize = WALK_STEPS as usize + 1;

/// Even steps from mid to the limit and never past it, each on the order's tick. A close always offers at least a tick.
pub(super) fn walk(mid: NetCredit, limit: NetCredit, legs: &[OptionLeg], ticks: Ticks) -> Vec<NetCredit> {
    let ticks = ticks.for_order(legs);
    let only_closes = legs.iter().all(|leg| !leg.action.opens());
    let buys = legs.iter().any(|leg| leg.action.is_buy());
    let must_pay = buys && (only_closes || legs.len() == 1);
    let start = if must_pay { mid.min(-ticks.smallest()) } else { mid };
    let room = (start - limit).units().max(0);
    let step = |left: i64| ticks.in_our_favour(limit + NetCredit::from_units(room * left / WALK_STEPS));
    let mut prices: Vec<_> = (0..=WALK_STEPS).rev().map(step).collect();
    prices.dedup();
    prices
}

/// The walk to a limit that someone named. One that gives away more than the natural price is tried only after that.
pub(super) fn walk_to_named(
    (natural, mid): (NetCredit, NetCredit),
    limit: NetCredit,
    legs: &[OptionLeg],
    ticks: Ticks,
) -> Vec<NetCredit> {
    let step = ticks.for_order(legs);
    let natural = step.against_us(natural).min(-step.smallest());
    let mut prices = walk(mid, limit.max(natural), legs, ticks);
    let last = step.in_our_favour(limit);
    if last < natural {
        if prices.len() == MAX_PRICES {
            prices.remove(1);
        }
        prices.push(last);
    }
    prices
}
