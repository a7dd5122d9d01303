//! A trial's paper orders, and how far they have been followed.

use jiff::Timestamp;
use lastword_gate::{
    account::Quote,
    bracket::Bracket,
    costs::Costs,
    ids::{OrderId, PoiId},
    number::Within,
    order::EntryOrder,
    plan::Resolution,
    units::{Money, Price, Qty},
};
use lastword_market::{Bar, setup::Scanner, signal::Signal};
use rust_decimal::{Decimal, dec};
use serde::{Deserialize, Serialize};

use super::management::Management;
use crate::{MarketUpdate, paper::PaperOrder, withdrawal::WaitingEntry};

/// Any amount gives the same R. A large one makes rounding negligible.
const RISKED: Decimal = dec!(10_000);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Contest {
    pub poi: Option<PoiId>,
    pub costs: Costs,
    pub baseline: PaperOrder,
    /// What active mode would have applied, if anything.
    pub planned: Option<PaperOrder>,
    /// `None` if it cannot be known what the Sentinel would have done with the plan.
    #[serde(default)]
    pub management: Option<Management>,
    pub followed_until: Timestamp,
    pub last_close: Price,
    /// It was still open when its market stopped being watched.
    #[serde(default)]
    pub is_unwatched: bool,
}

impl Contest {
    pub fn of_baseline(signal: &Signal) -> Option<Contest> {
        let terms = &signal.context.terms;
        Some(Contest {
            poi: signal.context.poi().cloned(),
            costs: signal.costs,
            baseline: on_paper(signal, terms.baseline_bracket())?,
            planned: None,
            management: None,
            followed_until: terms.as_of,
            last_close: terms.last_price,
            is_unwatched: false,
        })
    }

    pub fn with_plan(signal: &Signal, plan: &Resolution) -> Option<Contest> {
        Some(Contest {
            planned: plan.bracket(&signal.context.terms).and_then(|bracket| on_paper(signal, bracket)),
            management: Some(Management::new(plan.triggers.clone())),
            ..Contest::of_baseline(signal)?
        })
    }

    pub fn is_open(&self) -> bool {
        let mut papers = self.planned.iter().chain(self.managed()).chain([&self.baseline]);
        !self.is_unwatched && papers.any(|paper| !paper.is_over())
    }

    /// The plan, with whatever the Sentinel has changed.
    pub fn managed(&self) -> Option<&PaperOrder> {
        self.management.as_ref().and_then(|management| management.changed.as_ref()).or(self.planned.as_ref())
    }

    /// An entry is withdrawn by the same rule as an account's is, and at the same moments.
    pub fn play(&mut self, bar: &Bar, placed_at: Timestamp, scanner: &Scanner) {
        let market = scanner.market();
        let withdraw_if_spent = |paper: &mut PaperOrder, update: MarketUpdate, now| {
            let entry = WaitingEntry { bracket: &paper.order.bracket, poi: self.poi.as_ref(), placed_at };
            if paper.is_working() && update.reason_to_cancel(&entry, now).is_some() {
                paper.cancel();
            }
        };
        let changed = self.management.as_mut().and_then(|management| management.changed.as_mut());
        for paper in self.planned.iter_mut().chain(changed).chain([&mut self.baseline]) {
            withdraw_if_spent(paper, MarketUpdate { scanner, candle: None }, bar.candle.open_time);
            paper.on_candle(&bar.candle, bar.close_time, market.venue, &self.costs, &market.funding);
            withdraw_if_spent(paper, MarketUpdate { scanner, candle: Some(&bar.candle) }, bar.close_time);
        }
        self.followed_until = bar.close_time;
        self.last_close = bar.candle.close;
        self.note_best_price(bar);
    }
}

fn on_paper(signal: &Signal, bracket: Bracket) -> Option<PaperOrder> {
    let terms = &signal.context.terms;
    let account = "trial".parse().ok()?;
    let bracket = terms.entry_kind.order_levels(bracket, terms.last_price, terms.tick_size);
    let loss_per_unit = signal.costs.for_entry(terms.entry_kind).loss_at_stop(&bracket);
    let qty = Qty::risking(Money::clamped(RISKED), loss_per_unit).rounded_down_to(Qty::FINEST_LOT);
    let order = EntryOrder {
        id: OrderId::of_entry(signal.id(), &account),
        account,
        evaluation: signal.id().clone(),
        symbol: terms.symbol.clone(),
        bracket,
        entry_kind: terms.entry_kind,
        qty,
        leverage: Within::of::<1>(),
        risk: qty.times(loss_per_unit),
    };
    let quote = Quote { price: terms.last_price, at: terms.as_of };
    let mut paper = PaperOrder::new(order, quote);
    let last_bar = signal.snapshot.bars.get(&signal.context.timeframe).and_then(|bars| bars.last());
    if last_bar.is_none_or(|bar| bar.close_time < terms.as_of) {
        // It came within a candle, whose open is then no price for a market entry.
        paper.meet(quote, &signal.costs);
    }
    Some(paper)
}
