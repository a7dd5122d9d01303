//! What the models have cost, by run and by UTC day.

use jiff::Timestamp;
use lastword_gate::{
    ids::{EvaluationId, PlannerName},
    run::{Role, Usage},
    units::Money,
};
use rust_decimal::{Decimal, prelude::ToPrimitive};
use serde::{Deserialize, Serialize};
use sqlx::Row;

use crate::{
    Store, StoreError,
    columns::{day, records, to_json},
};

/// Sets the name of one of the `[[planners]]` apart from a role's.
const RIVAL: &str = "rival:";
const COST_PLACES: u32 = 8;
/// A provider reports its own usage, and no claim of its may overflow a day's sum.
const MOST_FOR_ONE_RUN: i64 = 1 << 40;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelRun {
    pub evaluation_id: EvaluationId,
    pub role: Role,
    /// Set for one of the `[[planners]]`, which has a budget of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rival: Option<PlannerName>,
    pub agent: String,
    pub at: Timestamp,
    pub latency_ms: u64,
    pub usage: Usage,
    pub cost_usd: Option<Money>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Spend {
    pub runs: u64,
    /// Runs of a model with no price set, which `cost_usd` leaves out.
    pub unpriced: u64,
    pub tokens: u64,
    pub cost_usd: Money,
}

impl ModelRun {
    /// Whose budget it counts against.
    pub fn budget(&self) -> String {
        self.rival.as_ref().map_or_else(|| self.role.to_string(), budget_of_rival)
    }

    /// What it counts for against a budget.
    fn tokens(&self) -> i64 {
        bounded(self.usage.input_tokens.saturating_add(self.usage.output_tokens).to_i64())
    }

    /// In units of the last of [`COST_PLACES`].
    fn cost(&self) -> i64 {
        let units_per_dollar = Decimal::from(10_i64.pow(COST_PLACES));
        bounded(self.cost_usd.unwrap_or_default().times(units_per_dollar).get().to_i64())
    }
}

impl Spend {
    /// Adds a run, as storing it does.
    pub fn add(&mut self, run: &ModelRun) {
        self.runs += 1;
        self.unpriced += u64::from(run.cost_usd.is_none());
        self.tokens = self.tokens.saturating_add(run.tokens().unsigned_abs());
        self.cost_usd += dollars(run.cost());
    }
}

impl Store {
    pub async fn add_model_run(&self, run: &ModelRun) -> Result<(), StoreError> {
        let mut tx = self.begin().await?;
        sqlx::query("INSERT INTO model_runs (at, record) VALUES ($1, $2)")
            .bind(run.at.as_millisecond())
            .bind(to_json(run)?)
            .execute(&mut *tx.sql)
            .await?;
        sqlx::query(
            "INSERT INTO model_spend (day, role, runs, unpriced, tokens, cost) VALUES ($1, $2, 1, $3, $4, $5)
             ON CONFLICT (day, role) DO UPDATE SET runs = model_spend.runs + 1, unpriced = model_spend.unpriced + $3,
                 tokens = model_spend.tokens + $4, cost = model_spend.cost + $5",
        )
        .bind(day(run.at))
        .bind(run.budget())
        .bind(i64::from(run.cost_usd.is_none()))
        .bind(run.tokens())
        .bind(run.cost())
        .execute(&mut *tx.sql)
        .await?;
        tx.commit().await
    }

    /// From the start of the day that holds `since`.
    pub async fn spend(&self, role: Role, since: Timestamp) -> Result<Spend, StoreError> {
        self.spend_against(role.to_string(), since).await
    }

    /// The same for one of the `[[planners]]`.
    pub async fn rival_spend(&self, name: &PlannerName, since: Timestamp) -> Result<Spend, StoreError> {
        self.spend_against(budget_of_rival(name), since).await
    }

    /// Those of the `[[planners]]` that have run since that day, whether or not the settings still name them.
    pub async fn rivals_that_spent(&self, since: Timestamp) -> Result<Vec<PlannerName>, StoreError> {
        let select = sqlx::query("SELECT DISTINCT role FROM model_spend WHERE day >= $1 ORDER BY role");
        let mut names = Vec::new();
        for row in select.bind(day(since)).fetch_all(&self.pool).await? {
            let budget: String = row.try_get("role")?;
            names.extend(budget.strip_prefix(RIVAL).and_then(|name| name.parse().ok()));
        }
        Ok(names)
    }

    async fn spend_against(&self, budget: String, since: Timestamp) -> Result<Spend, StoreError> {
        let select = sqlx::query(
            "SELECT CAST(COALESCE(SUM(runs), 0) AS BIGINT), CAST(COALESCE(SUM(unpriced), 0) AS BIGINT),
                 CAST(COALESCE(SUM(tokens), 0) AS BIGINT), CAST(COALESCE(SUM(cost), 0) AS BIGINT)
             FROM model_spend WHERE day >= $1 AND role = $2",
        );
        let row = select.bind(day(since)).bind(budget).fetch_one(&self.pool).await?;
        let count = |column: usize| row.try_get::<i64, _>(column).map(i64::unsigned_abs);
        let cost_usd = dollars(row.try_get(3)?);
        Ok(Spend { runs: count(0)?, unpriced: count(1)?, tokens: count(2)?, cost_usd })
    }

    /// Newest first.
    pub async fn model_runs(&self, limit: u32) -> Result<Vec<ModelRun>, StoreError> {
        let select = sqlx::query("SELECT record FROM model_runs ORDER BY at DESC LIMIT $1").bind(i64::from(limit));
        records(select.fetch_all(&self.pool).await?)
    }
}

fn budget_of_rival(name: &PlannerName) -> String {
    format!("{RIVAL}{name}")
}

fn bounded(amount: Option<i64>) -> i64 {
    amount.map_or(MOST_FOR_ONE_RUN, |amount| amount.min(MOST_FOR_ONE_RUN))
}

fn dollars(cost: i64) -> Money {
    Money::clamped(Decimal::new(cost, COST_PLACES).normalize())
}
