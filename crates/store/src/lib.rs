//! SQL and migrations, one module per aggregate. The same statements run on SQLite and PostgreSQL.
//!
//! Reads are methods of [`Store`]. Writes are methods of [`Tx`], so that a change and its audit record commit together.

mod accounts;
mod audit;
mod backup;
mod candles;
mod columns;
mod condors;
mod connection;
mod controls;
mod credentials;
mod database;
mod desk;
mod error;
mod evaluations;
mod format_1;
mod league_runs;
mod leases;
mod open;
mod orders;
mod outage;
mod paper;
mod proposals;
mod readings;
mod restore;
mod searches;
mod signals;
mod spend;
mod targets;
mod timeline;
mod trail;
mod trials;
mod users;
mod venue_accounts;
mod verify;
mod viewer;

pub use accounts::{Account, AccountSettings, CandleFile, Connection, LockedAccount, VenueLink};
pub use audit::{Logged, Record};
pub use controls::{Actor, Control, Controlled, FLATTEN_ORDERED};
pub use credentials::{Credential, CredentialKind};
pub use database::{DataKind, HasStore, Location, Store, Tx};
pub use error::StoreError;
pub use evaluations::{EvaluationFilter, RunKind};
pub use leases::{Fence, LeaseRow};
pub use outage::Outage;
pub use proposals::{CondorProposal, Payload, Proposal};
pub use readings::Reading;
pub use searches::{Found, SavedStrategy, Search, Strategy};
pub use signals::{SignalStatus, StoredSignal};
pub use spend::{ModelRun, Spend};
pub use trail::{LinkKind, TrailEntry, Trailed};
pub use trials::TrialFilter;
pub use users::User;
pub use verify::{AuditFault, Verified};
pub use viewer::Viewer;
