//! OKX v5, USDT swaps in net mode on cross margin. This file is the protocol: signing, the envelope and paging.

mod account;
mod market;
mod stops;
mod trading;

use std::{collections::HashMap, sync::Mutex, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::{SignedDuration, Timestamp};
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

const HOST: &str = "https://www.okx.com";
/// The venue discards an order that reaches it later than this.
const ORDER_VALID_FOR: SignedDuration = SignedDuration::from_secs(10);
const CLOCK_IS_OFF: [u32; 3] = [50102, 50112, 50036];
const RATE_LIMITED: [u32; 3] = [50011, 50040, 50061];
const ORDER_NOT_FOUND: u32 = 51603;
const INSTRUMENT_NOT_FOUND: u32 = 51001;
const PAGE_ROWS: usize = 100;

pub struct Okx {
    transport: Transport,
    /// Coins in one contract, by instrument.
    contract_sizes: Mutex<HashMap<String, market::ContractSize>>,
}

impl Okx {
    pub fn new(access: Access) -> Okx {
        Okx { transport: Transport::new(access), contract_sizes: Mutex::default() }
    }

    async fn get(&self, path: &str, pairs: &[(&str, &str)]) -> Result<Vec<Value>, VenueError> {
        let query = query(pairs);
        retrying(|| self.call(Method::GET, path, &query, "")).await
    }

    async fn get_one(&self, path: &str, pairs: &[(&str, &str)]) -> Result<Value, VenueError> {
        self.get(path, pairs).await?.into_iter().next().ok_or_else(|| crate::http::unreadable("data"))
    }

    /// `cursor` is the field that the next, older page comes `after`.
    async fn get_all(&self, path: &str, pairs: &[(&str, &str)], cursor: &str) -> Result<Vec<Value>, VenueError> {
        let mut rows: Vec<Value> = Vec::new();
        for _ in 0..MAX_PAGES {
            let after = rows.last().map(|row| row.required::<String>(cursor)).transpose()?;
            let page =
                self.get(path, &[pairs, after.as_deref().map(|after| ("after", after)).as_slice()].concat()).await?;
            let is_last = page.len() < PAGE_ROWS;
            rows.extend(page);
            if is_last {
                return Ok(rows);
            }
        }
        Err(too_many_pages(path))
    }

    async fn post(&self, path: &str, body: Value) -> Result<(), VenueError> {
        self.call(Method::POST, path, "", &body.to_string()).await.map(drop)
    }

    async fn call(&self, method: Method, path: &str, query: &str, body: &str) -> Result<Vec<Value>, VenueError> {
        let (request, is_signed) = (
            Request { method, host: HOST, path, query, body },
            !path.contains("/public/") && !path.contains("/market/"),
        );
        if is_signed && self.transport.clock_offset().is_none() {
            self.sync_clock().await?;
        }
        let mut reply = self.send(&request, is_signed).await?;
        // This refusal is certain, so signing again cannot double anything.
        if verdict(&reply.body).is_some_and(|(code, _)| CLOCK_IS_OFF.contains(&code)) {
            self.sync_clock().await?;
            reply = self.send(&request, is_signed).await?;
        }
        self.opened(&request, reply)
    }

    async fn send(&self, request: &Request<'_>, is_signed: bool) -> Result<Reply, VenueError> {
        let requests = match request.path.rsplit('/').next().unwrap_or_default() {
            "config" | "bills-archive" => 5,
            "balance" | "positions" | "fills-history" | "time" => 10,
            "order" | "cancel-order" => 60,
            _ => 20,
        };
        let headers = || {
            let now = self.transport.venue_time();
            let mut headers = if is_signed { signed(self.transport.keys()?, now, request) } else { Vec::new() };
            headers.extend(
                (request.method == Method::POST)
                    .then(|| ("exptime", (now + ORDER_VALID_FOR).as_millisecond().to_string())),
            );
            headers.extend((!self.transport.access.is_live).then(|| ("x-simulated-trading", "1".to_owned())));
            Ok(headers)
        };
        self.transport.send(request, (request.path, Rate { requests, seconds: 2 }), headers).await
    }

    async fn sync_clock(&self) -> Result<SignedDuration, VenueError> {
        let request = Request { method: Method::GET, host: HOST, path: "/api/v5/public/time", query: "", body: "" };
        let data = retrying(|| async { self.opened(&request, self.send(&request, false).await?) }).await?;
        Ok(self.transport.set_venue_time(data.first().unwrap_or(&Value::Null).millis("ts")?))
    }

    /// Errors come with any HTTP status. A code that is not known to be a refusal leaves the outcome unknown.
    fn opened(&self, request: &Request, Reply { status, body, .. }: Reply) -> Result<Vec<Value>, VenueError> {
        let found = verdict(&body);
        if status.as_u16() == 429 || found.is_some_and(|(code, _)| RATE_LIMITED.contains(&code)) {
            self.transport.pause(Duration::from_secs(2));
        }
        let unusable = || VenueError::Unknown(format!("okx answered {} with {}", request.path, no_result(status)));
        let (code, said) = found.ok_or_else(unusable)?;
        let message = || format!("okx {code}: {}", self.transport.safe(said));
        match code {
            0 => Ok(body.list("data")?.to_vec()),
            _ if status.is_server_error() => Err(VenueError::Unknown(message())),
            ORDER_NOT_FOUND if request.method == Method::GET => Ok(Vec::new()),
            INSTRUMENT_NOT_FOUND if request.path == market::INSTRUMENTS => Ok(Vec::new()),
            // Duplicate ids, and time-outs.
            51016 | 51065 | 51054 | 51149 | 51412 => Err(VenueError::Unknown(message())),
            50036 | 50037 | 50072 | 50100..=50199 | 51000..=51999 | 59000..=59999 => {
                Err(VenueError::Refused(message()))
            }
            _ => Err(VenueError::Unknown(message())),
        }
    }
}

/// A write's own code is inside `data`, and the outer one then says only that something failed.
fn verdict(body: &Value) -> Option<(u32, &str)> {
    let failed = body["data"].as_array().into_iter().flatten().find(|item| !matches!(item.text("sCode"), "" | "0"));
    let (code, message) =
        failed.map_or((body.text("code"), body.text("msg")), |item| (item.text("sCode"), item.text("sMsg")));
    Some((code.split('_').next()?.parse().ok()?, message))
}

fn signed(keys: &Keys, time: Timestamp, request: &Request) -> Vec<(&'static str, String)> {
    let time = format!("{time:.3}");
    let signature = hmac_sha256(&keys.secret, &format!("{time}{}{}{}", request.method, request.target(), request.body));
    let mut headers = vec![
        ("ok-access-sign", BASE64_STANDARD.encode(signature)),
        ("ok-access-key", keys.key.expose_secret().to_owned()),
        ("ok-access-timestamp", time),
    ];
    headers.extend(
        keys.passphrase.as_ref().map(|passphrase| ("ok-access-passphrase", passphrase.expose_secret().to_owned())),
    );
    headers
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signatures_match_the_official_sdks() {
        let keys = Keys { key: "fake-key".into(), secret: "fake-secret".into(), passphrase: None };
        let order =
            r#"{"instId":"BTC-USDT-SWAP","tdMode":"cross","side":"buy","ordType":"market","sz":"1","clOrdId":"t1"}"#;
        for (method, query, body, signature) in [
            (Method::GET, "instId=BTC-USDT-SWAP&clOrdId=t1", "", "J1IXNEHBF7uSRXcsRaSlJMB//Ddfr31Rk7Z5Jns/SNo="),
            (Method::POST, "", order, "btfVhbKbK0rliFv6C8hs6wFqERaQeQh7OTTnLoVI5Dk="),
        ] {
            let request = Request { method, host: HOST, path: "/api/v5/trade/order", query, body };
            assert_eq!(signed(&keys, Timestamp::constant(1_700_000_000, 0), &request)[0].1, signature);
        }
    }
}
