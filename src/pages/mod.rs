use crate::http::{App, Problem};
use axum::{
    Router,
    response::{IntoResponse, Response},
};
pub fn router() -> Router<App> {
    Router::new()
}
pub fn problem_page(problem: &Problem, _: &str) -> Response {
    problem.clone().into_response()
}
pub fn content_security_policy() -> &'static str {
    "default-src 'none'"
}
