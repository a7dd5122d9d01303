//! From a stored account to its adapters. Keys are read from the environment here, and kept nowhere else.

use std::sync::Arc;

use lastword_gate::{
    ids::AccountId,
    names::Venue,
    proposal::{Refusal, RefusalCode},
};
use lastword_store::{Account, Connection, VenueLink};
use lastword_venues::{
    Access, Alpaca, BaseUrl, Broker, Bybit, CandleSource, Checkup, Keys, Network, Okx, OptionsBroker, VenueError,
    paper::{PaperOptions, QuoteSource},
};

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("the environment variable {0} is not set")]
    MissingVariable(String),
    #[error("the account's base URL is invalid: {0}")]
    BaseUrl(&'static str),
    #[error("account {0} does not trade options")]
    NoOptions(AccountId),
    #[error("the paper venue has no market data of its own")]
    Paper,
    #[error(transparent)]
    Venue(#[from] VenueError),
}

/// Everything that one venue's adapter can do.
pub struct Adapter {
    pub broker: Arc<dyn Broker>,
    pub options: Option<Arc<dyn OptionsBroker>>,
    pub candles: Arc<dyn CandleSource>,
    pub checkup: Arc<dyn Checkup>,
}

impl Adapter {
    /// A venue's adapter. Making one contacts nobody.
    pub fn new(venue: Venue, access: Access) -> Result<Adapter, ConnectError> {
        fn of<T: Broker + CandleSource + Checkup + 'static>(
            adapter: Arc<T>,
            options: Option<Arc<dyn OptionsBroker>>,
        ) -> Adapter {
            Adapter { broker: adapter.clone(), options, candles: adapter.clone(), checkup: adapter }
        }
        Ok(match venue {
            Venue::Bybit => of(Bybit::new(access).into(), None),
            Venue::Okx => of(Okx::new(access).into(), None),
            Venue::Alpaca => {
                let alpaca = Arc::new(Alpaca::new(access));
                of(alpaca.clone(), Some(alpaca))
            }
            Venue::Paper => return Err(ConnectError::Paper),
        })
    }

    /// An account's adapter, with its keys from the environment.
    pub fn for_account(
        link: &VenueLink,
        network: &Network,
        read_env: impl Fn(&str) -> Option<String>,
    ) -> Result<Adapter, ConnectError> {
        let secret = |variable: &String| {
            let value = read_env(variable).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
            value.map(Into::into).ok_or_else(|| ConnectError::MissingVariable(variable.clone()))
        };
        let keys = Keys {
            key: secret(&link.key_env)?,
            secret: secret(&link.secret_env)?,
            passphrase: link.passphrase_env.as_ref().map(secret).transpose()?,
        };
        Adapter::new(link.venue, access(link, Some(keys), network)?)
    }

    /// Stands in for an account whose key this process lacks, and refuses whatever needs one.
    pub(crate) fn without_keys(link: &VenueLink, network: &Network) -> Result<Adapter, ConnectError> {
        Adapter::new(link.venue, access(link, None, network)?)
    }

    /// The real market's data, which a demo environment may not have. If it needs a key, that is `link`'s, or
    /// else the one in Alpaca's usual variables.
    pub fn for_data(
        venue: Venue,
        link: Option<&VenueLink>,
        url: Option<BaseUrl>,
        network: &Network,
        read_env: impl Fn(&str) -> Option<String>,
    ) -> Result<Adapter, ConnectError> {
        if !venue.capabilities().data_needs_key {
            let base_url = url.or(link.map(base_url).transpose()?.flatten());
            return Adapter::new(venue, Access { keys: None, is_live: true, base_url, network: network.clone() });
        }
        let usual = VenueLink {
            venue,
            key_env: "APCA_API_KEY_ID".into(),
            secret_env: "APCA_API_SECRET_KEY".into(),
            passphrase_env: None,
            is_live: false,
            base_url: url.map(|url| url.to_string()),
        };
        Adapter::for_account(link.unwrap_or(&usual), network, read_env)
    }
}

fn access(link: &VenueLink, keys: Option<Keys>, network: &Network) -> Result<Access, ConnectError> {
    Ok(Access { keys, is_live: link.is_live, base_url: base_url(link)?, network: network.clone() })
}

fn base_url(link: &VenueLink) -> Result<Option<BaseUrl>, ConnectError> {
    link.base_url.as_deref().map(str::parse).transpose().map_err(ConnectError::BaseUrl)
}

impl From<ConnectError> for Refusal {
    fn from(error: ConnectError) -> Refusal {
        match error {
            ConnectError::NoOptions(_) => {
                RefusalCode::InvalidArgument.because(error.to_string(), "Use a paper or Alpaca account.")
            }
            other => {
                RefusalCode::Unavailable.because(other.to_string(), "Run `lastword doctor` where the service runs.")
            }
        }
    }
}

/// Where an account's option chains come from, and its condors go.
pub fn options_broker(
    account: &Account,
    network: &Network,
    read_env: impl Fn(&str) -> Option<String>,
) -> Result<Arc<dyn OptionsBroker>, ConnectError> {
    let quotes = match account.settings.connection.clone() {
        Connection::Venue(link) => {
            let adapter = Adapter::for_account(&link, network, read_env)?;
            return adapter.options.ok_or_else(|| ConnectError::NoOptions(account.id.clone()));
        }
        Connection::Paper => QuoteSource::Simulated,
        Connection::CandleFile(_) => return Err(ConnectError::NoOptions(account.id.clone())),
        Connection::ChainFile(files) => QuoteSource::Files(files.into_iter().map(Into::into).collect()),
    };
    Ok(Arc::new(PaperOptions::new(quotes)))
}
