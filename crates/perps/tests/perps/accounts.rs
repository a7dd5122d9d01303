//! An account's decisions, with no database and no venue.

use jiff::{SignedDuration, Timestamp};
use lastword_gate::{
    account::{Balance, DayStart, Instrument, Limits, Quote},
    ids::{MarketId, OrderId, PoiId, TargetId},
    manage::{Adjustment, Advice},
    names::Mode,
    order::{CancelReason, EntryOrder, Fill},
    plan::{FrozenTerms, PlanContext, rule},
    proposal::{Approver, Autonomy, RefusalCode},
    protections::TradeResult,
};
use lastword_market::{Market, Timeframe, setup::Scanner};
use lastword_perps::{
    EntryOrigin, Happened, LiveOrder, MarketUpdate,
    account::{AccountState, Input, Offer, VenueFacts, midnight_before},
    position::{Life, OrderState, PendingAdvice, Position, Wishes},
};
use serde_json::{from_value, json};

pub const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

pub fn n<T: std::str::FromStr<Err: std::fmt::Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

/// A long of 10 at 100, with its stop at 90.
pub fn entry(symbol: &str, poi: Option<&str>) -> LiveOrder {
    let order: EntryOrder = from_value(json!({
        "id": symbol, "account": "a", "evaluation": symbol, "symbol": symbol, "qty": 10, "leverage": 1, "risk": 100,
        "bracket": {"side": "LONG", "entry": 100, "stop_loss": 90, "take_profit": 120},
    }))
    .unwrap();
    let market = MarketId::typed(&format!("bybit:{symbol}")).unwrap();
    let origin =
        EntryOrigin { market, source: None, poi: poi.map(PoiId::new), confirmed_at: NOW, cancel_by: Timestamp::MAX };
    LiveOrder { order, origin, state: OrderState::default(), wishes: Wishes::default(), revision: 0 }
}

pub fn position(symbol: &str) -> LiveOrder {
    let mut live = entry(symbol, None);
    let fill = Fill { at: NOW, price: n("100"), qty: n("10"), fee: n("0") };
    live.state.life = Life::Open(Position::new(&live.order, fill, NOW).into());
    live
}

pub fn account(autonomy: Autonomy, orders: Vec<LiveOrder>) -> AccountState {
    AccountState {
        id: n("a"),
        limits: Limits::default(),
        autonomy,
        halt: None,
        day: Some(DayStart { midnight: midnight_before(NOW), equity: n("1000") }),
        results: Vec::new(),
        losses_counted_from: Timestamp::MIN,
        orders,
        ended_order: None,
        proposals: Vec::new(),
    }
}

/// Decides and applies, and returns what was recorded.
pub fn take(account: &mut AccountState, input: Input, now: Timestamp) -> Vec<Happened> {
    let outcome = account.decide(input, now).unwrap();
    outcome.decisions.iter().for_each(|decision| account.apply(decision));
    outcome.events.into_iter().map(|event| event.what).collect()
}

pub fn cancels(account: &AccountState) -> Vec<Option<CancelReason>> {
    account.orders.iter().map(|live| live.wishes.cancel_entry).collect()
}

fn advise(account: &mut AccountState, target: &str, advice: Advice) -> Vec<Happened> {
    let order = account.orders[0].order.id.clone();
    take(account, Input::Advice(&order, &PendingAdvice { target: TargetId::new(target), advice }), NOW)
}

pub fn priced_at(price: &str) -> (Instrument, Quote) {
    let instrument = Instrument {
        tick: n("1"),
        lot: n("1"),
        min_qty: n("1"),
        max_qty: None,
        min_notional: n("0"),
        max_leverage: 9,
        maintenance_margin: n("1"),
    };
    (instrument, Quote { price: n(price), at: NOW })
}

#[test]
fn an_entry_ends_with_its_poi_and_one_with_no_poi_waits_for_its_time() {
    let market = Market {
        venue: n("bybit"),
        symbol: n("X"),
        timeframe: Timeframe::M15,
        tick: n("1"),
        costs: Default::default(),
        funding: Default::default(),
    };
    let knows_no_poi = Scanner::new(market, Default::default(), Default::default());
    let update = Input::Market(MarketUpdate { scanner: &knows_no_poi, candle: None });
    let late = NOW + SignedDuration::from_hours(6);
    for (poi, now, reason) in [
        (Some("gone"), NOW, Some(CancelReason::PoiEnded)),
        (None, NOW, None),
        (None, late, Some(CancelReason::TimedOut)),
    ] {
        let mut account = account(Autonomy::Autonomous, vec![entry("X", poi), entry("ELSEWHERE", poi)]);
        take(&mut account, update, now);
        assert_eq!(cancels(&account), [reason, None]);
    }
}

#[test]
fn only_todays_losses_withdraw_entries_and_they_close_no_position() {
    let yesterday = midnight_before(NOW) - SignedDuration::from_secs(1);
    for (closed_at, reason) in [(yesterday, None), (NOW, Some(CancelReason::DailyLoss))] {
        let mut account = account(Autonomy::Autonomous, vec![entry("X", None), position("Y")]);
        account.results.push(TradeResult { closed_at, symbol: n("Z"), pnl: n("-30"), is_stop_out: true });
        take(&mut account, Input::ReviewLosses, NOW);
        assert_eq!(cancels(&account), [reason, None]);
        assert_eq!(account.orders[1], position("Y"));
    }
}

#[test]
fn queued_advice_is_judged_once_and_oldest_first() {
    let mut account = account(Autonomy::Autonomous, vec![position("X")]);
    advise(&mut account, "first", Advice::Defend { stop_loss: n("99") });
    advise(&mut account, "second", Advice::Defend { stop_loss: n("95") });
    let order = account.orders[0].order.id.clone();
    let mut judge = || take(&mut account, Input::Price(&order, priced_at("110")), NOW);
    assert_eq!(judge(), [Happened::AdjustmentOrdered(Adjustment::Tighten { stop_loss: n("99") })]);
    assert!(matches!(judge()[..], [Happened::AdjustmentSkipped { .. }]));
    assert_eq!(judge(), []);
    assert_eq!(account.orders[0].held().bracket.stop_loss, n("99"));
}

#[test]
fn newer_advice_takes_the_place_of_what_waits_for_the_owner() {
    let mut account = account(Autonomy::Approval, vec![position("X")]);
    advise(&mut account, "first", Advice::Exit);
    let first = account.proposals[0].id.clone();
    advise(&mut account, "second", Advice::Exit);
    assert_eq!(
        account.decide(Input::ApproveAdvice(&first, None, Approver::Owner), NOW).unwrap_err().code,
        RefusalCode::ProposalNotFound
    );
    assert!(!account.orders[0].wishes.wants_close());

    let mut held = account.clone();
    advise(&mut held, "third", Advice::Hold);
    assert_eq!(held.proposals, []);

    let second = account.proposals[0].id.clone();
    take(&mut account, Input::ApproveAdvice(&second, None, Approver::Owner), NOW);
    assert!(account.orders[0].wishes.wants_close() && account.proposals.is_empty());
}

struct Frozen(PlanContext);

impl FrozenTerms for Frozen {
    fn terms(&self) -> &PlanContext {
        &self.0
    }
}

#[test]
fn a_market_proposal_lasts_ten_minutes_and_is_refused_while_the_price_is_far_from_its_plan() {
    let terms = from_value(json!({
        "venue": "bybit", "symbol": "X", "as_of": NOW, "side": "LONG", "entry": 100, "entry_kind": {"market": {}},
        "last_price": 100, "tick_size": 1, "baseline": {"stop_loss": 90, "take_profit": 150}, "planner_min_rr": 1,
        "min_stop_distance": 1, "max_age_seconds": 120,
    }));
    let offer = Offer {
        evaluation: entry("X", None).order.evaluation,
        origin: entry("X", None).origin,
        plan: rule(&Frozen(terms.unwrap()), Mode::Deterministic, None).plan.unwrap(),
        costs: Default::default(),
        deadline: NOW + SignedDuration::from_hours(6),
    };
    let venue_at = |price| {
        let (instrument, quote) = priced_at(price);
        let balance = Balance { equity: n("100000"), available: n("100000") };
        VenueFacts { balance, holdings: Vec::new(), instrument, quote }
    };
    let mut account = account(Autonomy::Approval, Vec::new());
    take(&mut account, Input::Offer(&offer, &venue_at("100")), NOW);

    let proposal = &account.proposals[0].id;
    let order = &OrderId::of_entry(&offer.evaluation, &account.id);
    let refusal = |price, now| {
        let input = Input::ApproveEntry { proposal, order, venue: &venue_at(price), by: Approver::Owner };
        account.decide(input, now).err().map(|refusal| refusal.code)
    };
    assert_eq!(refusal("102", NOW), None);
    assert_eq!(refusal("94", NOW), Some(RefusalCode::PriceDrift));
    assert_eq!(refusal("100", NOW + SignedDuration::from_mins(10)), Some(RefusalCode::ProposalNotFound));
}
