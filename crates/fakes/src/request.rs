//! A request as a fake venue receives it, and the reading of its fields.

use std::collections::BTreeMap;

use hmac::{Hmac, KeyInit, Mac};
use rust_decimal::Decimal;
use serde_json::Value;

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    pub path: String,
    /// As sent, like the body, because that is what is signed.
    pub query: String,
    pub body: String,
    pub headers: BTreeMap<String, String>,
}

impl Request {
    pub fn is_write(&self) -> bool {
        self.method != "GET"
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }

    pub fn params(&self) -> BTreeMap<String, String> {
        form_urlencoded::parse(self.query.as_bytes()).into_owned().collect()
    }

    /// Empty if absent.
    pub fn param(&self, name: &str) -> String {
        self.params().remove(name).unwrap_or_default()
    }

    /// The API key, at whichever venue. Empty if there is none.
    pub fn key(&self) -> &str {
        let names = ["x-bapi-api-key", "ok-access-key", "apca-api-key-id"];
        names.into_iter().find_map(|name| self.headers.get(name)).map_or("", String::as_str)
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }
}

pub(crate) fn text<'a>(object: &'a Value, name: &str) -> &'a str {
    object[name].as_str().unwrap_or_default()
}

pub(crate) fn number(object: &Value, name: &str) -> Option<Decimal> {
    object[name].as_str().map_or_else(|| object[name].to_string(), str::to_owned).parse().ok()
}

pub(crate) fn or_empty(number: Option<Decimal>) -> String {
    number.map(|number| number.normalize().to_string()).unwrap_or_default()
}

pub(crate) fn signature(message: &str) -> Vec<u8> {
    let signer = Hmac::<sha2::Sha256>::new_from_slice(crate::SECRET.as_bytes()).unwrap();
    signer.chain_update(message).finalize().into_bytes().to_vec()
}
