//! Variants with the same `[levels]`, which play history together on one core.

use std::rc::Rc;

use jiff::Timestamp;
use lastword_engine::{perps::Agents, settings::Settings};
use lastword_files::SignalRow;
use lastword_gate::names::Mode;
use lastword_market::{CandleError, setup::Viewpoint};
use lastword_perps::MarketUpdate;

use super::{
    Sweep,
    alarms::Alarms,
    desk::{MarketView, VariantDesk},
    markets::SharedMarket,
    offers::{Cleared, ClearedSetup, Pricing, Setups},
    settings::RuleAgents,
};
use crate::{
    replay::{MarketHistory, NextCandle, freeze_row, in_order, rows_by_market},
    sweep::ScoredTrade,
};

const PROGRESS_STEPS: usize = 50;

pub(super) struct Batch<'a> {
    sweep: &'a Sweep,
    /// These three are by market.
    markets: Vec<SharedMarket<'a>>,
    pricings: Vec<Vec<Pricing>>,
    alarms: Vec<Alarms>,
    agents: Vec<Agents>,
    /// By variant.
    desks: Vec<VariantDesk<'a>>,
    now: Timestamp,
}

/// An outside signal, and what each of its market's pricings makes of it.
struct PricedRow<'a> {
    row: &'a SignalRow,
    outcomes: Vec<RowOutcome>,
}

enum RowOutcome {
    /// It closes nothing either.
    Refused,
    /// It ends its source's other side, and may have an entry to offer.
    Accepted(Option<Box<Cleared>>),
}

impl<'a> Batch<'a> {
    pub fn new(sweep: &'a Sweep, variants: &[Settings]) -> Batch<'a> {
        let histories = &sweep.histories;
        let mut pricings = Vec::from_iter(histories.iter().map(|_| Vec::new()));
        let mut rule_agents = Vec::new();
        let mut desks = Vec::new();
        for settings in variants {
            let agents = place_among(&mut rule_agents, RuleAgents::of(settings));
            let mut views = Vec::new();
            for (MarketHistory { market, .. }, pricings) in histories.iter().zip(&mut pricings) {
                let costs = settings.costs.on(market.venue);
                let viewpoint = Viewpoint::new(settings.setups.clone(), &market.symbol, costs);
                let is_active = settings.mode.on(market.venue) == Mode::Active;
                let mode = if is_active { Mode::Active } else { Mode::Deterministic };
                let pricing = place_among(pricings, Pricing { viewpoint: viewpoint.pricing(), mode, agents });
                views.push(MarketView { viewpoint, pricing });
            }
            desks.push(VariantDesk::new(settings, views, agents, histories));
        }

        let levels = variants.first().map(Settings::levels).unwrap_or_default();
        let signals = rows_by_market(sweep.signals.as_deref().unwrap_or_default(), histories);
        let markets = histories.iter().zip(signals).enumerate().map(|(place, (history, signals))| {
            SharedMarket::new(history, signals, levels, desks.iter().map(|desk| &desk.views[place].viewpoint))
        });
        Batch {
            sweep,
            markets: markets.collect(),
            pricings,
            alarms: histories.iter().map(|_| Alarms::new(variants.len())).collect(),
            agents: rule_agents.iter().map(RuleAgents::build).collect(),
            desks,
            now: Timestamp::MIN,
        }
    }

    /// Returns each variant's trades. `on_progress` is told each further share of the history that has been played.
    pub async fn play(mut self, on_progress: impl Fn(f64)) -> Result<Vec<Vec<ScoredTrade>>, CandleError> {
        let histories = &self.sweep.histories;
        for (history, market) in histories.iter().zip(&mut self.markets) {
            for candle in &history.earlier {
                market.scan(candle)?;
            }
        }
        let total: usize = histories.iter().map(|history| history.candles.len()).sum();
        let step = total.div_ceil(PROGRESS_STEPS);
        let candles = histories.iter().map(|history| (history.candles.as_slice(), history.market.timeframe));
        let finer = histories.iter().map(|history| match &history.finer {
            Some(finer) => (finer.candles.as_slice(), finer.timeframe),
            None => (&[][..], history.market.timeframe),
        });
        let mut finer = in_order(finer.collect()).peekable();
        for (next, played) in in_order(candles.collect()).zip(1_usize..) {
            while let Some(short) = finer.next_if(|short| short.closed_at <= next.closed_at) {
                self.play_finer(&short).await;
            }
            self.play_candle(&next).await?;
            if played.is_multiple_of(step) {
                on_progress(step as f64 / total as f64);
            }
        }
        Ok(self.desks.into_iter().map(|desk| desk.trades).collect())
    }

    async fn play_candle(&mut self, next: &NextCandle<'_>) -> Result<(), CandleError> {
        self.move_on_to(next);
        let now = next.closed_at;
        let market = &mut self.markets[next.market];
        let has_new_tick = market.scan(next.candle)?;
        market.mark_close(next);
        let rows = market.take_signals(now);
        let rows = self.price_rows(rows, next).await;
        let setups = self.price_setups(next).await;

        let scanner = &self.markets[next.market].scanner;
        let bias_flip = scanner.common().bitcoin_bias_flip();
        let mut awake = self.alarms[next.market].ringing(next.candle, now);
        if !rows.is_empty() {
            awake.extend(0..self.desks.len());
        } else if has_new_tick || bias_flip.is_some() {
            awake.extend(self.variants_that(VariantDesk::has_orders));
        } else if scanner.has_lost_a_zone() {
            awake.extend(self.variants_that(VariantDesk::has_a_waiting_entry));
        }
        awake.extend((0..setups.len()).filter(|variant| setups[*variant].is_some()));
        awake.sort();
        awake.dedup();

        for variant in awake {
            let desk = &mut self.desks[variant];
            let view = &desk.views[next.market];
            let pricing = view.pricing;
            let scanner = self.markets[next.market].scanner.seen_from(&view.viewpoint);
            desk.catch_up(&self.markets);
            desk.fill_orders(&scanner, next);
            if let Some(to) = bias_flip {
                desk.raise_bias_flip(to, now);
            }
            desk.review_entries(MarketUpdate { scanner: &scanner, candle: Some(next.candle) }, now);
            if let Some(Some(setup)) = setups.get(variant) {
                desk.offer(&setup.cleared, next);
            }
            desk.judge_exits(now);
            desk.manage(&scanner, &self.agents, next).await;
            for PricedRow { row, outcomes } in &rows {
                let RowOutcome::Accepted(cleared) = &outcomes[pricing] else { continue };
                desk.make_way_for(&row.request, now);
                if let Some(cleared) = cleared {
                    desk.offer(cleared, next);
                }
            }
            self.put_to_sleep(variant);
        }
        Ok(())
    }

    async fn play_finer(&mut self, next: &NextCandle<'_>) {
        self.move_on_to(next);
        self.markets[next.market].mark_close(next);
        for variant in self.alarms[next.market].ringing(next.candle, next.closed_at) {
            let desk = &mut self.desks[variant];
            let scanner = self.markets[next.market].scanner.seen_from(&desk.views[next.market].viewpoint);
            desk.catch_up(&self.markets);
            desk.fill_orders_on_finer(&scanner, next);
            desk.manage(&scanner, &self.agents, next).await;
            self.put_to_sleep(variant);
        }
    }

    /// Sets the clock to a candle's close. An entry does not wait out a gap in the history, to fill after it.
    fn move_on_to(&mut self, next: &NextCandle) {
        if self.markets[next.market].has_a_gap_before(next.candle) {
            let now = self.now.max(next.candle.open_time);
            for variant in self.variants_that(VariantDesk::has_orders) {
                let desk = &mut self.desks[variant];
                let scanner = self.markets[next.market].scanner.seen_from(&desk.views[next.market].viewpoint);
                desk.catch_up(&self.markets);
                desk.review_entries(MarketUpdate { scanner: &scanner, candle: None }, now);
                self.put_to_sleep(variant);
            }
        }
        self.now = next.closed_at;
    }

    fn put_to_sleep(&mut self, variant: usize) {
        let desk = &mut self.desks[variant];
        desk.book_trades();
        let everywhere = desk.quiet_everywhere();
        for (place, (market, alarms)) in self.markets.iter().zip(&mut self.alarms).enumerate() {
            alarms.set(variant, everywhere.and(desk.quiet_in(place, market)));
        }
    }

    /// For each variant, the setup that it has to offer. It is empty if the candle has confirmed no POI.
    async fn price_setups(&self, next: &NextCandle<'_>) -> Vec<Option<Rc<ClearedSetup>>> {
        let scanner = &self.markets[next.market].scanner;
        let mut by_variant = Vec::new();
        if self.sweep.signals.is_none() && scanner.has_candidates() {
            let mut setups = Setups::new(scanner, &self.pricings[next.market], &self.agents, next.closed_at);
            for desk in &self.desks {
                let view = &desk.views[next.market];
                let setup = setups.cleared_for(&view.viewpoint, view.pricing).await;
                by_variant.push(setup.filter(|setup| desk.could_take(&setup.cleared)));
            }
        }
        by_variant
    }

    async fn price_rows(&self, rows: Vec<&'a SignalRow>, next: &NextCandle<'_>) -> Vec<PricedRow<'a>> {
        let mut priced = Vec::new();
        for row in rows {
            let mut outcomes = Vec::new();
            for pricing in &self.pricings[next.market] {
                let scanner = self.markets[next.market].scanner.seen_from(&pricing.viewpoint);
                outcomes.push(match freeze_row(row, &scanner, next) {
                    Err(_) => RowOutcome::Refused,
                    Ok(None) => RowOutcome::Accepted(None),
                    Ok(Some(signal)) => {
                        let cleared = Box::pin(Cleared::of(&signal, pricing, &self.agents, next.closed_at)).await;
                        RowOutcome::Accepted(cleared.map(Box::new))
                    }
                });
            }
            priced.push(PricedRow { row, outcomes });
        }
        priced
    }

    fn variants_that(&self, is_wanted: impl Fn(&VariantDesk<'a>) -> bool) -> Vec<usize> {
        (0..self.desks.len()).filter(|variant| is_wanted(&self.desks[*variant])).collect()
    }
}

/// Where `item` is in a list of distinct ones, which it joins if it is new. Alike ones come together, so the search
/// runs backward.
fn place_among<T: PartialEq>(distinct: &mut Vec<T>, item: T) -> usize {
    distinct.iter().rposition(|known| *known == item).unwrap_or_else(|| {
        distinct.push(item);
        distinct.len() - 1
    })
}
