//! How things stand, from the database alone: it asks no venue, so it answers even when they do not.

use jiff::{SignedDuration, Timestamp};
use lastword_agents::AgentSpec;
use lastword_gate::{
    account::DayStart,
    ids::MarketId,
    names::Venue,
    proposal::ProposalStatus,
    run::Role,
    units::{Money, Price},
};
use lastword_options::Position;
use lastword_store::{Account, LiveOrder, Proposal, Purpose, Spend, StoreError};

use super::{CurrentMode, ModeSource, Service, nodes::Survey};
use crate::{
    clock::{Clock, day_start},
    health::Health,
    options::needs_attention,
    readings::{AccountCheck, CondorMark, Feed, LastModelRun},
};

const PENDING_SHOWN: u32 = 50;
/// A reconciler leaves word every minute.
const CHECK_IS_OLD_AFTER: SignedDuration = SignedDuration::from_mins(3);

pub struct Status {
    pub data: Purpose,
    pub now: Timestamp,
    pub health: Health,
    pub mode: CurrentMode,
    pub halt: Option<String>,
    pub feeds: Vec<Feed>,
    pub spend_today: Vec<(Role, Spend)>,
    pub accounts: Vec<AccountStatus>,
    /// What is wrong with the service: its health's faults, and those of its settings and models.
    pub faults: Vec<String>,
    /// What needs a look in an account.
    pub notes: Vec<String>,
    /// Empty if an entry has filled today.
    pub why_nothing_traded: Vec<String>,
}

pub struct AccountStatus {
    pub account: Account,
    pub check: Option<AccountCheck>,
    /// `None` until its equity has been read today.
    pub day: Option<DayStart>,
    pub realised_today: Money,
    /// Each with its market's last price.
    pub orders: Vec<(LiveOrder, Option<Price>)>,
    pub condors: Vec<(Position, Option<CondorMark>)>,
    pub pending: Vec<Proposal>,
}

impl Status {
    pub fn attention(&self) -> Vec<String> {
        [&self.faults[..], &self.notes].concat()
    }
}

impl AccountStatus {
    /// How much more can be lost today before entries stop.
    pub fn loss_budget_left(&self) -> Option<Money> {
        let allowed = self.account.settings.limits.daily_loss_allowed(self.day?);
        Some((allowed + self.realised_today).max(Money::ZERO))
    }
}

impl Service {
    /// Of any account but `accounts`, it says nothing.
    pub async fn status(&self, accounts: Vec<Account>) -> Result<Status, StoreError> {
        let Survey { mut health, watched } = self.survey().await?;
        let now = self.now();
        let is_visible = |id| accounts.iter().any(|own| own.id == id);
        health.workers.retain(|worker| worker.account.clone().is_none_or(is_visible));
        let mut status = Status {
            data: self.store.purpose(),
            now,
            health,
            mode: self.mode().await,
            halt: self.store.service_halt().await?,
            feeds: self.store.readings().await?,
            spend_today: Vec::new(),
            accounts: Vec::new(),
            faults: Vec::new(),
            notes: Vec::new(),
            why_nothing_traded: Vec::new(),
        };
        if status.health.nodes() > 0 {
            status.feeds.retain(|feed| watched.contains(&feed.market));
        }
        for role in Role::ALL {
            status.spend_today.push((role, self.store.spend(role, now).await?));
        }
        for account in accounts {
            status.accounts.push(self.account_status(account).await?);
        }
        if self.is_live() {
            status.faults = self.faults(&status);
            status.faults.extend(self.model_faults().await?);
            status.notes =
                status.accounts.iter().flat_map(|account| account_notes(account, &status, &watched)).collect();
            status.why_nothing_traded = self.why_nothing_traded(&status, &watched).await?;
        }
        Ok(status)
    }

    pub async fn account_status(&self, account: Account) -> Result<AccountStatus, StoreError> {
        let (store, id, now) = (&self.store, &account.id, self.clock_of(&account).now());
        let (mut orders, mut condors) = (Vec::new(), Vec::new());
        for live in store.live_orders(id).await? {
            let price = self.prices.of(&live.order.symbol).await?.map(|mark| mark.quote.price);
            orders.push((live, price));
        }
        let positions = store.begin().await?.positions(id, 0).await?;
        for position in positions {
            let mark = store.reading(position.id.as_str()).await?;
            condors.push((position, mark));
        }
        let mut pending = store.proposals(id, Some(ProposalStatus::Pending), PENDING_SHOWN).await?;
        pending.retain(|proposal| self.status_of(proposal, &account) == ProposalStatus::Pending);
        let check = match self.member(&account).filter(|member| member.paper.is_some()) {
            Some(paper) => paper.trader.broker.balance().await.ok().map(|balance| AccountCheck {
                at: now,
                equity: balance.equity,
                not_ours: Vec::new(),
            }),
            None => store.reading(id.as_str()).await?,
        };
        let midnight = day_start(now);
        let realised_today = store.realised_since(id, midnight).await?;
        let checked_today = check.as_ref().filter(|check| check.at >= midnight);
        let first_seen = checked_today.map(|check| DayStart::first_seen(midnight, check.equity, realised_today));
        let day = account.start_of(midnight).or(first_seen);
        Ok(AccountStatus { check, day, realised_today, orders, condors, pending, account })
    }

    async fn model_faults(&self) -> Result<Vec<String>, StoreError> {
        let mut runs = self.store.readings::<LastModelRun>().await?;
        runs.retain(|run| run.agent == self.settings.agent(run.role).agent.to_string());
        Ok(runs.iter().filter_map(LastModelRun::fault).collect())
    }

    fn faults(&self, status: &Status) -> Vec<String> {
        let mut items = status.health.faults();
        if status.mode.source == ModeSource::Fallback {
            items.push("The stored planner mode cannot be read, so it counts as deterministic. Set it again.".into());
        }
        for (role, spend) in &status.spend_today {
            let settings = self.settings.agent(*role);
            let spent =
                settings.spent_budget(spend.tokens, spend.cost_usd).filter(|_| settings.agent != AgentSpec::Rules);
            items.extend(spent.map(|why| format!("The {} is unavailable: {why}.", role.title())));
        }
        items
    }
}

fn account_notes(standing: &AccountStatus, status: &Status, watched: &[MarketId]) -> Vec<String> {
    let (account, mut items) = (&standing.account, Vec::new());
    for (live, _) in &standing.orders {
        let symbol = &live.order.symbol;
        items.extend(
            (live.is_open() && live.progress.confirmed_stop.is_none())
                .then(|| format!("{symbol} has NO STOP CONFIRMED at the venue.")),
        );
        items.extend(live.progress.alert.as_ref().map(|alert| format!("{symbol}: {alert}")));
        let is_unwatched = status.health.nodes() > 0 && !watched.contains(&live.origin.market);
        items.extend(
            is_unwatched.then(|| format!("{symbol} is in play, but {} is no longer watched.", live.origin.market)),
        );
    }
    for (position, mark) in &standing.condors {
        let notes = needs_attention(position, mark.as_ref());
        items.extend(notes.iter().map(|note| format!("{}: {note}", position.held.condor)));
    }
    if let Some(check) = standing.check.as_ref().filter(|_| account.settings.connection.venue() != Venue::Paper) {
        items.extend(
            check
                .not_ours
                .iter()
                .map(|held| format!("{held} is not ours. It is left alone, and blocks entries in its symbol.")),
        );
        let is_old = status.health.nodes() > 0 && status.now.duration_since(check.at) > CHECK_IS_OLD_AFTER;
        items.extend(is_old.then(|| format!("it was last reconciled at {:.0}.", check.at)));
    }
    items.extend(
        (standing.loss_budget_left() == Some(Money::ZERO) && standing.realised_today < Money::ZERO)
            .then(|| "today's loss limit has been reached.".into()),
    );
    items.into_iter().map(|item| format!("Account {}: {item}", account.id)).collect()
}
