use lastword_gate::options::{Condor, Held, PerShare, Right, Spread, Usd, market_price};
use lastword_options::{analysis::Analysis, pricing::Forward};

use crate::chains::*;

#[test]
fn the_table_runs_from_todays_mid_through_the_model_to_the_payoff() {
    let chain = priced(|_| 0.25);
    let put = Spread { expiry: expiry(73), short: PerShare::estimated(95.0), long: PerShare::estimated(90.0) };
    let condor = Condor::of_one_side("XYZ".parse().unwrap(), Right::Put, put);
    let (_, mid) = market_price(&condor.opening_legs(None), &chain).unwrap();
    let held = Held::whole(condor, 2, mid.for_contracts(2));
    let analysis = Analysis::of(&chain, &held);
    assert!(analysis.legs.iter().all(|leg| (leg.implied_volatility.unwrap() - 0.25).abs() < 1e-3));
    assert!((analysis.expected_move.unwrap().amount.to_f64() - 25.0 * 0.2_f64.sqrt()).abs() < 0.02);

    let table = analysis.pnl_by_price_and_date;
    assert_eq!(table.dates, [0, 24, 48, 73].map(expiry));
    assert_eq!(table.rows.len(), 7);
    for row in table.rows {
        let price = row.price.to_f64();
        let later = Forward { spot: price, forward: price * model(49).forward / 100.0, ..model(49) };
        let cost = later.price(Right::Put, put.short, 0.25) - later.price(Right::Put, put.long, 0.25);
        assert!((row.pnl[1].unwrap().to_f64() - (mid.to_f64() - cost) * 200.0).abs() < 0.5, "{row:?}");
        assert_eq!(row.pnl[3], Some(held.result_at_expiry(row.price)));
        assert!(row.price != chain.spot || row.pnl[0] == Some(Usd::ZERO));
    }
}
