//! What a door can read from the [`Service`](crate::service::Service). None of it asks a venue, unless it says so.
//!
//! A method that takes accounts says nothing of any other. See also `timeline`, and `Service::status`.

mod accounts;
mod chats;
mod condors;
mod markets;
mod model_costs;
mod notices;
mod orders;
mod perpetuals;
mod proposals;
mod setups;

pub(crate) use self::markets::{PublishedMarket, saved_for};
pub use self::{
    chats::AskedInChat,
    condors::MarkedCondor,
    markets::{CurrentMarket, LevelFilter, ListedMarket, ShownMarket, publish_replayed_market},
    model_costs::{ModelCosts, RoleSpend},
    notices::{Ending, Notice},
    orders::ShownOrder,
    perpetuals::PerpetualsOverview,
    proposals::ProposalOutcome,
    setups::{ListedSetup, latest_setups},
};
