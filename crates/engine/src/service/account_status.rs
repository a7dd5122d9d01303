//! How one account stands, from the database alone.

use jiff::SignedDuration;
use lastword_gate::{
    account::DayStart,
    ids::MarketId,
    names::Venue,
    options::SpreadOrder,
    proposal::ProposalStatus,
    units::{Money, Price},
};
use lastword_options::Position;
use lastword_perps::{LiveOrder, account::midnight_before};
use lastword_store::{Account, Proposal, StoreError};

use super::{Service, Status};
use crate::{
    clock::Clock,
    options::{CondorStrays, latest_mark, needs_attention},
    readings::{AccountCheck, CondorMark},
};

const PENDING_SHOWN: u32 = 50;
/// A reconciler leaves word every minute.
const CHECK_IS_OLD_AFTER: SignedDuration = SignedDuration::from_mins(3);

pub struct AccountStatus {
    pub account: Account,
    pub check: Option<AccountCheck>,
    /// `None` until its equity has been read today.
    pub day: Option<DayStart>,
    pub realised_today: Money,
    /// Each with its market's last price.
    pub orders: Vec<(LiveOrder, Option<Price>)>,
    pub condors: Vec<(Position, Option<CondorMark>)>,
    /// Those that are still working.
    pub condor_orders: Vec<SpreadOrder>,
    pub condor_strays: CondorStrays,
    pub pending: Vec<Proposal>,
}

impl Service {
    /// An order as every door shows it: a stop that has not been read lately is unknown. A replay's time stands still.
    pub fn as_shown(&self, mut live: LiveOrder) -> LiveOrder {
        if let Some(position) = live.state.life.position_mut().filter(|_| self.is_live()) {
            position.protection = position.protection.as_of(self.now());
        }
        live
    }

    pub async fn account_status(&self, account: Account) -> Result<AccountStatus, StoreError> {
        let store = &self.store;
        let id = &account.id;
        let now = self.clock_of(&account).now();

        let mut orders = Vec::new();
        for live in store.live_orders(id).await? {
            let price = self.prices.of(&live.order.symbol).await?.map(|mark| mark.quote.price);
            orders.push((self.as_shown(live), price));
        }

        let mut tx = store.begin().await?;
        let positions = tx.positions(id, 0).await?;
        let condor_orders = tx.spread_orders(id, 0).await?;
        // It holds SQLite's only connection.
        drop(tx);
        let mut condors = Vec::new();
        for position in positions {
            let mark = latest_mark(store, &position, now).await?;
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
        let midnight = midnight_before(now);
        let realised_today = store.realised_since(id, midnight).await?;
        let checked_today = check.as_ref().filter(|check| check.at >= midnight);
        let first_seen = checked_today.map(|check| DayStart::first_seen(midnight, check.equity, realised_today));
        let day = account.start_of(midnight).or(first_seen);
        let condor_strays = store.reading(id.as_str()).await?.unwrap_or_default();
        Ok(AccountStatus {
            condor_strays,
            check,
            day,
            realised_today,
            orders,
            condors,
            condor_orders,
            pending,
            account,
        })
    }
}

impl AccountStatus {
    /// How much more can be lost today before entries stop.
    pub fn loss_budget_left(&self) -> Option<Money> {
        let allowed = self.account.settings.limits.daily_loss_allowed(self.day?);
        Some((allowed + self.realised_today).max(Money::ZERO))
    }

    /// What needs a look. `watched` are the markets that some node follows.
    pub(super) fn notes(&self, status: &Status, watched: &[MarketId]) -> Vec<String> {
        let is_running = status.health.nodes() > 0;
        let mut notes = Vec::new();

        let still_open = self.still_open().len();
        if still_open > 0 {
            let wish = if self.account.flatten_since.is_some() { "a flatten" } else { "a halt" };
            let verb = if still_open == 1 { "is" } else { "are" };
            notes.push(format!("{wish} was ordered, and {still_open} {verb} still open."));
        }
        for (live, _) in &self.orders {
            let is_unconfirmed = live.protection().is_some_and(|protection| protection.confirmed_stop().is_none());
            if is_unconfirmed || !live.state.alerts.is_empty() {
                notes.push(live.to_string());
            }
            if is_running && !watched.contains(&live.origin.market) {
                notes.push(format!(
                    "{} is in play, but {} is no longer watched.",
                    live.order.symbol, live.origin.market
                ));
            }
        }
        for (position, mark) in &self.condors {
            let needs = needs_attention(position, mark.as_ref());
            notes.extend(needs.iter().map(|need| format!("{}: {need}", position.held.condor)));
        }
        notes.extend(self.condor_strays.notes());
        if let Some(check) = self.check.as_ref().filter(|_| self.account.settings.connection.venue() != Venue::Paper) {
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
