//! Scoring the planner: the pairs, the verdict, and stored answers.

use lastword_agents::{Agent, AgentSettings, AgentSpec};
use lastword_engine::{
    perps::{Agents, end_unwatched_trials},
    settings::{PaperAccount, Settings},
};
use lastword_gate::{
    account::Limits,
    ids::OrderId,
    names::{Mode, Side},
    order::OrderStatus,
    plan::Status,
    run::EntryDecision,
    units::Price,
};
use lastword_market::{Candle, Timeframe};
use lastword_research::{
    evidence::{Dimension, EdgeVerdict, EvidenceReport, Pair, Way},
    replay::{self, MarketHistory, Replay, StoredAnswers},
};
use lastword_store::{DataKind, Location, Store, TrialFilter};
use lastword_venues::simulated;
use rust_decimal::{Decimal, dec};
use serde_json::{Value, from_value, json};

use crate::{
    harness::{any_rr, market},
    provider::*,
};

async fn replay(
    candles: &[Candle],
    settings: Settings,
    agents: Agents,
) -> (replay::ReplayReport, EvidenceReport, Store) {
    replay_with(candles, settings, agents, None).await
}

async fn replay_with(
    candles: &[Candle],
    settings: Settings,
    agents: Agents,
    stored_answers: Option<StoredAnswers>,
) -> (replay::ReplayReport, EvidenceReport, Store) {
    let store = Store::open(&Location::Memory, DataKind::Replayed).await.unwrap();
    let limits = Limits { risk_percent: "0.01".parse().unwrap(), ..any_rr() };
    let replay_accounts =
        vec![PaperAccount { limits, equity: "100000000".parse().unwrap(), name: "a".parse().unwrap() }];
    let histories = vec![MarketHistory::new(market("SIM"), candles.to_vec())];
    let replay = Replay { agents, stored_answers, ..Replay::new(histories, Settings { replay_accounts, ..settings }) };
    (
        replay.run(Some(&store), |_| {}).await.unwrap(),
        EvidenceReport::read(&store, &TrialFilter::default()).await.unwrap(),
        store,
    )
}

fn in_mode(mode: Mode) -> Settings {
    Settings { mode, ..Settings::default() }
}

#[tokio::test]
async fn a_pair_is_what_an_account_really_made_and_is_the_same_in_either_mode() {
    let candles = simulated::candles(1, Timeframe::M15, 8_000);
    let (shadow, report, store) = replay(&candles, in_mode(Mode::Shadow), Agents::default()).await;
    let (active, again, _) = replay(&candles, in_mode(Mode::Active), Agents::default()).await;
    assert_eq!((&report.pairs, report.own_edge), (&again.pairs, again.own_edge));
    assert_eq!(
        report.pairs.len(),
        shadow.evaluations.iter().filter(|setup| setup.entry_decision == EntryDecision::Take).count()
    );

    let mut compared = [0; 3];
    for pair in &report.pairs {
        let id = &pair.evaluation_id;
        let made = |run: &replay::ReplayReport| {
            run.trades.iter().find(|trade| trade.evaluation_id == *id).map(|trade| trade.r)
        };
        let order = store.order(&OrderId::of_entry(id, &"a".parse().unwrap())).await.unwrap();
        let is_unmanaged =
            again.targets.armed.iter().all(|target| target.evaluation_id != *id || target.fired_at.is_none());
        let cancelled = order.filter(|live| live.state.life.status() == OrderStatus::Cancelled).map(|_| Decimal::ZERO);
        let cases = [
            (made(&shadow), pair.baseline_r),
            (cancelled, pair.baseline_r),
            (made(&active).filter(|_| is_unmanaged), pair.planner_r),
        ];
        for ((real, scored), count) in cases.into_iter().zip(&mut compared) {
            assert!(real.is_none_or(|real| (real - scored).abs() <= dec!(0.0001)), "{real:?} {pair:?}");
            *count += usize::from(real.is_some());
        }
        let setup = active.evaluations.iter().find(|setup| setup.id == *id).unwrap();
        assert_eq!(
            pair.floor_only_r,
            if setup.baseline.rr.get() >= dec!(1.5) { pair.baseline_r } else { Decimal::ZERO }
        );
        assert!(setup.plan.status != Status::Failed || pair.planner_r.is_zero());
    }
    assert!(compared.iter().all(|count| *count >= 5), "{compared:?}");
    assert!(report.targets.armed.is_empty() && !again.targets.armed.is_empty() && !report.possibly_seen_in_training);
}

#[tokio::test]
async fn a_plan_that_is_still_open_is_marked_at_the_last_close_and_ends_there_if_its_market_is_dropped() {
    let candles = simulated::candles(1, Timeframe::M15, 2_000);
    let (whole, ..) = replay(&candles, in_mode(Mode::Shadow), Agents::default()).await;
    let trade =
        whole.trades.iter().find(|trade| trade.closed_at.duration_since(trade.opened_at).as_hours() >= 2).unwrap();
    let until = candles.partition_point(|candle| candle.open_time <= trade.opened_at);
    let (_, report, store) = replay(&candles[..until], in_mode(Mode::Shadow), Agents::default()).await;
    let pair = report.pairs.iter().find(|pair| pair.evaluation_id == trade.evaluation_id).unwrap();
    let gain =
        trade.qty.times(trade.side.gain(trade.entry_price, candles[until - 1].close)).get() * trade.r / trade.pnl.get();
    assert!(pair.open && pair.baseline_r < gain && gain - pair.baseline_r < dec!(0.05), "{pair:?} {gain}");

    let read = async || EvidenceReport::read(&store, &TrialFilter::default()).await.unwrap();
    end_unwatched_trials(&store, &[market("SIM").id()]).await.unwrap();
    assert_eq!(read().await, report);
    end_unwatched_trials(&store, &[market("OTHER").id()]).await.unwrap();
    let ended = read().await;
    assert!(ended.pairs.contains(&Pair { open: false, unwatched: true, ..pair.clone() }));
    assert!(ended.notes.iter().any(|note| note.contains("no longer watched")));
    assert_eq!(store.markets_with_open_trials().await.unwrap(), []);
}

/// Aims at the farthest swing that price will reach before the stop, or if `is_bad`, at the first that it will not.
fn clairvoyant(asked: &Asked, candles: &[Candle], is_bad: bool) -> Say {
    if asked.turn() == 1 {
        return Say::Call("get_swings", json!({"side": "target", "limit": 50}));
    }
    let (context, price) = (asked.context(), |value: &Value| from_value::<Price>(value.clone()).unwrap());
    let (side, stop): (Side, _) =
        (from_value(context["side"].clone()).unwrap(), price(&context["baseline"]["stop_loss"]));
    let as_of: jiff::Timestamp = from_value(context["as_of"].clone()).unwrap();
    let later = &candles[candles.partition_point(|candle| candle.open_time < as_of)..];
    let future = || later.iter().take_while(|candle| side.is_ahead(candle.worst(side), stop));
    let is_reached = |level: &Value| future().any(|candle| side.is_ahead(candle.best(side), price(&level["price"])));
    let mut levels = asked.levels();
    levels
        .retain(|level| from_value::<Decimal>(level["rr"].clone()).unwrap() > dec!(1.5) && is_reached(level) != is_bad);
    match if is_bad { levels.first() } else { levels.last() } {
        Some(level) => submit(aimed_at(&context, level, &[])),
        None => submit(unchanged(&context)),
    }
}

#[tokio::test]
async fn a_planner_that_peeks_is_found_better_and_one_that_aims_to_miss_worse() {
    let candles = simulated::candles(2, Timeframe::M15, 30_000);
    for (is_bad, verdict) in [(false, EdgeVerdict::Better), (true, EdgeVerdict::Worse)] {
        let future = candles.clone();
        let provider = Provider::start(Wire::OpenAi, move |asked| clairvoyant(asked, &future, is_bad)).await;
        let (_, report, _) =
            replay(&candles, in_mode(Mode::Shadow), Agents { planner: provider.agent(120), ..Agents::default() }).await;
        assert_eq!(
            (report.judgement.verdict, report.possibly_seen_in_training),
            (verdict, true),
            "{}",
            report.judgement.explanation
        );
    }
}

/// How many of an active replay's trades made just their `managed_r`, of those whose plan the Sentinel changed.
fn managed_trades_that_agree(active: &replay::ReplayReport, evidence: &EvidenceReport) -> usize {
    let mut changed = 0;
    for trade in &active.trades {
        let pair = evidence.pairs.iter().find(|pair| pair.evaluation_id == trade.evaluation_id).unwrap();
        let managed_r = pair.managed_r.unwrap();
        assert!((trade.r - managed_r).abs() <= dec!(0.001), "{trade:?} {pair:?}");
        changed += usize::from(managed_r != pair.planner_r);
    }
    changed
}

#[tokio::test]
async fn shadow_mode_scores_what_the_rules_sentinel_would_really_do_in_active_mode() {
    let candles = simulated::candles(1, Timeframe::M15, 12_000);
    let (_, in_shadow, _) = replay(&candles, in_mode(Mode::Shadow), Agents::default()).await;
    let (active, ..) = replay(&candles, in_mode(Mode::Active), Agents::default()).await;
    assert!(managed_trades_that_agree(&active, &in_shadow) >= 5);

    let total = |way| in_shadow.results[&way].total_r;
    let management = &in_shadow.management;
    let mean = (total(Way::Managed) - total(Way::Planner)) / Decimal::from(management.scored);
    assert_eq!((management.own_edge.unwrap().mean_r, management.unscored), (mean.round_dp(4), 0));
    assert!(in_shadow.results.values().all(|result| result.gross.mean_r > result.net.mean_r));
}

#[tokio::test]
async fn a_model_sentinel_is_scored_where_it_was_asked_and_is_never_paid_for_a_trial() {
    let candles = simulated::candles(1, Timeframe::M15, 8_000);
    let provider = Provider::start(Wire::OpenAi, |_| assess("REDUCE", Value::Null, json!(50))).await;
    let agents = Agents { sentinel: provider.agent(120), ..Agents::default() };
    let (_, in_shadow, _) = replay(&candles, in_mode(Mode::Shadow), agents.clone()).await;
    assert!(provider.requests().await.is_empty() && in_shadow.pairs.iter().all(|pair| pair.managed_r.is_none()));
    assert!(in_shadow.management.explanation.contains("unscored") && !in_shadow.results.contains_key(&Way::Managed));

    let (active, evidence, _) = replay(&candles, in_mode(Mode::Active), agents).await;
    assert!(managed_trades_that_agree(&active, &evidence) >= 5);
    assert_eq!(provider.requests().await.len() as u64, active.summary.funnel.targets_fired);
}

#[tokio::test]
async fn the_entry_agent_is_scored_on_what_the_setups_that_it_rejected_would_have_made() {
    let candles = simulated::candles(1, Timeframe::M15, 8_000);
    let (_, choosy, _) = replay(&candles, in_mode(Mode::Shadow), Agents::default()).await;
    let off = AgentSettings { agent: AgentSpec::Off, ..AgentSettings::default() };
    let agents = Agents { entry: Agent::new(off, |_| None).unwrap(), ..Agents::default() };
    let (_, taking_all, _) = replay(&candles, in_mode(Mode::Shadow), agents).await;
    assert_eq!(taking_all.entry_agent, None);

    let score = choosy.entry_agent.as_ref().unwrap();
    let total = |report: &EvidenceReport| report.results[&Way::Baseline].total_r;
    let gain = (total(&choosy) - total(&taking_all)) / Decimal::from(taking_all.pairs.len());
    assert_eq!(score.own_edge.unwrap().mean_r, gain.round_dp(4));
    assert_eq!(score.rejected.unwrap().pairs, taking_all.pairs.len() - choosy.pairs.len());

    for by in [Dimension::Symbol, Dimension::Timeframe, Dimension::Side, Dimension::Source] {
        let groups = choosy.breakdown.iter().filter(|group| group.by == by);
        assert_eq!(groups.map(|group| group.setups).sum::<usize>(), choosy.pairs.len());
    }
}

#[tokio::test]
async fn stored_answers_meet_todays_floor_and_no_model_is_asked() {
    let (candles, provider) =
        (simulated::candles(1, Timeframe::M15, 4_000), Provider::start(Wire::OpenAi, all_roles).await);
    let agents = Agents { entry: provider.agent(120), planner: provider.agent(120), ..Agents::default() };
    let (_, first, store) = replay(&candles, in_mode(Mode::Shadow), agents).await;
    let asked = provider.requests().await.len();
    let stored = StoredAnswers::in_database(&store).await.unwrap();
    assert_eq!(replay_with(&candles, in_mode(Mode::Shadow), Agents::default(), stored.clone()).await.1, first);

    let mut stricter = in_mode(Mode::Active);
    stricter.setups.planner_min_rr = "12".parse().unwrap();
    let (run, second, _) = replay_with(&candles, stricter.clone(), Agents::default(), stored).await;
    assert!(run.evaluations.iter().all(|setup| setup.plan.rr.is_none_or(|rr| rr >= stricter.setups.planner_min_rr)));
    assert!((1..first.conduct.plans[&Status::Adjusted]).contains(&second.conduct.plans[&Status::Adjusted]));
    assert_eq!(provider.requests().await.len(), asked);
}
