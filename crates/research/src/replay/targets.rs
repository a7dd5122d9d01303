//! A replay's management targets: what the service's poller does, once for each candle.

use lastword_gate::{ids::EvaluationId, manage::TargetStatus, names::Side, units::Price};
use lastword_perps::{Due, Evaluation, Firing, LiveOrder, Target, Watched};

use super::{NextCandle, account::ReplayAccount, desk::ReplayDesk, journal::Entry};

impl ReplayDesk<'_> {
    pub fn arm_targets(&mut self, market: usize, evaluation: &Evaluation) {
        for target in evaluation.targets.iter().filter(|target| target.status == TargetStatus::Active) {
            self.watch(market, target.clone(), evaluation.row.side);
        }
    }

    /// Arms a target for each signal with an open crypto position. It fires at its own market's next candle.
    pub fn raise_bias_flip(&mut self, to: Side) {
        let mut orders = Vec::from_iter(self.accounts.iter().flat_map(|account| account.state.orders.clone()));
        orders.sort_by(|one, other| one.order.evaluation.cmp(&other.order.evaluation));
        for live in orders {
            if let Some((target, event)) = Target::of_bias_flip(&live, to, self.now, self.now)
                && let Some(market) = self.markets.iter().position(|it| it.scanner.market().id() == target.market)
                && self.flips_raised.insert(target.id.clone())
            {
                self.watch(market, target.clone(), live.order.bracket.side);
                self.journal.note(Entry::NewTarget(target.into()));
                self.journal.record(event);
            }
        }
    }

    /// Fires or cancels each of the market's targets that the candle makes due.
    pub async fn manage(&mut self, next: &NextCandle<'_>) {
        let price = next.candle.close;
        let mut due = Vec::new();
        for watched in &mut self.markets[next.market].targets {
            let orders = || orders_of(&self.accounts, &watched.target.evaluation_id);
            watched.open_since = orders().filter_map(|live| Some(live.state.life.fill()?.at)).min();
            watched.is_in_play = orders().next().is_some();
            if let Some(what) = watched.due(std::slice::from_ref(next.candle), price, self.now) {
                due.push((watched.target.clone(), what));
            }
        }
        for (mut target, what) in due {
            match what {
                Due::Fire(fired_price) => Box::pin(self.fire(next.market, &target, fired_price, price)).await,
                Due::Cancel => {
                    let event = target.cancel(self.now);
                    self.journal.record(event);
                    self.end(next.market, target);
                }
            }
        }
    }

    async fn fire(&mut self, market: usize, target: &Target, fired_price: Price, price: Price) {
        let evaluation = &target.evaluation_id;
        let positions = Vec::from_iter(orders_of(&self.accounts, evaluation).filter(|live| live.is_open()).cloned());
        let firing = target.fire(fired_price, &positions, &self.markets[market].scanner, price, self.now);
        let Some(Firing { mut target, review, event }) = firing else { return };
        self.journal.record(event);

        let run = self.replay.agents.reassess(&review, &self.journal.spending, self.now).await;
        self.journal.record(target.reassess(run, self.now));
        if let Some(advice) = target.advice() {
            for account in &mut self.accounts {
                account.take_advice(evaluation, &advice, self.now, &mut self.journal);
            }
        }
        target.finish(self.now);
        self.end(market, target);
    }

    fn watch(&mut self, market: usize, target: Target, side: Side) {
        let targets = &mut self.markets[market].targets;
        targets.push(Watched { target, side, open_since: None, is_in_play: false });
        targets.sort_by_key(|watched| (watched.target.created_at, watched.target.id.clone()));
    }

    fn end(&mut self, market: usize, target: Target) {
        self.markets[market].targets.retain(|watched| watched.target.id != target.id);
        self.journal.note(Entry::EndedTarget(target.into()));
    }
}

/// A signal's live orders, on every account.
fn orders_of<'a>(accounts: &'a [ReplayAccount], evaluation: &'a EvaluationId) -> impl Iterator<Item = &'a LiveOrder> {
    accounts.iter().flat_map(|account| &account.state.orders).filter(move |live| live.order.evaluation == *evaluation)
}
