//! Management targets. Each step of a target's life is one conditional write, so it fires once.

use lastword_gate::{
    ids::{EvaluationId, MarketId, NodeId, TargetId},
    manage::TargetStatus,
};
use lastword_perps::{EvaluationRow, Target, Watched};
use sqlx::any::AnyRow;

use crate::{
    Store, StoreError, Tx,
    columns::{flag, json, nullable, parsed, text, time, to_json},
};

impl Tx {
    /// Stores a target that has not fired. False if it exists already.
    pub async fn insert_target(&mut self, target: &Target) -> Result<bool, StoreError> {
        self.has_changed_trials = true;
        let insert = sqlx::query(
            "INSERT INTO targets (id, evaluation_id, market, status, landmark, created_at)
             VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING",
        )
        .bind(target.id.as_str())
        .bind(target.evaluation_id.as_str())
        .bind(target.market.to_string())
        .bind(target.status.to_string())
        .bind(to_json(&target.landmark)?)
        .bind(target.created_at.as_millisecond());
        Ok(insert.execute(&mut *self.sql).await?.rows_affected() == 1)
    }

    /// Stores the next step of its life. False, and nothing changes, unless its stored status is still `from`.
    pub async fn update_target(&mut self, target: &Target, from: TargetStatus) -> Result<bool, StoreError> {
        self.has_changed_trials = true;
        let update = sqlx::query(
            "UPDATE targets SET status = $3, claimed_by = $4, claimed_at = $5, fired_price = $6, finished_at = $7,
                 result = COALESCE($8, result), error = $9
             WHERE id = $1 AND status = $2",
        )
        .bind(target.id.as_str())
        .bind(from.to_string())
        .bind(target.status.to_string())
        .bind(target.claimed_by.as_ref().map(NodeId::as_str))
        .bind(target.fired_at.map(|at| at.as_millisecond()))
        .bind(target.fired_price.map(|price| price.to_string()))
        .bind(target.finished_at.map(|at| at.as_millisecond()))
        .bind(target.result.as_ref().map(to_json).transpose()?)
        // PostgreSQL's text cannot hold a NUL.
        .bind(target.error.as_ref().map(|error| error.replace('\0', "")));
        Ok(update.execute(&mut *self.sql).await?.rows_affected() == 1)
    }
}

impl Store {
    /// Oldest first.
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

    /// Those that a poller has claimed, and not finished.
    pub async fn targets_in_process(&self) -> Result<Vec<Target>, StoreError> {
        let select = sqlx::query("SELECT * FROM targets WHERE status = 'processing'");
        select.fetch_all(&self.pool).await?.iter().map(target).collect()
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
        market: text(row, "market")?.try_into().map_err(StoreError::Corrupt)?,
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
