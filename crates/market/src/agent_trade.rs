//! A trade that an agent names by levels. Code turns those into prices, so the agent never gives one.

use jiff::Timestamp;
use lastword_gate::{
    entry::EntryKind,
    ids::{AccountId, EvaluationId, EvidenceId, MarketId, SourceName},
    names::{Side, Venue},
    plan::{ErrorCode, Finding, StopAndTarget},
    units::Price,
    wrapper::clipped,
};
use serde::{Deserialize, Serialize};

use crate::{
    FundingRates, Market,
    setup::{NamedLevel, Outlook, Surroundings, beyond},
    signal::{Idea, Signal, SignalSource, Snapshot},
};

/// All that an agent says of a trade.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NamedTrade {
    pub side: Side,
    /// `None` enters at market.
    pub entry_level_id: Option<EvidenceId>,
    pub stop_level_id: EvidenceId,
    pub target_level_id: EvidenceId,
    /// The agent's own words. Nothing is decided by them.
    pub reason: String,
}

/// The source of an agent's signal.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentTrade {
    pub source: SourceName,
    #[serde(rename = "agent_trade")]
    pub trade: NamedTrade,
}

/// For whom and when an agent asked, and what that account's own venue then quoted.
pub struct Asked {
    pub id: EvaluationId,
    pub account: AccountId,
    pub at: Timestamp,
    pub last_price: Price,
}

type Fault = Finding<ErrorCode>;

impl Outlook {
    /// The signal that an agent's levels make. The gate has yet to judge its prices.
    pub fn signal_of(&self, trade: NamedTrade, asked: Asked) -> Result<Signal, Fault> {
        let side = trade.side;
        let entry_level = trade.entry_level_id.as_ref().map(|id| self.live_level("entry_level_id", id)).transpose()?;
        let stop_level = self.live_level("stop_level_id", &trade.stop_level_id)?;
        let target_level = self.live_level("target_level_id", &trade.target_level_id)?;

        let entry = self.tick.nearest(entry_level.map_or(asked.last_price, |level| level.price), side.forward());
        if entry_level.is_some() {
            require_waiting_entry(side, entry, asked.last_price)?;
        }
        self.require_behind_entry(side, stop_level, entry)?;

        let mut baseline_steps = vec![
            entry_level.map_or("entry: at market".into(), |level| format!("entry: a limit at {level}")),
            format!("stop: {}% beyond {stop_level}", self.rules.stop_buffer_percent),
            format!("target: {target_level}"),
        ];
        if self.market.venue == Venue::Paper {
            baseline_steps.push(format!("prices: not live, but a candle file's as of {}", self.closed_at));
        }
        let idea = Idea {
            id: asked.id,
            account: Some(asked.account),
            side,
            entry,
            entry_kind: if entry_level.is_some() { EntryKind::Limit } else { EntryKind::Market { limit: None } },
            baseline: StopAndTarget { stop_loss: self.stop_beyond(stop_level, side), take_profit: target_level.price },
            baseline_steps,
            source: SignalSource::Agent(AgentTrade { source: SourceName::of_agents(), trade }),
        };
        Ok(idea.freeze(self.surroundings(), asked.last_price, asked.at))
    }

    /// The level with this id. `parameter` is where the agent gave it.
    pub fn live_level(&self, parameter: &str, id: &EvidenceId) -> Result<&NamedLevel, Fault> {
        self.levels.iter().find(|level| level.id == *id).ok_or_else(|| {
            let id = clipped(id.as_str(), 60);
            let message = format!("{parameter} `{id}` is not a live level of {}", self.market.symbol);
            Finding::new(ErrorCode::UnknownLevel, message)
        })
    }

    /// A stop for `side` behind the level: with the buffer, and on the tick.
    pub fn stop_beyond(&self, level: &NamedLevel, side: Side) -> Price {
        self.tick.nearest(beyond(level.price, side, self.rules.stop_buffer_percent), side.backward())
    }

    fn surroundings(&self) -> Surroundings {
        let MarketId { venue, symbol } = self.market.clone();
        let Outlook { timeframe, tick, costs, .. } = *self;
        Surroundings {
            market: Market { venue, symbol, timeframe, tick, costs, funding: FundingRates::default() },
            state: self.state.clone(),
            // No planner and no Entry Agent will look into it.
            snapshot: Snapshot { levels: Vec::new(), bars: Default::default() }.into(),
            rules: self.rules,
        }
    }

    /// The buffer alone must not make a stop of a level that the entry stands on, or has yet to reach.
    fn require_behind_entry(&self, side: Side, stop_level: &NamedLevel, entry: Price) -> Result<(), Fault> {
        if side.is_behind(self.tick.nearest(stop_level.price, side.forward()), entry) {
            return Ok(());
        }
        let behind = side.pick("below", "above");
        let message = format!("a {side} needs its stop's level {behind} the entry {entry}, and it is {stop_level}");
        Err(Finding::new(ErrorCode::WrongDirection, message))
    }
}

/// A limit on the far side of the price would fill at once, and not at its level.
fn require_waiting_entry(side: Side, entry: Price, last_price: Price) -> Result<(), Fault> {
    if side.is_behind(entry, last_price) {
        return Ok(());
    }
    let behind = side.pick("below", "above");
    let message = format!(
        "a {side} waits at a level {behind} the last price {last_price}, and the entry's is at {entry}; with no \
         entry_level_id it enters at market"
    );
    Err(Finding::new(ErrorCode::WrongDirection, message))
}
