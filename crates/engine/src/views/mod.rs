//! What a door can read from the [`Service`](crate::service::Service). None of it asks a venue, unless it says so.
//!
//! A method that takes accounts says nothing of any other. See also `timeline`, and `Service::status`.

mod accounts;
mod condors;
mod journal;
mod markets;
mod orders;
mod perpetuals;
mod proposals;
mod setups;

pub(crate) use self::markets::{PublishedMarket, saved_for};
pub use self::{
    condors::MarkedCondor,
    journal::{ClosedTrades, ModelCosts, RoleSpend},
    markets::{CurrentMarket, LevelFilter, ListedMarket},
    orders::ShownOrder,
    perpetuals::PerpetualsOverview,
    setups::latest_setups,
};
