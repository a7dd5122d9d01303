//! Fan-out to 400 Bybit accounts beside one, on a fake that enforces Bybit's limits. The prices are simulated.
#![allow(clippy::unwrap_used)]

#[path = "../tests/engine/venues/crowd.rs"]
mod crowd;
#[allow(dead_code)]
#[path = "../tests/engine/venues/loopback.rs"]
mod loopback;

use std::{
    sync::mpsc,
    time::{Duration, Instant},
};

use lastword_gate::names::Venue;

use self::crowd::Crowd;

const ROUNDS: usize = 3;
/// Bybit's limit for one address.
const REQUESTS_PER_WINDOW: usize = 600;
const WINDOW: Duration = Duration::from_secs(5);

/// From the closed candle to when the first and the last order reach the venue.
struct Round {
    first: Duration,
    last: Duration,
    requests: usize,
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let alone = median_round(1).await.first;
    println!("candle to order on 1 Bybit account, {:?} from the venue and back: {alone:.0?}", loopback::ROUND_TRIP);
    for accounts in [100, 400] {
        let Round { first, last, requests } = median_round(accounts).await;
        let least = WINDOW * u32::try_from((requests - 1) / REQUESTS_PER_WINDOW).unwrap();
        println!(
            "  on {accounts}: the first in {first:.0?}, which is {:.2} times that; the last in {last:.1?}, \
             where the limit allows its {requests} requests in no less than {least:?}",
            first.div_duration_f64(alone)
        );
    }
}

async fn median_round(accounts: usize) -> Round {
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        rounds.push(round(accounts).await);
    }
    rounds.sort_by_key(|round| round.first);
    rounds.swap_remove(ROUNDS / 2)
}

async fn round(accounts: usize) -> Round {
    let mut crowd = Crowd::at(Venue::Bybit).await;
    crowd.add_many(accounts).await;
    crowd.site.fake.enforce_limits();
    let (note_order, orders) = mpsc::channel();
    let started = Instant::now();
    crowd.site.fake.inject(move |request| {
        if request.path.ends_with("order/create") {
            note_order.send(started.elapsed()).unwrap();
        }
        None
    });

    crowd.next_candle().await;
    crowd.desk.finish().await;
    let orders = Vec::from_iter(orders.try_iter());
    assert_eq!((orders.len(), crowd.site.fake.breaches()), (accounts, 0));
    Round { first: orders[0], last: orders[accounts - 1], requests: crowd.site.fake.requests().len() }
}
