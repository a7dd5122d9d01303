#![allow(clippy::unwrap_used, clippy::panic)]

mod bystanders;
mod lives;
mod venue;
