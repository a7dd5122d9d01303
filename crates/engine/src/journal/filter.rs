//! Which of an account's trades a journal covers.

use std::ops::Range;

use jiff::Timestamp;
use lastword_gate::{
    ids::{AccountId, SourceName, Symbol},
    names::Side,
    units::Money,
};
use serde::{Deserialize, Serialize};

use super::{ALL_TIME, ClosedTrade, Desk};

lastword_gate::named_by_serde!(TradeResult);

/// What it does not name can be anything. It is of one account, so that paper and real money are never added up.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct JournalFilter {
    pub account: AccountId,
    /// When a trade closed.
    pub span: Range<Timestamp>,
    pub desk: Option<Desk>,
    pub symbol: Option<Symbol>,
    pub side: Option<Side>,
    pub source: Option<SourceName>,
    pub exit_reason: Option<String>,
    pub result: Option<TradeResult>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TradeResult {
    Won,
    /// It made nothing, or less.
    Lost,
}

impl JournalFilter {
    pub fn all_of(account: AccountId) -> JournalFilter {
        JournalFilter {
            account,
            span: ALL_TIME,
            desk: None,
            symbol: None,
            side: None,
            source: None,
            exit_reason: None,
            result: None,
        }
    }

    pub(super) fn admits(&self, trade: &ClosedTrade) -> bool {
        let result = trade.pnl.map(|pnl| if pnl > Money::ZERO { TradeResult::Won } else { TradeResult::Lost });
        self.span.contains(&trade.closed_at)
            && self.desk.is_none_or(|desk| desk == trade.id.desk())
            && self.symbol.as_ref().is_none_or(|symbol| symbol.is_same_market(&trade.symbol))
            && (self.side.is_none() || self.side == trade.side)
            && (self.source.is_none() || self.source == trade.source)
            && self.exit_reason.as_ref().is_none_or(|reason| *reason == trade.exit_reason)
            && (self.result.is_none() || self.result == result)
    }
}
