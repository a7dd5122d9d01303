//! Leases say which process does which work. The engine decides when one has lapsed; safety rests on the [`Fence`].

use std::time::Duration;

use jiff::Timestamp;
use lastword_gate::ids::NodeId;
use sqlx::{Row, any::AnyRow};

use crate::{
    Store, StoreError, Tx,
    columns::{nullable, text, time},
};

/// A lease as it is stored.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LeaseRow {
    pub name: String,
    pub holder: NodeId,
    /// By its holder's clock, which can be wrong.
    pub expires_at: Timestamp,
    /// How long it lasts from each renewal.
    pub term: Duration,
    pub renewals: i64,
    /// The node that has asked for it, and gets it when it is released.
    pub heir: Option<NodeId>,
}

impl LeaseRow {
    /// True if nobody has renewed or taken the lease between these two reads of it.
    pub fn is_same_renewal(&self, other: &LeaseRow) -> bool {
        self.holder == other.holder && self.renewals == other.renewals && self.expires_at == other.expires_at
    }

    /// How far the date of its last renewal is from `now`, in either direction.
    pub fn age(&self, now: Timestamp) -> Duration {
        let renewed_at = self.expires_at.saturating_sub(self.term).unwrap_or(self.expires_at);
        now.duration_since(renewed_at).unsigned_abs()
    }
}

/// A node's claim to hold a lease.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fence {
    pub lease: String,
    pub holder: NodeId,
}

impl Tx {
    /// Keeps a lease from moving until this transaction ends. Fails if it has moved already.
    pub async fn fence(&mut self, Fence { lease, holder }: &Fence) -> Result<(), StoreError> {
        let lock = sqlx::query("UPDATE leases SET heir = heir WHERE name = $1 AND holder = $2")
            .bind(lease)
            .bind(holder.as_str());
        match lock.execute(&mut *self.sql).await?.rows_affected() {
            1 => Ok(()),
            _ => Err(StoreError::LostLease(lease.clone())),
        }
    }

    /// Takes a free lease, or renews this node's own. Returns false if another node has it, however long ago that one
    /// renewed it: see [`Tx::revoke_lease`].
    pub async fn take_lease(
        &mut self,
        name: &str,
        node: &NodeId,
        now: Timestamp,
        until: Timestamp,
    ) -> Result<bool, StoreError> {
        let upsert = sqlx::query(
            "INSERT INTO leases (name, holder, expires_at, term_ms) VALUES ($1, $2, $3, $4)
             ON CONFLICT (name) DO UPDATE SET expires_at = $3, term_ms = $4, renewals = leases.renewals + 1, heir = NULL
             WHERE leases.holder = $2",
        )
        .bind(name)
        .bind(node.as_str())
        .bind(until.as_millisecond())
        .bind(until.as_millisecond() - now.as_millisecond());
        Ok(upsert.execute(&mut *self.sql).await?.rows_affected() == 1)
    }

    /// Takes a lapsed lease from its holder. False if it has been renewed or taken since `seen` was read.
    pub async fn revoke_lease(&mut self, seen: &LeaseRow) -> Result<bool, StoreError> {
        let delete = sqlx::query("DELETE FROM leases WHERE name = $1 AND holder = $2 AND renewals = $3")
            .bind(&seen.name)
            .bind(seen.holder.as_str())
            .bind(seen.renewals);
        Ok(delete.execute(&mut *self.sql).await?.rows_affected() == 1)
    }

    pub async fn renew_leases(&mut self, node: &NodeId, until: Timestamp) -> Result<(), StoreError> {
        let update = sqlx::query("UPDATE leases SET expires_at = $2, renewals = renewals + 1 WHERE holder = $1")
            .bind(node.as_str())
            .bind(until.as_millisecond());
        update.execute(&mut *self.sql).await?;
        Ok(())
    }

    /// Makes a node the lease's heir, unless it has one.
    pub async fn ask_for_lease(&mut self, name: &str, heir: &NodeId) -> Result<(), StoreError> {
        let update = sqlx::query("UPDATE leases SET heir = $2 WHERE name = $1 AND heir IS NULL");
        update.bind(name).bind(heir.as_str()).execute(&mut *self.sql).await?;
        Ok(())
    }

    /// Gives up a lease. It goes to its heir, if it has one.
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
        let rows = sqlx::query("SELECT * FROM leases ORDER BY name").fetch_all(&mut *self.sql).await?;
        rows.iter().map(lease).collect()
    }
}

impl Store {
    /// Whether a lease was renewed within its term, going by the clock alone. A wrong clock makes this false.
    pub async fn lease_is_held(&self, name: &str, now: Timestamp) -> Result<bool, StoreError> {
        Ok(self.lease(name).await?.is_some_and(|lease| lease.age(now) < lease.term))
    }

    /// The lease of this name. It is there until its holder frees it, or another node finds it lapsed.
    pub async fn lease(&self, name: &str) -> Result<Option<LeaseRow>, StoreError> {
        let select = sqlx::query("SELECT * FROM leases WHERE name = $1").bind(name);
        let row = select.fetch_optional(&self.pool).await?;
        row.as_ref().map(lease).transpose()
    }

    pub async fn drop_leases(&self, node: &NodeId) -> Result<(), StoreError> {
        sqlx::query("DELETE FROM leases WHERE holder = $1").bind(node.as_str()).execute(&self.pool).await?;
        Ok(())
    }
}

fn lease(row: &AnyRow) -> Result<LeaseRow, StoreError> {
    Ok(LeaseRow {
        name: text(row, "name")?,
        holder: NodeId::new(text(row, "holder")?),
        expires_at: time(row, "expires_at")?,
        term: Duration::from_millis(row.try_get::<i64, _>("term_ms")?.unsigned_abs()),
        renewals: row.try_get("renewals")?,
        heir: nullable(row, "heir", text)?.map(NodeId::new),
    })
}
