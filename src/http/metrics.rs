//! Prometheus metrics. They show what `status` would show the same caller, so no account but theirs.

use std::fmt::Display;

use axum::{Extension, extract::State, http::header, response::IntoResponse};
use lastword_engine::{health::Condition, readings::WorkerState, service::Status, users::Caller};
use lastword_gate::names::Mode;

use super::{App, Problem};

pub(super) async fn metrics(
    State(App { service, .. }): State<App>,
    Extension(caller): Extension<Caller>,
) -> Result<impl IntoResponse, Problem> {
    let status = service.status(caller.accounts(&service.store).await?).await?;
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], exposition(&status)))
}

/// Every label is a name whose characters were checked when it was made, so none needs escaping.
fn exposition(status: &Status) -> String {
    let Status { health, feeds, accounts, spend_today, now, .. } = status;
    let of_workers = || {
        health.workers.iter().map(|health| {
            (format!("worker=\"{}\",subject=\"{}\"", health.worker, health.subject().unwrap_or_default()), health)
        })
    };
    let of_feeds = || feeds.iter().map(|feed| (format!("market=\"{}\"", feed.market), feed));
    let of_accounts = || accounts.iter().map(|standing| (format!("account=\"{}\"", standing.account.id), standing));
    let of_roles = || spend_today.iter().map(|(role, spend)| (format!("role=\"{role}\""), spend));
    let modes = [Mode::Deterministic, Mode::Shadow, Mode::Active]
        .map(|mode| (format!("mode=\"{mode}\""), u8::from(mode == status.mode.mode)));
    let conditions = [Condition::Ok, Condition::Degraded, Condition::Down]
        .map(|condition| (format!("state=\"{condition}\""), u8::from(condition == health.condition())));
    let positions = |has_stop: bool| {
        of_accounts().map(move |(labels, standing)| {
            (
                labels,
                standing
                    .orders
                    .iter()
                    .filter(|(live, _)| live.protection().is_some_and(|it| it.confirmed_stop().is_some() == has_stop))
                    .count(),
            )
        })
    };
    [
        family("health", "1 for the state that the service is in.", conditions),
        family("database_up", "1 if it takes writes.", [(String::new(), u8::from(health.database.is_none()))]),
        family("nodes", "Service processes that are alive.", [(String::new(), health.nodes())]),
        family("planner_mode", "1 for the mode in force.", modes),
        family(
            "worker_up",
            "1 unless it is failing, restarting, stuck or missing.",
            of_workers().map(|(labels, health)| (labels, u8::from(health.state < WorkerState::Failing))),
        ),
        family(
            "worker_restarts_total",
            "Crashes since its node took it on.",
            of_workers().map(|(labels, health)| (labels, health.restarts)),
        ),
        family(
            "feed_age_seconds",
            "Since the last candle closed.",
            of_feeds().filter_map(|(labels, feed)| Some((labels, now.duration_since(feed.last_close?).as_secs()))),
        ),
        family(
            "first_order_seconds",
            "From the last traded setup's candle to its first order.",
            of_feeds().filter_map(|(labels, feed)| Some((labels, feed.first_order_ms? as f64 / 1e3))),
        ),
        family(
            "pois_total",
            "Points of interest that reached each state.",
            of_feeds().flat_map(|(labels, feed)| {
                feed.total.reached.iter().map(move |(state, count)| (format!("{labels},state=\"{state}\""), count))
            }),
        ),
        family(
            "pois_skipped_total",
            "Points of interest that ended untraded.",
            of_feeds().flat_map(|(labels, feed)| {
                feed.total.ended.iter().map(move |(reason, count)| (format!("{labels},reason=\"{reason}\""), count))
            }),
        ),
        family("model_tokens_today", "Since midnight UTC.", of_roles().map(|(labels, spend)| (labels, spend.tokens))),
        family(
            "model_cost_usd_today",
            "Since midnight UTC, for models with a price.",
            of_roles().map(|(labels, spend)| (labels, spend.cost_usd)),
        ),
        family(
            "halted",
            "1 if new entries are refused.",
            of_accounts().map(|(labels, standing)| (labels, u8::from(standing.account.halt.is_some()))),
        ),
        family(
            "equity",
            "As last read.",
            of_accounts().filter_map(|(labels, standing)| Some((labels, standing.check.as_ref()?.equity))),
        ),
        family("positions_with_stop", "Open, with a stop confirmed at the venue.", positions(true)),
        family("positions_without_stop", "Open, with no stop confirmed at the venue.", positions(false)),
        family(
            "condors",
            "Condors that are not closed.",
            of_accounts().map(|(labels, standing)| (labels, standing.condors.len())),
        ),
        family(
            "proposals_pending",
            "Waiting for an answer.",
            of_accounts().map(|(labels, standing)| (labels, standing.pending.len())),
        ),
    ]
    .concat()
}

fn family(name: &str, help: &str, samples: impl IntoIterator<Item = (String, impl Display)>) -> String {
    let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
    let lines: String =
        samples.into_iter().map(|(labels, value)| format!("lastword_{name}{{{labels}}} {value}\n")).collect();
    format!("# HELP lastword_{name} {help}\n# TYPE lastword_{name} {kind}\n{lines}")
}
