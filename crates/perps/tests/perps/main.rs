#![allow(clippy::unwrap_used, clippy::panic)]

mod accounts;
mod bystanders;
mod lives;
mod venue;
