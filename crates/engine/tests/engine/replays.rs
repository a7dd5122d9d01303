use lastword_engine::{
    perps::Agents,
    settings::{PaperAccount, Settings},
    timeline::timeline,
};
use lastword_gate::{
    names::Mode,
    plan::{Cause, Status},
    units::Money,
};
use lastword_market::{Timeframe, setup::EndReason};
use lastword_perps::Stage;
use lastword_research::replay::{MarketHistory, Replay, ReplayReport};
use lastword_store::{DataKind, Location, Store};
use lastword_venues::simulated;

use crate::{harness::market, provider::*};

fn replay(mode: Mode, candles: usize) -> Replay {
    let history =
        |(seed, symbol)| MarketHistory::new(market(symbol), simulated::candles(seed, Timeframe::M15, candles));
    let settings =
        Settings { mode, replay_accounts: vec![PaperAccount::named("paper".parse().unwrap())], ..Settings::default() };
    Replay { max_model_runs: 3, ..Replay::new([(1, "ONE"), (2, "TWO")].map(history).into(), settings) }
}

async fn run(replay: Replay) -> (ReplayReport, Store) {
    let store = Store::open(&Location::Memory, DataKind::Simulated).await.unwrap();
    (replay.run(Some(&store), |_| {}).await.unwrap(), store)
}

#[tokio::test]
async fn later_candles_change_nothing_that_was_decided_earlier() {
    let (whole, _) = run(replay(Mode::Active, 3_000)).await;
    let (start, _) = run(replay(Mode::Active, 1_700)).await;
    assert!(start.trades.len() > 3 && whole.trades.len() > start.trades.len());
    assert!(whole.evaluations.starts_with(&start.evaluations) && whole.trades.starts_with(&start.trades));
    assert!(whole.evaluations.is_sorted_by_key(|evaluation| evaluation.at));
}

#[tokio::test]
async fn shadow_trades_exactly_as_deterministic_does() {
    let (shadow, _) = run(replay(Mode::Shadow, 3_000)).await;
    assert_eq!(shadow.trades, run(replay(Mode::Deterministic, 3_000)).await.0.trades);
    assert!(shadow.summary.funnel.planner_failures[&Cause::NoValidPlan] > 0);
}

#[tokio::test]
async fn the_rules_planner_passes_the_gate_and_the_figures_add_up() {
    let (report, store) = run(replay(Mode::Active, 4_000)).await;
    let (funnel, results) = (&report.summary.funnel, &report.summary.results);
    assert!(funnel.plans[&Status::Adjusted] > 0 && funnel.plans[&Status::BaselineKept] > 0);
    assert_eq!(funnel.planner_failures.keys().collect::<Vec<_>>(), [&Cause::NoValidPlan]);

    let pnl = |keep: fn(&Money) -> bool| report.trades.iter().map(|trade| trade.pnl).filter(keep).sum::<Money>();
    assert_eq!(results.pnl, pnl(|_| true));
    assert_eq!(results.profit_factor, pnl(|pnl| *pnl > Money::ZERO).per(-pnl(|pnl| *pnl < Money::ZERO)));
    assert_eq!(
        funnel.orders + funnel.refusals,
        funnel.setups - report.evaluations.iter().filter(|e| was_stopped_early(e)).count() as u64
    );

    let story = timeline(&store, &report.trades[0].evaluation_id.as_str()[..8], &Default::default()).await.unwrap();
    let mut stages: Vec<_> = story.events.iter().map(|step| step.stage).collect();
    stages.dedup();
    assert_eq!(
        stages,
        [Stage::Poi, Stage::Entry, Stage::Plan, Stage::Risk, Stage::Order, Stage::Fill, Stage::Manage, Stage::Close]
    );
}

fn was_stopped_early(evaluation: &lastword_research::replay::Evaluated) -> bool {
    evaluation.skipped.is_some_and(|reason| reason != EndReason::NoAccountTookIt)
}

#[tokio::test]
async fn a_replay_with_a_model_stops_at_its_budget_and_carries_a_warning() {
    let provider = Provider::start(Wire::OpenAi, |_| Say::CutOff("submit_plan", serde_json::json!({}))).await;
    let agents = Agents { planner: provider.agent(60), ..Agents::default() };
    let (report, _) = run(Replay { agents, ..replay(Mode::Active, 3_000) }).await;
    assert_eq!((provider.requests().await.len(), report.evaluations.len()), (3, 3));
    let notes = report.notes.join("\n");
    assert!(notes.contains("may have seen this history") && notes.contains("--max-model-runs"));
}

#[tokio::test]
async fn an_entry_does_not_wait_out_a_long_gap_to_fill_after_it() {
    let (whole, _) = run(replay(Mode::Active, 3_000)).await;
    let trade = &whole.trades[0];
    let placed_at = whole.evaluations.iter().find(|evaluation| evaluation.id == trade.evaluation_id).unwrap().at;
    let mut with_gap = replay(Mode::Active, 3_000);
    for candle in with_gap
        .histories
        .iter_mut()
        .flat_map(|history| &mut history.candles)
        .filter(|c| c.open_time >= trade.opened_at - Timeframe::M15.duration())
    {
        assert!(candle.open_time >= placed_at);
        candle.open_time += jiff::SignedDuration::from_hours(240);
    }
    assert!(run(with_gap).await.0.trades.iter().all(|other| other.evaluation_id != trade.evaluation_id));
}

#[tokio::test]
async fn an_entry_agent_that_cannot_answer_is_counted_as_a_failure() {
    let provider = Provider::start(Wire::OpenAi, |_| Say::Http(wiremock::ResponseTemplate::new(401))).await;
    let agents = Agents { entry: provider.agent(60), ..Agents::default() };
    let (report, _) = run(Replay { agents, ..replay(Mode::Deterministic, 3_000) }).await;
    assert_eq!(report.summary.funnel.entry_failures[&Cause::ModelError], 3);
    let skipped = Vec::from_iter(report.evaluations.iter().map(|setup| setup.skipped));
    assert!(skipped.contains(&Some(EndReason::EntryFailed)) && !skipped.contains(&Some(EndReason::EntryRejected)));
}

#[tokio::test]
async fn a_sentinel_that_cannot_answer_is_counted_as_a_failure_and_not_as_hold() {
    let provider = Provider::start(Wire::OpenAi, |_| Say::Text("Hold on.".into())).await;
    let agents = Agents { sentinel: provider.agent(60), ..Agents::default() };
    let (report, _) = run(Replay { agents, max_model_runs: 1_000, ..replay(Mode::Active, 4_000) }).await;
    let funnel = report.summary.funnel;
    assert!(funnel.targets_fired > 0);
    assert_eq!(funnel.sentinel_failures, [(Cause::Malformed, funnel.targets_fired)].into());
    assert_eq!(funnel.reassessments, [].into());
}
