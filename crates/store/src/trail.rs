//! The options desk's audit trail: a tree of links, each with its events.

use jiff::Timestamp;
use lastword_gate::{
    ids::{AccountId, Symbol},
    options::{Execution, NetCredit, SpreadStatus, Usd},
    proposal::{Approver, ProposalStatus},
};
use lastword_options::{ClosedBy, PositionStatus};
use serde::{Deserialize, Serialize};

use crate::{
    Store, StoreError, Tx,
    audit::CONDOR,
    columns::{json, nullable, parsed, text, time},
};

lastword_gate::named_by_serde!(LinkKind);

/// What a link of the trail stands for. Each link names the one that led to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LinkKind {
    Run,
    Strategy,
    Scan,
    Proposal,
    Order,
    Position,
}

/// What happened to a link.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Trailed {
    OptimizerRun {
        ticker: Symbol,
        strategies: usize,
    },
    StrategySaved {
        name: String,
        /// In the run that it came from, if it came from one.
        rank: Option<usize>,
    },
    StrategyChanged {
        name: String,
    },
    StrategyDeleted,
    Scan {
        ticker: Symbol,
        candidates: usize,
    },
    RollScan {
        candidates: usize,
    },
    Proposed {
        summary: String,
        reason: Option<String>,
    },
    Confirmed {
        approver: Approver,
    },
    ProposalEnded {
        status: ProposalStatus,
    },
    OrderStored {
        qty: u32,
        limit: NetCredit,
    },
    OrderEnded {
        status: SpreadStatus,
        fills: Vec<Execution>,
        note: Option<String>,
        /// An exit that is still wanted. Its failure is alerted once, and not with each order.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        will_retry: bool,
    },
    OrderWithdrawn {
        by: Approver,
    },
    ExitWithdrawn {
        by: Approver,
    },
    PositionOpened {
        condor: String,
        qty: u32,
        credit: NetCredit,
    },
    /// Legs that were opened elsewhere have become a position of ours.
    PositionAdopted {
        condor: String,
        qty: u32,
        credit: NetCredit,
    },
    /// What an exit of some contracts or of one side has left.
    Reduced {
        condor: String,
        qty: u32,
        cumulative_credit: NetCredit,
    },
    /// The first half of a full roll has filled.
    RollHalfDone,
    Rolled {
        condor: String,
        cumulative_credit: NetCredit,
    },
    Alerted {
        message: String,
    },
    /// The broker's holdings differed from ours, or one side expired.
    Reconciled {
        status: PositionStatus,
        note: Option<String>,
    },
    PositionClosed {
        pnl: Option<Usd>,
        note: Option<String>,
        closed_by: Option<ClosedBy>,
    },
}

/// An event, with its link.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct TrailEntry {
    pub at: Timestamp,
    pub kind: LinkKind,
    pub id: String,
    pub parent_id: Option<String>,
    #[serde(flatten)]
    pub what: Trailed,
}

impl Tx {
    /// Adds a link, under the one that led to it.
    pub async fn link(
        &mut self,
        account: &AccountId,
        kind: LinkKind,
        id: &str,
        parent: Option<&str>,
    ) -> Result<(), StoreError> {
        let insert = sqlx::query("INSERT INTO links (id, parent_id, account_id, kind) VALUES ($1, $2, $3, $4)");
        insert.bind(id).bind(parent).bind(account.as_str()).bind(kind.to_string()).execute(&mut *self.sql).await?;
        Ok(())
    }

    /// Logs what happened to a link.
    pub fn trail(&mut self, account: &AccountId, link: &str, at: Timestamp, what: &Trailed) -> Result<(), StoreError> {
        self.log((CONDOR, link), at, Some(account), what)
    }
}

impl Store {
    pub async fn account_of_link(&self, id: &str) -> Result<Option<AccountId>, StoreError> {
        let select = sqlx::query("SELECT account_id FROM links WHERE id = $1").bind(id);
        let row = select.fetch_optional(&self.pool).await?;
        row.map(|row| parsed(&row, "account_id")).transpose()
    }

    /// The latest `limit` events of what led to `id`, what came of it, and the rest of the story of any position on the
    /// way. The oldest comes first.
    pub async fn trail(&self, account: &AccountId, id: &str, limit: u32) -> Result<Vec<TrailEntry>, StoreError> {
        let select = sqlx::query(
            "WITH RECURSIVE
               above (id, parent_id, kind) AS (
                 SELECT id, parent_id, kind FROM links WHERE id = $1 AND account_id = $2
                 UNION SELECT l.id, l.parent_id, l.kind FROM links l JOIN above a ON l.id = a.parent_id),
               below (id) AS (
                 SELECT id FROM above WHERE id = $1 OR kind = 'position'
                 UNION SELECT l.id FROM links l JOIN below b ON l.parent_id = b.id)
             SELECT l.id, l.parent_id, l.kind, e.at, e.body FROM links l JOIN events e ON e.subject = l.id
             WHERE l.id IN (SELECT id FROM above UNION SELECT id FROM below) ORDER BY e.at DESC, e.seq DESC LIMIT $3",
        );
        let rows = select.bind(id).bind(account.as_str()).bind(i64::from(limit)).fetch_all(&self.pool).await?;
        let entry = |row| {
            Ok(TrailEntry {
                at: time(row, "at")?,
                kind: parsed(row, "kind")?,
                id: text(row, "id")?,
                parent_id: nullable(row, "parent_id", text)?,
                what: json(row, "body")?,
            })
        };
        rows.iter().rev().map(entry).collect()
    }
}
