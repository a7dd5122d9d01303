//! How to reach one account.

use reqwest::Url;
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};

use super::Network;

pub struct Keys {
    pub key: SecretString,
    pub secret: SecretString,
    pub passphrase: Option<SecretString>,
}

impl Keys {
    /// Tells one key from another, and gives neither away.
    pub fn fingerprint(&self) -> String {
        hex::encode(&Sha256::digest(self.key.expose_secret())[..16])
    }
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
pub struct BaseUrl(pub(super) String);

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
