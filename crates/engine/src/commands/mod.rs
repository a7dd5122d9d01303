//! What a door can ask the [`Service`](crate::service::Service) to do. The door has already settled who may.
//!
//! The commands that the workers share, such as halting, pursuing and answering a proposal, are in `service`.

mod accounts;
mod agent_trades;
mod chain_files;
mod halts;
mod proposals;
mod reconcile;
mod saved_market;
mod serving;

pub use self::{
    accounts::NewAccount, agent_trades::AgentChange, proposals::ProposalRequest, reconcile::Reconciliation,
    saved_market::CandleAccount,
};
pub use crate::accounts::AccountChange;
