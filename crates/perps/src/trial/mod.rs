//! A trial: one planner's plan for one signal, and the signal's baseline, side by side on paper.

mod behaviour;

use jiff::Timestamp;
use lastword_gate::{
    account::Quote,
    bracket::Bracket,
    costs::Costs,
    ids::{AccountId, EvaluationId, MarketId, OrderId, PoiId, SourceName, Symbol},
    names::Mode,
    number::Within,
    order::EntryOrder,
    plan::resolve,
    run::{EntryDecision, EntryRun},
    units::{Money, Price, Qty},
};
use lastword_market::{Bar, Timeframe, setup::Scanner, signal::Signal};
use rust_decimal::{Decimal, dec};
use serde::{Deserialize, Serialize};

use crate::{MarketUpdate, Planned, paper::PaperOrder, withdrawal::WaitingEntry};

pub use self::behaviour::Behaviour;

/// Any amount gives the same R. A large one makes rounding negligible.
const RISKED: Decimal = dec!(10_000);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trial {
    pub key: TrialKey,
    pub behaviour: Behaviour,
    /// `None` if the Entry Agent did not take the signal.
    contest: Option<Contest>,
}

/// What trials are found by. There is one for each evaluation and planner.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TrialKey {
    pub evaluation_id: EvaluationId,
    pub at: Timestamp,
    pub market: MarketId,
    pub timeframe: Timeframe,
    /// An [`AgentId`](lastword_gate::run::AgentId), as it is written.
    pub planner: String,
    /// `None` for a built-in setup.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<SourceName>,
    /// Set if it is private to this account's owner.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account: Option<AccountId>,
}

/// The two paper orders, and how far they have been followed.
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

/// One signal that the Entry Agent took, three ways. An unfilled or rejected plan is 0 R.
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

impl Trial {
    /// It is the same in shadow and in active mode, and no account's limits play a part.
    pub fn new(signal: &Signal, entry: &EntryRun, planned: &Planned) -> Trial {
        let context = &signal.context;
        let resolution = resolve(&context.terms, Mode::Active, Some(&planned.verdict));
        let was_taken = entry.decision == EntryDecision::Take;
        Trial {
            key: TrialKey {
                evaluation_id: signal.id().clone(),
                at: context.terms.as_of,
                market: signal.market(),
                timeframe: context.timeframe,
                planner: planned.run.trace.agent_id().to_string(),
                source: context.source_name().cloned(),
                account: signal.account.clone(),
            },
            behaviour: Behaviour::of(context, entry, &planned.run, &resolution),
            contest: if was_taken { Contest::new(signal, resolution.bracket(&context.terms)) } else { None },
        }
    }

    /// Whether later candles can still change it.
    pub fn is_open(&self) -> bool {
        let Some(contest) = &self.contest else { return false };
        contest.planned.iter().chain([&contest.baseline]).any(|paper| !paper.is_over())
    }

    /// Plays it each of its market's candles that it has not seen.
    pub fn follow(&mut self, scanner: &Scanner) {
        let Some(contest) = &mut self.contest else { return };
        for bar in scanner.bars_after(contest.followed_until) {
            contest.play(bar, self.key.at, scanner);
        }
    }

    /// Its result. A plan that is still open is marked at the last close.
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
}

impl Contest {
    fn new(signal: &Signal, planned: Option<Bracket>) -> Option<Contest> {
        let terms = &signal.context.terms;
        Some(Contest {
            poi: signal.context.poi().cloned(),
            costs: signal.costs,
            baseline: on_paper(signal, terms.baseline_bracket())?,
            planned: planned.and_then(|bracket| on_paper(signal, bracket)),
            followed_until: terms.as_of,
            last_close: terms.last_price,
        })
    }

    /// An entry is withdrawn by the same rule as an account's is, and at the same moments.
    fn play(&mut self, bar: &Bar, placed_at: Timestamp, scanner: &Scanner) {
        let market = scanner.market();
        let withdraw_if_spent = |paper: &mut PaperOrder, update: MarketUpdate, now| {
            let entry = WaitingEntry { bracket: &paper.order.bracket, poi: self.poi.as_ref(), placed_at };
            if paper.is_working() && update.reason_to_cancel(&entry, now).is_some() {
                paper.cancel();
            }
        };
        for paper in self.planned.iter_mut().chain([&mut self.baseline]) {
            withdraw_if_spent(paper, MarketUpdate { scanner, candle: None }, bar.candle.open_time);
            paper.on_candle(&bar.candle, bar.close_time, market.venue, &self.costs, &market.funding);
            withdraw_if_spent(paper, MarketUpdate { scanner, candle: Some(&bar.candle) }, bar.close_time);
        }
        self.followed_until = bar.close_time;
        self.last_close = bar.candle.close;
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
