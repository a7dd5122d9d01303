//! A market whose history is arranged so that a setup confirms at a chosen minute, with fake venues and a scripted model.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use lastword_fakes::{
    Fake, Venue as FakeVenue,
    model::{self, Asked, Provider, Say, Wire},
};
use lastword_gate::names::{Side, Venue};
use lastword_market::{
    Calendar, Candle, Market, Timeframe,
    levels::LevelType,
    setup::Scanner,
    signal::{FrozenContext, Signal},
};
use rust_decimal::Decimal;
use serde_json::Value;

use super::{Server, eventually, until};
use crate::Sandbox;

const MINUTE: SignedDuration = SignedDuration::from_mins(1);
const DAY: SignedDuration = SignedDuration::from_hours(24);
const KEYS: &str = "--key-env FAKE_KEY --secret-env FAKE_SECRET --passphrase-env FAKE_PASSPHRASE";

#[derive(Clone)]
pub struct Script {
    pub minutes: BTreeMap<i64, [Decimal; 4]>,
    pub context: FrozenContext,
}

impl Script {
    /// The service runs on the real clock, so this is the first whole minute that leaves it time to start.
    pub fn soon() -> Script {
        Script::at(Calendar::Utc.period(Timeframe::M1, Timestamp::now() + SignedDuration::from_secs(25)).end)
    }

    /// Simulated history is moved by whole days, and the candle that confirms its setup is moved to end at `close`.
    pub fn at(close: Timestamp) -> Script {
        let market = Market {
            venue: Venue::Bybit,
            symbol: "SIMUSDT".parse().unwrap(),
            timeframe: Timeframe::M1,
            tick: "0.01".parse().unwrap(),
            costs: Default::default(),
            funding: Default::default(),
        };
        let fresh = || Scanner::new(market.clone(), Default::default(), Default::default());
        let moved =
            |candle: &Candle, to| Candle::new(to, [candle.open, candle.high, candle.low, candle.close], None).unwrap();
        let arranged = |history: &[Candle]| {
            let (last, earlier) = history.split_last()?;
            let days = (close - MINUTE * 5).duration_since(last.open_time).as_hours() / 24;
            let mut candles: Vec<_> =
                earlier.iter().map(|candle| moved(candle, candle.open_time + DAY * days as i32)).collect();
            candles.push(moved(last, close - MINUTE));
            let mut scanner = fresh();
            let setup =
                candles.iter().map(|candle| scanner.push(candle).unwrap()).last()?.filter(suits_the_scripted_model)?;
            let row = |it: &Candle| {
                (it.open_time.as_millisecond(), [it.open, it.high, it.low, it.close].map(|price| price.get()))
            };
            Some(Script { minutes: candles.iter().map(row).collect(), context: setup.context })
        };
        let found = (1..200).find_map(|seed| {
            let (candles, mut scanner) = (lastword_venues::simulated::candles(seed, Timeframe::M1, 2_500), fresh());
            let confirming = (0..candles.len()).filter(|at| {
                scanner.push(&candles[*at]).unwrap().is_some_and(|setup| suits_the_scripted_model(&setup))
            });
            Vec::from_iter(confirming).into_iter().find_map(|at| arranged(&candles[..=at]))
        });
        found.unwrap()
    }
}

/// Its planner aims at the farthest swing and puts a target on the nearest, and its Sentinel defends behind the entry.
fn suits_the_scripted_model(Signal { context, snapshot, .. }: &Signal) -> bool {
    let (terms, baseline) = (&context.terms, context.terms.baseline_bracket());
    let swings =
        snapshot.levels.iter().filter(|level| level.id.level_type == LevelType::Swing).map(|level| level.near_edge());
    let mut ahead: Vec<_> = swings.filter(|price| *price > terms.entry).collect();
    ahead.sort();
    let is_roomy = |near: &_, far: &_| terms.entry.distance_to(*near) >= terms.min_stop_distance && near < far;
    terms.side == Side::Long
        && lastword_gate::plan::baseline_errors(terms).is_empty()
        && (terms.entry.get() / Decimal::from(200)..terms.entry.get() / Decimal::from(30))
            .contains(&baseline.risk().get())
        && ahead.len() <= 50
        && ahead.first().zip(ahead.last()).is_some_and(|(near, far)| {
            is_roomy(near, far)
                && *far > baseline.take_profit.max(context.nearest_target_for_floor).max(terms.last_price)
        })
}

pub struct Stage {
    pub sandbox: Sandbox,
    pub script: Script,
    pub data: Fake,
    pub model: Provider,
    pub venues: BTreeMap<&'static str, Fake>,
}

impl Stage {
    /// `settings` are added to the file.
    pub async fn new(sandbox: Sandbox, script: &Script, settings: &str, model: fn(&Asked) -> Say) -> Stage {
        let (data, model) = (Fake::start(FakeVenue::Bybit), Provider::start(Wire::OpenAi, model).await);
        data.exchange().minutes = Some(script.minutes.clone());
        data.exchange().price = script.context.terms.last_price.get();
        let roles = ["entry_agent", "planner", "sentinel"].map(|role| {
            format!("[{role}]\nagent = 'openai::scripted'\nmodel_url = '{}'\ndeadline_seconds = 100\n", model.url())
        });
        let service = "[service]\ntimeframe = '1m'\nwarm_up_days = 4\npoll_seconds = 1\nlease_seconds = 8";
        let file = format!(
            "mode = 'active'\nmarkets = ['bybit:SIMUSDT']\n{service}\n[data_urls]\nbybit = '{}'\n{}{settings}",
            data.url,
            roles.concat()
        );
        sandbox.write("home/lastword.toml", file);
        Stage {
            sandbox: sandbox.with_variable("OPENAI_API_KEY", model::KEY),
            script: script.clone(),
            data,
            model,
            venues: BTreeMap::new(),
        }
    }

    /// Each account has a venue of its own.
    pub fn add_account(&mut self, name: &'static str, venue: &str, limits: &str) {
        let fake = Fake::start(if venue == "okx" { FakeVenue::Okx } else { FakeVenue::Bybit });
        fake.exchange().price = self.script.context.terms.last_price.get();
        self.sandbox.run(&format!("account add {name} --venue {venue} {KEYS} --base-url {}", fake.url)).ok();
        self.sandbox.run(&format!("account limits {name} {limits}")).ok();
        self.venues.insert(name, fake);
    }

    pub fn trade_at(&self, price: Decimal) {
        self.venues.values().chain([&self.data]).for_each(|fake| fake.exchange().trade_at(price));
    }

    pub fn stops(&self, account: &str) -> Vec<Decimal> {
        self.venues[account].exchange().live_stops().into_iter().map(|(price, _)| price).collect()
    }

    pub fn entries(&self, account: &str) -> usize {
        self.venues[account].exchange().orders.iter().filter(|order| order.limit.is_some()).count()
    }

    pub async fn reassessments(&self) -> usize {
        self.model.requests().await.iter().filter(|asked| asked.is_sentinel() && asked.turn() == 1).count()
    }

    pub async fn timeline(&self, server: &Server, token: &str) -> Value {
        let route = format!("GET /v1/setups/{}/timeline", self.script.context.evaluation_id);
        eventually("the setup is evaluated", async || {
            Some(server.call(token, &route, Value::Null).await).filter(|reply| reply.status == 200)
        })
        .await
        .json()
    }

    /// Fills the entries, waits for `positions` stops to be confirmed, and then trades at the plan's target.
    pub async fn fill_and_touch(&self, server: &Server, token: &str, positions: usize) {
        self.trade_at(self.script.context.terms.entry.get());
        until("the stops are confirmed", async || {
            let held = server.get(token, "/v1/positions").await["positions"].take();
            held.as_array().unwrap().iter().filter(|position| position["confirmed_stop"].is_string()).count()
                == positions
        })
        .await;
        self.trade_at(decimal(&self.timeline(server, token).await["targets"][0]["landmark"]["price"]));
    }

    pub async fn target_is(&self, status: &str, server: &Server, token: &str) -> Value {
        let target = async || {
            Some(self.timeline(server, token).await["targets"][0].take()).filter(|target| target["status"] == status)
        };
        eventually(&format!("the target is {status}"), target).await
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.sandbox.log());
        }
    }
}

pub fn decimal(value: &Value) -> Decimal {
    super::text(value).parse().unwrap()
}
