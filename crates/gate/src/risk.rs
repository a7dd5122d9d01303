//! Sizing, and the rules that each account applies to a resolved plan.

use jiff::Timestamp;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::{
    account::{Balance, Book, DayStart, Exposure, Instrument, Limits, Quote},
    bracket::Bracket,
    costs::Costs,
    entry::EntryKind,
    freshness::staleness,
    ids::{AccountId, EvaluationId, OrderId, Symbol},
    order::EntryOrder,
    plan::{Finding, ResolvedPlan},
    units::{Money, Qty, Ratio},
};

crate::named_by_serde!(Denial);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Denial {
    Halted,
    DuplicateOrder,
    RrBelowAccountMinimum,
    MaxOpenPositions,
    SymbolAlreadyOpen,
    ForeignPosition,
    TotalExposure,
    SameDirectionExposure,
    Leverage,
    InsufficientMargin,
    LiquidationBeforeStop,
    DailyLoss,
    Cooldown,
    MaxLosingStreak,
    MaxDrawdown,
    BelowVenueMinimum,
    AboveVenueMaximum,
    PriceCrossed,
    StaleMarketData,
    /// Only a market entry follows the price, so only it can be carried away from its plan.
    PriceMoved,
    /// The venue or the store could not supply the facts, so the rules were never run.
    AccountUnavailable,
}

/// Each rule gives its reason for saying no.
type Rule = fn(&Facts, &EntryOrder) -> Option<String>;

const RULES: &[(Denial, Rule)] = &[
    (Denial::Halted, halted),
    (Denial::DuplicateOrder, duplicate_order),
    (Denial::RrBelowAccountMinimum, rr_below_minimum),
    (Denial::MaxOpenPositions, too_many_positions),
    (Denial::SymbolAlreadyOpen, symbol_already_open),
    (Denial::ForeignPosition, foreign_position),
    (Denial::TotalExposure, total_exposure),
    (Denial::SameDirectionExposure, same_direction_exposure),
    (Denial::Leverage, leverage),
    (Denial::InsufficientMargin, insufficient_margin),
    (Denial::LiquidationBeforeStop, liquidation_before_stop),
    (Denial::DailyLoss, daily_loss),
    (Denial::Cooldown, cooldown),
    (Denial::MaxLosingStreak, losing_streak),
    (Denial::MaxDrawdown, drawdown),
    (Denial::BelowVenueMinimum, below_venue_minimum),
    (Denial::AboveVenueMaximum, above_venue_maximum),
    (Denial::PriceCrossed, price_crossed),
    (Denial::StaleMarketData, stale_market_data),
];

/// Everything that the rules look at. No field is optional: without the facts there is no check, and so no order.
#[derive(Debug, Clone)]
pub struct Facts<'a> {
    pub account: &'a AccountId,
    pub limits: &'a Limits,
    pub costs: Costs,
    pub balance: Balance,
    pub day: DayStart,
    pub instrument: Instrument,
    pub quote: Quote,
    pub book: &'a Book,
    pub now: Timestamp,
}

/// An order that passed every rule. Only [`approve`] makes one, and a venue accepts nothing else:
///
/// ```compile_fail
/// let _: lastword_gate::risk::ApprovedOrder = serde_json::from_str("{}").unwrap();
/// ```
#[derive(Debug, PartialEq, Eq)]
pub struct ApprovedOrder(EntryOrder);

impl ApprovedOrder {
    pub fn order(&self) -> &EntryOrder {
        &self.0
    }
}

/// Sizes the plan for one account, and returns the order or every reason for refusing it.
pub fn approve(
    evaluation: &EvaluationId,
    plan: &ResolvedPlan,
    facts: &Facts,
) -> Result<ApprovedOrder, Vec<Finding<Denial>>> {
    let entry_kind = plan.entry_kind();
    let bracket = plan.bracket();
    let wanted = Wanted {
        evaluation,
        symbol: plan.symbol(),
        bracket: entry_kind.order_levels(bracket, bracket.entry, facts.instrument.tick),
        entry_kind,
        ceiling: None,
    };
    check(&wanted, facts)
}

/// Checks one of the book's proposed orders again, at the moment that its owner approves it. It may shrink, and never
/// grows. It takes an id, so that an approval cannot bring an order of its own.
pub fn approve_proposed(id: &OrderId, facts: &Facts) -> Result<ApprovedOrder, Vec<Finding<Denial>>> {
    let Some(proposed) = facts.book.proposed.iter().find(|proposed| proposed.id == *id) else {
        return Err(vec![Finding::new(Denial::AccountUnavailable, format!("order {id} is not proposed"))]);
    };
    let wanted = Wanted {
        evaluation: &proposed.evaluation,
        symbol: &proposed.symbol,
        bracket: proposed.bracket,
        entry_kind: proposed.entry_kind,
        ceiling: Some(proposed),
    };
    check(&wanted, facts)
}

/// An entry before it is sized.
struct Wanted<'a> {
    evaluation: &'a EvaluationId,
    symbol: &'a Symbol,
    /// As it would have been ordered when it was planned or proposed.
    bracket: Bracket,
    entry_kind: EntryKind,
    /// What the owner said yes to. Neither its quantity nor its risk is exceeded.
    ceiling: Option<&'a EntryOrder>,
}

fn check(wanted: &Wanted, facts: &Facts) -> Result<ApprovedOrder, Vec<Finding<Denial>>> {
    let facts = &Facts { costs: facts.costs.for_entry(wanted.entry_kind), ..facts.clone() };
    let order = size(wanted, facts);
    let mut denials: Vec<_> =
        RULES.iter().filter_map(|(denial, rule)| Some(Finding::new(*denial, rule(facts, &order)?))).collect();
    denials.extend(price_moved(facts, &order, &wanted.bracket).map(|why| Finding::new(Denial::PriceMoved, why)));
    if denials.is_empty() { Ok(ApprovedOrder(order)) } else { Err(denials) }
}

fn size(wanted: &Wanted, facts: &Facts) -> EntryOrder {
    let bracket = wanted.entry_kind.order_levels(wanted.bracket, facts.quote.price, facts.instrument.tick);
    let budget = facts.balance.equity.percent(facts.limits.risk_percent);
    let budget = wanted.ceiling.map_or(budget, |proposed| budget.min(proposed.risk));
    let loss_per_unit = facts.costs.loss_at_stop(&bracket);
    let qty = Qty::risking(budget, loss_per_unit).rounded_down_to(facts.instrument.lot);
    let qty = wanted.ceiling.map_or(qty, |proposed| qty.min(proposed.qty));
    EntryOrder {
        id: OrderId::of_entry(wanted.evaluation, facts.account),
        account: facts.account.clone(),
        evaluation: wanted.evaluation.clone(),
        symbol: wanted.symbol.clone(),
        bracket,
        entry_kind: wanted.entry_kind,
        qty,
        leverage: facts.limits.leverage,
        risk: qty.times(loss_per_unit).as_charge(),
    }
}

fn halted(facts: &Facts, _: &EntryOrder) -> Option<String> {
    facts.book.halt.as_ref().map(|reason| format!("trading is halted: {reason}"))
}

fn duplicate_order(facts: &Facts, order: &EntryOrder) -> Option<String> {
    facts.book.already_ordered.then(|| format!("order {} already exists for this setup", order.id))
}

fn rr_below_minimum(facts: &Facts, order: &EntryOrder) -> Option<String> {
    let rr = order.bracket.rr();
    let minimum = facts.limits.min_rr_ratio;
    (rr < minimum || !order.bracket.is_in_order())
        .then(|| format!("RR {} is under this account's minimum of {minimum}", rr.for_display()))
}

fn too_many_positions(facts: &Facts, _: &EntryOrder) -> Option<String> {
    let open = facts.book.exposures.len();
    let limit = facts.limits.max_open_positions;
    (open >= limit.count()).then(|| format!("positions and working orders number {open}, and the limit is {limit}"))
}

fn symbol_already_open(facts: &Facts, order: &EntryOrder) -> Option<String> {
    let open = facts.book.exposures.iter().any(|exposure| exposure.symbol.is_same_market(&order.symbol));
    open.then(|| format!("{} already has a position or a working order", order.symbol))
}

/// The venue would net the two, and its stop would then close the owner's position as well.
fn foreign_position(facts: &Facts, order: &EntryOrder) -> Option<String> {
    let held = facts.book.foreign.iter().any(|exposure| exposure.symbol.is_same_market(&order.symbol));
    held.then(|| format!("the account holds a {} position that lastword did not open", order.symbol))
}

fn total_exposure(facts: &Facts, order: &EntryOrder) -> Option<String> {
    exposure_over(facts, order, facts.limits.max_total_exposure, |_| true)
}

fn same_direction_exposure(facts: &Facts, order: &EntryOrder) -> Option<String> {
    let limit = facts.limits.max_same_direction_exposure;
    exposure_over(facts, order, limit, |exposure| exposure.side == order.bracket.side)
}

fn exposure_over(
    facts: &Facts,
    order: &EntryOrder,
    multiple: Ratio,
    counts: impl Fn(&&Exposure) -> bool,
) -> Option<String> {
    let held: Money =
        facts.book.exposures.iter().chain(&facts.book.foreign).filter(counts).map(|exposure| exposure.notional).sum();
    let after = held + order.notional();
    let limit = facts.balance.equity.times(multiple.get());
    (after > limit).then(|| {
        format!("exposure would be {}, and the limit is {} ({multiple} x equity)", after.to_cents(), limit.to_cents())
    })
}

fn leverage(facts: &Facts, order: &EntryOrder) -> Option<String> {
    let wanted = order.leverage.get();
    let allowed = facts.instrument.max_leverage;
    (wanted > allowed).then(|| format!("leverage is set to {wanted}, and the venue allows {allowed}"))
}

fn insufficient_margin(facts: &Facts, order: &EntryOrder) -> Option<String> {
    let fees = order.qty.times(facts.costs.round_trip(order.bracket.entry, order.bracket.stop_loss));
    let needed = order.margin() + fees;
    let available = facts.balance.available;
    (needed > available)
        .then(|| format!("margin and fees need {}, and {} is available", needed.to_cents(), available.to_cents()))
}

/// Estimated as isolated margin, which liquidates sooner than cross margin does.
fn liquidation_before_stop(facts: &Facts, order: &EntryOrder) -> Option<String> {
    let bracket = order.bracket;
    let leverage = order.leverage;
    let entry = bracket.entry.get();
    let cushion = entry / Decimal::from(leverage.get()) - facts.instrument.maintenance_margin.of(entry);
    (facts.costs.loss_at_stop(&bracket) >= cushion).then(|| {
        let near =
            facts.instrument.tick.next(bracket.entry.shifted(bracket.side.signed(-cushion)), bracket.side.forward());
        format!("at {leverage}x, liquidation near {near} could come before the stop {}", bracket.stop_loss)
    })
}

fn daily_loss(facts: &Facts, _: &EntryOrder) -> Option<String> {
    let today = facts.book.realised_today;
    let limit = facts.limits.max_daily_loss_percent;
    let reached = facts.limits.daily_loss_is_reached(facts.day, today);
    reached.then(|| format!("today's loss of {} has reached the limit of {limit}%", (-today).to_cents()))
}

fn cooldown(facts: &Facts, order: &EntryOrder) -> Option<String> {
    facts.limits.cooldown_reason(&order.symbol, &facts.book.stop_outs, facts.now)
}

fn losing_streak(facts: &Facts, _: &EntryOrder) -> Option<String> {
    facts.limits.losing_streak_reason(facts.book.losses)
}

fn drawdown(facts: &Facts, _: &EntryOrder) -> Option<String> {
    facts.limits.drawdown_reason(facts.book.losses, facts.day.equity + facts.book.realised_today)
}

fn below_venue_minimum(facts: &Facts, order: &EntryOrder) -> Option<String> {
    let Instrument { min_qty, min_notional, lot, .. } = facts.instrument;
    let too_small = order.qty == Qty::ZERO || order.qty < min_qty || order.notional() < min_notional;
    too_small.then(|| {
        let qty = order.qty;
        let least = min_qty.max(lot);
        format!("the risk buys {qty}, and the venue needs at least {least} and a value of {min_notional}")
    })
}

fn above_venue_maximum(facts: &Facts, order: &EntryOrder) -> Option<String> {
    let most = facts.instrument.max_qty.filter(|most| order.qty > *most)?;
    Some(format!("the risk buys {}, and the venue takes at most {most} in one order", order.qty))
}

fn price_crossed(facts: &Facts, order: &EntryOrder) -> Option<String> {
    let price = facts.quote.price;
    order.bracket.is_crossed_by(price).then(|| format!("the price {price} is already past the stop or the target"))
}

fn stale_market_data(facts: &Facts, _: &EntryOrder) -> Option<String> {
    let fault = staleness(facts.quote.at, facts.now, facts.limits.max_quote_age_seconds.get())?;
    Some(format!("the last price is {fault}"))
}

/// Half of the way to its stop, or as far the other way, a market entry is no longer the trade that was reviewed.
fn price_moved(facts: &Facts, order: &EntryOrder, planned: &Bracket) -> Option<String> {
    let EntryKind::Market { limit } = order.entry_kind else { return None };
    let price = facts.quote.price;
    if let Some(limit) = limit.filter(|limit| planned.side.is_ahead(price, *limit)) {
        return Some(format!("the price {price} is past the signal's own limit of {limit}"));
    }
    let moved = planned.entry.distance_to(order.bracket.entry);
    (moved.get() * Decimal::TWO > planned.risk().get())
        .then(|| format!("the price has moved to {price}, by more than half of the distance to the stop"))
}
