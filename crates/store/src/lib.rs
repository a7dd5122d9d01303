//! SQL and migrations, one module per aggregate. The same statements run on SQLite and PostgreSQL.
//!
//! Reads are methods of [`Store`]. Writes are methods of [`Tx`], so that a change and its audit record commit together.

mod accounts;
mod columns;
mod condors;
mod database;
mod evaluations;
mod orders;
mod proposals;
mod searches;
mod timeline;
mod trail;

pub use accounts::{Account, AccountSettings, Connection, LockedAccount, VenueLink};
pub use database::{Location, Purpose, Store, StoreError, Tx};
pub use evaluations::EvaluationRow;
pub use orders::{Closing, LiveOrder, Progress};
pub use proposals::{CondorProposal, Payload, PerpetualProposal, Proposal};
pub use searches::{Found, SavedStrategy, Search, Strategy};
pub use timeline::{Event, Happened, Stage};
pub use trail::{LinkKind, TrailEntry, Trailed};
