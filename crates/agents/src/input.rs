//! What a run looks at: a new setup, or an open position.

use lastword_gate::{
    bracket::Bracket,
    units::{Distance, Percent, Tick},
};
use lastword_market::{
    Timeframe,
    setup::Review,
    signal::{Signal, Snapshot},
};
use serde_json::{Value, json};

/// What the tools measure levels against.
#[derive(Clone, Copy)]
pub struct Frame {
    /// Its `entry` divides the stop's side from the target's.
    pub bracket: Bracket,
    pub tick: Tick,
    pub stop_buffer: Percent,
    pub timeframe: Timeframe,
    /// How far ahead of the entry a level may be, if there is a limit.
    pub reach: Option<Distance>,
}

pub trait AgentInput: Sync {
    fn snapshot(&self) -> &Snapshot;

    fn frame(&self) -> Frame;

    fn context(&self) -> Value;
}

impl AgentInput for Signal {
    fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    fn frame(&self) -> Frame {
        let context = &self.context;
        Frame {
            bracket: context.terms.baseline_bracket(),
            tick: context.terms.tick_size,
            stop_buffer: context.stop_buffer_percent,
            timeframe: context.timeframe,
            reach: context.terms.max_target_distance,
        }
    }

    fn context(&self) -> Value {
        json!(self.context)
    }
}

impl AgentInput for Review {
    fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// A position is measured from the last price, since its stop may go past its entry.
    fn frame(&self) -> Frame {
        let context = &self.context;
        let situation = &self.context.situation;
        Frame {
            bracket: Bracket { entry: situation.last_price, ..situation.position },
            tick: situation.tick_size,
            stop_buffer: context.stop_buffer_percent,
            timeframe: context.timeframe,
            reach: None,
        }
    }

    fn context(&self) -> Value {
        json!(self.context)
    }
}
