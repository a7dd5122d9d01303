//! `fetch` for several markets, and their funding, against the fake venues.

use std::{collections::BTreeMap, fs};

use jiff::{SignedDuration, Timestamp};
use lastword_fakes::{Fake, Fault, KEY, Venue};
use rust_decimal::{Decimal, dec};
use serde_json::{Value, json};

use crate::Sandbox;

const VENUES: [(&str, Venue); 2] = [("bybit", Venue::Bybit), ("okx", Venue::Okx)];
const NEW_YEAR: Timestamp = Timestamp::constant(1_735_689_600, 0);
const HOUR: SignedDuration = SignedDuration::from_hours(1);

/// For 30 days from the new year, which is several pages at either venue.
fn hourly_rates() -> BTreeMap<i64, Decimal> {
    (0..720).map(|hour| ((NEW_YEAR + HOUR * hour).as_millisecond(), Decimal::new(i64::from(hour) - 300, 6))).collect()
}

#[test]
fn funding_is_saved_whole_beside_the_candles_and_outlasts_the_venues_own_record() {
    for (name, venue) in VENUES {
        let sandbox = Sandbox::new();
        let fake = Fake::start(venue);
        fake.exchange().funding_rates = hourly_rates();
        fake.exchange().set_time(NEW_YEAR + HOUR * 24 * 40);
        let fetch = |until: &str| {
            let options = format!("--timeframe 4h --since 2025-01-02 --until {until} --base-url {}", fake.url);
            sandbox.run(&format!("fetch {name}:SIMUSDT {options} --json"))
        };
        let file = format!("{name}-SIMUSDT-4h-funding.csv");
        assert_eq!(fetch("2025-01-22").json()["funding"], json!({"file": file, "rates": 481, "missing_hours": 0}));
        let saved = fs::read_to_string(sandbox.path(&file)).unwrap();
        assert!(saved.starts_with("timestamp,funding_rate\n2025-01-02T00:00:00Z,-0.000276\n"), "{saved}");

        // By now OKX has dropped the rates before the 25th.
        fake.exchange().set_time(NEW_YEAR + HOUR * 24 * (24 + 90) - HOUR / 2);
        let missing_hours = if venue == Venue::Okx { 64 } else { 0 };
        assert_eq!(fetch("2025-01-30").json()["funding"]["missing_hours"], missing_hours);
        assert!(fs::read_to_string(sandbox.path(&file)).unwrap().starts_with(&saved));
        let replayed = sandbox.run(&format!("replay {name}-SIMUSDT-4h.csv --json")).json();
        assert_eq!(replayed["markets"][0]["funding"]["constant_hours"], missing_hours);

        fake.inject_at("funding", Fault::DropRequest);
        fetch("2025-01-30").fails(1, "the candles are saved, but not their funding rates");
        fake.recover();
        sandbox.write(&file, "timestamp,funding_rate\n2025-01-29T00:00:00Z,0.05\n");
        fetch("2025-01-30").fails(1, "is not SIMUSDT's");
    }
}

fn symbols(report: &Value) -> Value {
    report["markets"].as_array().unwrap().iter().map(|market| market["symbol"].clone()).collect()
}

#[test]
fn top_takes_the_perpetuals_with_the_most_value_traded_and_says_what_that_leaves_out() {
    for (name, venue) in VENUES {
        let sandbox = Sandbox::new();
        let fake = Fake::start(venue);
        for (coin, price, turnover) in [("CHEAP", dec!(0.001), 2), ("DEAR", dec!(50_000), 3), ("GONE", dec!(1), 9)] {
            fake.add_market(coin);
            let exchange = fake.exchange_of(KEY, coin);
            let mut exchange = exchange.lock().unwrap();
            exchange.price = price;
            exchange.turnover = dec!(1_000_000) * Decimal::from(turnover);
            exchange.quirks.is_delisted = coin == "GONE";
        }
        let fetch = format!("fetch {name} --top 2 --since 2025-01-01 --until 2025-01-02 --base-url {}", fake.url);
        assert_eq!(
            symbols(&sandbox.run(&format!("{fetch} --out data --json")).json()),
            json!(["DEARUSDT", "CHEAPUSDT"])
        );
        assert!(sandbox.path(&format!("data/{name}-CHEAPUSDT-15m.csv")).is_file());
        assert!(sandbox.run(&fetch).ok().contains("leaves out those that died"));
    }
}

#[test]
fn one_bad_market_does_not_cost_the_others_and_is_named() {
    let sandbox = Sandbox::new();
    let fake = Fake::start(Venue::Bybit);
    let fetch = |rest: &str| {
        sandbox.run(&format!("fetch {rest} --since 2025-01-01 --until 2025-01-02 --base-url {} --json", fake.url))
    };
    let ran = fetch("bybit:NOPE bybit:SIMUSDT bybit:SIM/USDT");
    assert!(ran.code == Some(1) && ran.stderr.contains("bybit:NOPE: "), "{}", ran.stderr);
    assert_eq!(symbols(&serde_json::from_str(&ran.stdout).unwrap()), json!(["SIMUSDT"]));

    fake.take_requests();
    fetch("bybit").fails(2, "or add --top");
    fetch("bybit:SIMUSDT --top 3").fails(2, "needs a venue alone");
    fetch("bybit --top 0").fails(2, "--top");
    fetch("bybit --top 3 --out a.csv").fails(2, "--out is a folder");
    fetch("bybit:SIMUSDT okx:SIMUSDT").fails(2, "are for one venue");
    assert!(fake.requests().is_empty());
}
