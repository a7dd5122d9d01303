//! The fake venues of one run, its markets, and each account's books there.

use std::sync::{Arc, Mutex, MutexGuard};

use lastword_engine::clock::{Clock, ManualClock};
use lastword_fakes::{COIN, Exchange, Fake, KEY, Status};
use lastword_gate::{
    ids::{AccountId, MarketId},
    names::{Side, Venue},
};
use lastword_store::VenueLink;
use rust_decimal::Decimal;

use crate::brokerage::Brokerage;

const REAL: [Venue; 3] = [Venue::Bybit, Venue::Okx, Venue::Alpaca];

pub struct Venues {
    fakes: [Fake; 3],
    pub markets: Vec<Listing>,
    pub accounts: Vec<Customer>,
}

pub struct Listing {
    pub id: MarketId,
    pub coin: &'static str,
    /// Each account has a book of its own at its venue, and they all trade at this price.
    pub price: Decimal,
}

/// An account as its venue sees it. Its name is also its key.
pub struct Customer {
    pub id: AccountId,
    pub venue: Venue,
    /// One for each market. Empty for a paper account, and for one that cannot trade these markets.
    pub books: Vec<Book>,
    pub brokerage: Option<Brokerage>,
    /// What the owner has bought in a market that lastword does not trade.
    pub owners_own: Decimal,
}

/// One account in one market, in which lastword only ever enters on `side`.
#[derive(Clone)]
pub struct Book {
    exchange: Arc<Mutex<Exchange>>,
    pub side: Side,
}

impl Venues {
    pub fn new(true_time: &Arc<ManualClock>, markets: Vec<Listing>) -> Venues {
        let faces = [lastword_fakes::Venue::Bybit, lastword_fakes::Venue::Okx, lastword_fakes::Venue::Alpaca];
        let fakes = faces.map(|face| {
            let true_time = true_time.clone();
            let fake = Fake::in_process(face, move || true_time.now());
            markets.iter().for_each(|market| fake.add_market(market.coin));
            fake
        });
        Venues { fakes, markets, accounts: Vec::new() }
    }

    pub fn fake(&self, venue: Venue) -> &Fake {
        &self.fakes[REAL.iter().position(|real| *real == venue).unwrap()]
    }

    pub fn at_url(&self, url: &str) -> Venue {
        REAL[self.fakes.iter().position(|fake| fake.url == url).unwrap()]
    }

    /// Returns how to reach it, unless it is a paper account.
    pub fn open_account(&mut self, venue: Venue, side: Side) -> Option<VenueLink> {
        let key = format!("a{}-{venue}", self.accounts.len());
        let mut customer =
            Customer { id: key.parse().unwrap(), venue, books: Vec::new(), brokerage: None, owners_own: Decimal::ZERO };
        let link = (venue != Venue::Paper).then(|| {
            let fake = self.fake(venue);
            fake.add_account(&key);
            let traded = self.markets.iter().filter(|market| venue.can_trade_on_prices_of(market.id.venue));
            customer.books =
                traded.map(|market| Book { exchange: fake.exchange_of(&key, market.coin), side }).collect();
            VenueLink {
                venue,
                key_env: key,
                secret_env: "SECRET".into(),
                passphrase_env: (venue == Venue::Okx).then(|| "PASSPHRASE".into()),
                is_live: false,
                base_url: Some(fake.url.clone()),
            }
        });
        self.accounts.push(customer);
        link
    }

    /// An account's book in the one market that lastword does not trade. Alpaca's options are kept there.
    pub fn untraded_book(&self, account: usize) -> Arc<Mutex<Exchange>> {
        let customer = &self.accounts[account];
        self.fake(customer.venue).exchange_of(customer.id.as_str(), COIN)
    }

    /// Every book of a market at one venue, the one that serves public data included.
    pub fn books_at(&self, venue: Venue, market: usize) -> Vec<Arc<Mutex<Exchange>>> {
        let customers = self.accounts.iter().filter(|customer| customer.venue == venue);
        let keys = customers.map(|customer| customer.id.as_str()).chain([KEY]);
        keys.map(|key| self.fake(venue).exchange_of(key, self.markets[market].coin)).collect()
    }

    pub fn trade_at(&mut self, market: usize, price: Decimal) {
        self.markets[market].price = price;
        self.fakes.iter().for_each(|fake| fake.trade_at(self.markets[market].coin, price));
    }

    /// Each with the numbers of its account and its market.
    pub fn books(&self) -> impl Iterator<Item = (usize, usize, &Book)> {
        self.accounts.iter().enumerate().flat_map(|(account, customer)| {
            customer.books.iter().enumerate().map(move |(market, book)| (account, market, book))
        })
    }

    pub fn brokerages(&self) -> impl Iterator<Item = (usize, &Brokerage)> {
        self.accounts.iter().enumerate().filter_map(|(account, customer)| Some((account, customer.brokerage.as_ref()?)))
    }
}

impl Book {
    pub fn exchange(&self) -> MutexGuard<'_, Exchange> {
        self.exchange.lock().unwrap()
    }

    /// Negative if the position has been turned around.
    pub fn net(&self) -> Decimal {
        self.side.signed(self.exchange().position)
    }

    pub fn held(&self) -> Decimal {
        self.net().max(Decimal::ZERO)
    }

    pub fn stop(&self) -> Option<Decimal> {
        self.exchange().live_stops().first().map(|(price, _)| *price)
    }

    pub fn is_bare(&self) -> bool {
        let covered: Decimal = self.exchange().live_stops().iter().map(|(_, qty)| qty.abs()).sum();
        covered < self.held()
    }

    pub fn working_entry(&self) -> Option<usize> {
        self.exchange().orders.iter().position(|order| order.status == Status::Open)
    }

    pub fn entered(&self) -> Decimal {
        self.exchange().orders.iter().filter(|order| order.limit.is_some()).map(|order| order.filled.abs()).sum()
    }

    pub fn is_looser(&self, stop: Decimal, than: Decimal) -> bool {
        self.side.signed(stop - than) < Decimal::ZERO
    }
}
