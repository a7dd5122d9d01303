//! The options desk as an MCP server, over stdio or HTTP.
//!
//! A tool is described in `tools`, called in `calls`, and its reply is shaped in `replies`.

mod calls;
mod http;
mod replies;
mod server;
mod tools;

pub use self::{
    http::router,
    server::{Desk, serve_stdio},
};
