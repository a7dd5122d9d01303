//! The JSON API. This one table makes its router, its access rules and its OpenAPI description.

mod accounts;
mod auth;
mod call;
mod halts;
mod holdings;
mod journal;
mod people;
mod plan_check;
mod planner;
mod positions;
mod proposals;
mod setups;
mod signals;
mod table;

use axum::Router;
use lastword_http::App;

use self::{call::Access::*, table::Table};

/// Every route of the API, and `/openapi.json`.
pub fn router() -> Router<App> {
    Table::default()
        .public("/auth/set-up", "Use a one-time set-up link's token to choose a password", auth::set_up)
        .public("/auth/sign-in", "Get a session token, which lasts 30 days", auth::sign_in)
        .add("GET /v1/me", Anyone, "Whose credential this is", people::me)
        .add(
            "GET /v1/status",
            Anyone,
            "Workers, feeds, positions with their stops, and why nothing traded today",
            accounts::status,
        )
        .add("GET /v1/setups", Anyone, "Setups, newest first", setups::list)
        .add("GET /v1/setups/{id}", Anyone, "One setup", setups::one)
        .add(
            "GET /v1/setups/{id}/timeline",
            Anyone,
            "Everything that happened to a setup, and its targets",
            setups::timeline,
        )
        .add("GET /v1/funnel", Anyone, "How far the POIs and setups got, and your orders for them", setups::funnel)
        .add_accepting("POST /v1/signals", Person, "Send a signal to one of your accounts", signals::send)
        .add("GET /v1/signals", Anyone, "Your signals, newest first, with what became of each", signals::list)
        .add("GET /v1/signals/{id}", Anyone, "One signal", signals::one)
        .add("GET /v1/planner/runs", Anyone, "The setups that have a planner run, newest first", planner::runs)
        .add(
            "GET /v1/planner/runs/{id}",
            Anyone,
            "A setup's baseline, proposal, applied plan and tool trace",
            planner::run,
        )
        .add(
            "GET /v1/planner/report",
            Anyone,
            "The planner beside the baseline on the same setups, with a verdict",
            planner::report,
        )
        .add("GET /v1/planner/mode", Anyone, "The planner mode, and who changed it", planner::mode)
        .add("PUT /v1/planner/mode", Admin, "Set the planner mode, from the next evaluation on", planner::set_mode)
        .add_query(
            "POST /v1/plan/check",
            Anyone,
            "Put another bot's plan through the gate; nothing is stored",
            plan_check::check,
        )
        .add("GET /v1/proposals", Anyone, "Proposals of both desks", proposals::list)
        .add("POST /v1/proposals", Anyone, "Propose a condor entry, roll or exit", proposals::propose)
        .add("GET /v1/proposals/{id}", Anyone, "One proposal", proposals::one)
        .add("POST /v1/proposals/{id}/confirm", Anyone, "Submit it, if its account is autonomous", proposals::confirm)
        .add(
            "POST /v1/proposals/{id}/approve",
            Person,
            "Submit it as its owner; price and risk are checked again",
            proposals::approve,
        )
        .add("POST /v1/proposals/{id}/reject", Anyone, "Cancel it", proposals::reject)
        .add(
            "POST /v1/proposals/{id}/reprice",
            Anyone,
            "Replace a pending or expired condor proposal, at the present price",
            proposals::reprice,
        )
        .add("GET /v1/orders", Anyone, "The latest orders of both desks", holdings::orders)
        .add("GET /v1/orders/{id}", Anyone, "One order", holdings::order)
        .add(
            "POST /v1/orders/{id}/write-off",
            Person,
            "End an order in our books, when its venue will never say how it ended",
            holdings::write_off,
        )
        .add("GET /v1/positions", Anyone, "Open positions of both desks", holdings::positions)
        .add("GET /v1/positions/{id}", Anyone, "One position; a perpetual's id is its order's", holdings::position)
        .add("POST /v1/positions/{id}/close", Person, "Close a perpetual or a stock at market", positions::close)
        .add("POST /v1/positions/{id}/reduce", Person, "Close a part of it at market", positions::reduce)
        .add("POST /v1/positions/{id}/stop", Person, "Tighten its stop, which never loosens", positions::tighten_stop)
        .add("POST /v1/positions/{id}/target", Person, "Move its target", positions::move_target)
        .add("POST /v1/positions/{id}/cancel", Person, "Cancel its entry, and keep any fill", positions::cancel_entry)
        .add("GET /v1/trails/{id}", Anyone, "A condor's audit trail, from the id of any link in it", holdings::trail)
        .add("GET /v1/journal", Person, "One account's closed trades, with totals over all of them", journal::read)
        .add("PUT /v1/notes/{id}", Person, "Replace your note on a trade, open or closed", journal::set_note)
        .add("GET /v1/accounts", Anyone, "Your accounts", accounts::list)
        .add(
            "POST /v1/accounts",
            Person,
            "Add a paper account; one at a venue is added on the machine itself",
            accounts::add,
        )
        .add("GET /v1/accounts/{id}", Anyone, "One account", accounts::one)
        .add("PATCH /v1/accounts/{id}", Person, "Change its autonomy, limits or standing exit rules", accounts::change)
        .add(
            "POST /v1/accounts/{id}/flatten",
            Person,
            "Halt it, cancel its entries and close its positions",
            halts::flatten,
        )
        .add("GET /v1/halts", Anyone, "Which of your accounts are halted", halts::list)
        .add("PUT /v1/halts", Person, "Halt all of your accounts", halts::halt)
        .add("DELETE /v1/halts", Person, "Resume all of your accounts", halts::resume)
        .add("PUT /v1/halts/{id}", Person, "Halt one account", halts::halt)
        .add("DELETE /v1/halts/{id}", Person, "Resume one account", halts::resume)
        .add("PUT /v1/service/halt", Admin, "Halt every user's accounts", halts::halt_service)
        .add("DELETE /v1/service/halt", Admin, "Lift the service's halt", halts::resume_service)
        .add("GET /v1/tokens", Person, "Your tokens and sessions", people::tokens)
        .add(
            "POST /v1/tokens",
            Person,
            "Make an agent's token or a webhook for one account, or a personal one",
            people::add_token,
        )
        .add("DELETE /v1/tokens/{id}", Person, "Revoke a token or end a session", people::revoke)
        .add("GET /v1/users", Admin, "The users", people::users)
        .add("POST /v1/users", Admin, "Add a user, and get their one-time set-up link", people::add_user)
        .add("PATCH /v1/users/{id}", Admin, "Disable or enable a user, or make them an admin", people::change_user)
        .into_router()
}
