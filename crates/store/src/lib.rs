//! SQL and migrations, one module per aggregate. The same statements run on SQLite and PostgreSQL.
//!
//! Reads are methods of [`Store`]. Writes are methods of [`Tx`], so that a change and its audit record commit together.

mod accounts;
mod columns;
mod database;
mod evaluations;
mod orders;
mod timeline;

pub use accounts::LockedAccount;
pub use database::{Location, Purpose, Store, StoreError, Tx};
pub use evaluations::EvaluationRow;
pub use orders::LiveOrder;
pub use timeline::{Event, Happened, Stage};
