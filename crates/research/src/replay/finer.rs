//! What the service does between two candles: fills orders and fires targets, a minute at a time.

use jiff::Timestamp;
use lastword_store::StoreError;

use super::{MarketHistory, NextCandle, desk::ReplayDesk};

impl<'a> ReplayDesk<'a> {
    /// Plays every market's finer candles that close by `time`, in the order that they closed.
    pub async fn play_finer_until(&mut self, time: Timestamp) -> Result<(), StoreError> {
        while let Some(next) = self.next_finer().filter(|next| next.closed_at <= time) {
            self.markets[next.market].finer_played += 1;
            self.move_on_to(&next);
            let market = self.markets[next.market].scanner.market();
            for account in &mut self.accounts {
                if account.fill_orders(market, next.candle, next.closed_at, &mut self.journal) {
                    account.review_losses(next.closed_at, &mut self.journal);
                }
            }
            self.manage(&next).await;
            self.journal.write().await?;
        }
        Ok(())
    }

    fn next_finer(&self) -> Option<NextCandle<'a>> {
        let next_of = |(market, history): (usize, &'a MarketHistory)| {
            let finer = history.finer.as_ref()?;
            let candle = finer.candles.get(self.markets[market].finer_played)?;
            Some(NextCandle { market, candle, closed_at: candle.close_time(finer.timeframe) })
        };
        self.replay.histories.iter().enumerate().filter_map(next_of).min_by_key(|next| next.closed_at)
    }
}
