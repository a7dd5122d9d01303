//! An outside signal whose fields have been read.

use jiff::{SignedDuration, Timestamp};
use lastword_gate::{
    ids::{AccountId, EvaluationId, SourceName, Symbol},
    names::Side,
    units::Price,
};
use serde::{Deserialize, Serialize};

use super::{SignalFault, SignalRefusal};

lastword_gate::named_by_serde!(Direction);

/// A sender's clock can be a little ahead of ours.
const CLOCKS_DIFFER_BY: SignedDuration = SignedDuration::from_secs(30);

/// What a source wants to hold in a symbol.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Long,
    Short,
    Flat,
}

/// What a sender asks for. It has no size, and no authority: only a scanner can make a signal of it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SignalRequest {
    /// As the sender wrote it.
    pub symbol: String,
    pub side: Direction,
    pub entry: Option<Price>,
    pub stop_loss: Option<Price>,
    pub take_profit: Option<Price>,
    pub id: Option<String>,
    pub source: SourceName,
    pub time: Option<Timestamp>,
    pub note: Option<String>,
}

impl Direction {
    /// `None` for flat.
    pub fn side(self) -> Option<Side> {
        match self {
            Direction::Long => Some(Side::Long),
            Direction::Short => Some(Side::Short),
            Direction::Flat => None,
        }
    }
}

impl SignalRequest {
    /// Our id for it, which is the same when it comes again. Its source's own `id` names it for ever. Without one, its
    /// fields do: for ever if they have a time, and otherwise within the candle that opened at `candle`.
    pub fn identity(&self, account: Option<&AccountId>, candle: Timestamp) -> EvaluationId {
        let what = match &self.id {
            Some(id) => format!("id {id}"),
            None => {
                let price =
                    |price: Option<Price>| price.map(|price| price.normalized().to_string()).unwrap_or_default();
                let prices = [self.entry, self.stop_loss, self.take_profit].map(price).join(" ");
                let note = self.note.as_deref().unwrap_or_default();
                format!(
                    "body {} {} {prices} {} {note}",
                    bare_symbol(&self.symbol),
                    self.side,
                    self.time.unwrap_or(candle)
                )
            }
        };
        EvaluationId::of_outside(account, &self.source, &what)
    }

    /// Refuses it if it says that it is older than `max_age`, or from the future.
    pub fn check_time(&self, max_age: SignedDuration, now: Timestamp) -> Result<(), SignalRefusal> {
        let Some(time) = self.time else { return Ok(()) };
        let age = now.duration_since(time);
        if age > max_age {
            return Err(SignalFault::Stale.because(format!(
                "its time {time:.0} is {} s old, and the limit is {} s. In TradingView, send {{{{timenow}}}}, since \
                 {{{{time}}}} is when the bar opened",
                age.as_secs(),
                max_age.as_secs(),
            )));
        }
        if -age > CLOCKS_DIFFER_BY {
            let cause =
                format!("its time {time:.0} is {} s in the future; a time with no offset is UTC", -age.as_secs());
            return Err(SignalFault::FutureTime.because(cause));
        }
        Ok(())
    }
}

/// Whether `typed` is one of the ways in which people write `symbol`, such as `BYBIT:ETHUSDT.P` or `ETH/USDT:USDT`.
pub fn names_symbol(typed: &str, symbol: &Symbol) -> bool {
    bare_symbol(typed) == bare_symbol(symbol.as_str())
}

/// With no exchange, settlement currency, contract suffix or separator.
pub(crate) fn bare_symbol(typed: &str) -> String {
    let typed = typed.trim().to_uppercase();
    let pair = typed.trim_end_matches(":USDT").rsplit(':').next().unwrap_or_default();
    pair.trim_end_matches("-SWAP").trim_end_matches(".P").replace(['/', '-', '_'], "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_symbol_is_known_however_it_is_written() {
        let eth = "ETHUSDT".parse().unwrap();
        for typed in ["ethusdt", "ETHUSDT.P", "BYBIT:ETHUSDT.P", "ETH/USDT:USDT", "ETH-USDT-SWAP", "ETH_USDT"] {
            assert!(names_symbol(typed, &eth), "{typed}");
        }
        for typed in ["ETH", "ETHUSD.P", "ETH/USDC:USDC", "ETH/USDT:ETH", "ETHFIUSDT", ""] {
            assert!(!names_symbol(typed, &eth), "{typed}");
        }
        assert!(names_symbol("NYSE:BRK.B", &"BRK.B".parse().unwrap()));
    }
}
