use lastword_gate::ids::CredentialId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::table::{Call, Nothing};
use crate::{
    http::Problem,
    views::{NewToken, TokenList, UserList, UserView},
};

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

pub async fn tokens(Call { app, caller, .. }: Call, _: Nothing) -> Result<TokenList, Problem> {
    Ok(TokenList::of(&app.service.store.credentials(&caller.user.name, app.service.now()).await?))
}

pub async fn add_token(call: Call, TokenRequest { account, label }: TokenRequest) -> Result<NewToken, Problem> {
    let account =
        call.accounts(account.as_deref()).await?.pop().filter(|_| account.is_some()).map(|account| account.id);
    Ok(NewToken::of(&call.app.users().issue_token(&call.caller.user.name, account.as_ref(), &label).await?))
}

pub async fn revoke(call: Call, nothing: Nothing) -> Result<TokenList, Problem> {
    call.app.users().revoke(&call.caller.user.name, &CredentialId::new(call.id())).await?;
    tokens(call, nothing).await
}

pub async fn users(Call { app, .. }: Call, _: Nothing) -> Result<UserList, Problem> {
    Ok(UserList::of(&app.service.store.users().await?))
}

pub async fn add_user(
    Call { app, caller, .. }: Call,
    UserRequest { name, admin }: UserRequest,
) -> Result<NewUser, Problem> {
    let (user, set_up_link) = app.invite(&name, admin, &caller).await?;
    Ok(NewUser { user: UserView::of(&user), set_up_link })
}

pub async fn change_user(call: Call, UserChange { admin, disabled }: UserChange) -> Result<UserView, Problem> {
    Ok(UserView::of(&call.app.users().change(call.id(), admin, disabled, Some(&call.caller.user.name)).await?))
}
