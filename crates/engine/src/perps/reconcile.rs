//! Brings the store into line with the venue, for one account.

use std::pin::pin;

use futures::future::join_all;
use lastword_gate::{names::Venue, proposal::Refusal};
use lastword_perps::{
    Event, Happened, LiveOrder, StandingOrders,
    account::{Input, midnight_before},
    position::Wishes,
};
use lastword_store::StoreError;
use lastword_venues::Holding;

use super::{
    Trader,
    strays::Stray,
    tend::{DATABASE_PATIENCE, TendError},
};
use crate::venue_call::in_time;

/// A pass that finds an order changed under it starts again from the store, this many times in all.
const TRIES_PER_ORDER: usize = 3;

/// What an account holds beside our own orders.
#[derive(Default)]
pub struct Survey {
    /// Positions that we did not open. They are left alone.
    pub foreign: Vec<Holding>,
    pub strays: Vec<Stray>,
}

pub struct Reconciled {
    pub events: Vec<Event>,
    pub live: Vec<LiveOrder>,
    /// The first thing that could not be done.
    pub failure: Option<String>,
    /// Empty if the venue could not be asked.
    pub foreign: Vec<Holding>,
    pub strays: Vec<Stray>,
}

impl Trader {
    /// Does once all that the account's worker does in turn. It starts from the store, so it also takes over what
    /// another process left.
    pub async fn reconcile(&self) -> Result<Reconciled, StoreError> {
        let mut events = Vec::new();
        let mut tended = self.tend_orders(&mut events).await;
        let after_first_pass = self.last_known_orders();
        let judged = self.judge_advice(&mut events).await;
        let surveyed = self.survey(&mut events).await;
        if self.last_known_orders() != after_first_pass {
            tended = self.tend_orders(&mut events).await;
        }

        let refusal = judged.as_ref().err().or(surveyed.as_ref().err());
        let mut failure = tended.err().map(|error| error.to_string()).or(refusal.map(|refusal| refusal.cause.clone()));
        let Survey { foreign, strays } = surveyed.unwrap_or_default();
        failure = failure.or(strays.iter().find(|stray| stray.failure.is_some()).map(ToString::to_string));
        Ok(Reconciled { events, live: self.store.live_orders(&self.id).await?, failure, foreign, strays })
    }

    /// One pass over every live order. It asks the venue about nothing else, so that nothing else can delay an exit.
    pub async fn tend_orders(&self, events: &mut Vec<Event>) -> Result<(), TendError> {
        self.tend_where(|_| true, events).await
    }

    pub(super) async fn tend_where(
        &self,
        is_due: impl Fn(&LiveOrder) -> bool,
        events: &mut Vec<Event>,
    ) -> Result<(), TendError> {
        let _one_pass_at_a_time = self.passing.lock().await;
        // A close that is cut off halfway costs the next holder two minutes, to be sure that it was never sent.
        let _not_handed_over = self.lease().map(|lease| self.leases.begin_use(lease));
        let orders = self.load_or_guard_from_memory().await?;
        let passes = orders.into_iter().filter(|(live, _)| is_due(live)).map(async |(live, wishes)| {
            let mut events = Vec::new();
            let tended = self.tend_afresh(live, wishes, &mut events).await;
            (events, tended)
        });
        let mut outcome = Ok(());
        let mut has_booked_a_trade = false;
        for (happened, tended) in join_all(passes).await {
            has_booked_a_trade |= happened.iter().any(|event| matches!(event.what, Happened::Closed(_)));
            events.extend(happened);
            outcome = outcome.and(tended);
        }
        if has_booked_a_trade && let Err(Refusal { cause, .. }) = self.count_losses().await {
            tracing::warn!("account {}: its losses are left to be counted before its next entry: {cause}", self.id);
        }
        outcome
    }

    /// Halts the account if it has reached its losing streak or drawdown. That cannot wait for a survey, since a paper
    /// account has no worker once its last order has ended.
    async fn count_losses(&self) -> Result<(), Refusal> {
        if self.store.account(&self.id).await?.settings.limits.counts_losses() {
            self.decide(Input::ReviewLosses).await?;
        }
        Ok(())
    }

    async fn tend_afresh(&self, live: LiveOrder, wishes: Wishes, events: &mut Vec<Event>) -> Result<(), TendError> {
        let mut tended = self.tend(&live, &wishes, events).await;
        for _ in 1..TRIES_PER_ORDER {
            if !matches!(tended, Err(TendError::Store(StoreError::Conflict(_)))) {
                break;
            }
            tended = match self.load().await?.iter().find(|(newer, _)| newer.order.id == live.order.id) {
                Some((newer, wishes)) => self.tend(newer, wishes, events).await,
                None => Ok(()),
            };
        }
        tended
    }

    /// While the database fails or stalls, the orders that we last knew still get their stops put back.
    async fn load_or_guard_from_memory(&self) -> Result<Vec<(LiveOrder, Wishes)>, StoreError> {
        let guard = async || {
            let known = self.last_known_orders();
            join_all(known.iter().map(|live| self.tend_from_memory(live))).await;
        };
        let mut loading = pin!(self.load());
        match tokio::time::timeout(DATABASE_PATIENCE, &mut loading).await {
            Ok(Ok(orders)) => Ok(orders),
            Ok(Err(error)) => {
                guard().await;
                Err(error)
            }
            Err(_) => tokio::join!(loading, guard()).0,
        }
    }

    /// The live orders, each with its own wishes and those that its account adds.
    async fn load(&self) -> Result<Vec<(LiveOrder, Wishes)>, StoreError> {
        let orders = self.read_live_orders().await?;
        if orders.is_empty() {
            return Ok(Vec::new());
        }
        let account = self.store.account(&self.id).await?;
        let mut wished = Vec::new();
        for live in orders {
            let standing = StandingOrders {
                is_flattening: account.flatten_since.is_some(),
                is_halted: account.halt.is_some(),
                is_overdue: self.is_overdue(&live).await?,
            };
            let wishes = standing.added_to(&live);
            wished.push((live, wishes));
        }
        Ok(wished)
    }

    /// A paper entry is left to its market's worker, which first plays it the minutes that it has missed.
    async fn is_overdue(&self, live: &LiveOrder) -> Result<bool, StoreError> {
        let is_late = live.is_entering() && self.clock.now() >= live.origin.cancel_by;
        Ok(is_late && (self.venue() != Venue::Paper || !self.is_watched(&live.origin.market).await?))
    }

    /// Looks at the account as a whole: its limits, entries that we have lost track of, and what is not ours.
    pub async fn survey(&self, events: &mut Vec<Event>) -> Result<Survey, Refusal> {
        self.review_limits(events).await?;
        let strays = self.sweep_strays(events).await?;
        // Ours are read before and after, so that one which opens or closes meanwhile is not taken for the owner's.
        let mut ours = self.store.live_orders(&self.id).await?;
        let mut foreign = in_time(self.broker.holdings()).await?;
        self.recall_late_fills(&Vec::from_iter(not_among(&ours, &foreign)), events).await?;
        ours.extend(self.store.live_orders(&self.id).await?);
        foreign = not_among(&ours, &foreign).collect();
        self.begin_day().await?;
        Ok(Survey { foreign, strays })
    }

    /// Takes the account's lock only for a limit that could have something to say.
    async fn review_limits(&self, events: &mut Vec<Event>) -> Result<(), Refusal> {
        let account = self.store.account(&self.id).await?;
        let limits = account.settings.limits;
        let orders = self.last_known_orders();
        let now = self.clock.now();
        if orders.iter().any(|live| live.is_overdue_to_close(&limits, now)) {
            events.extend(self.decide(Input::ReviewHolds).await?.events);
        }
        if orders.iter().any(LiveOrder::awaits_fill) || (limits.counts_losses() && account.halt.is_none()) {
            self.decide(Input::ReviewLosses).await?;
        }
        Ok(())
    }

    /// Reads the equity that the daily loss limit is a share of, unless today's is stored.
    async fn begin_day(&self) -> Result<(), Refusal> {
        let account = self.store.account(&self.id).await?;
        if account.start_of(midnight_before(self.clock.now())).is_none() {
            let equity = in_time(self.broker.balance()).await?.equity;
            self.decide(Input::Equity(equity)).await?;
        }
        Ok(())
    }
}

fn not_among<'a>(ours: &'a [LiveOrder], held: &'a [Holding]) -> impl Iterator<Item = Holding> + 'a {
    held.iter().filter(|holding| holding.is_none_of(ours.iter().map(|live| &live.order.symbol))).cloned()
}
