//! Plays one market to the paper accounts that have orders in it, a minute at a time.

use std::sync::Arc;

use lastword_market::{Market, Timeframe};
use lastword_venues::CandleSource;

use super::{Trouble, cursor::Cursor};
use crate::service::Service;

#[derive(Default)]
pub(super) struct PaperFills(Option<Cursor>);

impl PaperFills {
    pub fn is_active(&self) -> bool {
        self.0.is_some()
    }

    /// True if there is more to play at once, as there is after a restart.
    pub async fn advance(
        &mut self,
        service: &Service,
        market: &Market,
        source: &Arc<dyn CandleSource>,
    ) -> Result<bool, Trouble> {
        let busy = service.store.busy_accounts(Some(&market.id())).await?;
        let mut members = service.members();
        members.retain(|member| member.paper.is_some() && busy.contains(&member.trader.id));
        let ledgers = || members.iter().filter_map(|member| member.paper.as_ref());
        // It is put back only if every ledger has seen what it read. Otherwise the ledgers say where to start again.
        let mut cursor = match self.0.take().filter(|_| !members.is_empty()) {
            Some(cursor) => cursor,
            None => {
                let mut earliest = Vec::new();
                for paper in ledgers() {
                    earliest.extend(paper.awaits(&market.symbol).await?);
                }
                let Some(from) = earliest.into_iter().min() else { return Ok(false) };
                Cursor::new(source.clone(), market.symbol.clone(), Timeframe::M1, from)
            }
        };
        let minutes = cursor.read(service.now()).await?;
        if !minutes.is_empty() {
            for paper in ledgers() {
                paper.show(market, &minutes).await?;
            }
            for member in &members {
                member.trader.tend_orders(&mut Vec::new()).await?;
            }
        }
        Ok(self.0.insert(cursor).is_due(service.now()))
    }
}
