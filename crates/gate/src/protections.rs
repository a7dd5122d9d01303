//! The account limits that look back at closed trades: the cooldown, the losing streak and the drawdown.

use jiff::{SignedDuration, Timestamp};

use crate::{
    account::Limits,
    ids::Symbol,
    order::{ExitReason, Trade},
    units::Money,
};

/// What the limits need to know of a closed trade.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TradeResult {
    pub closed_at: Timestamp,
    pub symbol: Symbol,
    pub pnl: Money,
    pub is_stop_out: bool,
}

impl TradeResult {
    pub fn of(trade: &Trade) -> TradeResult {
        let is_stop_out = match trade.exit_reason {
            ExitReason::StopLoss | ExitReason::Liquidation => true,
            ExitReason::TrailingStop => trade.pnl < Money::ZERO,
            _ => false,
        };
        TradeResult { closed_at: trade.closed_at, symbol: trade.symbol.clone(), pnl: trade.pnl, is_stop_out }
    }
}

/// How an account's closed trades stand. Open profit, deposits and withdrawals are no part of it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Losses {
    /// How many of the latest trades lost, in a row.
    pub streak: u32,
    /// How far their running total is under its best.
    pub drawdown: Money,
}

impl Losses {
    /// After these trades, given in any order.
    pub fn after<'a>(results: impl IntoIterator<Item = &'a TradeResult>) -> Losses {
        let mut results = Vec::from_iter(results);
        results.sort_by_key(|result| (result.closed_at, &result.symbol));
        let mut losses = Losses::default();
        for result in results {
            losses.streak = if result.pnl < Money::ZERO { losses.streak.saturating_add(1) } else { 0 };
            losses.drawdown = (losses.drawdown - result.pnl).max(Money::ZERO);
        }
        losses
    }
}

impl Limits {
    /// Whether a limit is on that halts the account for its losses.
    pub fn counts_losses(&self) -> bool {
        self.max_losing_streak.is_some() || self.max_drawdown_percent.is_some()
    }

    /// The earliest close of a trade that can still bear on a limit, on the day that began at `midnight`.
    pub fn looks_back_to(&self, midnight: Timestamp, losses_counted_from: Timestamp) -> Timestamp {
        let for_cooldown = midnight.saturating_sub(self.cooldown()).unwrap_or(midnight);
        if self.counts_losses() { for_cooldown.min(losses_counted_from) } else { for_cooldown }
    }

    /// Why `symbol` cannot be entered yet, if it was stopped out lately.
    pub fn cooldown_reason(&self, symbol: &Symbol, stop_outs: &[TradeResult], now: Timestamp) -> Option<String> {
        let minutes = self.cooldown_minutes?;
        let in_symbol = stop_outs.iter().filter(|result| result.symbol.is_same_market(symbol));
        let latest = in_symbol.map(|result| result.closed_at).max()?;
        (now.duration_since(latest) < self.cooldown())
            .then(|| format!("{symbol} was stopped out at {latest:.0}, and cooldown_minutes is {minutes}"))
    }

    pub fn losing_streak_reason(&self, losses: Losses) -> Option<String> {
        let limit = self.max_losing_streak.filter(|limit| losses.streak >= limit.get())?;
        Some(format!("losing trades in a row number {}, and max_losing_streak is {limit}", losses.streak))
    }

    /// The drawdown is a share of what `equity` would be without it.
    pub fn drawdown_reason(&self, losses: Losses, equity: Money) -> Option<String> {
        let limit = self.max_drawdown_percent?;
        let peak = equity + losses.drawdown;
        let is_reached = losses.drawdown > Money::ZERO && losses.drawdown >= peak.percent(limit.percent());
        is_reached.then(|| {
            let lost = losses.drawdown.to_cents();
            format!("closed trades are {lost} under a peak of {}, and max_drawdown_percent is {limit}", peak.to_cents())
        })
    }

    fn cooldown(&self) -> SignedDuration {
        SignedDuration::from_mins(self.cooldown_minutes.map_or(0, |minutes| minutes.get().into()))
    }
}
