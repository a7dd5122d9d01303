//! The accounts and markets on one host. Each account has a book of its own in each market.

use std::sync::{
    Arc, Mutex, MutexGuard,
    atomic::{AtomicUsize, Ordering},
};

use crate::{Exchange, KEY, Venue, exchange::Clock};

/// The market that every host lists.
pub const COIN: &str = "SIM";

/// No two accounts share a number, even on different hosts.
static NEXT_NUMBER: AtomicUsize = AtomicUsize::new(1_000);

pub(crate) struct Accounts {
    venue: Venue,
    clock: Clock,
    coins: Vec<String>,
    accounts: Vec<Account>,
}

struct Account {
    number: usize,
    keys: Vec<String>,
    /// In the order of `coins`.
    exchanges: Vec<Arc<Mutex<Exchange>>>,
}

/// Whoever sent a request. One with no key, or an unknown one, sees the first account's markets.
pub(crate) struct Caller<'a> {
    /// The venue's own number for the account.
    pub account: Option<usize>,
    pub markets: Vec<MutexGuard<'a, Exchange>>,
}

impl Caller<'_> {
    /// The market with this symbol, or else the first.
    pub fn market(&mut self, symbol: &str) -> &mut Exchange {
        let index = self.markets.iter().position(|exchange| exchange.symbol == symbol);
        &mut self.markets[index.unwrap_or(0)]
    }
}

impl Accounts {
    pub fn new(venue: Venue, clock: Clock) -> Accounts {
        let mut accounts = Accounts { venue, clock, coins: vec![COIN.into()], accounts: Vec::new() };
        accounts.add_account(KEY);
        accounts
    }

    pub fn add_account(&mut self, key: &str) {
        let exchanges = self.coins.iter().map(|coin| self.new_exchange(coin)).collect();
        let number = NEXT_NUMBER.fetch_add(1, Ordering::Relaxed);
        self.accounts.push(Account { number, keys: vec![key.into()], exchanges });
    }

    pub fn add_key(&mut self, key: &str, beside: &str) {
        let account = self.holder_of(beside).unwrap();
        self.accounts[account].keys.push(key.into());
    }

    pub fn add_market(&mut self, coin: &str) {
        self.coins.push(coin.into());
        for account in 0..self.accounts.len() {
            let exchange = self.new_exchange(coin);
            self.accounts[account].exchanges.push(exchange);
        }
    }

    pub fn exchange(&self, key: &str, coin: &str) -> Arc<Mutex<Exchange>> {
        self.accounts[self.holder_of(key).unwrap()].exchanges[self.listed(coin)].clone()
    }

    /// Every account's book in one market.
    pub fn exchanges_in(&self, coin: &str) -> impl Iterator<Item = MutexGuard<'_, Exchange>> {
        let market = self.listed(coin);
        self.accounts.iter().map(move |account| account.exchanges[market].lock().unwrap())
    }

    pub fn caller(&self, key: &str) -> Caller<'_> {
        let account = self.holder_of(key);
        let exchanges = &self.accounts[account.unwrap_or(0)].exchanges;
        let account = account.map(|index| self.accounts[index].number);
        Caller { account, markets: exchanges.iter().map(|exchange| exchange.lock().unwrap()).collect() }
    }

    fn holder_of(&self, key: &str) -> Option<usize> {
        self.accounts.iter().position(|account| account.keys.iter().any(|own| own == key))
    }

    fn listed(&self, coin: &str) -> usize {
        self.coins.iter().position(|listed| listed == coin).unwrap()
    }

    fn new_exchange(&self, coin: &str) -> Arc<Mutex<Exchange>> {
        Arc::new(Exchange::new(self.venue, coin, self.clock.clone()).into())
    }
}
