//! Runs the options desk over daily chains: the same search, proposals, paper broker and monitor, on history's clock.

mod broker;
mod report;
mod sweep;

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use jiff::{SignedDuration, civil::Date};
use lastword_engine::{
    clock::{Clock, ManualClock},
    options::{Criteria, EntryRequest, OptionsDesk, PROPOSAL_TTL, SearchRequest},
};
use lastword_files::{ChainHistory, FileError};
use lastword_gate::{
    account::Limits,
    ids::{AccountId, PositionId},
    number::Within,
    options::{BidAsk, Contracts, Quotes, RiskProfile, new_york},
    proposal::{Approver, Refusal, RefusalCode},
    trading_days::is_trading_day,
    units::Fraction,
};
use lastword_options::{Chain, ExitRules, ExitWish, FailedTry, PositionStatus, search::Query};
use lastword_store::{Account, DataKind, Location, SavedStrategy, Store, Trailed};
use tracing::{instrument::WithSubscriber, subscriber::NoSubscriber};

use self::broker::{CLOSE, HistoryBroker};

pub use self::{
    report::{CondorReport, DayEquity, Drawdown, FailedExit, NoEntry, Outcome, ReplayedCondor, Totals, Unquoted},
    sweep::{CondorSweep, CondorSweepError, CondorSweepReport},
};

/// Longer than an order rests at its limit, so that none outlives its day's quotes.
const ORDER_LIFE: SignedDuration = SignedDuration::from_mins(2);

/// What to replay, and under which limits and rules.
#[derive(Clone)]
pub struct CondorReplay {
    pub history: Arc<ChainHistory>,
    pub request: SearchRequest,
    pub strategy: Option<SavedStrategy>,
    pub qty: Contracts,
    /// The best match is opened on each day that has fewer than this many positions.
    pub max_open: Within<1, 100>,
    pub risk_profile: RiskProfile,
    pub exit_rules: ExitRules,
    /// Where orders fill, from 0 at the natural price to 1 at the mid.
    pub fill: Fraction,
    /// The earnings and ex-dividend dates that `avoid_events` goes by.
    pub events_file: Option<PathBuf>,
}

/// A replay that is under way.
struct Run<'a> {
    replay: &'a CondorReplay,
    request: SearchRequest,
    desk: OptionsDesk,
    store: Store,
    clock: Arc<ManualClock>,
    trades: Vec<ReplayedCondor>,
    /// Each open position's place in `trades`.
    open: BTreeMap<PositionId, usize>,
    no_entry: Vec<NoEntry>,
}

impl CondorReplay {
    /// Replays every day. `on_progress` is told how many days have been replayed.
    pub async fn run(&self, on_progress: impl Fn(usize)) -> Result<CondorReport, Refusal> {
        // The desk logs its alerts for an owner who could act on them. These belong in the report.
        self.run_days(on_progress).with_subscriber(NoSubscriber::new()).await
    }

    /// A desk with one empty account, on a database and a clock of its own.
    async fn start(&self, query: Query) -> Result<Run<'_>, Refusal> {
        let store = Store::open(&Location::Memory, DataKind::Replayed).await?;
        let clock = Arc::new(ManualClock::default());
        let mut account = Account::paper(account_name()?, Limits::default());
        account.settings.risk_profile = self.risk_profile;
        account.settings.exit_rules = self.exit_rules;
        store.add_account(&account).await?;
        let broker = Arc::new(HistoryBroker { history: self.history.clone(), clock: clock.clone(), fill: self.fill });

        let criteria = Criteria {
            filters: query.filters,
            unfiltered: true,
            rank_by: Some(query.rank_by),
            volatility: query.assumptions.volatility,
        };
        let request = SearchRequest { criteria, ..SearchRequest::new(self.history.ticker.clone(), 1) };
        let desk = OptionsDesk::new(store.clone(), &account, broker, clock.clone(), PROPOSAL_TTL);
        let desk = desk.with_events_from(self.events_file.clone().filter(|_| query.filters.avoid_events == Some(true)));
        Ok(Run {
            replay: self,
            request,
            desk,
            store,
            clock,
            trades: Vec::new(),
            open: BTreeMap::new(),
            no_entry: Vec::new(),
        })
    }

    async fn run_days(&self, on_progress: impl Fn(usize)) -> Result<CondorReport, Refusal> {
        // The strategy is in another database, so it comes along as the query that it stands for.
        let query = self.request.criteria.query(self.strategy.as_ref());
        let mut run = self.start(query).await?;
        for (done, day) in self.history.days.keys().enumerate() {
            // Quotes that were saved on a holiday are left over from the day before.
            if is_trading_day(*day)
                && let Some(chain) = self.history.chain(*day).map_err(unloadable)?
            {
                run.trade_day(*day, &chain).await?;
            }
            on_progress(done + 1);
        }
        Ok(CondorReport::new(self, query, run.trades, run.no_entry))
    }
}

impl Run<'_> {
    async fn trade_day(&mut self, day: Date, chain: &Chain) -> Result<(), Refusal> {
        self.clock.set(chain.as_of);
        self.desk.monitor().await?;
        self.see_orders_out().await;
        self.note_failed_exits(day).await?;
        if self.desk.idle_positions().await?.len() < self.replay.max_open.count()
            && let Some(refusal) = declined(self.enter(day).await)?
        {
            self.no_entry.push(NoEntry { date: day, filter: None, reason: refusal.cause });
        }
        self.clock.set(new_york().to_timestamp(day.to_datetime(CLOSE)).unwrap_or(chain.as_of));
        // No order outlives its day's quotes.
        self.desk.work().await;
        self.desk.monitor().await?;
        self.mark(day, chain).await
    }

    async fn enter(&mut self, day: Date) -> Result<(), Refusal> {
        let scan = self.desk.find(&self.request, None).await?;
        let Some(best) = scan.results.first() else {
            if let Some(why) = scan.no_match {
                self.no_entry.push(NoEntry { date: day, filter: why.filter, reason: why.reason.into() });
            }
            return Ok(());
        };
        let ticker = self.request.ticker.clone();
        let qty = self.replay.qty;
        let entry = EntryRequest { ticker, candidate: best.into(), qty, saved_strategy_id: None };
        let proposal = self.desk.propose_entry(entry).await?;
        let order = self.desk.confirm(&proposal.standing.id, Approver::Agent).await?;
        self.see_orders_out().await;
        let order = self.desk.order(&order.id).await?;
        if order.filled_qty() == 0 {
            self.no_entry.push(NoEntry { date: day, filter: None, reason: order.note.unwrap_or_default() });
            return Ok(());
        }
        for (position, _) in self.desk.positions(Some(&order.position)).await? {
            self.open.insert(position.id.clone(), self.trades.len());
            self.trades.push(ReplayedCondor::opened(day, best.spot, &position));
        }
        Ok(())
    }

    async fn see_orders_out(&self) {
        self.clock.set(self.clock.now() + ORDER_LIFE);
        self.desk.work().await;
    }

    /// Records the exits that failed today. A rule whose wish still stands after the monitor has had its turn did not
    /// get its exit.
    async fn note_failed_exits(&mut self, day: Date) -> Result<(), Refusal> {
        for (id, index) in &self.open {
            let position = self.desk.position(id).await?;
            if let Some(FailedTry { wish: ExitWish::Rule { rule, .. }, cause, .. }) = position.failed_exit {
                self.trades[*index].failed_exits.push(FailedExit { date: day, rule, cause });
            }
        }
        Ok(())
    }

    async fn mark(&mut self, day: Date, chain: &Chain) -> Result<(), Refusal> {
        for (id, index) in self.open.clone() {
            let Some((position, valuation)) = self.desk.positions(Some(&id)).await?.pop() else { continue };
            let trade = &mut self.trades[index];
            trade.mark(day, &position, valuation.pnl);
            if position.status == PositionStatus::Closed {
                self.open.remove(&id);
                trade.close(day, &position, exit_reason(&self.store, self.desk.account(), &id).await?);
            } else if valuation.pnl.is_none() {
                let legs = position.held.condor.opening_legs(None).into_iter().map(|leg| leg.symbol);
                let legs = legs.filter(|leg| chain.quote(leg).filter(BidAsk::is_usable).is_none()).collect();
                trade.unquoted.push(Unquoted { date: day, legs });
            }
        }
        Ok(())
    }
}

/// Why the latest exit was proposed.
async fn exit_reason(store: &Store, account: &AccountId, id: &PositionId) -> Result<Option<String>, Refusal> {
    let trail = store.trail(account, id.as_str(), u32::MAX).await?;
    Ok(trail.into_iter().rev().find_map(|entry| match entry.what {
        Trailed::Proposed { reason, .. } => reason,
        _ => None,
    }))
}

/// Tells a no from the desk, which is part of the result, from a failure of the desk itself, which ends the replay.
fn declined(result: Result<(), Refusal>) -> Result<Option<Refusal>, Refusal> {
    match result {
        Err(failure) if failure.code == RefusalCode::Unavailable => Err(failure),
        result => Ok(result.err()),
    }
}

fn unloadable(error: FileError) -> Refusal {
    RefusalCode::Unavailable.because(error.to_string(), "Run it again.")
}

fn account_name() -> Result<AccountId, Refusal> {
    "replay".parse::<AccountId>().map_err(|error| RefusalCode::Unavailable.because(error.to_string(), "Report this."))
}
