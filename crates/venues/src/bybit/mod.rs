//! Bybit v5, linear USDT perpetuals on a unified account. This file is the protocol: signing, the envelope and paging.

mod account;
mod errors;
mod market;
mod trading;

use jiff::Timestamp;
use reqwest::Method;
use secrecy::ExposeSecret;
use serde_json::Value;

use self::errors::{CLOCK_IS_OFF, Meaning, meaning, pause_asked};
use crate::{
    VenueError,
    http::{
        Access, Fields, Keys, MAX_PAGES, Rate, Reply, Request, Rows, Transport, hmac_sha256, no_result, query,
        retrying, take_list, too_many_pages,
    },
};

const LIVE: &str = "https://api.bybit.com";
const DEMO: &str = "https://api-demo.bybit.com";
const RECEIVE_WINDOW_MS: &str = "5000";
const CREATE_ORDER: &str = "/v5/order/create";

pub struct Bybit {
    transport: Transport,
}

impl Bybit {
    pub fn new(access: Access) -> Bybit {
        let host = host_for(&access);
        Bybit { transport: Transport::new(access, host, pause_asked) }
    }

    /// The whole envelope, since some results take their time from it.
    async fn get(&self, path: &str, pairs: &[(&str, &str)]) -> Result<Value, VenueError> {
        self.get_encoded(path, &query(pairs)).await
    }

    async fn get_encoded(&self, path: &str, query: &str) -> Result<Value, VenueError> {
        let request = self.request(Method::GET, path, query, "");
        self.transport.read_or_share(&request, retrying(|| self.call(&request))).await
    }

    async fn get_all(&self, path: &str, pairs: &[(&str, &str)]) -> Result<Vec<Value>, VenueError> {
        let first = query(pairs);
        let mut next = first.clone();
        let mut list = Rows::default();
        for _ in 0..MAX_PAGES {
            let mut result = self.get_encoded(path, &next).await?["result"].take();
            let page = take_list(&mut result, "list")?;
            let cursor = result.text("nextPageCursor");
            // The cursor arrives percent-encoded, and is sent and signed just as it came.
            let following = format!("{first}&cursor={cursor}");
            let is_last = page.is_empty() || cursor.is_empty() || following == next;
            list.extend(page)?;
            if is_last {
                return Ok(list.rows);
            }
            if !cursor.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"%-_.=".contains(&byte)) {
                return Err(crate::http::unreadable("nextPageCursor"));
            }
            next = following;
        }
        Err(too_many_pages(path))
    }

    async fn post(&self, path: &str, body: Value) -> Result<(), VenueError> {
        self.call(&self.request(Method::POST, path, "", &body.to_string())).await.map(drop)
    }

    async fn call(&self, request: &Request<'_>) -> Result<Value, VenueError> {
        if !request.is_public && self.transport.clock_offset().is_none() {
            self.sync_clock().await?;
        }
        let mut reply = self.send(request).await?;
        // This refusal is certain, so signing again cannot double anything.
        if reply.body["retCode"] == CLOCK_IS_OFF {
            self.sync_clock().await?;
            reply = self.send(request).await?;
        }
        self.opened(request.path, reply)
    }

    fn request<'a>(&self, method: Method, path: &'a str, query: &'a str, body: &'a str) -> Request<'a> {
        let is_public = path.starts_with("/v5/market/");
        Request { method, host: host_for(&self.transport.access), path, query, body, is_public }
    }

    async fn send(&self, request: &Request<'_>) -> Result<Reply, VenueError> {
        let rate = Rate::new(if request.method == Method::POST { 10 } else { 50 }, 1);
        let payload = if request.method == Method::POST { request.body } else { request.query };
        let headers = || {
            if request.is_public {
                Ok(Vec::new())
            } else {
                Ok(signed(self.transport.keys()?, self.transport.venue_time(), payload))
            }
        };
        self.transport.send(request, (request.path, rate), headers).await
    }

    async fn sync_clock(&self) -> Result<jiff::SignedDuration, VenueError> {
        let request = self.request(Method::GET, "/v5/market/time", "", "");
        let envelope = retrying(|| async { self.opened(request.path, self.send(&request).await?) }).await?;
        Ok(self.transport.set_venue_time(envelope.millis("time")?))
    }

    /// Only `retCode` says whether it worked.
    fn opened(&self, path: &str, Reply { status, body, .. }: Reply) -> Result<Value, VenueError> {
        let Some(code) = body["retCode"].as_i64() else {
            let message = format!("bybit answered {path} with {}", no_result(status));
            return Err(if matches!(status.as_u16(), 401 | 403) {
                VenueError::Refused(message)
            } else {
                VenueError::Unknown(message)
            });
        };
        let message = || format!("bybit {code}: {}", self.transport.safe(body.text("retMsg")));
        match meaning(code) {
            Meaning::Done => Ok(body),
            _ if status.is_server_error() => Err(VenueError::Unknown(message())),
            Meaning::Refused => Err(VenueError::Refused(message())),
            // An order then needs no looking up. Anything else is better simply tried again.
            Meaning::TooFast if path == CREATE_ORDER => Err(VenueError::Refused(message())),
            Meaning::TooFast | Meaning::Unknown => Err(VenueError::Unknown(message())),
        }
    }
}

fn host_for(access: &Access) -> &'static str {
    if access.is_live { LIVE } else { DEMO }
}

fn signed(keys: &Keys, time: Timestamp, payload: &str) -> Vec<(&'static str, String)> {
    let key = keys.key.expose_secret();
    let time = time.as_millisecond().to_string();
    let signature = hex::encode(hmac_sha256(&keys.secret, &format!("{time}{key}{RECEIVE_WINDOW_MS}{payload}")));
    vec![
        ("x-bapi-sign", signature),
        ("x-bapi-api-key", key.to_owned()),
        ("x-bapi-timestamp", time),
        ("x-bapi-recv-window", RECEIVE_WINDOW_MS.into()),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signatures_match_the_official_sdks() {
        let keys = Keys { key: "fake-key".into(), secret: "fake-secret".into(), passphrase: None };
        for (payload, signature) in [
            (
                "category=linear&orderLinkId=t1&symbol=BTCUSDT",
                "d30e89cf062fda3119aa62d02100cc2b9cad3f35074c87a910bac1266d4b3d54",
            ),
            (
                "category=linear&cursor=621%3A1%2C621%3A1",
                "4372e655abea512bc3edaa53a48e573ac2f4be426cd866ac7aaf2581353d45ad",
            ),
            (
                r#"{"category":"linear","symbol":"BTCUSDT","side":"Buy","orderType":"Market","qty":"0.01","orderLinkId":"t1"}"#,
                "0c73ba7a89f40d580c9ae21f55f0bec9a64ac9327da610bd15f91b9a25753eb0",
            ),
        ] {
            assert_eq!(signed(&keys, Timestamp::constant(1_700_000_000, 0), payload)[0].1, signature);
        }
    }
}
