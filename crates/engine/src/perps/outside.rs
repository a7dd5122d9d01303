//! The desk's part in an outside signal, which is for one account.

use std::sync::Arc;

use jiff::Timestamp;
use lastword_gate::{names::Mode, proposal::Refusal};
use lastword_market::{outside::SignalRequest, signal::Signal};
use lastword_perps::{Conclusion, Event, account::Input};
use lastword_store::StoreError;

use super::{Desk, Trader};

impl Desk {
    /// A stored signal has an age limit of its own, so this desk takes none for missed because it has only just opened.
    pub(crate) fn for_outside_signals(self) -> Desk {
        Desk { opened_at: Timestamp::MIN, ..self }
    }

    /// Evaluates a signal and offers it to its one account. Returns once that account has answered.
    pub(crate) async fn on_signal_for(
        &self,
        trader: &Trader,
        signal: &Arc<Signal>,
        mode: Mode,
    ) -> Result<(), StoreError> {
        let Some((evaluation, shadows)) = self.evaluate(signal, mode).await? else { return Ok(()) };
        let mut conclusion = None;
        if let Ok(offer) = &evaluation.offer {
            let is_busy = !self.store.live_orders(&trader.id).await?.is_empty();
            let was_taken = trader.offer(offer, is_busy).await.iter().any(Event::takes_the_signal);
            conclusion = Some(Conclusion::of(signal.id(), was_taken, self.clock.now()));
        }
        self.release(shadows);
        let Some(conclusion) = conclusion else { return Ok(()) };
        let mut tx = self.store.begin().await?;
        tx.conclude_evaluation(&conclusion).await?;
        tx.commit().await
    }
}

impl Trader {
    /// Stores the wish to end each order and proposal that the signal opposes.
    pub(crate) async fn make_way_for(&self, request: &SignalRequest) -> Result<(), Refusal> {
        self.decide(Input::MakeWay(request)).await?;
        Ok(())
    }

    /// Makes a try at those wishes, if this process may. The account's worker does whatever it leaves.
    pub(crate) async fn try_to_end(&self, request: &SignalRequest) {
        if self.may_act()
            && let Err(error) = self.tend_where(|live| live.is_ended_by(request), &mut Vec::new()).await
        {
            tracing::warn!("account {}: what a signal ends is left for the next pass: {error}", self.id);
        }
    }
}
