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
    run::{EntryDecision, Role},
    units::{Money, Price, Tick},
};
use lastword_market::{
    Market, Timeframe,
    setup::{EndReason, PoiCounts, PoiState},
};
use lastword_perps::Baseline;
use lastword_store::DataKind;
use serde::Serialize;

use super::{
    AccountResults, FundingCover, MarketHistory, Replay, ReportRow, Results, SignalCounts,
    signals::SignalQueue,
    tally::{Tally, count},
};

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
    /// The setups and signals that reached the gate.
    #[serde(skip)]
    pub evaluations: Vec<Evaluated>,
    /// Those, and the signals that did not.
    #[serde(rename = "evaluations")]
    pub rows: Vec<ReportRow>,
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
    /// How many earlier candles built the levels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warm_up_candles: Option<usize>,
    /// The length of the candles that orders filled on, if they are shorter than the market's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fills_on: Option<Timeframe>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub funding: Option<FundingCover>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Summary {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signals: Option<SignalCounts>,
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
    /// Why each POI or signal that has ended was not traded.
    pub skipped: BTreeMap<EndReason, u64>,
    pub plans: BTreeMap<Status, u64>,
    pub entry_failures: BTreeMap<Cause, u64>,
    pub planner_failures: BTreeMap<Cause, u64>,
    /// From here on, each account counts separately. One refusal can have several denials.
    pub refusals: u64,
    pub denials: BTreeMap<Denial, u64>,
    /// Proposals that never got their yes. A replay makes none.
    #[serde(skip)]
    pub unapproved: u64,
    pub orders: u64,
    pub rejected: u64,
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

/// How things stood when the replay ended.
pub(super) struct Ending {
    pub candles: usize,
    /// Set if it stopped at `--max-model-runs`.
    pub stopped_at: Option<Timestamp>,
    pub pois: PoiCounts,
    /// Of each market.
    pub ticks: Vec<Tick>,
    /// Of each account.
    pub equities: Vec<Money>,
}

impl ReplayReport {
    pub(super) fn new(replay: &Replay, tally: Tally, signals: SignalQueue, ending: &Ending) -> ReplayReport {
        let (rows, signal_counts) = if replay.signals.is_some() {
            let (rows, counts) = signals.into_report(&tally.evaluations);
            (rows, Some(counts))
        } else {
            (tally.evaluations.iter().cloned().map(ReportRow::Setup).collect(), None)
        };
        let accounts = &replay.settings.replay_accounts;
        let account_results = |(account, equity): (_, &Money)| AccountResults::of(account, *equity, &tally.trades);
        let summary = Summary {
            signals: signal_counts,
            funnel: funnel(replay, &tally, ending),
            results: Results::of(tally.trades.iter(), accounts.iter().map(|account| account.equity).sum()),
            accounts: accounts.iter().zip(&ending.equities).map(account_results).collect(),
        };
        let name_of = |agent: &Agent| match replay.stored_answers {
            Some(_) => "stored answers".into(),
            None => agent.spec().to_string(),
        };
        ReplayReport {
            data: replay.data,
            mode: replay.settings.mode,
            entry_agent: name_of(&replay.agents.entry),
            planner: name_of(&replay.agents.planner),
            sentinel: replay.agents.sentinel.spec().to_string(),
            markets: replay
                .histories
                .iter()
                .zip(&ending.ticks)
                .map(|(history, tick)| MarketSpan::of(history, *tick))
                .collect(),
            notes: notes(replay, &tally, ending),
            summary,
            evaluations: tally.evaluations,
            rows,
            trades: tally.trades,
        }
    }
}

/// Adds to the counted events what only the end can say.
fn funnel(replay: &Replay, tally: &Tally, ending: &Ending) -> Funnel {
    let mut pois = ending.pois.clone();
    if replay.signals.is_some() {
        // No POI was looked at, so all that ended is signals.
        pois = PoiCounts::default();
        for reason in tally.evaluations.iter().filter_map(|signal| signal.skipped) {
            count(&mut pois.ended, reason);
        }
    }
    let mut funnel = Funnel {
        candles: ending.candles,
        pois: pois.reaching(PoiState::Identified),
        activated: pois.reaching(PoiState::Activated),
        confirmed: pois.reaching(PoiState::Confirmed),
        setups: tally.evaluations.len() as u64,
        skipped: pois.ended,
        ..tally.funnel.clone()
    };
    for Evaluated { plan, skipped, .. } in &tally.evaluations {
        count(&mut funnel.plans, plan.status);
        // An unsound baseline is no fault of the planner's.
        if let Some(cause) = plan.cause.filter(|_| *skipped != Some(EndReason::BaselineUnsound)) {
            count(&mut funnel.planner_failures, cause);
        }
    }
    funnel
}

fn notes(replay: &Replay, tally: &Tally, ending: &Ending) -> Vec<String> {
    let mode = replay.settings.mode;
    let venues = || replay.histories.iter().map(|history| history.market.venue);
    let mut notes = Vec::new();
    let mut note_if = |applies: bool, note: &str| notes.extend(applies.then(|| note.to_owned()));
    note_if(
        replay.data == DataKind::Simulated,
        "SIMULATED: these prices are a seeded random walk, and say nothing about any market.",
    );
    let is_blind = Role::ALL.into_iter().any(|role| replay.agents.of(role).is_blind());
    note_if(replay.uses_model() && is_blind, "Blind: no model was told the real symbol, dates or prices.");
    note_if(
        replay.uses_model() && !is_blind,
        "NOT BLIND: the model may have seen this history in training, so these results are no evidence of skill.",
    );
    note_if(
        replay.stored_answers.is_some(),
        "No model was asked. A stored answer was written for the settings of its day, \
         and a setup with none counts as missed.",
    );
    note_if(
        venues().any(|venue| mode.on(venue) != mode),
        "The planner never runs for stocks, so the mode was deterministic.",
    );
    note_if(
        mode == Mode::Deterministic && replay.agents.planner.uses_model(),
        "The planner was not started, because the mode is deterministic.",
    );
    note_if(
        !replay.has_bitcoin() && venues().any(|venue| venue.capabilities().follows_bitcoin),
        "There was no BTC market, so no position was reassessed for a bias_flip.",
    );
    if let Some(at) = ending.stopped_at {
        let runs = tally.agent_runs;
        notes.push(format!("Stopped at {at}, after {runs} setups went to a model. Raise --max-model-runs to go on."));
    }
    notes
}

impl MarketSpan {
    /// `tick` is the one that it ended with.
    pub fn of(history: &MarketHistory, tick: Tick) -> MarketSpan {
        let span = history.span();
        MarketSpan {
            market: Market { tick, ..history.market.clone() },
            candles: history.candles.len(),
            from: span.as_ref().map(|span| span.start),
            to: span.map(|span| span.end),
            costs: history.market.costs,
            warm_up_candles: Some(history.earlier.len()).filter(|count| *count > 0),
            fills_on: history.finer.as_ref().map(|finer| finer.timeframe),
            funding: history.funding_cover(),
        }
    }
}
