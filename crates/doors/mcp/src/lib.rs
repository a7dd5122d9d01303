//! One account as an MCP server, over stdio or HTTP.
//!
//! `tools` lists the tools, and `calls` takes each call to its desk: `condors`, `perpetuals`, or `both_desks`.

mod both_desks;
mod calls;
mod condors;
mod desk;
mod http;
mod perpetuals;
mod replies;
mod server;
mod tools;

pub use self::{desk::Desk, http::router, server::serve_stdio};
