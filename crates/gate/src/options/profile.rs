//! How much an account may have at risk in condors.

use rust_decimal::{RoundingStrategy, dec};
use serde::{Deserialize, Serialize};

use super::Usd;
use crate::{ids::Symbol, units::Percent};

/// The options level at which a broker allows spreads.
pub const SPREADS_LEVEL: u8 = 3;

/// Each is a maximum loss, as a share of equity.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RiskProfile {
    pub max_loss_per_trade_percent: Percent,
    pub max_loss_per_ticker_percent: Percent,
    pub max_loss_total_percent: Percent,
}

impl Default for RiskProfile {
    fn default() -> Self {
        RiskProfile {
            max_loss_per_trade_percent: Percent::clamped(dec!(2)),
            max_loss_per_ticker_percent: Percent::clamped(dec!(10)),
            max_loss_total_percent: Percent::clamped(dec!(20)),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Funds {
    pub equity: Usd,
    /// As the broker reports it. A paper account has none of its own: it is equity less what is at risk.
    pub buying_power: Option<Usd>,
    pub options_level: u8,
}

impl Funds {
    pub fn paper(equity: Usd) -> Funds {
        Funds { equity, buying_power: None, options_level: SPREADS_LEVEL }
    }
}

/// A position, or an order that may become one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AtRisk {
    pub ticker: Symbol,
    pub max_loss: Usd,
    pub is_working_order: bool,
}

/// How much more maximum loss each limit has room for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Headroom {
    pub per_trade: Usd,
    pub per_ticker: Usd,
    pub total: Usd,
    pub buying_power: Usd,
}

impl RiskProfile {
    /// With no `ticker`, the room for one that the account does not hold.
    pub fn headroom(&self, funds: &Funds, book: &[AtRisk], ticker: Option<&Symbol>) -> Headroom {
        let limit = |percent: Percent| {
            let amount = percent.of(funds.equity.to_decimal()).round_dp_with_strategy(2, RoundingStrategy::ToZero);
            Usd::new(amount).unwrap_or_default()
        };
        let used = |counts: &dyn Fn(&AtRisk) -> bool| {
            book.iter().filter(|item| counts(item)).map(|item| item.max_loss).sum::<Usd>()
        };
        Headroom {
            per_trade: limit(self.max_loss_per_trade_percent),
            per_ticker: limit(self.max_loss_per_ticker_percent) - used(&|item| Some(&item.ticker) == ticker),
            total: limit(self.max_loss_total_percent) - used(&|_| true),
            // The broker may not have seen a working order yet, so it is counted here even if that counts it twice.
            buying_power: match funds.buying_power {
                Some(reported) => reported - used(&|item| item.is_working_order),
                None => funds.equity - used(&|_| true),
            },
        }
    }
}

impl Headroom {
    /// The same room under every limit.
    pub fn of(room: Usd) -> Headroom {
        Headroom { per_trade: room, per_ticker: room, total: room, buying_power: room }
    }

    /// The limit with the least room.
    pub fn tightest(&self) -> (Usd, &'static str) {
        let others = [
            (self.per_ticker, "the limit for this ticker"),
            (self.total, "the total limit"),
            (self.buying_power, "buying power"),
        ];
        let (room, name) =
            others.into_iter().fold((self.per_trade, "the limit for one trade"), |a, b| if b.0 < a.0 { b } else { a });
        (room.max(Usd::ZERO), name)
    }

    /// How many fit, if each can lose `max_loss`.
    pub fn max_qty(&self, max_loss: Usd) -> u32 {
        self.tightest().0.units().checked_div(max_loss.units()).unwrap_or(0).clamp(0, 10_000) as u32
    }
}
