//! Bybit v5, linear USDT perpetuals on a unified account. This file is the protocol: signing, the envelope and paging.

mod account;
mod market;
mod trading;

use std::time::Duration;

use jiff::Timestamp;
use reqwest::Method;
use secrecy::ExposeSecret;
use serde_json::Value;

use crate::{
    VenueError,
    http::{
        Access, Fields, Keys, MAX_PAGES, Rate, Reply, Request, Transport, hmac_sha256, no_result, query, retrying,
        too_many_pages,
    },
};

const LIVE: &str = "https://api.bybit.com";
const DEMO: &str = "https://api-demo.bybit.com";
const RECEIVE_WINDOW_MS: &str = "5000";
const CLOCK_IS_OFF: i64 = 10002;
const RATE_LIMITED: [i64; 2] = [10006, 429];
/// Leverage or a stop that already has the value asked for.
const UNCHANGED: [i64; 2] = [110043, 34040];
const IP_BAN: Duration = Duration::from_secs(600);

pub struct Bybit {
    transport: Transport,
}

impl Bybit {
    pub fn new(access: Access) -> Bybit {
        Bybit { transport: Transport::new(access) }
    }

    /// The whole envelope, since some results take their time from it.
    async fn get(&self, path: &str, pairs: &[(&str, &str)]) -> Result<Value, VenueError> {
        self.get_encoded(path, &query(pairs)).await
    }

    async fn get_encoded(&self, path: &str, query: &str) -> Result<Value, VenueError> {
        retrying(|| self.call(Method::GET, path, query, "")).await
    }

    async fn get_all(&self, path: &str, pairs: &[(&str, &str)]) -> Result<Vec<Value>, VenueError> {
        let (first, mut rows) = (query(pairs), Vec::new());
        let mut next = first.clone();
        for _ in 0..MAX_PAGES {
            let result = self.get_encoded(path, &next).await?["result"].take();
            let (page, cursor) = (result.list("list")?, result.text("nextPageCursor"));
            // The cursor arrives percent-encoded, and is sent and signed just as it came.
            let following = format!("{first}&cursor={cursor}");
            rows.extend_from_slice(page);
            if page.is_empty() || cursor.is_empty() || following == next {
                return Ok(rows);
            }
            if !cursor.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"%-_.=".contains(&byte)) {
                return Err(crate::http::unreadable("nextPageCursor"));
            }
            next = following;
        }
        Err(too_many_pages(path))
    }

    async fn post(&self, path: &str, body: Value) -> Result<(), VenueError> {
        self.call(Method::POST, path, "", &body.to_string()).await.map(drop)
    }

    async fn call(&self, method: Method, path: &str, query: &str, body: &str) -> Result<Value, VenueError> {
        let (request, is_signed) = (self.request(method, path, query, body), !path.starts_with("/v5/market/"));
        if is_signed && self.transport.clock_offset().is_none() {
            self.sync_clock().await?;
        }
        let mut reply = self.send(&request, is_signed).await?;
        // This refusal is certain, so signing again cannot double anything.
        if reply.body["retCode"] == CLOCK_IS_OFF {
            self.sync_clock().await?;
            reply = self.send(&request, is_signed).await?;
        }
        self.opened(path, reply)
    }

    fn request<'a>(&self, method: Method, path: &'a str, query: &'a str, body: &'a str) -> Request<'a> {
        Request { method, host: if self.transport.access.is_live { LIVE } else { DEMO }, path, query, body }
    }

    async fn send(&self, request: &Request<'_>, is_signed: bool) -> Result<Reply, VenueError> {
        let rate = Rate { requests: if request.method == Method::POST { 10 } else { 50 }, seconds: 1 };
        let payload = if request.method == Method::POST { request.body } else { request.query };
        let headers = || {
            if is_signed {
                Ok(signed(self.transport.keys()?, self.transport.venue_time(), payload))
            } else {
                Ok(Vec::new())
            }
        };
        self.transport.send(request, (request.path, rate), headers).await
    }

    async fn sync_clock(&self) -> Result<jiff::SignedDuration, VenueError> {
        let request = self.request(Method::GET, "/v5/market/time", "", "");
        let envelope = retrying(|| async { self.opened(request.path, self.send(&request, false).await?) }).await?;
        Ok(self.transport.set_venue_time(envelope.millis("time")?))
    }

    /// Only `retCode` says whether it worked. A code that is not known to be a refusal leaves the outcome unknown.
    fn opened(&self, path: &str, Reply { status, headers, body }: Reply) -> Result<Value, VenueError> {
        let Some(code) = body["retCode"].as_i64() else {
            let message = format!("bybit answered {path} with {}", no_result(status));
            if status.as_u16() == 403 {
                self.transport.pause(IP_BAN);
            }
            return Err(if matches!(status.as_u16(), 401 | 403) {
                VenueError::Refused(message)
            } else {
                VenueError::Unknown(message)
            });
        };
        if RATE_LIMITED.contains(&code) {
            let reset = headers.get("x-bapi-limit-reset-timestamp").and_then(|value| value.parse::<i64>().ok());
            let wait = reset.map_or(1_000, |reset| reset.saturating_sub(self.transport.venue_time().as_millisecond()));
            self.transport.pause(Duration::from_millis(wait.clamp(0, 5_000).unsigned_abs()));
        }
        let message = || format!("bybit {code}: {}", self.transport.safe(body.text("retMsg")));
        match code {
            _ if code == 0 || UNCHANGED.contains(&code) => Ok(body),
            _ if status.is_server_error() => Err(VenueError::Unknown(message())),
            // A duplicate id means that the first one arrived, and the other is still being processed.
            110072 | 110079 => Err(VenueError::Unknown(message())),
            10001..=10005 | 10010 | 10032 | 30208 | 30209 | 33004 | 110000..=110999 => {
                Err(VenueError::Refused(message()))
            }
            _ => Err(VenueError::Unknown(message())),
        }
    }
}

fn signed(keys: &Keys, time: Timestamp, payload: &str) -> Vec<(&'static str, String)> {
    let (key, time) = (keys.key.expose_secret(), time.as_millisecond().to_string());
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
