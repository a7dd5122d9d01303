#![allow(clippy::unwrap_used, clippy::panic)]

mod accounts;
mod approvals;
mod condor_exits;
mod condor_harness;
mod condor_rules;
mod condors;
mod evidence;
mod harness;
mod health;
mod management;
mod models;
mod monitor;
mod provider;
mod replays;
mod simulator;
mod venues;
