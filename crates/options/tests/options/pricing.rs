use lastword_gate::options::{BidAsk, Condor, Funds, PerShare, Right, RiskProfile, Spread, Usd};
use lastword_options::{Assumptions, Candidate, Chain};

use crate::chains::*;

#[track_caller]
fn close(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual - expected).abs() <= tolerance, "{actual} is not {expected}");
}

fn candidate(chain: &Chain, volatility: Option<f64>) -> Candidate {
    let spread =
        |short, long| Spread { expiry: expiry(73), short: PerShare::estimated(short), long: PerShare::estimated(long) };
    let condor =
        Condor { root: "XYZ".parse().unwrap(), put: Some(spread(90.0, 85.0)), call: Some(spread(110.0, 113.0)) };
    let headroom = RiskProfile::default().headroom(&Funds::paper(Usd::estimated(100_000.0)), &[], None);
    Candidate::of(chain, &condor, None, &Assumptions { volatility, ..Assumptions::default() }, &headroom).unwrap()
}

#[test]
fn the_forward_the_discount_and_the_volatility_come_back_from_the_quotes() {
    let chain = priced(|_| 0.25);
    let expiry = &chain.expiries()[0];
    close(expiry.forward.unwrap().forward, model(73).forward, 1e-3);
    close(expiry.forward.unwrap().discount, model(73).discount, 1e-4);
    close(expiry.implied_volatility(Right::Put, &expiry.side(Right::Put)[25]).unwrap(), 0.25, 1e-4);
}

#[test]
fn the_chance_of_profit_is_the_slope_of_the_put_prices_skew_included() {
    let smile = |strike: f64| 0.25 - 0.4 * (strike / 100.0).ln();
    let candidate = candidate(&priced(smile), None);
    let chance_below = |price: PerShare| {
        let put = |strike: f64| model(73).price(Right::Put, PerShare::estimated(strike), smile(strike));
        (put(price.to_f64() + 0.05) - put(price.to_f64() - 0.05)) / 0.1 / model(73).discount
    };
    close(
        candidate.pop.unwrap(),
        chance_below(candidate.break_evens[1]) - chance_below(candidate.break_evens[0]),
        0.002,
    );
}

#[test]
fn a_fairly_priced_condor_expects_to_lose_its_fees_and_more_if_volatility_is_higher() {
    let chain = priced(|_| 0.25);
    close(candidate(&chain, None).expected_value.unwrap().to_f64(), -2.60, 0.05);
    assert!(candidate(&chain, Some(0.35)).expected_value < Some(Usd::estimated(-30.0)));
    let fair = candidate(&chain, None);
    assert_eq!(fair.max_loss, Usd::estimated(500.0) - fair.net_credit.for_contracts(1));
    assert_eq!(i64::from(fair.max_qty), 200_000 / fair.max_loss.units());
    assert!(fair.greeks.is_some_and(|greeks| greeks.theta > 0.0 && greeks.vega < 0.0 && greeks.gamma < 0.0));
}

#[test]
fn without_a_forward_the_estimates_are_missing_and_not_zero() {
    let quote = |(right, strike, bid): (Right, f64, f64)| {
        (
            contract("XYZ", 73, right, strike),
            BidAsk { bid: PerShare::estimated(bid), ask: PerShare::estimated(bid + 0.1) },
            None,
        )
    };
    let only_outside =
        [(Right::Put, 85.0, 0.2), (Right::Put, 90.0, 0.9), (Right::Call, 110.0, 1.2), (Right::Call, 113.0, 0.6)];
    let Candidate { net_credit, pop, expected_value, greeks, min_open_interest, .. } =
        candidate(&chain(only_outside.map(quote).into()), None);
    assert_eq!(
        (net_credit.to_string(), pop, expected_value, greeks, min_open_interest),
        ("1.10".into(), None, None, None, None)
    );
}
