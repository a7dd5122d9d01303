//! Input past a limit is refused by name. The largest limits take too long to reach here.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use lastword_fakes::{Fake, Fault, Venue};

use crate::Sandbox;

/// `start`, and then `piece` many times over, packed. Gzip members can be joined, so the piece is packed only once.
fn packed(start: &str, piece: &str, times: usize) -> Vec<u8> {
    let gzip = |text: &str| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    [gzip(start), gzip(piece).repeat(times)].concat()
}

#[test]
fn a_file_that_unpacks_to_gigabytes_is_refused_near_its_start() {
    let sandbox = Sandbox::new();
    for (command, start, piece, cause) in [
        ("levels", "", "0", "longer than 64 KiB"),
        ("levels", "[", "[", "longer than 64 KiB"),
        ("condors scan --chain", "{\"note\":", "[", "longer than 64 KiB"),
        ("condors replay --history", "", "0", "longer than 64 KiB"),
        ("condors scan --chain", "{\"data\":{\"options\":[],\"note\":", "[", "at most 64 MiB"),
    ] {
        sandbox.write("large.gz", packed(start, &piece.repeat(1 << 20), 4_096));
        sandbox.run(&format!("{command} large.gz")).fails(1, cause);
    }
}

#[test]
fn a_chain_or_a_history_past_its_limit_is_refused() {
    let sandbox = Sandbox::new();
    let rows: String = (1..=200_001).map(|strike| format!("A250718C{strike:08},1,2\n")).collect();
    sandbox.write("wide.csv", format!("symbol,bid,ask\n{rows}"));
    sandbox.run("condors scan --chain wide.csv").fails(1, "line 200002: a chain has at most 200000 contracts");
    let quotes = r#"{"option":"A250718C00095000"},"#.repeat(1_000);
    sandbox.write("wide.json", packed(r#"{"data":{"options":["#, &quotes, 201));
    sandbox.run("condors scan --chain wide.json").fails(1, "at most 200000 contracts");
    let days = ["1970-01-05", "2025-06-02"].map(|day| format!("{day},9,A250718C00095000,1,2\n"));
    sandbox.write("long.csv", format!("date,spot,symbol,bid,ask\n{}", days.concat()));
    sandbox.run("condors replay --history long.csv").fails(1, "over 50 years");
}

#[test]
fn settings_and_plans_that_are_too_large_or_deep_are_refused() {
    let sandbox = Sandbox::new();
    for (command, text, cause) in [
        ("levels none.csv --config", "#".repeat(2 << 20), "at most 1 MiB"),
        ("levels none.csv --config", format!("markets = {}", "[".repeat(100_000)), "recurs"),
        ("plan check", " ".repeat(17 << 20), "longer than 16 MiB"),
        ("plan check", format!("{{\"mode\":{}{}}}", "[".repeat(100_000), "]".repeat(100_000)), "recursion limit"),
    ] {
        sandbox.write("input", text);
        sandbox.run(&format!("{command} input")).fails(1, cause);
    }
}

#[test]
fn a_venues_reply_that_is_too_large_or_deep_is_refused() {
    let (sandbox, fake) = (Sandbox::new(), Fake::start(Venue::Bybit));
    for (body, cause) in
        [(" ".repeat(33 << 20), "larger than 32 MiB"), ("[".repeat(100_000), "a body that is not its API's")]
    {
        fake.inject(move |_| Some(Fault::Reply(200, body.clone())));
        sandbox.run(&format!("fetch bybit:SIMUSDT --since 2025-01-01 --base-url {}", fake.url)).fails(1, cause);
    }
}
