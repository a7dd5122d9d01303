//! The two routes that need no credential, because they give one.

use std::net::IpAddr;

use lastword_http::{App, Attempter, Problem};
use lastword_views::json::NewToken;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SignIn {
    name: String,
    password: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetUp {
    /// From the link.
    token: String,
    /// For the first user. Any other link names its own.
    #[serde(default)]
    name: String,
    /// 10 to 256 characters.
    password: String,
}

pub async fn sign_in(app: App, from: IpAddr, SignIn { name, password }: SignIn) -> Result<NewToken, Problem> {
    let session = app.sign_in(Attempter::Stranger(from), &name, &password.into()).await?;
    Ok(NewToken::of(&session))
}

pub async fn set_up(app: App, from: IpAddr, SetUp { token, name, password }: SetUp) -> Result<NewToken, Problem> {
    let session = app.set_up(from, &token, &name, &password.into()).await?;
    Ok(NewToken::of(&session))
}
