//! `demo`: both desks from end to end, on a simulated market.

use std::{
    io::{self, Write},
    net::SocketAddr,
    sync::Arc,
};

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use lastword_engine::{
    clock::ManualClock,
    database::Database,
    options::{EntryRequest, Scan, SearchRequest, StrategyEdit},
    records::{DataKind, TrailEntry, Viewer},
    settings::Settings,
    timeline::{Timeline, timeline},
};
use lastword_gate::{names::Venue, options::Contracts, plan::Status, proposal::Approver};
use lastword_market::{Market, Timeframe, setup::EndReason};
use lastword_options::Candidate;
use lastword_research::{
    league::{League, LeagueReport},
    replay::{Evaluated, MarketHistory, Replay, ReplayReport},
};
use lastword_venues::simulated;
use serde::Serialize;

use super::replay_database::ReplayDatabase;
use crate::{home, render};

const SEED: u64 = 1;
const TIMEFRAME: Timeframe = Timeframe::M15;
/// Ninety days.
const CANDLES: usize = 8_640;
const SETTINGS: &str = include_str!("demo.toml");
const CONDOR_ACCOUNT: &str = "condors";
/// 2025-04-01 at 15:00 UTC, just after the candles end.
const CONDOR_DAY: Timestamp = Timestamp::constant(1_743_519_600, 0);
/// Long enough to look round the dashboard first.
const PROPOSAL_LASTS: SignedDuration = SignedDuration::from_mins(30);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    database: ReplayDatabase,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Show it in the dashboard, at a one-time link
    #[arg(long, conflicts_with = "json")]
    serve: bool,
    /// [default: 127.0.0.1:8484]
    #[arg(long, value_name = "ADDR", requires = "serve")]
    listen: Option<SocketAddr>,
}

/// Everything that the demo shows.
#[derive(Serialize)]
struct Demo {
    #[serde(flatten)]
    report: ReplayReport,
    adjusted_example: Timeline,
    rejected_example: Timeline,
    league: LeagueReport,
    condor_candidates: Vec<Candidate>,
    condor_trail: Vec<TrailEntry>,
    #[serde(skip)]
    condor_scan: Scan<Candidate>,
}

/// One condor, from the search to its position.
struct CondorTrade {
    scan: Scan<Candidate>,
    trail: Vec<TrailEntry>,
}

pub async fn run(args: Args) -> Result<()> {
    let database = args.database.create(DataKind::Simulated).await?;
    if args.serve {
        return home::closing(database, async |database| serve(database, args.listen).await).await;
    }
    let demo = home::closing(database, play).await?;
    Ok(render::report(args.json, &demo, |out| tell(out, &demo))?)
}

fn tell(out: &mut impl Write, demo: &Demo) -> io::Result<()> {
    render::replay(out, &demo.report)?;
    render::heading(out, "A plan that the planner adjusted")?;
    render::timeline(out, &demo.adjusted_example)?;
    render::heading(out, "A plan rejected for low RR")?;
    render::timeline(out, &demo.rejected_example)?;
    render::heading(out, "The lab: the four controls of every league, on the same simulated setups")?;
    render::league(out, &demo.league)?;
    render::heading(out, "The options desk: an exact search for iron condors")?;
    render::condors(out, &demo.condor_scan)?;
    render::heading(out, "The best one proposed, confirmed on paper, and traced back to the optimiser")?;
    render::trail(out, &demo.condor_trail)?;
    writeln!(out, "\nTo see this in the dashboard, add --serve. Next, with your own data:")?;
    writeln!(out, "  lastword replay CANDLES.csv --mode active --db run.db")?;
    writeln!(out, "  lastword condors scan --chain CHAIN.csv")
}

/// Shows the demo in the dashboard. The condor desk carries on from its day, with a proposal that waits for its owner.
async fn serve(database: &Database, listen: Option<SocketAddr>) -> Result<()> {
    let demo = play(database).await?;
    let mut settings = settings()?;
    settings.service.listen = listen.unwrap_or(settings.service.listen);
    let mut service = home::service(database, settings);
    service.proposal_ttl = PROPOSAL_LASTS;

    let account = service.hand_over_demo_account(&CONDOR_ACCOUNT.parse()?, CONDOR_DAY).await?;
    let desk = service.options_desk(&account)?;
    let candidate = demo.condor_candidates.last().context("the demo found no condor")?;
    let entry = EntryRequest {
        ticker: candidate.ticker.clone(),
        candidate: candidate.into(),
        qty: Contracts::of::<1>(),
        saved_strategy_id: None,
    };
    desk.propose_entry(entry).await?;
    desk.monitor().await?;
    super::serve::browse(service, true).await
}

async fn play(database: &Database) -> Result<Demo> {
    let settings = settings()?;
    let market = Market {
        venue: Venue::Paper,
        symbol: "SIMULATED".parse()?,
        timeframe: TIMEFRAME,
        tick: "0.01".parse()?,
        costs: settings.costs.on(Venue::Paper),
        funding: Default::default(),
    };
    let histories = vec![MarketHistory::new(market, simulated::candles(SEED, TIMEFRAME, CANDLES))];
    let replay = Replay { data: DataKind::Simulated, ..Replay::new(histories, settings) };
    let report = replay.run(Some(database), |_| {}).await?;

    let was_traded = |setup: &Evaluated| report.trades.iter().any(|trade| trade.evaluation_id == setup.id);
    let adjusted = report.evaluations.iter().find(|setup| setup.plan.status == Status::Adjusted && was_traded(setup));
    let rejected = report.evaluations.iter().find(|setup| setup.skipped == Some(EndReason::PlanRejected));
    let adjusted_example = example(database, adjusted).await?;
    let rejected_example = example(database, rejected).await?;
    let league = League::new(replay, Vec::new(), None)?.score(database).await?;
    let condor = trade_a_condor(database).await?;
    Ok(Demo {
        report,
        adjusted_example,
        rejected_example,
        league,
        condor_candidates: condor.scan.results.clone(),
        condor_trail: condor.trail,
        condor_scan: condor.scan,
    })
}

async fn example(database: &Database, setup: Option<&Evaluated>) -> Result<Timeline> {
    let setup = setup.context("the demo has no such setup")?;
    Ok(timeline(database, setup.id.as_str(), &Viewer::Machine).await?)
}

/// Makes the calls that an MCP client would.
async fn trade_a_condor(database: &Database) -> Result<CondorTrade> {
    let clock = Arc::new(ManualClock::default());
    clock.set(CONDOR_DAY);
    let service = database.service(Settings::default(), clock, |_| None);
    let account = service.add_demo_account(CONDOR_ACCOUNT.parse()?).await?;
    let desk = service.options_desk(&account)?;
    let request = SearchRequest::new("SIM".parse()?, 5);
    let run = desk.optimise(&request).await?;
    let strategy = desk.save_strategy(&run.id, 1, StrategyEdit::named("monthly")).await?;
    let scan = desk.find(&request, Some(&strategy.id)).await?;
    let entry = EntryRequest {
        ticker: request.ticker,
        candidate: scan.results.first().context("the demo found no condor")?.into(),
        qty: Contracts::of::<2>(),
        saved_strategy_id: Some(strategy.id),
    };
    let proposal = desk.propose_entry(entry).await?;
    let order = desk.confirm(&proposal.standing.id, Approver::Agent).await?;
    let (trail, _has_more) = desk.trail(order.position.as_str()).await?;
    Ok(CondorTrade { scan, trail })
}

fn settings() -> Result<Settings> {
    Ok(toml::from_str(SETTINGS)?)
}
