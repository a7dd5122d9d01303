//! Fan-out, execution and reconciliation.

use std::time::Duration;

use jiff::SignedDuration;
use lastword_engine::{clock::Clock, perps::Agents};
use lastword_gate::{
    account::{DayStart, Limits},
    bracket::Bracket,
    names::{
        Mode::{Active, Deterministic},
        Venue,
    },
    number::Within,
    units::Price,
};
use lastword_market::{Candle, Market};
use lastword_venues::{Broker, VenueError};
use rust_decimal::dec;

use crate::harness::{Baseline::ClearsFloor, *};

async fn with_accounts(accounts: &[Limits]) -> Harness {
    Harness::new(ClearsFloor, Agents::default(), accounts).await
}

/// One account with a working entry.
async fn working(limits: Limits) -> (Harness, Bracket) {
    let mut harness = with_accounts(&[limits]).await;
    let bracket = orders(&harness.step(Deterministic).await)[0].bracket;
    (harness, bracket)
}

fn ticks_ahead(bracket: &Bracket, price: Price, ticks: i64) -> Price {
    price.shifted(bracket.side.signed(dec!(0.01) * rust_decimal::Decimal::from(ticks)))
}

#[tokio::test]
async fn one_run_gives_each_account_its_own_size_or_its_own_denial() {
    let double = Limits { risk_percent: "1".parse().unwrap(), ..any_rr() };
    let fussy = Limits { min_rr_ratio: "50".parse().unwrap(), ..any_rr() };
    let mut harness = with_accounts(&[any_rr(), double, fussy]).await;
    let events = harness.step(Active).await;
    assert_eq!(
        account_events(&events),
        [
            "a0 risk_approved",
            "a0 order_placed",
            "a1 risk_approved",
            "a1 order_placed",
            "a2 risk_denied RR_BELOW_ACCOUNT_MINIMUM"
        ]
    );
    let orders = orders(&events);
    assert_eq!(orders[0].bracket, orders[1].bracket);
    assert_eq!([0, 1].map(|n| orders[n].risk.to_cents().to_string()), ["50.00", "100.00"]);
    assert_eq!(harness.count("planner_runs").await, 1);
}

#[tokio::test]
async fn a_slow_or_failing_account_holds_up_no_other() {
    let mut harness = with_accounts(&[any_rr(); 4]).await;
    let brokers = harness.brokers.clone();
    [Fault::Slow, Fault::Down, Fault::RefusesOrders]
        .into_iter()
        .zip(&brokers)
        .for_each(|(fault, broker)| broker.fail(fault));
    let release_after_the_last_has_ordered = async {
        while brokers[3].sends() == 0 {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        brokers[0].release.notify_one();
    };
    let (events, ()) = tokio::join!(harness.step(Deterministic), release_after_the_last_has_ordered);
    assert_eq!(
        account_events(&events).join(", "),
        "a0 risk_approved, a0 order_placed, a1 risk_denied ACCOUNT_UNAVAILABLE, a2 risk_approved, a2 order_rejected, \
         a3 risk_approved, a3 order_placed"
    );
}

#[tokio::test]
async fn nothing_is_sent_that_was_not_stored() {
    let mut harness = with_accounts(&[any_rr()]).await;
    harness.break_writes("INSERT ON orders").await;
    assert_eq!(account_events(&harness.step(Deterministic).await), ["a0 risk_denied ACCOUNT_UNAVAILABLE"]);
    assert_eq!(harness.brokers[0].sends(), 0);
}

#[tokio::test]
async fn a_setup_that_two_processes_both_see_is_ordered_once() {
    let harness = with_accounts(&[any_rr()]).await;
    let (mut first, mut second, candle) = (harness.scanner.clone(), harness.scanner.clone(), harness.candles[0]);
    tokio::join!(harness.show(&mut first, &candle, Active), harness.show(&mut second, &candle, Active));
    assert_eq!(
        (harness.brokers[0].sends(), harness.count("evaluations").await, harness.count("planner_runs").await),
        (1, 1, 1)
    );
}

#[tokio::test]
async fn a_working_order_counts_against_the_next_setup() {
    let (harness, _) = working(Limits { max_open_positions: Within::of::<1>(), ..any_rr() }).await;
    let (mut other, _, candles) = before_setup(market("OTHER"), ClearsFloor);
    assert_eq!(
        account_events(&harness.show(&mut other, &candles[0], Deterministic).await),
        ["a0 risk_denied MAX_OPEN_POSITIONS"]
    );
}

#[tokio::test]
async fn a_lost_reply_is_looked_up_after_a_restart_and_never_sent_again() {
    let mut harness = with_accounts(&[any_rr()]).await;
    harness.brokers[0].fail(Fault::LosesReply);
    assert_eq!(account_events(&harness.step(Deterministic).await), ["a0 risk_approved", "a0 order_unconfirmed"]);
    harness.restart().await;
    let last = harness.context.terms.last_price;
    assert_eq!(account_events(&harness.step_to(last, last).await), ["a0 order_placed"]);
    assert_eq!(harness.brokers[0].sends(), 1);
}

#[tokio::test]
async fn an_order_that_never_arrived_is_given_up_and_never_sent_again() {
    let mut harness = with_accounts(&[any_rr()]).await;
    harness.brokers[0].fail(Fault::LosesRequest);
    let bracket = orders(&harness.step(Deterministic).await)[0].bracket;
    let last = harness.context.terms.last_price;
    assert!(account_events(&harness.step_to(last, last).await).is_empty());
    assert_eq!(account_events(&harness.step_to(last, bracket.take_profit).await), ["a0 order_rejected"]);
    assert_eq!(harness.brokers[0].sends(), 1);
}

#[tokio::test]
async fn an_unfilled_entry_is_cancelled_on_the_24th_candle() {
    let (mut harness, _) = working(any_rr()).await;
    let last = harness.context.terms.last_price;
    for _ in 1..24 {
        assert!(account_events(&harness.step_to(last, last).await).is_empty());
    }
    assert_eq!(account_events(&harness.step_to(last, last).await), ["a0 order_cancelled timed_out"]);
}

#[tokio::test]
async fn an_entry_is_cancelled_once_its_target_has_traded_even_if_the_first_cancel_fails() {
    let (mut harness, bracket) = working(any_rr()).await;
    let last = harness.context.terms.last_price;
    harness.brokers[0].fail(Fault::CannotCancel);
    assert_eq!(account_events(&harness.step_to(last, bracket.take_profit).await), ["a0 alert"]);
    harness.brokers[0].fail(Fault::None);
    assert_eq!(account_events(&harness.step_to(last, last).await), ["a0 order_cancelled target_traded_first"]);
}

#[tokio::test]
async fn a_halt_cancels_entries_and_refuses_new_ones_but_a_stop_still_fills() {
    let (mut harness, bracket) = working(any_rr()).await;
    let (mut other, _, candles) = before_setup(market("OTHER"), ClearsFloor);
    harness.show(&mut other, &candles[0], Deterministic).await;
    let through_entry = ticks_ahead(&bracket, bracket.entry, -1);
    assert_eq!(
        account_events(&harness.step_to(bracket.entry, through_entry).await),
        ["a0 filled", "a0 stop_confirmed"]
    );

    halt(&harness.store, &harness.desk.traders[0].id, Some("news")).await;
    assert_eq!(
        account_events(&harness.desk.traders[0].reconcile().await.unwrap().events),
        ["a0 order_cancelled halted"]
    );
    harness.restart().await;
    let (mut third, _, candles) = before_setup(market("THIRD"), ClearsFloor);
    assert_eq!(account_events(&harness.show(&mut third, &candles[0], Deterministic).await), ["a0 risk_denied HALTED"]);
    assert_eq!(account_events(&harness.step_to(bracket.entry, bracket.stop_loss).await), ["a0 closed stop_loss"]);
}

#[tokio::test]
async fn reaching_the_daily_loss_cancels_working_entries_in_every_symbol() {
    let (mut harness, bracket) = working(Limits { max_daily_loss_percent: "0.4".parse().unwrap(), ..any_rr() }).await;
    let (mut other, _, candles) = before_setup(market("OTHER"), ClearsFloor);
    harness.show(&mut other, &candles[0], Deterministic).await;
    let events = harness.step_to(bracket.entry, bracket.stop_loss).await;
    assert_eq!(account_events(&events), ["a0 filled", "a0 closed stop_loss", "a0 order_cancelled daily_loss"]);
}

#[tokio::test]
async fn the_daily_limit_rests_on_the_equity_at_midnight_whatever_open_profit_does() {
    let (mut harness, bracket) = working(any_rr()).await;
    let account = harness.desk.traders[0].id.clone();
    let day = async |harness: &Harness| harness.store.account(&account).await.unwrap().day_start.unwrap();
    let equity = async |harness: &Harness| harness.brokers[0].balance().await.unwrap().equity;
    let first = day(&harness).await;
    assert_eq!(first.equity.get(), dec!(10_000));

    harness.step_to(bracket.entry, ticks_ahead(&bracket, bracket.entry, -1)).await;
    let in_profit = bracket.entry.midpoint(bracket.take_profit);
    let midnight = first.midnight + SignedDuration::from_hours(24);
    while harness.clock.now() < midnight {
        assert_eq!(day(&harness).await, first);
        harness.step_to(in_profit, in_profit).await;
    }
    let second = DayStart { midnight, equity: equity(&harness).await };
    assert!(second.equity > first.equity);
    assert_eq!(day(&harness).await, second);

    // Neither the profit melting away nor a restart takes it again.
    harness.step_to(bracket.entry, bracket.entry).await;
    harness.restart().await;
    harness.desk.traders[0].reconcile().await.unwrap();
    assert!(equity(&harness).await < first.equity);
    assert_eq!(day(&harness).await, second);
}

#[tokio::test]
async fn paper_takes_no_order_and_closes_nothing_while_the_stock_market_is_closed() {
    let mut harness = with_accounts(&[any_rr()]).await;
    let order = orders(&harness.step(Deterministic).await).remove(0);
    let through_entry = ticks_ahead(&order.bracket, order.bracket.entry, -1);
    harness.step_to(through_entry, through_entry).await;
    let stock = Market { venue: Venue::Alpaca, ..market("SIM") };
    let paper = &harness.brokers[0].paper;
    let show =
        |time: &str| paper.on_candle(&stock, &Candle::new(time.parse().unwrap(), [through_entry; 4], None).unwrap());
    let closed = VenueError::Refused("the stock market is closed".into());

    // This candle ends on a half day's closing bell.
    show("2025-11-28T17:45Z");
    assert_eq!(paper.market(&order.symbol).await.unwrap_err(), closed);
    assert_eq!(paper.close(&order, order.qty, &order.id).await.unwrap_err(), closed);
    show("2025-12-01T14:30Z");
    paper.close(&order, order.qty, &order.id).await.unwrap();
}
