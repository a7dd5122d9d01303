//! What every seed draws on, worked out once.

use jiff::Timestamp;
use lastword_agents::Agent;
use lastword_engine::settings::Settings;
use lastword_gate::{
    names::{Mode, Venue},
    number::Within,
    plan::resolve,
    run::EntryDecision,
};
use lastword_market::{
    Candle, Market,
    setup::Scanner,
    signal::{FrozenContext, Signal},
};
use lastword_venues::simulated;

use crate::{database, models::Models, process::plain_runtime};

/// Every market worker that starts reads the whole history, so it is kept short.
const LONGEST_HISTORY: usize = 150;
const HISTORIES_OF_EACH_KIND: usize = 8;
const MOST_WALKS: u64 = 500;
const START: Timestamp = Timestamp::constant(1_741_564_800, 0);

pub struct Cast {
    /// Each run adds its own markets and mode.
    pub settings: Settings,
    pub crypto: Vec<History>,
    pub stocks: Vec<History>,
    pub models: Models,
    pub database: Vec<u8>,
}

/// Candles of which the last confirms a setup that the `rules` agent takes.
pub struct History {
    pub candles: Vec<Candle>,
    pub setup: FrozenContext,
}

impl Cast {
    pub fn new() -> Cast {
        let mut settings = Settings::default();
        settings.service.warm_up_days = Within::of::<10>();
        settings.service.paper_equity = "100000".parse().unwrap();
        // With these, a short history has setups in it, and levels for a planner to choose from.
        settings.level_section.swing_bars = Within::of::<1>();
        settings.level_section.atr_bars = Within::of::<3>();
        settings.setups.planner_min_rr = "0.3".parse().unwrap();
        let mut cast = Cast {
            settings,
            crypto: Vec::new(),
            stocks: Vec::new(),
            models: Models::new(),
            database: database::template(),
        };
        cast.crypto = cast.histories(Venue::Bybit);
        cast.stocks = cast.histories(Venue::Alpaca);
        cast
    }

    /// Random walks, each up to its first setup that is worth a run.
    fn histories(&self, venue: Venue) -> Vec<History> {
        let timeframe = self.settings.service.timeframe;
        let times = std::iter::successors(Some(START), |time| Some(*time + timeframe.duration()));
        let open_times = Vec::from_iter(times.filter(|time| venue.is_open_at(*time)).take(LONGEST_HISTORY));
        let history_of = |walk| {
            let mut candles = simulated::candles(walk, timeframe, LONGEST_HISTORY);
            candles.iter_mut().zip(&open_times).for_each(|(candle, time)| candle.open_time = *time);
            let (last, setup) = self.scan(venue, &candles).find(|(_, setup)| self.is_worth_a_run(setup))?;
            Some(History { candles: candles[..=last].to_vec(), setup: setup.context })
        };
        let histories = Vec::from_iter((0..MOST_WALKS).filter_map(history_of).take(HISTORIES_OF_EACH_KIND));
        assert_eq!(histories.len(), HISTORIES_OF_EACH_KIND, "too few setups confirm on a short history");
        histories
    }

    /// As a market's worker reads its history. Each setup comes with the index of its candle.
    fn scan(&self, venue: Venue, candles: &[Candle]) -> impl Iterator<Item = (usize, Signal)> {
        let market = Market {
            venue,
            symbol: "SIM".parse().unwrap(),
            timeframe: self.settings.service.timeframe,
            tick: "0.01".parse().unwrap(),
            costs: self.settings.costs.on(venue),
            funding: Default::default(),
        };
        let mut scanner = Scanner::new(market, self.settings.levels(), self.settings.setups.clone());
        candles.iter().enumerate().filter_map(move |(at, candle)| {
            let setup = scanner.push(candle).unwrap()?;
            scanner.conclude(&setup, None, setup.context.terms.as_of);
            Some((at, setup))
        })
    }

    /// It is entered, its market stays open, and an honest planner can set targets for it where planners run.
    fn is_worth_a_run(&self, setup: &Signal) -> bool {
        let terms = &setup.context.terms;
        let stays_open = terms.venue.is_open_at(terms.as_of + self.settings.service.timeframe.duration() * 2);
        let is_promising = plain_runtime().block_on(async {
            let decision = Agent::default().decide_entry(setup, terms.as_of).await.decision;
            let (verdict, _) = self.models.honest().plan(setup, terms.as_of).await;
            let has_targets = !resolve(terms, Mode::Active, Some(&verdict)).triggers.is_empty();
            decision == EntryDecision::Take && (has_targets || !terms.venue.capabilities().runs_planner)
        });
        stays_open && setup.context.baseline_clears_floor && is_promising
    }
}
