//! A replay's copy of each market's active targets, read again only after an event that could have changed them.

use lastword_market::setup::Scanner;
use lastword_perps::{Event, Happened, Watched};
use lastword_store::{Store, StoreError};

/// `None` is a market whose copy is out of date.
pub(super) struct Armed(Vec<Option<Vec<Watched>>>);

impl Armed {
    pub fn new(markets: usize) -> Armed {
        Armed(vec![Some(Vec::new()); markets])
    }

    pub fn notice(&mut self, events: &[Event]) {
        for event in events {
            let adds_targets = match &event.what {
                Happened::PlanResolved { resolution, .. } => !resolution.triggers.is_empty(),
                other => matches!(other, Happened::BiasFlipped { .. }),
            };
            for copy in &mut self.0 {
                copy.take_if(|targets| {
                    adds_targets || targets.iter().any(|watched| watched.target.evaluation_id == event.evaluation)
                });
            }
        }
    }

    /// `None` if the market has none.
    pub async fn of(
        &mut self,
        market: usize,
        scanner: &Scanner,
        store: &Store,
    ) -> Result<Option<&[Watched]>, StoreError> {
        if self.0[market].is_none() {
            self.0[market] = Some(store.active_targets(&scanner.market().id()).await?);
        }
        Ok(self.0[market].as_deref().filter(|targets| !targets.is_empty()))
    }
}
