//! When each variant of a batch next has to look at one market.

use jiff::Timestamp;
use lastword_gate::units::Price;
use lastword_market::Candle;
use lastword_perps::Quiet;

/// Prices are compared as floats here, so each alarm is set this much early. A false alarm changes no result.
const MARGIN: f64 = 1e-12;

/// One for each variant.
pub(super) struct Alarms {
    each: Vec<Alarm>,
    /// It rings whenever any of them does, so most candles look at nothing else.
    earliest: Alarm,
}

#[derive(Clone, Copy)]
struct Alarm {
    floor: f64,
    ceiling: f64,
    second: i64,
}

impl Alarms {
    pub fn new(variants: usize) -> Alarms {
        Alarms { each: vec![Alarm::OFF; variants], earliest: Alarm::OFF }
    }

    pub fn set(&mut self, variant: usize, quiet: Quiet) {
        let alarm = Alarm {
            floor: quiet.floor.map_or(Alarm::OFF.floor, |price| float(price) * (1.0 + MARGIN)),
            ceiling: quiet.ceiling.map_or(Alarm::OFF.ceiling, |price| float(price) * (1.0 - MARGIN)),
            second: quiet.until.as_second(),
        };
        self.each[variant] = alarm;
        self.earliest = self.earliest.or(alarm);
    }

    /// The variants that this candle wakes. Each of their alarms has to be set again.
    pub fn ringing(&mut self, candle: &Candle, closed_at: Timestamp) -> Vec<usize> {
        let low = float(candle.low);
        let high = float(candle.high);
        let second = closed_at.as_second();
        let rings = |alarm: &Alarm| (low <= alarm.floor) | (high >= alarm.ceiling) | (second >= alarm.second);
        let mut woken = Vec::new();
        if rings(&self.earliest) {
            self.earliest = Alarm::OFF;
            for (variant, alarm) in self.each.iter().enumerate() {
                if rings(alarm) {
                    woken.push(variant);
                } else {
                    self.earliest = self.earliest.or(*alarm);
                }
            }
        }
        woken
    }
}

impl Alarm {
    const OFF: Alarm = Alarm { floor: f64::MIN, ceiling: f64::MAX, second: i64::MAX };

    fn or(self, other: Alarm) -> Alarm {
        Alarm {
            floor: if other.floor > self.floor { other.floor } else { self.floor },
            ceiling: if other.ceiling < self.ceiling { other.ceiling } else { self.ceiling },
            second: self.second.min(other.second),
        }
    }
}

/// Right to a few parts in 1e16, and much quicker than `Decimal`'s own conversion.
fn float(price: Price) -> f64 {
    let parts = price.get().unpack();
    let word = 2_f64.powi(32);
    let mantissa = (f64::from(parts.hi) * word + f64::from(parts.mid)) * word + f64::from(parts.lo);
    mantissa / 10_f64.powi(parts.scale.cast_signed())
}
