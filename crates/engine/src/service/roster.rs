//! Each account's connections, made once and kept until the account changes.

use std::{
    collections::BTreeMap,
    sync::{Arc, MutexGuard, PoisonError},
};

use jiff::SignedDuration;
use lastword_gate::ids::AccountId;
use lastword_store::{Account, Connection, StoreError, VenueLink};
use lastword_venues::{Broker, Network, OptionsBroker};

use super::Service;
use crate::{
    connect::{self, Adapter, ConnectError},
    options::OptionsDesk,
    paper::StoredPaper,
    perps::{Agents, Trader},
};

#[derive(Default)]
pub(super) struct Roster {
    network: Network,
    members: BTreeMap<AccountId, Arc<Member>>,
    desks: BTreeMap<AccountId, (Connection, SignedDuration, Arc<OptionsDesk>)>,
}

/// An account on the perpetuals desk.
pub struct Member {
    pub trader: Arc<Trader>,
    pub paper: Option<Arc<StoredPaper>>,
    pub connection: Connection,
    /// Why this process cannot reach it. It is still offered each setup, so that each refusal is on record.
    pub fault: Option<String>,
}

impl Service {
    /// The same service, reaching its venues some other way than by the real network.
    pub fn with_network(self, network: Network) -> Service {
        *self.roster() = Roster { network, ..Roster::default() };
        self
    }

    /// The same service, with agents that do not come from its settings.
    pub fn played_by(self, agents: Agents) -> Service {
        Service { agents, ..self }
    }

    pub(crate) fn adapter(&self, link: &VenueLink) -> Result<Adapter, ConnectError> {
        Adapter::for_account(link, &self.network(), self.read_env)
    }

    pub(crate) fn options_broker(&self, account: &Account) -> Result<Arc<dyn OptionsBroker>, ConnectError> {
        connect::options_broker(account, &self.network(), self.read_env)
    }

    /// `None` for an account that trades a saved option chain and nothing else.
    pub fn member(&self, account: &Account) -> Option<Arc<Member>> {
        let (mut roster, connection) = (self.roster(), &account.settings.connection);
        if let Some(known) = roster.members.get(&account.id).filter(|known| known.connection == *connection) {
            return Some(known.clone());
        }
        let (broker, paper, fault): (Arc<dyn Broker>, _, _) = match connection {
            Connection::ChainFile { .. } => return None,
            Connection::Paper => {
                let paper = Arc::new(StoredPaper::new(
                    account.id.clone(),
                    self.settings.service.paper_equity,
                    self.prices.clone(),
                ));
                (paper.clone(), Some(paper), None)
            }
            Connection::Venue(link) => match Adapter::for_account(link, &roster.network, self.read_env) {
                Ok(adapter) => (adapter.broker, None, None),
                Err(fault) => {
                    (Adapter::without_keys(link, &roster.network).ok()?.broker, None, Some(fault.to_string()))
                }
            },
        };
        let trader =
            Trader::on_node(account.id.clone(), broker, self.store.clone(), self.clock.clone(), self.leases.clone());
        let member = Arc::new(Member { trader: trader.into(), paper, connection: connection.clone(), fault });
        roster.members.insert(account.id.clone(), member.clone());
        Some(member)
    }

    pub fn options_desk(&self, account: &Account) -> Result<Arc<OptionsDesk>, ConnectError> {
        let (connection, offset) = (&account.settings.connection, account.clock_offset);
        if let Some((.., desk)) =
            self.roster().desks.get(&account.id).filter(|known| (&known.0, known.1) == (connection, offset))
        {
            return Ok(desk.clone());
        }
        let broker = self.options_broker(account)?;
        let desk =
            Arc::new(OptionsDesk::new(self.store.clone(), account, broker, self.clock.clone(), self.proposal_ttl));
        self.roster().desks.insert(account.id.clone(), (connection.clone(), offset, desk.clone()));
        Ok(desk)
    }

    /// Takes in the accounts that were added or removed, by whichever process, and returns them all.
    pub async fn refresh_roster(&self) -> Result<Vec<Account>, StoreError> {
        let accounts = self.store.accounts().await?;
        let members = accounts.iter().filter_map(|account| Some((account.id.clone(), self.member(account)?))).collect();
        self.roster().members = members;
        Ok(accounts)
    }

    /// As of the last refresh.
    pub fn members(&self) -> Vec<Arc<Member>> {
        self.roster().members.values().cloned().collect()
    }

    pub(super) fn network(&self) -> Network {
        self.roster().network.clone()
    }

    fn roster(&self) -> MutexGuard<'_, Roster> {
        self.roster.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
