use jiff::SignedDuration;
use lastword_gate::{
    account::{Balance, Book, DayStart, Exposure, Instrument, Limits, Quote},
    costs::Costs,
    entry::EntryKind,
    ids::EvaluationId,
    names::{Mode, Side},
    number::Within,
    order::EntryOrder,
    plan::{PlanContext, rule},
    risk::{
        Denial::{self, *},
        Facts, approve, approve_proposed,
    },
};

use crate::fixtures::{Frozen, context};

fn n<T: std::str::FromStr<Err: std::fmt::Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

struct Account {
    limits: Limits,
    balance: Balance,
    instrument: Instrument,
    quote: Quote,
    book: Book,
}

fn check(change: impl FnOnce(&mut Account)) -> Result<EntryOrder, Vec<Denial>> {
    check_as(EntryKind::Limit, change)
}

/// Approves the order that is proposed, if there is one.
fn check_as(entry_kind: EntryKind, change: impl FnOnce(&mut Account)) -> Result<EntryOrder, Vec<Denial>> {
    let mut account = Account {
        limits: Limits::default(),
        balance: Balance { equity: n("10000"), available: n("10000") },
        instrument: Instrument {
            tick: n("0.01"),
            lot: n("0.1"),
            min_qty: n("0.1"),
            max_qty: None,
            min_notional: n("5"),
            max_leverage: 50,
            maintenance_margin: n("0.5"),
        },
        quote: Quote { price: n("100.5"), at: context().as_of },
        book: Book::default(),
    };
    change(&mut account);
    let Account { limits, balance, instrument, quote, book } = account;
    let (costs, now) = (Costs::default(), context().as_of);
    let day = DayStart { midnight: now, equity: n("10000") };
    let facts =
        Facts { account: &n("main"), limits: &limits, costs, balance, day, instrument, quote, book: &book, now };
    let plan = rule(&Frozen(&PlanContext { entry_kind, ..context() }), Mode::Deterministic, None).plan.unwrap();
    let approved = match book.proposed.first() {
        Some(proposed) => approve_proposed(&proposed.id, &facts),
        None => approve(&EvaluationId::new("e"), &plan, &facts),
    };
    approved
        .map(|approved| approved.order().clone())
        .map_err(|denials| denials.iter().map(|denial| denial.code).collect())
}

fn held(symbol: &str, side: Side, notional: &str) -> Exposure {
    Exposure { symbol: n(symbol), side, notional: n(notional) }
}

#[test]
fn size_is_risk_over_stop_distance_and_fees_rounded_down() {
    // 50 / (2 + 0.02 + 0.0539) = 24.109...
    let order = check(|_| {}).unwrap();
    assert_eq!((order.qty, order.risk), (n("24.1"), n("49.98099")));
}

#[test]
fn each_limit_has_its_own_denial() {
    type Change = fn(&mut Account);
    let cases: [(Change, Denial); 19] = [
        (|a| a.book.halt = Some("news".into()), Halted),
        (|a| a.book.already_ordered = true, DuplicateOrder),
        (|a| a.limits.min_rr_ratio = n("2.01"), RrBelowAccountMinimum),
        (|a| a.book.exposures = ["A", "B", "C"].map(|s| held(s, Side::Long, "1")).into(), MaxOpenPositions),
        (|a| a.book.exposures = vec![held("SOLUSDT", Side::Short, "1")], SymbolAlreadyOpen),
        (|a| a.book.exposures = vec![held("A", Side::Short, "37591")], TotalExposure),
        (|a| a.book.exposures = vec![held("A", Side::Long, "27591")], SameDirectionExposure),
        (|a| a.book.foreign = vec![held("SOL-USDT-SWAP", Side::Short, "1")], ForeignPosition),
        (|a| a.instrument.max_qty = Some(n("24")), AboveVenueMaximum),
        (|a| a.instrument.max_leverage = 4, Leverage),
        (|a| a.balance.available = n("483"), InsufficientMargin),
        (|a| a.limits.leverage = Within::of::<40>(), LiquidationBeforeStop),
        (|a| (a.balance.equity, a.book.realised_today) = (n("9700"), n("-300")), DailyLoss),
        // Open profit does not widen the limit.
        (|a| (a.balance.equity, a.book.realised_today) = (n("10500"), n("-300")), DailyLoss),
        (|a| a.instrument.min_qty = n("25"), BelowVenueMinimum),
        (|a| a.instrument.min_notional = n("2411"), BelowVenueMinimum),
        (|a| a.quote.price = n("104"), PriceCrossed),
        (|a| a.quote.price = n("98"), PriceCrossed),
        (|a| a.quote.at -= SignedDuration::from_secs(121), StaleMarketData),
    ];
    for (change, denial) in cases {
        assert_eq!(check(change), Err(vec![denial]));
    }
}

#[test]
fn a_limit_that_is_exactly_met_passes() {
    assert!(check(|a| a.limits.min_rr_ratio = n("2")).is_ok());
    assert!(check(|a| a.book.exposures = vec![held("A", Side::Long, "27590")]).is_ok());
    assert!(check(|a| (a.balance.equity, a.book.realised_today) = (n("9700.01"), n("-299.99"))).is_ok());
}

#[test]
fn an_empty_account_orders_nothing() {
    for equity in ["0", "-50"] {
        let denials = check(|a| a.balance.equity = n(equity)).unwrap_err();
        assert!(denials.contains(&BelowVenueMinimum));
    }
}

fn at_market(price: &str, limit: Option<&str>, proposed: Option<&EntryOrder>) -> Result<EntryOrder, Vec<Denial>> {
    check_as(EntryKind::Market { limit: limit.map(n) }, |account| {
        account.limits.min_rr_ratio = n("0.5");
        account.quote.price = n(price);
        account.book.proposed.extend(proposed.cloned());
    })
}

#[test]
fn a_market_entry_is_sized_for_its_worst_fill_and_the_taker_fee() {
    // 100.5 and 0.1% is 100.6005. Then 50 / (2.6 + 0.05533 + 0.0539) = 18.455...
    let order = at_market("100.5", None, None).unwrap();
    assert_eq!((order.bracket.entry, order.qty, order.risk), (n("100.6"), n("18.4"), n("49.849832")));
}

#[test]
fn a_market_entry_keeps_to_its_senders_limit_and_to_its_plan() {
    let entry = |price, limit| at_market(price, limit, None).map(|order| order.bracket.entry);
    assert_eq!(entry("100", Some("100.05")), Ok(n("100.05")));
    assert_eq!(entry("100", Some("103")), Ok(n("100.1")));
    assert_eq!(entry("100.06", Some("100.05")), Err(vec![PriceMoved]));
    assert_eq!(entry("99", None), Ok(n("99.09")));
    assert_eq!(entry("98.9", None), Err(vec![PriceMoved]));
    assert_eq!(entry("101.1", None), Err(vec![PriceMoved]));
}

#[test]
fn an_approved_market_entry_is_priced_again_and_neither_its_size_nor_its_risk_grows() {
    let proposed = at_market("100", None, None).unwrap();
    let dearer = at_market("100.8", None, Some(&proposed)).unwrap();
    assert!(dearer.bracket.entry == n("100.9") && dearer.qty < proposed.qty && dearer.risk <= proposed.risk);
    let cheaper = at_market("99.5", None, Some(&proposed)).unwrap();
    assert!(cheaper.bracket.entry == n("99.59") && cheaper.qty == proposed.qty && cheaper.risk < proposed.risk);
    assert_eq!(at_market("98.5", None, Some(&proposed)), Err(vec![PriceMoved]));
}
