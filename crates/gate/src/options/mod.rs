//! The gate for iron condors. [`approve`] checks [`Terms`] against fresh quotes and the account's [`RiskProfile`], and
//! only what it returns can become a [`SpreadOrder`].

mod amounts;
mod condor;
mod contract;
mod order;
mod profile;
mod rules;
mod terms;

pub use amounts::{Contracts, NetCredit, PerShare, Usd};
pub use condor::{Condor, Spread};
pub use contract::{Contract, Right, Root, new_york, new_york_date};
pub use order::{Action, Attempt, Execution, OptionLeg, Purpose, SpreadOrder, SpreadStatus, Ticket, TicketTerms};
pub use profile::{AtRisk, Funds, Headroom, RiskProfile, SPREADS_LEVEL};
pub use rules::{ApprovedSpread, BidAsk, Facts, Quotes, approve, closing_legs, market_price};
pub use terms::{Held, RollIntent, RollTerms, Terms};
