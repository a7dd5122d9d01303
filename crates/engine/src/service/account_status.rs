//! How one account stands, from the database alone.

use jiff::{SignedDuration, Timestamp};
use lastword_gate::{
    account::DayStart,
    ids::MarketId,
    names::Venue,
    options::{SpreadOrder, Usd},
    units::Money,
};
use lastword_options::performance::Floor;
use lastword_perps::account::midnight_before;
use lastword_store::{Account, Proposal, StoreError, StoredSignal};
use lastword_venues::paper::PaperOptions;

use super::{Service, Status};
use crate::{
    clock::Clock,
    journal::ALL_TIME,
    options::CondorStrays,
    readings::AccountCheck,
    views::{MarkedCondor, ShownOrder},
};

const PENDING_SHOWN: u32 = 50;
/// A reconciler leaves word every minute.
const CHECK_IS_OLD_AFTER: SignedDuration = SignedDuration::from_mins(3);
const REFUSAL_IS_NEWS_FOR: SignedDuration = SignedDuration::from_hours(24);

/// One account's funds, what it holds, and what waits for its owner.
pub struct AccountStatus {
    pub account: Account,
    /// The latest read of its venue.
    pub check: Option<AccountCheck>,
    /// `None` until its equity has been read today.
    pub day: Option<DayStart>,
    pub realised_today: Money,
    /// Those that have not ended.
    pub orders: Vec<ShownOrder>,
    /// Those that are not closed.
    pub condors: Vec<MarkedCondor>,
    /// Those that are still working.
    pub condor_orders: Vec<SpreadOrder>,
    pub condor_strays: CondorStrays,
    /// `None` until it has held something on the options desk.
    pub options: Option<OptionsStanding>,
    pub pending: Vec<Proposal>,
    /// How many of its signals were refused in the last day, with the latest of them.
    pub refused_signals: Option<(u64, StoredSignal)>,
}

/// An account on the options desk, where a paper one has cash of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct OptionsStanding {
    /// `None` at a broker, whose one equity covers both desks.
    pub paper_equity: Option<Floor>,
    pub realised_today: Floor,
}

/// What some open positions have made so far.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct OpenResult {
    pub positions: usize,
    /// How many of them have no recent price.
    pub unpriced: usize,
    of_the_priced: Money,
}

impl OpenResult {
    /// `None` unless it covers every position.
    pub fn total(&self) -> Option<Money> {
        (self.unpriced == 0).then_some(self.of_the_priced)
    }
}

/// From each position's own result, where that is known.
impl FromIterator<Option<Money>> for OpenResult {
    fn from_iter<I: IntoIterator<Item = Option<Money>>>(results: I) -> OpenResult {
        let mut open = OpenResult::default();
        for result in results {
            open.positions += 1;
            open.unpriced += usize::from(result.is_none());
            open.of_the_priced += result.unwrap_or_default();
        }
        open
    }
}

impl Service {
    pub async fn account_status(&self, account: Account) -> Result<AccountStatus, StoreError> {
        let now = self.clock_of(&account).now();
        let orders = self.orders_in_play(&account).await?;

        // One transaction, so that a condor order that fills meanwhile is seen as an order or as a position.
        let mut tx = self.store.begin().await?;
        let positions = tx.positions(&account.id, 0).await?;
        let condor_orders = tx.spread_orders(&account.id, 0).await?;
        // It holds SQLite's only connection.
        drop(tx);
        let condors = self.with_marks(&account, positions).await?;

        let pending = self.pending_proposals(&account, PENDING_SHOWN).await?;
        let check = self.latest_check(&account, now).await?;
        let midnight = midnight_before(now);
        let realised_today = self.store.realised_since(&account.id, midnight).await?;
        let checked_today = check.as_ref().filter(|check| check.at >= midnight);
        let first_seen = checked_today.map(|check| DayStart::first_seen(midnight, check.equity, realised_today));
        let day = account.start_of(midnight).or(first_seen);
        let condor_strays = self.store.reading(account.id.as_str()).await?.unwrap_or_default();
        let refused_signals = self.store.refused_signals(&account.id, self.now() - REFUSAL_IS_NEWS_FOR).await?;
        let options = self.options_standing(&account, &condors, midnight).await?;
        Ok(AccountStatus {
            options,
            refused_signals,
            account,
            check,
            day,
            realised_today,
            orders,
            condors,
            condor_orders,
            condor_strays,
            pending,
        })
    }

    async fn options_standing(
        &self,
        account: &Account,
        open: &[MarkedCondor],
        midnight: Timestamp,
    ) -> Result<Option<OptionsStanding>, StoreError> {
        if open.is_empty() && self.store.closed_positions(&account.id, ALL_TIME, 1).await?.is_empty() {
            return Ok(None);
        }
        let closed_today = self.store.closed_positions(&account.id, midnight..Timestamp::MAX, u32::MAX).await?;
        let realised_today = Floor::of(Usd::ZERO, closed_today.iter().map(|position| (position, position.result())));
        if account.settings.connection.venue() != Venue::Paper {
            return Ok(Some(OptionsStanding { paper_equity: None, realised_today }));
        }
        let realised = self.store.begin().await?.realised_on_condors(&account.id).await?;
        let marked = open.iter().map(|condor| (&condor.position, condor.pnl()));
        let paper_equity = Some(Floor::of(PaperOptions::STARTING_CASH + realised, marked));
        Ok(Some(OptionsStanding { paper_equity, realised_today }))
    }

    /// The reconciler's last read. A paper account's venue is this database, so that one is read now.
    async fn latest_check(&self, account: &Account, now: Timestamp) -> Result<Option<AccountCheck>, StoreError> {
        let Some(paper) = self.member(account).filter(|member| member.paper.is_some()) else {
            return self.store.reading(account.id.as_str()).await;
        };
        let balance = paper.trader.broker.balance().await.ok();
        Ok(balance.map(|balance| AccountCheck { at: now, equity: balance.equity, not_ours: Vec::new() }))
    }
}

impl AccountStatus {
    /// What each open perpetual or stock has made at its last price, before costs.
    pub fn open_perpetuals(&self) -> impl Iterator<Item = Option<Money>> {
        self.orders.iter().filter(|order| order.live.is_open()).map(ShownOrder::unrealised)
    }

    /// What each position on the options desk has made at its last mark, after fees.
    pub fn open_options(&self) -> impl Iterator<Item = Option<Money>> {
        self.condors.iter().map(|condor| Some(Money::clamped(condor.pnl()?.to_decimal())))
    }

    /// How much more can be lost today before entries stop.
    pub fn loss_budget_left(&self) -> Option<Money> {
        let allowed = self.account.settings.limits.daily_loss_allowed(self.day?);
        Some((allowed + self.realised_today).max(Money::ZERO))
    }

    /// What needs a look. `watched` are the markets that some node follows.
    pub(super) fn notes(&self, status: &Status, watched: &[MarketId]) -> Vec<String> {
        let is_running = status.health.nodes() > 0;
        let needs_watching = !self.account.settings.connection.is_candle_file();
        let mut notes = Vec::new();

        let still_open = self.still_open().len();
        if still_open > 0 {
            let wish = if self.account.flatten_since.is_some() { "a flatten" } else { "a halt" };
            let verb = if still_open == 1 { "is" } else { "are" };
            notes.push(format!("{wish} was ordered, and {still_open} {verb} still open."));
        }
        for order in &self.orders {
            let live = &order.live;
            if order.lacks_confirmed_stop() || !live.state.alerts.is_empty() {
                notes.push(live.to_string());
            }
            if is_running && needs_watching && !watched.contains(&live.origin.market) {
                notes.push(format!(
                    "{} is in play, but {} is no longer watched.",
                    live.order.symbol, live.origin.market
                ));
            }
        }
        for condor in &self.condors {
            for need in condor.needs_attention() {
                notes.push(format!("{}: {need}", condor.position.held.condor));
            }
        }
        if let Some((count, latest)) = &self.refused_signals
            && let Some(refusal) = &latest.refusal
        {
            let at = latest.received_at;
            notes.push(format!("signals refused in the last day: {count}. At {at:.0}, {latest}: {}.", refusal.cause));
        }
        notes.extend(self.condor_strays.notes());
        if self.account.settings.connection.venue() != Venue::Paper
            && let Some(check) = &self.check
        {
            for held in &check.not_ours {
                notes.push(format!("{held} is not ours. It is left alone, and blocks entries in its symbol."));
            }
            if is_running && status.now.duration_since(check.at) > CHECK_IS_OLD_AFTER {
                notes.push(format!("it was last reconciled at {:.0}.", check.at));
            }
        }
        if self.loss_budget_left() == Some(Money::ZERO) && self.realised_today < Money::ZERO {
            notes.push("today's loss limit has been reached.".into());
        }
        notes.into_iter().map(|note| format!("Account {}: {note}", self.account.id)).collect()
    }
}
