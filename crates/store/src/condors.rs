//! Condor orders and positions. They change only under their account's lock.

use lastword_gate::{
    ids::{AccountId, OrderId, PositionId},
    options::{SpreadOrder, Usd},
};
use lastword_options::{Position, PositionStatus};
use sqlx::Row;

use crate::{
    LockedAccount, StoreError, Tx,
    columns::{json, to_json},
};

impl LockedAccount {
    pub async fn save_order(&mut self, order: &SpreadOrder) -> Result<(), StoreError> {
        let upsert = sqlx::query(
            "INSERT INTO spread_orders (id, account_id, is_live, created_at, record) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (id) DO UPDATE SET is_live = excluded.is_live, record = excluded.record",
        );
        let upsert = upsert.bind(order.id.as_str()).bind(self.account.id.as_str()).bind(i64::from(order.is_live()));
        upsert.bind(order.created_at.as_millisecond()).bind(to_json(order)?).execute(&mut *self.tx.0).await?;
        Ok(())
    }

    pub async fn save_position(&mut self, position: &Position) -> Result<(), StoreError> {
        let upsert = sqlx::query(
            "INSERT INTO condor_positions (id, account_id, is_live, created_at, net_cash, record) VALUES ($1, $2, $3, $4, $5, $6)
             ON CONFLICT (id) DO UPDATE SET is_live = excluded.is_live, net_cash = excluded.net_cash, record = excluded.record",
        )
        .bind(position.id.as_str())
        .bind(self.account.id.as_str())
        .bind(i64::from(position.status != PositionStatus::Closed))
        .bind(position.opened_at.as_millisecond())
        .bind((position.held.cash - position.fees).units())
        .bind(to_json(position)?);
        upsert.execute(&mut *self.tx.0).await?;
        Ok(())
    }
}

impl Tx {
    pub async fn spread_order(&mut self, account: &AccountId, id: &OrderId) -> Result<Option<SpreadOrder>, StoreError> {
        let select = sqlx::query("SELECT record FROM spread_orders WHERE id = $1 AND account_id = $2")
            .bind(id.as_str())
            .bind(account.as_str());
        select.fetch_optional(&mut *self.0).await?.map(|row| json(&row, "record")).transpose()
    }

    pub async fn position(&mut self, account: &AccountId, id: &PositionId) -> Result<Option<Position>, StoreError> {
        let select = sqlx::query("SELECT record FROM condor_positions WHERE id = $1 AND account_id = $2")
            .bind(id.as_str())
            .bind(account.as_str());
        select.fetch_optional(&mut *self.0).await?.map(|row| json(&row, "record")).transpose()
    }

    /// Every live order, and then up to `ended` others. Newest first.
    pub async fn spread_orders(&mut self, account: &AccountId, ended: u32) -> Result<Vec<SpreadOrder>, StoreError> {
        let select = sqlx::query(
            "SELECT record, is_live, created_at, id FROM spread_orders WHERE account_id = $1 AND is_live = 1
             UNION ALL SELECT * FROM (SELECT record, is_live, created_at, id FROM spread_orders WHERE account_id = $1 AND is_live = 0
                 ORDER BY created_at DESC LIMIT $2) AS ended
             ORDER BY is_live DESC, created_at DESC, id",
        );
        select
            .bind(account.as_str())
            .bind(i64::from(ended))
            .fetch_all(&mut *self.0)
            .await?
            .iter()
            .map(|row| json(row, "record"))
            .collect()
    }

    /// Every position that is not closed, and then up to `closed` others. Newest first.
    pub async fn positions(&mut self, account: &AccountId, closed: u32) -> Result<Vec<Position>, StoreError> {
        let select = sqlx::query(
            "SELECT record, is_live, created_at, id FROM condor_positions WHERE account_id = $1 AND is_live = 1
             UNION ALL SELECT * FROM (SELECT record, is_live, created_at, id FROM condor_positions WHERE account_id = $1 AND is_live = 0
                 ORDER BY created_at DESC LIMIT $2) AS closed
             ORDER BY is_live DESC, created_at DESC, id",
        );
        select
            .bind(account.as_str())
            .bind(i64::from(closed))
            .fetch_all(&mut *self.0)
            .await?
            .iter()
            .map(|row| json(row, "record"))
            .collect()
    }

    /// What the closed positions made, after fees.
    pub async fn realised_on_condors(&mut self, account: &AccountId) -> Result<Usd, StoreError> {
        let select = sqlx::query(
            "SELECT CAST(COALESCE(SUM(net_cash), 0) AS BIGINT) FROM condor_positions WHERE account_id = $1 AND is_live = 0",
        );
        Ok(Usd::from_units(select.bind(account.as_str()).fetch_one(&mut *self.0).await?.try_get(0)?))
    }
}
