//! What the account holds, has ordered and may still risk.

use std::{collections::BTreeMap, ops::RangeInclusive, sync::Arc};

use jiff::civil::Date;
use lastword_gate::{
    ids::{OrderId, PositionId, Symbol},
    options::{Funds, Headroom, SpreadOrder, Usd, require_fresh},
    proposal::Refusal,
};
use lastword_options::{Chain, Position, Valuation, performance::Performance};
use lastword_store::{Account, SavedStrategy};

use super::{OptionsDesk, expiries_of, no_position, unknown};

/// Lists are for a chat, so they hold everything live and only the latest of the rest.
const ENDED_SHOWN: u32 = 10;
const STRATEGIES_SHOWN: u32 = 20;
const PAGE: u32 = 500;

pub struct Overview {
    pub account: Account,
    pub funds: Funds,
    /// How many positions have no value, and count in `funds` at their worst.
    pub unvalued: usize,
    /// The room for risk in a ticker that is not held yet.
    pub headroom: Headroom,
    pub at_risk: BTreeMap<Symbol, Usd>,
    pub strategies: Vec<SavedStrategy>,
}

impl OptionsDesk {
    pub async fn overview(&self) -> Result<Overview, Refusal> {
        let account = self.store.account(&self.account).await?;
        let (funds, unvalued) = self.funds_and_unvalued().await?;
        let outside = self.compare_holdings().await?.unwrap_or_default();
        let book = self.at_risk(&mut self.store.begin().await?, None, &outside).await?;
        let mut at_risk = BTreeMap::new();
        for item in &book {
            *at_risk.entry(item.ticker.clone()).or_default() += item.max_loss;
        }
        let headroom = account.settings.risk_profile.headroom(&funds, &book, None);
        Ok(Overview {
            account,
            funds,
            unvalued,
            headroom,
            at_risk,
            strategies: self.store.strategies(&self.account, STRATEGIES_SHOWN).await?,
        })
    }

    pub async fn positions(&self, only: Option<&PositionId>) -> Result<Vec<(Position, Valuation)>, Refusal> {
        let positions = self.shown_positions(only).await?;
        Ok(self.valued(positions).await)
    }

    pub(super) async fn shown_positions(&self, only: Option<&PositionId>) -> Result<Vec<Position>, Refusal> {
        let mut tx = self.store.begin().await?;
        let mut positions = match only {
            Some(id) => vec![tx.position(&self.account, id).await?.ok_or_else(|| no_position(id))?],
            None => tx.positions(&self.account, ENDED_SHOWN).await?,
        };
        for position in &mut positions {
            tx.fill_in_origin(&self.account, position).await?;
        }
        Ok(positions)
    }

    pub async fn order(&self, id: &OrderId) -> Result<SpreadOrder, Refusal> {
        let found = self.store.begin().await?.spread_order(&self.account, id).await?;
        found.ok_or_else(|| unknown("order", id.as_str(), "Call get_orders with no order_id."))
    }

    pub async fn orders(&self) -> Result<Vec<SpreadOrder>, Refusal> {
        Ok(self.store.begin().await?.spread_orders(&self.account, ENDED_SHOWN).await?)
    }

    /// What every closed position has made.
    pub async fn performance(&self) -> Result<Performance, Refusal> {
        let mut performance = Performance::default();
        let mut after = None;
        loop {
            let mut page = self.store.begin().await?.closed_positions(&self.account, after.as_ref(), PAGE).await?;
            page.iter().for_each(|position| performance.add(position));
            let Some(last) = page.pop() else { break };
            after = Some(last.id);
        }
        for (id, results) in &mut performance.by_strategy {
            if let Some(id) = id
                && let Some(saved) = self.store.begin().await?.strategy(&self.account, id).await?
            {
                results.name = Some(saved.name);
            }
        }
        Ok(performance)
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

    pub(super) async fn fresh_chain(
        &self,
        ticker: &Symbol,
        expiries: RangeInclusive<Date>,
    ) -> Result<Arc<Chain>, Refusal> {
        let chain = self.chain(ticker, expiries).await?;
        if chain.feed.can_go_stale() {
            require_fresh(chain.as_of, self.now())?;
        }
        Ok(chain)
    }
}
