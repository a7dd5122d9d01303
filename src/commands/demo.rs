use std::{io::Write, net::SocketAddr, sync::Arc};

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use lastword_engine::{
    accounts,
    clock::ManualClock,
    connect,
    options::{EntryRequest, OptionsDesk, PROPOSAL_TTL, Scan, SearchRequest},
    settings::Settings,
    timeline::{Timeline, timeline},
};
use lastword_gate::{
    names::Venue,
    options::Contracts,
    plan::Status,
    proposal::{Approver, Autonomy},
};
use lastword_market::{Market, Timeframe, setup::EndReason};
use lastword_options::{Candidate, search::Filters};
use lastword_research::replay::{Evaluated, MarketHistory, Replay, ReplayReport};
use lastword_store::{DataKind, Store, TrailEntry};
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

#[derive(Serialize)]
struct Demo {
    #[serde(flatten)]
    report: ReplayReport,
    adjusted_example: Timeline,
    rejected_example: Timeline,
    condor_candidates: Vec<Candidate>,
    condor_trail: Vec<TrailEntry>,
    #[serde(skip)]
    condor_scan: Scan<Candidate>,
}

pub async fn run(args: Args) -> Result<()> {
    let store = args.database.create(DataKind::Simulated).await?;
    if args.serve {
        return home::closing(store, async |store| serve(store, args.listen).await).await;
    }
    let (demo, mut out) = (home::closing(store, async |store| play(store).await).await?, render::stdout());
    if args.json {
        render::json_line(&mut out, &demo)?;
    } else {
        render::replay(&mut out, &demo.report)?;
        render::heading(&mut out, "A plan that the planner adjusted")?;
        render::timeline(&mut out, &demo.adjusted_example)?;
        render::heading(&mut out, "A plan rejected for low RR")?;
        render::timeline(&mut out, &demo.rejected_example)?;
        render::heading(&mut out, "The options desk: an exact search for iron condors")?;
        render::condors(&mut out, &demo.condor_scan)?;
        render::heading(&mut out, "The best one proposed, confirmed on paper, and traced back to the optimiser")?;
        render::trail(&mut out, &demo.condor_trail)?;
        writeln!(out, "\nTo see this in the dashboard, add --serve. Next, with your own data:")?;
        writeln!(
            out,
            "  lastword replay CANDLES.csv --mode active --db run.db\n  lastword condors scan --chain CHAIN.csv"
        )?;
    }
    Ok(out.flush()?)
}

/// The condor desk carries on from the demo's day, with a proposal that waits for its owner.
async fn serve(store: &Store, listen: Option<SocketAddr>) -> Result<()> {
    let (demo, mut settings) = (play(store).await?, settings()?);
    settings.service.listen = listen.unwrap_or(settings.service.listen);
    let (mut service, offset) = (home::service(store, settings), CONDOR_DAY.duration_since(Timestamp::now()));
    service.proposal_ttl = PROPOSAL_LASTS;
    let id = CONDOR_ACCOUNT.parse()?;
    let account = store.change_account(&id, |account| {
        (account.clock_offset, account.settings.autonomy) = (offset, Autonomy::Approval)
    });
    let (desk, candidate) =
        (service.options_desk(&account.await?)?, demo.condor_candidates.last().context("the demo found no condor")?);
    let ticker = candidate.ticker.clone();
    desk.propose_entry(EntryRequest {
        ticker,
        candidate: candidate.into(),
        qty: Contracts::of::<1>(),
        saved_strategy_id: None,
    })
    .await?;
    desk.monitor().await?;
    super::serve::browse(service, true).await
}

fn settings() -> Result<Settings> {
    Ok(toml::from_str(SETTINGS)?)
}

async fn play(store: &Store) -> Result<Demo> {
    let settings = settings()?;
    let (symbol, tick) = ("SIMULATED".parse()?, "0.01".parse()?);
    let market = Market { venue: Venue::Paper, symbol, timeframe: TIMEFRAME, tick, costs: settings.costs };
    let histories = vec![MarketHistory::new(market, simulated::candles(SEED, TIMEFRAME, CANDLES))];
    let replay = Replay { data: DataKind::Simulated, ..Replay::new(histories, settings) };
    let report = replay.run(Some(store), |_| {}).await?;

    let first = async |qualifies: &dyn Fn(&Evaluated) -> bool| {
        let found =
            report.evaluations.iter().find(|evaluation| qualifies(evaluation)).context("the demo has no such setup")?;
        anyhow::Ok(timeline(store, found.id.as_str()).await?)
    };
    let was_traded = |evaluation: &Evaluated| report.trades.iter().any(|trade| trade.evaluation_id == evaluation.id);
    let adjusted_example =
        first(&|evaluation| evaluation.plan.status == Status::Adjusted && was_traded(evaluation)).await?;
    let rejected_example = first(&|evaluation| evaluation.skipped == Some(EndReason::PlanRejected)).await?;
    let (condor_scan, condor_trail) = trade_a_condor(store).await?;
    Ok(Demo {
        report,
        adjusted_example,
        rejected_example,
        condor_candidates: condor_scan.results.clone(),
        condor_trail,
        condor_scan,
    })
}

/// The calls that an MCP client would make.
async fn trade_a_condor(store: &Store) -> Result<(Scan<Candidate>, Vec<TrailEntry>)> {
    let (account, clock) = (accounts::new(CONDOR_ACCOUNT.parse()?, None), Arc::new(ManualClock::default()));
    store.add_account(&account).await?;
    clock.set(CONDOR_DAY);
    let desk = OptionsDesk::new(
        store.clone(),
        &account,
        connect::options_broker(&account, &Default::default(), |_| None)?,
        clock,
        PROPOSAL_TTL,
    );
    let request = SearchRequest {
        ticker: "SIM".parse()?,
        filters: Filters::default(),
        unfiltered: false,
        rank_by: None,
        volatility: None,
        top: 5,
    };
    let strategy = desk.save_strategy(&desk.optimise(&request).await?.id, 1, "monthly".into()).await?;
    let scan = desk.find(&request, Some(&strategy.id)).await?;
    let candidate = scan.results.first().context("the demo found no condor")?.into();
    let entry = EntryRequest {
        ticker: request.ticker,
        candidate,
        qty: Contracts::of::<2>(),
        saved_strategy_id: Some(strategy.id),
    };
    let order = desk.confirm(&desk.propose_entry(entry).await?.standing.id, Approver::Agent).await?;
    Ok((scan, desk.trail(order.position.as_str()).await?.0))
}
