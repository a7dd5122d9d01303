//! Condor orders and positions. They change only under their account's lock.

use std::ops::Range;

use jiff::Timestamp;
use lastword_gate::{
    ids::{AccountId, OrderId, PositionId},
    options::{OrderPurpose, SpreadOrder, Usd},
};
use lastword_options::{OpenedWith, Position, PositionStatus};
use serde::de::DeserializeOwned;
use sqlx::{AssertSqlSafe, Row};

use crate::{
    LockedAccount, Payload, Proposal, Reading, Store, StoreError, Tx,
    columns::{parsed, record, records, to_json},
};

/// Each partly filled order splits a position once, and an order is for at most this many.
const MAX_SPLITS: usize = 10_000;

impl LockedAccount {
    pub async fn save_order(&mut self, order: &SpreadOrder) -> Result<(), StoreError> {
        let upsert = sqlx::query(
            "INSERT INTO spread_orders (id, account_id, is_live, created_at, record) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (id) DO UPDATE SET is_live = excluded.is_live, record = excluded.record",
        );
        let upsert = upsert.bind(order.id.as_str()).bind(self.account.id.as_str()).bind(i64::from(order.is_live()));
        upsert.bind(order.created_at.as_millisecond()).bind(to_json(order)?).execute(&mut *self.tx.sql).await?;
        Ok(())
    }

    pub async fn save_position(&mut self, position: &Position) -> Result<(), StoreError> {
        // A position whose result is unknown counts at its worst.
        let net_cash = position.result().unwrap_or(-position.held.max_loss() - position.fees);
        let upsert = sqlx::query(
            "INSERT INTO condor_positions (id, account_id, is_live, created_at, net_cash, record, closed_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7)
             ON CONFLICT (id) DO UPDATE SET is_live = $3, net_cash = $5, record = $6, closed_at = $7",
        )
        .bind(position.id.as_str())
        .bind(self.account.id.as_str())
        .bind(i64::from(position.status != PositionStatus::Closed))
        .bind(position.opened_at.as_millisecond())
        .bind(net_cash.units())
        .bind(to_json(position)?)
        .bind(position.closed_at.map(Timestamp::as_millisecond));
        upsert.execute(&mut *self.tx.sql).await?;
        Ok(())
    }
}

impl Tx {
    pub async fn spread_order(&mut self, account: &AccountId, id: &OrderId) -> Result<Option<SpreadOrder>, StoreError> {
        self.one_of("spread_orders", account, id.as_str()).await
    }

    pub async fn position(&mut self, account: &AccountId, id: &PositionId) -> Result<Option<Position>, StoreError> {
        let mut position = self.one_of("condor_positions", account, id.as_str()).await?;
        if let Some(position) = &mut position {
            self.fill_in_origin(account, position).await?;
        }
        Ok(position)
    }

    /// Every live order, and then up to `ended` others. Newest first.
    pub async fn spread_orders(&mut self, account: &AccountId, ended: u32) -> Result<Vec<SpreadOrder>, StoreError> {
        self.live_first("spread_orders", account, ended).await
    }

    /// Every position that is not closed, and then up to `closed` others. Newest first.
    pub async fn positions(&mut self, account: &AccountId, closed: u32) -> Result<Vec<Position>, StoreError> {
        let mut positions: Vec<Position> = self.live_first("condor_positions", account, closed).await?;
        for position in positions.iter_mut().filter(|position| position.status != PositionStatus::Closed) {
            self.fill_in_origin(account, position).await?;
        }
        Ok(positions)
    }

    /// A page of the closed positions, in the order of their ids.
    pub async fn closed_positions(
        &mut self,
        account: &AccountId,
        after: Option<&PositionId>,
        limit: u32,
    ) -> Result<Vec<Position>, StoreError> {
        let select = sqlx::query(
            "SELECT record FROM condor_positions WHERE is_live = 0 AND account_id = $1 AND id > $2 ORDER BY id LIMIT $3",
        );
        let select = select.bind(account.as_str()).bind(after.map_or("", PositionId::as_str)).bind(i64::from(limit));
        let mut positions = records(select.fetch_all(&mut *self.sql).await?)?;
        for position in &mut positions {
            self.fill_in_origin(account, position).await?;
        }
        Ok(positions)
    }

    /// Finds the opening credit and the strategy of a position from format 1, which stored neither.
    pub async fn fill_in_origin(&mut self, account: &AccountId, position: &mut Position) -> Result<(), StoreError> {
        if position.opening_credit.is_some() {
            return Ok(());
        }
        let Some(entry) = self.entry_of(account, position).await? else { return Ok(()) };
        position.opening_credit = Position::opened_by(&entry, entry.created_at).and_then(|it| it.opening_credit);
        if let Some(Proposal { payload: Payload::Condor(details), .. }) =
            self.proposal(account, &entry.proposal).await?
            && let Some(id) = &details.saved_strategy_id
            && let Some(strategy) = self.strategy(account, id).await?
        {
            // Any rules that the strategy has came later, and were not approved with this entry.
            position.opened_with = Some(OpenedWith { rules: Default::default(), ..strategy.as_opened_with() });
        }
        Ok(())
    }

    /// The order that first opened a position. A position is linked to the order that made it: its entry, or the order
    /// that split it from an older one.
    async fn entry_of(&mut self, account: &AccountId, position: &Position) -> Result<Option<SpreadOrder>, StoreError> {
        let mut id = position.id.clone();
        for _ in 0..MAX_SPLITS {
            let select = sqlx::query(
                "SELECT o.record FROM links l JOIN spread_orders o ON o.id = l.parent_id WHERE l.id = $1 AND l.account_id = $2",
            );
            let row = select.bind(id.as_str()).bind(account.as_str()).fetch_optional(&mut *self.sql).await?;
            let Some(order) = record::<SpreadOrder>(row)? else { break };
            if matches!(order.purpose, OrderPurpose::Entry(_)) {
                return Ok(Some(order));
            }
            id = order.position;
        }
        Ok(None)
    }

    async fn one_of<T: DeserializeOwned>(
        &mut self,
        table: &'static str,
        account: &AccountId,
        id: &str,
    ) -> Result<Option<T>, StoreError> {
        let select =
            sqlx::query(AssertSqlSafe(format!("SELECT record FROM {table} WHERE id = $1 AND account_id = $2")));
        record(select.bind(id).bind(account.as_str()).fetch_optional(&mut *self.sql).await?)
    }

    async fn live_first<T: DeserializeOwned>(
        &mut self,
        table: &'static str,
        account: &AccountId,
        ended: u32,
    ) -> Result<Vec<T>, StoreError> {
        let select = format!("SELECT record, is_live, created_at, id FROM {table} WHERE account_id = $1");
        let select = sqlx::query(AssertSqlSafe(format!(
            "{select} AND is_live = 1
             UNION ALL SELECT * FROM ({select} AND is_live = 0 ORDER BY created_at DESC LIMIT $2) AS ended
             ORDER BY is_live DESC, created_at DESC, id"
        )));
        records(select.bind(account.as_str()).bind(i64::from(ended)).fetch_all(&mut *self.sql).await?)
    }

    /// What the closed positions made, after fees. One whose result is unknown counts at its worst.
    pub async fn realised_on_condors(&mut self, account: &AccountId) -> Result<Usd, StoreError> {
        let select = sqlx::query(
            "SELECT CAST(COALESCE(SUM(net_cash), 0) AS BIGINT) FROM condor_positions WHERE account_id = $1 AND is_live = 0",
        );
        Ok(Usd::from_units(select.bind(account.as_str()).fetch_one(&mut *self.sql).await?.try_get(0)?))
    }
}

impl Store {
    /// The latest positions that closed within `span`, newest first.
    pub async fn closed_positions(
        &self,
        account: &AccountId,
        span: Range<Timestamp>,
        limit: u32,
    ) -> Result<Vec<Position>, StoreError> {
        let select = sqlx::query(
            "SELECT record FROM condor_positions WHERE account_id = $1 AND closed_at >= $2 AND closed_at < $3
             ORDER BY closed_at DESC LIMIT $4",
        )
        .bind(account.as_str())
        .bind(span.start.as_millisecond())
        .bind(span.end.as_millisecond())
        .bind(i64::from(limit));
        let mut positions: Vec<Position> = records(select.fetch_all(&self.pool).await?)?;
        for position in positions.iter_mut().filter(|position| position.opening_credit.is_none()) {
            self.begin().await?.fill_in_origin(account, position).await?;
        }
        Ok(positions)
    }

    /// Drops the readings of this kind that are about no live position.
    pub async fn prune_marks<Mark: Reading>(&self) -> Result<(), StoreError> {
        let delete = sqlx::query(
            "DELETE FROM readings WHERE kind = $1 AND subject NOT IN (SELECT id FROM condor_positions WHERE is_live = 1)",
        );
        delete.bind(Mark::KIND).execute(&self.pool).await?;
        Ok(())
    }

    /// The accounts with a condor or an order for one.
    pub async fn accounts_with_condors(&self) -> Result<Vec<AccountId>, StoreError> {
        let select = sqlx::query(
            "SELECT account_id FROM condor_positions WHERE is_live = 1 UNION SELECT account_id FROM spread_orders WHERE is_live = 1",
        );
        let rows = select.fetch_all(&self.pool).await?;
        rows.iter().map(|row| parsed(row, "account_id")).collect()
    }
}
