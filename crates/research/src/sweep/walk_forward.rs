//! Walks forward: each fold trades the variant that was best on all that had closed before it.

use std::{cmp::Reverse, ops::Range};

use jiff::{SignedDuration, Timestamp};
use rust_decimal::{Decimal, dec, prelude::ToPrimitive};

use super::{
    Fold, Grid, OutOfSample, SweepReport, SweepVerdict, Total, VariantResult,
    overfitting::{self, BLOCKS, Blocks},
};

pub const MAX_FOLDS: usize = 50;
/// The busiest variant needs this many trades for each fold, and for the stretch before the first.
const FEWEST_TRADES_A_FOLD: usize = 5;

/// A closed trade, on any desk.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ScoredTrade {
    /// When its entry was decided.
    pub placed_at: Timestamp,
    /// When its result became known.
    pub closed_at: Timestamp,
    /// Its result over what it put at risk, so that a full loss is about -1.
    pub r: Decimal,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum FoldError {
    #[error("--folds is from 1 to {MAX_FOLDS}")]
    Count,
    #[error("too few trades for --folds {folds}: the history is empty")]
    NoHistory { folds: usize },
    #[error(
        "too few trades for --folds {folds}: the busiest variant made {most}, and it takes {needed}; \
         give more history or more markets, or fewer folds"
    )]
    TooFewTrades { folds: usize, most: usize, needed: usize },
    #[error(
        "too few trades for --folds {folds}: no variant had closed one by {first:.0}, so the first fold has nothing \
         to choose by; give fewer folds, or a later --since"
    )]
    NothingToChooseBy { folds: usize, first: Timestamp },
}

/// Takes each variant's trades, in any order of variants, and keeps only what the report needs of them.
pub struct WalkForward<'a> {
    grid: &'a Grid,
    period: Range<Timestamp>,
    folds: Vec<Contest>,
    /// By variant.
    totals: Vec<Total>,
    blocks: Vec<Blocks>,
}

/// A fold, and the best variant for it so far.
struct Contest {
    span: Range<Timestamp>,
    leader: Option<Leader>,
}

struct Leader {
    variant: usize,
    in_sample: Total,
    out_of_sample: Vec<ScoredTrade>,
}

impl<'a> WalkForward<'a> {
    /// Cuts `period` in equal stretches: one to learn from, and then the folds.
    pub fn new(grid: &'a Grid, period: Range<Timestamp>, folds: usize) -> Result<WalkForward<'a>, FoldError> {
        if !(1..=MAX_FOLDS).contains(&folds) {
            return Err(FoldError::Count);
        }
        let seconds = period.end.duration_since(period.start).as_secs();
        if seconds <= 0 {
            return Err(FoldError::NoHistory { folds });
        }
        let stretches = folds as i64 + 1;
        let boundary = |stretch: i64| period.start + SignedDuration::from_secs(seconds * stretch / stretches);
        let contest = |stretch| Contest { span: boundary(stretch)..boundary(stretch + 1), leader: None };
        Ok(WalkForward {
            grid,
            folds: (1..stretches).map(contest).collect(),
            period,
            totals: vec![Total::default(); grid.count()],
            blocks: vec![Blocks::default(); grid.count()],
        })
    }

    /// How many trades the busiest variant has to make.
    pub fn fewest_trades(&self) -> usize {
        FEWEST_TRADES_A_FOLD * (self.folds.len() + 1)
    }

    /// Takes all the trades of the variant with this number.
    pub fn add(&mut self, variant: usize, trades: &[ScoredTrade]) {
        self.totals[variant] = Total::of(trades);
        for trade in trades {
            let block = self.block_of(trade.placed_at);
            let result = trade.r.saturating_mul(dec!(10_000)).round().to_i32();
            let extreme = if trade.r.is_sign_negative() { i32::MIN } else { i32::MAX };
            self.blocks[variant][block] += i64::from(result.unwrap_or(extreme));
        }
        for fold in &mut self.folds {
            let in_sample = Total::of(trades.iter().filter(|trade| trade.is_known_at(fold.span.start)));
            let to_beat = fold.leader.as_ref().map(|leader| rank(leader.variant, leader.in_sample));
            if Some(rank(variant, in_sample)) > to_beat {
                fold.leader = Some(Leader { variant, in_sample, out_of_sample: placed_in(&fold.span, trades) });
            }
        }
    }

    /// Call it once every variant has been added. `default` is the trades with nothing varied.
    pub fn finish(self, default: &[ScoredTrade]) -> Result<SweepReport, FoldError> {
        let fold_count = self.folds.len();
        let most = self.totals.iter().map(|total| total.trades).max().unwrap_or(0);
        let needed = self.fewest_trades();
        if most < needed {
            return Err(FoldError::TooFewTrades { folds: fold_count, most, needed });
        }

        let mut folds = Vec::new();
        let mut chosen_trades = Vec::new();
        let mut default_trades = Vec::new();
        for Contest { span, leader } in self.folds {
            let nothing = FoldError::NothingToChooseBy { folds: fold_count, first: span.start };
            let leader = leader.filter(|leader| leader.in_sample.trades > 0).ok_or(nothing)?;
            let unvaried = placed_in(&span, default);
            folds.push(Fold {
                from: span.start,
                to: span.end,
                choice: self.grid.variant(leader.variant),
                in_sample: leader.in_sample,
                out_of_sample: Total::of(&leader.out_of_sample),
                default: Total::of(&unvaried),
            });
            chosen_trades.extend(leader.out_of_sample);
            default_trades.extend(unvaried);
        }

        let out_of_sample = OutOfSample::of(chosen_trades);
        let has_edge = out_of_sample.low.is_some_and(|low| low > Decimal::ZERO);
        let variants = || self.totals.iter().copied().enumerate();
        let best = variants().max_by_key(|(variant, total)| rank(*variant, *total)).map_or(0, |(variant, _)| variant);
        let result = |(variant, total)| VariantResult { settings: self.grid.variant(variant), total };
        Ok(SweepReport {
            verdict: if has_edge { SweepVerdict::Edge } else { SweepVerdict::NoEdgeShown },
            out_of_sample,
            default: OutOfSample::of(default_trades),
            probability_of_overfitting: overfitting::probability(&self.blocks),
            next_choice: self.grid.variant(best),
            notes: Vec::new(),
            folds,
            results: variants().map(result).collect(),
        })
    }

    fn block_of(&self, time: Timestamp) -> usize {
        let elapsed = time.duration_since(self.period.start).as_secs().max(0);
        let length = self.period.end.duration_since(self.period.start).as_secs();
        ((elapsed * BLOCKS as i64 / length) as usize).min(BLOCKS - 1)
    }
}

impl ScoredTrade {
    /// Whether it can help to choose for a fold that begins then. No trade both chooses for a fold and counts in it.
    fn is_known_at(&self, boundary: Timestamp) -> bool {
        self.placed_at < boundary && self.closed_at <= boundary
    }
}

impl Total {
    pub(super) fn of<'a>(trades: impl IntoIterator<Item = &'a ScoredTrade>) -> Total {
        let mut total = Total::default();
        for trade in trades {
            total.trades += 1;
            total.total_r += trade.r;
        }
        Total { total_r: total.total_r.normalize(), ..total }
    }
}

/// The highest total wins, and of equals the first in the grid. A variant that has not traded has shown nothing.
fn rank(variant: usize, total: Total) -> (bool, Decimal, Reverse<usize>) {
    (total.trades > 0, total.total_r, Reverse(variant))
}

fn placed_in(span: &Range<Timestamp>, trades: &[ScoredTrade]) -> Vec<ScoredTrade> {
    trades.iter().filter(|trade| span.contains(&trade.placed_at)).copied().collect()
}
