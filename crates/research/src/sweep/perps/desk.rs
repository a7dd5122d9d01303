//! One variant's accounts. On a candle that it is woken for, it does what a replay's desk does, in the same order.

use jiff::Timestamp;
use lastword_engine::{perps::Agents, settings::Settings};
use lastword_gate::{ids::EvaluationId, names::Side};
use lastword_market::{
    outside::SignalRequest,
    setup::{Scanner, Viewpoint},
};
use lastword_perps::{LiveOrder, MarketUpdate, Quiet, paper::Mark};

use super::{markets::SharedMarket, offers::Cleared};
use crate::{
    replay::{Journal, Managed, MarketHistory, NextCandle, ReplayAccount, Targets},
    sweep::ScoredTrade,
};

pub(super) struct VariantDesk<'a> {
    /// For each market.
    pub views: Vec<MarketView>,
    /// Which of the batch's sets of agents it asks.
    pub agents: usize,
    pub trades: Vec<ScoredTrade>,
    accounts: Vec<ReplayAccount>,
    targets: Targets<'a>,
    journal: Journal<'static>,
    /// When each signal that still has an order was taken.
    taken: Vec<(EvaluationId, Timestamp)>,
    /// A trade has closed since its waiting entries were last held against the day's losses.
    owes_a_review: bool,
}

/// How a variant sees one market.
pub(super) struct MarketView {
    pub viewpoint: Viewpoint,
    /// Its place among that market's pricings.
    pub pricing: usize,
}

impl<'a> VariantDesk<'a> {
    pub fn new(settings: &Settings, views: Vec<MarketView>, agents: usize, histories: &'a [MarketHistory]) -> Self {
        VariantDesk {
            views,
            agents,
            trades: Vec::new(),
            accounts: settings.replay_accounts.iter().map(ReplayAccount::new).collect(),
            targets: Targets::new(histories),
            journal: Journal::new(None),
            taken: Vec::new(),
            owes_a_review: false,
        }
    }

    /// With none, nothing but a signal can change it. Even its day can begin later, since its equity stands still.
    pub fn has_orders(&self) -> bool {
        self.orders().next().is_some()
    }

    pub fn has_a_waiting_entry(&self) -> bool {
        self.orders().any(LiveOrder::awaits_fill)
    }

    /// False if each of its accounts would refuse the offer for its reward to risk, whatever else were so.
    pub fn could_take(&self, cleared: &Cleared) -> bool {
        self.accounts.iter().any(|account| cleared.rr >= account.state.limits.min_rr_ratio)
    }

    /// Gives its accounts the prices that they slept through, of each market that they have an order in.
    pub fn catch_up(&mut self, markets: &[SharedMarket]) {
        for account in &mut self.accounts {
            for live in &account.state.orders {
                let is_its_own = |(market, _): &(&SharedMarket, _)| market.market().symbol == live.order.symbol;
                if let Some((SharedMarket { mark: Some(mark), .. }, view)) =
                    markets.iter().zip(&self.views).find(is_its_own)
                {
                    account.ledger.mark(&live.order.symbol, Mark { costs: view.viewpoint.costs, ..*mark });
                }
            }
        }
    }

    pub fn review_entries(&mut self, update: MarketUpdate, now: Timestamp) {
        for account in &mut self.accounts {
            account.review_entries(update, now, &mut self.journal);
        }
    }

    pub fn fill_orders(&mut self, scanner: &Scanner, next: &NextCandle) {
        self.owes_a_review = false;
        for account in &mut self.accounts {
            account.fill_orders(scanner.market(), next.candle, next.closed_at, &mut self.journal);
        }
    }

    pub fn fill_orders_on_finer(&mut self, scanner: &Scanner, next: &NextCandle) {
        for account in &mut self.accounts {
            if account.fill_orders(scanner.market(), next.candle, next.closed_at, &mut self.journal) {
                account.review_losses(next.closed_at, &mut self.journal);
            }
        }
    }

    pub fn raise_bias_flip(&mut self, to: Side, now: Timestamp) {
        self.targets.raise_bias_flip(to, &self.accounts, now, &mut self.journal);
    }

    pub fn make_way_for(&mut self, request: &SignalRequest, now: Timestamp) {
        for account in &mut self.accounts {
            account.make_way_for(request, now, &mut self.journal);
        }
    }

    pub fn offer(&mut self, Cleared { offer, targets, .. }: &Cleared, next: &NextCandle) {
        let mut was_taken = false;
        for account in &mut self.accounts {
            was_taken |= account.offer(offer, next.closed_at, &mut self.journal);
        }
        if was_taken {
            self.targets.arm(next.market, targets, offer.plan.bracket().side);
            self.taken.push((offer.evaluation.clone(), next.closed_at));
        }
    }

    pub fn judge_exits(&mut self, now: Timestamp) {
        for account in &mut self.accounts {
            account.judge_exits(now, &mut self.journal);
        }
    }

    pub async fn manage(&mut self, scanner: &Scanner, agents: &[Agents], next: &NextCandle<'_>) {
        if self.targets.are_active(next.market) {
            let agents = &agents[self.agents];
            let managed = Managed { scanner, agents, accounts: &mut self.accounts, journal: &mut self.journal };
            self.targets.manage(next, managed).await;
        }
    }

    /// Keeps the result of each trade that has closed, and forgets the rest of every order that has ended.
    pub fn book_trades(&mut self) {
        for trade in self.journal.take_trades() {
            let taken = self.taken.iter().find(|(signal, _)| *signal == trade.evaluation_id);
            let placed_at = taken.map_or(trade.opened_at, |(_, at)| *at);
            self.trades.push(ScoredTrade { placed_at, closed_at: trade.closed_at, r: trade.r });
            self.owes_a_review = true;
        }
        let orders = || self.accounts.iter().flat_map(|account| &account.state.orders);
        self.taken.retain(|(signal, _)| orders().any(|live| live.order.evaluation == *signal));
        for account in &mut self.accounts {
            account.ledger.keep_finished(|_| false);
        }
    }

    /// For how long no candle of any market matters, whatever its prices.
    pub fn quiet_everywhere(&self) -> Quiet {
        let is_being_closed = self.orders().any(|live| live.wishes.wants_close());
        if is_being_closed || (self.owes_a_review && self.has_a_waiting_entry()) {
            return Quiet::NEVER;
        }
        let trading = self.accounts.iter().filter(|account| !account.state.orders.is_empty());
        trading.map(ReplayAccount::day_ends).min().map_or(Quiet::ALWAYS, Quiet::until)
    }

    /// Which candles of the market at this place can change none of its orders there.
    pub fn quiet_in(&self, place: usize, market: &SharedMarket) -> Quiet {
        let is_there = |live: &&LiveOrder| live.order.symbol == market.market().symbol;
        if !self.orders().any(|live| is_there(&live)) {
            return Quiet::ALWAYS;
        }
        let scanner = market.scanner.seen_from(&self.views[place].viewpoint);
        let mut quiet = self.targets.quiet(place, &self.accounts);
        for account in &self.accounts {
            quiet = quiet.and(account.ledger.quiet(scanner.market()));
            for live in account.state.orders.iter().filter(is_there) {
                quiet = quiet.and(live.quiet(&scanner, &account.state.limits));
            }
        }
        quiet
    }

    fn orders(&self) -> impl Iterator<Item = &LiveOrder> {
        self.accounts.iter().flat_map(|account| &account.state.orders)
    }
}
