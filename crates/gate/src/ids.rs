//! A type for each id.

use std::{str::FromStr, sync::Arc};

use derive_more::Display;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::names::Venue;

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
id!(
    /// A level as a tool returned it.
    EvidenceId
);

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
}

impl PositionId {
    pub fn opened_by(order: &OrderId) -> Self {
        Self::new(derived_uuid(&["position", order.as_str()]).to_string())
    }
}
