//! One account as a client trades it, and which of the two desks that covers.

use std::sync::Arc;

use lastword_engine::{
    options::OptionsDesk,
    records::{Account, Connection, Proposal},
    service::Service,
};
use lastword_gate::proposal::Refusal;
use serde_json::Value;

use crate::replies;

/// One account, as a client trades it.
#[derive(Clone)]
pub struct Desk {
    pub service: Arc<Service>,
    pub account: Account,
}

/// Which desks an account can trade.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Desks {
    Options,
    Perpetuals,
    Both,
}

impl Desks {
    pub fn of(account: &Account) -> Desks {
        match &account.settings.connection {
            Connection::ChainFile { .. } => Desks::Options,
            connection if connection.trades_options() => Desks::Both,
            _ => Desks::Perpetuals,
        }
    }

    pub fn has_options(self) -> bool {
        self != Desks::Perpetuals
    }

    pub fn has_perpetuals(self) -> bool {
        self != Desks::Options
    }
}

impl Desk {
    pub(crate) fn desks(&self) -> Desks {
        Desks::of(&self.account)
    }

    /// Refused if the account does not trade options, or its broker's key is missing.
    pub(crate) fn options(&self) -> Result<Arc<OptionsDesk>, Refusal> {
        Ok(self.service.options_desk(&self.account)?)
    }

    /// `None` if the account does not trade options.
    pub fn options_if_any(&self) -> Result<Option<Arc<OptionsDesk>>, Refusal> {
        if self.desks().has_options() { self.options().map(Some) } else { Ok(None) }
    }

    /// Whether its option quotes are made up. Every reply that could rest on them then says so.
    pub(crate) fn has_simulated_options(&self) -> bool {
        self.account.settings.connection == Connection::Paper
    }

    pub(crate) fn new_proposal(&self, proposal: &Proposal) -> Value {
        replies::proposal(proposal, &self.account.settings.connection)
    }
}
