//! One process's way into the live database: both desks for every account, and what people can do to them.

mod account_status;
mod controls;
mod decisions;
mod halts;
mod no_trade_reasons;
mod nodes;
mod roster;
mod stand_in;
mod status;

use std::sync::{Arc, Mutex};

use jiff::{SignedDuration, Timestamp};
use lastword_agents::ModelSetupError;
use lastword_gate::{ids::MarketId, names::Venue, run::Role};
use lastword_store::{Connection, DataKind, HasStore, Store};
use lastword_venues::CandleSource;
use tokio::sync::watch;

use self::roster::Roster;
use crate::{
    accounts::{self, AccountError},
    clock::Clock,
    connect::{Adapter, ConnectError},
    leases::HeldLeases,
    options::PROPOSAL_TTL,
    paper::Prices,
    perps::Agents,
    settings::Settings,
};

pub(crate) use self::nodes::Pulse;
pub use self::{
    account_status::AccountStatus,
    controls::{CurrentMode, ModeSource},
    halts::StillOpen,
    roster::Member,
    status::Status,
};

pub type ReadEnv = fn(&str) -> Option<String>;

pub struct Service {
    pub store: Store,
    pub settings: Settings,
    pub leases: HeldLeases,
    pub clock: Arc<dyn Clock>,
    pub proposal_ttl: SignedDuration,
    pub(crate) agents: Agents,
    pub(crate) prices: Arc<Prices>,
    /// `None` unless this process runs workers.
    pub(crate) pulse: watch::Sender<Option<Pulse>>,
    read_env: ReadEnv,
    roster: Mutex<Roster>,
}

impl HasStore for Service {
    fn store(&self) -> &Store {
        &self.store
    }
}

impl Service {
    /// Contacts nobody, and asks no model: a command that only approves or halts needs no model's key.
    pub fn new(store: Store, settings: Settings, clock: Arc<dyn Clock>, read_env: ReadEnv) -> Service {
        Service {
            prices: Prices::new(store.clone(), clock.clone()).into(),
            store,
            settings,
            leases: HeldLeases::shared(),
            clock,
            proposal_ttl: PROPOSAL_TTL,
            agents: Agents::default(),
            pulse: watch::Sender::new(None),
            read_env,
            roster: Mutex::default(),
        }
    }

    pub fn with_agents(self) -> Result<Service, ModelSetupError> {
        Ok(Service { agents: Agents::new(&self.settings, self.read_env)?, ..self })
    }

    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    pub fn is_live(&self) -> bool {
        self.store.purpose() == DataKind::Live
    }

    /// Checks that each market's data can be asked for, and adds the paper account if a market has no other. Returns
    /// that market.
    pub async fn prepare_markets(&self) -> Result<Option<&MarketId>, AccountError> {
        self.refresh_roster().await?;
        let (members, markets) = (self.members(), &self.settings.markets);
        for market in markets {
            self.market_data(market.venue)
                .map_err(|error| AccountError::Invalid(format!("{market} needs a key for its data: {error}")))?;
        }
        let untraded = markets
            .iter()
            .find(|market| !members.iter().any(|member| member.trader.venue().can_trade_on_prices_of(market.venue)));
        if untraded.is_some() {
            accounts::default_paper(&self.store).await?;
        }
        Ok(untraded)
    }

    pub fn lease_term(&self) -> std::time::Duration {
        std::time::Duration::from_secs(self.settings.service.lease_seconds.get().into())
    }

    pub(crate) fn poll(&self) -> std::time::Duration {
        std::time::Duration::from_secs(self.settings.service.poll_seconds.get().into())
    }

    /// Room for several model runs in a row, and for the venues after each.
    pub(crate) fn longest_pass(&self) -> SignedDuration {
        let deadline = Role::ALL.map(|role| self.settings.agent(role).deadline_seconds.get()).into_iter().max();
        SignedDuration::from_secs(600 + 8 * i64::from(deadline.unwrap_or_default()))
    }

    /// Bitcoin's bias bears on every crypto position, so it is watched even when it is not traded.
    pub(crate) fn bias_market(&self) -> Option<MarketId> {
        let markets = &self.settings.markets;
        let crypto = markets.iter().find(|market| !market.venue.trades_stocks())?;
        let bitcoin = MarketId { venue: crypto.venue, symbol: "BTCUSDT".parse().ok()? };
        (!markets.iter().any(MarketId::is_bitcoin)).then_some(bitcoin)
    }

    /// When a symbol is watched on two venues, an account follows its own venue's, or else the first that was named.
    pub(crate) fn follows(&self, account: Venue, market: &MarketId) -> bool {
        let is_same = |other: &&MarketId| {
            other.symbol == market.symbol && other.venue.trades_stocks() == market.venue.trades_stocks()
        };
        let same = || self.settings.markets.iter().filter(is_same);
        account.can_trade_on_prices_of(market.venue)
            && same().find(|other| other.venue == account).or_else(|| same().next()) == Some(market)
    }

    /// An account at that venue lends its regional host, and at Alpaca its key.
    pub(crate) fn market_data(&self, venue: Venue) -> Result<Arc<dyn CandleSource>, ConnectError> {
        let members = self.members();
        let link = members.iter().find_map(|member| match &member.connection {
            Connection::Venue(link) if link.venue == venue && (member.fault.is_none() || !venue.trades_stocks()) => {
                Some(link)
            }
            _ => None,
        });
        Ok(Adapter::for_data(venue, link, self.settings.data_urls.of(venue), &self.network(), self.read_env)?.candles)
    }
}
