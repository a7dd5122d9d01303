//! Where a replay's decisions go: into the tally for its report, and into a database if it has one. Nothing is ever
//! read back, so the database changes no result.

use std::{
    collections::BTreeMap,
    sync::{Mutex, PoisonError},
};

use async_trait::async_trait;
use jiff::Timestamp;
use lastword_engine::{
    perps::SpendLog,
    readings::{Feed, LastModelRun, LastPrice},
    views::publish_replayed_market,
};
use lastword_gate::{account::Quote, ids::AccountId, manage::TargetStatus, order::Trade, run::Role};
use lastword_market::setup::{PoiCounts, Scanner};
use lastword_perps::{
    Conclusion, Evaluation, Event, LiveOrder, PlannerRecord, Target,
    account::{Outcome, midnight_before},
    paper::Mark,
    position::OrderState,
    trial::Trial,
};
use lastword_store::{Account, Actor, ModelRun, RunKind, Spend, Store, StoreError, Tx};

use super::{Replay, account::ReplayAccount, tally::Tally};

/// Something that the service would have stored.
pub(crate) enum Entry {
    Evaluation(Box<Evaluation>),
    Conclusion(Box<Conclusion>),
    ShadowRun(Box<PlannerRecord>),
    Trial(Box<Trial>),
    Outcome(AccountId, Outcome),
    /// An order as it was, and its new state.
    OrderState(Box<LiveOrder>, Box<OrderState>),
    NewTarget(Box<Target>),
    EndedTarget(Box<Target>),
    Event(Box<Event>),
}

pub(crate) struct Journal<'a> {
    pub(super) tally: Tally,
    pub spending: Spending<'a>,
    database: Option<&'a Store>,
    /// The entries of the candle in play.
    unwritten: Vec<Entry>,
}

/// What the models have used, by history's days.
pub(crate) struct Spending<'a> {
    by_day: Mutex<BTreeMap<(Timestamp, &'static str), Spend>>,
    database: Option<&'a Store>,
}

impl<'a> Journal<'a> {
    pub async fn open(database: Option<&'a Store>, replay: &Replay) -> Result<Journal<'a>, StoreError> {
        if let Some(store) = database {
            for account in &replay.settings.replay_accounts {
                store.add_account(&Account::paper(account.name.clone(), account.limits)).await?;
            }
            let began = replay.candles_in_order().next().map_or(Timestamp::UNIX_EPOCH, |next| next.candle.open_time);
            store.set_mode(replay.settings.mode, &Actor { user: None, at: began }).await?;
        }
        Ok(Journal::new(database))
    }

    pub fn new(database: Option<&'a Store>) -> Journal<'a> {
        let spending = Spending { by_day: Mutex::default(), database };
        Journal { tally: Tally::default(), spending, database, unwritten: Vec::new() }
    }

    pub fn is_stored(&self) -> bool {
        self.database.is_some()
    }

    /// The trades that have closed since this was last called.
    pub fn take_trades(&mut self) -> Vec<Trade> {
        std::mem::take(&mut self.tally.trades)
    }

    pub fn record(&mut self, event: Event) {
        self.note(Entry::Event(event.into()));
    }

    pub fn note(&mut self, entry: Entry) {
        for event in entry.events() {
            self.tally.add(event);
        }
        if self.is_stored() {
            self.unwritten.push(entry);
        }
    }

    /// Writes what has been noted since the last call, in one transaction.
    pub async fn write(&mut self) -> Result<(), StoreError> {
        match self.database {
            Some(store) if !self.unwritten.is_empty() => {
                Box::pin(write(store, std::mem::take(&mut self.unwritten))).await
            }
            _ => Ok(()),
        }
    }

    /// Leaves the database as the service's workers would have, for `serve --db`. Returns the tally, and how far all
    /// the markets' POIs got.
    pub(super) async fn close(
        mut self,
        replay: &Replay,
        accounts: &[ReplayAccount],
        scanners: &mut [Scanner],
    ) -> Result<(Tally, PoiCounts), StoreError> {
        self.write().await?;
        let mut pois = PoiCounts::default();
        for scanner in scanners {
            let mut feed = Feed::new(scanner.market().id(), scanner.market().timeframe);
            feed.update(scanner);
            pois.add(&feed.funnel());
            if let Some(store) = self.database {
                leave_readings(store, &feed, scanner).await?;
            }
        }
        let Some(store) = self.database else { return Ok((self.tally, pois)) };
        for account in accounts {
            let mut ledger = account.ledger.clone();
            ledger.keep_finished(|_| false);
            store.save_paper_ledger(&account.state.id, &ledger, 0).await?;
        }
        for history in &replay.histories {
            // The chart of an early setup reaches back into the warm-up.
            let horizon = history.span().map(|span| replay.settings.levels().memory.horizon(span.start));
            let forgotten = history.earlier.partition_point(|candle| Some(candle.open_time) < horizon);
            for candles in [&history.earlier[forgotten..], &history.candles] {
                store.add_candles(&history.market.id(), history.market.timeframe, candles).await?;
            }
        }
        Ok((self.tally, pois))
    }
}

impl Entry {
    fn events(&self) -> &[Event] {
        match self {
            Entry::Evaluation(evaluation) => &evaluation.events,
            Entry::Conclusion(conclusion) => std::slice::from_ref(&conclusion.event),
            Entry::Outcome(_, outcome) => &outcome.events,
            Entry::Event(event) => std::slice::from_ref(event),
            _ => &[],
        }
    }

    async fn write(&self, tx: &mut Tx) -> Result<(), StoreError> {
        match self {
            Entry::Evaluation(evaluation) => _ = tx.insert_evaluation(evaluation).await?,
            Entry::Conclusion(conclusion) => tx.conclude_evaluation(conclusion).await?,
            Entry::ShadowRun(record) => tx.insert_planner_record(record, RunKind::Main).await?,
            Entry::Trial(trial) => tx.save_trial(trial).await?,
            Entry::Outcome(account, outcome) => tx.save_outcome(account, outcome).await?,
            Entry::OrderState(before, state) => _ = tx.save_state(before, state).await?,
            Entry::NewTarget(target) => _ = tx.insert_target(target).await?,
            Entry::EndedTarget(target) => _ = tx.update_target(target, TargetStatus::Active).await?,
            Entry::Event(_) => tx.append(self.events())?,
        }
        Ok(())
    }
}

#[async_trait]
impl SpendLog for Spending<'_> {
    async fn spent_today(&self, role: Role, now: Timestamp) -> Result<Spend, StoreError> {
        let by_day = self.by_day.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(by_day.get(&(midnight_before(now), role.title())).copied().unwrap_or_default())
    }

    async fn book(&self, run: &ModelRun, ending: &LastModelRun) -> Result<(), StoreError> {
        let day = (midnight_before(run.at), run.role.title());
        self.by_day.lock().unwrap_or_else(PoisonError::into_inner).entry(day).or_default().add(run);
        match self.database {
            Some(store) => store.book(run, ending).await,
            None => Ok(()),
        }
    }
}

async fn write(store: &Store, entries: Vec<Entry>) -> Result<(), StoreError> {
    let mut tx = store.begin().await?;
    for entry in &entries {
        entry.write(&mut tx).await?;
    }
    tx.commit().await
}

async fn leave_readings(store: &Store, feed: &Feed, scanner: &Scanner) -> Result<(), StoreError> {
    store.put_reading(&feed.market.to_string(), feed).await?;
    if let Some(outlook) = scanner.outlook() {
        publish_replayed_market(store, outlook).await?;
    }
    let Some(last) = scanner.bars().next_back() else { return Ok(()) };
    let mark = Mark::new(scanner.market(), Quote { price: last.candle.close, at: last.close_time });
    store.put_reading(feed.market.symbol.as_str(), &LastPrice(mark)).await
}
