//! `[[planners]]` in shadow, through the real desk.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use lastword_agents::{Agent, AgentSettings, PromptFile};
use lastword_engine::perps::Agents;
use lastword_gate::{
    names::Mode::{Active, Deterministic, Shadow},
    number::Within,
    plan::Cause,
    run::Role,
};
use lastword_research::{
    evidence::{EdgeVerdict, EvidenceReport},
    league::Standing,
};
use lastword_store::TrialFilter;

use crate::{
    harness::{Baseline::*, *},
    provider::*,
};

const PATIENT: i64 = 60;

fn named(name: &str, provider: &Provider) -> AgentSettings {
    AgentSettings { name: name.parse().ok(), ..settings(provider.wire, &provider.url(), PATIENT) }
}

fn guided(guidance: &str, settings: AgentSettings) -> Agent {
    let mut prompt = PromptFile::from(std::path::PathBuf::from("mine.md"));
    prompt.read_with(|_| Ok(guidance.into()));
    with_key(AgentSettings { prompt: Some(prompt), ..settings })
}

async fn report(harness: &Harness, planner: Option<&str>) -> EvidenceReport {
    let filter = TrialFilter { planner: planner.map(Into::into), ..TrialFilter::default() };
    EvidenceReport::read(&harness.store, &filter).await.unwrap()
}

async fn table(harness: &Harness) -> Vec<Standing> {
    let mut rows = report(harness, None).await.league.unwrap().planners;
    rows.sort_by(|one, other| one.name.cmp(&other.name));
    rows
}

/// Gives the desk a setup on another market, and waits for its rivals.
async fn another_setup(harness: &Harness, symbol: &str) {
    let (mut scanner, _, candles) = before_setup(market(symbol), ClearsFloor);
    harness.show(&mut scanner, &candles[0], Active).await;
    harness.desk.finish_rival_runs().await;
}

#[tokio::test]
async fn a_rival_neither_delays_nor_changes_a_trade_and_has_a_record_of_its_own() {
    for mode in [Shadow, Active] {
        let mut alone = Harness::new(ClearsFloor, Agents::default(), &[any_rr()]).await;
        let orders_alone = orders(&alone.step(mode).await);
        alone.desk.finish().await;

        let may_answer = Arc::new(AtomicBool::new(false));
        let gate = may_answer.clone();
        let script = move |asked: &Asked| {
            assert!(wait_until(|| gate.load(SeqCst)));
            look_then(asked, submit)
        };
        let provider = Provider::start(Wire::Anthropic, script).await;
        let agents = Agents { rivals: vec![with_key(named("bold", &provider))], ..Agents::default() };
        let mut harness = Harness::new(ClearsFloor, agents, &[any_rr()]).await;
        assert_eq!(orders(&harness.step(mode).await), orders_alone);
        may_answer.store(true, SeqCst);
        harness.desk.finish_rival_runs().await;
        harness.desk.finish().await;

        assert_eq!(harness.plan().await.applied, alone.plan().await.applied);
        assert_eq!(harness.count("targets").await, alone.count("targets").await);
        let rows = table(&harness).await;
        assert_eq!(Vec::from_iter(rows.iter().map(|row| (&*row.name, row.setups))), [("bold", 1), ("rules", 1)]);
        for (asked_for, record) in [(None, "rules"), (Some("bold"), "bold=anthropic::scripted")] {
            assert_eq!(report(&harness, asked_for).await.planners, [(record.to_owned(), 1)].into());
        }
    }
}

#[tokio::test]
async fn a_rival_is_not_asked_before_the_planner_has_answered_nor_in_deterministic_mode() {
    let slow = |asked: &Asked| Say::After(Duration::from_millis(200), look_then(asked, submit).into());
    let provider = Provider::start(Wire::OpenAi, slow).await;
    let rivals = vec![guided("I am the rival.", named("rival", &provider))];
    let agents = Agents { planner: provider.agent(PATIENT), rivals, ..Agents::default() };
    for mode in [Deterministic, Active] {
        let mut harness = Harness::new(ClearsFloor, agents.clone(), &[any_rr()]).await;
        harness.step(mode).await;
        harness.desk.finish_rival_runs().await;
    }
    let is_the_rivals = |asked: &Asked| asked.0.to_string().contains("I am the rival.");
    assert_eq!(Vec::from_iter(provider.requests().await.iter().map(is_the_rivals)), [false, false, true, true]);
}

#[tokio::test]
async fn each_planner_spends_only_its_own_budget() {
    let provider = Provider::start(Wire::OpenAi, all_roles).await;
    let thrifty = AgentSettings { daily_budget_tokens: Within::of::<200>(), ..named("thrifty", &provider) };
    let rivals = vec![with_key(thrifty), with_key(named("lavish", &provider))];
    let agents = Agents { planner: provider.agent(PATIENT), rivals, ..Agents::default() };
    let harness = Harness::new(ClearsFloor, agents, &[any_rr()]).await;
    for symbol in ["SIM", "OTHER", "THIRD"] {
        another_setup(&harness, symbol).await;
    }
    let day = harness.context.terms.as_of;
    assert_eq!(harness.store.spend(Role::Planner, day).await.unwrap().tokens, 660);
    for (name, tokens) in [("thrifty", 220), ("lavish", 660)] {
        assert_eq!(harness.store.rival_spend(&name.parse().unwrap(), day).await.unwrap().tokens, tokens);
    }
    let thrifty = table(&harness).await.pop().unwrap();
    assert_eq!((thrifty.verdict, thrifty.failures), (EdgeVerdict::Failing, [(Cause::Unavailable, 2)].into()));
}

#[tokio::test]
async fn a_changed_prompt_starts_a_new_record() {
    let provider = Provider::start(Wire::OpenAi, all_roles).await;
    let agents = |guidance| Agents {
        planner: guided(guidance, settings(provider.wire, &provider.url(), PATIENT)),
        rivals: vec![guided(guidance, named("rival", &provider))],
        ..Agents::default()
    };
    let mut harness = Harness::new(ClearsFloor, agents("Wait."), &[any_rr()]).await;
    harness.step(Active).await;
    harness.desk.finish_rival_runs().await;
    harness.agents = agents("abc");
    harness.restart().await;
    while harness.count("trials").await == 2 {
        harness.step(Active).await;
        harness.desk.finish_rival_runs().await;
    }
    assert_eq!(table(&harness).await.len(), 4);
    for (asked_for, record) in [(None, "openai::scripted#ba7816bf"), (Some("rival"), "rival=openai::scripted#ba7816bf")]
    {
        assert_eq!(report(&harness, asked_for).await.planners, [(record.to_owned(), 1)].into());
    }
}
