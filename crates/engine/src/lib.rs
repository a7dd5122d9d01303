//! Use cases and workers. The engine decides what happens in what order; the rules themselves are in the gate.

pub mod accounts;
pub mod audit_tail;
pub mod clock;
pub mod commands;
pub mod connect;
mod cost_settings;
pub mod database;
pub mod doctor;
pub mod health;
pub mod leases;
pub mod options;
mod outage;
pub mod paper;
pub mod perps;
pub mod plan_check;
pub mod proposals;
pub mod readings;
pub mod records;
pub mod service;
pub mod settings;
pub mod signals;
pub mod timeline;
pub mod twins;
pub mod users;
mod venue_call;
pub mod views;
pub mod workers;
