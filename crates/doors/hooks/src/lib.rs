//! `POST /hooks/TOKEN`. A sender of webhooks can set no header, so its credential is in the path. It can send signals
//! to one account and do nothing else, and it learns nothing of that account from a reply.

mod body;

use axum::{
    Json, Router,
    body::Bytes,
    extract::{Path, State, rejection::PathRejection},
    http::StatusCode,
    routing::post,
};
use lastword_engine::{records::CredentialKind, signals::SignalFault};
use lastword_gate::ids::SourceName;
use lastword_http::{App, Problem};
use serde_json::{Value, json};

pub fn router() -> Router<App> {
    Router::new().route("/hooks/{token}", post(receive))
}

async fn receive(
    State(app): State<App>,
    token: Result<Path<String>, PathRejection>,
    body: Bytes,
) -> Result<(StatusCode, Json<Value>), Problem> {
    let unknown = || Problem::new(StatusCode::UNAUTHORIZED, "UNAUTHORISED", "there is no such hook, or it was revoked");
    let Path(token) = token.map_err(|_| unknown())?;
    let hook = app.users().hook(&token).await?.ok_or_else(unknown)?;
    app.require_changes()?;
    if hook.kind == CredentialKind::RevokedWebhook {
        app.service.note_revoked_hook(&hook).await?;
        return Err(unknown());
    }

    let account = app.service.account(hook.account.as_ref().ok_or_else(unknown)?).await?;
    let by = app.users().actor(hook.user.as_ref());
    let received = app.service.receive_signal(&account, body::read(&body), &SourceName::of_webhooks(), &by).await?;
    // What the account's own rules made of an earlier copy is for its owner alone.
    let is_about_the_request = |code| {
        matches!(
            code,
            SignalFault::Malformed
                | SignalFault::Stale
                | SignalFault::FutureTime
                | SignalFault::UnwatchedSymbol
                | SignalFault::TooManySignals
        )
    };
    match received.signal.refusal.filter(|refusal| is_about_the_request(refusal.code)) {
        Some(refusal) => Err(refusal.into()),
        None => Ok((StatusCode::ACCEPTED, Json(json!({"id": received.signal.id, "repeat": received.is_repeat})))),
    }
}
