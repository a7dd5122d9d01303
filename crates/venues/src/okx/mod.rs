//! OKX v5, USDT swaps in net mode on cross margin. This file is the protocol: signing, the envelope and paging.

mod account;
mod errors;
mod market;
mod stops;
mod trading;

use std::{collections::HashMap, sync::Mutex};

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::{SignedDuration, Timestamp};
use reqwest::Method;
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use self::{
    errors::{CLOCK_IS_OFF, INSTRUMENT_NOT_FOUND, Meaning, ORDER_NOT_FOUND, meaning, pause_asked, verdict},
    market::INSTRUMENTS,
};
use crate::{
    VenueError,
    http::{
        Access, Fields, Keys, MAX_PAGES, Rate, Reply, Request, Rows, Transport, hmac_sha256, no_result, query,
        retrying, take_list, too_many_pages,
    },
};

const HOST: &str = "https://www.okx.com";
/// The venue discards an order that reaches it later than this.
const ORDER_VALID_FOR: SignedDuration = SignedDuration::from_secs(10);
const ORDER: &str = "/api/v5/trade/order";
const PAGE_ROWS: usize = 100;

pub struct Okx {
    transport: Transport,
    /// Coins in one contract, by instrument.
    contract_sizes: Mutex<HashMap<String, market::ContractSize>>,
}

impl Okx {
    pub fn new(access: Access) -> Okx {
        Okx { transport: Transport::new(access, HOST, pause_asked), contract_sizes: Mutex::default() }
    }

    async fn get(&self, path: &str, pairs: &[(&str, &str)]) -> Result<Vec<Value>, VenueError> {
        let query = query(pairs);
        let request = request(Method::GET, path, &query, "");
        let mut body = self.transport.read_or_share(&request, retrying(|| self.call(&request))).await?;
        take_list(&mut body, "data")
    }

    async fn get_one(&self, path: &str, pairs: &[(&str, &str)]) -> Result<Value, VenueError> {
        self.get(path, pairs).await?.into_iter().next().ok_or_else(|| crate::http::unreadable("data"))
    }

    /// `cursor` is the field that the next, older page comes `after`.
    async fn get_all(&self, path: &str, pairs: &[(&str, &str)], cursor: &str) -> Result<Vec<Value>, VenueError> {
        let mut list = Rows::default();
        for _ in 0..MAX_PAGES {
            let after = list.rows.last().map(|row| row.required::<String>(cursor)).transpose()?;
            let page =
                self.get(path, &[pairs, after.as_deref().map(|after| ("after", after)).as_slice()].concat()).await?;
            let is_last = page.len() < PAGE_ROWS;
            list.extend(page)?;
            if is_last {
                return Ok(list.rows);
            }
        }
        Err(too_many_pages(path))
    }

    async fn post(&self, path: &str, body: Value) -> Result<(), VenueError> {
        self.call(&request(Method::POST, path, "", &body.to_string())).await.map(drop)
    }

    async fn call(&self, request: &Request<'_>) -> Result<Value, VenueError> {
        if !request.is_public && self.transport.clock_offset().is_none() {
            self.sync_clock().await?;
        }
        let mut reply = self.send(request).await?;
        // This refusal is certain, so signing again cannot double anything.
        if verdict(&reply.body).is_some_and(|(code, _)| CLOCK_IS_OFF.contains(&code)) {
            self.sync_clock().await?;
            reply = self.send(request).await?;
        }
        self.opened(request, reply)
    }

    async fn send(&self, request: &Request<'_>) -> Result<Reply, VenueError> {
        let requests = match request.path.rsplit('/').next().unwrap_or_default() {
            "config" | "bills-archive" => 5,
            "balance" | "positions" | "fills-history" | "funding-rate-history" | "time" => 10,
            "order" | "cancel-order" => 60,
            _ => 20,
        };
        let headers = || {
            let now = self.transport.venue_time();
            let mut headers = if request.is_public { Vec::new() } else { signed(self.transport.keys()?, now, request) };
            headers.extend(
                (request.method == Method::POST)
                    .then(|| ("exptime", (now + ORDER_VALID_FOR).as_millisecond().to_string())),
            );
            headers.extend((!self.transport.access.is_live).then(|| ("x-simulated-trading", "1".to_owned())));
            Ok(headers)
        };
        self.transport.send(request, (request.path, Rate::new(requests, 2)), headers).await
    }

    async fn sync_clock(&self) -> Result<SignedDuration, VenueError> {
        let request = request(Method::GET, "/api/v5/public/time", "", "");
        let body = retrying(|| async { self.opened(&request, self.send(&request).await?) }).await?;
        Ok(self.transport.set_venue_time(body["data"][0].millis("ts")?))
    }

    /// Errors come with any HTTP status. A body that is returned has a list as its `data`.
    fn opened(&self, request: &Request, Reply { status, body, .. }: Reply) -> Result<Value, VenueError> {
        let unusable = || VenueError::Unknown(format!("okx answered {} with {}", request.path, no_result(status)));
        let (code, said) = verdict(&body).ok_or_else(unusable)?;
        let message = format!("okx {code}: {}", self.transport.safe(said));
        let is_read = request.method == Method::GET;
        let found_nothing =
            (is_read && code == ORDER_NOT_FOUND) || (request.path == INSTRUMENTS && code == INSTRUMENT_NOT_FOUND);
        match meaning(code) {
            Meaning::Done => body.list("data").map(drop).map(|()| body),
            _ if status.is_server_error() => Err(VenueError::Unknown(message)),
            _ if found_nothing => Ok(json!({"data": []})),
            Meaning::Refused => Err(VenueError::Refused(message)),
            // An order then needs no looking up. Anything else is better simply tried again.
            Meaning::TooFast if !is_read && request.path == ORDER => Err(VenueError::Refused(message)),
            Meaning::TooFast | Meaning::Unknown => Err(VenueError::Unknown(message)),
        }
    }
}

fn request<'a>(method: Method, path: &'a str, query: &'a str, body: &'a str) -> Request<'a> {
    let is_public = path.contains("/public/") || path.contains("/market/");
    Request { method, host: HOST, path, query, body, is_public }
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
            let request = request(method, ORDER, query, body);
            assert_eq!(signed(&keys, Timestamp::constant(1_700_000_000, 0), &request)[0].1, signature);
        }
    }
}
