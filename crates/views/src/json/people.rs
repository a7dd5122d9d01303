//! Users, and their tokens and sessions.

use lastword_engine::{
    records::{Credential, User},
    users::Issued,
};
use schemars::JsonSchema;
use secrecy::ExposeSecret;
use serde::Serialize;

use super::text;

#[derive(Serialize, JsonSchema)]
pub struct UserView {
    pub name: String,
    pub admin: bool,
    pub disabled: bool,
    /// False until they have followed their set-up link.
    pub has_password: bool,
}

impl UserView {
    pub fn of(user: &User) -> UserView {
        UserView {
            name: user.name.to_string(),
            admin: user.is_admin,
            disabled: user.is_disabled,
            has_password: user.has_password,
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct UserList {
    pub users: Vec<UserView>,
}

impl UserList {
    pub fn of(users: &[User]) -> UserList {
        UserList { users: users.iter().map(UserView::of).collect() }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct TokenView {
    pub id: String,
    /// `agent`, `webhook`, `personal` or `session`.
    pub kind: String,
    pub user: Option<String>,
    /// The one account that an agent's token or a webhook reaches.
    pub account: Option<String>,
    pub label: String,
    pub created_at: String,
    pub expires_at: Option<String>,
}

impl TokenView {
    pub fn of(credential: &Credential) -> TokenView {
        TokenView {
            id: credential.id.to_string(),
            kind: credential.kind.to_string(),
            user: text(credential.user.as_ref()),
            account: text(credential.account.as_ref()),
            label: credential.label.clone(),
            created_at: credential.created_at.to_string(),
            expires_at: text(credential.expires_at),
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct TokenList {
    pub tokens: Vec<TokenView>,
}

impl TokenList {
    pub fn of(credentials: &[Credential]) -> TokenList {
        TokenList { tokens: credentials.iter().map(TokenView::of).collect() }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct NewToken {
    /// Send it as `Authorization: Bearer TOKEN`, or a webhook's in the path `/hooks/TOKEN`. It is never shown again.
    pub token: String,
    #[serde(flatten)]
    pub details: TokenView,
}

impl NewToken {
    pub fn of(Issued { credential, secret }: &Issued) -> NewToken {
        NewToken { token: secret.expose_secret().into(), details: TokenView::of(credential) }
    }
}
