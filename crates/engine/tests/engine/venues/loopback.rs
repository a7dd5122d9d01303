//! The real adapters against a fake in this process, with no socket, on tokio's time.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use jiff::Timestamp;
use lastword_engine::{clock::Clock, connect::Adapter};
use lastword_fakes::{Fake, Lost, PASSPHRASE, Request, SECRET};
use lastword_gate::names::Venue;
use lastword_venues::{Access, Keys, Network, Wire, WireReply, WireRequest};
use tokio::time::Instant;

/// How long a request takes to be answered.
pub const ROUND_TRIP: Duration = Duration::from_millis(50);

/// A time of day that moves with tokio's time, paused or not.
#[derive(Clone, Copy)]
pub struct TokioClock {
    start: Timestamp,
    started: Instant,
}

impl TokioClock {
    pub fn starting_at(start: Timestamp) -> TokioClock {
        TokioClock { start, started: Instant::now() }
    }
}

impl Clock for TokioClock {
    fn now(&self) -> Timestamp {
        self.start + self.started.elapsed()
    }
}

struct Loopback(Arc<Fake>);

#[async_trait]
impl Wire for Loopback {
    async fn send(
        &self,
        WireRequest { method, path, query, headers, body, .. }: WireRequest,
    ) -> Result<WireReply, String> {
        let headers = headers.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        tokio::time::sleep(ROUND_TRIP / 2).await;
        let answer = self.0.answer(&Request { method: method.to_string(), path, query, headers, body });
        tokio::time::sleep(ROUND_TRIP / 2).await;
        match answer {
            Ok(reply) => Ok(WireReply { status: reply.status, headers: reply.headers, body: reply.body.into() }),
            Err(Lost::Closed) => Err("connection closed".into()),
            Err(Lost::Silence) => std::future::pending().await,
        }
    }
}

/// One fake venue, and one process's way to it.
pub struct Site {
    pub venue: Venue,
    pub fake: Arc<Fake>,
    pub clock: TokioClock,
    pub network: Network,
}

impl Site {
    pub fn new(venue: Venue) -> Site {
        Site::starting_at(venue, Timestamp::constant(1_750_000_000, 0))
    }

    pub fn starting_at(venue: Venue, start: Timestamp) -> Site {
        let clock = TokioClock::starting_at(start);
        let face = match venue {
            Venue::Okx => lastword_fakes::Venue::Okx,
            Venue::Alpaca => lastword_fakes::Venue::Alpaca,
            Venue::Bybit | Venue::Paper => lastword_fakes::Venue::Bybit,
        };
        let fake = Arc::new(Fake::in_process(face, move || clock.now()));
        let network = Network::new(Arc::new(Loopback(fake.clone())), move || clock.now());
        Site { venue, fake, clock, network }
    }

    pub fn adapter(&self, key: &str) -> Adapter {
        let keys = Keys { key: key.into(), secret: SECRET.into(), passphrase: Some(PASSPHRASE.into()) };
        let access = Access { keys: Some(keys), is_live: false, base_url: None, network: self.network.clone() };
        Adapter::new(self.venue, access).unwrap()
    }
}
