//! What has to hold in every run. A check that fails panics, which fails the seed.

mod claims;
mod duties;
mod log;
mod orders;

use jiff::Timestamp;
use lastword_gate::names::Venue;
use rust_decimal::Decimal;

pub use self::claims::Sighting;
use crate::world::World;

#[derive(Default)]
pub struct Checks {
    pub log: log::Log,
    pub duties: duties::Duties,
    orders: orders::Orders,
    reads: claims::Reads,
}

impl World<'_> {
    /// After every step.
    pub fn check(&mut self) {
        self.read_log();
        self.check_claims();
        self.check_duties();
    }

    /// Once everything has been flattened: nothing of ours is left, and everything that filled is booked.
    pub fn check_the_end(&self) {
        for (index, customer) in self.venues.accounts.iter().enumerate() {
            let id = &customer.id;
            let shown = &self.shown[index];
            assert!(shown.still_open().is_empty(), "{id} is not flat: {:?}", shown.still_open());
            if let Some(brokerage) = &customer.brokerage {
                assert!(brokerage.held().is_empty(), "{id} still holds options");
            }
            if matches!(customer.venue, Venue::Bybit | Venue::Okx) {
                let untraded = self.venues.untraded_book(index).lock().unwrap().position;
                assert_eq!(untraded, customer.owners_own, "{id}: the owner's own position was touched");
            }
            if !customer.books.is_empty() {
                let ever = Timestamp::UNIX_EPOCH..Timestamp::MAX;
                let trades = self.database.ask(async |store| store.trades(id, ever, 100).await);
                let booked: Decimal = trades.iter().map(|trade| trade.qty.get()).sum();
                let entered: Decimal = customer.books.iter().map(|book| book.entered()).sum();
                assert_eq!(booked, entered, "{id}: a fill was not booked");
            }
        }
        let audit = self.database.ask(async |store| store.verify_audit(None, |_| {}).await);
        assert_eq!(audit.fault, None);
    }
}
