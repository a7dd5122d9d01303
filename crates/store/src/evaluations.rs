//! Evaluations, each with at most one planner run.

use lastword_gate::{
    ids::{EvaluationId, PlannerRunId, Symbol},
    plan::Status,
    run::PlannerRun,
};
use lastword_market::setup::EndReason;
use lastword_perps::EvaluationRow;
use sqlx::{AssertSqlSafe, any::AnyRow};

use crate::{
    Store, StoreError, Tx,
    columns::{json, records, text, to_json},
};

const EXECUTED: &str = "executed";

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct EvaluationFilter {
    pub symbol: Option<Symbol>,
    pub plan_status: Option<Status>,
    /// `Some(None)` is those that were traded.
    pub skipped: Option<Option<EndReason>>,
    /// For the next page: those that come after this one, going back in time.
    pub before: Option<EvaluationId>,
    pub only_planned: bool,
}

impl EvaluationFilter {
    /// Reads `executed`, or a reason for skipping.
    pub fn outcome(text: &str) -> Result<Option<EndReason>, String> {
        if text == EXECUTED {
            Ok(None)
        } else {
            text.parse().map(Some).map_err(|error| format!("outcome: {error}, or `{EXECUTED}`"))
        }
    }
}

impl Tx {
    /// False if this setup was already evaluated.
    pub async fn insert_evaluation(&mut self, row: &EvaluationRow) -> Result<bool, StoreError> {
        let insert = sqlx::query(
            "INSERT INTO evaluations (id, at, symbol, plan_status, outcome, summary)
             VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING",
        )
        .bind(row.id.as_str())
        .bind(row.at.as_millisecond())
        .bind(row.symbol.as_str())
        .bind(row.plan_status.to_string())
        .bind(outcome(row.skipped))
        .bind(to_json(row)?);
        Ok(insert.execute(&mut *self.sql).await?.rows_affected() == 1)
    }

    pub async fn skip_evaluation(&mut self, id: &EvaluationId, reason: EndReason) -> Result<(), StoreError> {
        let update = sqlx::query("UPDATE evaluations SET outcome = $2 WHERE id = $1").bind(id.as_str());
        Ok(update.bind(reason.to_string()).execute(&mut *self.sql).await.map(drop)?)
    }

    pub async fn insert_planner_run(&mut self, evaluation: &EvaluationId, run: &PlannerRun) -> Result<(), StoreError> {
        let insert = sqlx::query("INSERT INTO planner_runs (id, evaluation_id, run) VALUES ($1, $2, $3)");
        let insert =
            insert.bind(PlannerRunId::of(evaluation).to_string()).bind(evaluation.as_str()).bind(to_json(run)?);
        Ok(insert.execute(&mut *self.sql).await.map(drop)?)
    }
}

impl Store {
    /// Points an evaluation's orders at its run. This is a write of its own, so that it can never undo an order.
    pub async fn link_orders_to_run(&self, evaluation: &EvaluationId) -> Result<(), StoreError> {
        let update = sqlx::query(
            "UPDATE orders SET planner_run_id = (SELECT id FROM planner_runs WHERE evaluation_id = $1) WHERE evaluation_id = $1",
        );
        Ok(update.bind(evaluation.as_str()).execute(&self.pool).await.map(drop)?)
    }

    pub async fn planner_run(&self, evaluation: &EvaluationId) -> Result<Option<PlannerRun>, StoreError> {
        let select = sqlx::query("SELECT run FROM planner_runs WHERE evaluation_id = $1").bind(evaluation.as_str());
        Ok(records(select.fetch_optional(&self.pool).await?)?.pop())
    }

    /// Up to two evaluations whose id starts with `prefix`: enough to tell none, one and several apart.
    pub async fn evaluations_starting(&self, prefix: &str) -> Result<Vec<EvaluationRow>, StoreError> {
        let select = sqlx::query("SELECT * FROM evaluations WHERE id >= $1 ORDER BY id LIMIT 2").bind(prefix);
        let mut rows = select.fetch_all(&self.pool).await?.iter().map(evaluation_row).collect::<Result<Vec<_>, _>>()?;
        rows.retain(|row| row.id.as_str().starts_with(prefix));
        Ok(rows)
    }

    /// Newest first. Only the filters in use are in the statement, so that it can walk an index.
    pub async fn evaluations(&self, filter: &EvaluationFilter, limit: u32) -> Result<Vec<EvaluationRow>, StoreError> {
        let tests = [
            ("symbol = ?", filter.symbol.as_ref().map(Symbol::to_string)),
            ("plan_status = ?", filter.plan_status.map(|status| status.to_string())),
            ("outcome = ?", filter.skipped.map(outcome)),
            (
                "(at, id) < (SELECT at, id FROM evaluations WHERE id = ?)",
                filter.before.as_ref().map(EvaluationId::to_string),
            ),
        ];
        let (mut sql, mut values) = ("SELECT * FROM evaluations e WHERE 1 = 1".to_owned(), Vec::new());
        for (test, value) in tests.into_iter().filter_map(|(test, value)| Some((test, value?))) {
            values.push(value);
            sql += &format!(" AND {}", test.replace('?', &format!("${}", values.len())));
        }
        if filter.only_planned {
            sql += " AND EXISTS (SELECT 1 FROM planner_runs WHERE evaluation_id = e.id)";
        }
        let select = sqlx::query(AssertSqlSafe(format!("{sql} ORDER BY at DESC, id DESC LIMIT {limit}")));
        let select = values.into_iter().fold(select, |select, value| select.bind(value));
        select.fetch_all(&self.pool).await?.iter().map(evaluation_row).collect()
    }
}

fn outcome(skipped: Option<EndReason>) -> String {
    skipped.map_or_else(|| EXECUTED.into(), |reason| reason.to_string())
}

pub(crate) fn evaluation_row(row: &AnyRow) -> Result<EvaluationRow, StoreError> {
    Ok(EvaluationRow { skipped: text(row, "outcome")?.parse().ok(), ..json(row, "summary")? })
}
