#![allow(clippy::unwrap_used, clippy::panic)]

mod accounts;
mod bystanders;
mod exit_rules;
mod lives;
mod venue;
