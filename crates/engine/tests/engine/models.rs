//! Both agents against scripted providers, through the real desk.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use lastword_agents::{Agent, AgentSettings};
use lastword_engine::{perps::Agents, readings::LastModelRun};
use lastword_gate::{
    names::{
        Mode::{self, *},
        Venue,
    },
    order::EntryOrder,
    plan::{Cause, ErrorCode, Source, Status},
    run::ToolResult,
};
use lastword_market::Market;
use lastword_store::{DataKind, Location, Store};
use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use crate::{
    harness::{Baseline::*, *},
    provider::*,
};

const PATIENT: i64 = 60;
const NEVER: Duration = Duration::from_secs(600);

async fn run(planner: Agent, baseline: Baseline, mode: Mode) -> (Harness, Vec<EntryOrder>) {
    let mut harness = Harness::new(baseline, Agents { planner, ..Agents::default() }, &[any_rr()]).await;
    let orders = orders(&harness.step(mode).await);
    (harness, orders)
}

/// A failure falls back to the whole baseline if that clears the floor, and otherwise trades nothing.
async fn assert_fails_safely(harness: &Harness, orders: &[EntryOrder], cause: Cause) {
    let applied = harness.plan().await.applied;
    let brackets: Vec<_> = orders.iter().map(|order| order.bracket).collect();
    if harness.context.baseline_clears_floor {
        assert_eq!((applied.source, applied.status), (Source::DeterministicFallback, Status::Fallback));
        assert_eq!(brackets, [harness.context.terms.baseline_bracket()]);
    } else {
        assert_eq!((applied.source, applied.status, brackets), (Source::Rejected, Status::Failed, vec![]));
        assert_eq!(harness.scanner.clone().take_counts().reaching(lastword_market::setup::PoiState::Executed), 0);
    }
    assert_eq!(applied.cause, Some(cause));
    assert_eq!(harness.count("targets").await, 0);
}

/// Runs the script on every wire format and both kinds of baseline. Returns how many requests each run made.
async fn fails_with(cause: Cause, deadline: i64, script: fn(&Asked) -> Say) -> usize {
    let one = async |wire, baseline| {
        let provider = Provider::start(wire, script).await;
        let (harness, orders) = run(provider.agent(deadline), baseline, Active).await;
        assert_fails_safely(&harness, &orders, cause).await;
        provider.requests().await.len()
    };
    let cases = WIRES.into_iter().flat_map(|wire| [one(wire, ClearsFloor), one(wire, UnderFloor)]);
    futures::future::join_all(cases).await.into_iter().max().unwrap()
}

fn invented(mut answer: Value) -> Value {
    answer["take_profit"]["level_id"] = json!("a-round-number");
    answer
}

/// A copy brings PostgreSQL's rows into the folder, where they can be read as bytes.
async fn everything_stored(harness: &Harness) -> String {
    let copy = Store::open(&Location::File(harness.folder.path().join("copy.db")), DataKind::Simulated).await.unwrap();
    harness.store.copy_into(&copy, drop).await.unwrap().commit().await.unwrap();
    let files = std::fs::read_dir(harness.folder.path()).unwrap();
    files.map(|file| String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap()).into_owned()).collect()
}

#[tokio::test]
async fn a_valid_plan_is_applied_and_recorded_with_its_trace() {
    for wire in WIRES {
        let provider = Provider::start(wire, |asked| look_then(asked, submit)).await;
        let (harness, orders) = run(provider.agent(PATIENT), UnderFloor, Active).await;
        let story = harness.plan().await;
        assert_eq!((story.applied.source, story.applied.status), (Source::Planner, Status::Adjusted));
        assert_eq!(orders[0].bracket.take_profit, story.proposal.unwrap().take_profit.unwrap().price);
        assert_eq!(orders[0].bracket.stop_loss, story.baseline.levels.stop_loss);
        let usage = story.run.unwrap().trace.usage;
        assert_eq!((usage.input_tokens, usage.output_tokens), (200, 20));
        assert_eq!(harness.count("targets").await, 1);
    }
}

#[tokio::test]
async fn an_answer_can_come_as_fenced_text() {
    for wire in WIRES {
        let provider =
            Provider::start(wire, |asked| look_then(asked, |plan| Say::Text(format!("```json\n{plan}\n```")))).await;
        let (harness, _) = run(provider.agent(PATIENT), UnderFloor, Active).await;
        assert_eq!(harness.plan().await.applied.status, Status::Adjusted);
        assert!(!everything_stored(&harness).await.contains(REASONING));
    }
}

#[tokio::test]
async fn silence_is_a_timeout() {
    fails_with(Cause::Timeout, 1, |_| Say::After(NEVER, Say::Text(String::new()).into())).await;
}

#[tokio::test]
async fn a_late_answer_changes_nothing() {
    for wire in WIRES {
        let late =
            |asked: &Asked| look_then(asked, |plan| Say::After(Duration::from_millis(1_300), submit(plan).into()));
        let provider = Provider::start(wire, late).await;
        let (mut harness, orders) = run(provider.agent(1), UnderFloor, Active).await;
        tokio::time::sleep(Duration::from_millis(800)).await;
        harness.step(Active).await;
        assert_fails_safely(&harness, &orders, Cause::Timeout).await;
        assert_eq!(harness.brokers[0].sends(), 0);
    }
}

fn too_many_requests(retry_after: &str) -> Say {
    let body = json!({"error": {"type": "rate_limit_error", "message": "Slow down."}});
    Say::Http(ResponseTemplate::new(429).insert_header("retry-after", retry_after).set_body_json(body))
}

#[tokio::test]
async fn a_429_is_retried_twice_unless_the_wait_would_pass_the_deadline() {
    assert_eq!(fails_with(Cause::ModelError, PATIENT, |_| too_many_requests("0.01")).await, 3);
    assert_eq!(fails_with(Cause::ModelError, PATIENT, |_| too_many_requests("61")).await, 1);
    for wire in WIRES {
        let is_first = AtomicBool::new(true);
        let script = move |asked: &Asked| {
            if is_first.swap(false, SeqCst) { too_many_requests("0") } else { look_then(asked, submit) }
        };
        let provider = Provider::start(wire, script).await;
        assert_eq!(
            run(provider.agent(PATIENT), UnderFloor, Active).await.0.plan().await.applied.status,
            Status::Adjusted
        );
    }
}

#[tokio::test]
async fn a_cut_off_reply_is_discarded_even_if_what_arrived_is_valid() {
    fails_with(Cause::Malformed, PATIENT, |asked| look_then(asked, |plan| Say::CutOff("submit_plan", plan))).await;
}

#[tokio::test]
async fn broken_replies_are_model_errors() {
    fn ok(body: impl Into<String>) -> Say {
        Say::Http(ResponseTemplate::new(200).set_body_string(body))
    }
    fails_with(Cause::ModelError, PATIENT, |_| ok(r#"{"choices": [{"mess"#)).await;
    fails_with(Cause::ModelError, PATIENT, |_| ok(r#"{"error": {"code": 502, "message": "upstream"}}"#)).await;
    fails_with(Cause::ModelError, PATIENT, |_| ok("[".repeat(100_000))).await;
    fails_with(Cause::ModelError, PATIENT, |_| ok(" ".repeat(3 << 20))).await;
}

#[tokio::test]
async fn a_server_that_is_not_there_is_unavailable() {
    // Bound but not listening, so the port stays ours and refuses connections.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let planner = agent(Wire::OpenAi, &format!("http://{}/v1", socket.local_addr().unwrap()), PATIENT);
    let (harness, orders) = run(planner, ClearsFloor, Active).await;
    assert_fails_safely(&harness, &orders, Cause::Unavailable).await;
    assert!(status_line(&harness).await.unwrap().contains("last run failed: unavailable (no reply from"));
}

/// What `status` says of the planner.
async fn status_line(harness: &Harness) -> Option<String> {
    harness.store.reading::<LastModelRun>("planner").await.unwrap().unwrap().fault()
}

#[tokio::test]
async fn a_provider_that_refuses_the_repair_turn_is_quoted_by_status() {
    let script = |asked: &Asked| match asked.turn() {
        3 => Say::Http(Wire::Anthropic.refuse(&Refusal::saying("Your credit balance is too low."))),
        _ => look_then(asked, |plan| submit(invented(plan))),
    };
    let provider = Provider::start(Wire::Anthropic, script).await;
    let (harness, _) = run(provider.agent(PATIENT), ClearsFloor, Active).await;
    let line = status_line(&harness).await.unwrap();
    assert!(line.contains("model_error (anthropic answered HTTP 400") && line.contains("balance is too low"), "{line}");
}

#[tokio::test]
async fn an_invented_level_gets_one_repair_turn_and_no_more() {
    assert_eq!(
        fails_with(Cause::ValidationFailed, PATIENT, |asked| look_then(asked, |plan| submit(invented(plan)))).await,
        3
    );
}

#[tokio::test]
async fn a_real_level_is_unknown_unless_a_tool_returned_it_in_this_run() {
    let honest = Provider::start(Wire::OpenAi, |asked| look_then(asked, submit)).await;
    run(honest.agent(PATIENT), ClearsFloor, Active).await;
    let plan = adjusted(&honest.requests().await[1]);

    let from_memory = Provider::start(Wire::OpenAi, move |_| submit(plan.clone())).await;
    let (harness, orders) = run(from_memory.agent(PATIENT), ClearsFloor, Active).await;
    assert_fails_safely(&harness, &orders, Cause::ValidationFailed).await;
    assert!(harness.plan().await.applied.errors.iter().all(|error| error.code == ErrorCode::UnknownLevel));
}

#[tokio::test]
async fn the_repair_turn_names_the_errors_and_the_citable_levels() {
    for wire in WIRES {
        let script =
            |asked: &Asked| look_then(asked, |plan| submit(if asked.turn() == 2 { invented(plan) } else { plan }));
        let provider = Provider::start(wire, script).await;
        let story = run(provider.agent(PATIENT), UnderFloor, Active).await.0.plan().await;
        assert_eq!(story.applied.status, Status::Adjusted);
        let refused: Vec<_> = story.run.unwrap().attempts.iter().map(|attempt| attempt.failure.is_some()).collect();
        assert_eq!(refused, [true, false]);

        let repair = provider.requests().await.remove(2);
        let told = *repair.said().last().unwrap();
        assert!(told.contains("UNKNOWN_LEVEL") && told.contains(repair.levels()[0]["id"].as_str().unwrap()));
    }
}

#[tokio::test]
async fn a_model_that_never_answers_gets_six_turns_with_the_same_tools_and_is_warned_before_the_last() {
    for wire in WIRES {
        let script = |asked: &Asked| match asked.turn() {
            1 => Say::Call("place_order", json!({"qty": 1})),
            2 => Say::Call("get_fvgs", json!({"timeframe": "7m"})),
            3 => Say::Call("get_candles", json!({"limit": "1000000", "timeframe": null})),
            _ => Say::Call("get_context", json!({})),
        };
        let provider = Provider::start(wire, script).await;
        let (harness, orders) = run(provider.agent(PATIENT), ClearsFloor, Active).await;
        assert_fails_safely(&harness, &orders, Cause::Malformed).await;
        let offered: Vec<_> = provider.requests().await.iter().map(|asked| asked.tools().len()).collect();
        assert_eq!(offered, [10; 6]);
        let is_warned = |asked: &Asked| asked.said().last().unwrap().contains("One turn is left: call submit_plan");
        assert_eq!(provider.requests().await.iter().position(is_warned), Some(5));
        let results: Vec<_> =
            harness.plan().await.run.unwrap().trace.tool_calls.into_iter().map(|call| call.result).collect();
        assert!(matches!(
            results[..],
            [ToolResult::Error(_), ToolResult::Error(_), ToolResult::Candles(100), ToolResult::Context, _]
        ));
    }
}

#[tokio::test]
async fn a_stop_side_level_comes_with_its_buffer_and_zones_come_as_edges() {
    let provider = Provider::start(Wire::OpenAi, |_| Say::Call("get_order_blocks", json!({}))).await;
    let (harness, _) = run(provider.agent(PATIENT), ClearsFloor, Active).await;
    let (terms, levels) = (&harness.context.terms, provider.requests().await[1].levels());
    let price = |level: &Value, key: &str| level[key].as_str().unwrap().parse::<lastword_gate::units::Price>().unwrap();
    assert!(levels.is_sorted_by_key(|level| terms.entry.distance_to(price(level, "raw_price"))) && levels.len() <= 20);
    assert!(levels.iter().any(|level| level["side"] == "stop") && levels.iter().any(|level| level["side"] == "target"));
    for level in &levels {
        let raw = price(level, "raw_price");
        let buffer =
            if terms.side.is_ahead(raw, terms.entry) { 0.into() } else { raw.get() * rust_decimal::dec!(0.002) };
        assert_eq!(price(level, "price"), terms.round(raw.shifted(-terms.side.signed(buffer))));
        assert!(["-top", "-bottom"].iter().any(|edge| level["id"].as_str().unwrap().ends_with(edge)));
    }
}

#[tokio::test]
async fn a_plan_whose_run_or_triggers_cannot_be_stored_is_not_applied() {
    for (wire, table) in WIRES.into_iter().flat_map(|wire| [(wire, "planner_runs"), (wire, "targets")]) {
        for baseline in [ClearsFloor, UnderFloor] {
            let provider = Provider::start(wire, |asked| look_then(asked, submit)).await;
            let mut harness =
                Harness::new(baseline, Agents { planner: provider.agent(PATIENT), ..Agents::default() }, &[any_rr()])
                    .await;
            harness.break_writes(&format!("INSERT ON {table}")).await;
            let orders = orders(&harness.step(Active).await);
            assert_fails_safely(&harness, &orders, Cause::PersistenceFailed).await;
            assert_eq!(harness.count("planner_runs").await, 0);
        }
    }
}

#[tokio::test]
async fn reasoning_goes_back_to_the_provider_and_nowhere_else() {
    for wire in WIRES {
        let script = |asked: &Asked| match asked.turn() {
            1 => look_then(asked, submit),
            2 => Say::Text("I would keep it.".into()),
            _ => {
                Say::Http(ResponseTemplate::new(400).set_body_json(json!({"error": {"message": asked.0.to_string()}})))
            }
        };
        let provider = Provider::start(wire, script).await;
        let (harness, _) = run(provider.agent(PATIENT), ClearsFloor, Active).await;
        let last = provider.requests().await.pop().unwrap();
        assert_eq!(last.turn(), 3);
        assert!(last.0.to_string().matches(REASONING).count() >= 4);
        let stored = everything_stored(&harness).await;
        assert!(stored.contains("I would keep it.") && stored.contains("HTTP 400") && !stored.contains(REASONING));
    }
}

#[tokio::test]
async fn a_key_that_the_provider_quotes_is_not_stored() {
    let refusal = |_: &Asked| {
        Say::Http(ResponseTemplate::new(401).set_body_json(json!([{"error": {"message": format!("Bad key {KEY}")}}])))
    };
    let provider = Provider::start(Wire::OpenAi, refusal).await;
    let stored = everything_stored(&run(provider.agent(PATIENT), ClearsFloor, Active).await.0).await;
    assert!(stored.contains("Bad key [key]") && !stored.contains(KEY));
}

#[test]
fn a_missing_key_names_its_variable() {
    for (agent, variable) in
        [("anthropic::m", Some("ANTHROPIC_API_KEY")), ("gemini::m", Some("GEMINI_API_KEY")), ("ollama::m", None)]
    {
        let settings = AgentSettings { agent: agent.parse().unwrap(), ..AgentSettings::default() };
        let error = Agent::new(settings, |_| Some(" ".into())).err().map(|error| error.to_string());
        assert_eq!(error.as_ref().map(|error| error.contains(variable.unwrap())), variable.map(|_| true), "{error:?}");
    }
}

#[tokio::test]
async fn deterministic_mode_and_stocks_never_start_the_planner() {
    let provider = Provider::start(Wire::OpenAi, |asked| look_then(asked, submit)).await;
    let (harness, orders_placed) = run(provider.agent(PATIENT), UnderFloor, Deterministic).await;
    assert_eq!((harness.plan().await.applied.status, orders_placed.len()), (Status::Validated, 1));
    let (mut stock, _, candles) = before_setup(Market { venue: Venue::Alpaca, ..market("STOCK") }, UnderFloor);
    assert_eq!(orders(&harness.show(&mut stock, &candles[0], Active).await).len(), 1);
    assert_eq!((provider.requests().await.len(), harness.count("planner_runs").await), (0, 0));
}

#[tokio::test]
async fn shadow_orders_the_baseline_without_waiting_and_records_the_plan_late() {
    let may_answer = Arc::new(AtomicBool::new(false));
    let gate = may_answer.clone();
    let script = move |asked: &Asked| {
        wait_until(|| gate.load(SeqCst));
        look_then(asked, submit)
    };
    let provider = Provider::start(Wire::Anthropic, script).await;
    let (harness, orders) = run(provider.agent(PATIENT), UnderFloor, Shadow).await;
    assert_eq!(orders[0].bracket, harness.context.terms.baseline_bracket());
    assert!(harness.plan().await.run.is_none());

    may_answer.store(true, SeqCst);
    harness.desk.finish().await;
    let story = harness.plan().await;
    assert_eq!((story.applied.status, story.applied.cause), (Status::Shadow, None));
    assert_eq!(story.applied.take_profit, Some(story.baseline.levels.take_profit));
    assert_ne!(story.proposal.unwrap().take_profit.unwrap().price, story.baseline.levels.take_profit);
    assert_eq!((harness.count("planner_runs").await, harness.count("targets").await), (1, 0));
}

#[tokio::test]
async fn a_shadow_run_that_cannot_be_stored_says_so_and_the_order_stands() {
    let mut harness = Harness::new(ClearsFloor, Agents::default(), &[any_rr()]).await;
    harness.break_writes("INSERT ON planner_runs").await;
    assert_eq!(orders(&harness.step(Shadow).await).len(), 1);
    harness.desk.finish().await;
    let applied = harness.plan().await.applied;
    assert_eq!((applied.status, applied.cause), (Status::Shadow, Some(Cause::PersistenceFailed)));
}

#[tokio::test]
async fn the_agents_overlap_and_an_entry_rejection_beats_a_finished_plan() {
    for wire in WIRES {
        // Each server answers only once the other has been asked, so agents that took turns would never finish.
        let (entry_asked, plan_turns, overlaps) =
            (Arc::new(AtomicBool::new(false)), Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
        let (asked_flag, turns, met) = (entry_asked.clone(), plan_turns.clone(), overlaps.clone());
        let planner = Provider::start(wire, move |asked| {
            met.fetch_add(wait_until(|| asked_flag.load(SeqCst)).into(), SeqCst);
            turns.fetch_add(1, SeqCst);
            look_then(asked, submit)
        });
        let met = overlaps.clone();
        let entry = Provider::start(wire, move |asked| {
            assert!(!asked.is_planner());
            entry_asked.store(true, SeqCst);
            met.fetch_add(wait_until(|| plan_turns.load(SeqCst) == 2).into(), SeqCst);
            Say::After(
                Duration::from_millis(100),
                Say::Call("submit_decision", json!({"decision": "REJECT", "reasons": ["No."]})).into(),
            )
        });
        let (planner, entry) = (planner.await, entry.await);
        let agents = Agents { planner: planner.agent(PATIENT), entry: entry.agent(PATIENT), ..Agents::default() };
        let mut harness = Harness::new(UnderFloor, agents, &[any_rr()]).await;
        assert!(account_events(&harness.step(Active).await).is_empty());
        assert_eq!((harness.plan().await.applied.status, overlaps.load(SeqCst)), (Status::Adjusted, 3));
        assert_eq!(harness.count("targets WHERE status <> 'inactive'").await, 0);
    }
}

#[tokio::test]
async fn only_a_valid_take_from_the_entry_agent_leads_to_an_order() {
    type Script = fn(&Asked) -> Say;
    let scripts: [(Script, usize); 4] = [
        (|_| Say::Call("submit_decision", json!({"decision": "TAKE", "reasons": ["Aligned."]})), 1),
        (|_| Say::Call("submit_decision", json!({"decision": "TAKE", "reasons": ["Aligned."], "qty": 5})), 0),
        (|_| Say::Text("TAKE".into()), 0),
        (|_| Say::After(NEVER, Say::Text(String::new()).into()), 0),
    ];
    for (script, expected) in scripts {
        let provider = Provider::start(Wire::OpenAi, script).await;
        let entry = provider.agent(if expected == 1 { PATIENT } else { 1 });
        let mut harness = Harness::new(ClearsFloor, Agents { entry, ..Agents::default() }, &[any_rr()]).await;
        assert_eq!(orders(&harness.step(Active).await).len(), expected);
    }
}
