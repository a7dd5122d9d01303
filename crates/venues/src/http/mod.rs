//! What the adapters share: keys, pacing, bounded replies, and errors that are safe to show.

mod fields;
mod lane;
mod network;
mod pacer;
mod wire;

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicI64, Ordering::Relaxed},
    time::Duration,
};

use hmac::{Hmac, KeyInit, Mac};
use jiff::{SignedDuration, Timestamp};
use lastword_gate::wrapper::clipped;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, StatusCode, Url, header::HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use tokio::time::Instant;

use self::pacer::Pacer;
pub(crate) use self::{
    fields::{Fields, unreadable},
    pacer::Rate,
};
pub use self::{
    lane::{Lane, Pause, in_lane},
    network::Network,
    wire::{Internet, Wire, WireReply, WireRequest},
};
use crate::VenueError;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(8);
/// The waits before a read is tried again. A write is never repeated here.
const READ_RETRIES: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(500)];
pub(crate) const MAX_PAGES: usize = 200;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

tokio::task_local! {
    static SEND_BY: Instant;
}

/// No request of `call` leaves after `deadline`, however long the process was paused. It is checked after signing, so a
/// request that a pause holds back any later than that has a signature which the venue finds too old.
pub async fn send_by<T>(deadline: Instant, call: impl Future<Output = T>) -> T {
    SEND_BY.scope(deadline, call).await
}

pub struct Keys {
    pub key: SecretString,
    pub secret: SecretString,
    pub passphrase: Option<SecretString>,
}

/// How to reach one account, or a venue's public data.
pub struct Access {
    pub keys: Option<Keys>,
    pub is_live: bool,
    /// In place of the venue's own hosts.
    pub base_url: Option<BaseUrl>,
    pub network: Network,
}

/// HTTPS, or plain HTTP to this machine only, because keys travel in the headers.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BaseUrl(String);

serde_plain::derive_deserialize_from_fromstr!(BaseUrl, "a URL");

impl std::str::FromStr for BaseUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<BaseUrl, &'static str> {
        let is_local = |url: &Url| {
            url.host_str().is_some_and(|host| {
                host == "localhost"
                    || host.trim_matches(['[', ']']).parse::<std::net::IpAddr>().is_ok_and(|ip| ip.is_loopback())
            })
        };
        let is_bare = |url: &Url| {
            url.username().is_empty() && url.password().is_none() && url.query().is_none() && url.fragment().is_none()
        };
        let url = Url::parse(text)
            .ok()
            .filter(|url| is_bare(url) && (url.scheme() == "https" || (url.scheme() == "http" && is_local(url))));
        url.map(|url| BaseUrl(url.as_str().trim_end_matches('/').to_owned()))
            .ok_or("expected https://HOST, or http:// to this machine, with no password or query")
    }
}

impl std::fmt::Display for BaseUrl {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

pub(crate) struct Request<'a> {
    pub method: Method,
    /// The venue's own, which [`Access::base_url`] overrides.
    pub host: &'static str,
    pub path: &'a str,
    /// Already encoded, so that the bytes signed are the bytes sent.
    pub query: &'a str,
    pub body: &'a str,
}

pub(crate) struct Reply {
    pub status: StatusCode,
    pub headers: BTreeMap<String, String>,
    /// Null if it was not JSON. Such a body, often a gateway's HTML, is never quoted.
    pub body: Value,
}

pub(crate) struct Transport {
    pub access: Access,
    pacer: Pacer,
    /// The venue's clock less ours, or `i64::MIN` until it has been asked.
    offset_ms: AtomicI64,
}

impl Transport {
    pub fn new(access: Access) -> Transport {
        Transport { access, pacer: Pacer::default(), offset_ms: AtomicI64::new(i64::MIN) }
    }

    pub fn keys(&self) -> Result<&Keys, VenueError> {
        self.access
            .keys
            .as_ref()
            .ok_or_else(|| VenueError::Refused("the account's key is not set where this process runs".into()))
    }

    /// Waits for its turn first. `headers` is called after that wait, so that a signature's time is fresh.
    pub async fn send(
        &self,
        request: &Request<'_>,
        (bucket, rate): (&str, Rate),
        headers: impl FnOnce() -> Result<Vec<(&'static str, String)>, VenueError>,
    ) -> Result<Reply, VenueError> {
        let base = self.access.base_url.as_ref().map_or(request.host, |url| &url.0);
        let network = &self.access.network;
        self.pacer.wait(&network.hosts, base, bucket, rate).await?;
        let mut headers = headers()?;
        if headers.iter().any(|(_, text)| HeaderValue::from_str(text).is_err()) {
            return Err(VenueError::Refused("a key has characters that no key has".into()));
        }
        if !request.body.is_empty() {
            headers.push(("content-type", "application/json".into()));
        }
        if SEND_BY.try_with(|deadline| Instant::now() > *deadline).unwrap_or(false) {
            return Err(VenueError::Refused("not sent, because its time had run out".into()));
        }
        let sent = network.wire.send(WireRequest {
            method: request.method.clone(),
            base: base.to_owned(),
            path: request.path.to_owned(),
            query: request.query.to_owned(),
            headers,
            body: request.body.to_owned(),
        });
        let lost = |cause: String| VenueError::Unknown(format!("{} at {base}: {cause}", request.path));
        let timed_out = |_| Err(format!("timed out after {} s", REQUEST_TIMEOUT.as_secs()));
        let reply = tokio::time::timeout(REQUEST_TIMEOUT, sent).await.unwrap_or_else(timed_out).map_err(lost)?;
        let status = StatusCode::from_u16(reply.status).map_err(|error| lost(error.to_string()))?;
        if status == StatusCode::TOO_MANY_REQUESTS {
            let asked = reply.headers.get("retry-after").and_then(|value| value.parse::<u64>().ok());
            self.pause(Duration::from_secs(asked.unwrap_or(1).min(600)));
        }
        Ok(Reply { status, headers: reply.headers, body: serde_json::from_slice(&reply.body).unwrap_or_default() })
    }

    /// By our own clock.
    pub fn now(&self) -> Timestamp {
        self.access.network.now()
    }

    pub fn pause(&self, wait: Duration) {
        self.pacer.pause(wait);
    }

    /// A venue's message, which may quote what we sent.
    pub fn safe(&self, message: &str) -> String {
        let keys = self
            .access
            .keys
            .iter()
            .flat_map(|keys| [Some(&keys.secret), Some(&keys.key), keys.passphrase.as_ref()])
            .flatten();
        clipped(&keys.fold(message.to_owned(), |text, secret| text.replace(secret.expose_secret(), "[key]")), 300)
    }

    pub fn clock_offset(&self) -> Option<SignedDuration> {
        Some(self.offset_ms.load(Relaxed)).filter(|offset| *offset != i64::MIN).map(SignedDuration::from_millis)
    }

    /// The reply took time to come, so this runs a little behind the venue, which is the safe side.
    pub fn set_venue_time(&self, time: Timestamp) -> SignedDuration {
        let offset = time.as_millisecond() - self.now().as_millisecond();
        self.offset_ms.store(offset, Relaxed);
        SignedDuration::from_millis(offset)
    }

    pub fn venue_time(&self) -> Timestamp {
        self.now().saturating_add(self.clock_offset().unwrap_or_default()).unwrap_or_default()
    }
}

impl Request<'_> {
    pub fn target(&self) -> String {
        if self.query.is_empty() { self.path.to_owned() } else { format!("{}?{}", self.path, self.query) }
    }
}

pub(crate) async fn retrying<T, F: Future<Output = Result<T, VenueError>>>(
    read: impl Fn() -> F,
) -> Result<T, VenueError> {
    for wait in READ_RETRIES {
        match read().await {
            Err(VenueError::Unknown(_)) => tokio::time::sleep(wait).await,
            settled => return settled,
        }
    }
    read().await
}

pub(crate) fn encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

pub(crate) fn query(pairs: &[(&str, &str)]) -> String {
    pairs.iter().map(|(name, value)| format!("{name}={}", encoded(value))).collect::<Vec<_>>().join("&")
}

pub(crate) fn hmac_sha256(secret: &SecretString, message: &str) -> Vec<u8> {
    // HMAC takes a key of any length, so this cannot fail.
    let signer = Hmac::<sha2::Sha256>::new_from_slice(secret.expose_secret().as_bytes());
    signer.map(|signer| signer.chain_update(message).finalize().into_bytes().to_vec()).unwrap_or_default()
}

pub(crate) fn too_many_pages(path: &str) -> VenueError {
    VenueError::Unknown(format!("{path} did not end within {MAX_PAGES} pages"))
}

/// Describes a reply that holds no result, without quoting it.
pub(crate) fn no_result(status: StatusCode) -> String {
    let meaning = match status.as_u16() {
        403 => "which can mean a blocked region or address",
        429 => "which means too many requests",
        _ => "and a body that is not its API's",
    };
    format!("HTTP {}, {meaning}", status.as_u16())
}
