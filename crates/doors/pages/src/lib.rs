//! The dashboard. Pages are rendered here, and maud escapes everything that goes into them.

mod accounts;
mod adoption;
mod attention;
mod chart;
mod condor;
mod condor_trail;
mod condors;
mod controls;
mod evidence;
mod filters;
mod funnel;
mod holdings;
mod journal;
mod journal_export;
mod lab;
mod layout;
mod league;
mod limits;
mod market_chart;
mod markets;
mod model_costs;
mod notes;
mod outcomes;
mod overview;
mod page;
mod parts;
mod payoff;
mod plot;
mod position;
mod proposals;
mod receipt;
mod scans;
mod setup;
mod setup_chart;
mod setups;
mod sign_in;
mod signals;
mod sweep;
mod telegram;
mod tokens;
mod users;

use axum::{
    Router,
    routing::{get, post},
};
use lastword_http::{App, PageStyle};

/// How the server's guard is to show a refusal, and what it is to let a page load.
pub fn style() -> PageStyle {
    PageStyle { content_security_policy: layout::content_security_policy(), problem_page: layout::problem_page }
}

/// Every page, and every form that a page posts.
pub fn router() -> Router<App> {
    Router::new()
        .route("/sign-in", get(sign_in::form).post(sign_in::submit))
        .route("/set-up", get(sign_in::set_up_form).post(sign_in::set_up))
        .route("/sign-out", post(sign_in::sign_out))
        .route("/", get(overview::show))
        .route("/mode", get(controls::confirm_active).post(controls::set_mode))
        .route("/halt", post(controls::halt))
        .route("/resume", post(controls::resume))
        .route("/flatten", post(controls::flatten))
        .route("/positions/{id}", get(position::show).post(position::change))
        .route("/orders/{id}/write-off", post(controls::write_off))
        .route("/notes/{id}", post(notes::save))
        .route("/dismiss", post(attention::dismiss))
        .route("/markets", get(markets::show))
        .route("/setups", get(setups::list))
        .route("/setups/{id}", get(setup::show))
        .route("/signals", get(signals::list).post(signals::send))
        .route("/condors", get(condors::list).post(scans::run))
        .route("/condors/adopt", post(adoption::adopt))
        .route("/condors/scans/{id}", get(scans::show).post(scans::propose_entry))
        .route("/condors/positions/{id}", get(condor::show).post(condor::propose_exit))
        .route("/condors/rolls/{id}", post(condor::propose_roll))
        .route("/proposals", get(proposals::list))
        .route("/proposals/{id}", get(proposals::show).post(proposals::answer))
        .route("/evidence", get(evidence::show))
        .route("/lab", get(league::show))
        .route("/lab/sweep", get(sweep::show))
        .route("/journal", get(journal::show))
        .route("/journal.csv", get(journal_export::export))
        .route("/accounts", get(accounts::list).post(accounts::add))
        .route("/accounts/{id}", get(limits::show).post(limits::save))
        .route("/tokens", post(tokens::add_token))
        .route("/webhooks", post(tokens::add_webhook))
        .route("/tokens/{id}", post(tokens::revoke))
        .route("/users", post(users::invite))
        .route("/users/{id}", post(users::change))
        .route("/users/{id}/reset", post(users::reset_password))
        .route("/telegram", post(telegram::change))
        .route("/password", post(users::set_password))
}
