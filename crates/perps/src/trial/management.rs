//! What the Sentinel makes of a trial's plan.
//!
//! `rules` costs nothing, so a trial has its own reviews put to it. A model is never paid for a trial: that follows
//! what it said of the real position, and is unscored if there was none.

use lastword_gate::{
    account::Quote,
    ids::{PlannerRunId, TargetId},
    manage::{Advice, Landmark, TargetStatus},
    plan::Trigger,
    units::Price,
};
use lastword_market::{
    Bar,
    setup::{Review, Scanner, Touch},
};
use serde::{Deserialize, Serialize};

use super::{Trial, contest::Contest};
use crate::{BiasFlip, Target, paper::PaperOrder, targets::best_since};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Management {
    pub record: SentinelRecord,
    /// The plan's order, from the first advice that changed it.
    pub changed: Option<PaperOrder>,
    /// Active mode used this very plan, so its signal's targets are this plan's.
    was_applied: bool,
    /// The triggers that have not been reached.
    waiting: Vec<Trigger>,
    /// The farthest that price has gone the position's way.
    best: Option<Price>,
    last_flip: Option<BiasFlip>,
    /// The real targets whose outcome it has taken.
    heard: Vec<TargetId>,
}

/// Which Sentinel looked after a plan, and how often it answered.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SentinelRecord {
    /// `None` until the first candle.
    pub agent: Option<String>,
    pub runs: usize,
    pub failed: usize,
}

impl Management {
    pub fn new(triggers: Vec<Trigger>) -> Management {
        Management {
            record: SentinelRecord::default(),
            changed: None,
            was_applied: false,
            waiting: triggers,
            best: None,
            last_flip: None,
            heard: Vec::new(),
        }
    }
}

impl Trial {
    /// For the plan that active mode has used.
    pub(crate) fn mark_as_applied(&mut self) {
        if let Some(management) = self.management() {
            management.was_applied = true;
        }
    }

    /// Names the Sentinel in the settings. False if the plan is not its to manage, as after a change of Sentinel.
    pub fn put_under(&mut self, sentinel: &str, is_a_model: bool) -> bool {
        let Some(management) = self.management() else { return false };
        let is_the_same = management.record.agent.get_or_insert_with(|| sentinel.to_owned()) == sentinel;
        let can_be_scored = is_the_same && (management.was_applied || !is_a_model);
        if !can_be_scored {
            self.leave_unscored();
        }
        can_be_scored
    }

    /// The next reason to look at the plan again, as of the scanner's latest candle. Each comes once.
    pub fn next_review(&mut self, scanner: &Scanner, flip: Option<BiasFlip>) -> Option<Review> {
        let contest = self.contest.as_mut().filter(|contest| scanner.last_close() == Some(contest.followed_until))?;
        let paper = contest.managed()?;
        let opened_at = paper.open_since()?;
        let position = paper.order.bracket;
        let now = contest.followed_until;
        let management = contest.management.as_mut()?;
        let best = management.best?;

        let is_reached = |trigger: &Trigger| !position.side.is_behind(best, trigger.price);
        let landmark = match management.waiting.iter().position(is_reached) {
            Some(place) => Landmark::Level(management.waiting.remove(place)),
            None => {
                let is_new = |flip: &BiasFlip| flip.at <= now && management.last_flip != Some(*flip);
                let flip = flip.filter(is_new).filter(|flip| flip.concerns(&self.key.market, opened_at))?;
                management.last_flip = Some(flip);
                Landmark::BiasFlip { to: flip.to }
            }
        };
        let evaluation = &self.key.evaluation_id;
        let touch = Touch {
            event: landmark.event_name(),
            fired_price: if landmark.price().is_some() { best } else { contest.last_close },
            venue: self.key.market.venue,
            poi: contest.poi.clone(),
            planner_run_id: landmark.price().map(|_| PlannerRunId::of(evaluation)),
            landmark,
        };
        Some(scanner.review(evaluation.clone(), touch, position, contest.last_close, now))
    }

    /// Takes the outcome of one of the Sentinel's runs, at the last close. `None` if the run failed.
    pub fn take_advice(&mut self, advice: Option<Advice>, scanner: &Scanner) {
        let Some(contest) = &mut self.contest else { return };
        let quote = Quote { price: contest.last_close, at: contest.followed_until };
        let tick = scanner.market().tick;
        let advised = contest.managed().zip(advice);
        let changed = advised.and_then(|(paper, advice)| paper.advised(advice, quote, tick, &contest.costs));
        let Some(management) = &mut contest.management else { return };
        management.record.runs += 1;
        management.record.failed += usize::from(advice.is_none());
        if changed.is_some() {
            management.changed = changed;
        }
    }

    /// Takes what a model has said so far of the real position, from all its signal's `targets`.
    pub fn hear(&mut self, targets: &[Target], scanner: &Scanner) {
        let Some(now) = self.contest.as_ref().map(|contest| contest.followed_until) else { return };
        let has_ended = |target: &&Target| target.finished_at.is_some_and(|at| at <= now);
        for target in targets.iter().filter(has_ended) {
            let is_live = self.contest.as_ref().and_then(Contest::managed).is_some_and(|paper| !paper.is_over());
            let Some(management) = self.management().filter(|_| is_live) else { return };
            if management.heard.contains(&target.id) {
                continue;
            }
            management.heard.push(target.id.clone());
            if target.status == TargetStatus::Cancelled {
                // No account holds it any more, so the model will not be asked.
                return self.leave_unscored();
            }
            self.take_advice(target.advice().map(|pending| pending.advice), scanner);
        }
    }

    fn leave_unscored(&mut self) {
        if let Some(contest) = &mut self.contest {
            contest.management = None;
        }
    }

    fn management(&mut self) -> Option<&mut Management> {
        self.contest.as_mut()?.management.as_mut()
    }
}

impl Contest {
    pub(super) fn note_best_price(&mut self, bar: &Bar) {
        let Some(opened_at) = self.managed().and_then(PaperOrder::open_since) else { return };
        let side = self.baseline.order.bracket.side;
        let latest = best_since(opened_at, side, &[bar.candle], bar.candle.close);
        if let Some(management) = &mut self.management
            && management.best.is_none_or(|best| side.is_ahead(latest, best))
        {
            management.best = Some(latest);
        }
    }
}
