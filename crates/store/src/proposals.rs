//! Proposals, for both desks. Each leaves `pending` by one conditional write, so a race has one winner.

use jiff::Timestamp;
use lastword_gate::{
    ids::{AccountId, CandidateId, EvaluationId, OrderId, PositionId, ProposalId, StrategyId, Symbol},
    options::{OptionLeg, Terms},
    proposal::{Approver, ProposalStatus, Standing},
};
use lastword_options::{Candidate, Events, OpenedWith};
use lastword_perps::{AdviceProposal, ChangeProposal, Event, PendingProposal, PerpetualProposal, Proposed};
use serde::{Deserialize, Serialize};
use sqlx::any::AnyRow;

use crate::{
    Store, StoreError, Trailed, Tx,
    columns::{json, nullable, parsed, text, time, to_json},
};

const EXPIRED_PER_SWEEP: i64 = 500;

#[derive(Debug, Clone, PartialEq)]
pub struct Proposal {
    pub standing: Standing,
    pub account: AccountId,
    pub created_at: Timestamp,
    pub payload: Payload,
    /// Whose yes it had, or the owner if it had their no.
    pub answered_by: Option<Approver>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Payload {
    Condor(Box<CondorProposal>),
    Perpetual(Box<PerpetualProposal>),
    Advice(Box<AdviceProposal>),
    Change(Box<ChangeProposal>),
}

impl Payload {
    pub fn setup(&self) -> Option<&EvaluationId> {
        match self {
            Payload::Condor(_) => None,
            Payload::Perpetual(details) => Some(&details.order.evaluation),
            Payload::Advice(details) => Some(&details.held.evaluation),
            Payload::Change(details) => Some(&details.held.evaluation),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CondorProposal {
    pub ticker: Symbol,
    pub terms: Terms,
    /// Written by the server, for the person who approves.
    pub summary: String,
    /// `None` in a record from format 1.
    pub planned: Option<PlannedLegs>,
    /// An entry's, recomputed.
    pub candidate: Option<Candidate>,
    pub candidate_id: Option<CandidateId>,
    pub saved_strategy_id: Option<StrategyId>,
    /// That strategy, with the exit rules that an entry's position is to have.
    pub opened_with: Option<OpenedWith>,
    /// Inside the life of what an entry or a roll would leave.
    pub events: Option<Events>,
    pub position: Option<PositionId>,
    /// The proposer's own words.
    pub reason: Option<String>,
}

/// What a proposal's orders would trade, on the quotes that it was made with.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlannedLegs {
    pub legs: Vec<OptionLeg>,
    pub qty: u32,
}

impl Proposal {
    pub(crate) fn of_perpetuals(account: &AccountId, pending: &PendingProposal) -> Proposal {
        let payload = match pending.proposed.clone() {
            Proposed::Entry(entry) => Payload::Perpetual(entry),
            Proposed::Advice(advice) => Payload::Advice(advice),
            Proposed::Change(change) => Payload::Change(change),
        };
        Proposal::pending(pending.id.clone(), account.clone(), pending.created_at, pending.expires_at, payload)
    }

    /// As the core of the perpetuals desk knows it. `None` for a condor's.
    fn on_perpetuals_desk(&self) -> Option<PendingProposal> {
        let proposed = match &self.payload {
            Payload::Perpetual(entry) => Proposed::Entry(entry.clone()),
            Payload::Advice(advice) => Proposed::Advice(advice.clone()),
            Payload::Change(change) => Proposed::Change(change.clone()),
            Payload::Condor(_) => return None,
        };
        let Standing { id, expires_at, .. } = self.standing.clone();
        Some(PendingProposal { id, created_at: self.created_at, expires_at, proposed })
    }

    pub fn pending(
        id: ProposalId,
        account: AccountId,
        created_at: Timestamp,
        expires_at: Timestamp,
        payload: Payload,
    ) -> Proposal {
        Proposal {
            standing: Standing { id, status: ProposalStatus::Pending, expires_at, order: None },
            account,
            created_at,
            payload,
            answered_by: None,
        }
    }
}

impl Tx {
    pub async fn insert_proposal(&mut self, proposal: &Proposal) -> Result<(), StoreError> {
        let insert = sqlx::query(
            "INSERT INTO proposals (id, account_id, status, created_at, expires_at, payload, setup_id)
             VALUES ($1, $2, 'pending', $3, $4, $5, $6)",
        )
        .bind(proposal.standing.id.as_str())
        .bind(proposal.account.as_str())
        .bind(proposal.created_at.as_millisecond())
        .bind(proposal.standing.expires_at.as_millisecond())
        .bind(to_json(&proposal.payload)?)
        .bind(proposal.payload.setup().map(EvaluationId::as_str));
        insert.execute(&mut *self.sql).await?;
        Ok(())
    }

    /// Another account's proposal is not found.
    pub async fn proposal(&mut self, account: &AccountId, id: &ProposalId) -> Result<Option<Proposal>, StoreError> {
        let select = sqlx::query("SELECT * FROM proposals WHERE id = $1 AND account_id = $2")
            .bind(id.as_str())
            .bind(account.as_str());
        select.fetch_optional(&mut *self.sql).await?.as_ref().map(proposal).transpose()
    }

    /// False if it was no longer pending, or its time had run out.
    pub async fn confirm_proposal(
        &mut self,
        proposal: &Proposal,
        order: &OrderId,
        by: Approver,
        now: Timestamp,
    ) -> Result<bool, StoreError> {
        Ok(now < proposal.standing.expires_at && self.mark_confirmed(&proposal.standing.id, order, by).await?)
    }

    /// False if it was no longer pending.
    pub(crate) async fn mark_confirmed(
        &mut self,
        id: &ProposalId,
        order: &OrderId,
        by: Approver,
    ) -> Result<bool, StoreError> {
        let update = sqlx::query(
            "UPDATE proposals SET status = 'confirmed', order_id = $2, approver = $3 WHERE id = $1 AND status = 'pending'",
        )
        .bind(id.as_str())
        .bind(order.as_str())
        .bind(by.to_string());
        Ok(update.execute(&mut *self.sql).await?.rows_affected() == 1)
    }

    /// An account's pending proposals on the perpetuals desk, oldest first.
    pub(crate) async fn lock_pending_proposals(
        &mut self,
        account: &AccountId,
    ) -> Result<Vec<PendingProposal>, StoreError> {
        let lock = sqlx::query(
            "UPDATE proposals SET approver = approver
             WHERE status = 'pending' AND account_id = $1 AND setup_id IS NOT NULL RETURNING *",
        );
        let mut pending = Vec::new();
        for row in lock.bind(account.as_str()).fetch_all(&mut *self.sql).await? {
            pending.extend(proposal(&row)?.on_perpetuals_desk());
        }
        pending.sort_by(|one, other| (one.created_at, &one.id).cmp(&(other.created_at, &other.id)));
        Ok(pending)
    }

    /// Cancels or expires it. False if it was no longer pending.
    pub async fn end_proposal(&mut self, id: &ProposalId, status: ProposalStatus) -> Result<bool, StoreError> {
        let update = sqlx::query("UPDATE proposals SET status = $2 WHERE id = $1 AND status = 'pending'");
        Ok(update.bind(id.as_str()).bind(status.to_string()).execute(&mut *self.sql).await?.rows_affected() == 1)
    }

    /// Sets a proposal that its owner cancelled apart from one that was withdrawn or overtaken.
    pub async fn mark_rejected(&mut self, id: &ProposalId) -> Result<(), StoreError> {
        let update = sqlx::query("UPDATE proposals SET approver = $2 WHERE id = $1");
        update.bind(id.as_str()).bind(Approver::Owner.to_string()).execute(&mut *self.sql).await?;
        Ok(())
    }

    /// Records how a proposal ended, on its own desk's timeline.
    pub fn audit_proposal(
        &mut self,
        proposal: &Proposal,
        status: ProposalStatus,
        at: Timestamp,
    ) -> Result<(), StoreError> {
        let account = &proposal.account;
        let Some(pending) = proposal.on_perpetuals_desk() else {
            return self.trail(account, proposal.standing.id.as_str(), at, &Trailed::ProposalEnded { status });
        };
        let evaluation = pending.evaluation().clone();
        self.append(&[Event { evaluation, at, account: Some(account.clone()), what: pending.ending(status, None) }])
    }

    /// Cancels an account's pending proposals about one signal, because its position has closed. Lock the order first.
    pub async fn supersede_proposals(
        &mut self,
        account: &AccountId,
        setup: &EvaluationId,
        at: Timestamp,
    ) -> Result<(), StoreError> {
        let update = sqlx::query(
            "UPDATE proposals SET status = 'cancelled' WHERE status = 'pending' AND account_id = $1 AND setup_id = $2 RETURNING *",
        );
        let rows = update.bind(account.as_str()).bind(setup.as_str()).fetch_all(&mut *self.sql).await?;
        for row in &rows {
            self.audit_proposal(&proposal(row)?, ProposalStatus::Cancelled, at)?;
        }
        Ok(())
    }
}

impl Store {
    pub async fn proposal(&self, account: &AccountId, id: &ProposalId) -> Result<Option<Proposal>, StoreError> {
        self.begin().await?.proposal(account, id).await
    }

    /// Newest first.
    pub async fn proposals(
        &self,
        account: &AccountId,
        status: Option<ProposalStatus>,
        limit: u32,
    ) -> Result<Vec<Proposal>, StoreError> {
        let select = match status {
            Some(status) => sqlx::query(
                "SELECT * FROM proposals WHERE status = $1 AND account_id = $2 ORDER BY created_at DESC, id DESC LIMIT $3",
            )
            .bind(status.to_string()),
            None => {
                sqlx::query("SELECT * FROM proposals WHERE account_id = $1 ORDER BY created_at DESC, id DESC LIMIT $2")
            }
        };
        select.bind(account.as_str()).bind(i64::from(limit)).fetch_all(&self.pool).await?.iter().map(proposal).collect()
    }

    /// Whichever account's it is, so the caller has to check that.
    pub async fn any_proposal(&self, id: &ProposalId) -> Result<Option<Proposal>, StoreError> {
        let select = sqlx::query("SELECT * FROM proposals WHERE id = $1").bind(id.as_str());
        select.fetch_optional(&self.pool).await?.as_ref().map(proposal).transpose()
    }

    /// Marks every account's overdue proposals, each by its own account's clock. `now` is the real time.
    pub async fn expire_proposals(&self, now: Timestamp) -> Result<usize, StoreError> {
        let select = sqlx::query(
            "SELECT p.* FROM proposals p JOIN accounts a ON a.id = p.account_id
             WHERE p.status = 'pending' AND p.expires_at <= $1 + a.clock_offset LIMIT $2",
        );
        let mut expired = 0;
        for row in select.bind(now.as_millisecond()).bind(EXPIRED_PER_SWEEP).fetch_all(&self.pool).await? {
            let proposal = proposal(&row)?;
            let mut tx = self.begin().await?;
            if tx.end_proposal(&proposal.standing.id, ProposalStatus::Expired).await? {
                tx.audit_proposal(&proposal, ProposalStatus::Expired, proposal.standing.expires_at)?;
                tx.commit().await?;
                expired += 1;
            }
        }
        Ok(expired)
    }
}

fn proposal(row: &AnyRow) -> Result<Proposal, StoreError> {
    let standing = Standing {
        id: ProposalId::new(text(row, "id")?),
        status: parsed(row, "status")?,
        expires_at: time(row, "expires_at")?,
        order: nullable(row, "order_id", text)?.map(OrderId::new),
    };
    Ok(Proposal {
        standing,
        account: parsed(row, "account_id")?,
        created_at: time(row, "created_at")?,
        payload: json(row, "payload")?,
        answered_by: nullable(row, "approver", parsed)?,
    })
}
