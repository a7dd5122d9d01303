//! Prometheus metrics. They show what `status` would show the same caller, so no account but theirs.

use std::fmt::Display;

use axum::{Extension, extract::State, http::header, response::IntoResponse};
use lastword_engine::{
    health::Condition,
    readings::{WorkerHealth, WorkerState},
    service::{AccountStatus, Status},
    users::Caller,
};
use lastword_gate::names::Mode;

use crate::{App, Problem};

pub(crate) async fn metrics(
    State(App { service, .. }): State<App>,
    Extension(caller): Extension<Caller>,
) -> Result<impl IntoResponse, Problem> {
    let status = service.status(service.accounts_reached_by(&caller).await?).await?;
    let mut page = Exposition::default();
    of_service(&mut page, &status);
    of_workers(&mut page, &status);
    of_feeds(&mut page, &status);
    of_models(&mut page, &status);
    of_accounts(&mut page, &status.accounts);
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], page.text))
}

/// Prometheus's text format, as it is being written.
#[derive(Default)]
struct Exposition {
    text: String,
    family: &'static str,
}

impl Exposition {
    /// Starts the family to which the next samples belong.
    fn family(&mut self, name: &'static str, help: &str) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        self.family = name;
        self.text += &format!("# HELP lastword_{name} {help}\n# TYPE lastword_{name} {kind}\n");
    }

    /// Adds a sample. Every label is a name whose characters were checked when it was made, so none needs escaping.
    fn sample(&mut self, labels: &[(&str, &dyn Display)], value: impl Display) {
        let labels: Vec<_> = labels.iter().map(|(name, value)| format!("{name}=\"{value}\"")).collect();
        self.text += &format!("lastword_{}{{{}}} {value}\n", self.family, labels.join(","));
    }
}

fn of_service(page: &mut Exposition, Status { health, mode: current, .. }: &Status) {
    page.family("health", "1 for the state that the service is in.");
    for condition in [Condition::Ok, Condition::Degraded, Condition::Down] {
        page.sample(&[("state", &condition)], u8::from(condition == health.condition()));
    }
    page.family("database_up", "1 if it takes writes.");
    page.sample(&[], u8::from(health.database.is_none()));
    page.family("nodes", "Service processes that are alive.");
    page.sample(&[], health.nodes());
    page.family("planner_mode", "1 for the mode in force.");
    for mode in [Mode::Deterministic, Mode::Shadow, Mode::Active] {
        page.sample(&[("mode", &mode)], u8::from(mode == current.mode));
    }
}

fn of_workers(page: &mut Exposition, status: &Status) {
    let mut family = |name, help, value: fn(&WorkerHealth) -> u32| {
        page.family(name, help);
        for health in &status.health.workers {
            let subject = health.subject().unwrap_or_default();
            page.sample(&[("worker", &health.worker), ("subject", &subject)], value(health));
        }
    };
    family("worker_up", "1 unless it is failing, restarting, stuck or missing.", |health| {
        u32::from(health.state < WorkerState::Failing)
    });
    family("worker_restarts_total", "Crashes since its node took it on.", |health| health.restarts);
}

fn of_feeds(page: &mut Exposition, Status { feeds, now, .. }: &Status) {
    page.family("feed_age_seconds", "Since the last candle closed.");
    for feed in feeds {
        if let Some(last_close) = feed.last_close {
            page.sample(&[("market", &feed.market)], now.duration_since(last_close).as_secs());
        }
    }
    page.family("first_order_seconds", "From the last traded setup's candle to its first order.");
    for feed in feeds {
        if let Some(milliseconds) = feed.first_order_ms {
            page.sample(&[("market", &feed.market)], milliseconds as f64 / 1e3);
        }
    }
    page.family("pois_total", "Points of interest that reached each state.");
    for feed in feeds {
        for (state, count) in &feed.total.reached {
            page.sample(&[("market", &feed.market), ("state", state)], count);
        }
    }
    page.family("pois_skipped_total", "Points of interest that ended untraded.");
    for feed in feeds {
        for (reason, count) in &feed.total.ended {
            page.sample(&[("market", &feed.market), ("reason", reason)], count);
        }
    }
}

fn of_models(page: &mut Exposition, status: &Status) {
    page.family("model_tokens_today", "Since midnight UTC.");
    for (role, spend) in &status.spend_today {
        page.sample(&[("role", role)], spend.tokens);
    }
    page.family("model_cost_usd_today", "Since midnight UTC, for models with a price.");
    for (role, spend) in &status.spend_today {
        page.sample(&[("role", role)], spend.cost_usd);
    }
}

fn of_accounts(page: &mut Exposition, accounts: &[AccountStatus]) {
    page.family("equity", "As last read.");
    for standing in accounts {
        if let Some(check) = &standing.check {
            page.sample(&[("account", &standing.account.id)], check.equity);
        }
    }
    let mut family = |name, help, count: fn(&AccountStatus) -> usize| {
        page.family(name, help);
        for standing in accounts {
            page.sample(&[("account", &standing.account.id)], count(standing));
        }
    };
    family("halted", "1 if new entries are refused.", |standing| standing.account.halt.is_some().into());
    family("positions_with_stop", "Open, with a stop confirmed at the venue.", |standing| {
        standing.orders.iter().filter(|order| order.has_confirmed_stop()).count()
    });
    family("positions_without_stop", "Open, with no stop confirmed at the venue.", |standing| {
        standing.orders.iter().filter(|order| order.lacks_confirmed_stop()).count()
    });
    family("condors", "Condors that are not closed.", |standing| standing.condors.len());
    family("proposals_pending", "Waiting for an answer.", |standing| standing.pending.len());
}
