//! A replay's management targets: what the service's poller does, once for each candle.

use std::collections::BTreeSet;

use jiff::Timestamp;
use lastword_engine::perps::Agents;
use lastword_gate::{
    ids::{EvaluationId, TargetId},
    manage::TargetStatus,
    names::Side,
    units::Price,
};
use lastword_market::setup::Scanner;
use lastword_perps::{BiasFlip, Due, Firing, LiveOrder, Quiet, Target, Watched};

use super::{
    MarketHistory, NextCandle,
    account::ReplayAccount,
    journal::{Entry, Journal},
};

pub(crate) struct Targets<'a> {
    histories: &'a [MarketHistory],
    /// For each market, its active targets, oldest first.
    active: Vec<Vec<Watched>>,
    /// Two Bitcoin feeds raise one flip once.
    flips_raised: BTreeSet<TargetId>,
    pub last_flip: Option<BiasFlip>,
}

/// What a target that fires looks at, and acts on.
pub(crate) struct Managed<'a, 'j> {
    /// Of the candle's market.
    pub scanner: &'a Scanner,
    pub agents: &'a Agents,
    pub accounts: &'a mut [ReplayAccount],
    pub journal: &'a mut Journal<'j>,
}

impl<'a> Targets<'a> {
    pub fn new(histories: &'a [MarketHistory]) -> Targets<'a> {
        Targets { histories, active: vec![Vec::new(); histories.len()], flips_raised: BTreeSet::new(), last_flip: None }
    }

    /// Watches those of a plan's targets that are active.
    pub fn arm(&mut self, market: usize, targets: &[Target], side: Side) {
        for target in targets.iter().filter(|target| target.status == TargetStatus::Active) {
            self.watch(market, target.clone(), side);
        }
    }

    /// Arms a target for each signal with an open crypto position. It fires at its own market's next candle.
    pub fn raise_bias_flip(&mut self, to: Side, accounts: &[ReplayAccount], now: Timestamp, journal: &mut Journal) {
        let flip = BiasFlip { to, at: now };
        self.last_flip = Some(flip);
        let mut orders = Vec::from_iter(accounts.iter().flat_map(|account| &account.state.orders));
        orders.sort_by(|one, other| one.order.evaluation.cmp(&other.order.evaluation));
        for live in orders {
            if let Some((target, event)) = Target::of_bias_flip(live, flip, now)
                && let Some(market) = self.histories.iter().position(|history| history.market.id() == target.market)
                && self.flips_raised.insert(target.id.clone())
            {
                self.watch(market, target.clone(), live.order.bracket.side);
                journal.note(Entry::NewTarget(target.into()));
                journal.record(event);
            }
        }
    }

    /// Whether the market has any.
    pub fn are_active(&self, market: usize) -> bool {
        !self.active[market].is_empty()
    }

    /// Which of the market's candles can fire none of them.
    pub fn quiet(&self, market: usize, accounts: &[ReplayAccount]) -> Quiet {
        let can_fire = |watched: &&Watched| orders_of(accounts, &watched.target.evaluation_id).any(LiveOrder::is_open);
        self.active[market].iter().filter(can_fire).map(Watched::quiet).fold(Quiet::ALWAYS, Quiet::and)
    }

    /// Fires or cancels each of the market's targets that the candle makes due, and returns them as they ended.
    pub async fn manage(&mut self, next: &NextCandle<'_>, mut managed: Managed<'_, '_>) -> Vec<Target> {
        let now = next.closed_at;
        let mut due = Vec::new();
        for watched in &mut self.active[next.market] {
            let orders = || orders_of(managed.accounts, &watched.target.evaluation_id);
            watched.open_since = orders().filter_map(|live| Some(live.state.life.fill()?.at)).min();
            watched.is_in_play = orders().next().is_some();
            if let Some(what) = watched.due(std::slice::from_ref(next.candle), next.candle.close, now) {
                due.push((watched.target.clone(), what));
            }
        }
        let mut all_ended = Vec::new();
        for (mut target, what) in due {
            let ended = match what {
                Due::Fire(fired_price) => Box::pin(managed.fire(&target, fired_price, next)).await,
                Due::Cancel => {
                    managed.journal.record(target.cancel(now));
                    Some(target)
                }
            };
            if let Some(target) = ended {
                self.active[next.market].retain(|watched| watched.target.id != target.id);
                managed.journal.note(Entry::EndedTarget(target.clone().into()));
                all_ended.push(target);
            }
        }
        all_ended
    }

    fn watch(&mut self, market: usize, target: Target, side: Side) {
        let targets = &mut self.active[market];
        targets.push(Watched { target, side, open_since: None, is_in_play: false });
        targets.sort_by_key(|watched| (watched.target.created_at, watched.target.id.clone()));
    }
}

impl Managed<'_, '_> {
    /// Returns the target as it ends, or `None` if it has no position left to act on.
    async fn fire(&mut self, target: &Target, fired_price: Price, next: &NextCandle<'_>) -> Option<Target> {
        let now = next.closed_at;
        let evaluation = &target.evaluation_id;
        let positions = Vec::from_iter(orders_of(self.accounts, evaluation).filter(|live| live.is_open()).cloned());
        let firing = target.fire(fired_price, &positions, self.scanner, next.candle.close, now)?;
        let Firing { mut target, review, event } = firing;
        self.journal.record(event);

        let run = self.agents.reassess(&review, &self.journal.spending, now).await;
        self.journal.record(target.reassess(run, now));
        if let Some(advice) = target.advice() {
            for account in self.accounts.iter_mut() {
                account.take_advice(evaluation, &advice, now, self.journal);
            }
        }
        target.finish(now);
        Some(target)
    }
}

/// A signal's live orders, on every account.
fn orders_of<'a>(accounts: &'a [ReplayAccount], evaluation: &'a EvaluationId) -> impl Iterator<Item = &'a LiveOrder> {
    accounts.iter().flat_map(|account| &account.state.orders).filter(move |live| live.order.evaluation == *evaluation)
}
