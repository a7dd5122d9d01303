//! One signal, the agents' answers and the gate. Nothing here knows about accounts.

use jiff::{SignedDuration, Timestamp};
use lastword_gate::{
    ids::{AccountId, EvaluationId, MarketId, SourceName, Symbol},
    manage::TargetStatus,
    names::{Mode, Side, Venue},
    plan::{Cause, PlanVerdict, Ruling, Status, StopAndTarget, baseline_errors, resolve, rule},
    run::{EntryDecision, EntryRun, PlannerRun},
    units::{Price, Ratio},
};
use lastword_market::{
    Timeframe,
    setup::{EndReason, PoiState},
    signal::{FrozenContext, Signal},
};
use serde::{Deserialize, Serialize};

use crate::{Event, Happened, Target, account::Offer, trial::Trial};

/// The decision on a signal. It is stored whole or not at all, and before any account is offered it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Evaluation {
    pub row: EvaluationRow,
    /// What to offer the accounts, or why there is nothing.
    pub offer: Result<Offer, EndReason>,
    /// In active mode only. A shadow run is recorded when it finishes.
    pub planner: Option<PlannerRecord>,
    pub targets: Vec<Target>,
    pub events: Vec<Event>,
}

/// What a list of signals shows. The rest is in the timeline.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct EvaluationRow {
    pub id: EvaluationId,
    pub at: Timestamp,
    pub venue: Venue,
    pub symbol: Symbol,
    pub timeframe: Timeframe,
    pub side: Side,
    pub entry: Price,
    /// Only the scanner scores its signals.
    pub score: Option<u8>,
    /// `None` for a built-in setup.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<SourceName>,
    /// Set if it is private to this account's owner.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account: Option<AccountId>,
    pub baseline_rr: Ratio,
    /// Of the levels that the gate let through.
    pub rr: Option<Ratio>,
    pub entry_decision: EntryDecision,
    pub plan_status: Status,
    /// Why it was not traded.
    pub skipped: Option<EndReason>,
}

/// A signal's own stop and target, before any planner.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Baseline {
    #[serde(flatten)]
    pub levels: StopAndTarget,
    pub rr: Ratio,
}

/// A planner's run, and what the validator made of its answer.
#[derive(Debug, Clone)]
pub struct Planned {
    pub verdict: PlanVerdict,
    pub run: PlannerRun,
}

/// What is kept for each evaluation and planner.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PlannerRecord {
    pub run: PlannerRun,
    pub trial: Trial,
}

/// Why a signal is put to no agent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unasked {
    ServiceWasDown,
    CandleCameLate,
    BaselineUnsound,
    NoStoredAnswer,
}

/// How a signal ended, once every account has answered.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Conclusion {
    pub skipped: Option<EndReason>,
    pub event: Event,
}

impl Unasked {
    /// `opened_at` is when the desk began to watch: what came before that is recorded, and never entered.
    pub fn of(signal: &Signal, opened_at: Timestamp, now: Timestamp) -> Option<Unasked> {
        let terms = &signal.context.terms;
        if terms.as_of <= opened_at {
            Some(Unasked::ServiceWasDown)
        } else if now.duration_since(terms.as_of) > SignedDuration::from_secs(terms.max_age_seconds.into()) {
            Some(Unasked::CandleCameLate)
        } else if !baseline_errors(terms).is_empty() {
            Some(Unasked::BaselineUnsound)
        } else {
            None
        }
    }

    fn because(self) -> &'static str {
        match self {
            Unasked::ServiceWasDown => "it confirmed while the service was down",
            Unasked::CandleCameLate => "its candle came too late",
            Unasked::BaselineUnsound => "the baseline itself cannot be traded",
            Unasked::NoStoredAnswer => "no answer to it is stored",
        }
    }
}

/// What an evaluation is put together from.
struct Findings<'a> {
    mode: Mode,
    entry: &'a EntryRun,
    /// Set if it is not traded whatever its plan.
    refused: Option<EndReason>,
    ruling: Ruling,
    planner: Option<PlannerRecord>,
}

impl Evaluation {
    /// Of a signal that the agents have answered on. `planned` counts only in active mode.
    pub fn of(signal: &Signal, mode: Mode, entry: &EntryRun, planned: Option<&Planned>, now: Timestamp) -> Evaluation {
        let mode = mode.on(signal.context.terms.venue);
        let planned = planned.filter(|_| mode == Mode::Active);
        let ruling = rule(signal, mode, planned.map(|planned| &planned.verdict));
        let mut planner = planned.map(|planned| PlannerRecord::new(signal, entry, planned));
        if let Some(record) = &mut planner {
            record.trial.mark_as_applied();
        }
        Findings { mode, entry, refused: refusal_by(entry), ruling, planner }.into_evaluation(signal, now)
    }

    /// In place of one whose planner run could not be stored: a plan that cannot be audited is not applied.
    pub fn without_its_run(signal: &Signal, entry: &EntryRun, now: Timestamp) -> Evaluation {
        let mode = Mode::Active;
        let ruling = rule(signal, mode, Some(&Err(Cause::PersistenceFailed.into())));
        Findings { mode, entry, refused: refusal_by(entry), ruling, planner: None }.into_evaluation(signal, now)
    }

    /// Of a signal that is put to no agent.
    pub fn unasked(signal: &Signal, mode: Mode, why: Unasked, now: Timestamp) -> Evaluation {
        let (reason, mode) = match why {
            Unasked::BaselineUnsound => (EndReason::BaselineUnsound, mode.on(signal.context.terms.venue)),
            _ => (EndReason::Missed, Mode::Deterministic),
        };
        let entry = &EntryRun {
            decision: EntryDecision::Reject,
            reasons: vec![format!("No agent was asked, because {}.", why.because())],
            failure: None,
            trace: None,
            attempts: Vec::new(),
            evidence: Vec::new(),
        };
        let ruling = rule(signal, mode, None);
        Findings { mode, entry, refused: Some(reason), ruling, planner: None }.into_evaluation(signal, now)
    }
}

impl Findings<'_> {
    fn into_evaluation(self, signal: &Signal, now: Timestamp) -> Evaluation {
        let Ruling { plan, resolution } = self.ruling;
        let offer = match (self.refused, plan) {
            (Some(reason), _) => Err(reason),
            (None, None) => Err(EndReason::PlanRejected),
            (None, Some(plan)) => Ok(Offer::new(signal, plan)),
        };
        let context = &signal.context;
        let row = EvaluationRow {
            id: signal.id().clone(),
            at: context.terms.as_of,
            venue: context.terms.venue,
            symbol: context.terms.symbol.clone(),
            timeframe: context.timeframe,
            side: context.terms.side,
            entry: context.terms.entry,
            score: context.score(),
            source: context.source_name().cloned(),
            account: signal.account.clone(),
            baseline_rr: context.baseline_rr,
            rr: resolution.rr,
            entry_decision: self.entry.decision,
            plan_status: resolution.status,
            skipped: offer.as_ref().err().copied(),
        };
        let status = if offer.is_ok() { TargetStatus::Active } else { TargetStatus::Inactive };
        let targets = Target::of_plan(&row, &resolution.triggers, status, now);

        let mut happened = vec![
            Happened::SetupConfirmed(context.clone().into()),
            Happened::EntryDecided(self.entry.clone().into()),
            Happened::PlanResolved { mode: self.mode, resolution },
        ];
        if row.skipped.is_some() {
            happened.push(ended(row.skipped));
        }
        let events = happened.into_iter().map(|what| Event::of_signal(&row.id, what, now)).collect();
        Evaluation { row, offer, planner: self.planner, targets, events }
    }
}

impl PlannerRecord {
    pub fn new(signal: &Signal, entry: &EntryRun, planned: &Planned) -> PlannerRecord {
        PlannerRecord { run: planned.run.clone(), trial: Trial::new(signal, entry, planned) }
    }
}

impl Conclusion {
    pub fn of(evaluation: &EvaluationId, was_taken: bool, now: Timestamp) -> Conclusion {
        let skipped = (!was_taken).then_some(EndReason::NoAccountTookIt);
        Conclusion { skipped, event: Event::of_signal(evaluation, ended(skipped), now) }
    }
}

impl EvaluationRow {
    pub fn market(&self) -> MarketId {
        MarketId { venue: self.venue, symbol: self.symbol.clone() }
    }
}

impl Baseline {
    pub fn of(context: &FrozenContext) -> Baseline {
        Baseline { levels: context.terms.baseline, rr: context.baseline_rr }
    }
}

/// The audit record of a shadow run: the baseline was applied, and this is what the gate made of the planner's answer.
pub fn shadow_finished(signal: &Signal, verdict: &PlanVerdict, now: Timestamp) -> Event {
    let resolution = resolve(&signal.context.terms, Mode::Shadow, Some(verdict));
    Event::of_signal(signal.id(), Happened::ShadowFinished(resolution), now)
}

fn refusal_by(entry: &EntryRun) -> Option<EndReason> {
    match entry.decision {
        EntryDecision::Take => None,
        EntryDecision::Reject if entry.failure.is_some() => Some(EndReason::EntryFailed),
        EntryDecision::Reject => Some(EndReason::EntryRejected),
    }
}

fn ended(skipped: Option<EndReason>) -> Happened {
    Happened::PoiEnded { state: skipped.map_or(PoiState::Executed, EndReason::state), reason: skipped }
}
