//! What the account holds, has ordered and may still risk.

use std::{collections::BTreeMap, ops::RangeInclusive, sync::Arc};

use jiff::civil::Date;
use lastword_gate::{
    ids::{CandidateId, OrderId, PositionId, Symbol},
    options::{Funds, Headroom, SpreadOrder, Usd, require_fresh},
    proposal::Refusal,
};
use lastword_options::{Chain, Position, Valuation};
use lastword_store::{Account, SavedStrategy, TrailEntry};

use super::{OptionsDesk, expiries_of, no_position, unknown};

/// Lists are for a chat, so they hold everything live and only the latest of the rest.
const ENDED_SHOWN: u32 = 10;
const STRATEGIES_SHOWN: u32 = 20;
const TRAIL_SHOWN: u32 = 200;

pub struct Overview {
    pub account: Account,
    pub funds: Funds,
    /// The room for risk in a ticker that is not held yet.
    pub headroom: Headroom,
    pub at_risk: BTreeMap<Symbol, Usd>,
    pub strategies: Vec<SavedStrategy>,
}

impl OptionsDesk {
    pub async fn overview(&self) -> Result<Overview, Refusal> {
        let account = self.store.account(&self.account).await?;
        let funds = self.funds().await?;
        let book = self.at_risk(&mut self.store.begin().await?, None).await?;
        let mut at_risk = BTreeMap::new();
        for item in &book {
            *at_risk.entry(item.ticker.clone()).or_default() += item.max_loss;
        }
        let headroom = account.settings.risk_profile.headroom(&funds, &book, None);
        Ok(Overview {
            account,
            funds,
            headroom,
            at_risk,
            strategies: self.store.strategies(&self.account, STRATEGIES_SHOWN).await?,
        })
    }

    pub async fn positions(&self, only: Option<&PositionId>) -> Result<Vec<(Position, Valuation)>, Refusal> {
        let mut tx = self.store.begin().await?;
        let positions = match only {
            Some(id) => vec![tx.position(&self.account, id).await?.ok_or_else(|| no_position(id))?],
            None => tx.positions(&self.account, ENDED_SHOWN).await?,
        };
        // It holds SQLite's only connection, and the broker may be slow.
        drop(tx);
        Ok(self.valued(positions).await)
    }

    pub async fn order(&self, id: &OrderId) -> Result<SpreadOrder, Refusal> {
        let found = self.store.begin().await?.spread_order(&self.account, id).await?;
        found.ok_or_else(|| unknown("order", id.as_str(), "Call get_orders with no order_id."))
    }

    pub async fn orders(&self) -> Result<Vec<SpreadOrder>, Refusal> {
        Ok(self.store.begin().await?.spread_orders(&self.account, ENDED_SHOWN).await?)
    }

    /// The audit trail around a link or a candidate, and whether it has more events than these.
    pub async fn trail(&self, id: &str) -> Result<(Vec<TrailEntry>, bool), Refusal> {
        let found = self.store.candidate(&self.account, &CandidateId::new(id)).await?;
        let link = found.as_ref().map_or(id, |found| found.search.as_str());
        let mut entries = self.store.trail(&self.account, link, TRAIL_SHOWN + 1).await?;
        if entries.is_empty() {
            return Err(unknown("record", id, "Pass the id of a run, strategy, scan, proposal, order or position."));
        }
        let has_more = entries.len() > TRAIL_SHOWN as usize;
        entries.truncate(TRAIL_SHOWN as usize);
        Ok((entries, has_more))
    }

    /// Values positions, reading one chain for each ticker. One whose chain cannot be had is still shown, with its value
    /// unknown.
    pub(super) async fn valued(&self, positions: Vec<Position>) -> Vec<(Position, Valuation)> {
        let mut chains = BTreeMap::new();
        let held = || positions.iter().filter(|position| position.has_legs);
        for ticker in held().map(|position| &position.ticker) {
            if !chains.contains_key(ticker) {
                let condors =
                    held().filter(|position| position.ticker == *ticker).map(|position| &position.held.condor);
                let expiries = expiries_of(condors);
                chains.insert(ticker.clone(), self.fresh_chain(ticker, expiries).await);
            }
        }
        let value = |position: Position| {
            let valuation = match chains.get(&position.ticker) {
                Some(Ok(chain)) => position.valuation(chain, self.now()),
                Some(Err(refusal)) => position.unvalued(&refusal.cause, self.now()),
                None => position.unvalued("it has no legs", self.now()),
            };
            (position, valuation)
        };
        positions.into_iter().map(value).collect()
    }

    async fn fresh_chain(&self, ticker: &Symbol, expiries: RangeInclusive<Date>) -> Result<Arc<Chain>, Refusal> {
        let chain = self.chain(ticker, expiries).await?;
        if chain.feed.can_go_stale() {
            require_fresh(chain.as_of, self.now())?;
        }
        Ok(chain)
    }
}
