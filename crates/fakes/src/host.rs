//! One venue's host: from a request to its reply, and the faults that can be put in the way.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
};

use jiff::Timestamp;
use rust_decimal::Decimal;
use serde_json::Value;

use crate::{
    COIN, Exchange, KEY, Request,
    accounts::Accounts,
    alpaca, bybit,
    exchange::Clock,
    limits::{Breach, Limits},
    okx,
    server::Server,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Venue {
    Bybit,
    Okx,
    Alpaca,
}

#[derive(Debug, Clone)]
pub enum Fault {
    /// The connection closes, and the venue never sees the request.
    DropRequest,
    /// The connection stays open, and the venue never sees the request.
    Hang,
    /// This status and body come back, and the venue never sees the request.
    Intercept(u16, String),
    /// HTTP 429 comes back and asks for this many quiet seconds, and the venue never sees the request.
    RetryAfter(u64),
    /// The venue acts, and then the connection closes.
    DropReply,
    /// The venue acts, and this status and body come back instead.
    Reply(u16, String),
    /// The venue acts, and every member of its reply with this name gets this value.
    Set(&'static str, Value),
}

#[derive(Debug, Clone)]
pub struct Reply {
    pub status: u16,
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

impl Reply {
    fn new(status: u16, body: String) -> Reply {
        Reply { status, headers: BTreeMap::new(), body }
    }
}

/// Why no reply came.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lost {
    Closed,
    Silence,
}

type Faults = Box<dyn FnMut(&Request) -> Option<Fault> + Send>;

/// A fake venue. It starts with one account, whose key is [`KEY`], and one market, in [`COIN`].
pub struct Fake {
    pub url: String,
    host: Arc<Host>,
    first_exchange: Arc<Mutex<Exchange>>,
    _server: Option<Server>,
}

pub(crate) struct Host {
    venue: Venue,
    clock: Clock,
    accounts: Mutex<Accounts>,
    requests: Mutex<Vec<Request>>,
    faults: Mutex<Faults>,
    limits: Mutex<Option<Limits>>,
}

impl Fake {
    /// On the real clock. It serves on loopback, from its own thread, until dropped.
    pub fn start(venue: Venue) -> Fake {
        let fake = Fake::in_process(venue, Timestamp::now);
        let server = Server::start(fake.host.clone());
        Fake { url: server.url.clone(), _server: Some(server), ..fake }
    }

    /// With no socket: requests come by [`Fake::answer`], and its URL leads nowhere.
    pub fn in_process(venue: Venue, clock: impl Fn() -> Timestamp + Send + Sync + 'static) -> Fake {
        let clock: Clock = Arc::new(clock);
        let accounts = Accounts::new(venue, clock.clone());
        let first_exchange = accounts.exchange(KEY, COIN);
        let host = Host {
            venue,
            clock,
            accounts: accounts.into(),
            requests: Mutex::default(),
            faults: Mutex::new(Box::new(|_| None)),
            limits: Mutex::default(),
        };
        let url = format!("https://{venue:?}.invalid").to_lowercase();
        Fake { url, host: host.into(), first_exchange, _server: None }
    }

    pub fn answer(&self, request: &Request) -> Result<Reply, Lost> {
        self.host.answer(request)
    }

    /// The first account's book in the first market.
    pub fn exchange(&self) -> MutexGuard<'_, Exchange> {
        self.first_exchange.lock().unwrap()
    }

    /// One account's book in one market. Data that needs no key is served from the first account's.
    pub fn exchange_of(&self, key: &str, coin: &str) -> Arc<Mutex<Exchange>> {
        self.host.accounts().exchange(key, coin)
    }

    /// Every key has the same secret and passphrase.
    pub fn add_account(&self, key: &str) {
        self.host.accounts().add_account(key);
    }

    /// Another key for the account that has the key `beside`.
    pub fn add_key(&self, key: &str, beside: &str) {
        self.host.accounts().add_key(key, beside);
    }

    /// `ETH` is listed as `ETHUSDT`, `ETH-USDT-SWAP` or `ETH`, for every account.
    pub fn add_market(&self, coin: &str) {
        self.host.accounts().add_market(coin);
    }

    /// Moves a market's price for every account.
    pub fn trade_at(&self, coin: &str, price: Decimal) {
        for mut exchange in self.host.accounts().exchanges_in(coin) {
            exchange.trade_at(price);
        }
    }

    /// From now on, refuses what exceeds Bybit's limits, and bans the address as Bybit does.
    pub fn enforce_limits(&self) {
        assert_eq!(self.host.venue, Venue::Bybit);
        *self.host.limits.lock().unwrap() = Some(Limits::default());
    }

    /// How many requests were refused for exceeding a limit.
    pub fn breaches(&self) -> usize {
        self.host.limits.lock().unwrap().as_ref().map_or(0, |limits| limits.breaches)
    }

    /// Everything that was sent, whether or not a fault then took it.
    pub fn requests(&self) -> Vec<Request> {
        self.host.requests.lock().unwrap().clone()
    }

    /// The same, and they are then forgotten.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.host.requests.lock().unwrap())
    }

    pub fn inject(&self, faults: impl FnMut(&Request) -> Option<Fault> + Send + 'static) {
        *self.host.faults.lock().unwrap() = Box::new(faults);
    }

    pub fn inject_at(&self, path_part: &'static str, fault: Fault) {
        self.inject(move |request| request.path.contains(path_part).then(|| fault.clone()));
    }

    pub fn recover(&self) {
        self.inject(|_| None);
    }
}

impl Host {
    pub fn answer(&self, request: &Request) -> Result<Reply, Lost> {
        self.requests.lock().unwrap().push(request.clone());
        let fault = self.faults.lock().unwrap()(request);
        match fault {
            Some(Fault::DropRequest) => return Err(Lost::Closed),
            Some(Fault::Hang) => return Err(Lost::Silence),
            Some(Fault::Intercept(status, body)) => return Ok(Reply::new(status, body)),
            Some(Fault::RetryAfter(seconds)) => {
                let headers = [("retry-after".into(), seconds.to_string())].into();
                return Ok(Reply { headers, ..Reply::new(429, String::new()) });
            }
            _ => {}
        }
        let accounts = self.accounts();
        let mut caller = accounts.caller(request.key());
        if let Some(limits) = self.limits.lock().unwrap().as_mut()
            && let Err(breach) = limits.admit(caller.account, request, (self.clock)())
        {
            return Ok(self.refusal_for(breach));
        }
        let (status, mut reply) = match self.venue {
            Venue::Bybit => bybit::answer(&mut caller, request),
            Venue::Okx => okx::answer(&mut caller, request),
            Venue::Alpaca => alpaca::account::answer(&mut caller, request),
        };
        if let Some(Fault::Set(name, value)) = &fault {
            set(&mut reply, name, value);
        }
        match fault {
            Some(Fault::DropReply) => Err(Lost::Closed),
            Some(Fault::Reply(status, body)) => Ok(Reply::new(status, body)),
            _ => Ok(Reply::new(status, reply.to_string())),
        }
    }

    fn refusal_for(&self, breach: Breach) -> Reply {
        match breach {
            Breach::Address => Reply::new(403, "<html>access too frequent</html>".into()),
            Breach::Account(reset) => {
                let body = bybit::envelope(Err((10006, "Too many visits!")), (self.clock)());
                let reset = ("x-bapi-limit-reset-timestamp".into(), reset.as_millisecond().to_string());
                Reply { headers: [reset].into(), ..Reply::new(200, body.to_string()) }
            }
        }
    }

    fn accounts(&self) -> MutexGuard<'_, Accounts> {
        self.accounts.lock().unwrap()
    }
}

fn set(reply: &mut Value, name: &str, value: &Value) {
    match reply {
        Value::Array(items) => {
            for item in items {
                set(item, name, value);
            }
        }
        Value::Object(members) => {
            for (key, member) in members {
                if key == name { *member = value.clone() } else { set(member, name, value) }
            }
        }
        _ => {}
    }
}
