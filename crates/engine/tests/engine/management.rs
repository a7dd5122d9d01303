//! Management targets, the Global Sentinel and Personal Guard.

use jiff::SignedDuration;
use lastword_agents::AgentSettings;
use lastword_engine::{
    clock::Clock,
    leases::HeldLeases,
    perps::{Agents, Desk, Trader, end_abandoned_targets},
    settings::{PaperAccount, Settings},
};
use lastword_gate::{
    manage::{Advice, TargetStatus::*},
    names::Mode,
    number::Within,
    plan::Cause,
    proposal::{Approver, Autonomy, ProposalStatus, RefusalCode},
    units::Price,
};
use lastword_market::{Candle, Timeframe};
use lastword_perps::{Event, Happened, LiveOrder, Target};
use lastword_research::replay::{MarketHistory, Replay};
use lastword_store::{DataKind, Location, Store};
use lastword_venues::simulated;
use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use crate::{
    harness::{Baseline::*, *},
    provider::*,
};

const PATIENT: i64 = 120;

struct Managed {
    harness: Harness,
    sentinel: Provider,
    _planner: Provider,
    target: Price,
}

impl Managed {
    /// Two accounts hold the position of a plan that has one target.
    async fn open(sentinel: impl Fn(&Asked) -> Say + Send + Sync + 'static) -> Managed {
        let (planner, sentinel) =
            (Provider::start(Wire::OpenAi, all_roles).await, Provider::start(Wire::OpenAi, sentinel).await);
        let agents = Agents { planner: planner.agent(PATIENT), sentinel: sentinel.agent(PATIENT), ..Agents::default() };
        let mut harness = Harness::new(ClearsFloor, agents, &[any_rr(); 2]).await;
        let bracket = orders(&harness.step(Mode::Active).await)[0].bracket;
        let target = targets(&harness).await[0].landmark.price().unwrap();
        let mut managed = Managed { harness, sentinel, _planner: planner, target };
        assert_eq!(managed.look(&[], target).await, [], "no position is open yet");
        managed
            .harness
            .step_to(bracket.entry, bracket.entry.shifted(bracket.side.signed("-0.01".parse().unwrap())))
            .await;
        managed
    }

    async fn look(&self, candles: &[Candle], price: Price) -> Vec<Event> {
        let work = async {
            poll(&self.harness, &self.harness.desk, candles, price).await;
            self.harness.run_reconcilers().await;
        };
        self.harness.recording(work).await
    }

    async fn touch(&mut self) -> Vec<String> {
        self.harness.step_to(self.target, self.target).await;
        account_events(&self.look(&[], self.target).await)
    }

    async fn position(&self, account: &str) -> LiveOrder {
        let live = self.harness.store.live_orders(&account.parse().unwrap()).await.unwrap();
        live.into_iter().find(|live| live.order.evaluation == self.harness.context.evaluation_id).unwrap()
    }

    async fn target(&self) -> Target {
        targets(&self.harness).await.remove(0)
    }

    async fn runs(&self) -> usize {
        self.sentinel.requests().await.iter().filter(|asked| asked.turn() == 1).count()
    }

    fn other_poller(&self) -> Desk {
        let Harness { store, clock, agents, desk, .. } = &self.harness;
        let mut other = Desk::new(store.clone(), clock.clone(), agents.clone(), HeldLeases::of_new_node());
        other.traders.clone_from(&desk.traders);
        other
    }
}

/// One poll of the targets, with no account's worker to follow it.
async fn poll(harness: &Harness, desk: &Desk, candles: &[Candle], price: Price) {
    let watched = harness.store.active_targets(&harness.scanner.market().id()).await.unwrap();
    desk.manage(&harness.scanner, &watched, candles, price).await.unwrap();
}

async fn targets(harness: &Harness) -> Vec<Target> {
    harness.store.targets(&harness.context.evaluation_id).await.unwrap()
}

#[tokio::test]
async fn a_touch_tightens_the_stops_of_its_own_run_and_no_other() {
    let mut managed = Managed::open(defend).await;
    let (mut other, _, candles) = before_setup(market("OTHER"), ClearsFloor);
    let bracket = orders(&managed.harness.show(&mut other, &candles[0], Mode::Deterministic).await)[0].bracket;
    let through = bracket.entry.shifted(bracket.side.signed("-0.01".parse().unwrap()));
    managed
        .harness
        .show(&mut other, &Candle::new(candles[1].open_time, [through; 4], None).unwrap(), Mode::Deterministic)
        .await;

    assert_eq!(
        managed.touch().await,
        ["a0 adjustment_ordered", "a0 stop_confirmed", "a1 adjustment_ordered", "a1 stop_confirmed"]
    );
    let (target, asked) = (managed.target().await, managed.sentinel.requests().await[0].context());
    let Some(Advice::Defend { stop_loss }) = target.result else { panic!("{target:?}") };
    assert_eq!(
        (target.status, target.fired_price, target.finished_at.is_some()),
        (Triggered, Some(managed.target), true)
    );
    assert_eq!((&asked["event"], &asked["venue"]), (&json!("opposite_poi_detected_trade_plan_swing"), &json!("bybit")));
    for live in managed.harness.store.live_orders(&"a0".parse().unwrap()).await.unwrap() {
        let expected = if live.order.symbol.as_str() == "OTHER" { bracket.stop_loss } else { stop_loss };
        assert_eq!(live.protection().unwrap().confirmed_stop(), Some(expected));
    }
    assert!(managed.touch().await.is_empty() && managed.runs().await == 1);
}

#[tokio::test]
async fn advice_is_stored_for_each_account_and_waits_for_no_venue() {
    let exit = |_: &Asked| assess("EXIT", Value::Null, Value::Null);
    for (sentinel, carried_out) in [(defend as fn(&Asked) -> Say, "a1 stop_confirmed"), (exit, "a1 closed requested")] {
        let mut managed = Managed::open(sentinel).await;
        managed.harness.step_to(managed.target, managed.target).await;
        let Harness { desk: poller, brokers, .. } = &managed.harness;
        brokers[0].fail(Fault::Hangs);
        let fired = managed.harness.recording(poll(&managed.harness, poller, &[], managed.target)).await;
        assert!(account_events(&fired).iter().all(|event| event.ends_with("adjustment_ordered")));
        let last_step = async |trader: &Trader| account_events(&trader.reconcile().await.unwrap().events).pop();
        assert_eq!(last_step(&poller.traders[1]).await.unwrap(), carried_out);

        brokers[0].fail(Fault::None);
        assert_eq!(last_step(&poller.traders[0]).await.unwrap(), carried_out.replace("a1", "a0"));
    }
}

#[tokio::test]
async fn a_touch_between_polls_counts_unless_it_came_before_the_fill() {
    let managed = Managed::open(|_| assess("HOLD", Value::Null, Value::Null)).await;
    let (entry, now) = (managed.harness.context.terms.entry, managed.harness.clock.now());
    let spike =
        |at| Candle::new(at, [entry, entry.max(managed.target), entry.min(managed.target), entry], None).unwrap();
    assert_eq!(managed.look(&[spike(now - SignedDuration::from_mins(1))], entry).await, []);
    assert!(account_events(&managed.look(&[spike(now)], entry).await).is_empty());
    assert_eq!((managed.target().await.result, managed.position("a0").await.is_open()), (Some(Advice::Hold), true));
}

#[tokio::test]
async fn two_pollers_fire_a_target_once() {
    let mut managed = Managed::open(|_| assess("REDUCE", Value::Null, json!(50))).await;
    managed.harness.step_to(managed.target, managed.target).await;
    let (harness, other, price) = (&managed.harness, managed.other_poller(), managed.target);
    let watched = harness.store.active_targets(&harness.scanner.market().id()).await.unwrap();
    let both = async {
        let scanner = &harness.scanner;
        tokio::try_join!(
            harness.desk.manage(scanner, &watched, &[], price),
            other.manage(scanner, &watched, &[], price)
        )
        .unwrap();
        harness.run_reconcilers().await;
    };
    let fired =
        harness.recording(both).await.iter().filter(|event| matches!(event.what, Happened::TargetFired(_))).count();
    let live = managed.position("a0").await;
    assert_eq!((fired, managed.runs().await), (1, 1));
    assert_eq!((live.held().qty.get() / live.order.qty.get()).round_dp(4).normalize().to_string(), "0.5");
}

#[tokio::test]
async fn a_target_whose_claimant_dies_ends_as_an_error_and_never_fires_again() {
    let managed =
        Managed::open(|_| Say::After(std::time::Duration::from_secs(3_600), Say::Text(String::new()).into())).await;
    let (harness, dying) = (&managed.harness, managed.other_poller());
    let asked = async {
        while managed.runs().await == 0 {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
    };
    tokio::select! { () = poll(harness, &dying, &[], managed.target) => panic!("it was answered"), () = asked => {} }
    assert_eq!(managed.target().await.status, Processing);
    end_abandoned_targets(&harness.store, SignedDuration::from_hours(1), harness.clock.now()).await.unwrap();
    assert_eq!(
        (managed.target().await.status, managed.look(&[], managed.target).await, managed.runs().await),
        (Error, vec![], 1)
    );
}

#[tokio::test]
async fn any_failure_of_the_sentinel_is_a_hold() {
    let invented =
        json!({"price": "1", "level_id": "L9", "source_type": "swing", "timeframe": "1h", "source_tool": "get_swings"});
    type Script = Box<dyn Fn(&Asked) -> Say + Send + Sync>;
    let scripts: [Script; 5] = [
        Box::new(|_| Say::Http(ResponseTemplate::new(400))),
        Box::new(|_| Say::Text("Sell it all.".into())),
        Box::new(|_| assess("REDUCE", Value::Null, json!(100))),
        Box::new(|_| assess("EXIT", Value::Null, json!(50))),
        Box::new(move |_| assess("DEFEND", invented.clone(), Value::Null)),
    ];
    for script in scripts {
        let mut managed = Managed::open(script).await;
        let before = managed.position("a0").await;
        assert!(managed.touch().await.is_empty());
        let target = managed.target().await;
        assert_eq!((target.status, target.result), (Error, Some(Advice::Hold)));
        let after = managed.position("a0").await;
        assert!(after.wishes == before.wishes && after.state.says_the_same_as(&before.state));
    }
}

#[tokio::test]
async fn an_exit_needs_its_owner_on_an_approval_account_and_neither_a_price_nor_a_lifted_halt() {
    let mut managed = Managed::open(|_| assess("EXIT", Value::Null, Value::Null)).await;
    let (store, [a0, a1]) = (managed.harness.store.clone(), ["a0", "a1"].map(|name| name.parse().unwrap()));
    store.change_account(&a0, |account| account.settings.autonomy = Autonomy::Approval).await.unwrap();
    halt(&store, &a0, Some("news")).await;
    halt(&store, &a1, Some("news")).await;
    managed.harness.brokers.iter().for_each(|broker| broker.fail(Fault::NoPrices));
    assert_eq!(managed.touch().await, ["a0 adjustment_proposed", "a1 adjustment_ordered", "a1 closed requested"]);
    let id = store.proposals(&a0, Some(ProposalStatus::Pending), 1).await.unwrap().remove(0).standing.id;
    let trader = &managed.harness.desk.traders[0];
    assert_eq!(
        account_events(&trader.approve(&id, Approver::Owner).await.unwrap()),
        ["a0 adjustment_proposal_ended", "a0 adjustment_ordered", "a0 closed requested"]
    );
    assert_eq!(trader.approve(&id, Approver::Owner).await.unwrap_err().code, RefusalCode::ProposalAlreadyConsumed);
}

#[tokio::test]
async fn advice_is_checked_again_at_approval_and_ends_with_its_position() {
    let mut managed = Managed::open(defend).await;
    let (store, a0) = (managed.harness.store.clone(), "a0".parse().unwrap());
    store.change_account(&a0, |account| account.settings.autonomy = Autonomy::Approval).await.unwrap();
    managed.touch().await;
    let id = store.proposals(&a0, Some(ProposalStatus::Pending), 1).await.unwrap().remove(0).standing.id;
    let (Some(Advice::Defend { stop_loss }), old) =
        (managed.target().await.result, managed.position("a0").await.order.bracket.stop_loss)
    else {
        panic!()
    };
    for (price, code) in [(stop_loss.midpoint(old), RefusalCode::PriceDrift), (old, RefusalCode::ProposalCancelled)] {
        managed.harness.step_to(price, price).await;
        assert_eq!(managed.harness.desk.traders[0].approve(&id, Approver::Owner).await.unwrap_err().code, code);
    }
}

#[tokio::test]
async fn a_target_is_cancelled_when_its_run_has_nothing_left() {
    let mut managed = Managed::open(defend).await;
    let stop = managed.position("a0").await.order.bracket.stop_loss;
    managed.harness.step_to(stop, stop).await;
    managed.look(&[], managed.target).await;
    assert_eq!((managed.target().await.status, managed.runs().await), (Cancelled, 0));
}

#[tokio::test]
async fn shadow_fallback_and_rejected_plans_arm_nothing() {
    let spoiled = |asked: &Asked| {
        look_then(asked, |mut answer| {
            answer["rr"] = "99".into();
            submit(answer)
        })
    };
    let (sound, unsound) =
        (Provider::start(Wire::OpenAi, all_roles).await, Provider::start(Wire::OpenAi, spoiled).await);
    let refuses = Provider::start(Wire::OpenAi, |_| {
        Say::Call("submit_decision", json!({"decision": "REJECT", "reasons": ["No."]}))
    })
    .await;
    for (mode, baseline, planner, entry, status) in [
        (Mode::Shadow, ClearsFloor, &sound, &sound, "SHADOW"),
        (Mode::Active, ClearsFloor, &unsound, &sound, "FALLBACK"),
        (Mode::Active, UnderFloor, &unsound, &sound, "FAILED"),
        (Mode::Active, ClearsFloor, &sound, &refuses, "ADJUSTED"),
    ] {
        let agents = Agents { planner: planner.agent(PATIENT), entry: entry.agent(PATIENT), ..Agents::default() };
        let mut harness = Harness::new(baseline, agents, &[any_rr()]).await;
        harness.step(mode).await;
        harness.desk.finish().await;
        let plan = harness.plan().await;
        assert_eq!(
            (plan.applied.status.to_string().as_str(), plan.proposal.unwrap().management_triggers.len()),
            (status, 1)
        );
        assert_eq!(harness.count("targets WHERE status <> 'inactive'").await, 0, "{status}");
    }
}

#[tokio::test]
async fn a_role_whose_budget_is_spent_is_unavailable_until_the_next_day() {
    let provider = Provider::start(Wire::OpenAi, all_roles).await;
    let planner = with_key(AgentSettings {
        daily_budget_tokens: Within::of::<200>(),
        ..settings(Wire::OpenAi, &provider.url(), PATIENT)
    });
    let mut harness = Harness::new(ClearsFloor, Agents { planner, ..Agents::default() }, &[any_rr()]).await;
    harness.step(Mode::Active).await;
    let (mut other, _, candles) = before_setup(market("OTHER"), ClearsFloor);
    let cause =
        harness.show(&mut other, &candles[0], Mode::Active).await.into_iter().find_map(|event| match event.what {
            Happened::PlanResolved { resolution, .. } => resolution.cause,
            _ => None,
        });
    assert_eq!((cause, provider.requests().await.len()), (Some(Cause::Unavailable), 2));
    let spent = async |at| harness.store.spend(lastword_gate::run::Role::Planner, at).await.unwrap().tokens;
    assert_eq!(
        (spent(harness.clock.now()).await, spent(harness.clock.now() + SignedDuration::from_hours(24)).await),
        (220, 0)
    );
}

#[tokio::test]
async fn a_flip_of_bitcoins_bias_reassesses_other_markets_and_closes_nothing() {
    let run = async |symbols: &[(&str, u64)]| {
        let history = |(symbol, seed): &(&str, u64)| {
            MarketHistory::new(market(symbol), simulated::candles(*seed, Timeframe::M15, 20_000))
        };
        let account = PaperAccount { limits: any_rr(), ..PaperAccount::named("a".parse().unwrap()) };
        let settings = Settings { replay_accounts: vec![account], ..Settings::default() };
        let store = Store::open(&Location::Memory, DataKind::Simulated).await.unwrap();
        let replay = Replay::new(symbols.iter().map(history).collect(), settings);
        (replay.run(Some(&store), |_| {}).await.unwrap(), store)
    };
    let (alone, _) = run(&[("ETHUSDT", 2)]).await;
    assert!(alone.summary.funnel.bias_flips == 0 && alone.notes.iter().any(|note| note.contains("no BTC market")));
    let (both, store) = run(&[("ETHUSDT", 2), ("SOLUSDT", 4), ("BTCUSDT", 1)]).await;
    let mut fired_elsewhere = 0;
    for setup in both.evaluations.iter().filter(|setup| setup.symbol.as_str() != "BTCUSDT") {
        fired_elsewhere +=
            store.targets(&setup.id).await.unwrap().iter().filter(|target| target.status == Triggered).count();
    }
    assert!(fired_elsewhere > 0, "{:?}", both.summary.funnel);
    assert!(both.trades.iter().all(|trade| trade.exit_reason.to_string() != "requested"));
}
