//! Management targets. Each step of a target's life is one conditional write, so it fires once.

use jiff::Timestamp;
use lastword_gate::{
    ids::{EvaluationId, MarketId, NodeId, TargetId},
    manage::{Advice, Landmark, TargetStatus},
    units::Price,
};
use lastword_perps::{EvaluationRow, Target, Watched};
use sqlx::any::AnyRow;

use crate::{
    Store, StoreError, Tx,
    columns::{flag, json, nullable, parsed, text, time, to_json},
};

impl Tx {
    /// False if it exists already.
    pub async fn add_target(
        &mut self,
        (id, evaluation, market): (&TargetId, &EvaluationId, &MarketId),
        status: TargetStatus,
        landmark: &Landmark,
        now: Timestamp,
    ) -> Result<bool, StoreError> {
        let insert = sqlx::query(
            "INSERT INTO targets (id, evaluation_id, market, status, landmark, created_at) VALUES ($1, $2, $3, $4, $5, $6)
             ON CONFLICT DO NOTHING",
        );
        let insert =
            insert.bind(id.as_str()).bind(evaluation.as_str()).bind(market.to_string()).bind(status.to_string());
        Ok(insert.bind(to_json(landmark)?).bind(now.as_millisecond()).execute(&mut *self.sql).await?.rows_affected()
            == 1)
    }

    /// False if another poller was first.
    pub async fn claim_target(
        &mut self,
        id: &TargetId,
        by: Option<&NodeId>,
        price: Price,
        now: Timestamp,
    ) -> Result<bool, StoreError> {
        let update = sqlx::query(
            "UPDATE targets SET status = 'processing', claimed_by = $2, fired_price = $3, claimed_at = $4
             WHERE id = $1 AND status = 'active'",
        );
        let update =
            update.bind(id.as_str()).bind(by.map(NodeId::as_str)).bind(price.to_string()).bind(now.as_millisecond());
        Ok(update.execute(&mut *self.sql).await?.rows_affected() == 1)
    }

    /// False if it is no longer being processed.
    pub async fn set_target_result(&mut self, id: &TargetId, result: Advice) -> Result<bool, StoreError> {
        let update = sqlx::query("UPDATE targets SET result = $2 WHERE id = $1 AND status = 'processing'");
        Ok(update.bind(id.as_str()).bind(to_json(&result)?).execute(&mut *self.sql).await?.rows_affected() == 1)
    }

    /// Only an active target can be cancelled, and only a claimed one can end otherwise. False if it was neither.
    pub async fn end_target(
        &mut self,
        id: &TargetId,
        status: TargetStatus,
        error: Option<&str>,
        now: Timestamp,
    ) -> Result<bool, StoreError> {
        let from = if status == TargetStatus::Cancelled { TargetStatus::Active } else { TargetStatus::Processing };
        let update =
            sqlx::query("UPDATE targets SET status = $3, error = $4, finished_at = $5 WHERE id = $1 AND status = $2");
        let update = update.bind(id.as_str()).bind(from.to_string()).bind(status.to_string());
        let update = update.bind(error.map(|error| error.replace('\0', ""))).bind(now.as_millisecond());
        Ok(update.execute(&mut *self.sql).await?.rows_affected() == 1)
    }
}

impl Store {
    pub async fn active_targets(&self, market: &MarketId) -> Result<Vec<Watched>, StoreError> {
        let select = sqlx::query(
            "SELECT t.*, e.summary,
                 (SELECT MIN(opened_at) FROM orders WHERE evaluation_id = e.id AND closed_at IS NULL) AS open_since,
                 (SELECT COALESCE(MAX(is_live), 0) FROM orders WHERE evaluation_id = e.id)
                     + (SELECT COUNT(*) FROM proposals WHERE status = 'pending' AND setup_id = e.id) AS in_play
             FROM targets t JOIN evaluations e ON e.id = t.evaluation_id
             WHERE t.status = 'active' AND t.market = $1 ORDER BY t.created_at, t.id",
        );
        let watched = |row| {
            Ok(Watched {
                target: target(row)?,
                side: json::<EvaluationRow>(row, "summary")?.side,
                open_since: nullable(row, "open_since", time)?,
                is_in_play: flag(row, "in_play")?,
            })
        };
        select.bind(market.to_string()).fetch_all(&self.pool).await?.iter().map(watched).collect()
    }

    pub async fn targets_in_process(&self) -> Result<Vec<Target>, StoreError> {
        sqlx::query("SELECT * FROM targets WHERE status = 'processing'")
            .fetch_all(&self.pool)
            .await?
            .iter()
            .map(target)
            .collect()
    }

    pub async fn targets(&self, evaluation: &EvaluationId) -> Result<Vec<Target>, StoreError> {
        let select = sqlx::query("SELECT * FROM targets WHERE evaluation_id = $1 ORDER BY created_at, id");
        select.bind(evaluation.as_str()).fetch_all(&self.pool).await?.iter().map(target).collect()
    }
}

pub(crate) fn target(row: &AnyRow) -> Result<Target, StoreError> {
    Ok(Target {
        id: TargetId::new(text(row, "id")?),
        evaluation_id: EvaluationId::new(text(row, "evaluation_id")?),
        status: parsed(row, "status")?,
        landmark: json(row, "landmark")?,
        created_at: time(row, "created_at")?,
        claimed_by: nullable(row, "claimed_by", text)?.map(NodeId::new),
        fired_at: nullable(row, "claimed_at", time)?,
        fired_price: nullable(row, "fired_price", parsed)?,
        finished_at: nullable(row, "finished_at", time)?,
        result: nullable(row, "result", json)?,
        error: nullable(row, "error", text)?,
    })
}
