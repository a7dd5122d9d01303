//! Makes a league's missing runs, several at a time.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use lastword_agents::{Agent, AgentSpec, RateLimit};
use lastword_gate::{plan::Cause, run::Trace, units::Money};
use lastword_market::signal::Signal;
use lastword_perps::trial::Trial;
use lastword_store::{Store, StoreError};
use tokio::{
    task::{self, JoinSet},
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use super::{
    Agenda, League, LeagueError,
    agenda::MissingRun,
    cap::Clearance,
    stored_runs::{cost_of, is_answer},
};
use crate::replay::{Onlooker, TakenSetup};

/// After this many runs in a row without a reply, a planner's provider is taken to be down.
const SILENT_RUNS_OF_AN_OUTAGE: usize = 8;
const REPORT_EVERY: Duration = Duration::from_secs(1);

/// How far a sitting has got.
#[derive(Debug, Clone, Copy, Default)]
pub struct Headway {
    pub runs_ended: usize,
    /// Earlier sittings included.
    pub spent_usd: Money,
    pub tokens: u64,
    /// Some provider has asked us to slow down.
    pub is_paused: bool,
}

/// What came of one go at a league's agenda.
#[derive(Debug, Clone, Default)]
pub struct Sitting {
    pub headway: Headway,
    pub reached_the_cap: bool,
    /// The planners that were not asked any further, each with its provider's last error.
    pub outages: BTreeMap<String, String>,
}

pub(super) struct Asking<'a> {
    league: &'a League,
    store: &'a Store,
    agenda: Agenda,
    stop: &'a CancellationToken,
    on_progress: &'a dyn Fn(&Headway),
    rate_limits: Vec<Arc<RateLimit>>,
    tasks: JoinSet<Result<Trace, StoreError>>,
    under_way: HashMap<task::Id, MissingRun>,
    /// For each planner, how many runs in a row got no reply.
    silent_runs: Vec<usize>,
    sitting: Sitting,
    /// Once an answer cannot be kept, no more are bought.
    error: Option<LeagueError>,
}

impl<'a> Asking<'a> {
    pub fn new(
        league: &'a League,
        store: &'a Store,
        agenda: Agenda,
        stop: &'a CancellationToken,
        on_progress: &'a dyn Fn(&Headway),
    ) -> Asking<'a> {
        Asking {
            league,
            store,
            agenda,
            stop,
            on_progress,
            rate_limits: share_rate_limits(&league.planners),
            tasks: JoinSet::new(),
            under_way: HashMap::new(),
            silent_runs: vec![0; league.planners.len()],
            sitting: Sitting::default(),
            error: None,
        }
    }

    /// Sees out the runs that are under way.
    pub async fn finish(mut self) -> Result<Sitting, LeagueError> {
        while !self.tasks.is_empty() {
            self.wait_a_moment().await;
        }
        self.report_progress();
        self.error.map_or(Ok(self.sitting), Err)
    }

    /// Waits until `planner` may start a run. False if it is not to.
    async fn wait_for_turn(&mut self, planner: usize) -> bool {
        loop {
            let is_over = self.stop.is_cancelled() || self.sitting.reached_the_cap || self.error.is_some();
            if is_over || self.is_down(planner) {
                return false;
            }
            let under_way = Vec::from_iter(self.under_way.values().map(|run| run.planner));
            match self.agenda.spending.clearance(planner, &under_way) {
                Clearance::Go if under_way.len() < self.league.jobs.max(1) => return true,
                Clearance::Go | Clearance::Wait => self.wait_a_moment().await,
                Clearance::CapIsReached => self.sitting.reached_the_cap = true,
            }
        }
    }

    fn is_down(&self, planner: usize) -> bool {
        self.sitting.outages.contains_key(self.league.planners[planner].id().label())
    }

    fn start(&mut self, run: MissingRun, setup: Arc<Signal>) {
        let planner = self.league.planners[run.planner].clone();
        let store = self.store.clone();
        let fingerprint = run.fingerprint.clone();
        let task = self.tasks.spawn(async move {
            let (_, run) = planner.plan(&setup, setup.context.terms.as_of).await;
            store.add_league_run(&fingerprint, setup.id(), &run).await?;
            Ok(run.trace)
        });
        self.under_way.insert(task.id(), run);
    }

    /// Until a run ends, or progress is due to be reported.
    async fn wait_a_moment(&mut self) {
        if let Ok(Some(joined)) = timeout(REPORT_EVERY, self.tasks.join_next_with_id()).await {
            let (id, ended) = match joined {
                Ok((id, stored)) => (id, stored.map_err(LeagueError::from)),
                Err(crash) => (crash.id(), Err(crash.into())),
            };
            if let Some(run) = self.under_way.remove(&id) {
                match ended {
                    Ok(trace) => self.note(&run, &trace),
                    Err(error) => self.error = Some(error),
                }
            }
        }
        self.report_progress();
    }

    fn note(&mut self, run: &MissingRun, trace: &Trace) {
        let planner = &self.league.planners[run.planner];
        let headway = &mut self.sitting.headway;
        headway.runs_ended += 1;
        headway.tokens =
            headway.tokens.saturating_add(trace.usage.input_tokens).saturating_add(trace.usage.output_tokens);

        let has_answered = is_answer(planner, trace);
        if has_answered {
            self.agenda.spending.add_answer(run.planner, cost_of(planner, trace));
        } else {
            self.agenda.spending.add_broken_off(cost_of(planner, trace));
        }

        let silent_runs = &mut self.silent_runs[run.planner];
        let Some(silence) = trace.fault.as_ref().filter(|fault| !has_answered || fault.cause == Cause::Timeout) else {
            *silent_runs = 0;
            return;
        };
        // Setups that a provider always refuses come first on resuming, and must not keep the rest from being asked.
        *silent_runs += usize::from(!run.was_tried_before);
        if *silent_runs >= SILENT_RUNS_OF_AN_OUTAGE {
            self.sitting.outages.insert(planner.id().label().to_owned(), silence.message.clone());
        }
    }

    fn report_progress(&mut self) {
        let headway = &mut self.sitting.headway;
        headway.spent_usd = self.agenda.spending.spent();
        headway.is_paused = self.rate_limits.iter().any(|limit| limit.is_pausing());
        (self.on_progress)(headway);
    }
}

#[async_trait(?Send)]
impl Onlooker for Asking<'_> {
    async fn on_setup(&mut self, setup: TakenSetup<'_>) -> Result<Vec<Trial>, StoreError> {
        let Some(missing) = self.agenda.missing.remove(setup.signal.id()) else { return Ok(Vec::new()) };
        let signal = Arc::new(setup.signal.clone());
        for run in missing {
            if self.wait_for_turn(run.planner).await {
                self.start(run, signal.clone());
            }
        }
        Ok(Vec::new())
    }
}

/// One limit for each provider and address.
fn share_rate_limits(planners: &[Agent]) -> Vec<Arc<RateLimit>> {
    let mut limits = BTreeMap::<_, Arc<RateLimit>>::new();
    for planner in planners {
        if let AgentSpec::Model { provider, .. } = planner.spec() {
            planner.share(limits.entry((provider.to_string(), &planner.settings().model_url)).or_default());
        }
    }
    limits.into_values().collect()
}
