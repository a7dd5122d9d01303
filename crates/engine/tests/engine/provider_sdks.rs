//! The providers' official SDKs against our requests and the scripted servers, so that neither is only our own reading.

use serde_json::{Value, json};

use crate::{provider::*, venues::sdks::python, wires::SETUPS};

/// Looks, answers in prose, and repairs that, so that every kind of message is sent.
fn every_kind_of_turn(asked: &Asked) -> Say {
    match asked.turn() {
        2 => Say::Calls(vec![("get_context".into(), json!({})), ("no_such_tool".into(), json!({}))], "Hm.".into()),
        3 => Say::Text("Keep it.".into()),
        5 => Say::CutOff("submit_plan", json!({})),
        _ => Say::Call("get_swings", json!({"limit": 2})),
    }
}

#[tokio::test]
#[ignore = "needs the official Python SDKs"]
async fn our_requests_fit_each_sdks_types_and_it_reads_the_fakes_replies() {
    let mut providers = Vec::new();
    let mut cases = Vec::new();
    for wire in PROVIDERS.into_iter().chain([Wire::OpenAi]) {
        let provider = Provider::start(wire, every_kind_of_turn).await;
        let (verdict, _) = provider.agent(60).plan(&SETUPS[0], SETUPS[0].context.terms.as_of).await;
        assert!(verdict.is_err());
        let requests: Vec<Value> = provider.requests().await.into_iter().map(|asked| asked.0).collect();
        cases.push(json!({"wire": format!("{wire:?}"), "url": provider.url(), "key": KEY, "requests": requests}));
        providers.push(provider);
    }
    // The check itself has to notice a key that no SDK knows.
    let mut spoiled = cases[0].clone();
    spoiled["requests"][1]["input"][1]["surprise"] = true.into();
    cases.push(spoiled);

    let reports = python("check_models.py", &cases.into());
    let calls = json!([["get_swings"], ["get_context", "no_such_tool"], [], ["get_swings"], ["submit_plan"]]);
    for (index, provider) in providers.iter().enumerate() {
        assert_eq!(reports[index], json!({"faults": [], "calls": calls}), "{:?}", provider.wire);
    }
    assert_ne!(reports[providers.len()]["faults"], json!([]));
}
