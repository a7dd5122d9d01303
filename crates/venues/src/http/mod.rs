//! What the adapters share: keys, pacing, bounded replies, and errors that are safe to show.

mod access;
mod fields;
mod lane;
mod network;
mod pacer;
mod pause;
mod size;
mod transport;
mod wire;

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use hmac::{Hmac, KeyInit, Mac};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::StatusCode;
use secrecy::{ExposeSecret, SecretString};

pub use self::{
    access::{Access, BaseUrl, Keys},
    lane::{Lane, in_lane, send_by, within},
    network::{Network, Turn},
    pause::Pause,
    wire::{Internet, Wire, WireReply, WireRequest},
};
pub(crate) use self::{
    fields::{Fields, take_list, unreadable},
    pacer::Rate,
    size::Rows,
    transport::{Reply, Request, Transport},
};
use crate::VenueError;

/// The waits before a read is tried again. A write is never repeated here.
const READ_RETRIES: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(500)];
pub(crate) const MAX_PAGES: usize = 200;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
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
