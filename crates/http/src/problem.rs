//! Errors as `application/problem+json`.

use std::fmt::Display;

use axum::{
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use lastword_engine::{
    accounts::AccountError,
    connect::ConnectError,
    health::DatabaseFault,
    records::{Outage, StoreError},
    signals::{SignalFault, SignalRefusal},
    timeline::TimelineError,
    users::UserError,
};
use lastword_gate::{
    proposal::{Refusal, RefusalCode::*},
    wrapper::clipped,
};
use lastword_views::input::FieldFault;
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Problem {
    pub title: &'static str,
    pub status: u16,
    /// For programs, such as `PROPOSAL_EXPIRED`.
    pub code: String,
    /// The cause.
    pub detail: String,
    pub next_step: Option<String>,
    /// The field of a form that is at fault, if one is.
    #[serde(skip)]
    pub field: Option<&'static str>,
}

impl Problem {
    pub fn new(status: StatusCode, code: impl Display, detail: impl Display) -> Problem {
        let title = status.canonical_reason().unwrap_or_default();
        let detail = clipped(&detail.to_string(), 1_000);
        Problem { title, status: status.as_u16(), code: code.to_string(), detail, next_step: None, field: None }
    }

    /// The same problem, to be shown beside a form's field.
    pub fn at(self, field: &'static str) -> Problem {
        Problem { field: Some(field), ..self }
    }

    pub fn invalid(detail: impl Display) -> Problem {
        Problem::new(StatusCode::BAD_REQUEST, InvalidArgument, detail)
    }

    pub fn unauthorised() -> Problem {
        Problem::new(
            StatusCode::UNAUTHORIZED,
            "UNAUTHORISED",
            "this needs a valid credential, as `Authorization: Bearer TOKEN`",
        )
    }

    pub fn forbidden(detail: impl Display) -> Problem {
        Problem::new(StatusCode::FORBIDDEN, "FORBIDDEN", detail)
    }

    /// There is no such thing. Someone else's is no different from one that does not exist.
    pub fn not_found(what: &str) -> Problem {
        Problem::new(StatusCode::NOT_FOUND, "NOT_FOUND", format!("there is no such {what}"))
    }

    pub fn wrong_method() -> Problem {
        Problem::new(StatusCode::METHOD_NOT_ALLOWED, "WRONG_METHOD", "this address does not take that method")
    }

    pub fn conflict(detail: impl Display) -> Problem {
        Problem::new(StatusCode::CONFLICT, "CONFLICT", detail)
    }

    /// A fault of ours. The cause goes to the log, and not to the caller.
    pub fn internal(cause: impl Display) -> Problem {
        tracing::error!("a request failed: {cause}");
        Problem::new(StatusCode::SERVICE_UNAVAILABLE, Unavailable, "the service could not do this; its log says why")
    }

    pub fn status(&self) -> StatusCode {
        StatusCode::from_u16(self.status).unwrap_or_default()
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let mut response = (self.status(), axum::Json(&self)).into_response();
        let extra = match self.status() {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
            StatusCode::TOO_MANY_REQUESTS => Some((header::RETRY_AFTER, "10")),
            _ => None,
        };
        for (name, value) in extra.into_iter().chain([(header::CONTENT_TYPE, "application/problem+json")]) {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        }
        // The guard shows it as a page instead, if a page was asked for.
        response.extensions_mut().insert(self);
        response
    }
}

impl From<Refusal> for Problem {
    fn from(Refusal { code, cause, next_step }: Refusal) -> Problem {
        let status = match code {
            ProposalNotFound | PositionNotFound => StatusCode::NOT_FOUND,
            ApprovalRequired => StatusCode::FORBIDDEN,
            InvalidArgument | InvalidCandidate => StatusCode::BAD_REQUEST,
            Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::CONFLICT,
        };
        Problem { next_step: Some(next_step), ..Problem::new(status, code, cause) }
    }
}

impl From<FieldFault> for Problem {
    fn from(fault: FieldFault) -> Problem {
        Problem::invalid(&fault).at(fault.field)
    }
}

impl From<SignalRefusal> for Problem {
    fn from(SignalRefusal { code, cause }: SignalRefusal) -> Problem {
        let status =
            if code == SignalFault::TooManySignals { StatusCode::TOO_MANY_REQUESTS } else { StatusCode::BAD_REQUEST };
        Problem::new(status, code, cause)
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Problem {
        match error.outage() {
            // Its own words are for the log, since the caller may be a stranger.
            Outage::Failing => Problem::internal(error),
            _ => Problem::new(StatusCode::SERVICE_UNAVAILABLE, Unavailable, DatabaseFault::from(&error)),
        }
    }
}

impl From<ConnectError> for Problem {
    fn from(error: ConnectError) -> Problem {
        Refusal::from(error).into()
    }
}

impl From<AccountError> for Problem {
    fn from(error: AccountError) -> Problem {
        match error {
            AccountError::Store(error) => error.into(),
            other => Problem::invalid(other),
        }
    }
}

impl From<TimelineError> for Problem {
    fn from(error: TimelineError) -> Problem {
        match error {
            TimelineError::Store(error) => error.into(),
            TimelineError::NotFound(_) | TimelineError::Ambiguous(_) => Problem::not_found("setup"),
        }
    }
}

impl From<UserError> for Problem {
    fn from(error: UserError) -> Problem {
        match error {
            UserError::Invalid(_) => Problem::invalid(error),
            UserError::Taken(_) | UserError::ChatTaken => Problem::conflict(error),
            UserError::NotFound(what) => Problem::not_found(what),
            UserError::WrongPassword | UserError::BadLink => {
                Problem::new(StatusCode::UNAUTHORIZED, "WRONG_CREDENTIAL", error)
            }
            UserError::Store(error) => error.into(),
            UserError::Failed(_) => Problem::internal(error),
        }
    }
}
