//! How an entry meets the market: by waiting at its price, or by taking the price that there is.

use serde::{Deserialize, Serialize};

use crate::units::Price;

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
}
