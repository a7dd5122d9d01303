//! A signal: the unit that is evaluated and executed, whichever source it comes from.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use lastword_gate::{
    bracket::Bracket,
    costs::Costs,
    entry::EntryKind,
    ids::{AccountId, EvaluationId, MarketId, PoiId, SourceName},
    names::Side,
    plan::{FrozenTerms, PlanContext, StopAndTarget},
    units::{Distance, Percent, Price, Ratio, Tick},
};
use serde::{Deserialize, Serialize};

use crate::{
    Bar, Session, Timeframe,
    agent_trade::AgentTrade,
    levels::{Detector, Level},
    outside::OutsideSignal,
    setup::ConfirmedSetup,
};

/// The latest bars of each timeframe that a snapshot keeps.
const SNAPSHOT_BARS: usize = 100;

/// A trade idea, with all that was known when it came. Only a source in this crate makes one, and never from stored or
/// received data, so the gate can trust its terms.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Signal {
    pub context: FrozenContext,
    pub snapshot: Arc<Snapshot>,
    pub costs: Costs,
    /// When its entry runs out of candles, if the market stays open.
    pub entry_deadline: Timestamp,
    /// Set if it is for one account alone. It is then private to that account's owner.
    pub account: Option<AccountId>,
}

/// What a source other than the scanner decides. The market and the settings supply the rest of a [`Signal`].
pub(crate) struct Idea {
    pub id: EvaluationId,
    pub account: Option<AccountId>,
    pub source: SignalSource,
    pub side: Side,
    pub entry: Price,
    pub entry_kind: EntryKind,
    pub baseline: StopAndTarget,
    /// How the stop and the target were chosen.
    pub baseline_steps: Vec<String>,
}

impl Signal {
    pub fn id(&self) -> &EvaluationId {
        &self.context.evaluation_id
    }

    pub fn market(&self) -> MarketId {
        let terms = &self.context.terms;
        MarketId { venue: terms.venue, symbol: terms.symbol.clone() }
    }
}

impl FrozenTerms for Signal {
    fn terms(&self) -> &PlanContext {
        &self.context.terms
    }
}

/// What the agents and the gate see of a signal. They see nothing later.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FrozenContext {
    pub evaluation_id: EvaluationId,
    #[serde(flatten)]
    pub terms: PlanContext,
    pub timeframe: Timeframe,
    pub precision: u32,
    pub stop_buffer_percent: Percent,
    pub baseline_rr: Ratio,
    pub baseline_clears_floor: bool,
    pub baseline_steps: Vec<String>,
    /// The POI's own timeframe had no liquidity to aim at.
    pub baseline_target_is_fallback: bool,
    /// The nearest target that clears the floor with the baseline's stop.
    pub nearest_target_for_floor: Price,
    /// The widest stop that clears the floor with the baseline's target.
    pub widest_stop_for_floor: Price,
    #[serde(flatten)]
    pub source: SignalSource,
    pub market: MarketState,
}

/// Where a signal came from, with what only that source knows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum SignalSource {
    /// The built-in [`Scanner`](crate::setup::Scanner).
    Scanner(ConfirmedSetup),
    /// An agent, which named its levels. It comes before `Outside`, as which a stored one could also be read.
    Agent(AgentTrade),
    /// A trader's own alert, script or file.
    Outside(OutsideSignal),
}

impl FrozenContext {
    /// The built-in setup behind it, if that is its source.
    pub fn setup(&self) -> Option<&ConfirmedSetup> {
        match &self.source {
            SignalSource::Scanner(setup) => Some(setup),
            _ => None,
        }
    }

    /// The name of its source. `None` for a built-in setup.
    pub fn source_name(&self) -> Option<&SourceName> {
        match &self.source {
            SignalSource::Scanner(_) => None,
            SignalSource::Outside(outside) => Some(&outside.source),
            SignalSource::Agent(agent) => Some(&agent.source),
        }
    }

    /// What an agent asked for, if that is its source.
    pub fn agent_trade(&self) -> Option<&AgentTrade> {
        match &self.source {
            SignalSource::Agent(agent) => Some(agent),
            _ => None,
        }
    }

    /// The point of interest whose end also ends its entry, if it has one.
    pub fn poi(&self) -> Option<&PoiId> {
        self.setup().map(|setup| &setup.poi.id)
    }

    pub fn score(&self) -> Option<u8> {
        self.setup().map(|setup| setup.score.total)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct MarketState {
    /// On the base timeframe.
    pub atr: Distance,
    /// A timeframe with no remembered break of structure is absent.
    pub trends: BTreeMap<Timeframe, Side>,
    pub daily_bias: Option<Side>,
    pub open_sessions: Vec<Session>,
}

impl MarketState {
    pub(crate) fn of(detector: &Detector, at: Timestamp, tick: Tick) -> MarketState {
        let trends: BTreeMap<_, _> =
            detector.charts().filter_map(|chart| Some((chart.timeframe(), chart.trend()?))).collect();
        let is_open = |session: &Session| session.window(at).contains(&at);
        MarketState {
            atr: tick.covering(detector.base().atr()),
            daily_bias: trends.get(&Timeframe::D1).copied(),
            trends,
            open_sessions: Session::ALL.into_iter().filter(is_open).collect(),
        }
    }
}

/// What the read-only tools answer from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Snapshot {
    pub levels: Vec<Level>,
    /// Oldest first.
    pub bars: BTreeMap<Timeframe, Vec<Bar>>,
}

impl Snapshot {
    pub(crate) fn of(detector: &Detector) -> Snapshot {
        let bars = detector.charts().map(|chart| {
            let skipped = chart.bars().len().saturating_sub(SNAPSHOT_BARS);
            (chart.timeframe(), chart.bars().range(skipped..).copied().collect())
        });
        Snapshot { levels: detector.levels().copied().collect(), bars: bars.collect() }
    }
}

pub(crate) fn nearest_target_for(floor: Ratio, baseline: &Bracket, tick: Tick) -> Price {
    let Bracket { side, entry, .. } = *baseline;
    tick.next(entry.shifted(side.signed(baseline.risk().times(floor).get())), side.forward())
}

pub(crate) fn widest_stop_for(floor: Ratio, baseline: &Bracket, tick: Tick) -> Price {
    let Bracket { side, entry, .. } = *baseline;
    // With a floor of zero any stop will do.
    let risk = baseline.reward().get().checked_div(floor.get()).unwrap_or(entry.get());
    tick.next(entry.shifted(-side.signed(risk)), side.forward())
}
