//! Blind runs, as the providers' servers see them.

use std::collections::BTreeSet;

use jiff::Timestamp;
use lastword_agents::{Agent, AgentSettings, Api};
use lastword_engine::{
    perps::Agents,
    settings::{PaperAccount, Settings},
};
use lastword_fakes::model::*;
use lastword_gate::{
    ids::{EvaluationId, SourceName},
    manage::{Action, Landmark},
    names::{Mode, Side},
    plan::{ErrorCode, LevelTool, Status, baseline_errors},
    units::Price,
};
use lastword_market::{
    Candle, Market, Timeframe,
    outside::{Arrival, RawSignal},
    setup::{Scanner, Touch},
    signal::Signal,
};
use lastword_research::replay::{MarketHistory, Replay};
use lastword_venues::simulated;
use rust_decimal::{Decimal, dec};
use serde_json::{Value, json};

use crate::market;

const SYMBOL: &str = "ETHUSDT";

fn agent(provider: &Provider) -> Agent {
    let settings = AgentSettings {
        agent: provider.wire.agent().parse().unwrap(),
        api: (provider.wire == Wire::Responses).then_some(Api::Responses),
        model_url: Some(provider.url()),
        ..AgentSettings::default()
    };
    Agent::new(settings, |_| Some(KEY.to_owned())).unwrap()
}

/// The simulated market with its prices multiplied by `scale`, and with volumes.
fn history(scale: Decimal, count: usize) -> MarketHistory {
    let scaled = |(candle, number): (Candle, i64)| {
        let prices = [candle.open, candle.high, candle.low, candle.close].map(|it| Price::clamped(it.get() * scale));
        Candle::new(candle.open_time, prices, format!("{}.125", 5_000 + number).parse().ok()).unwrap()
    };
    let candles = simulated::candles(1, Timeframe::M15, count).into_iter().zip(0..).map(scaled).collect();
    let tick = (dec!(0.01) * scale).to_string().parse().unwrap();
    MarketHistory::new(Market { tick, ..market(SYMBOL) }, candles)
}

/// The first sound setups of a history, and its scanner just after the last of them.
fn setups(history: MarketHistory, count: usize) -> (Vec<Signal>, Scanner) {
    let mut scanner = Scanner::new(history.market, Default::default(), Default::default());
    let found = history.candles.iter().filter_map(|candle| scanner.push(candle).unwrap());
    let setups = Vec::from_iter(found.filter(|it| baseline_errors(&it.context.terms).is_empty()).take(count));
    assert_eq!(setups.len(), count);
    (setups, scanner)
}

fn number(value: &Value) -> Decimal {
    value.as_str().unwrap().parse().unwrap()
}

/// Calls every tool. Then it misquotes a price, so that its repair turn quotes prices and ids, and then it answers with
/// a price and an id in its prose.
fn nosy(asked: &Asked) -> Say {
    if asked.turn() == 1 {
        let tools = LevelTool::ALL
            .map(|tool| tool.to_string())
            .into_iter()
            .chain(["get_candles", "get_context"].map(String::from));
        return Say::Calls(tools.map(|tool| (tool, json!({"limit": 6}))).collect(), String::new());
    }
    let context = asked.context();
    let levels = asked.levels();
    let mut level =
        levels.iter().filter(|it| it["side"] == "target").max_by_key(|it| number(&it["rr"])).unwrap().clone();
    let [price, id, symbol] = [&level["price"], &level["id"], &context["symbol"]].map(|it| it.as_str().unwrap());
    let prose = format!("On {symbol}, {id} at {price} is 2.5 R away.");
    if asked.turn() == 2 {
        level["price"] = (number(&level["price"]) * dec!(1.01)).to_string().into();
    }
    if asked.is_planner() {
        let mut plan = aimed_at(&context, &level, std::slice::from_ref(&level));
        plan["management_triggers"][0]["rationale"] = prose.into();
        submit(plan)
    } else if asked.is_sentinel() && asked.turn() == 2 {
        assess("DEFEND", cited(&level), Value::Null)
    } else if asked.is_sentinel() {
        assess("HOLD", Value::Null, Value::Null)
    } else {
        Say::Call("submit_decision", json!({"decision": "TAKE", "reasons": [prose]}))
    }
}

/// Has all three roles look at a setup, and the planner at an outside signal too.
async fn ask_every_role(agent: &Agent, setup: &Signal, scanner: &Scanner) {
    let terms = &setup.context.terms;
    let now = terms.as_of;
    agent.decide_entry(setup, now).await;
    let (_, run) = agent.plan(setup, now).await;
    assert_eq!(run.attempts.len(), 2);

    let landmark = Landmark::Level(run.proposal().unwrap().management_triggers.remove(0));
    let touch = Touch {
        event: landmark.event_name(),
        fired_price: landmark.price().unwrap(),
        landmark,
        venue: terms.venue,
        poi: setup.context.poi().cloned(),
        planner_run_id: None,
    };
    let review = scanner.review(setup.id().clone(), touch, terms.baseline_bracket(), terms.last_price, now);
    assert_eq!(agent.reassess(&review, now).await.attempts.len(), 2);

    let fields = [("symbol", SYMBOL), ("side", "long"), ("source", "ether-bot"), ("id", "ether-1"), ("note", "Ether!")];
    let mut fields = Vec::from(fields.map(|(name, value)| (name.to_owned(), value.to_owned())));
    fields.push(("entry".into(), terms.last_price.shifted(Decimal::ONE).to_string()));
    let request = RawSignal::from_fields(fields).unwrap().parse(&SourceName::of_people()).unwrap();
    let arrival = Arrival { id: EvaluationId::new("outside"), account: None, last_price: terms.last_price, now };
    let _ = agent.plan(&scanner.signal_from(&request, Side::Long, arrival).unwrap(), now).await;
}

/// Every word of every request, from the bytes that were sent.
async fn words_sent(provider: &Provider) -> BTreeSet<String> {
    let sent = Vec::from_iter(provider.requests().await.iter().map(|asked| asked.0.to_string())).join(" ");
    let words = sent.split(|letter: char| !letter.is_alphanumeric() && letter != '.');
    words.map(|word| word.trim_end_matches('.').to_lowercase()).collect()
}

#[tokio::test]
async fn no_request_of_any_role_holds_the_real_symbol_dates_prices_or_volumes() {
    let (setups, scanner) = setups(history(Decimal::ONE, 4_000), 8);
    let setup = &setups[7];
    let terms = &setup.context.terms;
    let distances = [terms.min_stop_distance, setup.context.market.atr].map(|distance| distance.to_string());
    let names = ["ethusdt", "bybit", "ether", "0.01", setup.id().as_str(), &distances[0], &distances[1]];
    for wire in PROVIDERS {
        let seeing = Provider::start(wire, nosy).await;
        let blind = Provider::start(wire, nosy).await;
        ask_every_role(&agent(&seeing), setup, &scanner).await;
        ask_every_role(&agent(&blind).blind(), setup, &scanner).await;
        assert_eq!(blind.requests().await.len(), seeing.requests().await.len());

        let is_price_or_volume = |word: &str| word.contains('.') && word.parse().is_ok_and(|it: f64| it > 1_000.0);
        let is_date = |word: &str| word == "2025" || (word.starts_with("2025") && word.contains('t'));
        let mut real = words_sent(&seeing).await;
        real.retain(|word| names.contains(&word.as_str()) || is_price_or_volume(word) || is_date(word));
        assert!(real.len() > 100 && names.iter().all(|name| real.contains(*name)), "{real:?}");
        let sent = words_sent(&blind).await;
        assert_eq!(Vec::from_iter(sent.intersection(&real)), [""; 0], "{wire:?}");
    }
}

#[tokio::test]
async fn the_record_of_a_blind_run_is_that_of_a_seeing_one_at_any_scale_of_prices() {
    let provider = Provider::start(Wire::OpenAi, nosy).await;
    let seeing = agent(&provider);
    for scale in [dec!(0.000_000_01), dec!(0.001), dec!(1), dec!(25), dec!(10_000)] {
        for setup in setups(history(scale, 4_000), 4).0 {
            let now = setup.context.terms.as_of;
            let (verdict, run) = seeing.plan(&setup, now).await;
            let (blind_verdict, blind_run) = seeing.blind().plan(&setup, now).await;
            assert_eq!(blind_verdict, verdict);
            assert_eq!((blind_run.proposal(), &blind_run.evidence), (run.proposal(), &run.evidence));
            assert_eq!((blind_run.trace.started_at, blind_run.trace.blind, run.trace.blind), (now, true, false));

            let refusal = blind_run.attempts[0].failure.as_ref().unwrap();
            let misquoted = refusal.errors.iter().find(|error| error.code == ErrorCode::PriceNotLevel).unwrap();
            let level = run.proposal().unwrap().take_profit.unwrap();
            assert!(misquoted.message.contains(&format!("`{}` is at {}", level.level_id, level.price)), "{misquoted}");
        }
    }
}

#[tokio::test]
async fn each_setup_has_its_own_disguise_on_every_run_which_keeps_weekday_sessions_and_ratios() {
    let provider = Provider::start(Wire::OpenAi, |asked| submit(unchanged(&asked.context()))).await;
    let (setups, _) = setups(history(Decimal::ONE, 4_000), 10);
    for setup in setups.iter().chain(&setups) {
        let _ = agent(&provider).blind().plan(setup, setup.context.terms.as_of).await;
    }
    let shown = Vec::from_iter(provider.requests().await.iter().map(Asked::context));
    assert_eq!(shown[..10], shown[10..]);

    let mut factors = BTreeSet::new();
    for (setup, shown) in setups.iter().zip(&shown) {
        let terms = &setup.context.terms;
        let as_of: Timestamp = shown["as_of"].as_str().unwrap().parse().unwrap();
        let moved = as_of.duration_since(terms.as_of);
        assert!(moved.as_secs() % (7 * 86_400) == 0 && moved.as_hours() > 19 * 365 * 24, "{as_of}");
        for session in lastword_market::Session::ALL {
            assert_eq!(session.window(as_of).start - moved, session.window(terms.as_of).start);
        }
        let factor = number(&shown["entry"]) / terms.entry.get();
        assert_eq!(number(&shown["baseline"]["stop_loss"]), terms.baseline.stop_loss.get() * factor);
        assert_ne!(number(&shown["entry"]) / number(&shown["tick_size"]), terms.entry.get() / terms.tick_size.get());
        factors.insert(factor);
    }
    assert_eq!(factors.len(), 10);
}

#[tokio::test]
async fn scripted_agents_trade_the_same_blind_and_seeing() {
    let script = |asked: &Asked| if asked.is_sentinel() { defend(asked) } else { honest(asked) };
    let provider = Provider::start(Wire::Anthropic, script).await;
    let seeing =
        Agents { entry: agent(&provider), planner: agent(&provider), sentinel: agent(&provider), ..Agents::default() };
    let mut reports = Vec::new();
    for agents in [seeing.clone().blind(), seeing] {
        let replay_accounts = vec![PaperAccount::named("a".parse().unwrap())];
        let settings = Settings { mode: Mode::Active, replay_accounts, ..Settings::default() };
        let replay = Replay { agents, ..Replay::new(vec![history(Decimal::ONE, 5_000)], settings) };
        reports.push(replay.run(None, |_| {}).await.unwrap());
    }
    let [blind, seeing] = &reports[..] else { panic!() };
    assert_eq!((&blind.evaluations, &blind.trades), (&seeing.evaluations, &seeing.trades));
    assert_eq!(blind.summary, seeing.summary);
    let funnel = &blind.summary.funnel;
    assert!(funnel.plans[&Status::Adjusted] > 10 && funnel.reassessments[&Action::Defend] > 0, "{funnel:?}");
    assert!(blind.notes[0].starts_with("Blind") && seeing.notes[0].contains("no evidence"));
}
