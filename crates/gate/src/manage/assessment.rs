//! The contract that the Global Sentinel answers in, and its rules.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    bracket::Bracket,
    freshness::staleness,
    ids::EvidenceId,
    number::Within,
    plan::{Cause, Citation, ErrorCode::*, Errors, Evidence, Failure, Finding, unless},
    units::{Distance, Price, Tick},
    wrapper::parse_strictly,
};

crate::named_by_serde!(Action);

/// Frozen before the Sentinel starts.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Situation {
    pub as_of: Timestamp,
    /// With the loosest stop that any of the run's positions has now.
    #[serde(flatten)]
    pub position: Bracket,
    pub last_price: Price,
    pub tick_size: Tick,
    /// From the last price.
    pub min_stop_distance: Distance,
    pub max_age_seconds: u32,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Assessment {
    pub action: Action,
    pub stop_loss: Option<CitedStop>,
    pub reduce_percent: Option<Within<1, 99>>,
    pub reason: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Action {
    Hold,
    Defend,
    Reduce,
    Exit,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CitedStop {
    pub price: Price,
    pub level_id: EvidenceId,
    pub source_type: String,
    pub timeframe: String,
    pub source_tool: String,
}

/// An assessment that passed. It names no account and no quantity, so it cannot be sent anywhere as it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "UPPERCASE")]
pub enum Advice {
    Hold,
    Defend { stop_loss: Price },
    Reduce { percent: Within<1, 99> },
    Exit,
}

impl Advice {
    pub fn action(self) -> Action {
        match self {
            Advice::Hold => Action::Hold,
            Advice::Defend { .. } => Action::Defend,
            Advice::Reduce { .. } => Action::Reduce,
            Advice::Exit => Action::Exit,
        }
    }
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Advice::Defend { stop_loss } => write!(f, "DEFEND at {stop_loss}"),
            Advice::Reduce { percent } => write!(f, "REDUCE by {percent}%"),
            other => other.action().fmt(f),
        }
    }
}

/// Judges the Sentinel's raw answer, and gives its advice and its reason.
pub fn review(
    situation: &Situation,
    evidence: &[Evidence],
    text: &str,
    now: Timestamp,
) -> Result<(Advice, String), Failure> {
    let Assessment { action, stop_loss, reduce_percent, reason } = parse_strictly(text).map_err(Failure::malformed)?;
    let (advice, mut errors) = match (action, stop_loss, reduce_percent) {
        (Action::Hold, None, None) => (Advice::Hold, Vec::new()),
        (Action::Exit, None, None) => (Advice::Exit, Vec::new()),
        (Action::Reduce, None, Some(percent)) => (Advice::Reduce { percent }, Vec::new()),
        (Action::Defend, Some(stop), None) => {
            (Advice::Defend { stop_loss: situation.round(stop.price) }, stop_errors(situation, evidence, &stop))
        }
        _ => {
            let rule = "stop_loss goes with DEFEND and reduce_percent with REDUCE; otherwise each is null";
            (Advice::Hold, vec![Finding::new(DecisionMismatch, rule)])
        }
    };
    let stale = staleness(situation.as_of, now, situation.max_age_seconds);
    errors.extend(stale.map(|fault| Finding::new(Stale, format!("the context is {fault}"))));
    if errors.is_empty() { Ok((advice, reason)) } else { Err(Failure { cause: Cause::ValidationFailed, errors }) }
}

impl Situation {
    fn round(&self, price: Price) -> Price {
        self.tick_size.nearest(price, self.position.side.backward())
    }
}

fn stop_errors(situation: &Situation, evidence: &[Evidence], cited: &CitedStop) -> Errors {
    let Situation { position, last_price, tick_size, min_stop_distance, .. } = situation;
    let CitedStop { price, level_id: id, source_type: level_type, timeframe, source_tool: tool } = cited;
    let citation = Citation { name: "stop_loss", id, tool, level_type, timeframe, price: *price, source_level: None };
    let stop = situation.round(*price);
    [
        citation.errors(evidence, |price| situation.round(price)),
        unless(position.tightened(stop, *tick_size, *last_price).is_some(), WrongDirection, || {
            format!("{stop} is not between the stop {} and the last price {last_price}", position.stop_loss)
        }),
        unless(last_price.distance_to(stop) >= *min_stop_distance, StopTooTight, || {
            format!("{stop} is nearer to the last price than the minimum of {min_stop_distance}")
        }),
    ]
    .concat()
}
