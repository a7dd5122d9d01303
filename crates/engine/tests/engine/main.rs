#![allow(clippy::unwrap_used, clippy::panic)]

mod accounts;
mod approvals;
mod condor_harness;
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
