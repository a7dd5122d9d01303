//! The funding that one paper position has paid.

use jiff::{SignedDuration, Timestamp};
use lastword_gate::{
    names::Side,
    units::{Money, Percent},
};
use lastword_market::{Calendar, FundingRates, Held, Timeframe};
use serde::{Deserialize, Serialize};

const HOUR: SignedDuration = SignedDuration::from_hours(1);
/// If a venue's rates cannot be read for more hours than this, the constant stands for the earlier ones.
const MOST_PROVISIONAL: usize = 48;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct FundingPaid {
    /// Negative if it has received more than it has paid.
    #[serde(rename = "funding")]
    total: Money,
    #[serde(rename = "funded_until")]
    until: Timestamp,
    /// A live venue lists a rate only after its time, and no fill may wait for that. So each hour that passes unread
    /// is charged what is known, and put right later.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    provisional: Vec<Provisional>,
}

/// What was held on one hour, and charged for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Provisional {
    hour: Timestamp,
    value: Money,
    charged: Money,
}

/// What decides a position's funding.
#[derive(Clone, Copy)]
pub(super) struct FundingTerms<'a> {
    pub side: Side,
    pub rates: &'a FundingRates,
    pub constant: Percent,
}

impl FundingPaid {
    /// For a position that is held from `time` on.
    pub fn starting_at(time: Timestamp) -> FundingPaid {
        FundingPaid { total: Money::ZERO, until: time, provisional: Vec::new() }
    }

    pub fn total(&self) -> Money {
        self.total.as_charge()
    }

    /// Charges what has fallen due up to `until`. `value` says what the position is worth, if that is needed.
    pub fn charge(&mut self, until: Timestamp, value: impl Fn() -> Money, terms: FundingTerms) {
        self.put_right(terms);
        let held = Held { after: self.until, until };
        if terms.rates.is_due(held) {
            self.total += terms.cost(held, value());
        }
        if let Some(unread_after) = terms.rates.unread_after() {
            self.note_provisional(Held { after: held.after.max(unread_after), until }, value(), terms);
        }
        // A long candle can begin before the last short one that was played.
        self.until = self.until.max(until);
    }

    fn put_right(&mut self, terms: FundingTerms) {
        let is_read = |hour| terms.rates.unread_after().is_none_or(|unread_after| hour <= unread_after);
        for Provisional { hour, value, charged } in self.provisional.extract_if(.., |it| is_read(it.hour)) {
            self.total += terms.cost_at(hour, value) - charged;
        }
    }

    fn note_provisional(&mut self, unread: Held, value: Money, terms: FundingTerms) {
        let latest_hour = Calendar::Utc.period(Timeframe::H1, unread.until).start;
        let hours = (0..MOST_PROVISIONAL as i32).rev().map(|back| latest_hour - HOUR * back);
        for hour in hours.filter(|hour| *hour > unread.after) {
            self.provisional.push(Provisional { hour, value, charged: terms.cost_at(hour, value) });
        }
        let too_old = self.provisional.len().saturating_sub(MOST_PROVISIONAL);
        self.provisional.drain(..too_old);
    }
}

impl FundingTerms<'_> {
    fn cost(self, held: Held, value: Money) -> Money {
        self.rates.cost(held, self.side, value, self.constant)
    }

    fn cost_at(self, time: Timestamp, value: Money) -> Money {
        self.cost(Held { after: time - SignedDuration::from_secs(1), until: time }, value)
    }
}

#[cfg(test)]
mod tests {
    use lastword_market::Settlement;
    use rust_decimal::{Decimal, dec};

    use super::*;

    fn hour(count: i32) -> Timestamp {
        Timestamp::UNIX_EPOCH + HOUR * count
    }

    fn charge(paid: &mut FundingPaid, until: Timestamp, value: i32, rates: &FundingRates) -> Decimal {
        let terms = FundingTerms { side: Side::Short, rates, constant: Percent::clamped(dec!(0.01)) };
        paid.charge(until, || Money::clamped(value.into()), terms);
        paid.total().get()
    }

    #[test]
    fn a_rate_that_is_read_late_takes_the_constants_place_once_at_the_value_of_its_time() {
        let listed = [(4, dec!(0.001)), (8, dec!(0.002))].map(|(at, rate)| Settlement::new(hour(at), rate).unwrap());
        let unread = FundingRates::read_until(hour(2), Vec::new());
        let mut paid = FundingPaid::starting_at(hour(3));
        assert_eq!(charge(&mut paid, hour(4), 10_000, &unread), dec!(0));
        assert_eq!(charge(&mut paid, hour(8), 20_000, &unread), dec!(2));

        let mut restarted: FundingPaid = serde_json::from_value(serde_json::json!(paid)).unwrap();
        let read = FundingRates::read_until(hour(9), listed.into());
        assert_eq!(charge(&mut restarted, hour(9), 90_000, &read), dec!(-50));
        assert_eq!(charge(&mut restarted, hour(9), 90_000, &read), dec!(-50));
        assert_eq!(restarted.provisional, []);
    }

    #[test]
    fn a_time_that_has_been_charged_for_is_never_charged_again() {
        let mut paid = FundingPaid::starting_at(hour(7));
        for until in [8, 7, 9] {
            assert_eq!(charge(&mut paid, hour(until), 10_000, &FundingRates::default()), dec!(1));
        }
    }

    #[test]
    fn a_venue_that_is_never_read_costs_the_constant_and_no_more_storage() {
        let unread = FundingRates::read_until(hour(0), Vec::new());
        let mut paid = FundingPaid::starting_at(hour(0));
        for until in 1..=240 {
            charge(&mut paid, hour(until), 10_000, &unread);
        }
        assert_eq!((paid.total().get(), paid.provisional.len()), (dec!(30), MOST_PROVISIONAL));
    }
}
