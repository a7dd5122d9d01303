//! The perpetuals desk of a live service. The decisions are [`lastword_perps`]'s: this wraps them in load, lock and
//! store, and asks the agents and the venues.
//!
//! A [`Desk`] takes one market's signals to every account, and a [`Trader`] acts for one account.

mod advice;
mod agent;
mod agents;
mod desk;
mod entries;
mod evaluate;
mod fan_out;
mod outside;
mod reconcile;
mod rivals;
mod shadow;
mod strays;
mod targets;
mod tasks;
mod tend;
mod trader;
mod trials;
mod write_off;

pub use agents::{Agents, SpendLog};
pub use desk::{Desk, DeskError};
pub use reconcile::{Reconciled, Survey};
pub use strays::Stray;
pub use targets::end_abandoned_targets;
pub use tend::TendError;
pub use trader::Trader;
pub use trials::{TrialNews, end_unwatched_trials};
