//! Management targets: reasons for the Global Sentinel to look at a signal's positions again. Each fires once.

use jiff::{SignedDuration, Timestamp};
use lastword_gate::{
    ids::{EvaluationId, MarketId, NodeId, PlannerRunId, TargetId},
    manage::{Advice, Landmark, TargetStatus},
    names::Side,
    plan::Trigger,
    run::SentinelRun,
    units::Price,
};
use lastword_market::{
    Candle,
    setup::{Review, Scanner, Touch},
};
use serde::{Deserialize, Serialize};

use crate::{EvaluationRow, Event, Happened, LiveOrder, position::PendingAdvice};

/// A target is armed just before its signal's orders are stored, so for a while it can rightly have none.
const FAN_OUT_GRACE: SignedDuration = SignedDuration::from_mins(5);

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Target {
    pub id: TargetId,
    pub evaluation_id: EvaluationId,
    #[serde(skip)]
    pub market: MarketId,
    pub status: TargetStatus,
    pub landmark: Landmark,
    pub created_at: Timestamp,
    #[serde(skip)]
    pub claimed_by: Option<NodeId>,
    pub fired_at: Option<Timestamp>,
    pub fired_price: Option<Price>,
    pub finished_at: Option<Timestamp>,
    pub result: Option<Advice>,
    pub error: Option<String>,
}

/// An active target, with how its signal's orders stand.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Watched {
    pub target: Target,
    pub side: Side,
    /// Of the oldest of its positions that is still open.
    pub open_since: Option<Timestamp>,
    /// An entry is working or proposed, or a position is open.
    pub is_in_play: bool,
}

/// What is to become of an active target.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Due {
    /// It was reached, at this price.
    Fire(Price),
    Cancel,
}

/// A target that has been reached, on its way to the Sentinel.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Firing {
    /// As it stands once it is claimed.
    pub target: Target,
    pub review: Review,
    pub event: Event,
}

/// A turn of Bitcoin's daily bias.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct BiasFlip {
    pub to: Side,
    pub at: Timestamp,
}

impl BiasFlip {
    /// It is a reason to look again at a crypto position that was open before it.
    pub(crate) fn concerns(&self, market: &MarketId, opened_at: Timestamp) -> bool {
        opened_at < self.at && market.venue.capabilities().follows_bitcoin
    }
}

/// The farthest that the latest `price`, or any of the candles that began once a position was open, has gone its way.
pub(crate) fn best_since(opened_at: Timestamp, side: Side, candles: &[Candle], price: Price) -> Price {
    let extremes = candles.iter().filter(|candle| candle.open_time >= opened_at).map(|candle| candle.best(side));
    extremes.fold(price, |best, extreme| if side.is_ahead(extreme, best) { extreme } else { best })
}

impl Watched {
    /// `candles` are those since the last look, so that a touch between two looks counts. `price` is the latest.
    pub fn due(&self, candles: &[Candle], price: Price, now: Timestamp) -> Option<Due> {
        let Some(open_since) = self.open_since else {
            let is_left_over = !self.is_in_play && now.duration_since(self.target.created_at) >= FAN_OUT_GRACE;
            return is_left_over.then_some(Due::Cancel);
        };
        let best = best_since(open_since, self.side, candles, price);
        let landmark = &self.target.landmark;
        let fired_price = if landmark.price().is_some() { best } else { price };
        landmark.is_reached(self.side, best).then_some(Due::Fire(fired_price))
    }
}

impl Target {
    /// One for each of a plan's triggers.
    pub(crate) fn of_plan(
        row: &EvaluationRow,
        triggers: &[Trigger],
        status: TargetStatus,
        now: Timestamp,
    ) -> Vec<Target> {
        let target = |(trigger, number): (&Trigger, u8)| {
            let landmark = Landmark::Level(trigger.clone());
            Target { status, ..Target::armed(&row.id, &row.market(), &number.to_string(), landmark, now) }
        };
        triggers.iter().zip(1..).map(target).collect()
    }

    /// The target that a flip arms for an order's signal, with its audit record. The id comes from the day, so two feeds
    /// raise it once.
    pub fn of_bias_flip(live: &LiveOrder, flip: BiasFlip, now: Timestamp) -> Option<(Target, Event)> {
        let market = &live.origin.market;
        if !flip.concerns(market, live.state.life.fill()?.at) {
            return None;
        }
        let to = flip.to;
        let evaluation = &live.order.evaluation;
        let name = format!("bias-{}", flip.at.strftime("%Y%m%d"));
        let target = Target::armed(evaluation, market, &name, Landmark::BiasFlip { to }, now);
        Some((target, Event::of_signal(evaluation, Happened::BiasFlipped { to }, now)))
    }

    /// Freezes what the Sentinel will see: of the signal's open `positions`, the one with the loosest stop. `None` if
    /// there is none left.
    pub fn fire(
        &self,
        fired_price: Price,
        positions: &[LiveOrder],
        scanner: &Scanner,
        last_price: Price,
        now: Timestamp,
    ) -> Option<Firing> {
        let brackets = positions.iter().map(|live| live.held().bracket);
        let loosest = brackets
            .reduce(|one, other| if one.side.is_behind(other.stop_loss, one.stop_loss) { other } else { one })?;
        let evaluation = &self.evaluation_id;
        let touch = Touch {
            event: self.landmark.event_name(),
            landmark: self.landmark.clone(),
            fired_price,
            venue: self.market.venue,
            poi: positions.first()?.origin.poi.clone(),
            planner_run_id: self.landmark.price().map(|_| PlannerRunId::of(evaluation)),
        };
        let mut target = self.clone();
        target.status = TargetStatus::Processing;
        target.fired_at = Some(now);
        target.fired_price = Some(fired_price);
        Some(Firing {
            target,
            event: Event::of_signal(evaluation, Happened::TargetFired(touch.clone().into()), now),
            review: scanner.review(evaluation.clone(), touch, loosest, last_price, now),
        })
    }

    /// Takes in the Sentinel's run, and returns its audit record.
    pub fn reassess(&mut self, run: SentinelRun, now: Timestamp) -> Event {
        self.result = Some(run.advice);
        self.error = run.failure.is_some().then(|| run.reason.clone());
        Event::of_signal(&self.evaluation_id, Happened::Reassessed(run.into()), now)
    }

    /// What each open position is to be told. `None` if the Sentinel failed, and then nothing changes.
    pub fn advice(&self) -> Option<PendingAdvice> {
        let advice = self.result.filter(|_| self.error.is_none())?;
        Some(PendingAdvice { target: self.id.clone(), advice })
    }

    /// Ends it, once every account has its advice.
    pub fn finish(&mut self, now: Timestamp) {
        self.status = if self.error.is_some() { TargetStatus::Error } else { TargetStatus::Triggered };
        self.finished_at = Some(now);
    }

    /// Ends an active target that has nothing left to act on.
    pub fn cancel(&mut self, now: Timestamp) -> Event {
        self.end_early(TargetStatus::Cancelled, "its run has no entry or position left", now)
    }

    /// Ends a claimed target whose claimant will never finish it.
    pub fn abandon(&mut self, now: Timestamp) -> Event {
        let why = "the process that claimed it stopped before it had finished";
        self.error = Some(why.into());
        self.end_early(TargetStatus::Error, why, now)
    }

    fn end_early(&mut self, status: TargetStatus, why: &str, now: Timestamp) -> Event {
        self.status = status;
        self.finished_at = Some(now);
        let what = Happened::TargetEnded { target: self.id.clone(), status, reason: why.into() };
        Event::of_signal(&self.evaluation_id, what, now)
    }

    fn armed(evaluation: &EvaluationId, market: &MarketId, name: &str, landmark: Landmark, now: Timestamp) -> Target {
        Target {
            id: TargetId::of(evaluation, name),
            evaluation_id: evaluation.clone(),
            market: market.clone(),
            status: TargetStatus::Active,
            landmark,
            created_at: now,
            claimed_by: None,
            fired_at: None,
            fired_price: None,
            finished_at: None,
            result: None,
            error: None,
        }
    }
}
