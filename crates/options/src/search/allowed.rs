//! Which expiries, legs and wings the filters allow, each on its own.

use std::ops::RangeInclusive;

use lastword_gate::{
    options::{PerShare, Right, Structure, Usd},
    trading_days::is_monthly_expiry,
};

use super::{Filter, Filters};
use crate::{Chain, Expiry, Listed};

/// `max_spread_percent` is compared in millionths, so that a gap exactly on the bound passes.
const MILLION: i64 = 1_000_000;

impl Filters {
    /// The filters as they apply to one chain.
    pub fn fitted_to(self, chain: &Chain) -> Filters {
        let is_moot = self.open_interest_is_a_default && !chain.has_open_interest();
        if is_moot { self.without(Filter::MinOpenInterest) } else { self }
    }

    pub(super) fn allows_expiry(&self, Expiry { date, dte, .. }: &Expiry) -> bool {
        self.min_dte.is_none_or(|low| *dte >= low.into())
            && self.max_dte.is_none_or(|high| *dte <= high.into())
            && self.expiry.is_none_or(|wanted| *date == wanted)
            && (self.monthly_only != Some(true) || is_monthly_expiry(*date))
            && (self.avoid_events != Some(true) || self.next_event.is_none_or(|event| *date < event))
            && self.shape.is_none_or(|shape| (shape.min_dte..=shape.max_dte).contains(dte))
    }

    pub(super) fn allows_leg(&self, listed: &Listed) -> bool {
        listed.quote.is_usable()
            && self.min_open_interest.is_none_or(|least| least == 0 || listed.open_interest >= Some(least))
    }

    /// The contracts of one side that may be sold, by rising strike.
    pub(super) fn shorts<'a>(&self, expiry: &'a Expiry, right: Right, spot: PerShare) -> Vec<&'a Listed> {
        let delta = |listed: &Listed| expiry.greeks(right, listed).map(|greeks| greeks.delta.abs());
        let mut shorts: Vec<_> = expiry.side(right).iter().filter(|listed| listed.is_two_sided()).collect();
        if self.structure() == Structure::IronFly {
            let bodies = strikes_next_to(spot, expiry);
            shorts.retain(|listed| bodies.contains(&Some(listed.strike)));
        } else {
            shorts.retain(|listed| right.beyond(listed.strike, spot) > PerShare::ZERO);
            if let Some(target) = self.target_delta(right) {
                let misses = shorts.iter().filter_map(|listed| Some(((delta(listed)? - target).abs(), *listed)));
                shorts = Vec::from_iter(misses.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, listed)| listed));
            }
            shorts.retain(|listed| self.is_far_enough(right.beyond(listed.strike, spot), spot));
        }
        shorts.retain(|listed| self.allows_leg(listed));

        let band = if self.has_named_short(right) { [None; 2] } else { [self.min_delta, self.max_delta] };
        let is_allowed = |delta: f64| {
            band[0].is_none_or(|low| delta >= low)
                && band[1].is_none_or(|high| delta <= high)
                && self.shape.is_none_or(|shape| shape.holds_delta(right, delta))
        };
        // Deltas are slow to work out, so that is done only if a filter needs them.
        if band != [None; 2] || self.shape.is_some() {
            shorts.retain(|listed| delta(listed).is_some_and(is_allowed));
        }
        shorts
    }

    /// In millionths of a percent, so that a strike exactly on the bound passes.
    fn is_far_enough(&self, distance: PerShare, spot: PerShare) -> bool {
        self.min_otm.is_none_or(|percent| {
            i128::from(distance.units()) * 100_000_000 >= (percent * 1e6).round() as i128 * i128::from(spot.units())
        })
    }

    /// In units of [`PerShare`].
    pub(super) fn widths(&self, right: Right) -> RangeInclusive<i64> {
        let shaped = self.shape.and_then(|shape| right.pick(shape.max_put_width, shape.max_call_width));
        let narrowest = self.width.max(self.min_width).map_or(1, PerShare::units);
        narrowest..=[self.width, self.max_width, shaped].into_iter().flatten().min().map_or(i64::MAX, PerShare::units)
    }

    pub(super) fn largest_loss(&self) -> Option<Usd> {
        [self.max_loss, self.account_limit].into_iter().flatten().min()
    }

    pub(super) fn spread_limit(&self) -> SpreadLimit {
        SpreadLimit(self.max_spread_percent.map_or(MILLION, |percent| (percent * 1e4).round() as i64))
    }
}

/// The share of the mid that may be given up, in millionths.
#[derive(Clone, Copy)]
pub(super) struct SpreadLimit(i64);

impl SpreadLimit {
    /// Whether a natural `credit` is near enough to mid, given the sum of its legs' asks less their bids.
    pub fn allows(self, credit: i64, looseness: i64) -> bool {
        looseness * MILLION <= self.0 * (2 * credit + looseness)
    }
}

/// The nearest strike at or under `spot` and the nearest at or over it, of those that have both a put and a call.
fn strikes_next_to(spot: PerShare, expiry: &Expiry) -> [Option<PerShare>; 2] {
    let puts = expiry.side(Right::Put).iter().map(|put| put.strike);
    let strikes = puts.filter(|strike| expiry.listed(Right::Call, *strike).is_some());
    [strikes.clone().rfind(|strike| *strike <= spot), strikes.clone().find(|strike| *strike >= spot)]
}
