//! A way to try other plans on a replay's setups, at the replay's own fills and costs.

use async_trait::async_trait;
use lastword_gate::run::EntryRun;
use lastword_market::{Candle, signal::Signal};
use lastword_perps::trial::Trial;
use lastword_store::StoreError;

/// A setup that the Entry Agent took, on a market that has a planner.
#[derive(Clone, Copy)]
pub(crate) struct TakenSetup<'a> {
    pub signal: &'a Signal,
    pub entry: &'a EntryRun,
    /// The rest of the candles that its orders fill on.
    pub future: &'a [Candle],
}

/// Watches a replay, and changes nothing in it.
#[async_trait(?Send)]
pub(crate) trait Onlooker {
    /// Returns the trials that the replay is to follow.
    async fn on_setup(&mut self, setup: TakenSetup<'_>) -> Result<Vec<Trial>, StoreError>;

    /// Gets each of them back once it has ended, or the history has.
    fn on_result(&mut self, _trial: &Trial) {}
}
