//! Signals from outside. A door stores each one, and its market's worker takes it from here.

use jiff::Timestamp;
use lastword_gate::ids::{AccountId, EvaluationId, MarketId};
use lastword_market::outside::{SignalRefusal, SignalRequest};
use serde::{Deserialize, Serialize};
use sqlx::{Row, any::AnyRow};

use crate::{
    Actor, Control, LockedAccount, Store, StoreError, Tx,
    columns::{json, nullable, parsed, text, time, to_json},
};

lastword_gate::named_by_serde!(SignalStatus);

/// How many waiting signals a worker reads at once. It gets the rest when those are done.
const MOST_WAITING: i64 = 1_000;

/// A signal as it came, and what became of it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StoredSignal {
    pub id: EvaluationId,
    pub account: AccountId,
    pub received_at: Timestamp,
    /// `None` if it names no watched market.
    pub market: Option<MarketId>,
    pub status: SignalStatus,
    /// `None` if it could not be read.
    pub request: Option<SignalRequest>,
    /// Set if it is refused.
    pub refusal: Option<SignalRefusal>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SignalStatus {
    /// Its market's worker has yet to decide on it.
    Pending,
    /// It became an order. Its timeline has the rest.
    Ordered,
    /// It became a proposal, for the owner to approve.
    Proposed,
    /// It was `flat`, and whatever its source had in the symbol has been ordered to end.
    Applied,
    Refused,
}

impl LockedAccount {
    /// Stores a signal of this account's, after all that it has had. False, and nothing changes, if it came before.
    pub async fn insert_signal(&mut self, signal: &StoredSignal, by: &Actor) -> Result<bool, StoreError> {
        let insert = sqlx::query(
            "INSERT INTO signals (id, account_id, number, received_at, market, status, request, refusal)
             VALUES ($1, $2, (SELECT COALESCE(MAX(number), 0) + 1 FROM signals WHERE account_id = $2), $3, $4, $5, $6, $7)
             ON CONFLICT (id) DO NOTHING",
        )
        .bind(signal.id.as_str())
        .bind(signal.account.as_str())
        .bind(signal.received_at.as_millisecond())
        .bind(signal.market.as_ref().map(MarketId::to_string))
        .bind(signal.status.to_string())
        .bind(signal.request.as_ref().map(to_json).transpose()?)
        .bind(signal.refusal.as_ref().map(to_json).transpose()?);
        if insert.execute(&mut *self.tx.sql).await?.rows_affected() != 1 {
            return Ok(false);
        }
        if let Some(request) = signal.request.clone() {
            let received = Control::SignalReceived { signal: signal.id.clone(), request: request.into() };
            self.tx.control(by, Some(&signal.account), received)?;
        }
        self.tx.log_refusal(signal, by)?;
        Ok(true)
    }
}

impl Tx {
    fn log_refusal(&mut self, signal: &StoredSignal, by: &Actor) -> Result<(), StoreError> {
        let Some(refusal) = signal.refusal.clone() else { return Ok(()) };
        let refused = Control::SignalRefused { signal: signal.id.clone(), what: signal.to_string(), refusal };
        self.control(by, Some(&signal.account), refused)
    }
}

impl Store {
    /// Stores how a pending signal ended. Nothing changes if another process has ended it.
    pub async fn end_signal(&self, signal: &StoredSignal, at: Timestamp) -> Result<(), StoreError> {
        let mut tx = self.begin().await?;
        let update = sqlx::query("UPDATE signals SET status = $2, refusal = $3 WHERE id = $1 AND status = 'pending'")
            .bind(signal.id.as_str())
            .bind(signal.status.to_string())
            .bind(signal.refusal.as_ref().map(to_json).transpose()?);
        if update.execute(&mut *tx.sql).await?.rows_affected() == 1 {
            tx.log_refusal(signal, &Actor { user: None, at })?;
        }
        tx.commit().await
    }

    pub async fn signal(&self, id: &EvaluationId) -> Result<Option<StoredSignal>, StoreError> {
        let select = sqlx::query("SELECT * FROM signals WHERE id = $1").bind(id.as_str());
        select.fetch_optional(&self.pool).await?.as_ref().map(signal).transpose()
    }

    /// Of one market, or of any. Each account's are in the order that they came.
    pub async fn pending_signals(&self, market: Option<&MarketId>) -> Result<Vec<StoredSignal>, StoreError> {
        let select = sqlx::query(
            "SELECT * FROM signals WHERE status = 'pending' AND $1 IN ('', market) ORDER BY number LIMIT $2",
        )
        .bind(market.map(MarketId::to_string).unwrap_or_default())
        .bind(MOST_WAITING);
        select.fetch_all(&self.pool).await?.iter().map(signal).collect()
    }

    /// An account's signals, newest first. `before` is the last of the page before.
    pub async fn signals(
        &self,
        account: &AccountId,
        before: Option<&EvaluationId>,
        limit: u32,
    ) -> Result<Vec<StoredSignal>, StoreError> {
        let select = sqlx::query(
            "SELECT * FROM signals WHERE account_id = $1
                 AND ($2 = '' OR number < (SELECT number FROM signals WHERE id = $2 AND account_id = $1))
             ORDER BY number DESC LIMIT $3",
        )
        .bind(account.as_str())
        .bind(before.map_or("", EvaluationId::as_str))
        .bind(i64::from(limit));
        select.fetch_all(&self.pool).await?.iter().map(signal).collect()
    }

    /// When the latest of an account's signals since `since` came that did, or still may, open a position.
    pub async fn last_entry_signal(
        &self,
        account: &AccountId,
        since: Timestamp,
    ) -> Result<Option<Timestamp>, StoreError> {
        let select = sqlx::query(
            "SELECT * FROM signals WHERE account_id = $1 AND received_at >= $2
                 AND status IN ('pending', 'ordered', 'proposed') ORDER BY number DESC LIMIT $3",
        )
        .bind(account.as_str())
        .bind(since.as_millisecond())
        .bind(MOST_WAITING);
        for row in select.fetch_all(&self.pool).await? {
            let signal = signal(&row)?;
            if signal.request.is_some_and(|request| request.side.side().is_some()) {
                return Ok(Some(signal.received_at));
            }
        }
        Ok(None)
    }

    /// How many signals an account has had within `span`.
    pub async fn signals_within(&self, account: &AccountId, span: [Timestamp; 2]) -> Result<u64, StoreError> {
        let select =
            sqlx::query("SELECT COUNT(*) FROM signals WHERE account_id = $1 AND received_at BETWEEN $2 AND $3")
                .bind(account.as_str())
                .bind(span[0].as_millisecond())
                .bind(span[1].as_millisecond());
        Ok(select.fetch_one(&self.pool).await?.try_get::<i64, _>(0)?.unsigned_abs())
    }

    /// How many of an account's signals since `since` were refused, with the latest of them.
    pub async fn refused_signals(
        &self,
        account: &AccountId,
        since: Timestamp,
    ) -> Result<Option<(u64, StoredSignal)>, StoreError> {
        let select = sqlx::query(
            "SELECT *, COUNT(*) OVER () AS total FROM signals
             WHERE account_id = $1 AND received_at >= $2 AND status = 'refused' ORDER BY number DESC LIMIT 1",
        )
        .bind(account.as_str())
        .bind(since.as_millisecond());
        let Some(row) = select.fetch_optional(&self.pool).await? else { return Ok(None) };
        Ok(Some((row.try_get::<i64, _>("total")?.unsigned_abs(), signal(&row)?)))
    }
}

impl StoredSignal {
    pub fn refused(self, refusal: SignalRefusal) -> StoredSignal {
        StoredSignal { status: SignalStatus::Refused, refusal: Some(refusal), ..self }
    }
}

/// The words by which every door names a signal.
impl std::fmt::Display for StoredSignal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.request {
            Some(request) => write!(f, "{} {} from {}", request.side, request.symbol, request.source),
            None => f.write_str("one that was not read"),
        }
    }
}

fn signal(row: &AnyRow) -> Result<StoredSignal, StoreError> {
    Ok(StoredSignal {
        id: EvaluationId::new(text(row, "id")?),
        account: parsed(row, "account_id")?,
        received_at: time(row, "received_at")?,
        market: nullable(row, "market", text)?.map(MarketId::try_from).transpose().map_err(StoreError::Corrupt)?,
        status: parsed(row, "status")?,
        request: nullable(row, "request", json)?,
        refusal: nullable(row, "refusal", json)?,
    })
}
