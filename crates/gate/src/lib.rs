//! The rules that stand between a proposal and an order. Pure: no clock, network or database.
//!
//! Read in this order: [`plan`] decides which stop and target apply, [`risk`] decides whether an account may trade
//! them and at what size, [`order`] says what can happen to the order afterwards, and [`manage`] what may be done to its
//! position. [`options`] does the same for condors, and a [`proposal`] is how either desk waits for a yes.

pub mod account;
pub mod bracket;
pub mod capabilities;
pub mod costs;
pub mod entry;
pub mod fills;
mod freshness;
pub mod ids;
pub mod manage;
pub mod names;
pub mod number;
pub mod options;
pub mod order;
pub mod plan;
pub mod proposal;
pub mod protections;
pub mod risk;
pub mod run;
pub mod trading_days;
pub mod units;
pub mod unwrapping;
pub mod venue;
pub mod wrapper;
