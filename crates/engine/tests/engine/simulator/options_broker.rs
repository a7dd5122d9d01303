//! An options broker that would take the same client id twice, and close what is not held.

use std::{
    collections::BTreeMap,
    ops::RangeInclusive,
    sync::{Arc, Mutex, MutexGuard},
};

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp, civil::Date};
use lastword_gate::{
    ids::Symbol,
    options::{Contract, Execution, Ticket, TicketTerms, Usd},
};
use lastword_options::Chain;
use lastword_venues::{Funding, OptionsBroker, TicketReport, VenueError, paper::PaperOptions};

use super::{Storm, storm::SEND_WINDOW};

/// For this long, the broker may not show a new order.
const LAG_SECONDS: i64 = 30;

pub struct Placed {
    pub terms: TicketTerms,
    pub filled: u32,
    pub is_working: bool,
    arrived_at: Timestamp,
}

#[derive(Clone)]
pub struct Brokerage {
    storm: Arc<Storm>,
    chain: Arc<Chain>,
    tickets: Arc<Mutex<Vec<Placed>>>,
}

impl Placed {
    fn fill(&mut self, storm: &Storm) {
        if !self.is_working {
            return;
        }
        self.filled = if storm.chance(40) { self.filled + 1 } else { self.terms.qty };
        self.is_working = self.filled < self.terms.qty;
        storm.count(if self.is_working { "partial fill" } else { "fill" });
    }

    fn report(&self) -> TicketReport {
        let execution = Execution { qty: self.filled, net_credit: self.terms.limit, fees: Usd::ZERO };
        if self.is_working {
            TicketReport::Working
        } else {
            TicketReport::Ended((self.filled > 0).then_some(execution))
        }
    }
}

impl Brokerage {
    pub fn new(storm: &Arc<Storm>, chain: &Arc<Chain>) -> Brokerage {
        Brokerage { storm: storm.clone(), chain: chain.clone(), tickets: Arc::default() }
    }

    pub fn tickets(&self) -> MutexGuard<'_, Vec<Placed>> {
        self.tickets.lock().unwrap()
    }

    pub fn fill(&self) {
        self.tickets().iter_mut().for_each(|placed| placed.fill(&self.storm));
    }

    pub fn held(&self) -> BTreeMap<Contract, i64> {
        let mut held = BTreeMap::new();
        for Placed { terms, filled, .. } in self.tickets().iter() {
            for leg in &terms.legs {
                *held.entry(leg.symbol.clone()).or_default() +=
                    i64::from(*filled) * if leg.action.is_buy() { 1 } else { -1 };
            }
        }
        held.retain(|_, qty| *qty != 0);
        held
    }
}

#[async_trait]
impl OptionsBroker for Brokerage {
    fn step_wait(&self) -> SignedDuration {
        SignedDuration::from_secs(3)
    }

    async fn funding(&self) -> Result<Funding, VenueError> {
        Ok(Funding::Paper { starting_cash: PaperOptions::STARTING_CASH })
    }

    async fn market_is_open(&self) -> Result<bool, VenueError> {
        Ok(true)
    }

    async fn chain(&self, _: &Symbol, _: RangeInclusive<Date>, _: Timestamp) -> Result<Arc<Chain>, VenueError> {
        Ok(self.chain.clone())
    }

    async fn holdings(&self) -> Result<Option<lastword_options::Holdings>, VenueError> {
        self.storm
            .read("holdings", || Some(lastword_options::Holdings { contracts: self.held(), ..Default::default() }))
            .await
    }

    async fn place(&self, ticket: Ticket) -> Result<(), VenueError> {
        let (broker, terms) = (self.clone(), ticket.terms().clone());
        self.storm
            .write(format!("place {} at {}", terms.qty, terms.limit), self.storm.now() + SEND_WINDOW, move || {
                broker.storm.count("order at the broker");
                broker.tickets().push(Placed { terms, filled: 0, is_working: true, arrived_at: broker.storm.now() });
                Ok(())
            })
            .await
    }

    async fn look_up(&self, ticket: &TicketTerms, _: Timestamp) -> Result<TicketReport, VenueError> {
        let is_shown = |placed: &&Placed| {
            self.storm.now().duration_since(placed.arrived_at).as_secs() >= LAG_SECONDS
                || !self.storm.strikes("order not shown yet")
        };
        let read = || {
            self.tickets()
                .iter()
                .find(|placed| placed.terms.client_id == ticket.client_id)
                .filter(is_shown)
                .map_or(TicketReport::NotFound, Placed::report)
        };
        self.storm.read("look up", read).await
    }

    async fn cancel(&self, ticket: &TicketTerms, now: Timestamp) -> Result<TicketReport, VenueError> {
        let (broker, id) = (self.clone(), ticket.client_id.clone());
        let cancel = move || {
            for placed in broker.tickets().iter_mut().filter(|placed| placed.terms.client_id == id) {
                if broker.storm.strikes("fill races cancel") {
                    placed.fill(&broker.storm);
                }
                placed.is_working = false;
            }
            Ok(())
        };
        self.storm.write("cancel", Timestamp::MAX, cancel).await?;
        self.look_up(ticket, now).await
    }
}
