//! The morning view: everything that the account holds, valued at one moment, with its events and its net greeks.

use std::collections::BTreeMap;

use lastword_gate::{
    ids::{PositionId, Symbol},
    proposal::Refusal,
};
use lastword_options::{Calendar, Events, Position, Valuation, grouping::Group, pricing::Greeks};

use super::{NotAdopted, OptionsDesk};

pub struct Watched {
    pub position: Position,
    pub valuation: Valuation,
    /// `None` once it has no legs.
    pub events: Option<Events>,
}

#[derive(Default)]
pub struct MorningView {
    pub positions: Vec<Watched>,
    /// Whole structures at the broker that are not ours, each valued as the position that it would be.
    pub not_adopted: Vec<(Group, Watched)>,
    /// Why every event is unknown.
    pub events_fault: Option<Refusal>,
}

impl MorningView {
    /// Of both kinds. A ticker's are unknown if those of any of its positions are.
    pub fn net_greeks(&self) -> BTreeMap<&Symbol, Option<Greeks>> {
        let mut held = BTreeMap::<_, Vec<_>>::new();
        let all = self.positions.iter().chain(self.not_adopted.iter().map(|(_, watched)| watched));
        for Watched { position, valuation, .. } in all.filter(|watched| watched.position.has_legs) {
            held.entry(&position.ticker).or_default().push(valuation.greeks);
        }
        held.into_iter().map(|(ticker, greeks)| (ticker, Greeks::sum(greeks))).collect()
    }
}

impl OptionsDesk {
    /// One position, or else all that are live and the latest closed. What is not adopted is as of the last
    /// [`OptionsDesk::reconcile`].
    pub async fn morning_view(&self, only: Option<&PositionId>) -> Result<MorningView, Refusal> {
        let mut positions = self.shown_positions(only).await?;
        let ours = positions.len();
        let outside = self.store.reading::<NotAdopted>(self.account.as_str()).await?.filter(|_| only.is_none());
        let groups = outside.map(|outside| outside.groups).unwrap_or_default();
        let as_position =
            |group: &Group| Position::adopted(PositionId::new(""), group.ticker.clone(), group.held(), self.now());
        positions.extend(groups.iter().map(as_position));

        let mut view = MorningView::default();
        let mut calendars = BTreeMap::new();
        for (position, mut valuation) in self.valued(positions).await {
            if position.has_legs && !calendars.contains_key(&position.ticker) {
                let calendar = self.calendar(&position.ticker).await;
                view.events_fault = view.events_fault.or(calendar.as_ref().err().cloned());
                calendars.insert(position.ticker.clone(), calendar.unwrap_or_else(|_| Calendar::of(&position.ticker)));
            }
            let calendar = calendars.get(&position.ticker).filter(|_| position.has_legs);
            let events = calendar.map(|calendar| calendar.until(position.held.condor.last_expiry()));
            valuation.needs_attention.extend(events.as_ref().and_then(Events::sentence));
            view.positions.push(Watched { position, valuation, events });
        }
        view.not_adopted = groups.into_iter().zip(view.positions.split_off(ours)).collect();
        Ok(view)
    }
}
