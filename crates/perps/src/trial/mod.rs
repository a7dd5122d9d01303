//! A trial: one planner's plan for one signal, and the signal's baseline, side by side on paper.

mod behaviour;
mod contest;
mod management;
mod outcome;

use jiff::Timestamp;
use lastword_gate::{
    ids::{AccountId, EvaluationId, MarketId, SourceName},
    names::Mode,
    plan::resolve,
    run::{EntryDecision, EntryRun},
};
use lastword_market::{
    Timeframe,
    setup::{Factor, Scanner},
    signal::Signal,
};
use serde::{Deserialize, Serialize};

use self::contest::Contest;
pub use self::{
    behaviour::Behaviour,
    management::SentinelRecord,
    outcome::{Gross, Outcome, Pair, Way},
};
use crate::Planned;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trial {
    pub key: TrialKey,
    pub behaviour: Behaviour,
    /// Set if the Entry Agent took the signal.
    contest: Option<Contest>,
    /// Set if it did not: the baseline alone, to show what was passed up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rejected: Option<Contest>,
    /// The parts of a built-in setup's score that earned points.
    #[serde(default)]
    factors: Vec<Factor>,
}

/// What trials are found by. There is one for each evaluation and planner.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TrialKey {
    pub evaluation_id: EvaluationId,
    pub at: Timestamp,
    pub market: MarketId,
    pub timeframe: Timeframe,
    /// An [`AgentId`](lastword_gate::run::AgentId), as it is written.
    pub planner: String,
    /// `None` for a built-in setup.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<SourceName>,
    /// Set if it is private to this account's owner.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account: Option<AccountId>,
}

impl Trial {
    /// It is the same in shadow and in active mode, and no account's limits play a part.
    pub fn new(signal: &Signal, entry: &EntryRun, planned: &Planned) -> Trial {
        let context = &signal.context;
        let resolution = resolve(&context.terms, Mode::Active, Some(&planned.verdict));
        let was_taken = entry.decision == EntryDecision::Take;
        let score_items = context.setup().into_iter().flat_map(|setup| &setup.score.items);
        Trial {
            key: TrialKey {
                evaluation_id: signal.id().clone(),
                at: context.terms.as_of,
                market: signal.market(),
                timeframe: context.timeframe,
                planner: planned.run.trace.agent_id().to_string(),
                source: context.source_name().cloned(),
                account: signal.account.clone(),
            },
            behaviour: Behaviour::of(context, entry, &planned.run, &resolution),
            contest: if was_taken { Contest::with_plan(signal, &resolution) } else { None },
            rejected: if was_taken { None } else { Contest::of_baseline(signal) },
            factors: score_items.filter(|item| item.points > 0).map(|item| item.factor).collect(),
        }
    }

    /// Whether later candles can still change it.
    pub fn is_open(&self) -> bool {
        self.contest.iter().chain(&self.rejected).any(Contest::is_open)
    }

    /// The close of the last candle that it has seen.
    pub fn followed_until(&self) -> Option<Timestamp> {
        self.contest.as_ref().or(self.rejected.as_ref()).map(|contest| contest.followed_until)
    }

    /// Plays it each of its market's candles that it has not seen.
    pub fn follow(&mut self, scanner: &Scanner) {
        for contest in self.contest.iter_mut().chain(&mut self.rejected) {
            for bar in scanner.bars_after(contest.followed_until) {
                contest.play(bar, self.key.at, scanner);
            }
        }
    }

    /// Ends it at its last price, since no more candles will come.
    pub fn end_unwatched(&mut self) {
        for contest in self.contest.iter_mut().chain(&mut self.rejected) {
            contest.is_unwatched = contest.is_open();
        }
    }
}
