//! How one setup is disguised: another name, another week, and other scales for its prices and volumes.

use jiff::{SignedDuration, Timestamp};
use lastword_gate::{
    ids::{EvaluationId, Symbol},
    units::{Distance, Price, Qty, Tick},
};
use lastword_market::{Session, signal::Snapshot};
use rust_decimal::{Decimal, dec};
use sha2::{Digest, Sha256};

use super::prose::Translation;

/// Dates move 20 to 60 years ahead, where no model has any history.
const FEWEST_WEEKS: u64 = 20 * 52;
const MOST_WEEKS: u64 = 60 * 52;
/// Every entry is shown between this and ten times this, so that its size says nothing of the market. No score or
/// ratio is that large, so a price can be told from them in the model's prose.
const LEAST_ENTRY: Decimal = dec!(200);
const LEAST_VOLUME: Decimal = dec!(1_000);
/// More than the powers of ten that a price or a volume spans.
const MOST_POWERS: usize = 32;
/// In prose, a number is taken for a price if it is within this multiple of the entry. Hiding reaches farther than
/// revealing, so that whatever was revealed in a plan is hidden again from the Sentinel.
const REVEALED_WITHIN: Decimal = dec!(2);
const HIDDEN_WITHIN: Decimal = dec!(4);

/// What is real about a run's input, as far as its disguise depends on it.
pub struct Identity<'a> {
    pub evaluation: &'a EvaluationId,
    pub symbol: &'a Symbol,
    pub as_of: Timestamp,
    pub entry: Price,
    pub tick: Tick,
}

/// It is drawn from the setup's id, so it differs between setups and is the same on every run.
///
/// Prices and the tick are multiplied by one short decimal, and never rounded. So every ratio, comparison and rounding
/// to the tick comes out as it really does.
pub struct Disguise {
    pub(super) evaluation: EvaluationId,
    pub(super) symbol: Symbol,
    shift: SignedDuration,
    price_factor: Decimal,
    volume_factor: Decimal,
    real_symbol: Symbol,
    real_entry: Price,
    real_tick: Tick,
}

impl Disguise {
    pub fn of(real: Identity, snapshot: &Snapshot) -> Disguise {
        let draw = |purpose: &str| {
            let hash = Sha256::digest(format!("{purpose} of {}", real.evaluation));
            hash.iter().take(6).fold(0, |number, byte| number << 8 | u64::from(*byte))
        };
        let bars = snapshot.bars.values().next().into_iter().flatten();
        let largest_volume = bars.filter_map(|bar| bar.candle.volume).max().unwrap_or(Qty::ZERO);
        let mut price_factor = factor(draw("prices"), real.entry.get(), LEAST_ENTRY);
        for _ in 0..MOST_POWERS {
            if Tick::new(real.tick.get() * price_factor).is_err() {
                price_factor *= Decimal::TEN;
            }
        }
        Disguise {
            evaluation: EvaluationId::new(format!("{:012x}", draw("id"))),
            symbol: symbol(draw("symbol")),
            shift: shift(draw("dates"), real.as_of),
            price_factor,
            volume_factor: factor(draw("volumes"), largest_volume.get(), LEAST_VOLUME),
            real_symbol: real.symbol.clone(),
            real_entry: real.entry,
            real_tick: real.tick,
        }
    }

    pub fn time(&self, real: Timestamp) -> Timestamp {
        real.saturating_add(self.shift).unwrap_or(Timestamp::MAX)
    }

    pub(super) fn price(&self, real: Price) -> Price {
        Price::clamped(self.scaled(real.get()))
    }

    pub(super) fn distance(&self, real: Distance) -> Distance {
        Distance::clamped(self.scaled(real.get()))
    }

    pub(super) fn tick(&self) -> Tick {
        Tick::clamped(self.scaled(self.real_tick.get()))
    }

    pub(super) fn volume(&self, real: Qty) -> Qty {
        Qty::clamped(real.get().saturating_mul(self.volume_factor).normalize())
    }

    /// Our own words, in which every bare number is a price. Ids hold dates, so they pass through here too.
    pub(super) fn own_words(&self, real: &str) -> String {
        self.hide(real, &|number| Some(self.scaled(number)))
    }

    /// A model's words, from an earlier run.
    pub(super) fn prose(&self, real: &str) -> String {
        let is_price = |number| is_near(number, self.real_entry, HIDDEN_WITHIN);
        self.hide(real, &|number| is_price(number).then(|| self.scaled(number)))
    }

    pub(super) fn real_time(&self, shown: Timestamp) -> Timestamp {
        shown.saturating_sub(self.shift).unwrap_or(Timestamp::MIN)
    }

    /// Exact for any price that was shown. One that the model made up stays between its ticks.
    pub(super) fn real_price(&self, shown: Decimal) -> Decimal {
        let places = self.real_tick.precision();
        let mut real = shown.checked_div(self.price_factor).unwrap_or(Decimal::MAX).round_dp(places + 6).normalize();
        real.rescale(real.scale().max(places));
        real
    }

    /// The model's words, or an id, in real terms.
    pub(super) fn real_prose(&self, shown: &str) -> String {
        let is_price = |number| is_near(number, self.price(self.real_entry), REVEALED_WITHIN);
        let price = |number| is_price(number).then(|| self.real_price(number).round_dp(self.real_tick.precision()));
        let text = Translation { shift: -self.shift, price: &price }.of(shown);
        text.replace(self.symbol.as_str(), self.real_symbol.as_str())
    }

    fn hide(&self, real: &str, price: &dyn Fn(Decimal) -> Option<Decimal>) -> String {
        let text = Translation { shift: self.shift, price }.of(real);
        // A stock's symbol may be one letter, so only whole words count.
        let is_separator = |letter: char| !letter.is_alphanumeric() && letter != '-';
        let renamed = |piece: &str| match piece.strip_prefix(self.real_symbol.as_str()) {
            Some(rest) if rest.chars().all(is_separator) => format!("{}{rest}", self.symbol),
            _ => piece.to_owned(),
        };
        text.split_inclusive(is_separator).map(renamed).collect()
    }

    fn scaled(&self, real: Decimal) -> Decimal {
        real.saturating_mul(self.price_factor).normalize()
    }
}

fn is_near(number: Decimal, entry: Price, multiple: Decimal) -> bool {
    entry.get() / multiple < number && number < entry.get() * multiple
}

/// Three digits, times the power of ten that brings `value` to between `least` and ten times that.
fn factor(drawn: u64, value: Decimal, least: Decimal) -> Decimal {
    // From 151 to 749, and never ending in 0: near a power of ten it would leave the leading digits as they are.
    let digits = 150 + drawn % 60 * 10 + 1 + drawn / 60 % 9;
    let mut factor = Decimal::from(digits);
    if value.is_zero() {
        return factor;
    }
    for _ in 0..MOST_POWERS {
        let scaled = value.saturating_mul(factor);
        if scaled < least {
            factor = factor.saturating_mul(Decimal::TEN);
        } else if scaled >= least * Decimal::TEN {
            factor /= Decimal::TEN;
        }
    }
    factor
}

/// Whole weeks, to a time of year at which daylight saving puts the sessions at the same hours.
fn shift(drawn: u64, as_of: Timestamp) -> SignedDuration {
    let weeks = |count: u64| SignedDuration::from_hours(count.cast_signed() * 7 * 24);
    let keeps_sessions = |shift: &SignedDuration| {
        let Ok(moved) = as_of.checked_add(*shift) else { return false };
        Session::ALL
            .iter()
            .all(|session| session.window(moved).start.duration_since(session.window(as_of).start) == *shift)
    };
    let first = FEWEST_WEEKS + drawn % (MOST_WEEKS - FEWEST_WEEKS);
    (first..first + 53).map(weeks).find(keeps_sessions).unwrap_or(weeks(first))
}

#[expect(clippy::expect_used, reason = "letters and digits are a symbol")]
fn symbol(drawn: u64) -> Symbol {
    format!("MKT{:04}", drawn % 10_000).parse().expect("a valid symbol")
}
