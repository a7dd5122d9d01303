//! Evaluations, each with at most one planner run and that run's management targets.

use jiff::Timestamp;
use lastword_gate::{
    ids::{EvaluationId, PlannerRunId, Symbol},
    names::Side,
    plan::{Status, Trigger},
    run::{EntryDecision, PlannerRun},
};
use serde::Serialize;
use sqlx::any::AnyRow;

use crate::{
    Store, StoreError, Tx,
    columns::{json, parsed, text, time, to_json},
};

/// What a list of setups shows. The rest is in the timeline.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct EvaluationRow {
    pub id: EvaluationId,
    pub at: Timestamp,
    pub symbol: Symbol,
    pub side: Side,
    pub entry_decision: EntryDecision,
    pub plan_status: Status,
}

impl Tx {
    /// False if this setup was already evaluated.
    pub async fn insert_evaluation(&mut self, row: &EvaluationRow) -> Result<bool, StoreError> {
        let insert = sqlx::query(
            "INSERT INTO evaluations (id, at, symbol, side, entry_decision, plan_status)
             VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING",
        )
        .bind(row.id.as_str())
        .bind(row.at.as_millisecond())
        .bind(row.symbol.as_str())
        .bind(row.side.to_string())
        .bind(row.entry_decision.to_string())
        .bind(row.plan_status.to_string());
        Ok(insert.execute(&mut *self.0).await?.rows_affected() == 1)
    }

    pub async fn insert_planner_run(
        &mut self,
        evaluation: &EvaluationId,
        run: &PlannerRun,
        targets: &[Trigger],
    ) -> Result<(), StoreError> {
        let id = PlannerRunId::of(evaluation);
        let insert = sqlx::query("INSERT INTO planner_runs (id, evaluation_id, run) VALUES ($1, $2, $3)");
        insert.bind(id.as_str()).bind(evaluation.as_str()).bind(to_json(run)?).execute(&mut *self.0).await?;
        for (number, target) in (1_i64..).zip(targets) {
            let insert = sqlx::query(
                "INSERT INTO targets (planner_run_id, number, status, planned) VALUES ($1, $2, 'inactive', $3)",
            );
            insert.bind(id.as_str()).bind(number).bind(to_json(target)?).execute(&mut *self.0).await?;
        }
        Ok(())
    }
}

impl Store {
    /// Points an evaluation's orders at its run. This is a write of its own, so that it can never undo an order.
    pub async fn link_orders_to_run(&self, evaluation: &EvaluationId) -> Result<(), StoreError> {
        let update = sqlx::query(
            "UPDATE orders SET planner_run_id = (SELECT id FROM planner_runs WHERE evaluation_id = $1) WHERE evaluation_id = $1",
        );
        update.bind(evaluation.as_str()).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn planner_run(&self, evaluation: &EvaluationId) -> Result<Option<PlannerRun>, StoreError> {
        let select = sqlx::query("SELECT run FROM planner_runs WHERE evaluation_id = $1").bind(evaluation.as_str());
        select.fetch_optional(&self.pool).await?.map(|row| json(&row, "run")).transpose()
    }

    /// Up to two evaluations whose id starts with `prefix`: enough to tell none, one and several apart.
    pub async fn evaluations_starting(&self, prefix: &str) -> Result<Vec<EvaluationRow>, StoreError> {
        let select = sqlx::query("SELECT * FROM evaluations WHERE id >= $1 ORDER BY id LIMIT 2").bind(prefix);
        let mut rows = select.fetch_all(&self.pool).await?.iter().map(evaluation_row).collect::<Result<Vec<_>, _>>()?;
        rows.retain(|row| row.id.as_str().starts_with(prefix));
        Ok(rows)
    }

    /// Newest first.
    pub async fn latest_evaluations(&self, limit: u32) -> Result<Vec<EvaluationRow>, StoreError> {
        let select = sqlx::query("SELECT * FROM evaluations ORDER BY at DESC, id LIMIT $1").bind(i64::from(limit));
        select.fetch_all(&self.pool).await?.iter().map(evaluation_row).collect()
    }
}

fn evaluation_row(row: &AnyRow) -> Result<EvaluationRow, StoreError> {
    Ok(EvaluationRow {
        id: EvaluationId::new(text(row, "id")?),
        at: time(row, "at")?,
        symbol: parsed(row, "symbol")?,
        side: parsed(row, "side")?,
        entry_decision: parsed(row, "entry_decision")?,
        plan_status: parsed(row, "plan_status")?,
    })
}
