//! How each kind of number is written.

use lastword_engine::journal::ClosedTrade;
use lastword_gate::{
    bracket::Bracket,
    order::Trade,
    units::{Price, Ratio},
};
use rust_decimal::{Decimal, RoundingStrategy, prelude::ToPrimitive};

/// How one market's prices are written: to the places of its tick, even an average of several fills.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PriceFormat {
    Places(u32),
    /// For where the market is not known.
    AsGiven,
}

impl PriceFormat {
    /// An order's own prices are on its market's tick.
    pub fn of(bracket: &Bracket) -> PriceFormat {
        let scales = [bracket.entry, bracket.stop_loss, bracket.take_profit].map(|price| price.get().scale());
        PriceFormat::Places(scales.into_iter().max().unwrap_or_default())
    }

    pub fn show(self, price: Price) -> String {
        self.show_decimal(price.get())
    }

    pub fn show_decimal(self, price: Decimal) -> String {
        match self {
            PriceFormat::Places(count) => places(price, count),
            PriceFormat::AsGiven => price.to_string(),
        }
    }
}

/// How far `level` lies from `price`, in percent of the price and with its sign.
pub fn percent_away(level: Price, price: Price) -> String {
    let fraction = (level.get() - price.get()).checked_div(price.get()).unwrap_or_default();
    let sign = if fraction < Decimal::ZERO { "−" } else { "+" };
    format!("{sign}{}%", places(fraction.abs().saturating_mul(Decimal::ONE_HUNDRED), 2))
}

/// A number with exactly this many decimal places. A half is rounded away from zero.
pub fn places(value: Decimal, places: u32) -> String {
    let mut rounded = value.round_dp_with_strategy(places, RoundingStrategy::MidpointAwayFromZero).normalize();
    rounded.rescale(places);
    rounded.to_string()
}

/// Reward to risk. It is cut and never rounded up, so that a plan under a floor cannot appear to reach it.
pub fn reward_to_risk(rr: Ratio) -> String {
    places(rr.get().trunc_with_scale(2), 2)
}

/// An estimated fraction, such as a probability, in percent.
pub fn percent(fraction: f64) -> String {
    format!("{:.1}%", fraction * 100.0)
}

/// An exact fraction, such as a win rate, in percent.
pub fn percent_of(fraction: Decimal) -> String {
    format!("{}%", places(fraction * Decimal::ONE_HUNDRED, 1))
}

/// A trade's exit price. It can be an average of several fills, so it gets the places of the entry price.
pub fn exit_price(trade: &Trade) -> String {
    places(trade.exit_price.get(), trade.entry_price.get().scale())
}

/// How a closed trade's prices are written. An option's are to the cent.
pub fn prices_of(trade: &ClosedTrade) -> PriceFormat {
    trade.bracket.as_ref().map_or(PriceFormat::Places(2), PriceFormat::of)
}

/// A length of time, in days once it is two or more.
pub fn hours_or_days(hours: i64) -> String {
    match hours {
        1 => "1 hour".into(),
        ..48 => format!("{hours} hours"),
        _ => format!("{} days", places(Decimal::from(hours) / Decimal::from(24), 1)),
    }
}

/// The nearest float, for a plot or a chart.
pub fn float(value: Decimal) -> f64 {
    value.to_f64().unwrap_or_default()
}
