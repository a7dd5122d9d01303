//! Evaluations, each with a run for every planner that was given its signal.

use jiff::Timestamp;
use lastword_gate::{
    ids::{AccountId, EvaluationId, Symbol},
    plan::Status,
    run::PlannerRun,
};
use lastword_market::setup::EndReason;
use lastword_perps::{Conclusion, Evaluation, EvaluationRow, PlannerRecord};
use sqlx::{AssertSqlSafe, any::AnyRow};

use crate::{
    Store, StoreError, Tx, Viewer,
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
    /// For the page before: those that come just ahead of this one.
    pub after: Option<EvaluationId>,
    pub since: Option<Timestamp>,
    /// Not included.
    pub until: Option<Timestamp>,
    pub only_planned: bool,
    pub viewer: Viewer,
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

/// Whose run a planner record is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RunKind {
    /// The planner in the settings. An evaluation has at most one such run, and its timeline tells of that one.
    Main,
    /// Any other planner that was given the same signal.
    Rival,
}

impl Tx {
    /// Stores a decision with its run, its targets and its audit records. False, and nothing changes, if its signal was
    /// evaluated before.
    pub async fn insert_evaluation(&mut self, evaluation: &Evaluation) -> Result<bool, StoreError> {
        let row = &evaluation.row;
        let insert = sqlx::query(
            "INSERT INTO evaluations (id, at, symbol, plan_status, outcome, summary, account_id)
             VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING",
        )
        .bind(row.id.as_str())
        .bind(row.at.as_millisecond())
        .bind(row.symbol.as_str())
        .bind(row.plan_status.to_string())
        .bind(outcome(row.skipped))
        .bind(to_json(row)?)
        .bind(row.account.as_ref().map(AccountId::as_str));
        if insert.execute(&mut *self.sql).await?.rows_affected() != 1 {
            return Ok(false);
        }
        if let Some(record) = &evaluation.planner {
            self.insert_planner_record(record, RunKind::Main).await?;
        }
        for target in &evaluation.targets {
            self.insert_target(target).await?;
        }
        self.append(&evaluation.events)?;
        Ok(true)
    }

    /// Stores how a signal ended, once every account has answered.
    pub async fn conclude_evaluation(&mut self, conclusion: &Conclusion) -> Result<(), StoreError> {
        if conclusion.skipped.is_some() {
            sqlx::query("UPDATE evaluations SET outcome = $2 WHERE id = $1")
                .bind(conclusion.event.evaluation.as_str())
                .bind(outcome(conclusion.skipped))
                .execute(&mut *self.sql)
                .await?;
        }
        self.append(std::slice::from_ref(&conclusion.event))
    }

    pub async fn insert_planner_record(&mut self, record: &PlannerRecord, kind: RunKind) -> Result<(), StoreError> {
        let key = &record.trial.key;
        sqlx::query("INSERT INTO planner_runs (evaluation_id, planner, is_main, run) VALUES ($1, $2, $3, $4)")
            .bind(key.evaluation_id.as_str())
            .bind(&key.planner)
            .bind(i64::from(kind == RunKind::Main))
            .bind(to_json(&record.run)?)
            .execute(&mut *self.sql)
            .await?;
        self.save_trial(&record.trial).await
    }
}

impl Store {
    /// An evaluation's main run.
    pub async fn planner_run(&self, evaluation: &EvaluationId) -> Result<Option<PlannerRun>, StoreError> {
        let select = sqlx::query("SELECT run FROM planner_runs WHERE evaluation_id = $1 AND is_main = 1");
        Ok(records(select.bind(evaluation.as_str()).fetch_optional(&self.pool).await?)?.pop())
    }

    /// Up to two evaluations whose id starts with `prefix`: enough to tell none, one and several apart.
    pub async fn evaluations_starting(&self, prefix: &str, viewer: &Viewer) -> Result<Vec<EvaluationRow>, StoreError> {
        let (is_visible, [user, only]) = viewer.test(2);
        let sql = format!("SELECT * FROM evaluations WHERE id >= $1 AND {is_visible} ORDER BY id LIMIT 2");
        let select = sqlx::query(AssertSqlSafe(sql)).bind(prefix).bind(user).bind(only);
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
            (
                "(at, id) > (SELECT at, id FROM evaluations WHERE id = ?)",
                filter.after.as_ref().map(EvaluationId::to_string),
            ),
            ("at >= CAST(? AS BIGINT)", filter.since.map(|time| time.as_millisecond().to_string())),
            ("at < CAST(? AS BIGINT)", filter.until.map(|time| time.as_millisecond().to_string())),
        ];
        let (is_visible, values) = filter.viewer.test(1);
        let mut sql = format!("SELECT * FROM evaluations e WHERE {is_visible}");
        let mut values = Vec::from(values);
        for (test, value) in tests {
            let Some(value) = value else { continue };
            values.push(value);
            sql += &format!(" AND {}", test.replace('?', &format!("${}", values.len())));
        }
        if filter.only_planned {
            sql += " AND EXISTS (SELECT 1 FROM planner_runs WHERE evaluation_id = e.id)";
        }
        let order = if filter.after.is_some() { "at, id" } else { "at DESC, id DESC" };
        let select = sqlx::query(AssertSqlSafe(format!("{sql} ORDER BY {order} LIMIT {limit}")));
        let select = values.into_iter().fold(select, |select, value| select.bind(value));
        let mut rows = select.fetch_all(&self.pool).await?;
        if filter.after.is_some() {
            rows.reverse();
        }
        rows.iter().map(evaluation_row).collect()
    }
}

fn outcome(skipped: Option<EndReason>) -> String {
    skipped.map_or_else(|| EXECUTED.into(), |reason| reason.to_string())
}

pub(crate) fn evaluation_row(row: &AnyRow) -> Result<EvaluationRow, StoreError> {
    Ok(EvaluationRow { skipped: text(row, "outcome")?.parse().ok(), ..json(row, "summary")? })
}
