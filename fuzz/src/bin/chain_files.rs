//! Any bytes are refused, or give a chain that can be searched and reads the same when it is saved again.

#![no_main]

use lastword_files::{ChainOptions, read_chain, read_history};
use lastword_fuzz::read_as_file;
use lastword_gate::options::{BidAsk, Contract, PerShare, Right, new_york_date};
use lastword_options::{
    Assumptions, Chain,
    search::{Filters, Query, RankBy, search},
};

fn quotes(chain: &Chain) -> Vec<(Contract, BidAsk)> {
    let sides = chain.expiries().iter().flat_map(|expiry| Right::BOTH.map(|right| (expiry, right)));
    let listed = sides.flat_map(|(expiry, right)| expiry.side(right).iter().map(move |listed| (expiry, right, listed)));
    listed
        .map(|(expiry, right, listed)| {
            (Contract { root: expiry.root.clone(), expiry: expiry.date, right, strike: listed.strike }, listed.quote)
        })
        .collect()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let read = |bytes| read_as_file(bytes, |path| read_chain(&path, &ChainOptions::default()));
    let history = read_as_file(bytes, |path| read_history(&[path], &ChainOptions::default(), |_| {}));
    let Ok(chain) = read(bytes) else { return };
    assert!(chain.spot > PerShare::ZERO);
    let history = history.unwrap();
    let day = new_york_date(chain.as_of);
    assert_eq!(Vec::from_iter(history.days.keys()), [&day]);
    assert_eq!(history.chain(day).unwrap().unwrap().spot, chain.spot);

    let listed = quotes(&chain);
    for (contract, _) in &listed {
        // An order names a contract by its symbol alone.
        assert_eq!(contract.to_string().parse().as_ref(), Ok(contract));
        assert!(contract.root.underlying() == chain.ticker.as_str() && !contract.root.is_adjusted());
        assert!(chain.greeks(contract).is_none_or(|greeks| greeks.delta.is_finite()));
    }
    let query =
        Query { filters: Filters::default(), rank_by: RankBy::ExpectedValue, assumptions: Assumptions::default() };
    assert!(search(&chain, &query, 3).iter().all(|condor| condor.is_in_order()));

    let row = |(contract, BidAsk { bid, ask }): &(Contract, BidAsk)| {
        format!("{contract},{},{},{bid},{ask}\n", chain.as_of, chain.spot)
    };
    let saved = format!("symbol,quote_time,spot,bid,ask\n{}", listed.iter().map(row).collect::<String>());
    if !listed.is_empty() {
        let again = read(saved.as_bytes()).unwrap();
        assert_eq!((quotes(&again), again.spot, again.as_of), (listed, chain.spot, chain.as_of));
    }
});
