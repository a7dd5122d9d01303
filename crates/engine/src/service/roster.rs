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
    perps::{Agents, Desk, Trader},
};

#[derive(Default)]
pub(super) struct Roster {
    network: Network,
    members: BTreeMap<AccountId, Arc<Member>>,
    desks: BTreeMap<AccountId, KnownDesk>,
}

/// An options desk, with what its account was like when it was made.
struct KnownDesk {
    desk: Arc<OptionsDesk>,
    connection: Connection,
    clock_offset: SignedDuration,
}

impl KnownDesk {
    fn still_fits(&self, account: &Account) -> bool {
        self.connection == account.settings.connection && self.clock_offset == account.clock_offset
    }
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

    /// The account on the perpetuals desk. `None` for one that trades a saved option chain and nothing else.
    pub fn member(&self, account: &Account) -> Option<Arc<Member>> {
        let mut roster = self.roster();
        let connection = &account.settings.connection;
        if let Some(known) = roster.members.get(&account.id).filter(|known| known.connection == *connection) {
            return Some(known.clone());
        }
        let member = Arc::new(self.connect(account, &roster.network)?);
        roster.members.insert(account.id.clone(), member.clone());
        Some(member)
    }

    fn connect(&self, account: &Account, network: &Network) -> Option<Member> {
        let connection = &account.settings.connection;
        let member_on = |broker: Arc<dyn Broker>| {
            let trader =
                Trader::new(account.id.clone(), broker, self.store.clone(), self.clock.clone(), self.leases.clone());
            Member { trader: trader.into(), paper: None, connection: connection.clone(), fault: None }
        };
        let on_paper = |prices| {
            let paper = Arc::new(StoredPaper::new(account.id.clone(), self.settings.service.paper_equity, prices));
            Member { paper: Some(paper.clone()), ..member_on(paper) }
        };
        match connection {
            Connection::ChainFile { .. } => None,
            Connection::Paper => Some(on_paper(self.prices.clone())),
            Connection::CandleFile(file) => Some(on_paper(self.prices.standing_at(file).into())),
            Connection::Venue(link) => match Adapter::for_account(link, network, self.read_env) {
                Ok(adapter) => Some(member_on(adapter.broker)),
                Err(fault) => {
                    let keyless = Adapter::without_keys(link, network).ok()?;
                    Some(Member { fault: Some(fault.to_string()), ..member_on(keyless.broker) })
                }
            },
        }
    }

    pub fn options_desk(&self, account: &Account) -> Result<Arc<OptionsDesk>, ConnectError> {
        if let Some(known) = self.roster().desks.get(&account.id).filter(|known| known.still_fits(account)) {
            return Ok(known.desk.clone());
        }
        let broker = self.options_broker(account)?;
        let desk = OptionsDesk::new(self.store.clone(), account, broker, self.clock.clone(), self.proposal_ttl);
        let desk = Arc::new(desk.with_events_from(self.events_file.clone()));
        let known = KnownDesk {
            desk: desk.clone(),
            connection: account.settings.connection.clone(),
            clock_offset: account.clock_offset,
        };
        self.roster().desks.insert(account.id.clone(), known);
        Ok(desk)
    }

    /// Takes in the accounts that were added or removed, by whichever process, and returns them all.
    pub async fn refresh_roster(&self) -> Result<Vec<Account>, StoreError> {
        let accounts = self.store.accounts().await?;
        let members = accounts.iter().filter_map(|account| Some((account.id.clone(), self.member(account)?))).collect();
        self.roster().members = members;
        Ok(accounts)
    }

    /// Every account on the perpetuals desk, as of the last refresh.
    pub fn members(&self) -> Vec<Arc<Member>> {
        self.roster().members.values().cloned().collect()
    }

    /// The traders of those that trade the watched markets.
    pub(crate) fn traders(&self) -> Vec<Arc<Trader>> {
        let members = self.members();
        let on_live_markets = members.iter().filter(|member| !member.connection.is_candle_file());
        on_live_markets.map(|member| member.trader.clone()).collect()
    }

    /// A desk that opens now, and has no accounts yet.
    pub(crate) fn desk(&self) -> Desk {
        Desk::new(self.store.clone(), self.clock.clone(), self.agents.clone(), self.leases.clone())
    }

    pub(super) fn network(&self) -> Network {
        self.roster().network.clone()
    }

    fn roster(&self) -> MutexGuard<'_, Roster> {
        self.roster.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
