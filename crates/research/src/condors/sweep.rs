//! Replays every variant of some filters and exit rules, and walks forward over their trades.

use std::{num::NonZero, ops::Range};

use jiff::{Timestamp, civil::Date};
use lastword_engine::options::{Criteria, SearchRequest};
use lastword_gate::{
    ids::Symbol,
    number::Within,
    options::{Usd, new_york},
    proposal::Refusal,
    trading_days::is_trading_day,
    units::Fraction,
};
use lastword_options::{
    Assumptions, ExitRules,
    search::{Filters, RankBy},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use super::{CondorReplay, CondorReport, Outcome, ReplayedCondor, broker::CLOSE};
use crate::sweep::{FoldError, Grid, GridError, ScoredTrade, SweepReport, Variant, WalkForward};

/// A saved strategy's filter, which has no value that could be typed.
const NOT_A_KEY: &str = "shape";

pub struct CondorSweep {
    /// The replay with nothing varied.
    pub base: CondorReplay,
    pub grid: Grid,
    pub folds: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct CondorSweepReport {
    pub ticker: Symbol,
    pub from: Date,
    pub to: Date,
    pub fill: Fraction,
    #[serde(flatten)]
    pub sweep: SweepReport,
}

#[derive(Debug, thiserror::Error)]
pub enum CondorSweepError {
    #[error(transparent)]
    Grid(#[from] GridError),
    #[error(transparent)]
    Folds(#[from] FoldError),
    #[error(
        "too few trades for --folds {folds}: no variant can make more than {most} in this history, and it takes \
         {needed}; give more history, a higher --max-open, or fewer folds"
    )]
    TooShort { folds: usize, most: usize, needed: usize },
    #[error(transparent)]
    Replay(#[from] Refusal),
    #[error("a replay crashed: {0}")]
    Crashed(#[from] tokio::task::JoinError),
}

/// What can be varied, each under the name of its option.
#[derive(Serialize, Deserialize)]
struct Varied {
    #[serde(flatten)]
    filters: Filters,
    rank_by: Option<RankBy>,
    volatility: Option<f64>,
    max_open: Within<1, 100>,
    #[serde(flatten)]
    exit_rules: ExitRules,
}

/// One replay's trades.
#[derive(Default)]
struct Scored {
    trades: Vec<ScoredTrade>,
    /// Those that ended with no result in R.
    unscored: usize,
}

impl CondorSweep {
    /// Refuses an unknown key, and a value that its option would refuse. It needs no history.
    pub fn check(grid: &Grid) -> Result<(), GridError> {
        let blank = json!(Varied {
            filters: Filters::default(),
            rank_by: None,
            volatility: None,
            max_open: Within::of::<1>(),
            exit_rules: ExitRules::default(),
        });
        let keys = blank.as_object().into_iter().flat_map(|keys| keys.keys().map(String::as_str));
        let keys = Vec::from_iter(keys.filter(|key| *key != NOT_A_KEY));
        for axis in grid.axes() {
            for variant in axis.alone() {
                if !keys.contains(&axis.key.as_str()) {
                    return Err(variant.refused(format!("there is no such key; the keys are {}", keys.join(", "))));
                }
                variant.read::<Varied>(blank.clone())?.check().map_err(|cause| variant.refused(cause))?;
            }
        }
        Ok(())
    }

    /// Replays the variants on all cores. `on_progress` is told how many are done.
    pub async fn run(&self, on_progress: impl Fn(usize)) -> Result<CondorSweepReport, CondorSweepError> {
        CondorSweep::check(&self.grid)?;
        let mut walk = WalkForward::new(&self.grid, self.period(), self.folds)?;
        let possible = self.possible_variants(walk.fewest_trades())?;
        let default = self.base.run(|_| {}).await?;

        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let mut waiting = possible.iter().copied();
        let mut running = JoinSet::new();
        let mut with_unscored = 0;
        let mut done = self.grid.count() - possible.len();
        loop {
            for number in waiting.by_ref().take(cores - running.len()) {
                let replay = self.replay_of(&self.grid.variant(number))?;
                running.spawn(async move { replay.run(|_| {}).await.map(|report| (number, Scored::of(&report))) });
            }
            let Some(finished) = running.join_next().await else { break };
            let (number, scored) = finished??;
            walk.add(number, &scored.trades);
            with_unscored += usize::from(scored.unscored > 0);
            done += 1;
            on_progress(done);
        }

        let mut sweep = walk.finish(&Scored::of(&default).trades)?;
        sweep.notes.extend(self.notes(self.grid.count() - possible.len(), with_unscored));
        Ok(CondorSweepReport {
            ticker: default.ticker,
            from: default.from,
            to: default.to,
            fill: self.base.fill,
            sweep,
        })
    }

    /// The numbers of the variants whose filters leave any room. It refuses a history that is too short for them all.
    fn possible_variants(&self, needed: usize) -> Result<Vec<usize>, CondorSweepError> {
        let days = Vec::from_iter(self.base.history.days.keys().copied().filter(|day| is_trading_day(*day)));
        let mut possible = Vec::new();
        let mut most = 0;
        for number in 0..self.grid.count() {
            let replay = self.replay_of(&self.grid.variant(number))?;
            if replay.request.criteria.filters.fault().is_none() {
                possible.push(number);
                most = most.max(replay.most_trades(&days));
            }
        }
        if possible.is_empty() {
            return Err(self.grid.variant(0).refused("every variant has a minimum above its maximum").into());
        }
        if most < needed {
            return Err(CondorSweepError::TooShort { folds: self.folds, most, needed });
        }
        Ok(possible)
    }

    /// The replay that the same options would give, with the variant's values in place of theirs.
    fn replay_of(&self, variant: &Variant) -> Result<CondorReplay, GridError> {
        let base = &self.base;
        let Criteria { filters, rank_by, volatility, unfiltered } = base.request.criteria;
        let unvaried = Varied { filters, rank_by, volatility, max_open: base.max_open, exit_rules: base.exit_rules };
        let Varied { filters, rank_by, volatility, max_open, exit_rules } = variant.read(json!(unvaried))?;
        let criteria = Criteria { filters, rank_by, volatility, unfiltered };
        let request = SearchRequest { criteria, ..base.request.clone() };

        let in_force = json!(criteria.query(base.strategy.as_ref()).filters);
        let is_still_on = |(key, value): &(&String, &Value)| value.is_null() && !in_force[*key].is_null();
        if let Some((key, _)) = variant.0.iter().find(is_still_on) {
            return Err(variant.refused(format!("{key} has a default, which `off` cannot drop; use --unfiltered")));
        }
        Ok(CondorReplay { request, max_open, exit_rules, ..base.clone() })
    }

    fn period(&self) -> Range<Timestamp> {
        let days = &self.base.history.days;
        let first = days.keys().next().copied().unwrap_or_default();
        let last = days.keys().next_back().copied().unwrap_or_default();
        close_of(first)..close_of(last.tomorrow().unwrap_or(last))
    }

    fn notes(&self, impossible: usize, with_unscored: usize) -> Vec<String> {
        let mut notes = vec!["R is a closed condor's result after fees, over its maximum loss.".to_owned()];
        if !self.base.fill.get().is_zero() {
            notes.push("Every order is taken to fill better than the natural price, which no quote promises.".into());
        }
        if impossible > 0 {
            notes.push(format!("Variants with a minimum above its maximum, which trade nothing: {impossible}."));
        }
        if with_unscored > 0 {
            notes.push(format!(
                "Variants with a trade that is left out, because it expired on a day that the history lacks or its \
                 quotes showed no risk: {with_unscored}."
            ));
        }
        notes
    }
}

impl Varied {
    fn check(&self) -> Result<(), String> {
        if let Some((filter, why)) = self.filters.fault() {
            return Err(format!("{filter} {why}"));
        }
        if let Some(rule) = self.exit_rules.set_to_zero().first() {
            return Err(format!("{rule} must be above 0"));
        }
        self.volatility.map(Assumptions::check_volatility).transpose()?;
        Ok(())
    }
}

impl CondorReplay {
    /// How many condors it could close at the very most, if each day had a match and each were held as briefly as its
    /// rules allow.
    fn most_trades(&self, days: &[Date]) -> usize {
        let rules = &self.exit_rules;
        let can_close_any_day =
            rules.exit_at_profit_percent.is_some() || rules.exit_at_loss_multiple.is_some() || rules.exit_when_tested;
        let min_dte = self.request.criteria.query(self.strategy.as_ref()).filters.min_dte.unwrap_or(0);
        // An option that is dated a Saturday, or a holiday, ends up to three days before its date.
        let days_left = rules.exit_at_dte.map_or(0, Within::get).max(3);
        let shortest_hold = if can_close_any_day { 0 } else { u32::from(min_dte).saturating_sub(days_left) };

        let mut opened = Vec::<Date>::new();
        let has_closed = |opened: Date, day: Date| (day - opened).get_days().unsigned_abs() >= shortest_hold;
        for day in days {
            let in_the_way = opened.len().checked_sub(self.max_open.count()).map(|oldest| opened[oldest]);
            if in_the_way.is_none_or(|oldest| has_closed(oldest, *day)) {
                opened.push(*day);
            }
        }
        opened.iter().filter(|opened| days.last().is_some_and(|last| has_closed(**opened, *last))).count()
    }
}

impl Scored {
    fn of(report: &CondorReport) -> Scored {
        let mut scored = Scored::default();
        for trade in report.trades.iter().filter(|trade| trade.outcome != Outcome::Open) {
            match score(trade) {
                Some(trade) => scored.trades.push(trade),
                None => scored.unscored += 1,
            }
        }
        scored
    }
}

fn score(trade: &ReplayedCondor) -> Option<ScoredTrade> {
    let pnl = trade.pnl.filter(|_| trade.outcome != Outcome::Unknown && trade.max_loss > Usd::ZERO)?;
    let r = pnl.to_decimal().checked_div(trade.max_loss.to_decimal())?.round_dp(4).normalize();
    Some(ScoredTrade { placed_at: close_of(trade.opened), closed_at: close_of(trade.closed?), r })
}

fn close_of(day: Date) -> Timestamp {
    new_york().to_timestamp(day.to_datetime(CLOSE)).unwrap_or_default()
}
