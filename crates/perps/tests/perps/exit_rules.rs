//! The exit rules and the limits on losses, on a long of 10 at 100 whose stop is at 90.

use jiff::{SignedDuration, Timestamp};
use lastword_gate::{
    account::Quote,
    manage::Adjustment,
    order::{CancelReason, ExitReason},
    proposal::Autonomy,
    protections::TradeResult,
};
use lastword_market::{Candle, Market, Timeframe, setup::Scanner};
use lastword_perps::{
    Happened, MarketUpdate, PositionRule,
    account::{AccountState, Input},
};
use serde_json::{Value, from_value, json};

use crate::accounts::{NOW, account, cancels, entry, n, position, priced_at, take};

/// The rules need nobody's approval.
fn with_rules(limits: Value) -> AccountState {
    AccountState { limits: from_value(limits).unwrap(), ..account(Autonomy::Approval, vec![position("X")]) }
}

/// On the account's own market, whose ATR is 4. `NOW` is 03:00 on a Friday in New York.
struct Chart {
    scanner: Scanner,
    latest: Candle,
}

impl Chart {
    fn of(account: &AccountState) -> Chart {
        let market = Market {
            venue: account.orders[0].origin.market.venue,
            symbol: n("X"),
            timeframe: Timeframe::M15,
            tick: n("1"),
            costs: Default::default(),
            funding: Default::default(),
        };
        let mut scanner = Scanner::new(market, Default::default(), Default::default());
        let quiet = |minutes| Candle::new(after(minutes), ["100", "102", "98", "100"].map(n), None).unwrap();
        for minutes in (-300..0).step_by(15) {
            scanner.push(&quiet(minutes)).unwrap();
        }
        Chart { scanner, latest: quiet(-15) }
    }

    /// A candle that closes at `close` after so many minutes. It has traded far higher, which must not count.
    fn close(&mut self, minutes: i64, close: &str) -> Input<'_> {
        self.latest = Candle::new(after(minutes - 15), [close, "119", close, close].map(n), None).unwrap();
        Input::Market(MarketUpdate { scanner: &self.scanner, candle: Some(&self.latest) })
    }
}

fn after(minutes: i64) -> Timestamp {
    NOW + SignedDuration::from_mins(minutes)
}

/// The candle, and then the venue's price.
fn play(account: &mut AccountState, minutes: i64, close: &str) -> Vec<Happened> {
    let mut happened = take(account, Chart::of(account).close(minutes, close), after(minutes));
    happened.extend(give_price(account, minutes, close));
    happened
}

fn give_price(account: &mut AccountState, minutes: i64, price: &str) -> Vec<Happened> {
    let (instrument, quote) = priced_at(price);
    let order = account.orders[0].order.id.clone();
    take(account, Input::Price(&order, (instrument, Quote { at: after(minutes), ..quote })), after(minutes))
}

fn tightens(rule: PositionRule, stop: &str) -> [Happened; 1] {
    [Happened::ExitRuleApplied { rule, adjustment: Adjustment::Tighten { stop_loss: n(stop) } }]
}

fn lost(minutes: i64, pnl: &str) -> TradeResult {
    TradeResult { closed_at: after(minutes), symbol: n("X"), pnl: n(pnl), is_stop_out: true }
}

#[test]
fn with_no_rule_on_a_candle_decides_nothing() {
    let account = with_rules(json!({}));
    assert!(account.decide(Chart::of(&account).close(15, "118"), after(15)).unwrap().is_empty());
}

#[test]
fn break_even_goes_by_the_close_and_covers_the_costs() {
    let mut account = with_rules(json!({"break_even_at_r": 1}));
    assert_eq!(play(&mut account, 15, "109"), []);
    assert_eq!(play(&mut account, 30, "110"), tightens(PositionRule::BreakEvenAtR, "101"));
    assert_eq!(play(&mut account, 45, "115"), []);
}

#[test]
fn the_tighter_of_two_rules_sets_the_stop_and_it_never_goes_back() {
    let mut account = with_rules(json!({"break_even_at_r": 0.5, "trail_atr": 2}));
    assert_eq!(play(&mut account, 15, "102"), tightens(PositionRule::TrailAtr, "94"));
    assert_eq!(play(&mut account, 30, "106"), tightens(PositionRule::BreakEvenAtR, "101"));
    assert_eq!(play(&mut account, 45, "112"), tightens(PositionRule::TrailAtr, "104"));
    assert_eq!(play(&mut account, 60, "108"), []);
}

#[test]
fn a_close_from_before_the_fill_or_from_an_outage_moves_nothing() {
    let mut account = with_rules(json!({"trail_atr": 1, "take_partial_at_r": 1}));
    let mut chart = Chart::of(&account);
    assert!(account.decide(chart.close(-1, "115"), NOW).unwrap().is_empty());
    assert!(account.decide(chart.close(15, "115"), after(30)).unwrap().is_empty());

    take(&mut account, chart.close(15, "115"), after(15));
    assert_eq!(account.orders[0].prices_needed(after(29)), 1);
    assert_eq!(give_price(&mut account.clone(), 30, "115"), []);
    // The account's own venue has fallen back since.
    assert_eq!(give_price(&mut account, 16, "99"), []);
    assert_eq!(play(&mut account, 30, "115").len(), 2);
}

#[test]
fn a_partial_is_taken_once_and_one_under_the_venues_minimum_is_told_once() {
    let mut account = with_rules(json!({"take_partial_at_r": 1, "take_partial_percent": 35}));
    let adjustment = Adjustment::Reduce { qty: n("3") };
    assert_eq!(
        play(&mut account, 15, "110"),
        [Happened::ExitRuleApplied { rule: PositionRule::TakePartialAtR, adjustment }]
    );
    // As a restart reads them.
    account.orders[0].wishes = from_value(json!(account.orders[0].wishes)).unwrap();
    assert_eq!(play(&mut account, 30, "115"), []);

    let mut account = with_rules(json!({"take_partial_at_r": 1, "take_partial_percent": 5}));
    assert!(matches!(play(&mut account, 15, "110")[..], [Happened::AdjustmentSkipped { .. }]));
    assert_eq!(play(&mut account, 30, "115"), []);
    assert_eq!(account.orders[0].wishes.hold_at_most, None);
}

#[test]
fn a_position_is_closed_for_its_age_with_or_without_a_candle() {
    let mut watched = with_rules(json!({"max_hold_hours": 2}));
    let mut unwatched = watched.clone();
    assert_eq!(play(&mut watched, 105, "100"), []);
    assert_eq!(take(&mut unwatched, Input::ReviewHolds, after(119)), []);

    let closes = [Happened::ExitRuleApplied { rule: PositionRule::MaxHoldHours, adjustment: Adjustment::Close }];
    assert_eq!(play(&mut watched, 120, "100"), closes);
    assert_eq!(take(&mut unwatched, Input::ReviewHolds, after(121)), closes);
    assert_eq!(unwatched.orders[0].wishes.exit_reason, Some(ExitReason::MaxHold));
    assert_eq!(take(&mut unwatched, Input::ReviewHolds, after(122)), []);
}

#[test]
fn a_stocks_rules_wait_for_the_open() {
    let mut account = with_rules(json!({"max_hold_hours": 2, "trail_atr": 1}));
    account.orders[0].origin.market.venue = n("alpaca");
    assert_eq!(play(&mut account, 15, "110"), []);
    assert_eq!(take(&mut account, Input::ReviewHolds, after(6 * 60)), []);
    assert_eq!(take(&mut account, Input::ReviewHolds, after(7 * 60)).len(), 1);
}

#[test]
fn a_streak_or_a_drawdown_halts_and_only_counts_what_closed_since_the_resume() {
    let streak = json!({"max_losing_streak": 2});
    let drawdown = json!({"max_drawdown_percent": 1});
    for (limits, results, named) in [
        (&streak, ["-1", "1", "-1"], None),
        (&streak, ["1", "-1", "-1"], Some("max_losing_streak")),
        // The day began with 1,000, so the peak is 1,100.
        (&drawdown, ["100", "-6", "-4.9"], None),
        (&drawdown, ["100", "-6", "-5"], Some("max_drawdown_percent")),
    ] {
        let mut account = with_rules(limits.clone());
        account.orders.push(entry("Y", None));
        account.results = (1..).zip(results).map(|(minutes, pnl)| lost(minutes, pnl)).collect();
        account.results.reverse();
        let resumed = AccountState { losses_counted_from: after(2), ..account.clone() };
        assert!(resumed.decide(Input::ReviewLosses, after(5)).unwrap().is_empty());

        take(&mut account, Input::ReviewLosses, after(5));
        assert_eq!(account.halt.is_some(), named.is_some(), "{results:?}");
        assert!(named.is_none_or(|name| account.halt.as_ref().unwrap().contains(name)));
        assert_eq!(cancels(&account), [None, named.map(|_| CancelReason::Halted)]);
    }
}

#[test]
fn a_cooldown_is_for_one_symbol_and_outlasts_midnight() {
    let mut account = with_rules(json!({"cooldown_minutes": 1440}));
    account.results.push(lost(0, "-1"));
    take(&mut account, Input::Equity(n("1000")), after(1439));
    let cools =
        |symbol, minutes| account.limits.cooldown_reason(&n(symbol), &account.results, after(minutes)).is_some();
    assert_eq!([cools("X", 1439), cools("X", 1440), cools("Y", 1)], [true, false, false]);
}
