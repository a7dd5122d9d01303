use std::io::Write;

use anyhow::{Context, Result};
use lastword_engine::{
    perps::Agents,
    replay::{Evaluated, History, Replay, Report},
    timeline::{Timeline, timeline},
};
use lastword_gate::{names::Venue, plan::Status};
use lastword_market::{
    Timeframe,
    setup::{EndReason, Market},
};
use lastword_store::{Purpose, Store};
use lastword_venues::simulated;
use serde::Serialize;

use super::replay_database::ReplayDatabase;
use crate::render;

const SEED: u64 = 1;
const TIMEFRAME: Timeframe = Timeframe::M15;
/// Ninety days.
const CANDLES: usize = 8_640;
const SETTINGS: &str = include_str!("demo.toml");

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    database: ReplayDatabase,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Demo {
    #[serde(flatten)]
    report: Report,
    adjusted_example: Timeline,
    rejected_example: Timeline,
}

pub async fn run(args: Args) -> Result<()> {
    let store = args.database.create(Purpose::Simulated).await?;
    let demo = play(&store).await;
    store.close().await;

    let (demo, mut out) = (demo?, render::stdout());
    if args.json {
        render::json_line(&mut out, &demo)?;
    } else {
        render::replay(&mut out, &demo.report)?;
        render::heading(&mut out, "A plan that the planner adjusted")?;
        render::timeline(&mut out, &demo.adjusted_example)?;
        render::heading(&mut out, "A plan rejected for low RR")?;
        render::timeline(&mut out, &demo.rejected_example)?;
        writeln!(out, "\nNext, try your own candles: lastword replay FILE --mode active --db run.db")?;
    }
    Ok(out.flush()?)
}

async fn play(store: &Store) -> Result<Demo> {
    let settings: lastword_engine::settings::Settings = toml::from_str(SETTINGS)?;
    let (symbol, tick) = ("SIMULATED".parse()?, "0.01".parse()?);
    let market = Market { venue: Venue::Paper, symbol, timeframe: TIMEFRAME, tick, costs: settings.costs };
    let histories = vec![History { market, candles: simulated::candles(SEED, TIMEFRAME, CANDLES) }];
    let report =
        Replay { histories, settings, agents: Agents::default(), max_model_runs: 0 }.run(store, |_| {}).await?;

    let first = async |qualifies: &dyn Fn(&Evaluated) -> bool| {
        let found =
            report.evaluations.iter().find(|evaluation| qualifies(evaluation)).context("the demo has no such setup")?;
        anyhow::Ok(timeline(store, found.id.as_str()).await?)
    };
    let was_traded = |evaluation: &Evaluated| report.trades.iter().any(|trade| trade.evaluation_id == evaluation.id);
    let adjusted_example =
        first(&|evaluation| evaluation.plan.status == Status::Adjusted && was_traded(evaluation)).await?;
    let rejected_example = first(&|evaluation| evaluation.skipped == Some(EndReason::PlanRejected)).await?;
    Ok(Demo { report, adjusted_example, rejected_example })
}
