//! A type for each id.

use std::{str::FromStr, sync::Arc};

use derive_more::Display;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{capabilities::AssetClass, names::Venue};

macro_rules! id {
    ($(#[$meta:meta])* $name:ident) => {
        $(#[$meta])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display)]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn new(id: impl AsRef<str>) -> Self {
                Self(id.as_ref().into())
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }
    };
}

/// Declares a name that a person chooses. Its characters are safe in a path, a URL and a terminal.
macro_rules! name {
    ($(#[$meta:meta])* $name:ident, $what:literal) => {
        $(#[$meta])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display)]
        #[serde(try_from = "String")]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = InvalidName;

            fn from_str(text: &str) -> Result<Self, InvalidName> {
                let allowed = |c: char| c.is_ascii_alphanumeric() || "-_./:".contains(c);
                let starts_well = text.starts_with(|c: char| c.is_ascii_alphanumeric());
                if starts_well && text.len() <= 40 && text.chars().all(allowed) {
                    Ok(Self(text.into()))
                } else {
                    Err(InvalidName { what: $what, text: text.chars().take(48).collect() })
                }
            }
        }

        impl TryFrom<String> for $name {
            type Error = InvalidName;

            fn try_from(text: String) -> Result<Self, InvalidName> {
                text.parse()
            }
        }
    };
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not a valid {what}: use 1 to 40 letters, digits and `-_./:`, starting with a letter or digit")]
pub struct InvalidName {
    what: &'static str,
    text: String,
}

name!(AccountId, "account name");
name!(Symbol, "symbol");
name!(UserName, "user name");
name!(PlannerName, "planner name");

id!(
    /// One confirmed setup. It is also the correlation id of both agents' runs.
    EvaluationId
);
id!(
    /// A perpetual's is also its client id at the venue, so it is 32 letters and digits.
    OrderId
);
id!(PositionId);
id!(ProposalId);
id!(CandidateId);
id!(
    /// An optimiser run, or a scan for condors or rolls.
    SearchId
);
id!(StrategyId);
id!(PlannerRunId);
id!(PoiId);
id!(TargetId);
id!(CredentialId);
id!(
    /// One running process.
    NodeId
);
id!(
    /// A level as a tool returned it.
    EvidenceId
);

/// Whose idea a signal is, such as a strategy's name. Letter case does not count.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
pub struct SourceName(Arc<str>);

impl SourceName {
    const MAX_CHARS: usize = 60;

    /// The built-in setups.
    pub fn of_scanner() -> SourceName {
        SourceName("setups".into())
    }

    /// The trades that agents propose over MCP.
    pub fn of_agents() -> SourceName {
        SourceName("mcp".into())
    }

    /// For a webhook's signal that names none.
    pub fn of_webhooks() -> SourceName {
        SourceName("webhook".into())
    }

    /// For a replayed file's signal that names none.
    pub fn of_files() -> SourceName {
        SourceName("file".into())
    }

    /// For a signal that names none, from the command line, the API or the dashboard.
    pub fn of_people() -> SourceName {
        SourceName("manual".into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for SourceName {
    type Err = String;

    fn from_str(text: &str) -> Result<SourceName, String> {
        let name = text.trim().to_lowercase();
        let fits = (1..=Self::MAX_CHARS).contains(&name.chars().count()) && !name.contains(char::is_control);
        let rule = || format!("and has to be one line of at most {} characters", Self::MAX_CHARS);
        fits.then(|| SourceName(name.into())).ok_or_else(rule)
    }
}

/// One symbol on one venue, written as `bybit:ETHUSDT`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display)]
#[display("{venue}:{symbol}")]
#[serde(try_from = "String", into = "String")]
pub struct MarketId {
    pub venue: Venue,
    pub symbol: Symbol,
}

impl MarketId {
    /// A real market, with its pair spelled as on any venue or chart: `ETH/USDT:USDT`, `ETH-USDT-SWAP` or `ETHUSDT.P`.
    pub fn typed(text: &str) -> Result<MarketId, String> {
        let (venue, symbol) = text.split_once(':').ok_or("expected VENUE:SYMBOL, such as bybit:ETHUSDT")?;
        let venue = venue.trim().to_lowercase().parse::<Venue>().ok().filter(|venue| *venue != Venue::Paper);
        let venue = venue.ok_or("the venue is bybit, okx or alpaca")?;
        let mut symbol = symbol.trim().to_uppercase();
        if venue.capabilities().asset_class == AssetClass::CryptoPerpetuals {
            let pair = symbol.trim_end_matches(":USDT").trim_end_matches("-SWAP").trim_end_matches(".P");
            symbol = pair.replace(['/', '-', '_'], "");
        }
        Ok(MarketId { venue, symbol: symbol.parse().map_err(|error| format!("{error}"))? })
    }

    pub fn is_bitcoin(&self) -> bool {
        let name = self.symbol.canonical();
        let is_crypto = self.venue.capabilities().asset_class == AssetClass::CryptoPerpetuals;
        is_crypto && (name == "BTC" || name.replace(['/', '-', '_'], "").starts_with("BTCUSD"))
    }
}

impl TryFrom<String> for MarketId {
    type Error = String;

    fn try_from(text: String) -> Result<MarketId, String> {
        let read =
            |(venue, symbol): (&str, &str)| Some(MarketId { venue: venue.parse().ok()?, symbol: symbol.parse().ok()? });
        text.split_once(':').and_then(read).ok_or_else(|| "expected VENUE:SYMBOL, such as bybit:ETHUSDT".into())
    }
}

impl From<MarketId> for String {
    fn from(market: MarketId) -> String {
        market.to_string()
    }
}

/// Ids that are derived from what they name collide when the same work is done twice, which is how a repeat is caught.
fn derived(parts: &[&str], hex_digits: usize) -> String {
    let mut hex = derived_uuid(parts).simple().to_string();
    hex.truncate(hex_digits);
    hex
}

fn derived_uuid(parts: &[&str]) -> Uuid {
    Uuid::new_v5(&Uuid::NAMESPACE_OID, parts.join("\n").as_bytes())
}

impl Symbol {
    /// One name for a perpetual on any venue: `ETH-USDT-SWAP` is `ETHUSDT`.
    pub fn canonical(&self) -> String {
        let name = self.0.to_ascii_uppercase();
        name.strip_suffix("-SWAP").map_or_else(|| name.clone(), |pair| pair.replace('-', ""))
    }

    pub fn is_same_market(&self, other: &Symbol) -> bool {
        self == other || self.canonical() == other.canonical()
    }
}

impl EvaluationId {
    /// Of an outside signal. Its sender chooses what goes in, so it is long enough that none can be made to collide.
    pub fn of_outside(account: Option<&AccountId>, source: &SourceName, what: &str) -> Self {
        Self::new(derived(&["outside", account.map_or("", AccountId::as_str), source.as_str(), what], 24))
    }

    /// Each trade that an agent proposes is a signal of its own.
    pub fn of_agent(unique: Uuid) -> Self {
        Self::new(derived(&["agent", &unique.to_string()], 24))
    }

    pub fn of(venue: Venue, symbol: &Symbol, poi: &PoiId, at: Timestamp) -> Self {
        Self::new(derived(&[&venue.to_string(), symbol.as_str(), poi.as_str(), &at.to_string()], 12))
    }
}

impl PlannerRunId {
    pub fn of(evaluation: &EvaluationId) -> Self {
        Self::new(derived(&["planner run", evaluation.as_str()], 32))
    }
}

impl ProposalId {
    pub fn of_entry(order: &OrderId) -> Self {
        Self::new(derived_uuid(&["proposal", order.as_str()]).to_string())
    }

    pub fn of_advice(order: &OrderId, target: &TargetId) -> Self {
        Self::new(derived_uuid(&["proposal", order.as_str(), target.as_str()]).to_string())
    }

    pub fn repricing(old: &ProposalId) -> Self {
        Self::new(derived_uuid(&["repriced", old.as_str()]).to_string())
    }
}

impl TargetId {
    pub fn of(evaluation: &EvaluationId, which: &str) -> Self {
        Self::new(format!("{evaluation}-{which}"))
    }
}

impl CandidateId {
    pub fn of(search: &SearchId, rank: usize) -> Self {
        Self::new(derived_uuid(&["candidate", search.as_str(), &rank.to_string()]).to_string())
    }
}

impl OrderId {
    /// Each try at closing an entry's position has an id of its own, which shows whose it is.
    pub fn of_close(entry: &OrderId, attempt: u16) -> Self {
        Self::new(format!("{}{attempt:04x}", entry.close_prefix()))
    }

    pub(crate) fn close_prefix(&self) -> String {
        format!("{:.27}x", self.as_str())
    }

    /// Only a full roll has a second `half`.
    pub fn of_proposal(proposal: &ProposalId, half: u8) -> Self {
        Self::new(derived_uuid(&["order", proposal.as_str(), &half.to_string()]).to_string())
    }

    pub fn of_entry(evaluation: &EvaluationId, account: &AccountId) -> Self {
        Self::new(derived(&["entry", evaluation.as_str(), account.as_str()], 32))
    }

    /// A client id seen at a venue, if it has the form of [`OrderId::of_entry`]: a name-based UUID with no hyphens.
    /// The ids that venues and their SDKs make up are random ones, which differ in the version digit.
    pub fn recognised_as_entry(client_id: &str) -> Option<Self> {
        let uuid = Uuid::try_parse(client_id).ok()?;
        let is_name_based = uuid.get_version_num() == 5 && uuid.get_variant() == uuid::Variant::RFC4122;
        (is_name_based && uuid.simple().to_string() == client_id).then(|| Self::new(client_id))
    }
}

impl PositionId {
    pub fn opened_by(order: &OrderId) -> Self {
        Self::new(derived_uuid(&["position", order.as_str()]).to_string())
    }
}
