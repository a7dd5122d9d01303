//! Leases say which process does which work. Time only decides when one may be taken; safety rests on the [`Fence`].

use jiff::Timestamp;
use lastword_gate::ids::NodeId;

use crate::{
    Store, StoreError, Tx,
    columns::{nullable, text, time},
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LeaseRow {
    pub name: String,
    pub holder: NodeId,
    pub expires_at: Timestamp,
    pub heir: Option<NodeId>,
}

/// A node's claim to hold a lease.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fence {
    pub lease: String,
    pub holder: NodeId,
}

impl Tx {
    /// Fails if the lease has moved. Otherwise it cannot move until this transaction ends.
    pub async fn fence(&mut self, fence: Option<&Fence>) -> Result<(), StoreError> {
        let Some(Fence { lease, holder }) = fence else { return Ok(()) };
        let lock = sqlx::query("UPDATE leases SET heir = heir WHERE name = $1 AND holder = $2")
            .bind(lease)
            .bind(holder.as_str());
        match lock.execute(&mut *self.sql).await?.rows_affected() {
            1 => Ok(()),
            _ => Err(StoreError::LostLease(lease.clone())),
        }
    }

    /// False if another node holds it still.
    pub async fn take_lease(
        &mut self,
        name: &str,
        node: &NodeId,
        now: Timestamp,
        until: Timestamp,
    ) -> Result<bool, StoreError> {
        let upsert = sqlx::query(
            "INSERT INTO leases (name, holder, expires_at) VALUES ($1, $2, $3)
             ON CONFLICT (name) DO UPDATE SET holder = $2, expires_at = $3, heir = NULL
             WHERE leases.expires_at <= $4 OR leases.holder = $2",
        );
        let upsert = upsert.bind(name).bind(node.as_str()).bind(until.as_millisecond()).bind(now.as_millisecond());
        Ok(upsert.execute(&mut *self.sql).await?.rows_affected() == 1)
    }

    pub async fn renew_leases(&mut self, node: &NodeId, until: Timestamp) -> Result<(), StoreError> {
        let update = sqlx::query("UPDATE leases SET expires_at = $2 WHERE holder = $1").bind(node.as_str());
        Ok(update.bind(until.as_millisecond()).execute(&mut *self.sql).await.map(drop)?)
    }

    pub async fn ask_for_lease(&mut self, name: &str, heir: &NodeId) -> Result<(), StoreError> {
        let update = sqlx::query("UPDATE leases SET heir = $2 WHERE name = $1 AND heir IS NULL");
        Ok(update.bind(name).bind(heir.as_str()).execute(&mut *self.sql).await.map(drop)?)
    }

    /// It goes to its heir, if it has one.
    pub async fn release_lease(&mut self, name: &str, node: &NodeId) -> Result<(), StoreError> {
        for sql in [
            "UPDATE leases SET holder = heir, heir = NULL WHERE name = $1 AND holder = $2 AND heir IS NOT NULL",
            "DELETE FROM leases WHERE name = $1 AND holder = $2",
        ] {
            sqlx::query(sql).bind(name).bind(node.as_str()).execute(&mut *self.sql).await?;
        }
        Ok(())
    }

    pub async fn leases(&mut self) -> Result<Vec<LeaseRow>, StoreError> {
        let lease = |row| {
            Ok(LeaseRow {
                name: text(row, "name")?,
                holder: NodeId::new(text(row, "holder")?),
                expires_at: time(row, "expires_at")?,
                heir: nullable(row, "heir", text)?.map(NodeId::new),
            })
        };
        sqlx::query("SELECT * FROM leases ORDER BY name").fetch_all(&mut *self.sql).await?.iter().map(lease).collect()
    }
}

impl Store {
    pub async fn lease_is_held(&self, name: &str, now: Timestamp) -> Result<bool, StoreError> {
        let select = sqlx::query("SELECT name FROM leases WHERE name = $1 AND expires_at > $2").bind(name);
        Ok(select.bind(now.as_millisecond()).fetch_optional(&self.pool).await?.is_some())
    }

    pub async fn drop_leases(&self, node: &NodeId) -> Result<(), StoreError> {
        Ok(sqlx::query("DELETE FROM leases WHERE holder = $1")
            .bind(node.as_str())
            .execute(&self.pool)
            .await
            .map(drop)?)
    }
}
