//! The decisions of the perpetuals desk. This crate has no async runtime, SQL, network or clock.

pub mod position;
