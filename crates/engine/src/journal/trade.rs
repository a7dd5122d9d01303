//! A closed trade, in the one shape that both desks share.

use jiff::Timestamp;
use lastword_gate::{
    bracket::Bracket,
    ids::{EvaluationId, OrderId, PoiId, PositionId, SourceName, Symbol},
    names::Side,
    options::Structure,
    units::Money,
};
use lastword_options::{ClosedBy, Position};
use lastword_store::StoredTrade;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

lastword_gate::named_by_serde!(Desk);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Desk {
    /// Stocks too.
    Perpetuals,
    Options,
}

/// A trade goes by its entry order on the perpetuals desk, and by its position on the options desk.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum TradeId {
    Order(OrderId),
    Position(PositionId),
}

/// What is `None` here has no meaning on the trade's desk, unless it says otherwise.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ClosedTrade {
    pub id: TradeId,
    /// On the options desk, the underlying.
    pub symbol: Symbol,
    pub side: Option<Side>,
    pub structure: Option<Structure>,
    /// The name that its saved strategy had when it opened.
    pub strategy: Option<String>,
    /// The expiry and the strikes that were last held.
    pub legs: Option<String>,
    pub qty: Decimal,
    pub opened_at: Timestamp,
    pub closed_at: Timestamp,
    /// On the options desk, the opening credit a share.
    pub entry_price: Option<Decimal>,
    /// On the options desk, what was paid back a share, rolls included.
    pub exit_price: Option<Decimal>,
    /// As it was ordered.
    pub bracket: Option<Bracket>,
    pub exit_reason: String,
    pub setup: Option<EvaluationId>,
    pub source: Option<SourceName>,
    pub score: Option<u8>,
    pub poi: Option<PoiId>,
    pub fees: Money,
    pub funding: Money,
    /// After costs. `None` if the broker closed a leg at a price that we never saw.
    pub pnl: Option<Money>,
    pub r: Option<Decimal>,
    /// The owner's.
    pub note: Option<String>,
}

impl TradeId {
    pub fn as_str(&self) -> &str {
        match self {
            TradeId::Order(id) => id.as_str(),
            TradeId::Position(id) => id.as_str(),
        }
    }

    pub fn desk(&self) -> Desk {
        match self {
            TradeId::Order(_) => Desk::Perpetuals,
            TradeId::Position(_) => Desk::Options,
        }
    }
}

impl ClosedTrade {
    pub(super) fn of_order(StoredTrade { trade, order, origin, setup }: &StoredTrade) -> ClosedTrade {
        ClosedTrade {
            id: TradeId::Order(order.id.clone()),
            symbol: trade.symbol.clone(),
            side: Some(trade.side),
            structure: None,
            strategy: None,
            legs: None,
            qty: trade.qty.get(),
            opened_at: trade.opened_at,
            closed_at: trade.closed_at,
            entry_price: Some(trade.entry_price.get()),
            exit_price: Some(trade.exit_price.get()),
            bracket: Some(order.bracket),
            exit_reason: trade.exit_reason.to_string(),
            setup: Some(setup.id.clone()),
            source: Some(origin.source.clone().unwrap_or_else(SourceName::of_scanner)),
            score: setup.score,
            poi: origin.poi.clone(),
            fees: trade.fees,
            funding: trade.funding,
            pnl: Some(trade.pnl),
            r: Some(trade.r),
            note: None,
        }
    }

    /// `None` while it is open.
    pub(super) fn of_position(position: &Position) -> Option<ClosedTrade> {
        let result = position.result();
        let paid_back = position.opening_credit.map(|credit| credit - position.cumulative_credit());
        Some(ClosedTrade {
            id: TradeId::Position(position.id.clone()),
            symbol: position.ticker.clone(),
            side: None,
            structure: Some(position.held.condor.structure()),
            strategy: position.opened_with.as_ref().map(|strategy| strategy.name.clone()),
            legs: Some(position.held.condor.to_string()),
            qty: position.held.qty.into(),
            opened_at: position.opened_at,
            closed_at: position.closed_at?,
            entry_price: position.opening_credit.map(|credit| credit.to_decimal()),
            exit_price: paid_back.filter(|_| result.is_some()).map(|debit| debit.to_decimal()),
            bracket: None,
            exit_reason: match position.closed_by {
                Some(ClosedBy::Expiry) => "expired".into(),
                Some(by) => by.to_string(),
                // Format 1 did not store what closed it.
                None => if position.settled.is_empty() { "closed" } else { "expired" }.into(),
            },
            setup: None,
            source: None,
            score: None,
            poi: None,
            fees: Money::clamped(position.fees.to_decimal()),
            funding: Money::ZERO,
            pnl: result.map(|pnl| Money::clamped(pnl.to_decimal())),
            r: None,
            note: None,
        })
    }
}
