//! What an agent can ask of the perpetuals desk. It names levels, and each request becomes a proposal.

use lastword_gate::{
    ids::{EvidenceId, OrderId, ProposalId},
    manage::{PositionRequest, Reduction},
    number::Within,
    plan::{ErrorCode, Finding},
    proposal::{Refusal, RefusalCode},
    units::{Percent, Price},
};
use lastword_market::agent_trade::NamedTrade;
use lastword_perps::{LiveOrder, account::no_position};
use lastword_store::{Account, Proposal};

use crate::{proposals::not_found, service::Service};

/// A change to one order, in terms that hold no price and no size.
pub enum AgentChange {
    Close,
    Reduce { percent: Within<1, 99> },
    MoveStop { level: EvidenceId },
    CancelEntry,
}

impl Service {
    /// Readies an account for an agent's session. It is refused if this process lacks the account's keys. On a candle
    /// file no service has been at work meanwhile, so its orders are looked at first.
    pub async fn resume_trading(&self, account: &Account) -> Result<(), Refusal> {
        let Some(member) = self.member(account) else { return Ok(()) };
        if let Some(fault) = &member.fault {
            return Err(RefusalCode::Unavailable.because(fault, "Set it where `lastword mcp` runs."));
        }
        if member.connection.is_candle_file() {
            member.trader.reconcile().await?;
        }
        Ok(())
    }

    /// Prices the trade, puts it through the gate and the account's rules, and stores it as a proposal.
    pub async fn propose_trade(&self, account: &Account, symbol: &str, trade: NamedTrade) -> Result<Proposal, Refusal> {
        let market = self.market(account, symbol).await?;
        if !market.is_open {
            let cause = format!("{} is not trading now", market.outlook.market.symbol);
            return Err(RefusalCode::MarketClosed.because(cause, "Propose it in New York's regular hours."));
        }
        let id = self.trader(account)?.propose_trade(&market.outlook, trade, self.proposal_ttl).await?;
        self.stored_proposal(account, &id).await
    }

    /// Checks a change to one of the account's orders, and stores it as a proposal. Only a new stop needs its market to
    /// be watched.
    pub async fn propose_change(
        &self,
        account: &Account,
        id: &OrderId,
        change: AgentChange,
    ) -> Result<Proposal, Refusal> {
        let live = self.order(std::slice::from_ref(account), id).await?.ok_or_else(|| no_position(id))?;
        let request = match change {
            AgentChange::Close => PositionRequest::Close,
            AgentChange::CancelEntry => PositionRequest::CancelEntry,
            AgentChange::Reduce { percent } => {
                PositionRequest::Reduce(Reduction::Percent(Percent::clamped(percent.get().into())))
            }
            AgentChange::MoveStop { level } => {
                PositionRequest::TightenStop(self.stop_beyond(account, &live, &level).await?)
            }
        };
        let id = self.trader(account)?.propose_change(&live, request, self.proposal_ttl).await?;
        self.stored_proposal(account, &id).await
    }

    async fn stop_beyond(&self, account: &Account, live: &LiveOrder, level: &EvidenceId) -> Result<Price, Refusal> {
        let market = self.market(account, live.order.symbol.as_str()).await?;
        let level = market.outlook.live_level("stop_level_id", level)?;
        let side = live.order.bracket.side;
        let price = market.last_price.price;
        if !side.is_behind(level.price, price) {
            let behind = side.pick("below", "above");
            let message = format!("a {side} needs its stop's level {behind} the price {price}, and it is {level}");
            return Err(Finding::new(ErrorCode::WrongDirection, message).into());
        }
        Ok(market.outlook.stop_beyond(level, side))
    }

    async fn stored_proposal(&self, account: &Account, id: &ProposalId) -> Result<Proposal, Refusal> {
        self.store.proposal(&account.id, id).await?.ok_or_else(|| not_found(id))
    }
}
