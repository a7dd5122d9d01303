//! How the service and one user's accounts stand.

use lastword_engine::service::{AccountStatus, OpenResult, Status};
use schemars::JsonSchema;
use serde::Serialize;

use super::{CondorView, OrderView, text};
use crate::words::database_state;

#[derive(Serialize, JsonSchema)]
pub struct StatusView {
    /// `live`, `replayed` or `simulated`.
    pub data: String,
    pub at: String,
    /// `ok`; `degraded` while only something outside fails, such as a venue; or `down` while some work is not being done.
    pub health: String,
    /// `ok`, or why it takes no writes: `locked`, `full`, `unreachable` or `failing`.
    pub database: String,
    /// How many `serve` processes are known to be alive.
    pub nodes: usize,
    pub mode: String,
    /// The reason, if the whole service is halted.
    pub halted: Option<String>,
    pub attention: Vec<String>,
    pub why_nothing_traded: Vec<String>,
    pub workers: Vec<WorkerView>,
    pub feeds: Vec<FeedView>,
    pub accounts: Vec<StandingView>,
}

#[derive(Serialize, JsonSchema)]
pub struct WorkerView {
    pub worker: String,
    pub market: Option<String>,
    pub account: Option<String>,
    /// `ok`, `starting`, `failing`, `restarting`, `stuck` or `missing`.
    pub state: String,
    pub restarts: u32,
    pub error: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct FeedView {
    pub market: String,
    pub timeframe: String,
    /// False for Bitcoin, when it is watched only for its bias.
    pub traded: bool,
    pub last_close: Option<String>,
    pub age_seconds: Option<i64>,
    pub stale: bool,
    pub daily_bias: Option<String>,
    /// From the last traded setup's candle to its first order.
    pub first_order_ms: Option<i64>,
}

#[derive(Serialize, JsonSchema)]
pub struct StandingView {
    pub account: String,
    pub live: bool,
    pub halted: Option<String>,
    pub equity: Option<String>,
    pub realised_today: String,
    pub loss_budget_left: Option<String>,
    /// Of its perpetuals and stocks, before costs. Null if one of them has no recent price.
    pub open_pnl: Option<String>,
    /// Null until it has held something on the options desk. The figures above are the perpetuals desk's.
    pub options: Option<OptionsStandingView>,
    pub orders: Vec<OrderView>,
    pub condors: Vec<CondorView>,
    pub pending_proposals: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct OptionsStandingView {
    /// A paper account's, which has cash of its own on this desk. At a broker, one equity covers both desks. Null too
    /// if a position has no recent mark.
    pub equity: Option<String>,
    /// Null if a result of today is not known.
    pub realised_today: Option<String>,
    /// Null if a position has no recent mark.
    pub open_pnl: Option<String>,
}

impl StatusView {
    pub fn of(status: &Status) -> StatusView {
        let workers = status.health.workers.iter().map(|health| WorkerView {
            worker: health.worker.clone(),
            market: text(health.market.as_ref()),
            account: text(health.account.as_ref()),
            state: health.state.to_string(),
            restarts: health.restarts,
            error: health.error.clone(),
        });
        let feeds = status.feeds.iter().map(|feed| FeedView {
            market: feed.market.to_string(),
            timeframe: feed.timeframe.to_string(),
            traded: feed.is_traded,
            last_close: text(feed.last_close),
            age_seconds: feed.last_close.map(|last| status.now.duration_since(last).as_secs()),
            stale: feed.is_stale(status.now),
            daily_bias: text(feed.daily_bias),
            first_order_ms: feed.first_order_ms,
        });
        StatusView {
            data: status.data.to_string(),
            at: status.now.to_string(),
            health: status.health.condition().to_string(),
            database: database_state(&status.health),
            nodes: status.health.nodes(),
            mode: status.mode.mode.to_string(),
            halted: status.halt.clone(),
            attention: status.attention(),
            why_nothing_traded: status.why_nothing_traded.clone(),
            workers: workers.collect(),
            feeds: feeds.collect(),
            accounts: status.accounts.iter().map(StandingView::of).collect(),
        }
    }
}

impl StandingView {
    pub fn of(standing: &AccountStatus) -> StandingView {
        let account = &standing.account;
        StandingView {
            account: account.id.to_string(),
            live: account.settings.connection.is_live(),
            halted: account.halt.clone(),
            equity: text(standing.check.as_ref().map(|check| check.equity)),
            realised_today: standing.realised_today.to_string(),
            loss_budget_left: text(standing.loss_budget_left().map(|left| left.to_cents())),
            open_pnl: text(OpenResult::from_iter(standing.open_perpetuals()).total()),
            options: standing.options.map(|options| OptionsStandingView {
                equity: text(options.paper_equity.and_then(|equity| equity.exact())),
                realised_today: text(options.realised_today.exact()),
                open_pnl: text(OpenResult::from_iter(standing.open_options()).total()),
            }),
            orders: standing.orders.iter().map(|order| OrderView::of(&order.live, order.last_price)).collect(),
            condors: standing.condors.iter().map(|condor| CondorView::of(account, condor)).collect(),
            pending_proposals: standing.pending.iter().map(|proposal| proposal.standing.id.to_string()).collect(),
        }
    }
}
