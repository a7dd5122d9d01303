//! What a perpetual's longs and shorts pay each other, and when.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use lastword_gate::{
    names::Side,
    units::{Money, Percent},
};
use rust_decimal::{Decimal, dec};

/// The constant is charged this often, from midnight UTC. No venue settles less often.
const LONGEST_INTERVAL: SignedDuration = SignedDuration::from_hours(8);
/// Venues cap their rates well under this.
const LARGEST_RATE: Decimal = dec!(0.1);

/// One payment of funding at a venue.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settlement {
    pub at: Timestamp,
    /// The share of a position's value that a long pays and a short receives. It can be negative.
    pub rate: Decimal,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0} cannot be a funding rate, which is a fraction such as 0.0001 for 0.01%")]
pub struct ImpossibleRate(Decimal);

impl Settlement {
    /// Some venues date a settlement a few milliseconds late, so the time is cut to its minute.
    pub fn new(at: Timestamp, rate: Decimal) -> Result<Settlement, ImpossibleRate> {
        if rate.abs() > LARGEST_RATE {
            return Err(ImpossibleRate(rate));
        }
        let at = Timestamp::from_second(at.as_second() / 60 * 60).unwrap_or(at);
        Ok(Settlement { at, rate: rate.normalize() })
    }
}

/// A market's real settlements, as far as they are known. A constant stands in for the rest. Cheap to clone.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct FundingRates {
    /// Oldest first.
    settlements: Arc<[Settlement]>,
    /// In a live market, the time after which a settlement may have happened and not yet been read.
    unread_after: Option<Timestamp>,
}

/// The times after one, up to and including another.
#[derive(Debug, Clone, Copy)]
pub struct Held {
    pub after: Timestamp,
    pub until: Timestamp,
}

impl FundingRates {
    /// All that will ever be known. Of several settlements at one time, the first counts.
    pub fn new(mut settlements: Vec<Settlement>) -> FundingRates {
        settlements.sort_by_key(|settlement| settlement.at);
        settlements.dedup_by_key(|settlement| settlement.at);
        FundingRates { settlements: settlements.into(), unread_after: None }
    }

    /// Those of a live market, which have been read up to a time.
    pub fn read_until(time: Timestamp, settlements: Vec<Settlement>) -> FundingRates {
        FundingRates { unread_after: Some(time), ..FundingRates::new(settlements) }
    }

    pub fn settlements(&self) -> &[Settlement] {
        &self.settlements
    }

    pub fn unread_after(&self) -> Option<Timestamp> {
        self.unread_after
    }

    /// What a position worth `value` pays for being held. Both sides pay the constant, since nobody knows which did.
    pub fn cost(&self, held: Held, side: Side, value: Money, constant: Percent) -> Money {
        let real = self.during(held).iter().map(|settlement| value.times(side.signed(settlement.rate)));
        let assumed = self.unknown_times(held).map(|_| value.percent(constant));
        real.chain(assumed).sum()
    }

    /// Whether anything is paid for being held. On most candles nothing is.
    pub fn is_due(&self, held: Held) -> bool {
        held.after < held.until && (!self.during(held).is_empty() || self.unknown_times(held).next().is_some())
    }

    /// The first time after this one at which anything can be due.
    pub fn next_after(&self, time: Timestamp) -> Timestamp {
        let seconds = LONGEST_INTERVAL.as_secs();
        let constant = Timestamp::from_second((time.as_second().div_euclid(seconds) + 1) * seconds).unwrap_or(time);
        self.during(Held { after: time, until: constant }).first().map_or(constant, |settlement| settlement.at)
    }

    /// The real settlements of a time.
    pub fn during(&self, held: Held) -> &[Settlement] {
        let first = self.settlements.partition_point(|settlement| settlement.at <= held.after);
        let rest = &self.settlements[first..];
        let count = rest.iter().take_while(|settlement| settlement.at <= held.until).count();
        &rest[..count]
    }

    /// How much of a time the constant stands in for.
    pub fn unknown_for(&self, held: Held) -> SignedDuration {
        let times = i32::try_from(self.unknown_times(held).count()).unwrap_or(i32::MAX);
        (LONGEST_INTERVAL * times).min(held.until.duration_since(held.after))
    }

    /// The times at which the constant is charged.
    fn unknown_times(&self, held: Held) -> impl Iterator<Item = Timestamp> {
        let seconds = LONGEST_INTERVAL.as_secs();
        let first = held.after.as_second().div_euclid(seconds) + 1;
        let last = held.until.as_second().div_euclid(seconds);
        let times = (first..=last).filter_map(move |interval| Timestamp::from_second(interval * seconds).ok());
        times.filter(|time| !self.covers(*time))
    }

    /// Whether there is a settlement at this time, or those around it leave no room for a missing one.
    fn covers(&self, time: Timestamp) -> bool {
        let earlier = self.settlements.partition_point(|settlement| settlement.at < time);
        let Some(next) = self.settlements.get(earlier) else { return false };
        let previous = self.settlements[..earlier].last();
        next.at == time || previous.is_some_and(|previous| next.at.duration_since(previous.at) <= LONGEST_INTERVAL)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hour(count: i64) -> Timestamp {
        Timestamp::UNIX_EPOCH + SignedDuration::from_hours(count)
    }

    /// What a long and a short of 10,000 pay, and for how many hours the constant of 1 stood in.
    fn paid(rates: &[(i64, Decimal)], after: i64, until: i64) -> (Decimal, Decimal, i64) {
        let settlements = rates.iter().map(|(at, rate)| Settlement::new(hour(*at), *rate).unwrap());
        let rates = FundingRates::new(settlements.collect());
        let held = Held { after: hour(after), until: hour(until) };
        let cost = |side| rates.cost(held, side, Money::clamped(dec!(10_000)), Percent::clamped(dec!(0.01))).get();
        (cost(Side::Long), cost(Side::Short), rates.unknown_for(held).as_hours())
    }

    #[test]
    fn a_real_rate_has_its_sign_and_its_own_times() {
        let rates = [(0, dec!(0.01)), (4, dec!(0.0005)), (8, dec!(-0.0002)), (12, dec!(0.01))];
        assert_eq!(paid(&rates, 0, 8), (dec!(3), dec!(-3), 0));
        assert_eq!(paid(&rates, 4, 11), (dec!(-2), dec!(2), 0));
        assert_eq!(paid(&rates, 5, 7), (dec!(0), dec!(0), 0));
    }

    #[test]
    fn both_sides_pay_the_constant_before_between_and_after_the_real_rates() {
        assert_eq!(paid(&[], 0, 24), (dec!(3), dec!(3), 24));
        // 8, 24, 32 and 48 are unknown.
        assert_eq!(paid(&[(16, dec!(0.001)), (40, dec!(0.001))], 0, 48), (dec!(24), dec!(-16), 32));
    }

    #[test]
    fn a_venue_that_settles_at_other_hours_leaves_no_gap() {
        let rates = [(4, dec!(0.001)), (12, dec!(0.001)), (20, dec!(0.001))];
        assert_eq!(paid(&rates, 4, 20), (dec!(20), dec!(-20), 0));
    }
}
