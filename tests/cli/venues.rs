//! `account`, `doctor`, `fetch`, `reconcile` and `mcp`, against the fake venues.

use std::fs;

use lastword_fakes::{Cause, Fake, Fault, KEY, SECRET, Venue};
use serde_json::json;

use crate::{Ran, Sandbox, mcp_client::Client};

const VENUES: [(&str, Venue); 3] = [("bybit", Venue::Bybit), ("okx", Venue::Okx), ("alpaca", Venue::Alpaca)];
const KEYS: &str = "--key-env FAKE_KEY --secret-env FAKE_SECRET --passphrase-env FAKE_PASSPHRASE";

/// A sandbox with one account, named after its venue.
fn with_account((name, venue): (&str, Venue), options: &str) -> (Sandbox, Fake) {
    let (sandbox, fake) = (Sandbox::new(), Fake::start(venue));
    sandbox.run(&format!("account add {name} --venue {name} {KEYS} --base-url {} {options}", fake.url)).ok();
    (sandbox, fake)
}

#[test]
fn adding_an_account_contacts_nobody_and_stores_no_key() {
    let (sandbox, fake) = with_account(VENUES[0], "--live");
    sandbox.run("account add practice --venue Paper").ok();
    sandbox.run("account limits bybit risk_percent=0.25").ok();
    sandbox.run("account autonomy practice approval").ok();
    let accounts = sandbox.run("account list --json").json()["accounts"].take();
    assert_eq!(
        [&accounts[0]["live"], &accounts[0]["autonomy"], &accounts[0]["limits"]["risk_percent"]],
        [&json!(true), &json!("approval"), &json!("0.25")]
    );
    assert_eq!([&accounts[1]["live"], &accounts[1]["autonomy"]], [&json!(false), &json!("approval")]);
    let stored = String::from_utf8_lossy(&fs::read(sandbox.path("home/lastword.db")).unwrap()).into_owned();
    assert!(fake.requests().is_empty() && stored.contains("FAKE_SECRET") && !stored.contains(SECRET));
}

#[test]
fn a_bad_account_is_refused_with_its_cause() {
    let (sandbox, _fake) = with_account(VENUES[0], "");
    for (line, code, cause) in [
        (format!("add bybit --venue bybit {KEYS}"), 1, "already an account named bybit"),
        ("add b --venue okx --key-env A --secret-env B".into(), 2, "needs --passphrase-env"),
        ("add b --venue bybit --key-env XxT3mPq8LwZ0aB7cD9 --secret-env B".into(), 2, "and not its value"),
        (format!("add b --venue bybit {KEYS} --base-url http://example.invalid"), 2, "expected https://HOST"),
        ("add b --venue okx --key-env A --secret-env B --passphrase-env MyPass_2026".into(), 2, "and not its value"),
        ("add b --venue paper --live".into(), 2, "cannot be --live"),
        ("limits bybit risk=1".into(), 2, "risk"),
        ("limits bybit leverage=500".into(), 2, "leverage"),
        ("autonomy nobody approval".into(), 1, "nobody"),
    ] {
        sandbox.run(&format!("account {line}")).fails(code, cause);
    }
    assert_eq!(sandbox.run("account remove bybit --json").json()["accounts"], json!([]));
}

#[test]
fn doctor_only_reads_and_passes_a_sound_account() {
    for venue in VENUES {
        let (sandbox, fake) = with_account(venue, "--live");
        assert_eq!(sandbox.run("doctor --json").json()["ok"], true);
        assert!(fake.requests().len() > 3 && !fake.requests().iter().any(|request| request.is_write()));
    }
}

#[test]
fn doctor_gives_the_cause_and_the_fix_and_exits_1() {
    type Break = fn(&mut lastword_fakes::Exchange);
    let [bybit, okx, alpaca] = VENUES;
    let cases: [(_, Break, &str, &str); 7] = [
        (bybit, |it| it.quirks.key_can_withdraw = true, "can withdraw", "only read and trade"),
        (okx, |it| it.quirks.key_can_withdraw = true, "can withdraw", "only read and trade"),
        (bybit, |it| it.quirks.hedge_mode = true, "hedge", "one-way"),
        (okx, |it| it.quirks.hedge_mode = true, "hedge", "one-way"),
        (okx, |it| it.set_time(it.now() + jiff::SignedDuration::from_mins(2)), "s from ours", "synchronisation"),
        (alpaca, |it| it.options.level = 2, "level is 2", "Apply for level 3"),
        (alpaca, |it| it.quirks.lacks_opra = true, "OPRA agreement", "Subscribe"),
    ];
    for (venue, fault, cause, fix) in cases {
        let (sandbox, fake) = with_account(venue, "--live");
        fault(&mut fake.exchange());
        let ran = sandbox.run("doctor --json");
        assert!(ran.code == Some(1) && ran.stdout.contains(cause) && ran.stdout.contains(fix), "{}", ran.stdout);
    }
    for venue in VENUES {
        let (sandbox, fake) = with_account(venue, "");
        fake.inject_at("", Fault::Set(["totalEquity", "eq", "equity"][venue.1 as usize], "".into()));
        assert!(sandbox.run("doctor").stdout.contains("FAULT  key"));
        fake.recover();

        let wrong = Ran::of(sandbox.command("doctor").env("FAKE_SECRET", "mistyped-secret"));
        assert!(wrong.code == Some(1) && wrong.stdout.contains("FAULT  key"), "{}", wrong.stdout);
        assert!(!wrong.stdout.contains("mistyped") && !wrong.stdout.contains(KEY));
        assert!(Ran::of(sandbox.command("doctor").env_remove("FAKE_KEY")).stdout.contains("FAKE_KEY is not set"));
    }
}

#[test]
fn a_fetch_that_was_cut_short_resumes_to_the_same_file_which_replay_reads() {
    for (name, venue) in VENUES {
        let (sandbox, fake) = with_account((name, venue), "");
        let (symbol, access) = if venue == Venue::Alpaca {
            ("SIM", "--account alpaca".into())
        } else {
            ("SIMUSDT", format!("--base-url {}", fake.url))
        };
        let fetch = |out: &str| {
            sandbox.run(&format!(
                "fetch {name}:{symbol} --since 2025-01-01 --until 2025-01-21 {access} --out {out} --json"
            ))
        };
        // The stock market opened on 11 of those 20 days, for six and a half hours.
        let expected = if venue == Venue::Alpaca { 11 * 26 } else { 20 * 96 };
        assert_eq!(fetch("whole.csv").json()["candles"], expected);
        assert!(venue == Venue::Alpaca || fake.requests().iter().all(|request| !format!("{request:?}").contains(KEY)));

        let mut allowed = fake.requests().len() * 2 / 3;
        fake.inject(move |_| {
            if allowed == 0 {
                Some(Fault::DropRequest)
            } else {
                allowed -= 1;
                None
            }
        });
        fetch("part.csv").fails(1, "the same command goes on from there");
        let saved = fs::read(sandbox.path("part.csv")).unwrap();
        sandbox.write("part.csv", &saved[..saved.len() - 3]);
        fake.recover();
        assert!(fetch("part.csv").json()["added"].as_u64().unwrap() < 1_100);
        assert_eq!(fs::read(sandbox.path("part.csv")).unwrap(), fs::read(sandbox.path("whole.csv")).unwrap());
        sandbox.write(&format!("{name}-sim.csv"), fs::read(sandbox.path("part.csv")).unwrap());
        assert!(sandbox.run(&format!("replay {name}-sim.csv")).ok().contains(&format!("SIM on {name}")));
    }
}

#[test]
fn fetch_adds_to_a_stocks_file_that_ends_in_extended_hours() {
    let (sandbox, _fake) = with_account(("alpaca", Venue::Alpaca), "");
    let fetch = |until: &str| {
        sandbox.run(&format!("fetch alpaca:SIM --since 2025-01-02 --until {until} --account alpaca --out a.csv --json"))
    };
    fetch("2025-01-03").ok();
    let saved = fs::read_to_string(sandbox.path("a.csv")).unwrap();
    sandbox.write("a.csv", format!("{saved}2025-01-02T22:00:00Z,100,152,99,101,5\n"));
    assert_eq!(fetch("2025-01-04").json()["added"], 26);
}

#[test]
fn fetch_adds_to_a_file_saved_on_windows_and_names_a_hole_at_the_venue() {
    let (sandbox, fake) = (Sandbox::new(), Fake::start(Venue::Okx));
    let fetch = |until: &str| {
        sandbox.run(&format!(
            "fetch okx:SIM-USDT --since 2025-01-01 --until {until} --out a.csv --base-url {} --json",
            fake.url
        ))
    };
    fetch("2025-01-02").ok();
    sandbox.write(
        "a.csv",
        format!("\u{feff}{}", fs::read_to_string(sandbox.path("a.csv")).unwrap().replace('\n', "\r\n")),
    );
    let first_batch_ends = "2025-01-11T09:00:00Z".parse::<jiff::Timestamp>().unwrap().as_millisecond().to_string();
    fake.inject(move |request| (request.param("after") == first_batch_ends).then(|| Fault::Set("data", json!([]))));
    let ran = fetch("2025-01-12");
    assert!(ran.stderr.contains("gap from 2025-01-02T00:00:00Z to 2025-01-11T09:00:00Z"), "{}", ran.stderr);
    assert_eq!(ran.json()["candles"], 96 + 60);
}

#[test]
fn fetch_names_what_is_wrong_and_overwrites_nothing() {
    let (sandbox, fake) = (Sandbox::new(), Fake::start(Venue::Bybit));
    let fetch = |rest: &str| sandbox.run(&format!("fetch {rest} --base-url {}", fake.url));
    sandbox.write("notes.csv", "my notes\n");
    fetch("bybit:SIMUSDT --since 2025-01-01 --out notes.csv").fails(1, "not a file that `fetch` wrote");
    fetch("bybit:NOPE --since 2025-01-01").fails(1, "Not supported symbols");
    fetch("bybit:SIMUSDT --since 2999-01-01").fails(2, "in the past");
    fetch("alpaca:SIM --since 2025-01-01").fails(1, "APCA_API_KEY_ID is not set");
    fetch("bybit:SIMUSDT --since 03/04/2025").fails(2, "write it as 2026-01-31");
    fetch("Bybit:sim/usdt --since 2025-01-02 --until 2025-01-03 --timeframe 15min --out a.csv").ok();
    sandbox.write(
        "other.csv",
        fs::read_to_string(sandbox.path("a.csv")).unwrap().replace(",1", ",2").replace(",9", ",19"),
    );
    fetch("bybit:SIMUSDT --since 2025-01-02 --until 01/14/2025 --out other.csv").fails(1, "holds another market");
    fetch("bybit:SIMUSDT --since 2025-01-01 --until 2025-01-03 --out a.csv").fails(1, "after --since");
    fetch("bybit:SIMUSDT --since 2025-01-02 --until 2025-01-04 --timeframe 1h --out a.csv").fails(1, "1h");
    assert_eq!(fs::read_to_string(sandbox.path("notes.csv")).unwrap(), "my notes\n");
}

#[test]
fn reconcile_shows_what_is_not_ours_and_exits_1_if_a_venue_is_down() {
    let (sandbox, fake) = with_account(VENUES[1], "");
    fake.exchange().trade(30.into(), Cause::Request);
    assert_eq!(
        sandbox.run("reconcile --json").json()["accounts"]["okx"]["not_ours"],
        json!(["LONG 30 SIMUSDT at 100"])
    );
    fake.inject_at("", Fault::DropRequest);
    assert_eq!(sandbox.run("reconcile").code, Some(1));
}

pub fn list_one_condor(fake: &Fake) {
    let mut exchange = fake.exchange();
    let expiry = (exchange.now() + jiff::SignedDuration::from_hours(35 * 24)).strftime("%y%m%d").to_string();
    for (right, strike, cents) in [('P', 85, 20), ('P', 90, 80), ('C', 110, 90), ('C', 115, 25)] {
        let quote = [cents, cents + 2].map(|cents| rust_decimal::Decimal::new(cents, 2));
        exchange.options.quotes.insert(format!("SIM{expiry}{right}{:08}", strike * 1_000), quote.into());
    }
    exchange.options.fills_at_mid = true;
}

#[test]
fn mcp_opens_one_condor_at_alpaca_once_a_halt_is_lifted() {
    let (sandbox, fake) = with_account(VENUES[2], "");
    list_one_condor(&fake);
    assert_eq!(
        sandbox.run("mcp --account alpaca --print-config").json()["mcpServers"]["lastword"]["env"]["FAKE_SECRET"],
        "FILL IN"
    );
    let mut client = Client::start(&sandbox, "--account alpaca");
    let candidate =
        client.call("find_iron_condors", json!({"ticker": "SIM", "unfiltered": true}))["candidates"][0].take();
    let confirm = client.propose(json!({"action": "propose_entry", "ticker": "SIM", "candidate": candidate, "qty": 2}));
    assert!(sandbox.run("halt --reason news").ok().contains("halted: news"));
    assert!(
        client.try_call("trade", confirm.clone()).unwrap_err().contains("HALTED")
            && fake.exchange().options.orders.is_empty()
    );
    sandbox.run("resume --account alpaca").ok();
    client.call("trade", confirm.clone());
    assert!(client.try_call("trade", confirm).unwrap_err().contains("PROPOSAL_ALREADY_CONSUMED"));
    assert_eq!(client.list("get_positions", "positions").len(), 1);
    sandbox.run("account remove alpaca").fails(1, "has a history");
    assert_eq!(fake.exchange().options.positions.values().collect::<Vec<_>>(), [&-2, &2, &2, &-2]);
}

#[test]
fn doctor_asks_each_market_for_its_price() {
    let (sandbox, fake) = (Sandbox::new(), Fake::start(Venue::Bybit));
    for (symbol, code, finding) in [("SIMUSDT", 0, "its last price is 100"), ("TYPOUSDT", 1, "Check the symbol")] {
        sandbox
            .write("home/lastword.toml", format!("markets = ['bybit:{symbol}']\n[data_urls]\nbybit = '{}'", fake.url));
        let ran = sandbox.run("doctor");
        assert!(
            ran.code == Some(code) && ran.stdout.contains(symbol) && ran.stdout.contains(finding),
            "{}",
            ran.stdout
        );
    }
}

#[test]
fn one_key_is_refused_a_second_name_and_two_keys_of_one_account_are_a_fault() {
    for (name, venue) in VENUES {
        let (sandbox, fake) = with_account((name, venue), "");
        let add = |key_env: &str| {
            let keys = KEYS.replace("FAKE_KEY", key_env);
            sandbox.run(&format!("account add twin --venue {name} {keys} --base-url {}", fake.url))
        };
        add("FAKE_KEY").fails(1, &format!("account {name} already trades with this key"));
        // Any variable with another value will do as the second key.
        fake.add_key(lastword_fakes::PASSPHRASE, KEY);
        add("FAKE_PASSPHRASE").ok();
        for command in ["doctor", "doctor --account twin"] {
            let ran = sandbox.run(command);
            assert!(ran.stdout.contains(&format!("{name} is the same account at the venue")), "{}", ran.stdout);
            assert_eq!(ran.code, Some(1));
        }
        sandbox.run("halt --account twin").ok();
        assert_eq!(sandbox.run("doctor --json").json()["ok"], true);
    }
}
