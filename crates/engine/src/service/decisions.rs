//! Answering a proposal, whichever desk it is from. The front door has already settled who may.

use std::sync::Arc;

use lastword_gate::{
    ids::{OrderId, ProposalId},
    proposal::{Approver, ProposalStatus, Refusal, RefusalCode},
    units::Price,
};
use lastword_perps::{Happened, LiveOrder, NO_EXPIRY, account::no_position};
use lastword_store::{Account, Payload, Proposal, StoreError};

use super::Service;
use crate::{
    clock::{Clock, OffsetClock},
    perps::Trader,
    proposals::{self, approval_required, not_found},
};

impl Service {
    /// A proposal of one of `accounts`, with its account. Anyone else's is not found.
    pub async fn proposal<'a>(
        &self,
        accounts: &'a [Account],
        id: &ProposalId,
    ) -> Result<(Proposal, &'a Account), Refusal> {
        let proposal = self.store.any_proposal(id).await?.ok_or_else(|| not_found(id))?;
        let account = accounts.iter().find(|account| account.id == proposal.account).ok_or_else(|| not_found(id))?;
        Ok((proposal, account))
    }

    /// Which of `accounts` a scan, order or position of the options desk belongs to.
    pub async fn account_of_link(&self, accounts: Vec<Account>, id: &str) -> Result<Option<Account>, StoreError> {
        let owner = self.store.account_of_link(id).await?;
        Ok(accounts.into_iter().find(|account| owner.as_ref() == Some(&account.id)))
    }

    /// Confirms a proposal, and returns it as it then stands. Price and risk are checked again now.
    pub async fn confirm(&self, accounts: &[Account], id: &ProposalId, by: Approver) -> Result<Proposal, Refusal> {
        let (proposal, account) = self.proposal(accounts, id).await?;
        if matches!(proposal.payload, Payload::Condor(_)) {
            self.options_desk(account)?.confirm(id, by).await?;
        } else if self.store.account(&account.id).await?.settings.autonomy.accepts(by) {
            let events = self.trader(account)?.approve(id, by).await?;
            let rejected = events.iter().find_map(|event| rejection(&event.what, &proposal, event.evaluation.as_str()));
            if let Some(reason) = rejected {
                return Err(RefusalCode::BrokerRejected.because(reason, "Run `lastword doctor`; this setup is spent."));
            }
        } else {
            // The core refuses this too. Saying so here spares the venue, and can link the dashboard.
            proposal.standing.still_open(self.now())?;
            return Err(approval_required(id, self.store.reading("").await?));
        }
        Ok(self.proposal(accounts, id).await?.0)
    }

    /// The owner's no. Its status is that of a proposal that was withdrawn, and `answered_by` tells the two apart.
    pub async fn reject_as_owner(&self, accounts: &[Account], id: &ProposalId) -> Result<Proposal, Refusal> {
        let (_, account) = self.proposal(accounts, id).await?;
        let mut locked = self.store.lock_account(&account.id).await?;
        proposals::cancel_under(&mut locked, id, self.clock_of(account).now()).await?;
        locked.tx.mark_rejected(id).await?;
        locked.tx.commit().await?;
        Ok(self.proposal(accounts, id).await?.0)
    }

    /// An agent's no.
    pub async fn reject(&self, accounts: &[Account], id: &ProposalId) -> Result<Proposal, Refusal> {
        let (_, account) = self.proposal(accounts, id).await?;
        proposals::cancel(&self.store, &account.id, id, &self.clock_of(account)).await?;
        Ok(self.proposal(accounts, id).await?.0)
    }

    pub async fn reprice(&self, accounts: &[Account], id: &ProposalId) -> Result<Proposal, Refusal> {
        match self.proposal(accounts, id).await? {
            (Proposal { payload: Payload::Condor(_), .. }, account) => self.options_desk(account)?.reprice(id).await,
            _ => Err(RefusalCode::InvalidArgument.because(
                "only a condor can be re-priced: this proposal's prices are its setup's levels",
                "Approve or reject it; approval checks the price and the size again.",
            )),
        }
    }

    /// Ends an order of one of `accounts` in our books, when its venue will never say how it ended.
    pub async fn write_off(
        &self,
        accounts: &[Account],
        id: &OrderId,
        price: Option<Price>,
    ) -> Result<LiveOrder, Refusal> {
        let owner = self.store.order(id).await?.map(|live| live.order.account);
        let account = accounts.iter().find(|account| Some(&account.id) == owner.as_ref());
        let member = account.and_then(|account| self.member(account)).ok_or_else(|| no_position(id))?;
        member.trader.write_off(id, price).await
    }

    /// A proposal's status by its account's clock, which for a saved chain is not the real time.
    pub fn status_of(&self, proposal: &Proposal, account: &Account) -> ProposalStatus {
        proposal.standing.status_at(self.clock_of(account).now())
    }

    /// How long a proposal has left. `None` if it lasts until it is superseded.
    pub fn seconds_left(&self, proposal: &Proposal, account: &Account) -> Option<i64> {
        let expires_at = proposal.standing.expires_at;
        (expires_at != NO_EXPIRY).then(|| expires_at.duration_since(self.clock_of(account).now()).as_secs())
    }

    pub fn clock_of(&self, account: &Account) -> OffsetClock {
        OffsetClock { real_time: self.clock.clone(), offset: account.clock_offset }
    }

    pub(crate) fn trader(&self, account: &Account) -> Result<Arc<Trader>, Refusal> {
        let unreachable =
            |cause: String| RefusalCode::Unavailable.because(cause, "Set it, or approve in the dashboard.");
        let member =
            self.member(account).ok_or_else(|| unreachable(format!("account {} trades only options", account.id)))?;
        match &member.fault {
            Some(fault) => Err(unreachable(fault.clone())),
            None => Ok(member.trader.clone()),
        }
    }
}

fn rejection(what: &Happened, proposal: &Proposal, setup: &str) -> Option<String> {
    let is_its_own = proposal.payload.setup().is_some_and(|own| own.as_str() == setup);
    match what {
        Happened::OrderRejected { reason, .. } if is_its_own => Some(format!("the order was rejected: {reason}")),
        _ => None,
    }
}
