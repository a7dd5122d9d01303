//! Gathers the facts that the gate needs: first from the broker, and then from the store under the account's lock.

use std::{ops::RangeInclusive, sync::Arc};

use jiff::civil::Date;
use lastword_gate::{
    ids::{PositionId, Symbol},
    options::{
        ApprovedSpread, AtRisk, Commitments, Facts, Funds, Headroom, OrderPurpose, Terms, Usd, approve,
        require_may_open, require_open,
    },
    proposal::Refusal,
};
use lastword_options::{Chain, Position, PositionStatus, grouping::Outside, performance::Floor};
use lastword_store::{LockedAccount, StoreError, Tx};
use lastword_venues::{Funding, Lane, in_lane};

use super::{OptionsDesk, expiries_of, reconcile::CLOSED_READ};
use crate::venue_call::in_time;

/// What the gate needs from the broker. It is read before the account's lock is taken, so that a slow broker never
/// holds that.
pub(super) struct BrokerFacts {
    pub chain: Arc<Chain>,
    funds: Funds,
    market_is_open: bool,
    outside: Outside,
}

/// What an account could take on in one ticker. It is read without the lock, for narrowing a search.
pub(super) struct Room {
    pub headroom: Headroom,
    pub commitments: Commitments,
    /// What any entry would be refused with.
    pub no_entry: Option<Refusal>,
}

/// Terms that passed the gate, and the room that the account had for them.
pub(super) struct Judged {
    pub approved: ApprovedSpread,
    pub headroom: Headroom,
}

impl OptionsDesk {
    pub(super) async fn read_broker(
        &self,
        ticker: &Symbol,
        expiries: RangeInclusive<Date>,
    ) -> Result<BrokerFacts, Refusal> {
        let outside = self.compare_holdings().await?.unwrap_or_default();
        let funds = self.funds().await?;
        let market_is_open = in_time(self.broker.market_is_open()).await?;
        Ok(BrokerFacts { chain: self.chain(ticker, expiries).await?, funds, market_is_open, outside })
    }

    /// Reads only what an exit needs. No limit applies to one, so it does not wait for the account's funds or fail with
    /// them.
    pub(super) async fn read_broker_for_exit(
        &self,
        ticker: &Symbol,
        expiries: RangeInclusive<Date>,
    ) -> Result<BrokerFacts, Refusal> {
        let read = async {
            let outside = self.compare_holdings().await?.unwrap_or_default();
            require_open(in_time(self.broker.market_is_open()).await?)?;
            let chain = self.chain(ticker, expiries).await?;
            Ok(BrokerFacts { chain, funds: Funds::paper(Usd::ZERO), market_is_open: true, outside })
        };
        in_lane(Lane::Exit, read).await
    }

    pub(super) async fn read_broker_for(&self, ticker: &Symbol, terms: &Terms) -> Result<BrokerFacts, Refusal> {
        let expiries = match terms {
            Terms::Exit { held, .. } => return self.read_broker_for_exit(ticker, expiries_of([&held.condor])).await,
            Terms::Entry { condor, .. } | Terms::Reopen { condor, .. } => expiries_of([condor]),
            Terms::Roll(roll) => expiries_of([&roll.held.condor, &roll.to]),
        };
        self.read_broker(ticker, expiries).await
    }

    async fn funds(&self) -> Result<Funds, Refusal> {
        Ok(self.funds_and_unvalued().await?.0)
    }

    /// The account's funds, as its broker reports them. A paper account's are worked out from its positions, and the
    /// number is how many of those have no value, and count at their worst.
    pub(super) async fn funds_and_unvalued(&self) -> Result<(Funds, usize), Refusal> {
        let starting_cash = match in_time(self.broker.funding()).await? {
            Funding::Reported(funds) => return Ok((funds, 0)),
            Funding::Paper { starting_cash } => starting_cash,
        };
        let mut tx = self.store.begin().await?;
        let positions = tx.positions(&self.account, 0).await?;
        let realised = tx.realised_on_condors(&self.account).await?;
        // It holds SQLite's only connection, and the broker may be slow.
        drop(tx);
        let valued = self.valued(positions).await;
        let equity = Floor::of(starting_cash + realised, valued.iter().map(|(position, value)| (position, value.pnl)));
        Ok((Funds::paper(equity.amount), equity.unknown))
    }

    /// What each position, working entry and whole structure at the broker can lose, apart from the one position that is
    /// being replaced.
    pub(super) async fn at_risk(
        &self,
        tx: &mut Tx,
        replaced: Option<&PositionId>,
        outside: &Outside,
    ) -> Result<Vec<AtRisk>, StoreError> {
        let mut at_risk = Vec::new();
        for group in &outside.groups {
            let max_loss = group.held().max_loss();
            at_risk.push(AtRisk { max_loss, ticker: group.ticker.clone(), is_working_order: false });
        }
        for position in tx.positions(&self.account, 0).await? {
            if Some(&position.id) != replaced {
                at_risk.push(AtRisk { max_loss: position.at_risk(), ticker: position.ticker, is_working_order: false });
            }
        }
        for order in tx.spread_orders(&self.account, 0).await? {
            if matches!(order.purpose, OrderPurpose::Entry(_)) {
                at_risk.push(AtRisk { max_loss: order.max_loss, ticker: order.ticker, is_working_order: true });
            }
        }
        Ok(at_risk)
    }

    /// Every contract that the account holds or may be about to, apart from the legs of the position being replaced.
    pub(super) async fn commitments(
        &self,
        tx: &mut Tx,
        replaced: Option<&PositionId>,
        outside: &Outside,
    ) -> Result<Commitments, StoreError> {
        let mut commitments = Commitments::default();
        for (contract, held) in outside.contracts.clone() {
            if held > 0 { commitments.add_long(contract) } else { commitments.add_short(contract) }
        }
        for position in tx.positions(&self.account, CLOSED_READ).await? {
            if Some(&position.id) != replaced {
                commitments.add_legs(position.held.legs().into_iter().filter(|_| position.has_legs));
                commitments.add_legs(position.reopening.iter().flat_map(|next| next.condor.opening_legs(None)));
            }
            for wing in position.left_to_expire {
                commitments.add_long(wing);
            }
        }
        for order in tx.spread_orders(&self.account, 0).await? {
            if let OrderPurpose::RollClose { then_open, .. } = &order.purpose {
                commitments.add_legs(then_open.opening_legs(None));
            }
            commitments.add_legs(order.legs);
        }
        Ok(commitments)
    }

    pub(super) async fn room(&self, ticker: &Symbol, replaced: Option<&PositionId>) -> Result<Room, Refusal> {
        let outside = self.compare_holdings().await?.unwrap_or_default();
        let funds = self.funds().await?;
        let account = self.store.account(&self.account).await?;
        let mut tx = self.store.begin().await?;
        let at_risk = self.at_risk(&mut tx, replaced, &outside).await?;
        let obstacle = obstacle_to_entry(ticker, &outside, &tx.positions(&self.account, 0).await?);
        Ok(Room {
            headroom: account.settings.risk_profile.headroom(&funds, &at_risk, Some(ticker)),
            commitments: self.commitments(&mut tx, replaced, &outside).await?,
            no_entry: require_may_open(account.halt.as_deref(), funds.options_level, obstacle.as_deref()).err(),
        })
    }

    /// Puts terms to the gate. `position` is the one that they close or roll.
    pub(super) async fn judge(
        &self,
        locked: &mut LockedAccount,
        terms: &Terms,
        position: Option<&PositionId>,
        broker_facts: &BrokerFacts,
    ) -> Result<Judged, Refusal> {
        let BrokerFacts { chain, funds, market_is_open, outside } = broker_facts;
        let positions = locked.tx.positions(&self.account, 0).await?;
        let obstacle = obstacle_to_entry(&chain.ticker, outside, &positions);
        let at_risk = self.at_risk(&mut locked.tx, position, outside).await?;
        let commitments = self.commitments(&mut locked.tx, position, outside).await?;
        let headroom = locked.account.settings.risk_profile.headroom(funds, &at_risk, Some(&chain.ticker));

        let facts = Facts {
            quotes: chain.as_ref(),
            headroom,
            commitments: &commitments,
            options_level: funds.options_level,
            halt: locked.account.halt.as_deref(),
            market_is_open: *market_is_open,
            quoted_at: chain.feed.can_go_stale().then_some(chain.as_of),
            obstacle: obstacle.as_deref(),
            now: self.now(),
        };
        Ok(Judged { approved: approve(terms, &facts)?, headroom })
    }
}

/// Why the account's risk in a ticker is not known, if it is not.
fn obstacle_to_entry(ticker: &Symbol, outside: &Outside, positions: &[Position]) -> Option<String> {
    if let Some(contract) = outside.loose.keys().find(|contract| contract.root.underlying() == ticker.as_str()) {
        return Some(format!("the account holds {contract}, which is in no position of ours and in no whole spread"));
    }
    let broken = positions.iter().find(|held| held.status == PositionStatus::Broken && held.ticker == *ticker)?;
    Some(format!("position {} has lost a leg, so its risk is not known", broken.id))
}
