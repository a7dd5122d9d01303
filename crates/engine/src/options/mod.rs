//! The options desk, for one account: search, propose, confirm, see the order through, and watch the position.
//!
//! A condor's way is `discover`, `entry`, `propose`, `confirm`, `execute` and `booking`. While it is open, `monitor` and
//! `reconcile` watch it, `roll` moves it, and `exit` and `pursue` close it. `adopt` takes over one that was opened
//! elsewhere. `risk` gathers the facts for the gate at each step.

mod adopt;
mod analyse;
mod booking;
mod cancel;
mod confirm;
mod discover;
mod entry;
mod events;
mod execute;
mod exit;
mod marks;
mod monitor;
mod morning;
mod portfolio;
mod propose;
mod pursue;
mod reconcile;
mod reprice;
mod risk;
mod roll;
mod scan;
mod strategies;
mod strays;
mod summary;
mod trail;

use std::{ops::RangeInclusive, path::PathBuf, sync::Arc};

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

pub(crate) use self::trail::MOST_TRAIL_EVENTS;
pub use self::{
    adopt::{Adopted, Adoption, AdoptionRequest, NotAdopted},
    analyse::{Analysed, NamedStrikes},
    entry::{EntryRequest, StatedCandidate},
    events::calendar_in,
    exit::ExitRequest,
    marks::{last_pnl, latest_mark, needs_attention},
    morning::{MorningView, Watched},
    portfolio::Overview,
    roll::{RollChoice, RollChoices, RollRequest},
    scan::{Criteria, Scan, SearchRequest},
    strategies::{StrategyEdit, find_strategy},
    strays::CondorStrays,
    trail::decisions_among,
};
use crate::{
    clock::{Clock, OffsetClock},
    venue_call::in_time,
};

/// How long a proposal can be confirmed for.
pub const PROPOSAL_TTL: SignedDuration = SignedDuration::from_secs(60);

pub struct OptionsDesk {
    store: Store,
    account: AccountId,
    broker: Arc<dyn OptionsBroker>,
    clock: OffsetClock,
    proposal_ttl: SignedDuration,
    /// Held for the whole of a pass, so that this process does not race itself. Between processes, the account's lock
    /// decides.
    working: tokio::sync::Mutex<Working>,
    resting: execute::RestingOrders,
    events_file: Option<PathBuf>,
    dividends: events::Dividends,
    /// Set once the first pass over its positions has been made.
    caught_up: tokio::sync::OnceCell<()>,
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
        OptionsDesk {
            store,
            account: account.id.clone(),
            broker,
            clock,
            proposal_ttl,
            working: Default::default(),
            resting: Default::default(),
            events_file: None,
            dividends: Default::default(),
            caught_up: Default::default(),
        }
    }

    /// The same desk, with the earnings and ex-dividend dates of a file, which need not exist.
    pub fn with_events_from(self, events_file: Option<PathBuf>) -> OptionsDesk {
        OptionsDesk { events_file, ..self }
    }

    pub fn account(&self) -> &AccountId {
        &self.account
    }

    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    async fn chain(&self, ticker: &Symbol, expiries: RangeInclusive<Date>) -> Result<Arc<Chain>, Refusal> {
        if let Some(fault) = self.broker.fault_in_file(ticker) {
            return Err(RefusalCode::MarketClosed.because(fault, "Save the ticker's latest chain over its file."));
        }
        let chain = in_time(self.broker.chain(ticker, expiries, self.now())).await.map_err(|error| match error {
            VenueError::Refused(cause) => {
                RefusalCode::InvalidArgument.because(cause, "Check the ticker; if it is right, run `lastword doctor`.")
            }
            unknown => unknown.into(),
        })?;
        chain.require_quotes()?;
        Ok(chain)
    }

    /// A position that is free to be rolled, which takes all of its legs.
    async fn rollable_position(&self, id: &PositionId) -> Result<Position, Refusal> {
        let position = self.idle_position(id).await?;
        if position.status != PositionStatus::Open {
            let cause = format!("position {id} has lost a leg at the broker");
            return Err(RefusalCode::InvalidArgument.because(cause, "Close it with propose_exit."));
        }
        Ok(position)
    }

    /// A position that is free to be closed.
    async fn idle_position(&self, id: &PositionId) -> Result<Position, Refusal> {
        idle(self.store.begin().await?.position(&self.account, id).await?, id)
    }

    pub async fn position(&self, id: &PositionId) -> Result<Position, Refusal> {
        self.store.begin().await?.position(&self.account, id).await?.ok_or_else(|| no_position(id))
    }
}

/// The position that was found, unless it is closed or has an order working.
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
            "Wait for its order, which get_orders shows, or withdraw it with cancel and its order_id.",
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

/// The dates from these condors' first expiry to their last.
fn expiries_of<'a>(condors: impl IntoIterator<Item = &'a Condor>) -> RangeInclusive<Date> {
    let mut first = Date::MAX;
    let mut last = Date::MIN;
    for condor in condors {
        first = first.min(condor.first_expiry());
        last = last.max(condor.last_expiry());
    }
    first..=last
}

/// An id for a search or a strategy. They sort in the order that they were made.
fn new_id() -> String {
    Uuid::now_v7().to_string()
}
