//! A replay's funnel, counted from a database instead. It serves a live service as well.

use std::collections::BTreeMap;

use async_trait::async_trait;
use jiff::Timestamp;
use lastword_engine::{readings::Feed, summaries::Question};
use lastword_gate::{
    ids::{AccountId, Symbol},
    plan::Status,
};
use lastword_market::setup::{EndReason, PoiCounts, PoiState};
use lastword_perps::{EvaluationRow, Event, Happened};
use lastword_store::{EvaluationFilter, Store, StoreError, Topic, Viewer};

use super::{Funnel, tally::count};

const PAGE: u32 = 250;

/// Which setups to count, and whose orders.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FunnelFilter {
    pub symbol: Option<Symbol>,
    pub since: Option<Timestamp>,
    /// Not included.
    pub until: Option<Timestamp>,
    pub viewer: Viewer,
    pub accounts: Vec<AccountId>,
}

/// The funnel from the setups on. What comes before them is counted by each market's feed.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct StoredFunnel {
    funnel: Funnel,
    /// How many of the setups are signals from outside, or an agent's, and so came from no POI.
    pub signals: u64,
    /// How many setups have each plan status, and each reason for being skipped.
    kinds: BTreeMap<(Status, Option<EndReason>), u64>,
}

/// The steps that decide where one account's part in one setup ends. A live order can be proposed first, fill in
/// several parts and have its rest cancelled, and it still counts once at each stage.
#[derive(Default)]
struct Fate<'a> {
    risk: Option<&'a Happened>,
    order: Option<&'a Happened>,
    close: Option<&'a Happened>,
}

#[async_trait]
impl Question for FunnelFilter {
    type Answer = StoredFunnel;
    const TOPIC: Topic = Topic::Audited;

    async fn answer(&self, store: &Store) -> Result<StoredFunnel, StoreError> {
        let mut counted = StoredFunnel::default();
        let mut next = self.of_setups();
        loop {
            let setups = store.evaluations(&next, PAGE).await?;
            let Some(oldest) = setups.last() else { return Ok(counted) };
            next.before = Some(oldest.id.clone());
            let mut events =
                store.account_events_of(&Vec::from_iter(setups.iter().map(|setup| setup.id.clone()))).await?;
            events.retain(|event| event.account.as_ref().is_some_and(|account| self.accounts.contains(account)));
            counted.add(&setups, &events);
        }
    }
}

impl FunnelFilter {
    /// The same setups, for a list of them.
    pub fn of_setups(&self) -> EvaluationFilter {
        EvaluationFilter {
            symbol: self.symbol.clone(),
            since: self.since,
            until: self.until,
            viewer: self.viewer.clone(),
            ..EvaluationFilter::default()
        }
    }
}

impl StoredFunnel {
    /// The whole funnel, with the POIs of those `feeds` that the filter covers. POIs have no dates, so a filter that
    /// has any leaves them out.
    pub fn with_pois(&self, feeds: &[Feed], filter: &FunnelFilter) -> Funnel {
        let is_dated = filter.since.is_some() || filter.until.is_some();
        let is_covered = |feed: &&Feed| filter.symbol.as_ref().is_none_or(|symbol| *symbol == feed.market.symbol);
        let mut pois = PoiCounts::default();
        for feed in feeds.iter().filter(is_covered).filter(|_| !is_dated) {
            pois.add(&feed.funnel());
        }
        let mut funnel = Funnel {
            pois: pois.reaching(PoiState::Identified),
            activated: pois.reaching(PoiState::Activated),
            confirmed: pois.reaching(PoiState::Confirmed),
            ..self.funnel.clone()
        };
        // From `Missed` on, a reason ends a setup, and the setups themselves have been counted.
        funnel.skipped.extend(pois.ended.range(..EndReason::Missed));
        funnel
    }

    /// How many setups a list has that is narrowed further, by plan or by outcome.
    pub fn count_of(&self, list: &EvaluationFilter) -> u64 {
        let is_listed = |status: Status, skipped: Option<EndReason>| {
            list.plan_status.is_none_or(|wanted| wanted == status)
                && list.skipped.is_none_or(|wanted| wanted == skipped)
        };
        self.kinds.iter().filter(|((status, skipped), _)| is_listed(*status, *skipped)).map(|(_, count)| count).sum()
    }

    fn add(&mut self, setups: &[EvaluationRow], events: &[Event]) {
        for setup in setups {
            self.funnel.setups += 1;
            self.signals += u64::from(setup.source.is_some());
            count(&mut self.kinds, (setup.plan_status, setup.skipped));
            if let Some(reason) = setup.skipped {
                count(&mut self.funnel.skipped, reason);
            }
        }
        let mut fates = BTreeMap::<_, Fate>::new();
        for event in events {
            fates.entry((&event.evaluation, &event.account)).or_default().note(&event.what);
        }
        for step in fates.into_values().flat_map(|fate| [fate.risk, fate.order, fate.close]).flatten() {
            self.funnel.count_for_an_account(step);
        }
    }
}

impl<'a> Fate<'a> {
    fn note(&mut self, what: &'a Happened) {
        let is_ordered = matches!(self.risk, Some(Happened::RiskApproved(_)));
        let is_filled = matches!(self.order, Some(Happened::Filled(_)));
        match what {
            Happened::Proposed { .. } | Happened::RiskDenied(_) | Happened::RiskApproved(_) if !is_ordered => {
                self.risk = Some(what);
            }
            Happened::Filled(_) | Happened::OrderCancelled { .. } | Happened::OrderRejected { .. } if !is_filled => {
                self.order = Some(what);
            }
            Happened::Closed(_) => self.close = Some(what),
            _ => {}
        }
    }
}
