//! The runs that a league has paid for, so that it never pays for one again.

use lastword_gate::{ids::EvaluationId, run::PlannerRun};

use crate::{
    Store, StoreError,
    columns::{records, to_json},
};

impl Store {
    /// It waits for the disk, as nothing else in a replay's database does: this cannot be made again for free.
    pub async fn add_league_run(
        &self,
        fingerprint: &str,
        setup: &EvaluationId,
        run: &PlannerRun,
    ) -> Result<(), StoreError> {
        let begin = if self.is_postgres() { "BEGIN" } else { "PRAGMA synchronous = FULL; BEGIN" };
        let mut sql = self.pool.begin_with(begin).await?;
        sqlx::query("INSERT INTO league_runs (fingerprint, planner, evaluation_id, run) VALUES ($1, $2, $3, $4)")
            .bind(fingerprint)
            .bind(run.trace.agent_id().to_string())
            .bind(setup.as_str())
            .bind(to_json(run)?)
            .execute(&mut *sql)
            .await?;
        Ok(sql.commit().await?)
    }

    pub async fn has_league_runs(&self) -> Result<bool, StoreError> {
        Ok(sqlx::query("SELECT 1 FROM league_runs LIMIT 1").fetch_optional(&self.pool).await?.is_some())
    }

    pub async fn league_runs(&self, fingerprint: &str) -> Result<Vec<PlannerRun>, StoreError> {
        let select = sqlx::query("SELECT run FROM league_runs WHERE fingerprint = $1").bind(fingerprint);
        records(select.fetch_all(&self.pool).await?)
    }
}
