//! The league: the same frozen setups put to several planners, beside four controls.
//!
//! It replays the history up to three times: to count the runs that are missing, to make them, and to score them.
//! That takes far less time than one model's run, and no more than a few setups are ever in memory.

mod agenda;
mod asking;
mod cap;
mod controls;
mod records;
mod report;
mod scorecard;
mod scoring;
mod stored_runs;

use lastword_agents::{Agent, AgentSpec, ModelSetupError};
use lastword_engine::perps::{Agents, DeskError};
use lastword_gate::{names::Mode, units::Money};
use lastword_store::{HasStore, StoreError};
use tokio_util::sync::CancellationToken;

pub use self::{
    agenda::Agenda,
    asking::{Headway, Sitting},
    report::{HeadToHead, LeagueReport},
    scorecard::{CurvePoint, Standing},
};
use self::{asking::Asking, scoring::Scoring};
use crate::replay::Replay;

#[derive(Debug, thiserror::Error)]
pub enum LeagueError {
    #[error(
        "a cap on cost cannot hold for {0}, whose price is not known; set its input_usd_per_million and \
         output_usd_per_million, to 0 if it is free"
    )]
    CapWithoutPrices(String),
    #[error(
        "there is no setup to plan in a perpetual's history; `replay` with the same files shows where each stopped"
    )]
    NoSetups,
    #[error("a run crashed: {0}")]
    Crashed(#[from] tokio::task::JoinError),
    #[error(transparent)]
    Agent(#[from] ModelSetupError),
    #[error(transparent)]
    Replay(#[from] DeskError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

pub struct League {
    /// What gives the setups, and follows their plans.
    replay: Replay,
    /// Without the controls.
    planners: Vec<Agent>,
    pub jobs: usize,
    /// On all that this league has cost, in earlier sittings too.
    max_cost_usd: Option<Money>,
}

impl League {
    pub const DEFAULT_JOBS: usize = 8;

    /// Of `replay` it takes the histories, the signals and the settings. No model is paid to choose the setups: `rules`
    /// stands in for an Entry Agent that is one.
    pub fn new(mut replay: Replay, planners: Vec<Agent>, max_cost_usd: Option<Money>) -> Result<League, LeagueError> {
        if let Some(unpriced) = first_unpriced(&planners).filter(|_| max_cost_usd.is_some()) {
            return Err(LeagueError::CapWithoutPrices(unpriced.id().label().to_owned()));
        }
        let mut entry_agent = replay.settings.entry_agent.clone();
        if entry_agent.agent.is_model() {
            entry_agent = entry_agent.for_agent(&AgentSpec::Rules);
        }
        replay.agents = Agents { entry: Agent::new(entry_agent, |_| None)?, ..Agents::default() };
        replay.settings.mode = Mode::Deterministic;
        Ok(League { replay, planners, jobs: League::DEFAULT_JOBS, max_cost_usd })
    }

    pub fn has_models(&self) -> bool {
        self.planners.iter().any(Agent::uses_model)
    }

    /// Whether the cost of every run will be known.
    pub fn has_prices(&self) -> bool {
        first_unpriced(&self.planners).is_none()
    }

    /// Finds the runs that `database` does not hold yet.
    pub async fn agenda(&self, database: &dyn HasStore) -> Result<Agenda, LeagueError> {
        let agenda = Agenda::draw_up(self, database.store()).await?;
        if agenda.setups == 0 { Err(LeagueError::NoSetups) } else { Ok(agenda) }
    }

    /// Makes the agenda's runs, and stores each as it ends. After `stop` it starts no more, and sees the rest out.
    pub async fn ask(
        &self,
        database: &dyn HasStore,
        agenda: Agenda,
        stop: &CancellationToken,
        on_progress: &dyn Fn(&Headway),
    ) -> Result<Sitting, LeagueError> {
        let mut asking = Asking::new(self, database.store(), agenda, stop, on_progress);
        let replayed = self.replay.show_to(&mut asking).await;
        // Whatever went wrong, the runs under way have been paid for.
        let sitting = asking.finish().await;
        replayed?;
        sitting
    }

    /// Scores the controls and the stored answers, and leaves the table in `database` for the dashboard.
    pub async fn score(&self, database: &dyn HasStore) -> Result<LeagueReport, LeagueError> {
        let mut scoring = Scoring::new(self, database.store());
        let replayed = self.replay.show_to(&mut scoring).await?;
        let report = scoring.into_report(&replayed)?;
        report.store(database.store()).await?;
        Ok(report)
    }
}

fn first_unpriced(planners: &[Agent]) -> Option<&Agent> {
    planners.iter().find(|planner| planner.uses_model() && !planner.settings().has_prices())
}
