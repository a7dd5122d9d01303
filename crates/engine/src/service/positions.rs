//! One position or entry, changed by its owner. Every door stores the wish here, and shows how far it has got.

use std::{fmt, slice, sync::Arc, time::Duration};

use lastword_gate::{
    ids::{OrderId, Symbol},
    manage::{Adjustment, PositionRequest},
    proposal::{Refusal, RefusalCode},
};
use lastword_perps::{
    LiveOrder,
    account::{Progress, no_position},
};
use lastword_store::Account;
use tokio::time::{Instant, sleep, timeout};

use super::{
    Member, Service,
    halts::{BRIEF_WAIT, LOOK_EVERY, TRY_EVERY},
};

/// How long a door stays with a wish once it is stored.
#[derive(Debug, Clone, Copy)]
pub enum Patience {
    /// A few seconds, for a door of a running service, whose workers carry on afterwards.
    Brief,
    /// For a command, which may be the only process there is. It starts no try after this long, and cuts none short.
    StandingIn(Duration),
}

/// What was ordered, and what has come of it so far.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PositionChange {
    /// With its price on the venue's tick, or its quantity on the venue's lot.
    pub adjustment: Adjustment,
    pub progress: Progress,
    pub order: LiveOrder,
}

impl fmt::Display for PositionChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = match self.progress {
            Progress::Done => "Done",
            Progress::Pending => "Not done yet, but stored, and a running service keeps trying",
            Progress::TooLate => "Too late",
        };
        write!(f, "{verdict}: {}. {}: {}", self.adjustment, self.order.order.account, self.order)
    }
}

impl Service {
    /// Checks a request for an order of one of `accounts`, stores it as a wish, and pursues it. Anyone else's order is
    /// not found.
    pub async fn change_position(
        &self,
        accounts: &[Account],
        id: &OrderId,
        request: PositionRequest,
        patience: Patience,
    ) -> Result<PositionChange, Refusal> {
        let live = self.order(accounts, id).await?.ok_or_else(|| no_position(id))?;
        let account = accounts.iter().find(|account| account.id == live.order.account);
        let account = account.ok_or_else(|| no_position(id))?;
        let member = self.member(account).ok_or_else(|| no_position(id))?;
        let adjustment = member.trader.request(&live, request).await?;
        match patience {
            Patience::Brief => self.follow_briefly(member, id, adjustment).await,
            Patience::StandingIn(patience) => {
                let accounts = slice::from_ref(account);
                self.stand_in(accounts).await?;
                self.keep_standing_in(accounts, self.see_through(&member, id, adjustment, patience)).await?
            }
        }
    }

    /// The id that a person means by `typed`: an order's own, or the symbol of the only live order of `accounts` in it.
    pub async fn order_named(&self, accounts: &[Account], typed: &str) -> Result<OrderId, Refusal> {
        let typed = typed.trim().replace('\0', "");
        let Ok(symbol) = typed.parse::<Symbol>() else { return Ok(OrderId::new(typed)) };
        let mut found = Vec::new();
        for account in accounts {
            let orders = self.store.live_orders(&account.id).await?.into_iter().map(|live| live.order);
            found.extend(orders.filter(|order| order.symbol.is_same_market(&symbol)));
        }
        match &found[..] {
            [] => Ok(OrderId::new(typed)),
            [only] => Ok(only.id.clone()),
            several => {
                let choices = Vec::from_iter(several.iter().map(|order| format!("{} on {}", order.id, order.account)));
                let cause = format!("{} accounts have an order in {symbol}", several.len());
                Err(RefusalCode::InvalidArgument.because(cause, format!("Name one by its id: {}.", choices.join(", "))))
            }
        }
    }

    async fn follow_briefly(
        &self,
        member: Arc<Member>,
        id: &OrderId,
        adjustment: Adjustment,
    ) -> Result<PositionChange, Refusal> {
        let deadline = Instant::now() + BRIEF_WAIT;
        let order = id.clone();
        // It is not dropped with the request, since a close that is cut short can leave a position bare.
        let first_try = tokio::spawn(async move { try_once(&member, &order).await });
        let _ = timeout(BRIEF_WAIT, first_try).await;
        loop {
            let change = self.position_change(id, adjustment).await?;
            let has_failed = !change.order.state.alerts.is_empty();
            if change.progress != Progress::Pending || has_failed || Instant::now() >= deadline {
                return Ok(change);
            }
            sleep(LOOK_EVERY).await;
        }
    }

    async fn see_through(
        &self,
        member: &Member,
        id: &OrderId,
        adjustment: Adjustment,
        patience: Duration,
    ) -> Result<PositionChange, Refusal> {
        let deadline = Instant::now() + patience;
        loop {
            try_once(member, id).await;
            let change = self.position_change(id, adjustment).await?;
            if change.progress != Progress::Pending || Instant::now() >= deadline {
                return Ok(change);
            }
            sleep(TRY_EVERY).await;
        }
    }

    async fn position_change(&self, id: &OrderId, adjustment: Adjustment) -> Result<PositionChange, Refusal> {
        let order = self.as_shown(self.store.order(id).await?.ok_or_else(|| no_position(id))?);
        Ok(PositionChange { adjustment, progress: order.progress_of(adjustment), order })
    }
}

/// A process that lacks the account's keys leaves the wish to one that has them.
async fn try_once(member: &Member, id: &OrderId) {
    if member.fault.is_none() {
        member.trader.make_first_try(id, &mut Vec::new()).await;
    }
}
