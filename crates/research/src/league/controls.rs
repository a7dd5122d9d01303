//! The planners that play in every league, at no cost, to show what a result is worth.

use lastword_agents::{Agent, StopWithTargets, ValidPlans};
use lastword_gate::{bracket::Bracket, units::Price};
use lastword_market::{Candle, signal::Signal};
use lastword_perps::Planned;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::replay::TakenSetup;

/// Trades every baseline, whether or not it clears the floor.
pub(super) const BASELINE: &str = "baseline";
const RANDOM: &str = "random";
/// The best valid plan, knowing the future.
pub(super) const HINDSIGHT: &str = "hindsight";

/// The controls' plans for a setup. `hindsight` has several, of which the best result counts.
pub(super) async fn plans(setup: TakenSetup<'_>) -> Vec<Planned> {
    let terms = &setup.signal.context.terms;
    let valid = ValidPlans::of(setup.signal);
    let mut runs = vec![
        Agent::default().plan(setup.signal, terms.as_of).await,
        valid.submit(BASELINE, Some(terms.baseline_bracket())),
        valid.submit(RANDOM, at_random(setup.signal, &valid)),
    ];
    runs.extend(shortlist(setup, &valid).into_iter().map(|plan| valid.submit(HINDSIGHT, Some(plan))));
    runs.push(valid.submit(HINDSIGHT, None));
    runs.into_iter().map(|(verdict, run)| Planned { verdict, run }).collect()
}

/// Each valid plan is as likely as any other. The setup's id is the seed, so the choice is the same in any league.
fn at_random(setup: &Signal, valid: &ValidPlans) -> Option<Bracket> {
    let mut seed = [0; 32];
    for (byte, letter) in seed.iter_mut().zip(setup.id().as_str().bytes()) {
        *byte = letter;
    }
    let mut plans = Vec::new();
    for StopWithTargets { stop, targets } in valid.by_stop() {
        plans.extend(targets.iter().map(|target| (stop, *target)));
    }
    let count = u32::try_from(plans.len()).ok().filter(|count| *count > 0)?;
    let (stop, target) = plans[ChaCha8Rng::from_seed(seed).random_range(0..count) as usize];
    Some(setup.context.terms.bracket(stop, target))
}

/// The few plans that can be the best, out of thousands. It only narrows the field: their trials decide.
fn shortlist(setup: TakenSetup, valid: &ValidPlans) -> Vec<Bracket> {
    let terms = &setup.signal.context.terms;
    let Some(tightest) = valid.by_stop().next() else { return Vec::new() };
    let mut plans = Vec::<Bracket>::new();
    if let Some(mut excursion) = Excursion::after_the_fill(setup) {
        for StopWithTargets { stop, targets } in valid.by_stop() {
            let boldest = terms.bracket(stop, targets[targets.len() - 1]);
            let is_open_at_the_end = excursion.follow(&boldest);
            let reached = targets.iter().rfind(|target| !terms.side.is_behind(excursion.best, **target));
            // A wider stop is worth its smaller size only for a farther target.
            if let Some(target) = reached.filter(|target| plans.iter().all(|plan| plan.take_profit != **target)) {
                plans.push(terms.bracket(stop, *target));
            }
            if is_open_at_the_end {
                plans.push(boldest);
                break;
            }
        }
    }
    // Where every plan would lose, the nearest target may trade first, which cancels the entry.
    plans.push(terms.bracket(tightest.stop, tightest.targets[0]));
    plans
}

/// How far price has gone the position's way, as ever wider stops let it run.
struct Excursion<'a> {
    /// It can reach a stop, and never a target.
    fill: &'a Candle,
    later: &'a [Candle],
    best: Price,
}

impl<'a> Excursion<'a> {
    /// `None` if the entry is never reached in time.
    fn after_the_fill(setup: TakenSetup<'a>) -> Option<Excursion<'a>> {
        let terms = &setup.signal.context.terms;
        let fills = |candle: &Candle| {
            !terms.entry_kind.is_limit() || terms.side.is_behind(candle.worst(terms.side), terms.entry)
        };
        let mut in_time = setup.future.iter().take_while(|candle| candle.open_time < setup.signal.entry_deadline);
        let (fill, later) = setup.future[in_time.position(fills)?..].split_first()?;
        Some(Excursion { fill, later, best: terms.entry })
    }

    /// Goes on until the plan's stop or its target. True if the history ends first.
    fn follow(&mut self, plan: &Bracket) -> bool {
        let side = plan.side;
        if plan.stop_reached_by(self.fill.worst(side)) {
            return false;
        }
        while !plan.target_reached_by(self.best) {
            let Some((candle, later)) = self.later.split_first() else { return true };
            if plan.stop_reached_by(candle.worst(side)) {
                break;
            }
            if side.is_ahead(candle.best(side), self.best) {
                self.best = candle.best(side);
            }
            self.later = later;
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use async_trait::async_trait;
    use lastword_engine::settings::Settings;
    use lastword_gate::{costs::Costs, ids::EvaluationId, names::Venue, units::Percent};
    use lastword_market::{Market, Timeframe};
    use lastword_perps::trial::Trial;
    use lastword_store::StoreError;
    use lastword_venues::simulated;
    use rust_decimal::{Decimal, dec};

    use super::*;
    use crate::replay::{MarketHistory, Onlooker, Replay};

    const EVERY_PLAN: &str = "every plan";

    /// Follows the controls' plans and every valid plan too, and keeps each planner's best result.
    #[derive(Default)]
    struct BruteForce(std::collections::BTreeMap<(EvaluationId, String), Decimal>);

    #[async_trait(?Send)]
    impl Onlooker for BruteForce {
        async fn on_setup(&mut self, setup: TakenSetup<'_>) -> Result<Vec<Trial>, StoreError> {
            let mut planned = plans(setup).await;
            let valid = ValidPlans::of(setup.signal);
            for StopWithTargets { stop, targets } in valid.by_stop() {
                for target in targets {
                    let (verdict, run) =
                        valid.submit(EVERY_PLAN, Some(setup.signal.context.terms.bracket(stop, *target)));
                    assert!(verdict.is_ok(), "{verdict:?}");
                    planned.push(Planned { verdict, run });
                }
            }
            Ok(planned.iter().map(|planned| Trial::new(setup.signal, setup.entry, planned)).collect())
        }

        fn on_result(&mut self, trial: &Trial) {
            let r = trial.pair().unwrap().planner_r;
            let best = self.0.entry((trial.key.evaluation_id.clone(), trial.key.planner.clone())).or_insert(r);
            *best = r.max(*best);
        }
    }

    /// Without funding, by which two plans that are both stopped out differ a little.
    #[tokio::test]
    async fn no_valid_plan_beats_hindsight() {
        let market = Market {
            venue: Venue::Bybit,
            symbol: "SIM".parse().unwrap(),
            timeframe: Timeframe::M15,
            tick: "0.01".parse().unwrap(),
            costs: Costs { funding_percent_per_8h: Percent::clamped(Decimal::ZERO), ..Costs::default() },
            funding: Default::default(),
        };
        let history = MarketHistory::new(market, simulated::candles(3, Timeframe::M15, 1_500));
        let mut best = BruteForce::default();
        Replay::new(vec![history], Settings::default()).show_to(&mut best).await.unwrap();

        let mut wins = 0;
        for ((setup, planner), r) in best.0.iter().filter(|((_, planner), _)| planner != BASELINE) {
            let ceiling = best.0[&(setup.clone(), HINDSIGHT.to_owned())];
            assert!(*r <= ceiling + dec!(0.01), "{planner} made {r} of {setup}, and hindsight {ceiling}");
            wins += usize::from(planner == EVERY_PLAN && *r > Decimal::ONE);
        }
        assert!(wins > 0);
    }
}
