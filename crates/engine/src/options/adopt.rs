//! Makes positions of whole structures that were opened at the broker by someone else. Nothing is traded.

use std::collections::BTreeMap;

use jiff::Timestamp;
use lastword_gate::{
    ids::{OrderId, PositionId, Symbol},
    options::{Condor, Contract, NetCredit},
    proposal::{Refusal, RefusalCode},
};
use lastword_options::{
    Position,
    grouping::{Group, Outside},
};
use lastword_store::{LinkKind, Reading, StoreError, Trailed, Tx};
use serde::{Deserialize, Serialize};

use super::{OptionsDesk, expiries_of};

/// The whole structures that the last reconciliation found, and that are in no position.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NotAdopted {
    pub at: Timestamp,
    pub groups: Vec<Group>,
}

impl Reading for NotAdopted {
    const KIND: &'static str = "not_adopted";
}

/// The default is every whole structure, each at the broker's entry prices.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct AdoptionRequest {
    pub ticker: Option<Symbol>,
    /// If there are any, exactly these.
    pub legs: Vec<Contract>,
    /// What one structure was opened for, a share.
    pub credit: Option<NetCredit>,
}

/// What an adoption takes, and what it leaves.
pub struct Adoption {
    pub adopted: Vec<Adopted>,
    /// Legs that are in no whole structure, negative if short.
    pub loose: BTreeMap<Contract, i64>,
    books: Books,
}

pub struct Adopted {
    pub position: Position,
    /// Such as a standing rule that would close it at once.
    pub warnings: Vec<String>,
}

/// Enough of our records to tell whether they still claim the same legs.
#[derive(PartialEq, Eq)]
struct Books {
    positions: Vec<(PositionId, Condor, u32, bool)>,
    orders: Vec<OrderId>,
}

impl OptionsDesk {
    /// What [`OptionsDesk::adopt`] would do.
    pub async fn plan_adoption(&self, request: &AdoptionRequest) -> Result<Adoption, Refusal> {
        // A late fill of our own is booked first, so that it is not adopted as well.
        self.sweep_strays().await?;
        let books = self.books(&mut self.store.begin().await?).await?;
        let Some(outside) = self.compare_holdings().await? else {
            let cause = format!("account {} is on paper, so no broker holds anything for it", self.account);
            return Err(RefusalCode::InvalidArgument.because(cause, "Name an account at Alpaca."));
        };
        let Outside { groups, loose, .. } = chosen(outside, request)?;
        let rules = self.store.account(&self.account).await?.settings.exit_rules;
        let mut adopted = Vec::new();
        for group in groups {
            let id = PositionId::new(self.clock.real_time.new_id().to_string());
            let position = Position::adopted(id, group.ticker.clone(), group.held(), self.now());
            let warnings = match self.fresh_chain(&group.ticker, expiries_of([&group.condor])).await {
                Ok(chain) => rules.warnings(&position, &chain, self.now()),
                Err(refusal) => vec![format!("Whether a standing rule would close it is unknown: {}.", refusal.cause)],
            };
            adopted.push(Adopted { position, warnings });
        }
        Ok(Adoption { adopted, loose, books })
    }

    /// Adopts all that the request names, or nothing. Only the owner may ask.
    pub async fn adopt(&self, request: &AdoptionRequest) -> Result<Adoption, Refusal> {
        let adoption = self.plan_adoption(request).await?;
        let mut locked = self.store.lock_account(&self.account).await?;
        if self.books(&mut locked.tx).await? != adoption.books {
            let cause = "the account's positions changed while the broker was being read";
            return Err(RefusalCode::PositionBusy.because(cause, "Try again."));
        }
        for Adopted { position, .. } in &adoption.adopted {
            let id = position.id.as_str();
            locked.tx.link(&self.account, LinkKind::Position, id, None).await?;
            locked.save_position(position).await?;
            let condor = position.held.condor.to_string();
            let what =
                Trailed::PositionAdopted { condor, qty: position.held.qty, credit: position.cumulative_credit() };
            locked.tx.trail(&self.account, id, self.now(), &what)?;
        }
        locked.tx.commit().await?;
        if let Err(trouble) = self.reconcile().await {
            tracing::warn!("account {}: {}", self.account, trouble.cause);
        }
        Ok(adoption)
    }

    pub(super) async fn note_not_adopted(&self, groups: Vec<Group>) -> Result<(), StoreError> {
        let account = self.account.as_str();
        if !groups.is_empty() {
            self.store.put_reading(account, &NotAdopted { at: self.now(), groups }).await
        } else if self.store.reading::<NotAdopted>(account).await?.is_some() {
            self.store.drop_reading::<NotAdopted>(account).await
        } else {
            Ok(())
        }
    }

    async fn books(&self, tx: &mut Tx) -> Result<Books, StoreError> {
        let claim = |it: Position| (it.id, it.held.condor, it.held.qty, it.has_legs);
        let positions = tx.positions(&self.account, 0).await?.into_iter().map(claim).collect();
        let orders = tx.spread_orders(&self.account, 0).await?.into_iter().map(|order| order.id).collect();
        Ok(Books { positions, orders })
    }
}

/// The groups that a request means, each with a credit.
fn chosen(mut outside: Outside, request: &AdoptionRequest) -> Result<Outside, Refusal> {
    let invalid = |cause: String, next_step: &str| Err(RefusalCode::InvalidArgument.because(cause, next_step));
    if let Some(absent) = request.legs.iter().find(|leg| !outside.contracts.contains_key(leg)) {
        let cause = format!("the broker holds no {absent} outside our positions and orders");
        return invalid(cause, "`lastword reconcile` lists what it holds.");
    }
    if !request.legs.is_empty() {
        outside = outside.only(&request.legs);
    }
    if let Some(ticker) = &request.ticker {
        outside.groups.retain(|group| group.ticker == *ticker);
        outside.loose.retain(|contract, _| contract.root.underlying() == ticker.as_str());
    }
    if !outside.loose.is_empty() && (outside.groups.is_empty() || !request.legs.is_empty()) {
        let legs: Vec<_> = outside.loose.iter().map(|(contract, held)| format!("{held} {contract}")).collect();
        let cause = format!("these legs are not a whole structure: {}", legs.join(", "));
        return invalid(
            cause,
            "Each short needs a long of its expiry beyond it. Complete or close them at the broker.",
        );
    }
    match (&mut outside.groups[..], request.credit) {
        ([], _) => {
            return invalid("the broker holds no such options outside our positions".into(), "Nothing needs doing.");
        }
        ([only], Some(credit)) if only.could_have_paid(credit) => only.credit = Some(credit),
        ([only], Some(credit)) => {
            let cause = format!("a credit is above 0 and under the wing of {}, not {credit}", only.condor.worst_case());
            return invalid(cause, "Give what it was opened for, a share.");
        }
        (several, Some(_)) => {
            return invalid(format!("one credit was given for {} structures", several.len()), "Name the legs of one.");
        }
        (_, None) => {}
    }
    if let Some(group) = outside.groups.iter().find(|group| group.credit.is_none()) {
        let cause = format!("the broker's entry prices for {} make no credit that is under its wing", group.condor);
        return invalid(cause, "Name its legs, and give the credit that it was opened for.");
    }
    Ok(outside)
}
