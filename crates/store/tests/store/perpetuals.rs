use jiff::{SignedDuration, Timestamp};
use lastword_gate::{
    account::{Balance, Instrument, Limits, Quote},
    costs::Costs,
    ids::{AccountId, EvaluationId, MarketId, OrderId},
    manage::Adjustment,
    names::Mode,
    order::{Exit, ExitReason, Fill, Trade},
    plan::{FrozenTerms, PlanContext, rule},
    run::{PlannerRun, Trace},
};
use lastword_perps::{
    EntryOrigin, Evaluation, EvaluationRow, Event, Happened, LiveOrder, PlannerRecord,
    account::{AccountState, Decision, Input, Offer, Outcome, VenueFacts},
    position::{Life, OrderState, Position, SentClose},
    trial::Trial,
};
use lastword_store::{Account, Actor, RunKind, Store, StoreError, TrialFilter};
use serde_json::{from_value, json};

use crate::Database;

crate::on_both_databases!(
    an_evaluation_is_stored_once_with_a_run_for_each_planner,
    an_order_counts_as_exposure_until_its_position_closes,
    the_account_lock_lets_only_as_many_orders_through_as_fit,
    what_format_1_had_in_flight_is_still_in_flight,
    events_come_back_in_order_of_meaning,
);

pub const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

fn n<T: std::str::FromStr<Err: std::fmt::Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

fn account() -> AccountId {
    n("main")
}

pub fn market() -> MarketId {
    MarketId::typed("okx:X").unwrap()
}

pub async fn evaluate(store: &Store, id: &str) -> bool {
    let row: EvaluationRow = from_value(json!({
        "id": id, "at": NOW, "venue": "okx", "symbol": "X", "timeframe": "15m", "side": "LONG", "entry": 100, "score": 50,
        "baseline_rr": 2, "entry_decision": "TAKE", "plan_status": "VALIDATED",
    }))
    .unwrap();
    let evaluation =
        Evaluation { row, offer: Err(n("missed")), planner: None, targets: Vec::new(), events: Vec::new() };
    let mut tx = store.begin().await.unwrap();
    let is_new = tx.insert_evaluation(&evaluation).await.unwrap();
    tx.commit().await.unwrap();
    is_new
}

/// Stands in for a signal.
struct Terms(PlanContext);

impl FrozenTerms for Terms {
    fn terms(&self) -> &PlanContext {
        &self.0
    }
}

/// Locks, loads, decides and stores, as the engine does.
async fn decide(store: &Store, input: Input<'_>) -> Outcome {
    let mut locked = store.lock_account(&account()).await.unwrap();
    let state = locked.desk_state(input.order_to_place(&account()), NOW).await.unwrap();
    let outcome = state.decide(input, NOW).unwrap();
    locked.tx.save_outcome(&account(), &outcome).await.unwrap();
    locked.tx.commit().await.unwrap();
    outcome
}

/// Offers a signal in a symbol named after its evaluation.
async fn order(store: &Store, id: &str) -> Option<LiveOrder> {
    let context = from_value(json!({
        "venue": "okx", "symbol": id, "as_of": NOW, "side": "LONG", "entry": 100, "last_price": 101, "tick_size": 1,
        "baseline": {"stop_loss": 98, "take_profit": 104}, "planner_min_rr": 1, "min_stop_distance": 0,
        "max_age_seconds": 1,
    }));
    let offer = Offer {
        evaluation: EvaluationId::new(id),
        origin: EntryOrigin { market: market(), source: None, poi: None, confirmed_at: NOW, cancel_by: NOW },
        plan: rule(&Terms(context.unwrap()), Mode::Deterministic, None).plan.unwrap(),
        costs: Costs::default(),
        deadline: NOW,
    };
    let venue = VenueFacts {
        balance: Balance { equity: n("1000"), available: n("1000") },
        holdings: Vec::new(),
        instrument: Instrument {
            tick: n("1"),
            lot: n("1"),
            min_qty: n("1"),
            max_qty: None,
            min_notional: n("1"),
            max_leverage: 9,
            maintenance_margin: n("1"),
        },
        quote: Quote { price: n("101"), at: NOW },
    };
    let Decision::Enter(_, live) = decide(store, Input::Offer(&offer, &venue)).await.decisions.pop()? else {
        return None;
    };
    Some(*live)
}

async fn desk_state(store: &Store, now: Timestamp, order_to_place: &OrderId) -> AccountState {
    store.lock_account(&account()).await.unwrap().desk_state(Some(order_to_place.clone()), now).await.unwrap()
}

/// A run in which the planner was unavailable.
fn planner_record(evaluation: &str, planner: &str) -> PlannerRecord {
    let trial = from_value(json!({
        "key": {"evaluation_id": evaluation, "at": NOW, "market": market(), "timeframe": "15m", "planner": planner},
        "behaviour": {
            "status": "FALLBACK", "baseline_clears_floor": true, "broken_rules": [], "was_sent_back_by_floor": false,
            "latency_ms": 0,
        },
    }));
    let trace = Trace { agent: format!("{planner}\0"), ..Trace::default() };
    PlannerRecord { run: PlannerRun { trace, attempts: Vec::new(), evidence: Vec::new() }, trial: trial.unwrap() }
}

async fn an_evaluation_is_stored_once_with_a_run_for_each_planner(Database { stores: [store, other], .. }: Database) {
    assert!(evaluate(&store, "abc1").await && evaluate(&store, "abd2").await && !evaluate(&other, "abc1").await);
    for (prefix, found) in [("ab", 2), ("abc", 1), ("ab%", 0), ("b", 0)] {
        assert_eq!(other.evaluations_starting(prefix, &Default::default()).await.unwrap().len(), found, "{prefix}");
    }
    assert_eq!(other.evaluations(&Default::default(), 1).await.unwrap()[0].at, NOW);

    let id = EvaluationId::new("abc1");
    let insert = async |planner, kind| {
        let mut tx = store.begin().await?;
        tx.insert_planner_record(&planner_record("abc1", planner), kind).await?;
        tx.commit().await
    };
    insert("rival", RunKind::Rival).await.unwrap();
    insert("'; --", RunKind::Main).await.unwrap();
    assert!(insert("rival", RunKind::Rival).await.is_err() && insert("second main", RunKind::Main).await.is_err());
    assert_eq!(other.planner_run(&id).await.unwrap(), Some(planner_record("abc1", "'; --").run));
    let planners = |trials: Vec<Trial>, _| trials.len();
    assert_eq!(other.sum_up_trials(&TrialFilter::default(), |trial| trial, planners).await.unwrap(), 2);
    assert_eq!(other.planner_run(&EvaluationId::new("abd2")).await.unwrap(), None);
}

async fn an_order_counts_as_exposure_until_its_position_closes(Database { stores: [store, _], .. }: Database) {
    store.add_account(&Account::paper(account(), Limits::default())).await.unwrap();
    evaluate(&store, "e").await;
    let live = order(&store, "e").await.unwrap();
    let id = &live.order.id;
    assert_eq!(store.live_orders(&account()).await.unwrap(), std::slice::from_ref(&live));
    assert_eq!(desk_state(&store, NOW, id).await.orders, std::slice::from_ref(&live));
    assert_eq!(order(&store, "e").await, None);

    let fill = Fill { at: NOW, price: n("100"), qty: n("2"), fee: n("0.04") };
    let mut tx = store.begin().await.unwrap();
    let state = |life| OrderState { life, alerts: Vec::new() };
    let open = state(Life::Open(Position::new(&live.order, fill, NOW).into()));
    let filled = tx.save_state(&live, &open).await.unwrap();
    let stale = tx.save_state(&live, &state(Life::Cancelled)).await;
    assert!(matches!(stale, Err(StoreError::Conflict(_))));
    tx.commit().await.unwrap();
    assert_eq!(desk_state(&store, NOW, id).await.orders, std::slice::from_ref(&filled));
    assert_eq!(store.live_orders(&account()).await.unwrap(), std::slice::from_ref(&filled));

    let exit = Exit { fill: Fill { price: n("98"), ..fill }, reason: ExitReason::StopLoss, funding: n("0") };
    decide(&store, Input::Adjust(id, Adjustment::Close)).await;
    let mut tx = store.begin().await.unwrap();
    let ended = state(Life::Closed { entry: fill, trade: Trade::new(&live.order, fill, exit).into(), last_stop: None });
    // A new wish does not upset a pass that read the order before it.
    let closed = tx.save_state(&filled, &ended).await.unwrap();
    assert!(tx.save_state(&closed, &open).await.is_err());
    tx.commit().await.unwrap();
    let owner = Actor { user: None, at: NOW };
    store.set_halt(None, Some("news"), &owner).await.unwrap();
    let today = desk_state(&store, NOW, id).await;
    let results = Vec::from_iter(today.results.iter().map(|result| (result.closed_at, result.pnl)));
    assert_eq!((results, today.halt.as_deref()), (vec![(NOW, n("-4.08"))], Some("news")));
    store.set_halt(None, None, &owner).await.unwrap();
    assert_eq!(order(&store, "e").await, None, "an order that has ended is not placed again");
    assert_eq!(desk_state(&store, NOW + SignedDuration::from_hours(24), id).await.results, []);
    assert!(store.live_orders(&account()).await.unwrap().is_empty());
}

async fn the_account_lock_lets_only_as_many_orders_through_as_fit(Database { stores, .. }: Database) {
    stores[0].add_account(&Account::paper(account(), Limits::default())).await.unwrap();
    let mut offers = tokio::task::JoinSet::new();
    let ids: Vec<_> = (0..20).map(|number| format!("e{number}")).collect();
    for id in &ids {
        evaluate(&stores[0], id).await;
    }
    for (id, store) in ids.into_iter().zip(stores.iter().cycle().cloned()) {
        offers.spawn(async move { order(&store, &id).await });
    }
    assert_eq!(offers.join_all().await.into_iter().flatten().count(), 3);
}

/// The released database has only settled orders, so these are written as format 1 wrote them.
async fn what_format_1_had_in_flight_is_still_in_flight(Database { stores, mut backdoor, location }: Database) {
    let store = &stores[0];
    store.add_account(&Account::paper(account(), Limits::default())).await.unwrap();
    let fill = json!(Fill { at: NOW, price: n("100"), qty: n("2"), fee: n("0.04") });
    let closing = json!({"reason": "requested", "ended": 3, "sent_at": NOW, "qty": "1.5", "entered": "2"});
    let rows = [
        ("a", "working", None, json!({"withdrawn": "poi_ended"})),
        ("b", "working", Some(&fill), json!({"confirmed_stop": "98", "wanted_stop": "99", "wanted_reduction": "1"})),
        ("c", "filled", Some(&fill), json!({"remaining": "1.5", "closing": closing, "alert": "Check the account."})),
    ];
    let mut ids = Vec::new();
    for (name, ..) in &rows {
        evaluate(store, name).await;
        ids.push(order(store, name).await.unwrap().order.id);
    }
    for (id, (_, status, fill, progress)) in ids.iter().zip(rows) {
        let fill = fill.map_or("NULL".into(), |fill| format!("'{fill}'"));
        let columns = format!("status = '{status}', entry_fill = {fill}, state = '{progress}', wishes = NULL");
        backdoor.run(&format!("UPDATE orders SET {columns} WHERE id = '{id}'")).await.unwrap();
    }

    let store = Store::open_existing(&location).await.unwrap();
    let withdrawn = store.order(&ids[0]).await.unwrap().unwrap();
    assert_eq!(withdrawn.state.life.open_entry().unwrap().withdrawn, Some(n("poi_ended")));

    let adjusted = store.order(&ids[1]).await.unwrap().unwrap();
    assert!(adjusted.is_entering() && adjusted.protection().unwrap().name() == "unknown");
    assert_eq!((adjusted.held().bracket.stop_loss, adjusted.wishes.hold_at_most), (n("99"), Some(n("1"))));

    let closing = store.order(&ids[2]).await.unwrap().unwrap();
    let closes = &closing.state.life.position().unwrap().closes;
    assert!(closing.wishes.wants_close() && closing.held().qty == n("1.5"));
    assert_eq!((closes.number, closes.sent), (3, Some(SentClose { at: NOW, qty: n("1.5"), closed_before: n("0.5") })));
}

async fn events_come_back_in_order_of_meaning(Database { stores: [store, other], .. }: Database) {
    let evaluation = EvaluationId::new("e");
    let event = |account, what| Event { evaluation: evaluation.clone(), at: NOW, account, what };
    let placed = event(Some(account()), Happened::OrderPlaced { order: OrderId::new("o") });
    let rejected = event(Some(account()), Happened::OrderRejected { order: OrderId::new("o"), reason: "no".into() });
    let ended = event(None, Happened::PoiEnded { state: n("EXECUTED"), reason: None });
    let mut tx = store.begin().await.unwrap();
    tx.append(&[placed.clone(), rejected.clone()]).unwrap();
    tx.commit().await.unwrap();
    store.append(&ended).await.unwrap();
    assert_eq!(other.events(&evaluation).await.unwrap(), [ended, placed, rejected]);
}
