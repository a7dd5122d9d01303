//! What a door can ask the [`Service`](crate::service::Service) to do. The door has already settled who may.
//!
//! The commands that the workers share, such as halting, pursuing and answering a proposal, are in `service`.

mod accounts;
mod halts;
mod proposals;
mod reconcile;
mod serving;

pub use self::{accounts::NewAccount, proposals::ProposalRequest, reconcile::Reconciliation};
pub use crate::accounts::{AccountChange, ChainAccount};
