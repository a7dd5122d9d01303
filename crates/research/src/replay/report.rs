//! What a replay found, folded from its audit events. It holds no wall-clock time, so `rules` gives the same bytes.

use std::collections::BTreeMap;

use jiff::Timestamp;
use lastword_agents::Agent;
use lastword_gate::{
    costs::Costs,
    ids::{EvaluationId, Symbol},
    manage::Action,
    names::{Mode, Side},
    order::{CancelReason, Trade},
    plan::{Cause, Resolution, Status},
    risk::Denial,
    run::EntryDecision,
    units::{Money, Price},
};
use lastword_market::{
    Market,
    setup::{EndReason, PoiCounts, PoiState},
    signal::FrozenContext,
};
use lastword_perps::{Baseline, Event, Happened};
use lastword_store::DataKind;
use serde::Serialize;

use super::{AccountResults, MarketHistory, Replay, Results};

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct ReplayReport {
    pub data: DataKind,
    pub mode: Mode,
    pub entry_agent: String,
    pub planner: String,
    pub sentinel: String,
    pub markets: Vec<MarketSpan>,
    /// What a reader must know before believing the figures.
    pub notes: Vec<String>,
    pub summary: Summary,
    pub evaluations: Vec<Evaluated>,
    pub trades: Vec<Trade>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct MarketSpan {
    #[serde(flatten)]
    pub market: Market,
    pub candles: usize,
    pub from: Option<Timestamp>,
    pub to: Option<Timestamp>,
    pub costs: Costs,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Summary {
    pub funnel: Funnel,
    /// Over all accounts together.
    #[serde(flatten)]
    pub results: Results,
    pub accounts: Vec<AccountResults>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Funnel {
    pub candles: usize,
    pub pois: u64,
    pub activated: u64,
    pub confirmed: u64,
    pub setups: u64,
    /// Why each POI that has ended was not traded.
    pub skipped: BTreeMap<EndReason, u64>,
    pub plans: BTreeMap<Status, u64>,
    pub entry_failures: BTreeMap<Cause, u64>,
    pub planner_failures: BTreeMap<Cause, u64>,
    /// From here on, each account counts separately. One refusal can have several denials.
    pub refusals: u64,
    pub denials: BTreeMap<Denial, u64>,
    pub orders: u64,
    pub cancelled: BTreeMap<CancelReason, u64>,
    pub filled: u64,
    pub closed: u64,
    /// Once for each run, whatever the number of accounts.
    pub targets_fired: u64,
    pub bias_flips: u64,
    /// The Sentinel's answers that passed the gate. The rest are its failures, after each of which nothing changed.
    pub reassessments: BTreeMap<Action, u64>,
    pub sentinel_failures: BTreeMap<Cause, u64>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Evaluated {
    pub id: EvaluationId,
    pub at: Timestamp,
    pub symbol: Symbol,
    pub side: Side,
    pub entry: Price,
    pub score: Option<u8>,
    pub baseline: Baseline,
    pub entry_decision: EntryDecision,
    /// The gate's ruling on the levels. They were traded only if `skipped` is null.
    pub plan: Resolution,
    pub skipped: Option<EndReason>,
}

/// A replay finishes one setup before it starts the next, so its early events need no matching by id.
#[derive(Default)]
pub(super) struct Tally {
    pub candles: usize,
    pub agent_runs: usize,
    pub stopped_at: Option<Timestamp>,
    funnel: Funnel,
    context: Option<Box<FrozenContext>>,
    entry_decision: Option<EntryDecision>,
    evaluations: Vec<Evaluated>,
    trades: Vec<Trade>,
}

impl Tally {
    pub fn add(&mut self, events: Vec<Event>) {
        for event in events {
            match (event.what, self.evaluations.last_mut()) {
                (Happened::SetupConfirmed(context), _) => self.context = Some(context),
                (Happened::EntryDecided(entry), _) => {
                    self.agent_runs += usize::from(entry.trace.is_some());
                    self.entry_decision = Some(entry.decision);
                    entry.failure.into_iter().for_each(|cause| count(&mut self.funnel.entry_failures, cause, 1));
                }
                (Happened::PlanResolved { resolution, .. }, _) => {
                    let known = self.context.take().zip(self.entry_decision.take());
                    self.evaluations.extend(known.map(|(context, decision)| evaluated(*context, decision, resolution)));
                }
                (Happened::ShadowFinished(resolution), Some(latest)) => latest.plan = resolution,
                (Happened::PoiEnded { reason, .. }, Some(latest)) => latest.skipped = reason,
                (Happened::RiskApproved(_), _) => self.funnel.orders += 1,
                (Happened::RiskDenied(denials), _) => {
                    self.funnel.refusals += 1;
                    denials.iter().for_each(|denial| count(&mut self.funnel.denials, denial.code, 1));
                }
                (Happened::OrderCancelled { reason, .. }, _) => count(&mut self.funnel.cancelled, reason, 1),
                (Happened::Filled(_), _) => self.funnel.filled += 1,
                (Happened::TargetFired(touch), _) if touch.landmark.price().is_some() => self.funnel.targets_fired += 1,
                (Happened::TargetFired(_), _) => self.funnel.bias_flips += 1,
                (Happened::Reassessed(run), _) => {
                    self.agent_runs += usize::from(!run.trace.turns.is_empty());
                    match run.failure {
                        Some(failure) => count(&mut self.funnel.sentinel_failures, failure.cause, 1),
                        None => count(&mut self.funnel.reassessments, run.advice.action(), 1),
                    }
                }
                (Happened::Closed(trade), _) => self.trades.push(*trade),
                _ => {}
            }
        }
    }

    pub fn into_report(self, replay: &Replay, data: DataKind, pois: &PoiCounts, equities: &[Money]) -> ReplayReport {
        let notes = self.notes(replay, data);
        let Tally { candles, mut funnel, evaluations, trades, .. } = self;
        (funnel.candles, funnel.setups, funnel.closed) = (candles, evaluations.len() as u64, trades.len() as u64);
        [funnel.pois, funnel.activated, funnel.confirmed] =
            [PoiState::Identified, PoiState::Activated, PoiState::Confirmed].map(|state| pois.reaching(state));
        funnel.skipped = pois.ended.clone();
        for Evaluated { plan, skipped, .. } in &evaluations {
            count(&mut funnel.plans, plan.status, 1);
            let planners_fault = plan.cause.filter(|_| *skipped != Some(EndReason::BaselineUnsound));
            planners_fault.into_iter().for_each(|cause| count(&mut funnel.planner_failures, cause, 1));
        }
        let named = |agent: &Agent| {
            if replay.agents.stored.is_some() { "stored answers".into() } else { agent.spec().to_string() }
        };
        let accounts = &replay.settings.replay_accounts;
        let summary = Summary {
            funnel,
            results: Results::of(trades.iter(), accounts.iter().map(|account| account.equity).sum()),
            accounts: accounts
                .iter()
                .zip(equities)
                .map(|(account, equity)| AccountResults::of(account, *equity, &trades))
                .collect(),
        };
        ReplayReport {
            data,
            mode: replay.settings.mode,
            entry_agent: named(&replay.agents.entry),
            planner: named(&replay.agents.planner),
            sentinel: replay.agents.sentinel.spec().to_string(),
            markets: replay.histories.iter().map(market_span).collect(),
            notes,
            summary,
            evaluations,
            trades,
        }
    }

    fn notes(&self, replay: &Replay, data: DataKind) -> Vec<String> {
        let mode = replay.settings.mode;
        let is_overruled = replay.histories.iter().any(|history| mode.on(history.market.venue) != mode);
        let is_idle = mode == Mode::Deterministic && replay.agents.planner.uses_model();
        let lacks_bitcoin = !replay.has_bitcoin()
            && replay.histories.iter().any(|history| history.market.venue.capabilities().follows_bitcoin);
        let stopped = self.stopped_at.map(|at| {
            format!(
                "Stopped at {at}, after {} setups went to a model. Raise --max-model-runs to go on.",
                self.agent_runs
            )
        });
        let notes = [
            (
                data == DataKind::Simulated,
                "SIMULATED: these prices are a seeded random walk, and say nothing about any market.",
            ),
            (
                replay.uses_model(),
                "The model may have seen this history in training, so these results are not evidence of skill.",
            ),
            (
                replay.agents.stored.is_some(),
                "No model was asked. A stored answer was written for the settings of its day, \
                 and a setup with none counts as missed.",
            ),
            (is_overruled, "The planner never runs for stocks, so the mode was deterministic."),
            (is_idle, "The planner was not started, because the mode is deterministic."),
            (lacks_bitcoin, "There was no BTC market, so no position was reassessed for a bias_flip."),
        ];
        notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.to_owned()).chain(stopped).collect()
    }
}

fn count<K: Ord>(counts: &mut BTreeMap<K, u64>, key: K, more: u64) {
    *counts.entry(key).or_default() += more;
}

fn evaluated(context: FrozenContext, entry_decision: EntryDecision, plan: Resolution) -> Evaluated {
    let score = context.score();
    let FrozenContext { evaluation_id: id, terms, baseline_rr: rr, .. } = context;
    let (at, side, entry, baseline) = (terms.as_of, terms.side, terms.entry, Baseline { levels: terms.baseline, rr });
    Evaluated { id, at, symbol: terms.symbol, side, entry, score, baseline, entry_decision, plan, skipped: None }
}

fn market_span(MarketHistory { market, candles, .. }: &MarketHistory) -> MarketSpan {
    MarketSpan {
        market: market.clone(),
        candles: candles.len(),
        from: candles.first().map(|candle| candle.open_time),
        to: candles.last().map(|candle| candle.close_time(market.timeframe)),
        costs: market.costs,
    }
}
