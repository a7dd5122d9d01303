//! One process's way into the live database: both desks for every account, and what people can do to them.

mod account_status;
mod controls;
mod decisions;
mod halts;
mod no_trade_reasons;
mod nodes;
mod positions;
mod roster;
mod status;

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use lastword_agents::ModelSetupError;
use lastword_gate::{ids::MarketId, names::Venue, run::Role};
use lastword_store::{Connection, DataKind, HasStore, Store};
use lastword_venues::CandleSource;
use tokio::sync::{Notify, watch};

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
    summaries::Summaries,
};

pub(crate) use self::nodes::Pulse;
pub use self::{
    account_status::{AccountStatus, OpenResult, OptionsStanding},
    controls::{CurrentMode, ModeChange, ModeSource},
    halts::StillOpen,
    positions::{Patience, PositionChange},
    roster::Member,
    status::Status,
};

/// Reads an environment variable.
pub type ReadEnv = fn(&str) -> Option<String>;

/// What every door and worker of one process shares: the store, the settings, the clock and each account's connections.
pub struct Service {
    pub(crate) store: Store,
    pub settings: Settings,
    pub leases: HeldLeases,
    pub clock: Arc<dyn Clock>,
    pub proposal_ttl: SignedDuration,
    /// Where the owner's earnings and ex-dividend dates are, if that file exists.
    pub events_file: Option<PathBuf>,
    pub(crate) agents: Agents,
    pub(crate) prices: Arc<Prices>,
    /// How this process's workers were last doing. `None` unless it runs workers.
    pub(crate) pulse: watch::Sender<Option<Pulse>>,
    /// For each market that is traded: wakes its signal worker, if that runs in this process.
    pub(crate) signal_alarms: BTreeMap<MarketId, Arc<Notify>>,
    pub(crate) read_env: ReadEnv,
    pub(crate) summaries: Summaries,
    roster: Mutex<Roster>,
}

impl HasStore for Service {
    fn store(&self) -> &Store {
        &self.store
    }
}

impl Service {
    /// A service whose agents are all `rules`, since a command that only approves or halts needs no model's key. It
    /// contacts nobody.
    pub fn new(store: Store, settings: Settings, clock: Arc<dyn Clock>, read_env: ReadEnv) -> Service {
        Service {
            prices: Prices::new(store.clone(), clock.clone()).into(),
            signal_alarms: settings.markets.iter().map(|market| (market.clone(), Arc::default())).collect(),
            store,
            settings,
            leases: HeldLeases::of_new_node(),
            clock,
            proposal_ttl: PROPOSAL_TTL,
            events_file: None,
            agents: Agents::default(),
            pulse: watch::Sender::new(None),
            read_env,
            summaries: Summaries::default(),
            roster: Mutex::default(),
        }
    }

    /// The same service, with the agents that its settings name.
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
        let traders = self.traders();
        let markets = &self.settings.markets;
        for market in markets {
            self.market_data(market.venue)
                .map_err(|error| AccountError::Invalid(format!("{market} needs a key for its data: {error}")))?;
        }
        let untraded = markets
            .iter()
            .find(|market| !traders.iter().any(|trader| trader.venue().can_trade_on_prices_of(market.venue)));
        if untraded.is_some() {
            accounts::default_paper(&self.store).await?;
        }
        Ok(untraded)
    }

    pub fn lease_term(&self) -> Duration {
        Duration::from_secs(self.settings.service.lease_seconds.get().into())
    }

    /// How often a venue is asked for news.
    pub(crate) fn poll(&self) -> Duration {
        Duration::from_secs(self.settings.service.poll_seconds.get().into())
    }

    /// How long a worker's pass may take before it counts as a crash. It has room for several model runs in a row, and
    /// for the venues after each.
    pub(crate) fn longest_pass(&self) -> SignedDuration {
        let deadline = Role::ALL.map(|role| self.settings.agent(role).deadline_seconds.get()).into_iter().max();
        SignedDuration::from_secs(600 + 8 * i64::from(deadline.unwrap_or_default()))
    }

    /// The Bitcoin market to watch only for its bias, which bears on every crypto position. `None` if one is traded, or
    /// none is needed.
    pub(crate) fn bias_market(&self) -> Option<MarketId> {
        let markets = &self.settings.markets;
        let crypto = markets.iter().find(|market| market.venue.capabilities().follows_bitcoin)?;
        let bitcoin = MarketId { venue: crypto.venue, symbol: "BTCUSDT".parse().ok()? };
        (!markets.iter().any(MarketId::is_bitcoin)).then_some(bitcoin)
    }

    /// Whether an account on this venue trades this market's setups. When a symbol is watched on two venues, an account
    /// follows its own venue's, or else the first that was named.
    pub(crate) fn follows(&self, account: Venue, market: &MarketId) -> bool {
        let is_same =
            |other: &&MarketId| other.symbol == market.symbol && other.venue.has_same_asset_class(market.venue);
        let mut listings = self.settings.markets.iter().filter(is_same);
        let own = listings.clone().find(|other| other.venue == account);
        let followed = own.or(listings.next());
        account.can_trade_on_prices_of(market.venue) && followed == Some(market)
    }

    /// A venue's candles and prices. An account there lends its regional host, and its key if the data needs one.
    pub(crate) fn market_data(&self, venue: Venue) -> Result<Arc<dyn CandleSource>, ConnectError> {
        let needs_key = venue.capabilities().data_needs_key;
        let members = self.members();
        let mut lenders = members.iter().filter(|member| member.fault.is_none() || !needs_key);
        let link = lenders.find_map(|member| match &member.connection {
            Connection::Venue(link) if link.venue == venue => Some(link),
            _ => None,
        });
        let url = self.settings.data_urls.of(venue);
        Ok(Adapter::for_data(venue, link, url, &self.network(), self.read_env)?.candles)
    }
}
