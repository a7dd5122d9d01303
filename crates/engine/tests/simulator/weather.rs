//! Faults that last for a while, and can overlap: on the line to a venue, and in the venue itself.

use jiff::Timestamp;
use lastword_fakes::Quirks;
use lastword_gate::names::Venue;
use rust_decimal::{Decimal, dec};

use crate::{dice::Dice, world::World};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    Hang,
    Forbidden,
    TooManyRequests,
    BadGateway,
    /// Some requests and replies are lost or late, and some reports lag.
    Flaky,
    NoLiquidity,
    RefusedCloses,
    RefusedStops,
    /// The stop that is attached to an entry never appears.
    LostStops,
    CoarserTick,
    CoarserLot,
    SmallerOrders,
}

use Fault::*;

const TICK: Decimal = dec!(0.01);
const COARSER_TICK: Decimal = dec!(0.05);

const WEIGHTS: [(i64, Fault); 12] = [
    (4, Hang),
    (2, Forbidden),
    (1, TooManyRequests),
    (1, BadGateway),
    (8, Flaky),
    (3, NoLiquidity),
    (3, RefusedCloses),
    (3, RefusedStops),
    (2, LostStops),
    (1, CoarserTick),
    (1, CoarserLot),
    (1, SmallerOrders),
];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Scope {
    Account(usize),
    /// Its instruments, and whatever is asked of it with no key.
    Venue(Venue),
}

struct Spell {
    fault: Fault,
    scope: Scope,
    until: Timestamp,
}

pub struct Weather {
    /// Each run has only some kinds, so that those meet each other often.
    kinds: Vec<(i64, Fault)>,
    /// An account that nothing goes wrong with, to show that the others cannot hold it up.
    spared: Option<usize>,
    /// Those that are over too.
    spells: Vec<Spell>,
}

impl Weather {
    pub fn new(dice: &Dice, accounts: usize) -> Weather {
        let mut kinds = Vec::from_iter(WEIGHTS.into_iter().filter(|_| dice.chance(40)));
        kinds.push((4, dice.weighted(&WEIGHTS)));
        Weather { kinds, spared: (accounts > 1 && dice.chance(50)).then_some(0), spells: Vec::new() }
    }

    pub fn is_on_line(&self, fault: Fault, venue: Venue, account: Option<usize>, now: Timestamp) -> bool {
        self.has(fault, account.map_or(Scope::Venue(venue), Scope::Account), now)
    }

    fn has(&self, fault: Fault, scope: Scope, now: Timestamp) -> bool {
        self.spells.iter().any(|spell| spell.fault == fault && spell.scope == scope && now < spell.until)
    }

    /// When the last fault ends that could hold up this account.
    pub fn troubles_until(&self, account: usize, venue: Venue) -> Option<Timestamp> {
        // A paper account lives on market data, which at Alpaca is read with an account's key.
        let bears_on_it = |spell: &&Spell| {
            venue == Venue::Paper || [Scope::Account(account), Scope::Venue(venue)].contains(&spell.scope)
        };
        self.spells.iter().filter(bears_on_it).map(|spell| spell.until).max()
    }

    /// The same, for the prices that targets fire on.
    pub fn troubles_prices_until(&self) -> Option<Timestamp> {
        self.spells.iter().filter(|spell| spell.scope == Scope::Venue(Venue::Bybit)).map(|spell| spell.until).max()
    }

    /// That the venue has had so far.
    pub fn coarsest_tick(&self, venue: Venue) -> Decimal {
        let has_changed =
            self.spells.iter().any(|spell| spell.fault == CoarserTick && spell.scope == Scope::Venue(venue));
        if has_changed { COARSER_TICK } else { TICK }
    }

    pub fn clear(&mut self, now: Timestamp) {
        self.spells.iter_mut().for_each(|spell| spell.until = spell.until.min(now));
    }
}

impl World<'_> {
    pub fn begin_spell(&mut self) {
        let accounts = &self.venues.accounts;
        let spared = self.weather.spared;
        let exposed =
            (0..accounts.len()).filter(|index| Some(*index) != spared && accounts[*index].venue != Venue::Paper);
        let Some(account) = self.dice.any(exposed) else { return };
        let venue = accounts[account].venue;
        let may_strike_the_venue =
            venue != Venue::Alpaca && spared.is_none_or(|spared| accounts[spared].venue != venue);
        let fault = self.dice.weighted(&self.weather.kinds);
        let scope = match fault {
            CoarserTick | CoarserLot | SmallerOrders if !may_strike_the_venue => return,
            CoarserTick | CoarserLot | SmallerOrders => {
                self.story.count("instrument change");
                Scope::Venue(venue)
            }
            Hang | Forbidden | TooManyRequests | BadGateway | Flaky if may_strike_the_venue && self.dice.chance(15) => {
                Scope::Venue(venue)
            }
            _ => Scope::Account(account),
        };
        let until = self.now() + self.dice.seconds(if self.dice.chance(30) { 1..8 } else { 8..70 });
        self.story.tell(&format!("{fault:?}"), format_args!("{scope:?} until {}", until.strftime("%T")));
        self.weather.spells.push(Spell { fault, scope, until });
        self.apply_weather();
    }

    /// Makes the venues behave as the spells that are in force say.
    pub fn apply_weather(&self) {
        let now = self.now();
        for (account, _, book) in self.venues.books() {
            let has = |fault| self.weather.has(fault, Scope::Account(account), now);
            let depth = book.exchange().quirks.depth;
            book.exchange().quirks = Quirks {
                depth,
                no_liquidity: has(NoLiquidity),
                refuses_closes: has(RefusedCloses),
                refuses_stops: has(RefusedStops),
                loses_attached_stop: has(LostStops),
                ..Quirks::default()
            };
        }
        for venue in [Venue::Bybit, Venue::Okx] {
            let choose = |fault, changed: Decimal, usual: Decimal| {
                if self.weather.has(fault, Scope::Venue(venue), now) { changed } else { usual }
            };
            for book in (0..self.venues.markets.len()).flat_map(|market| self.venues.books_at(venue, market)) {
                let mut exchange = book.lock().unwrap();
                exchange.tick = choose(CoarserTick, COARSER_TICK, TICK);
                exchange.lot = choose(CoarserLot, dec!(1), dec!(0.1));
                exchange.max_market_qty = choose(SmallerOrders, dec!(4), dec!(50000));
            }
        }
    }
}
