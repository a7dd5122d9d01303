//! A service with one market, and one account at a fake Bybit that has a webhook.

use jiff::Timestamp;
use lastword_fakes::{Fake, Venue};
use lastword_market::{Calendar, Timeframe};
use rust_decimal::{Decimal, dec};
use serde_json::{Value, json};

use crate::{
    Sandbox,
    service::{Reply, Server, eventually, text, until},
};

const CANDLES: usize = 1_500;

pub struct Rig {
    pub sandbox: Sandbox,
    pub venue: Fake,
    pub server: Server,
    pub admin: String,
    pub hook: String,
    /// Where the market stands.
    pub price: Decimal,
}

impl Rig {
    pub async fn start() -> Rig {
        Rig::start_in(Sandbox::new(), "").await
    }

    /// `settings` go first in the file.
    pub async fn start_in(sandbox: Sandbox, settings: &str) -> Rig {
        let venue = Fake::start(Venue::Bybit);
        let price = give_history(&venue);
        let url = &venue.url;
        let file = format!(
            "markets = ['bybit:SIMUSDT']\n{settings}\n[setups]\nenabled = false\n\
             [service]\nwarm_up_days = 20\nlease_seconds = 8\n[data_urls]\nbybit = '{url}'\n"
        );
        sandbox.write("home/lastword.toml", file);
        sandbox
            .run(&format!(
                "account add main --venue bybit --key-env FAKE_KEY --secret-env FAKE_SECRET --base-url {url}"
            ))
            .ok();

        let server = Server::start(&sandbox, "");
        let admin = server.first_user().await;
        let hook = text(&sandbox.run("token add --account main --webhook --json").json()["token"]);
        until("the market has its candles", async || {
            let status = server.get(&admin, "/v1/status").await;
            status["feeds"].as_array().unwrap().iter().any(|feed| feed["last_close"].is_string())
        })
        .await;
        Rig { sandbox, venue, server, admin, hook, price }
    }

    /// The market's price times `factor`, on its tick.
    pub fn at(&self, factor: Decimal) -> Decimal {
        (self.price * factor).round_dp(2)
    }

    /// A sound market entry, with `more` fields added or replaced.
    pub fn long(&self, more: Value) -> Value {
        let mut signal = json!({"symbol": "SIMUSDT", "side": "long", "stop_loss": self.at(dec!(0.97)), "take_profit": self.at(dec!(1.08))});
        signal.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        signal
    }

    pub async fn send(&self, body: impl ToString) -> Reply {
        self.send_to(&self.server, body).await
    }

    /// As plain text, which is what TradingView may call JSON.
    pub async fn send_to(&self, server: &Server, body: impl ToString) -> Reply {
        let request = server.request(&format!("POST /hooks/{}", self.hook));
        Reply::to(request.header("content-type", "text/plain").body(body.to_string())).await
    }

    /// Sends a signal that the door takes, and returns it once it is decided.
    pub async fn decided(&self, body: impl ToString) -> Value {
        let reply = self.send(body).await;
        assert_eq!(reply.status, 202, "{}", reply.text);
        self.outcome(&text(&reply.json()["id"])).await
    }

    pub async fn outcome(&self, id: &str) -> Value {
        eventually("the signal is decided", async || {
            let signal = self.server.get(&self.admin, &format!("/v1/signals/{id}")).await;
            (signal["status"] != "pending").then_some(signal)
        })
        .await
    }

    /// Newest first.
    pub async fn signals(&self) -> Vec<Value> {
        let listed = self.server.get(&self.admin, "/v1/signals?limit=500").await;
        listed["signals"].as_array().unwrap().clone()
    }

    pub fn position(&self) -> Decimal {
        self.venue.exchange().position
    }

    /// How many entries the venue was sent, those that it refused as duplicates included.
    pub fn entries_sent(&self) -> usize {
        let orders = self.venue.requests().into_iter().filter(|request| request.path.ends_with("/order/create"));
        orders.filter(|request| request.json()["orderType"] == "Limit").count()
    }

    /// Waits until nothing is held at the venue or live in our books.
    pub async fn is_flat_soon(&self) {
        until("the account is flat", async || {
            self.position().is_zero() && self.server.get(&self.admin, "/v1/positions").await["positions"] == json!([])
        })
        .await;
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.sandbox.log());
        }
    }
}

/// Simulated candles up to now, which end in the middle of their range so that levels lie on both sides.
fn give_history(venue: &Fake) -> Decimal {
    let candles = lastword_venues::simulated::candles(3, Timeframe::M15, 2 * CANDLES);
    let is_mid_range = |history: &&[lastword_market::Candle]| {
        let last = history[CANDLES - 1].close.get();
        let reaches = |is_far: &dyn Fn(Decimal) -> bool| history[200..].iter().any(|candle| is_far(candle.close.get()));
        reaches(&|close| close > last * dec!(1.04)) && reaches(&|close| close < last * dec!(0.96))
    };
    let history = candles.windows(CANDLES).find(is_mid_range).unwrap();
    let price = history[CANDLES - 1].close.get();

    let length = Timeframe::M15.duration();
    let first = Calendar::Utc.period(Timeframe::M15, Timestamp::now()).start - length * CANDLES as i32;
    let prices =
        history.iter().map(|candle| [candle.open, candle.high, candle.low, candle.close].map(|price| price.get()));
    // The last are for a test that runs past the end of a candle.
    let prices = prices.chain([[price; 4]; 3]);
    let times = (0..).map(|place| (first + length * place).as_millisecond());
    let mut exchange = venue.exchange();
    exchange.minutes = Some(times.zip(prices).collect());
    exchange.price = price;
    price
}
