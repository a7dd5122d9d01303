//! How an entry meets the market: by waiting at its price, or by taking the price that there is.

use rust_decimal::{Decimal, dec};
use serde::{Deserialize, Serialize};

use crate::{
    bracket::Bracket,
    units::{Price, Tick},
};

/// How far from the price a market entry may fill: 0.1%.
const MARKET_REACH: Decimal = dec!(0.001);

/// The kind of an entry. Either way the venue gets a limit order with its stop attached.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    /// It waits at its price.
    #[default]
    Limit,
    /// It fills at once or not at all. A signal's entry is then the last price, and an order's is its worst fill.
    Market {
        /// The sender's own limit, which no fill may pass.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        limit: Option<Price>,
    },
}

impl EntryKind {
    pub fn is_limit(&self) -> bool {
        *self == EntryKind::Limit
    }

    pub fn is_market(&self) -> bool {
        !self.is_limit()
    }

    /// The levels to order when the market stands at `price`, on the tick. The entry is the order's limit.
    pub fn order_levels(&self, planned: Bracket, price: Price, tick: Tick) -> Bracket {
        let bracket = planned.on(tick);
        let EntryKind::Market { limit } = *self else { return bracket };
        let side = bracket.side;
        let reach = price.shifted(side.signed(price.get() * MARKET_REACH));
        let worst_fill = limit.filter(|limit| side.is_behind(*limit, reach)).unwrap_or(reach);
        Bracket { entry: tick.next(worst_fill, side.backward()), ..bracket }
    }
}
