//! How one request reaches a venue. Everything above this runs the same on a socket and in a simulation.

use std::{collections::BTreeMap, sync::OnceLock};

use async_trait::async_trait;
use reqwest::{Client, Method, header::HeaderValue};

const MAX_REPLY_BYTES: usize = 32 << 20;

/// A signed request. It cannot be printed, because its headers hold keys.
pub struct WireRequest {
    pub method: Method,
    /// The scheme and the host.
    pub base: String,
    pub path: String,
    /// Already encoded, so that the bytes signed are the bytes sent.
    pub query: String,
    /// Names are in lower case.
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

pub struct WireReply {
    pub status: u16,
    /// Names are in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

#[async_trait]
pub trait Wire: Send + Sync {
    /// Sends once, and waits for as long as it takes. After an error the request may still have arrived.
    async fn send(&self, request: WireRequest) -> Result<WireReply, String>;
}

/// HTTP on real sockets.
#[derive(Default)]
pub struct Internet {
    /// Made on first use, since loading the root certificates is slow.
    client: OnceLock<Result<Client, String>>,
}

#[async_trait]
impl Wire for Internet {
    async fn send(&self, request: WireRequest) -> Result<WireReply, String> {
        let WireRequest { method, base, path, query, headers, body } = request;
        let client = self.client.get_or_init(new_client).as_ref()?;
        let separator = if query.is_empty() { "" } else { "?" };
        let mut builder = client.request(method, format!("{base}{path}{separator}{query}"));
        for (name, text) in headers {
            let mut value = HeaderValue::from_str(&text).map_err(|error| error.to_string())?;
            value.set_sensitive(true);
            builder = builder.header(name, value);
        }
        if !body.is_empty() {
            builder = builder.body(body);
        }

        let mut response = builder.send().await.map_err(root_cause)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(root_cause)? {
            if body.len() + chunk.len() > MAX_REPLY_BYTES {
                return Err(format!("the reply is larger than {} MiB", MAX_REPLY_BYTES >> 20));
            }
            body.extend_from_slice(&chunk);
        }
        let headers = response.headers().iter();
        let headers = headers.filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.to_owned())));
        Ok(WireReply { status: response.status().as_u16(), headers: headers.collect(), body })
    }
}

/// A redirect would carry the keys to another host, and a retry could double an order.
fn new_client() -> Result<Client, String> {
    let builder = Client::builder().redirect(reqwest::redirect::Policy::none()).retry(reqwest::retry::never());
    builder.build().map_err(|error| format!("cannot set up the HTTP client: {error}"))
}

fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let root = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source()).last();
    root.unwrap_or(&error).to_string()
}
