//! What a door can read from the [`Service`](crate::service::Service). None of it asks a venue.
//!
//! A method that takes accounts says nothing of any other. See also `timeline`, and `Service::status`.

mod accounts;
mod condors;
mod journal;
mod orders;
mod proposals;
mod setups;

pub use self::{
    condors::MarkedCondor,
    journal::{ClosedTrades, ModelCosts, RoleSpend},
    orders::ShownOrder,
    setups::latest_setups,
};
