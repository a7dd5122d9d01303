//! Which answers mean that nothing happened, and which leave it open.

use lastword_fakes::{Fault, KEY};
use lastword_gate::names::{Side, Venue};
use lastword_venues::{Health, VenueError};
use serde_json::json;

use super::{
    contract::{Held, long},
    loopback::Site,
    rig::{REAL, Rig},
};

/// Whether a close that draws this code is taken as certainly refused.
async fn is_certain(venue: Venue, code: u32) -> bool {
    let held = Held::bare(venue);
    let body =
        json!({"retCode": code, "retMsg": "no", "code": "1", "data": [{"sCode": code.to_string(), "sMsg": "no"}]});
    held.site.fake.inject(move |request| request.is_write().then(|| Fault::Intercept(200, body.to_string())));
    let error = held.close("10").await.unwrap_err();
    assert!(error.to_string().contains(&format!("{code}: no")), "{error}");
    matches!(error, VenueError::Refused(_))
}

#[tokio::test(start_paused = true)]
async fn a_definite_refusal_is_told_from_a_time_out_a_duplicate_and_a_code_that_is_new() {
    let bybit_refusals = [10006, 10007, 10008, 10009, 10024, 10027, 10029, 30208, 30209, 30228, 110017, 3400139];
    let okx_refusals = [50007, 50009, 50011, 50020, 50027, 50028, 50029, 50030, 50033, 50051, 50052, 50060, 54031];
    let bybit_open = [429, 10000, 10014, 10016, 40004, 110072, 110079, 77777];
    let okx_open = [50001, 50004, 50013, 50026, 50042, 50071, 51016, 51054, 51065, 51068, 51149, 50099, 77777];
    let mut wrong = Vec::new();
    for (venue, codes, expected) in [
        (Venue::Bybit, &bybit_refusals[..], true),
        (Venue::Okx, &okx_refusals, true),
        (Venue::Bybit, &bybit_open, false),
        (Venue::Okx, &okx_open, false),
    ] {
        for code in codes {
            if is_certain(venue, *code).await != expected {
                wrong.push((venue, code));
            }
        }
    }
    assert_eq!(wrong, []);
}

#[tokio::test(start_paused = true)]
async fn each_fakes_own_refusal_of_a_close_is_certain() {
    for venue in REAL {
        let held = Held::protected(venue).await;
        assert!(matches!(held.close("0.05").await, Err(VenueError::Refused(_))), "{venue}");
        held.site.fake.exchange().quirks.refuses_closes = true;
        assert!(matches!(held.close("10").await, Err(VenueError::Refused(_))), "{venue}");
    }
}

#[tokio::test]
async fn an_okx_stop_that_is_not_listed_yet_is_a_duplicate_and_its_position_is_kept() {
    let rig = Rig::new(Venue::Okx, Side::Long).await;
    rig.enter().await;
    rig.trade_through(rig.order().bracket.entry);
    // The list lags until the stop has been placed again, and for one read after that.
    let mut stale_reads = 3_usize;
    rig.fake.inject(move |request| {
        let is_stale = request.path.ends_with("orders-algo-pending") && stale_reads > 0;
        stale_reads -= usize::from(is_stale);
        is_stale.then(|| Fault::Reply(200, json!({"code": "0", "data": []}).to_string()))
    });
    rig.expect(rig.reconcile().await, "filled, stop_confirmed");
    assert!(rig.fake.requests().iter().any(|request| request.path.ends_with("order-algo")));
    rig.assert_protected_at(rig.order().bracket.stop_loss);
}

#[tokio::test(start_paused = true)]
async fn portfolio_margin_at_bybit_is_a_fault_and_an_entry_says_how_to_mend_it() {
    let site = Site::new(Venue::Bybit);
    let adapter = site.adapter(KEY);
    let fixes = async || {
        let faults = adapter.checkup.checks().await.into_iter().filter(|check| check.status == Health::Fault);
        Vec::from_iter(faults.filter_map(|check| check.fix))
    };
    assert!(fixes().await.is_empty());
    site.fake.exchange().quirks.portfolio_margin = true;
    let fix = "Switch it to cross or isolated margin at Bybit.";
    assert_eq!(fixes().await, [fix]);
    let refusal = adapter.broker.prepare(&long(Venue::Bybit, "SIM")).await.unwrap_err();
    assert!(refusal.to_string().ends_with(fix), "{refusal}");
}

#[tokio::test(start_paused = true)]
async fn a_reply_of_millions_of_values_is_refused_before_it_is_parsed() {
    let site = Site::new(Venue::Alpaca);
    let broker = site.adapter(KEY).broker;
    let contract = json!({"asset_class": "us_option"});
    let mut contract = contract.as_object().unwrap().clone();
    contract.extend((0..21).map(|field| (format!("field_number_{field}"), json!("2026-12-18"))));
    site.fake.inject_at("", Fault::Intercept(200, json!(vec![contract; 10_000]).to_string()));
    assert_eq!(broker.holdings().await, Ok(vec![]), "a reply as large as the largest real one is read");
    for value in ["0,", "{},"] {
        site.fake.inject_at("", Fault::Intercept(200, format!("[{}0]", value.repeat(600_000))));
        assert!(broker.holdings().await.unwrap_err().to_string().contains("far more values"));
    }
}

#[tokio::test(start_paused = true)]
async fn pages_that_never_end_are_given_up_by_their_size() {
    let site = Site::new(Venue::Okx);
    let rows = vec![json!({"ordId": "1", "empty": vec![json!([]); 500]}); 100];
    site.fake.inject_at("orders-pending", Fault::Intercept(200, json!({"code": "0", "data": rows}).to_string()));
    let error = site.adapter(KEY).broker.resting_entries().await.unwrap_err();
    assert!(error.to_string().contains("pages hold far more") && site.fake.requests().len() < 15, "{error}");
}
