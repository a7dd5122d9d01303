//! The caller's tokens and, for an admin, the users.

use lastword_gate::ids::CredentialId;
use lastword_http::Problem;
use lastword_views::json::{NewToken, TokenList, UserList, UserView};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::call::{Call, Nothing};

#[derive(Serialize, JsonSchema)]
pub struct Me {
    user: String,
    admin: bool,
    /// Set for an agent's token.
    account: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TokenRequest {
    /// With it, the token is an agent's. Without it, the token can do all that you can.
    account: Option<String>,
    /// Makes it a webhook for `account`, which can only send signals.
    #[serde(default)]
    webhook: bool,
    #[serde(default)]
    label: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UserRequest {
    name: String,
    #[serde(default)]
    admin: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct NewUser {
    #[serde(flatten)]
    user: UserView,
    /// It works once, for a day.
    set_up_link: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UserChange {
    admin: Option<bool>,
    /// Revokes their credentials, and halts their accounts.
    disabled: Option<bool>,
}

pub async fn me(Call { caller, .. }: Call, _: Nothing) -> Result<Me, Problem> {
    Ok(Me {
        user: caller.user.name.to_string(),
        admin: caller.is_admin(),
        account: caller.bound_to.map(|id| id.to_string()),
    })
}

pub async fn tokens(call: Call, _: Nothing) -> Result<TokenList, Problem> {
    let credentials = call.app.users().credentials_of(&call.caller.user.name).await?;
    Ok(TokenList::of(&credentials))
}

pub async fn add_token(
    call: Call,
    TokenRequest { account, webhook, label }: TokenRequest,
) -> Result<NewToken, Problem> {
    let bound_to = match account {
        Some(name) => Some(call.account(&name).await?.id),
        None => None,
    };
    let user = &call.caller.user.name;
    let issued = match (&bound_to, webhook) {
        (Some(account), true) => call.app.users().issue_hook(user, account, &label).await?,
        (None, true) => return Err(Problem::invalid("account: a webhook needs one")),
        (_, false) => call.app.users().issue_token(user, bound_to.as_ref(), &label).await?,
    };
    Ok(NewToken::of(&issued))
}

pub async fn revoke(call: Call, nothing: Nothing) -> Result<TokenList, Problem> {
    call.app.users().revoke(&call.caller.user.name, &CredentialId::new(call.id())).await?;
    tokens(call, nothing).await
}

pub async fn users(call: Call, _: Nothing) -> Result<UserList, Problem> {
    Ok(UserList::of(&call.app.users().all().await?))
}

pub async fn add_user(call: Call, UserRequest { name, admin }: UserRequest) -> Result<NewUser, Problem> {
    let invitation = call.app.invite(&name, admin, &call.caller).await?;
    Ok(NewUser { user: UserView::of(&invitation.user), set_up_link: invitation.set_up_link })
}

pub async fn change_user(call: Call, UserChange { admin, disabled }: UserChange) -> Result<UserView, Problem> {
    let change = lastword_engine::users::UserChange { admin, disabled };
    let changed = call.app.users().change(call.id(), change, Some(&call.caller.user.name)).await?;
    Ok(UserView::of(&changed))
}
