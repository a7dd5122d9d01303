//! Proposes an exit: of a whole position, some of it or one side, at the market or at a price.

use lastword_gate::{
    ids::{PositionId, ProposalId},
    options::{Closing, NetCredit, Part, Terms, new_york_date},
    proposal::{Approver, Refusal, RefusalCode},
};
use lastword_options::{ExitWish, Position};
use lastword_store::{Account, Proposal};

use super::{OptionsDesk, expiries_of, propose::Draft, pursue::being_closed};

/// The default closes everything, at the natural price.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ExitRequest {
    pub part: Part,
    /// The most to pay a share. The order then works until the close.
    pub limit_price: Option<NetCredit>,
    pub reason: Option<String>,
}

impl OptionsDesk {
    pub async fn propose_exit(&self, id: &PositionId, request: ExitRequest) -> Result<Proposal, Refusal> {
        self.propose_exit_in_place_of(id, request, None).await
    }

    pub(super) async fn propose_exit_in_place_of(
        &self,
        id: &PositionId,
        ExitRequest { part, limit_price, reason }: ExitRequest,
        replaces: Option<ProposalId>,
    ) -> Result<Proposal, Refusal> {
        let seen = self.idle_position(id).await?;
        part.of(&seen.held)?;
        let broker_facts = self.read_broker_for_exit(&seen.ticker, expiries_of([&seen.held.condor])).await?;
        // Reading the broker may have shown a leg to be gone.
        let Position { ticker, held, .. } = self.idle_position(id).await?;
        if held.legs().is_empty() {
            let cause = format!("the broker holds none of the legs of position {id}");
            return Err(RefusalCode::PositionNotFound.because(cause, "Call get_positions."));
        }
        if limit_price.is_some() && !held.is_whole() {
            let cause = format!("position {id} has lost a leg, so what is left cannot wait for a price");
            return Err(RefusalCode::InvalidArgument.because(cause, "Leave out `limit_price`."));
        }
        let part = part.of(&held)?;
        let chain = broker_facts.chain.as_ref();
        let credit = match limit_price {
            Some(debit) => (-debit).up_to_cent(),
            None => Closing::of_part(&held, part, chain)?.natural_price(chain)?,
        };
        let terms = Terms::Exit { held, credit, part, rests: limit_price.is_some() };
        self.propose(Draft { reason, replaces, ..Draft::new(ticker, terms, Some(id.clone())) }, &broker_facts).await
    }

    /// Makes a confirmed exit the position's wish. A roll withdraws the wish that it has, if the approver may do that.
    pub(super) fn update_exit_wish(
        &self,
        account: &Account,
        position: &mut Position,
        Confirmation { proposal, terms, approver }: Confirmation,
    ) -> Result<(), Refusal> {
        let Terms::Exit { held, credit, part, rests } = terms else {
            if let Some(wish) = position.exit_wish.as_ref().filter(|wish| !wish.may_be_withdrawn_by(approver)) {
                return Err(being_closed(&position.id, wish, "Only the owner can approve a roll in its place."));
            }
            position.withdraw_exit();
            return Ok(());
        };
        let wish = ExitWish::Confirmed {
            proposal: proposal.clone(),
            by: approver,
            worst: *credit,
            day: new_york_date(self.now()),
            missing: held.missing.clone(),
            keep: part.qty.map_or(0, |qty| held.qty.saturating_sub(qty)),
            side: part.side,
            rests: *rests,
        };
        position.wish_for(wish.clone());
        position.last_exit_by = Some(approver.into());
        let Some(standing) = position.wish_in_force(account.flatten_since).filter(|standing| *standing != wish) else {
            return Ok(());
        };
        // An order that waits would hold that wish up, and a part would change what its price was approved for.
        if *rests || (*part != Part::ALL && !standing.is_at_any_price()) {
            return Err(being_closed(&position.id, &standing, "Wait for that, or propose a plain exit."));
        }
        Ok(())
    }
}

/// A yes to a proposal about a position.
pub(super) struct Confirmation<'a> {
    pub proposal: &'a ProposalId,
    pub terms: &'a Terms,
    pub approver: Approver,
}
