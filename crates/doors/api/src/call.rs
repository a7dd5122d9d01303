//! One authorised request, and the rule by which it was authorised.

use lastword_engine::{
    records::{Account, Actor},
    service::Service,
    users::Caller,
};
use lastword_gate::number::Within;
use lastword_http::{App, Problem};
use schemars::JsonSchema;
use serde::Deserialize;

/// How many of a list are given, unless the caller says.
const DEFAULT_LIMIT: u32 = 50;

/// Who may use a route.
#[derive(Clone, Copy)]
pub enum Access {
    /// Any valid credential, an agent's token included.
    Anyone,
    Person,
    Admin,
}

/// What a handler is given, beside its input.
pub struct Call {
    pub app: App,
    pub caller: Caller,
    /// The path's `{id}`, if it has one.
    pub id: Option<String>,
}

/// The input of a route that takes none.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

impl Call {
    pub fn service(&self) -> &Service {
        &self.app.service
    }

    pub fn id(&self) -> &str {
        self.id.as_deref().unwrap_or_default()
    }

    /// Every account that the caller reaches.
    pub async fn accounts(&self) -> Result<Vec<Account>, Problem> {
        Ok(self.service().accounts_reached_by(&self.caller).await?)
    }

    pub async fn account(&self, name: &str) -> Result<Account, Problem> {
        let found = self.accounts().await?.into_iter().find(|account| account.id.as_str() == name);
        found.ok_or_else(|| Problem::not_found("account"))
    }

    /// The account that is named, or else all of the caller's.
    pub async fn chosen_accounts(&self, name: Option<&str>) -> Result<Vec<Account>, Problem> {
        match name {
            Some(name) => Ok(vec![self.account(name).await?]),
            None => self.accounts().await,
        }
    }

    pub fn actor(&self) -> Actor {
        self.app.users().actor(Some(&self.caller.user.name))
    }
}

impl Access {
    pub fn require(self, caller: &Caller) -> Result<(), Problem> {
        match self {
            Access::Person | Access::Admin if !caller.is_person() => {
                Err(Problem::forbidden("only a person can do this, and this is an agent's token"))
            }
            Access::Admin if !caller.is_admin() => Err(Problem::forbidden("only an admin can do this")),
            _ => Ok(()),
        }
    }

    pub fn describe(self) -> &'static str {
        match self {
            Access::Anyone => "For any credential, an agent's token included.",
            Access::Person => "For a person's credential, and never an agent's token.",
            Access::Admin => "For an admin.",
        }
    }
}

pub fn limit_or_default(limit: Option<Within<1, 500>>) -> u32 {
    limit.map_or(DEFAULT_LIMIT, Within::get)
}
