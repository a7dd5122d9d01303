#![allow(clippy::unwrap_used, clippy::panic)]

mod lives;
mod venue;
