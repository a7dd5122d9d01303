//! Makes a signal of a request: its prices are checked against the market, and code supplies what it left out.

use jiff::Timestamp;
use lastword_gate::{
    bracket::Bracket,
    entry::EntryKind,
    ids::{AccountId, EvaluationId},
    names::Side,
    plan::{StopAndTarget, baseline_errors},
    units::Price,
};
use rust_decimal::Decimal;

use super::{OutsideSignal, SignalFault, SignalRefusal, SignalRequest};
use crate::{
    Timeframe,
    levels::{Level, LevelType},
    setup::{Scanner, beyond},
    signal::{Idea, Signal, SignalSource},
};

/// A price over this multiple of the market's, or under this fraction, is a typing error or another market's.
const FARTHEST_OFF: u32 = 5;

/// How a request reached its market.
pub struct Arrival {
    /// See [`SignalRequest::identity`].
    pub id: EvaluationId,
    /// The one account that it is for. `None` in a replay, where every account is offered it.
    pub account: Option<AccountId>,
    pub last_price: Price,
    pub now: Timestamp,
}

/// A stop or a target, and how it was chosen.
struct Leg {
    price: Price,
    step: String,
}

impl Scanner {
    /// Freezes a request to hold `side`, with this market's levels as they stand.
    pub fn signal_from(&self, request: &SignalRequest, side: Side, arrival: Arrival) -> Result<Signal, SignalRefusal> {
        let last_price = arrival.last_price;
        refuse_prices_far_off(request, last_price)?;
        // A limit that the price has already passed would take liquidity, so it is bounded as any market entry is.
        let (entry, entry_kind) = match request.entry {
            Some(limit) if side.is_behind(limit, last_price) => (limit, EntryKind::Limit),
            limit => (last_price, EntryKind::Market { limit }),
        };
        let entry = self.market().tick.nearest(entry, side.forward());
        let stop = match request.stop_loss {
            Some(price) => Leg { price, step: "stop: the signal's own".into() },
            None => self.stop_from_levels(side, entry)?,
        };
        let target = match request.take_profit {
            Some(price) => Leg { price, step: "target: the signal's own".into() },
            None => self.target_from_levels(side, entry, stop.price, last_price)?,
        };

        let source =
            OutsideSignal { source: request.source.clone(), signal_id: request.id.clone(), note: request.note.clone() };
        let idea = Idea {
            id: arrival.id,
            account: arrival.account,
            source: SignalSource::Outside(source),
            side,
            entry,
            entry_kind,
            baseline: StopAndTarget { stop_loss: stop.price, take_profit: target.price },
            baseline_steps: vec![stop.step, target.step],
        };
        let signal = self.freeze_idea(idea, last_price, arrival.now);
        match baseline_errors(&signal.context.terms).into_iter().next() {
            Some(error) => Err(SignalFault::UnsoundLevels.because(error.message)),
            None => Ok(signal),
        }
    }

    /// Beyond the nearest unswept swing that is far enough from the entry for a stop.
    fn stop_from_levels(&self, side: Side, entry: Price) -> Result<Leg, SignalRefusal> {
        let buffer = self.settings().stop_buffer_percent;
        let stop_behind =
            |level: &Level| self.market().tick.nearest(beyond(level.near_edge(), side, buffer), side.backward());
        let least = self.min_stop_distance(entry);
        let swings = self.detector().base().untouched(side).filter(|level| level.id.level_type == LevelType::Swing);
        let sound = swings
            .filter(|level| side.is_behind(level.near_edge(), entry) && entry.distance_to(stop_behind(level)) >= least);
        let none = || SignalFault::NoLevel.because("it has no `stop_loss`, and no unswept swing lies behind its entry");
        let swing = sound.min_by_key(|level| entry.distance_to(level.near_edge())).ok_or_else(none)?;
        let step = format!("stop: {buffer}% beyond the nearest unswept swing, {} at {}", swing.id, swing.near_edge());
        Ok(Leg { price: stop_behind(swing), step })
    }

    /// The nearest unswept liquidity from 1h up, or previous day's level, that clears the planner's floor. If none does
    /// it is the farthest, and the account's own floor decides.
    fn target_from_levels(
        &self,
        side: Side,
        entry: Price,
        stop_loss: Price,
        last_price: Price,
    ) -> Result<Leg, SignalRefusal> {
        let charts = self.detector().charts().filter(|chart| chart.timeframe() >= Timeframe::H1);
        let mut ahead: Vec<&Level> = charts
            .flat_map(|chart| chart.untouched(side.opposite()))
            .filter(|level| level.id.level_type.is_pool() || level.id.level_type.is_previous_day())
            .filter(|level| side.is_ahead(level.near_edge(), last_price) && side.is_ahead(level.near_edge(), entry))
            .collect();
        ahead.sort_by_key(|level| entry.distance_to(level.near_edge()));

        let floor = self.settings().planner_min_rr;
        let clears_floor =
            |level: &Level| Bracket { side, entry, stop_loss, take_profit: level.near_edge() }.clears(floor);
        let (level, which) = match (ahead.iter().find(|level| clears_floor(level)), ahead.last()) {
            (Some(level), _) => (level, format!("the nearest unswept liquidity at {floor} R or more")),
            (None, Some(level)) => (level, "the farthest unswept liquidity".into()),
            (None, None) => {
                return Err(
                    SignalFault::NoLevel.because("it has no `take_profit`, and no unswept liquidity lies ahead")
                );
            }
        };
        let step = format!("target: {which}, {} at {}", level.id, level.near_edge());
        Ok(Leg { price: level.near_edge(), step })
    }
}

fn refuse_prices_far_off(request: &SignalRequest, last_price: Price) -> Result<(), SignalRefusal> {
    let factor = Decimal::from(FARTHEST_OFF);
    let plausible = last_price.get() / factor..=last_price.get() * factor;
    let prices = [("entry", request.entry), ("stop_loss", request.stop_loss), ("take_profit", request.take_profit)];
    for (name, price) in prices {
        if let Some(price) = price.filter(|price| !plausible.contains(&price.get())) {
            let cause = format!("`{name}` is {price}, and the market is at {last_price}");
            return Err(SignalFault::PriceFarOff.because(cause));
        }
    }
    Ok(())
}
