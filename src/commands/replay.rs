//! `replay`: the live pipeline over candle files, on paper accounts.

use std::{collections::HashSet, path::PathBuf};

use anyhow::{Result, bail};
use lastword_agents::{AgentSettings, AgentSpec};
use lastword_engine::{
    perps::Agents,
    records::DataKind,
    settings::{PaperAccount, Settings},
};
use lastword_gate::{names::Mode, run::Role};
use lastword_market::setup::EndReason;
use lastword_research::replay::{Evaluated, Replay, StoredAnswers};

use super::{
    market_files::MarketFiles,
    model_options::{ModelOptions, planner},
    replay_database::ReplayDatabase,
};
use crate::{home, input::Usage, progress::Progress, render};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    files: MarketFiles,
    /// A table of your own signals, to trade in place of the built-in setups: time, symbol, side, and optionally
    /// entry, stop_loss, take_profit, id, source and note
    #[arg(long, value_name = "FILE")]
    signals: Option<PathBuf>,
    /// deterministic, shadow or active [default: deterministic, or active with --answers-from]
    #[arg(long)]
    mode: Option<Mode>,
    /// rules, or PROVIDER::MODEL with openai, anthropic, gemini, ollama, openrouter or deepseek [default: rules]
    #[arg(long, value_name = "AGENT", value_parser = planner)]
    planner: Option<AgentSpec>,
    /// As --planner, or none
    #[arg(long, value_name = "AGENT")]
    entry_agent: Option<AgentSpec>,
    /// As --planner, or none
    #[arg(long, value_name = "AGENT")]
    sentinel: Option<AgentSpec>,
    #[command(flatten)]
    models: ModelOptions,
    /// Put the Entry Agent's and the planner's answers in this database through today's gate and settings,
    /// and ask no model
    #[arg(long, value_name = "DB", conflicts_with_all = ["planner", "entry_agent", "sentinel", "model_url"])]
    answers_from: Option<PathBuf>,
    /// Stop after this many setups have gone to a model
    #[arg(long, value_name = "N", default_value_t = 200)]
    max_model_runs: usize,
    #[command(flatten)]
    database: ReplayDatabase,
    /// Settings to use in place of the home folder's lastword.toml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print one JSON object, with every setup and trade
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<()> {
    let settings = args.settings()?;
    let Some(path) = &args.answers_from else { return play(&args, args.agents(&settings)?, None, settings).await };
    if args.database.is(path) {
        bail!(Usage("--db and --answers-from must be different files".into()));
    }
    home::with_existing(Some(path), async |earlier| {
        let Some(stored) = StoredAnswers::in_database(earlier).await? else {
            bail!("{} holds no planner run; it has to be from shadow or active mode", path.display());
        };
        play(&args, Agents::default(), Some(stored), settings).await
    })
    .await
}

async fn play(args: &Args, agents: Agents, stored_answers: Option<StoredAnswers>, settings: Settings) -> Result<()> {
    let signals = args.signals.as_deref().map(|path| args.files.reading.read_signals(path)).transpose()?;
    let histories = args.files.load(&settings)?;
    let candles = histories.iter().map(|history| history.candles.len()).sum();
    let replay = Replay {
        agents,
        signals,
        stored_answers,
        max_model_runs: args.max_model_runs,
        ..Replay::new(histories, settings)
    };

    let progress = Progress::new("Replaying candles", Some(candles));
    let report = if args.database.db.is_some() {
        // Everything that can be wrong with the input has been found by now, so a mistake leaves no file behind.
        let database = args.database.create(DataKind::Replayed).await?;
        home::closing(database, async |database| Ok(replay.run(Some(database), |done| progress.set(done)).await?))
            .await?
    } else {
        replay.run(None, |done| progress.set(done)).await?
    };
    drop(progress);

    let got_no_answer =
        |setup: &Evaluated| matches!(setup.skipped, Some(EndReason::Missed | EndReason::BaselineUnsound));
    if args.answers_from.is_some() && report.evaluations.iter().all(got_no_answer) {
        bail!(
            "no stored answer is for any of these setups; they need the same candles, --venue, --symbol and [levels]"
        );
    }
    Ok(render::report(args.json, &report, |out| {
        render::replay(out, &report)?;
        render::next_step(out, args.database.db.as_deref())
    })?)
}

pub fn refuse_repeated_accounts(settings: &Settings) -> Result<()> {
    let mut names = HashSet::new();
    for account in &settings.replay_accounts {
        if !names.insert(&account.name) {
            bail!("the settings have two replay_accounts named {}", account.name);
        }
    }
    Ok(())
}

impl Args {
    fn settings(&self) -> Result<Settings> {
        let mut settings = home::settings(self.config.as_deref())?;
        let default_mode = if self.answers_from.is_some() { Mode::Active } else { settings.mode };
        settings.mode = self.mode.unwrap_or(default_mode);
        if settings.replay_accounts.is_empty() {
            settings.replay_accounts.push(PaperAccount::named("paper".parse()?));
        }
        refuse_repeated_accounts(&settings)?;
        Ok(settings)
    }

    fn agents(&self, settings: &Settings) -> Result<Agents> {
        let agent = |configured: &AgentSettings, chosen: &Option<AgentSpec>| {
            self.models.agent(chosen.as_ref().map_or_else(|| configured.clone(), |agent| configured.for_agent(agent)))
        };
        let agents = Agents {
            entry: agent(&settings.entry_agent, &self.entry_agent)?,
            planner: agent(&settings.planner, &self.planner)?,
            sentinel: agent(&settings.sentinel, &self.sentinel)?,
            rivals: Vec::new(),
        };
        self.models.refuse_shared_url(Role::ALL.map(|role| agents.of(role)))?;
        Ok(agents)
    }
}
