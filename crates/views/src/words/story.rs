//! Each step of a setup's timeline in words, for the terminal, the dashboard and messages.

use lastword_engine::timeline::{Detail, Timeline};
use lastword_gate::{
    bracket::Bracket,
    manage::Landmark,
    order::{EntryOrder, Trade},
};
use lastword_market::{
    agent_trade::NamedTrade,
    outside::OutsideSignal,
    setup::{ConfirmedSetup, Touch},
    signal::{FrozenContext, SignalSource},
};
use lastword_perps::Happened;

use super::{agents, time, words};
use crate::numbers::{PriceFormat, exit_price, places};

/// A headline, and labelled lines below it.
pub struct Block {
    pub headline: String,
    pub lines: Vec<(&'static str, String)>,
}

impl From<String> for Block {
    fn from(headline: String) -> Block {
        Block { headline, lines: Vec::new() }
    }
}

/// One step of a timeline.
pub fn of(detail: &Detail, timeline: &Timeline) -> Block {
    let prices = timeline.context().map_or(PriceFormat::AsGiven, |context| PriceFormat::Places(context.precision));
    match detail {
        Detail::PlanResolved(story) => agents::plan(story, timeline.evaluation.entry_decision, prices),
        Detail::Other(happened) => told_with(happened, prices),
    }
}

/// One event, without the rest of its timeline.
pub fn block(happened: &Happened) -> Block {
    told_with(happened, PriceFormat::AsGiven)
}

fn told_with(happened: &Happened, prices: PriceFormat) -> Block {
    match happened {
        Happened::SetupConfirmed(context) => setup(context),
        Happened::PoiEnded { state, reason: None } => state.to_string().into(),
        Happened::PoiEnded { state, reason: Some(reason) } => format!("{state}: {}", words(reason)).into(),
        Happened::EndedBySignal { source, side } => format!("{source} has signalled {side}, which ends it").into(),
        Happened::EntryDecided(entry) => agents::entry(entry),
        Happened::PlanResolved { resolution, .. } | Happened::ShadowFinished(resolution) => {
            resolution.status.to_string().into()
        }
        Happened::Proposed { proposal, order } => format!("proposed {}, as {proposal}", sized(order)).into(),
        Happened::ProposalEnded { approver: Some(by), .. }
        | Happened::AdjustmentProposalEnded { approver: Some(by), .. } => {
            format!("proposal confirmed by {}", by.in_words()).into()
        }
        Happened::ProposalEnded { status, reason: None, .. } => format!("proposal {status}").into(),
        Happened::ProposalEnded { status, reason: Some(reason), .. } => {
            format!("proposal {status}: {}", words(reason)).into()
        }
        Happened::RiskApproved(order) => format!("approved {}", sized(order)).into(),
        Happened::RiskDenied(denials) => Block {
            headline: "denied".into(),
            lines: denials.iter().map(|denial| ("because", denial.to_string())).collect(),
        },
        Happened::OrderPlaced { order } => format!("placed with its stop and target, as {order}").into(),
        Happened::OrderUnconfirmed { reason, .. } => {
            format!("sent, but not confirmed, so it will be looked up: {reason}").into()
        }
        Happened::OrderRejected { reason, .. } => format!("rejected: {reason}").into(),
        Happened::OrderCancelled { reason, .. } => format!("cancelled: {}", words(reason)).into(),
        Happened::Filled(fill) => {
            format!("{} at {}, fee {}", fill.qty, prices.show(fill.price), fill.fee.to_cents()).into()
        }
        Happened::StopConfirmed { stop_loss } => format!("stop {stop_loss} confirmed at the venue").into(),
        Happened::TakeProfitMoved { take_profit } => format!("target moved to {take_profit} at the venue").into(),
        Happened::BiasFlipped { to } => format!("Bitcoin's daily bias has turned {to}").into(),
        Happened::TargetFired(fired) => touch(fired, prices),
        Happened::Reassessed(run) => agents::sentinel(run),
        Happened::TargetEnded { target, status, reason } => {
            format!("target {target} ended as {status}: {reason}").into()
        }
        Happened::AdjustmentOrdered(adjustment) => format!("ordered to {adjustment}").into(),
        Happened::ExitRuleApplied { rule, adjustment } => format!("{rule} ordered to {adjustment}").into(),
        Happened::AdjustmentProposed { proposal, adjustment } => {
            format!("proposed to {adjustment}, as {proposal}").into()
        }
        Happened::AdjustmentProposalEnded { status, .. } => format!("proposal {status}").into(),
        Happened::AdjustmentSkipped { reason } => format!("left as it is: {reason}").into(),
        Happened::Reduced { remaining } => format!("reduced to {remaining}").into(),
        Happened::Alert { message } => format!("ALERT: {message}").into(),
        Happened::AlertEnded { message } => format!("no longer so: {message}").into(),
        Happened::Closed(trade) => {
            let Trade { exit_reason, pnl, r, .. } = trade.as_ref();
            let exit_price =
                if prices == PriceFormat::AsGiven { exit_price(trade) } else { prices.show(trade.exit_price) };
            format!("{} at {exit_price}, P&L {} after costs ({}R)", words(exit_reason), pnl.to_cents(), places(*r, 2))
                .into()
        }
    }
}

fn setup(context: &FrozenContext) -> Block {
    match &context.source {
        SignalSource::Scanner(setup) => built_in_setup(context, setup),
        SignalSource::Outside(outside) => outside_signal(context, outside),
        SignalSource::Agent(agent) => named_by_agent(context, &agent.trade),
    }
}

fn named_by_agent(context: &FrozenContext, trade: &NamedTrade) -> Block {
    let mut lines = Vec::from_iter(context.baseline_steps.iter().map(|step| ("step", step.clone())));
    lines.push(("reason", trade.reason.clone()));
    Block { headline: format!("an agent named the levels of a {}", trade.side), lines }
}

fn outside_signal(context: &FrozenContext, outside: &OutsideSignal) -> Block {
    let terms = &context.terms;
    let entry = if terms.entry_kind.is_limit() { "a limit at" } else { "at market, with the price at" };
    let mut lines = vec![("entry", format!("{entry} {}", terms.entry))];
    lines.extend(context.baseline_steps.iter().map(|step| ("step", step.clone())));
    lines.extend(outside.signal_id.clone().map(|id| ("id", id)));
    lines.extend(outside.note.clone().map(|note| ("note", note)));
    Block { headline: format!("a signal from {}", outside.source), lines }
}

fn built_in_setup(context: &FrozenContext, ConfirmedSetup { poi, score, confirmation }: &ConfirmedSetup) -> Block {
    let timeframe = context.timeframe;
    let mut lines: Vec<_> =
        poi.history.iter().map(|step| ("state", format!("{}  {}", time(step.at), step.state))).collect();
    let prices = PriceFormat::Places(context.precision);
    let broken = prices.show(confirmation.price);
    let entry = match context.terms.entry {
        price if context.terms.entry_kind.is_market() => {
            format!("at market near {price}, after the {timeframe} choch at {broken}")
        }
        price if price == confirmation.price => format!("a limit at {price}, where the {timeframe} choch broke"),
        price => format!("a limit at {price}, on a retrace of the leg that broke the {timeframe} choch at {broken}"),
    };
    lines.push(("entry", entry));
    let items: Vec<_> =
        score.items.iter().map(|item| format!("{} {}/{}", words(item.factor), item.points, item.out_of)).collect();
    lines.push(("score", format!("{}: {}", score.total, items.join(", "))));
    lines.extend(context.baseline_steps.iter().map(|step| ("step", step.clone())));
    let [bottom, top] = [poi.bottom, poi.top].map(|edge| prices.show(edge));
    Block { headline: format!("{} {} from {bottom} to {top}", poi.timeframe, poi.level_type), lines }
}

fn sized(order: &EntryOrder) -> String {
    let Bracket { entry, stop_loss, take_profit, .. } = order.bracket;
    format!("{} at {entry}, stop {stop_loss}, target {take_profit}, risking {}", order.qty, order.risk.to_cents())
}

fn touch(Touch { event, landmark, fired_price, .. }: &Touch, prices: PriceFormat) -> Block {
    let fired_price = prices.show(*fired_price);
    let Landmark::Level(trigger) = landmark else { return format!("{event}, with the price at {fired_price}").into() };
    let source = format!("{}, by {}, {} priority", trigger.level_id, trigger.source_tool, trigger.priority);
    Block {
        headline: format!("{event}: planned at {}, fired at {fired_price}", prices.show(trigger.price)),
        lines: vec![("source", source), ("reason", format!("{} {}", trigger.rationale, trigger.expected_reaction))],
    }
}
