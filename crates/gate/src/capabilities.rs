//! What each venue can do, in one table. Code asks for the capability that it means, and never for a venue by name.

use std::ops::Range;

use jiff::{SignedDuration, Timestamp};
use rust_decimal::Decimal;

use crate::{names::Venue, options::new_york_date, trading_days::regular_hours, units::Tick};

/// The kind of thing that a venue's markets are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AssetClass {
    /// Named as a pair, such as `ETHUSDT`.
    CryptoPerpetuals,
    /// Named by a ticker.
    Stocks,
}

/// The ways in which venues differ, outside their own adapters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Capabilities {
    pub asset_class: AssetClass,
    /// Whether it trades at all times. Otherwise it keeps New York's regular hours and calendar.
    pub is_always_open: bool,
    /// Whether every market is quoted in cents. Otherwise each has a tick of its own.
    pub quotes_in_cents: bool,
    /// Whether a target rests in the book as a limit order. Otherwise it is a trigger, and exits at market.
    pub rests_targets: bool,
    pub charges_commission: bool,
    pub charges_funding: bool,
    /// Whether a new account may hold more than its equity.
    pub is_leveraged: bool,
    /// Whether the Trade Planner runs on its setups, and so whether its positions have targets to poll.
    pub runs_planner: bool,
    /// Whether Bitcoin's daily bias bears on its positions.
    pub follows_bitcoin: bool,
    /// Whether its candles and prices can be read only with a key.
    pub data_needs_key: bool,
    pub trades_options: bool,
}

const CRYPTO_EXCHANGE: Capabilities = Capabilities {
    asset_class: AssetClass::CryptoPerpetuals,
    is_always_open: true,
    quotes_in_cents: false,
    rests_targets: false,
    charges_commission: true,
    charges_funding: true,
    is_leveraged: true,
    runs_planner: true,
    follows_bitcoin: true,
    data_needs_key: false,
    trades_options: false,
};

const ALPACA: Capabilities = Capabilities {
    asset_class: AssetClass::Stocks,
    is_always_open: false,
    quotes_in_cents: true,
    rests_targets: true,
    charges_commission: false,
    charges_funding: false,
    is_leveraged: false,
    runs_planner: false,
    follows_bitcoin: false,
    data_needs_key: true,
    trades_options: true,
};

const PAPER: Capabilities = Capabilities { trades_options: true, ..CRYPTO_EXCHANGE };

impl Venue {
    pub const fn capabilities(self) -> &'static Capabilities {
        match self {
            Venue::Bybit | Venue::Okx => &CRYPTO_EXCHANGE,
            Venue::Alpaca => &ALPACA,
            Venue::Paper => &PAPER,
        }
    }

    /// The tick that all its markets share, if they share one. A stock is quoted in cents, though it may trade finer.
    pub fn standard_tick(self) -> Option<Tick> {
        self.capabilities().quotes_in_cents.then(|| Tick::clamped(Decimal::new(1, 2)))
    }

    /// Whether our orders work at `time`.
    pub fn is_open_at(self, time: Timestamp) -> bool {
        self.is_open_during(time..time + SignedDuration::from_nanos(1))
    }

    /// Whether our orders work for any part of `span`, which is at most a day long.
    pub fn is_open_during(self, span: Range<Timestamp>) -> bool {
        if self.capabilities().is_always_open {
            return true;
        }
        let days = [span.start, span.end].map(new_york_date);
        days.into_iter().filter_map(regular_hours).any(|hours| hours.start < span.end && span.start < hours.end)
    }

    /// Whether a symbol names the same thing on both venues.
    pub fn has_same_asset_class(self, other: Venue) -> bool {
        self.capabilities().asset_class == other.capabilities().asset_class
    }

    /// Whether an account here can trade a setup that was found on `market`'s prices. A paper account trades any.
    pub fn can_trade_on_prices_of(self, market: Venue) -> bool {
        self == Venue::Paper || self.has_same_asset_class(market)
    }
}
