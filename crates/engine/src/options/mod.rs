//! The options desk, for one account: search, propose, confirm, see the order through, and watch the position.

mod confirm;
mod discover;
mod execute;
mod marks;
mod monitor;
mod portfolio;
mod propose;
mod pursue;
mod reconcile;
mod reprice;
mod risk;
mod strategies;
mod strays;
mod summary;

use std::{ops::RangeInclusive, sync::Arc};

use jiff::{SignedDuration, Timestamp, civil::Date};
use lastword_gate::{
    ids::{AccountId, PositionId, Symbol},
    options::Condor,
    proposal::{Refusal, RefusalCode},
    wrapper::clipped,
};
use lastword_options::{Chain, Position, PositionStatus};
use lastword_store::{Account, Store};
use lastword_venues::{OptionsBroker, VenueError};
use uuid::Uuid;

pub use self::{
    discover::{RollChoices, Scan, SearchRequest},
    marks::{last_pnl, latest_mark, needs_attention},
    portfolio::Overview,
    propose::{EntryRequest, RollRequest, StatedCandidate},
    strategies::find_strategy,
    strays::CondorStrays,
};
use crate::{
    clock::{Clock, OffsetClock},
    venue_call::in_time,
};

pub const PROPOSAL_TTL: SignedDuration = SignedDuration::from_secs(60);

pub struct OptionsDesk {
    store: Store,
    account: AccountId,
    broker: Arc<dyn OptionsBroker>,
    clock: OffsetClock,
    proposal_ttl: SignedDuration,
    /// Saves this process from racing itself. Between processes, the account's lock decides.
    working: tokio::sync::Mutex<Working>,
}

/// What one call of [`OptionsDesk::work`] leaves for the next.
#[derive(Default)]
struct Working {
    /// The halt for which the broker has been searched for stray orders.
    swept_for: Option<String>,
}

impl OptionsDesk {
    pub fn new(
        store: Store,
        account: &Account,
        broker: Arc<dyn OptionsBroker>,
        real_time: Arc<dyn Clock>,
        proposal_ttl: SignedDuration,
    ) -> OptionsDesk {
        let clock = OffsetClock { real_time, offset: account.clock_offset };
        OptionsDesk { store, account: account.id.clone(), broker, clock, proposal_ttl, working: Default::default() }
    }

    pub fn account(&self) -> &AccountId {
        &self.account
    }

    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    async fn chain(&self, ticker: &Symbol, expiries: RangeInclusive<Date>) -> Result<Arc<Chain>, Refusal> {
        let chain = in_time(self.broker.chain(ticker, expiries, self.now())).await.map_err(|error| match error {
            VenueError::Refused(cause) => {
                RefusalCode::InvalidArgument.because(cause, "Check the ticker; if it is right, run `lastword doctor`.")
            }
            unknown => unknown.into(),
        })?;
        chain.require_quotes()?;
        Ok(chain)
    }

    async fn rollable_position(&self, id: &PositionId) -> Result<Position, Refusal> {
        let whole = Some(self.idle_position(id).await?).filter(|position| position.status == PositionStatus::Open);
        whole.ok_or_else(|| {
            RefusalCode::InvalidArgument
                .because(format!("position {id} has lost a leg at the broker"), "Close it with propose_exit.")
        })
    }

    /// A position that is free to be closed.
    async fn idle_position(&self, id: &PositionId) -> Result<Position, Refusal> {
        idle(self.store.begin().await?.position(&self.account, id).await?, id)
    }

    pub async fn position(&self, id: &PositionId) -> Result<Position, Refusal> {
        self.store.begin().await?.position(&self.account, id).await?.ok_or_else(|| no_position(id))
    }
}

fn idle(found: Option<Position>, id: &PositionId) -> Result<Position, Refusal> {
    let position = found.ok_or_else(|| no_position(id))?;
    match position.status {
        PositionStatus::Open | PositionStatus::Broken => Ok(position),
        PositionStatus::Closed => {
            Err(RefusalCode::PositionNotFound
                .because(format!("position {id} is already closed"), "Call get_positions."))
        }
        busy => Err(RefusalCode::PositionBusy.because(
            format!("position {id} is already {busy}"),
            "Wait for that order: it fills, or is cancelled 30 seconds after it reaches its limit.",
        )),
    }
}

fn no_position(id: &PositionId) -> Refusal {
    RefusalCode::PositionNotFound
        .because(format!("this account has no position `{}`", clipped(id.as_str(), 60)), "Call get_positions.")
}

fn unknown(what: &str, id: &str, next_step: &str) -> Refusal {
    RefusalCode::InvalidArgument.because(format!("this account has no {what} `{}`", clipped(id, 60)), next_step)
}

fn expiries_of<'a>(condors: impl IntoIterator<Item = &'a Condor>) -> RangeInclusive<Date> {
    let dates = condors.into_iter().flat_map(|condor| [condor.put.expiry, condor.call.expiry]);
    let (first, last) = dates.fold((Date::MAX, Date::MIN), |(first, last), date| (first.min(date), last.max(date)));
    first..=last
}

/// These sort in the order that they were made.
fn new_id() -> String {
    Uuid::now_v7().to_string()
}
