#![allow(clippy::unwrap_used, clippy::panic)]

mod accounts;
mod harness;
mod models;
mod provider;
mod replays;
