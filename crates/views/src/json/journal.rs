//! The journal: its totals, its breakdowns, and one page of its trades.

use std::collections::BTreeMap;

use lastword_engine::{
    journal::{ClosedTrade, Journal, JournalFilter, Totals},
    records::StoreError,
    service::Service,
};
use schemars::JsonSchema;
use serde::Serialize;

use super::text;
use crate::input::JournalQuery;

#[derive(Serialize, JsonSchema)]
pub struct JournalView {
    pub account: String,
    /// Of every trade that passes the filter, on whichever page.
    pub totals: TotalsView,
    /// The deepest fall of the running P&L from a peak.
    pub max_drawdown: String,
    /// By `desk`, `symbol`, `side`, `source`, `strategy`, `exit_reason`, and `month`, or `year` beyond 18 months.
    pub breakdowns: BTreeMap<String, BTreeMap<String, TotalsView>>,
    pub page: usize,
    pub pages: usize,
    /// Newest first.
    pub trades: Vec<TradeView>,
}

#[derive(Serialize, JsonSchema)]
pub struct TotalsView {
    pub trades: usize,
    pub wins: usize,
    /// How many have no known result, because the broker closed a leg at a price that we never saw.
    pub unknown: usize,
    /// From 0 to 1.
    pub win_rate: Option<String>,
    /// Of the trades on the perpetuals desk.
    pub total_r: Option<String>,
    pub mean_r: Option<String>,
    pub profit_factor: Option<String>,
    pub fees: String,
    pub funding: String,
    /// After fees and funding.
    pub pnl: String,
}

/// A closed trade of either desk. What has no meaning on its desk is null.
#[derive(Serialize, JsonSchema)]
pub struct TradeView {
    /// Its entry order's, or on the options desk its position's.
    pub id: String,
    /// `perpetuals` or `options`.
    pub desk: String,
    pub symbol: String,
    pub side: Option<String>,
    pub structure: Option<String>,
    pub strategy: Option<String>,
    pub legs: Option<String>,
    pub qty: String,
    pub opened_at: String,
    pub closed_at: String,
    /// On the options desk, the opening credit a share.
    pub entry_price: Option<String>,
    /// On the options desk, what was paid back a share, rolls included.
    pub exit_price: Option<String>,
    /// As it was ordered.
    pub stop_loss: Option<String>,
    pub take_profit: Option<String>,
    pub exit_reason: String,
    pub setup_id: Option<String>,
    pub source: Option<String>,
    pub score: Option<u8>,
    pub poi: Option<String>,
    pub fees: String,
    pub funding: String,
    pub pnl: Option<String>,
    pub r: Option<String>,
    /// The owner's.
    pub note: Option<String>,
}

/// One page of a journal's trades.
pub struct JournalPage {
    /// From 1. A page past the end is the last.
    pub number: usize,
    pub of: usize,
    pub trades: Vec<ClosedTrade>,
}

impl JournalPage {
    pub async fn read(
        service: &Service,
        filter: &JournalFilter,
        journal: &Journal,
        number: usize,
    ) -> Result<JournalPage, StoreError> {
        let mut pages = journal.trades.chunks(JournalQuery::PAGE_SIZE);
        let of = pages.len().max(1);
        let number = number.clamp(1, of);
        let trades = service.closed_trades(&filter.account, pages.nth(number - 1).unwrap_or_default()).await?;
        Ok(JournalPage { number, of, trades })
    }
}

impl JournalView {
    pub fn of(filter: &JournalFilter, journal: &Journal, page: &JournalPage) -> JournalView {
        let groups = |groups: &BTreeMap<String, Totals>| {
            groups.iter().map(|(name, totals)| (name.clone(), TotalsView::of(totals))).collect()
        };
        JournalView {
            account: filter.account.to_string(),
            totals: TotalsView::of(&journal.totals),
            max_drawdown: journal.max_drawdown.to_string(),
            breakdowns: journal.breakdowns.iter().map(|(by, its_own)| (by.to_string(), groups(its_own))).collect(),
            page: page.number,
            pages: page.of,
            trades: page.trades.iter().map(TradeView::of).collect(),
        }
    }
}

impl TotalsView {
    fn of(totals: &Totals) -> TotalsView {
        TotalsView {
            trades: totals.trades,
            wins: totals.wins,
            unknown: totals.unknown,
            win_rate: text(totals.win_rate()),
            total_r: text(totals.total_r()),
            mean_r: text(totals.mean_r()),
            profit_factor: text(totals.profit_factor()),
            fees: totals.fees.as_gain().to_string(),
            funding: totals.funding.as_gain().to_string(),
            pnl: totals.pnl().to_string(),
        }
    }
}

impl TradeView {
    pub fn of(trade: &ClosedTrade) -> TradeView {
        TradeView {
            id: trade.id.as_str().into(),
            desk: trade.id.desk().to_string(),
            symbol: trade.symbol.to_string(),
            side: text(trade.side),
            structure: text(trade.structure),
            strategy: trade.strategy.clone(),
            legs: trade.legs.clone(),
            qty: trade.qty.to_string(),
            opened_at: trade.opened_at.to_string(),
            closed_at: trade.closed_at.to_string(),
            entry_price: text(trade.entry_price),
            exit_price: text(trade.exit_price),
            stop_loss: text(trade.bracket.map(|bracket| bracket.stop_loss)),
            take_profit: text(trade.bracket.map(|bracket| bracket.take_profit)),
            exit_reason: trade.exit_reason.clone(),
            setup_id: text(trade.setup.as_ref()),
            source: text(trade.source.as_ref()),
            score: trade.score,
            poi: text(trade.poi.as_ref()),
            fees: trade.fees.to_string(),
            funding: trade.funding.to_string(),
            pnl: text(trade.pnl),
            r: text(trade.r),
            note: trade.note.clone(),
        }
    }
}
