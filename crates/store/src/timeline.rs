//! The audit timeline: what happened to each setup, appended in the transaction that made it happen.

use jiff::Timestamp;
use lastword_gate::{
    ids::{AccountId, EvaluationId, OrderId, ProposalId},
    names::Mode,
    order::{CancelReason, EntryOrder, Fill, Trade},
    plan::{Finding, Resolution},
    proposal::ProposalStatus,
    risk::Denial,
    run::EntryRun,
    units::Price,
};
use lastword_market::setup::{EndReason, FrozenContext, PoiState};
use serde::{Deserialize, Serialize};
use sqlx::{Any, AssertSqlSafe, Executor};
use uuid::Uuid;

use crate::{
    Store, StoreError, Tx,
    columns::{json, nullable, parsed, time, to_json},
};

lastword_gate::named_by_serde!(Stage);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Event {
    pub evaluation: EvaluationId,
    pub at: Timestamp,
    pub account: Option<AccountId>,
    pub what: Happened,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "event", content = "detail", rename_all = "snake_case")]
pub enum Happened {
    SetupConfirmed(Box<FrozenContext>),
    PoiEnded {
        state: PoiState,
        reason: Option<EndReason>,
    },
    EntryDecided(Box<EntryRun>),
    PlanResolved {
        mode: Mode,
        resolution: Resolution,
    },
    /// The same levels as were applied, now with what the gate made of the planner's answer.
    ShadowFinished(Resolution),
    /// The order passed the account's rules, and waits for its owner.
    Proposed {
        proposal: ProposalId,
        order: EntryOrder,
    },
    ProposalEnded {
        proposal: ProposalId,
        status: ProposalStatus,
        reason: Option<CancelReason>,
    },
    RiskApproved(EntryOrder),
    RiskDenied(Vec<Finding<Denial>>),
    OrderPlaced {
        order: OrderId,
    },
    OrderUnconfirmed {
        order: OrderId,
        reason: String,
    },
    OrderRejected {
        order: OrderId,
        reason: String,
    },
    OrderCancelled {
        order: OrderId,
        reason: CancelReason,
    },
    /// Everything filled so far.
    Filled(Fill),
    /// Read back from the venue.
    StopConfirmed {
        stop_loss: Price,
    },
    Alert {
        message: String,
    },
    Closed(Box<Trade>),
}

/// In order of meaning, whatever the order of completion.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Stage {
    Poi,
    Entry,
    Plan,
    Risk,
    Order,
    Fill,
    Manage,
    Close,
}

impl Happened {
    pub fn stage(&self) -> Stage {
        use Happened::*;
        match self {
            SetupConfirmed(_) | PoiEnded { .. } => Stage::Poi,
            EntryDecided(_) => Stage::Entry,
            PlanResolved { .. } | ShadowFinished(_) => Stage::Plan,
            Proposed { .. } | ProposalEnded { .. } | RiskApproved(_) | RiskDenied(_) => Stage::Risk,
            OrderPlaced { .. } | OrderUnconfirmed { .. } | OrderRejected { .. } | OrderCancelled { .. } => Stage::Order,
            Filled(_) => Stage::Fill,
            StopConfirmed { .. } | Alert { .. } => Stage::Manage,
            Closed(_) => Stage::Close,
        }
    }
}

impl Tx {
    pub async fn append(&mut self, events: &[Event]) -> Result<(), StoreError> {
        append(&mut *self.0, events).await
    }
}

impl Store {
    /// For an event that goes with no other change.
    pub async fn append(&self, event: &Event) -> Result<(), StoreError> {
        append(&self.pool, std::slice::from_ref(event)).await
    }

    pub async fn events(&self, evaluation: &EvaluationId) -> Result<Vec<Event>, StoreError> {
        let select = sqlx::query("SELECT at, account_id, body FROM events WHERE subject = $1 ORDER BY id");
        let rows = select.bind(evaluation.as_str()).fetch_all(&self.pool).await?;
        let event = |row| {
            let (at, account) = (time(row, "at")?, nullable(row, "account_id", parsed)?);
            Ok(Event { evaluation: evaluation.clone(), at, account, what: json(row, "body")? })
        };
        let mut events = rows.iter().map(event).collect::<Result<Vec<_>, StoreError>>()?;
        events.sort_by_key(|event| (event.what.stage(), event.account.clone()));
        Ok(events)
    }
}

async fn append<'c>(executor: impl Executor<'c, Database = Any>, events: &[Event]) -> Result<(), StoreError> {
    let rows = events
        .iter()
        .map(|event| Ok((event.evaluation.as_str(), event.at, event.account.as_ref(), to_json(&event.what)?)));
    append_rows(executor, rows.collect::<Result<_, StoreError>>()?).await
}

/// Subject, time, account and body. One statement takes them all, since a round trip costs more than a row.
pub(crate) async fn append_rows<'c>(
    executor: impl Executor<'c, Database = Any>,
    rows: Vec<(&str, Timestamp, Option<&AccountId>, String)>,
) -> Result<(), StoreError> {
    let placeholders =
        |row: usize| format!("({})", [1, 2, 3, 4, 5].map(|column| format!("${}", 5 * row + column)).join(", "));
    let values: Vec<_> = (0..rows.len()).map(placeholders).collect();
    let sql = format!("INSERT INTO events (subject, id, at, account_id, body) VALUES {}", values.join(", "));
    let mut insert = sqlx::query(AssertSqlSafe(sql));
    for (subject, at, account, body) in rows {
        // These ids sort in the order that they were made.
        let id = Uuid::now_v7().simple().to_string();
        insert =
            insert.bind(subject).bind(id).bind(at.as_millisecond()).bind(account.map(AccountId::as_str)).bind(body);
    }
    insert.execute(executor).await?;
    Ok(())
}
