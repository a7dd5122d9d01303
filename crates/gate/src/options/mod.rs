//! The gate for credit spreads. [`approve`] checks [`Terms`] against fresh quotes and the account's [`RiskProfile`], and
//! only what it returns can become a [`SpreadOrder`].

mod amounts;
mod closing;
mod commitments;
mod condor;
mod contract;
mod opening;
mod order;
mod profile;
mod rules;
mod terms;
mod ticks;
mod walk;

pub use amounts::{Contracts, NetCredit, PerShare, Usd};
pub use closing::{Closing, OnlyWingsLeft, Part};
pub use commitments::Commitments;
pub use condor::{Condor, Spread, Structure, Vertical};
pub use contract::{Contract, Right, Root, new_york, new_york_date};
pub use opening::Market;
pub use order::{
    APPROVAL_LIFE, Action, Attempt, Execution, OptionLeg, OrderPurpose, SpreadOrder, SpreadStatus, Ticket, TicketTerms,
};
pub use profile::{AtRisk, Funds, Headroom, RiskProfile, SPREADS_LEVEL};
pub use rules::{
    ApprovedSpread, BidAsk, Facts, Quotes, TO_ROLL_WITHIN_LIMITS, approve, market_price, require_fresh,
    require_may_open, require_open,
};
pub use terms::{Held, RollIntent, RollTerms, Terms};
pub use ticks::Ticks;
