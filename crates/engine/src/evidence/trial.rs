//! One planner run, with its plan and the baseline side by side on paper.

use jiff::Timestamp;
use lastword_gate::{
    account::Quote,
    bracket::Bracket,
    costs::Costs,
    ids::{EvaluationId, MarketId, OrderId, PoiId, Symbol},
    names::Mode,
    number::Within,
    order::EntryOrder,
    plan::{PlanVerdict, resolve},
    run::{EntryDecision, EntryRun, PlannerRun},
    units::{Money, Price, Qty},
};
use lastword_market::{Bar, setup::Scanner, signal::FrozenContext};
use lastword_store::{Store, StoreError, TrialKey, Tx};
use lastword_venues::paper::PaperOrder;
use rust_decimal::{Decimal, dec};
use serde::{Deserialize, Serialize};

use super::Behaviour;

/// Any amount gives the same R. A large one makes rounding negligible.
const RISKED: Decimal = dec!(10_000);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trial {
    pub key: TrialKey,
    pub behaviour: Behaviour,
    /// `None` if the Entry Agent did not take the setup.
    contest: Option<Contest>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Contest {
    poi: Option<PoiId>,
    costs: Costs,
    baseline: PaperOrder,
    /// What active mode would have applied, if anything.
    planned: Option<PaperOrder>,
    followed_until: Timestamp,
    last_close: Price,
}

impl Trial {
    /// It is the same in shadow and in active mode, and no account's limits play a part.
    pub fn new(
        context: &FrozenContext,
        costs: Costs,
        entry: &EntryRun,
        (verdict, run): (&PlanVerdict, &PlannerRun),
    ) -> Trial {
        let (id, terms) = (&context.evaluation_id, &context.terms);
        let ruling = resolve(terms, Mode::Active, Some(verdict));
        let on_paper = |bracket: Bracket| {
            let (account, loss) = ("trial".parse().ok()?, costs.loss_at_stop(&bracket));
            let qty = Qty::risking(Money::clamped(RISKED), loss).rounded_down_to(Qty::FINEST_LOT);
            let order = EntryOrder {
                id: OrderId::of_entry(id, &account),
                account,
                evaluation: id.clone(),
                symbol: terms.symbol.clone(),
                bracket,
                qty,
                leverage: Within::of::<1>(),
                risk: qty.times(loss),
            };
            Some(PaperOrder::new(order, Quote { price: terms.last_price, at: terms.as_of }))
        };
        let contest =
            on_paper(terms.baseline_bracket()).filter(|_| entry.decision == EntryDecision::Take).map(|baseline| {
                Contest {
                    poi: context.poi().cloned(),
                    costs,
                    baseline,
                    planned: ruling.plan.as_ref().and_then(|plan| on_paper(plan.bracket())),
                    followed_until: terms.as_of,
                    last_close: terms.last_price,
                }
            });
        let market = MarketId { venue: terms.venue, symbol: terms.symbol.clone() };
        Trial {
            key: TrialKey {
                evaluation_id: id.clone(),
                at: terms.as_of,
                market,
                timeframe: context.timeframe,
                planner: run.trace.agent.clone(),
            },
            behaviour: Behaviour::of(context, entry, run, &ruling),
            contest,
        }
    }

    pub fn is_open(&self) -> bool {
        self.contest.as_ref().is_some_and(|contest| {
            !contest.baseline.is_over() || contest.planned.as_ref().is_some_and(|planned| !planned.is_over())
        })
    }

    /// Plays it each of its market's candles that it has not seen.
    pub fn follow(&mut self, scanner: &Scanner) {
        let Some(contest) = &mut self.contest else { return };
        let unseen = Vec::from_iter(scanner.bars().rev().take_while(|bar| bar.close_time > contest.followed_until));
        unseen.into_iter().rev().for_each(|bar| contest.play(bar, self.key.at, scanner));
    }

    /// A plan that is still open is marked at the last close.
    pub fn pair(&self) -> Option<Pair> {
        let Contest { baseline, planned, last_close, .. } = self.contest.as_ref()?;
        let r = |paper: &PaperOrder| paper.pnl_at(*last_close).per(paper.order.risk).unwrap_or_default();
        Some(Pair {
            evaluation_id: self.key.evaluation_id.clone(),
            at: self.key.at,
            symbol: self.key.market.symbol.clone(),
            baseline_r: r(baseline),
            floor_only_r: if self.behaviour.baseline_clears_floor { r(baseline) } else { Decimal::ZERO },
            planner_r: planned.as_ref().map(r).unwrap_or_default(),
            open: self.is_open(),
        })
    }

    pub async fn save(&self, tx: &mut Tx) -> Result<(), StoreError> {
        tx.save_trial(&self.key, self.is_open(), self).await
    }

    pub async fn save_all(trials: &[Trial], store: &Store) -> Result<(), StoreError> {
        if trials.is_empty() {
            return Ok(());
        }
        let mut tx = store.begin().await?;
        for trial in trials {
            trial.save(&mut tx).await?;
        }
        tx.commit().await
    }
}

impl Contest {
    /// An entry is withdrawn for the same reasons as an account's is, and at the same moments.
    fn play(&mut self, Bar { candle, close_time, .. }: &Bar, placed_at: Timestamp, scanner: &Scanner) {
        let poi_has_ended = || {
            scanner.last_close() == Some(*close_time)
                && self.poi.as_ref().is_some_and(|poi| !scanner.poi_zone_stands(poi))
        };
        for paper in self.planned.iter_mut().chain([&mut self.baseline]) {
            if paper.is_working() && scanner.entry_has_timed_out(placed_at, candle.open_time) {
                paper.cancel();
            }
            paper.on_candle(candle, *close_time, scanner.market().venue, &self.costs);
            let bracket = paper.order.bracket;
            if paper.is_working()
                && (bracket.target_reached_by(candle.best(bracket.side))
                    || poi_has_ended()
                    || scanner.entry_has_timed_out(placed_at, *close_time))
            {
                paper.cancel();
            }
        }
        (self.followed_until, self.last_close) = (*close_time, candle.close);
    }
}

/// One setup that the Entry Agent took, three ways. An unfilled or rejected plan is 0 R.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Pair {
    pub evaluation_id: EvaluationId,
    pub at: Timestamp,
    pub symbol: Symbol,
    pub baseline_r: Decimal,
    pub floor_only_r: Decimal,
    pub planner_r: Decimal,
    pub open: bool,
}
