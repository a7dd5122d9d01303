//! Alpaca: multi-leg option orders, and bracket orders on stocks. This file is the protocol: keys, errors and paging.

mod account;
mod data;
mod options;
mod stocks;

use std::time::Duration;

use jiff::Timestamp;
use reqwest::{Method, StatusCode};
use secrecy::ExposeSecret;
use serde_json::Value;

use crate::{
    Pause, VenueError,
    http::{
        Access, Fields, MAX_PAGES, Rate, Reply, Request, Rows, Transport, no_result, query, retrying, too_many_pages,
        unreadable,
    },
};

const LIVE: &str = "https://api.alpaca.markets";
const PAPER: &str = "https://paper-api.alpaca.markets";
const DATA: &str = "https://data.alpaca.markets";
const CORPORATE_ACTIONS: &str = "/v1/corporate-actions";
/// 200 a minute, in windows short enough that a request never waits long.
const RATE: Rate = Rate::new(33, 10).with_margin(2);
const MAX_REPLACEMENTS: usize = 20;
const FINAL_STATUSES: [&str; 5] = ["filled", "canceled", "expired", "rejected", "replaced"];

pub struct Alpaca {
    transport: Transport,
}

impl Alpaca {
    pub fn new(access: Access) -> Alpaca {
        let host = trading_host(&access);
        Alpaca { transport: Transport::new(access, host, pause_asked) }
    }

    async fn get(&self, path: &str, pairs: &[(&str, &str)]) -> Result<Value, VenueError> {
        self.find(path, pairs).await?.ok_or_else(|| VenueError::Unknown(format!("alpaca has nothing at {path}")))
    }

    /// `None` only if Alpaca itself says that there is no such thing. A gateway's 404 page is an error.
    async fn find(&self, path: &str, pairs: &[(&str, &str)]) -> Result<Option<Value>, VenueError> {
        let query = query(pairs);
        retrying(|| async {
            let reply = self.send(Method::GET, path, &query, "").await?;
            if reply.status.as_u16() == 404 && reply.body["code"].is_number() {
                Ok(None)
            } else {
                self.opened(path, reply).map(Some)
            }
        })
        .await
    }

    async fn get_list(&self, path: &str, pairs: &[(&str, &str)]) -> Result<Vec<Value>, VenueError> {
        match self.get(path, pairs).await? {
            Value::Array(rows) => Ok(rows),
            _ => Err(unreadable(path)),
        }
    }

    /// A short or empty page is not the end. Only a missing token is.
    async fn get_pages(&self, path: &str, pairs: &[(&str, &str)]) -> Result<Vec<Value>, VenueError> {
        let mut pages = Rows::default();
        for _ in 0..MAX_PAGES {
            let token = pages.rows.last().map(|page| ("page_token", page.text("next_page_token")));
            if token.is_some_and(|(_, token)| token.is_empty()) {
                return Ok(pages.rows);
            }
            let page = self.get(path, &[pairs, token.as_slice()].concat()).await?;
            pages.extend(vec![page])?;
        }
        Err(too_many_pages(path))
    }

    async fn write(&self, method: Method, path: &str, body: Option<Value>) -> Result<(), VenueError> {
        let reply = self.send(method, path, "", &body.map(|body| body.to_string()).unwrap_or_default()).await?;
        self.opened(path, reply).map(drop)
    }

    /// An order that the owner has repriced lives on under another id, and is followed there.
    async fn order_by_client_id(&self, id: &str) -> Result<Option<Value>, VenueError> {
        let mut found = self.find("/v2/orders:by_client_order_id", &[("client_order_id", id)]).await?;
        for _ in 0..MAX_REPLACEMENTS {
            let Some(replaced) = found.as_ref().filter(|order| order.text("status") == "replaced") else {
                return Ok(found);
            };
            found = Some(self.get(&order_path(replaced, "replaced_by")?, &[]).await?);
        }
        Err(unreadable("replaced_by"))
    }

    /// Only a request: a fill can still win.
    async fn cancel_order(&self, order: &Value) -> Result<(), VenueError> {
        self.write(Method::DELETE, &order_path(order, "id")?, None).await
    }

    async fn send(&self, method: Method, path: &str, query: &str, body: &str) -> Result<Reply, VenueError> {
        let is_data = path.starts_with("/v1beta1/") || path.starts_with("/v2/stocks/") || path == CORPORATE_ACTIONS;
        let host = if is_data { DATA } else { trading_host(&self.transport.access) };
        let headers = || {
            let keys = self.transport.keys()?;
            Ok(vec![
                ("apca-api-key-id", keys.key.expose_secret().to_owned()),
                ("apca-api-secret-key", keys.secret.expose_secret().to_owned()),
            ])
        };
        self.transport.send(&Request { method, host, path, query, body, is_public: false }, (host, RATE), headers).await
    }

    /// One code covers many causes, so the status and the words decide.
    fn opened(&self, path: &str, Reply { status, body, .. }: Reply) -> Result<Value, VenueError> {
        let said = body.text("message");
        let message = || match said {
            "" => format!("alpaca answered {path} with {}", no_result(status)),
            _ => format!("alpaca answered {path} with HTTP {}: {}", status.as_u16(), self.transport.safe(said)),
        };
        match status.as_u16() {
            204 => Ok(Value::Null),
            200..=299 if !body.is_null() && said.is_empty() => Ok(body),
            // The first one arrived.
            _ if said.contains("client_order_id must be unique") => Err(VenueError::Unknown(message())),
            401 => Err(VenueError::Refused(message())),
            400 | 403 | 404 | 422 if body.is_object() => Err(VenueError::Refused(message())),
            _ => Err(VenueError::Unknown(message())),
        }
    }
}

fn trading_host(access: &Access) -> &'static str {
    if access.is_live { LIVE } else { PAPER }
}

fn pause_asked(reply: &Reply, now: Timestamp) -> Option<Pause> {
    let reset =
        reply.number_in_header("x-ratelimit-reset").filter(|_| reply.status == StatusCode::TOO_MANY_REQUESTS)?;
    let remaining = Duration::from_secs(reset.saturating_sub(now.as_second()).clamp(1, 60).unsigned_abs());
    Some(Pause { cause: format!("alpaca answered {}", no_result(reply.status)), remaining })
}

fn order_path(order: &Value, id_field: &str) -> Result<String, VenueError> {
    Ok(format!("/v2/orders/{}", crate::http::encoded(&order.required::<String>(id_field)?)))
}

fn is_final(order: &Value) -> bool {
    FINAL_STATUSES.contains(&order.text("status"))
}
