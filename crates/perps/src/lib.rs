//! The core of the perpetuals desk: something happens, and decisions and audit records come out. This crate has no
//! async runtime, SQL, network or clock. The service wraps it in load, lock and store, and replay folds it in memory.
//!
//! | What happens | What decides |
//! |---|---|
//! | The agents have answered on a signal | [`Evaluation::of`] |
//! | An account is offered a signal, sees a candle, or gets advice, a request or an approval | [`account::AccountState::decide`] |
//! | The venue has answered about an order | [`position::Pass::advance`] |
//! | The price has moved, with a management target armed | [`Watched::due`] |

pub mod account;
mod agent_signal;
mod audit;
mod evaluation;
mod exit_rules;
mod order;
pub mod paper;
pub mod position;
mod proposal;
mod quiet;
mod targets;
pub mod trial;
mod withdrawal;

pub use audit::{Event, Happened, Stage};
pub use evaluation::{
    Baseline, Conclusion, Evaluation, EvaluationRow, Planned, PlannerRecord, Unasked, shadow_finished,
};
pub use exit_rules::{DueExits, PositionRule, RuleStop};
pub use order::{EntryOrigin, LiveOrder};
pub use proposal::{AdviceProposal, ChangeProposal, NO_EXPIRY, PendingProposal, PerpetualProposal, Proposed};
pub use quiet::Quiet;
pub use targets::{BiasFlip, Due, Firing, Target, Watched};
pub use withdrawal::{MarketUpdate, StandingOrders};
