//! `league`: the same setups from history, put to several planners.

use std::{
    num::NonZero,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail};
use lastword_agents::{Agent, AgentSettings, AgentSpec};
use lastword_engine::{
    database::Database,
    records::{DataKind, Location},
    settings::Settings,
};
use lastword_gate::units::Money;
use lastword_research::{
    league::{Agenda, Headway, League, LeagueReport, Sitting},
    replay::Replay,
};
use lastword_views::words::{league::dollars, printable};

use super::{
    market_files::MarketFiles,
    model_options::{ModelOptions, planner},
    replay_database::refuse_the_live_file,
};
use crate::{home, input::Usage, interrupt::stop_on_signal, progress::Progress, render};

const MOST_JOBS: usize = 256;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    files: MarketFiles,
    /// PROVIDER::MODEL, once for each planner. The four controls always play
    /// [default: [planner] and the [[planners]] in the settings]
    #[arg(long, value_name = "AGENT", value_parser = planner)]
    planner: Vec<AgentSpec>,
    /// A table of your own signals, to plan in place of the built-in setups, as in `replay`
    #[arg(long, value_name = "FILE")]
    signals: Option<PathBuf>,
    /// How many runs to make at a time [default: 8]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZero<usize>>,
    /// Make no run that could take this league's cost, earlier sittings included, past this
    #[arg(long, value_name = "X", value_parser = cost)]
    max_cost_usd: Option<Money>,
    #[command(flatten)]
    models: ModelOptions,
    /// The SQLite file that keeps each answer and the table. The same command with the same file resumes
    /// [default: league.db in the home folder, if any planner is a model]
    #[arg(long, value_name = "PATH")]
    db: Option<PathBuf>,
    /// Settings to use in place of the home folder's lastword.toml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<()> {
    let settings = home::settings(args.config.as_deref())?;
    let planners = args.planners(&settings)?;
    let signals = args.signals.as_deref().map(|path| args.files.reading.read_signals(path)).transpose()?;
    let replay = Replay { signals, ..Replay::new(args.files.load(&settings)?, settings) };
    let mut league = League::new(replay, planners, args.max_cost_usd).map_err(|error| Usage(error.to_string()))?;
    league.jobs = args.jobs.map_or(League::DEFAULT_JOBS, NonZero::get).min(MOST_JOBS);

    let path = args.database_path(&league)?;
    let location = path.clone().map_or(Location::Memory, Location::File);
    let database = Database::open(&location, DataKind::Replayed).await?;
    let (report, sitting) = home::closing(database, async |database| play(&league, database).await).await?;
    render::report(args.json, &report, |out| {
        render::league(out, &report)?;
        render::league_next_step(out, path.as_deref())
    })?;
    explain_unfinished(&report, &sitting, path.as_deref())
}

async fn play(league: &League, database: &Database) -> Result<(LeagueReport, Sitting)> {
    let agenda = league.agenda(database).await?;
    let runs = agenda.runs_to_make();
    if league.has_models() {
        let Agenda { setups, models, stored, .. } = &agenda;
        eprintln!("Runs to make: {runs}. Setups: {setups}; models: {models}; answers already stored: {stored}.");
    }
    let mut sitting = Sitting::default();
    if runs > 0 {
        let stop = stop_on_signal()?;
        let progress = Progress::new("Asking", Some(runs));
        let show = |headway: &Headway| {
            progress.describe(activity(league, headway, stop.is_cancelled()));
            progress.set(headway.runs_ended);
        };
        sitting = league.ask(database, agenda, &stop, &show).await?;
    }
    Ok((league.score(database).await?, sitting))
}

fn activity(league: &League, headway: &Headway, is_stopping: bool) -> String {
    let doing = if is_stopping {
        "Finishing the runs that are paid for"
    } else if headway.is_paused {
        "Paused by a rate limit"
    } else {
        "Asking"
    };
    if league.has_prices() {
        format!("{doing} ({} USD so far)", dollars(headway.spent_usd))
    } else {
        format!("{doing} ({} tokens so far)", headway.tokens)
    }
}

/// A league that stopped at its cap did as it was told. One that was broken off has failed.
fn explain_unfinished(report: &LeagueReport, sitting: &Sitting, path: Option<&Path>) -> Result<()> {
    let Some(path) = path.filter(|_| report.missing_runs > 0) else { return Ok(()) };
    let kept = format!("every answer so far is in {}", path.display());
    for (planner, error) in &sitting.outages {
        eprintln!("{}", printable(&format!("note: {planner} was not asked any further: {error}")));
    }
    if sitting.reached_the_cap {
        eprintln!("{}", printable(&format!("note: stopped at --max-cost-usd; {kept}, and a higher cap goes on")));
        return Ok(());
    }
    bail!("{} runs have no answer; {kept}, and the same command goes on", report.missing_runs)
}

impl Args {
    /// Without `rules`, which is among the controls.
    fn planners(&self, settings: &Settings) -> Result<Vec<Agent>> {
        let configured = || [&settings.planner].into_iter().chain(&settings.planners);
        // An address, a key and prices that the settings give for the same model still hold.
        let named = |spec: &AgentSpec| {
            let known = configured().find(|planner| planner.agent == *spec).unwrap_or(&settings.planner);
            known.for_agent(spec)
        };
        let chosen: Vec<AgentSettings> = if self.planner.is_empty() {
            configured().cloned().collect()
        } else {
            self.planner.iter().map(named).collect()
        };

        let mut planners = Vec::<Agent>::new();
        for planner in chosen.into_iter().filter(|planner| planner.agent.is_model() || planner.id().name.is_some()) {
            if planners.iter().all(|known| known.id() != planner.id()) {
                planners.push(self.models.agent(planner)?);
            }
        }
        self.models.refuse_shared_url(&planners)?;
        Ok(planners)
    }

    /// An answer that was paid for is always kept somewhere.
    fn database_path(&self, league: &League) -> Result<Option<PathBuf>> {
        match &self.db {
            Some(path) => refuse_the_live_file(path).map(|()| Some(path.clone())),
            None if league.has_models() => Ok(Some(home::prepare()?.with_file_name("league.db"))),
            None => Ok(None),
        }
    }
}

fn cost(text: &str) -> Result<Money, &'static str> {
    let amount = text.trim_start_matches('$').parse::<Money>().ok();
    amount.filter(|amount| *amount > Money::ZERO).ok_or("expected an amount above zero, such as 5 or 0.50")
}
