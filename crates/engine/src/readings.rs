//! What workers leave in the database for `status`, the dashboard and each other.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use lastword_gate::{
    ids::{AccountId, EvaluationId, MarketId, NodeId, PlannerName},
    names::Side,
    options::{PerShare, Usd},
    plan::Cause,
    run::Role,
    units::Money,
};
use lastword_market::{
    Timeframe,
    setup::{EndReason, PoiCounts, PoiState, Scanner},
};
use lastword_perps::{BiasFlip, account::midnight_before, paper::Mark};
use lastword_store::Reading;
use lastword_venues::BadCandle;
use serde::{Deserialize, Serialize};

lastword_gate::named_by_serde!(WorkerState);

/// A candle is recorded once its setup has been decided, and a model may take two minutes over that.
pub(crate) const TIME_TO_RECORD_A_CANDLE: SignedDuration = SignedDuration::from_mins(4);
const GAPS_KEPT: usize = 5;
const GAP_IS_NEWS_FOR: SignedDuration = SignedDuration::from_hours(24);

macro_rules! readings {
    ($($name:ty => $kind:literal),+ $(,)?) => {$(
        impl Reading for $name {
            const KIND: &'static str = $kind;
        }
    )+};
}

readings!(Feed => "feed", LastPrice => "price", AccountCheck => "account", CondorMark => "condor", NodeReport => "node", Address => "address", LastModelRun => "model");

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Feed {
    pub market: MarketId,
    pub timeframe: Timeframe,
    /// False for a Bitcoin market that is watched only for its bias.
    pub is_traded: bool,
    /// Every candle up to here has been acted on.
    pub last_close: Option<Timestamp>,
    pub daily_bias: Option<Side>,
    /// POIs that price has not reached yet, and those that wait for a break.
    pub waiting: (usize, usize),
    pub total: PoiCounts,
    /// Of the UTC day of `last_close`.
    pub today: PoiCounts,
    /// From the last traded setup's candle to its first order.
    pub first_order_ms: Option<i64>,
    /// The latest candles that the venue gave and that could not be true, oldest first.
    #[serde(default)]
    pub gaps: Vec<BadCandle>,
}

impl Feed {
    pub fn new(market: MarketId, timeframe: Timeframe) -> Feed {
        let (total, today) = Default::default();
        Feed {
            market,
            timeframe,
            is_traded: true,
            last_close: None,
            daily_bias: None,
            waiting: (0, 0),
            total,
            today,
            first_order_ms: None,
            gaps: Vec::new(),
        }
    }

    /// Takes in what has happened since the last call.
    pub fn update(&mut self, scanner: &mut Scanner) {
        let counts = scanner.take_counts();
        let last_close = scanner.last_close().max(self.last_close);
        if self.last_close.map(midnight_before) != last_close.map(midnight_before) {
            self.today = PoiCounts::default();
        }
        self.total.add(&counts);
        self.today.add(&counts);
        self.last_close = last_close;
        self.daily_bias = scanner.daily_bias();
        self.waiting = scanner.waiting_pois();
    }

    /// How far its POIs have got. One that was already under way when counting began is counted at the stages that it
    /// had passed, so that no stage has more than the one before.
    pub fn funnel(&self) -> PoiCounts {
        use EndReason::*;
        let ended =
            |reasons: &[EndReason]| reasons.iter().filter_map(|reason| self.total.ended.get(reason)).sum::<u64>();
        let (unreached, unconfirmed) = self.waiting;
        let confirmed = self.total.reaching(PoiState::Confirmed);
        let activated = confirmed + ended(&[ClosedThrough, NoConfirmation, Superseded]) + unconfirmed as u64;
        let identified = activated + ended(&[NeverReached]) + unreached as u64;

        let mut counts = self.total.clone();
        for (state, at_least) in [(PoiState::Activated, activated), (PoiState::Identified, identified)] {
            counts.reached.insert(state, at_least.max(self.total.reaching(state)));
        }
        counts
    }

    /// Each start reads history again, and meets the same gaps.
    pub(crate) fn note_gaps(&mut self, bad: &[BadCandle]) {
        self.gaps.extend_from_slice(bad);
        self.gaps.sort_by_key(|gap| gap.open_time);
        self.gaps.dedup_by_key(|gap| gap.open_time);
        let too_many = self.gaps.len().saturating_sub(GAPS_KEPT);
        self.gaps.drain(..too_many);
    }

    /// A sentence for each gap of the last day.
    pub fn recent_gaps(&self, now: Timestamp) -> impl Iterator<Item = String> {
        let recent = self.gaps.iter().filter(move |gap| now.duration_since(gap.open_time) <= GAP_IS_NEWS_FOR);
        recent.map(|gap| format!("{} has a {gap}.", self.market))
    }

    /// A stock market is shut for most of the day, so its silence is no fault.
    pub fn is_stale(&self, now: Timestamp) -> bool {
        let allowed = self.timeframe.duration() + TIME_TO_RECORD_A_CANDLE;
        let is_overdue = self.last_close.is_none_or(|last| now.duration_since(last) > allowed);
        is_overdue && self.market.venue.capabilities().is_always_open
    }
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct LastPrice(pub Mark);

/// For the trials of every crypto market.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct LastBiasFlip(pub BiasFlip);

impl LastBiasFlip {
    pub const SUBJECT: &str = "bitcoin";
}

impl Reading for LastBiasFlip {
    const KIND: &'static str = "bias_flip";
}

/// What an account's venue last said.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AccountCheck {
    pub at: Timestamp,
    pub equity: Money,
    pub not_ours: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CondorMark {
    pub at: Timestamp,
    pub spot: Option<PerShare>,
    pub pnl: Option<Usd>,
    pub needs_attention: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeReport {
    pub node: NodeId,
    /// False for an `mcp` process, which looks after one account only.
    pub is_service: bool,
    pub markets: Vec<MarketId>,
    pub workers: Vec<WorkerHealth>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkerHealth {
    pub worker: String,
    pub market: Option<MarketId>,
    pub account: Option<AccountId>,
    pub state: WorkerState,
    pub restarts: u32,
    pub error: Option<String>,
}

impl WorkerHealth {
    pub fn subject(&self) -> Option<String> {
        self.market.as_ref().map(MarketId::to_string).or(self.account.as_ref().map(AccountId::to_string))
    }

    pub(crate) fn is_same_job(&self, other: &WorkerHealth) -> bool {
        self.worker == other.worker && self.market == other.market && self.account == other.account
    }

    /// Sums workers up by their name.
    pub fn by_kind(workers: &[WorkerHealth]) -> BTreeMap<&str, WorkersOfAKind> {
        let mut kinds = BTreeMap::new();
        for health in workers {
            let none_yet = WorkersOfAKind { worst_state: WorkerState::Ok, count: 0, restarts: 0 };
            let kind = kinds.entry(health.worker.as_str()).or_insert(none_yet);
            kind.worst_state = kind.worst_state.max(health.state);
            kind.count += 1;
            kind.restarts = kind.restarts.saturating_add(health.restarts);
        }
        kinds
    }
}

/// All the workers of one name.
pub struct WorkersOfAKind {
    pub worst_state: WorkerState,
    pub count: usize,
    pub restarts: u32,
}

/// From best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WorkerState {
    Ok,
    Starting,
    /// Its last pass failed, and it is trying again.
    Failing,
    /// It crashed, and is waiting to start afresh.
    Restarting,
    /// One pass has taken far longer than it should.
    Stuck,
    /// Its work is wanted, and no live process is doing it.
    Missing,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastModelRun {
    pub role: Role,
    /// Set for one of the `[[planners]]`.
    #[serde(default)]
    pub rival: Option<PlannerName>,
    pub agent: String,
    pub evaluation_id: EvaluationId,
    /// Set if it gave no answer that could be read. One that the gate refused is no fault of the service's.
    pub failure: Option<Cause>,
    /// What went wrong, in the provider's own words where it gave any.
    pub detail: Option<String>,
}

impl LastModelRun {
    /// A sentence for `status`, if the run failed.
    pub fn fault(&self) -> Option<String> {
        let cause = self.failure?;
        let role = title(self.role, self.rival.as_ref());
        let detail = self.detail.as_ref().map(|detail| format!(" ({detail})")).unwrap_or_default();
        Some(format!("The {role}'s last run failed: {cause}{detail}, on setup {}.", self.evaluation_id))
    }
}

/// What to call whoever played a role, after "the".
pub fn title(role: Role, rival: Option<&PlannerName>) -> String {
    rival.map_or_else(|| role.title().to_owned(), |name| format!("shadow planner {name}"))
}

/// Where the dashboard can be reached, for links in messages.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address(pub String);
