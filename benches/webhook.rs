//! From a webhook's arrival at `lastword serve` to its order at a fake Bybit, both on loopback. No model is asked.
#![allow(clippy::unwrap_used)]

use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
    sync::mpsc,
    time::{Duration, Instant},
};

use lastword_fakes::{Fake, KEY, SECRET, Venue};
use serde_json::{Value, json};
use tokio::time::sleep;

/// Each sends two signals, and an account takes 60 a minute.
const ROUNDS: usize = 25;
const LONGEST_WAIT: Duration = Duration::from_secs(30);

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let venue = Fake::start(Venue::Bybit);
    let home = tempfile::tempdir().unwrap();
    let hook = set_up(home.path(), &venue);
    let mut serve = lastword(home.path(), "serve --listen 127.0.0.1:0").stdout(Stdio::piped()).spawn().unwrap();
    let first_line = BufReader::new(serve.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    let url = first_line.rsplit(' ').next().unwrap();
    while run(home.path(), "status --json")["feeds"][0]["last_close"].is_null() {
        sleep(Duration::from_millis(200)).await;
    }

    let (note_entry, entries) = mpsc::channel();
    venue.inject(move |request| {
        if request.path.ends_with("/order/create") && request.json()["orderType"] == "Limit" {
            note_entry.send(Instant::now()).unwrap();
        }
        None
    });
    let client = reqwest::Client::new();
    let send = async |signal: Value| {
        let reply = client.post(format!("{url}/hooks/{hook}")).json(&signal).send().await.unwrap();
        assert_eq!(reply.status(), 202);
    };
    let mut answers = Vec::new();
    let mut orders = Vec::new();
    for round in 0..ROUNDS {
        let sent_at = Instant::now();
        send(json!({"symbol": "SIMUSDT", "side": "long", "stop_loss": 97, "take_profit": 110, "id": round})).await;
        answers.push(sent_at.elapsed());
        orders.push(entries.recv_timeout(LONGEST_WAIT).unwrap() - sent_at);

        sleep(Duration::from_millis(300)).await;
        send(json!({"symbol": "SIMUSDT", "side": "flat"})).await;
        while run(home.path(), "status --json")["accounts"][0]["orders"] != json!([]) {
            assert!(sent_at.elapsed() < LONGEST_WAIT, "the position is still open");
            sleep(Duration::from_millis(200)).await;
        }
    }
    serve.kill().unwrap();
    serve.wait().unwrap();

    answers.sort();
    orders.sort();
    let answer = answers[ROUNDS / 2];
    let order = orders[ROUNDS / 2];
    println!("webhook to its 202, the median of {ROUNDS}: {answer:.1?}");
    println!(
        "  to the order at the venue: {order:.1?}, which is {:.1} times that; the slowest in {:.1?}",
        order.div_duration_f64(answer),
        orders[ROUNDS - 1]
    );
}

/// Makes a user, an account and its webhook. Returns that.
fn set_up(home: &Path, venue: &Fake) -> String {
    let url = &venue.url;
    let settings = format!("markets = ['bybit:SIMUSDT']\n[setups]\nenabled = false\n[data_urls]\nbybit = '{url}'\n");
    std::fs::write(home.join("lastword.toml"), settings).unwrap();
    std::fs::write(home.join("password"), "correct horse battery\n").unwrap();
    let password = std::fs::File::open(home.join("password")).unwrap();
    assert!(lastword(home, "user add owner").stdin(password).output().unwrap().status.success());
    run(home, &format!("account add main --venue bybit --key-env KEY --secret-env SECRET --base-url {url} --json"));
    run(home, "token add --account main --webhook --json")["token"].as_str().unwrap().into()
}

fn lastword(home: &Path, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lastword"));
    command.args(line.split_whitespace()).env_clear().env("LASTWORD_HOME", home);
    command.envs([("KEY", KEY), ("SECRET", SECRET)]).stderr(Stdio::null());
    command
}

fn run(home: &Path, line: &str) -> Value {
    serde_json::from_slice(&lastword(home, line).output().unwrap().stdout).unwrap()
}
