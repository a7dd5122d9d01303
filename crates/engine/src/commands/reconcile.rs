//! Bringing one account's records into line with its venue, on both desks, when a person asks.

use lastword_options::Position;
use lastword_perps::LiveOrder;
use lastword_store::{Account, StoreError};

use crate::{service::Service, workers::Trouble};

/// What an account holds, once it has been compared with its venue.
#[derive(Default)]
pub struct Reconciliation {
    pub orders: Vec<LiveOrder>,
    /// Entries of ours that this database has no record of.
    pub stray_entries: Vec<String>,
    pub condors: Vec<Position>,
    /// Condor orders and legs of ours that this database has no record of.
    pub stray_condors: Vec<String>,
    /// What someone else put there. It is left alone.
    pub not_ours: Vec<String>,
    /// A running service holds the account, so nothing was closed or moved.
    pub is_held_by_a_service: bool,
    /// Why the rest may be incomplete.
    pub failure: Option<String>,
}

impl Service {
    /// Reconciles an account as its holder, or else beside the live service that holds it.
    pub async fn reconcile_account(&self, account: &Account) -> Result<Reconciliation, StoreError> {
        let outcome = self.standing_in(std::slice::from_ref(account), self.reconcile_desks(account)).await?;
        let failed = |cause: Trouble| Reconciliation { failure: Some(cause.to_string()), ..Reconciliation::default() };
        Ok(outcome.unwrap_or_else(failed))
    }

    async fn reconcile_desks(&self, account: &Account) -> Result<Reconciliation, Trouble> {
        let member = self.member(account).ok_or("its base URL is invalid")?;
        if let Some(fault) = &member.fault {
            return Err(fault.clone().into());
        }
        let is_held_by_a_service = !member.trader.may_act();
        let perpetuals = member.trader.reconcile().await?;
        let mut found = Reconciliation {
            orders: perpetuals.live.into_iter().map(|live| self.as_shown(live)).collect(),
            stray_entries: perpetuals.strays.iter().map(ToString::to_string).collect(),
            not_ours: perpetuals.foreign.iter().map(ToString::to_string).collect(),
            is_held_by_a_service,
            failure: perpetuals.failure,
            ..Reconciliation::default()
        };
        if account.settings.connection.trades_options() {
            let desk = self.options_desk(account)?;
            desk.see_orders_out().await;
            for (contract, held) in desk.reconcile().await? {
                found.not_ours.push(format!("{held} {contract}"));
            }
            found.condors = desk.idle_positions().await?;
            found.stray_condors.extend(desk.strays().await?.notes());
        }
        Ok(found)
    }
}
