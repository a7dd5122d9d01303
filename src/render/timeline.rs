use std::io::{self, Write};

use lastword_engine::timeline::{Detail, Step, Timeline};
use lastword_gate::{
    bracket::Bracket,
    order::{EntryOrder, Trade},
};
use lastword_market::setup::FrozenContext;
use lastword_store::{EvaluationRow, Happened, Purpose};

use super::{plan, printable, replay::places, table, time, words};

const WIDTH: usize = 110;
const INDENT: &str = "       ";
const LABEL_WIDTH: usize = 10;

/// A headline, and labelled lines below it.
pub(super) struct Block {
    pub headline: String,
    pub lines: Vec<(&'static str, String)>,
}

impl From<String> for Block {
    fn from(headline: String) -> Block {
        Block { headline, lines: Vec::new() }
    }
}

pub fn timeline(out: &mut impl Write, timeline: &Timeline) -> io::Result<()> {
    let EvaluationRow { id, at, symbol, side, .. } = &timeline.evaluation;
    writeln!(out, "Setup {id}: {symbol} {side} at {} ({})\n", time(*at), data_label(timeline.data))?;
    for Step { stage, at, account, detail } in &timeline.events {
        let Block { headline, lines } = match detail {
            Detail::PlanResolved(story) => plan::plan(story, timeline.evaluation.entry_decision),
            Detail::Other(happened) => block(happened),
        };
        let account = account.as_ref().map(|account| format!("{account}: ")).unwrap_or_default();
        let when = if *at == timeline.evaluation.at { String::new() } else { format!("{}  ", time(*at)) };
        wrapped(out, &format!("{:<1$}", stage.to_string(), INDENT.len()), &format!("{when}{account}{headline}"))?;
        lines.iter().try_for_each(|(label, text)| wrapped(out, &format!("{INDENT}{label:<LABEL_WIDTH$}"), text))?;
    }
    Ok(())
}

pub fn evaluations(out: &mut impl Write, data: Purpose, rows: &[EvaluationRow]) -> io::Result<()> {
    if rows.is_empty() {
        return writeln!(out, "There are no setups in this database.");
    }
    writeln!(out, "The latest {} setups ({})\n", rows.len(), data_label(data))?;
    let row = |row: &EvaluationRow| {
        let EvaluationRow { id, at, symbol, side, entry_decision, plan_status } = row;
        [
            id.to_string(),
            time(*at),
            symbol.to_string(),
            side.to_string(),
            entry_decision.to_string(),
            plan_status.to_string(),
        ]
    };
    table(out, ["setup", "at", "symbol", "side", "entry", "plan"], rows.iter().map(row))
}

fn data_label(data: Purpose) -> &'static str {
    match data {
        Purpose::Live => "live data",
        Purpose::Replayed => "a replay on paper",
        Purpose::Simulated => "simulated data, on paper",
    }
}

pub(super) fn wrapped(out: &mut impl Write, prefix: &str, text: &str) -> io::Result<()> {
    let hanging = " ".repeat(prefix.len());
    let options = textwrap::Options::new(WIDTH).initial_indent(prefix).subsequent_indent(&hanging);
    writeln!(out, "{}", textwrap::fill(&printable(text), options.word_splitter(textwrap::WordSplitter::NoHyphenation)))
}

fn block(happened: &Happened) -> Block {
    match happened {
        Happened::SetupConfirmed(context) => setup(context),
        Happened::PoiEnded { state, reason: None } => state.to_string().into(),
        Happened::PoiEnded { state, reason: Some(reason) } => format!("{state}: {}", words(reason)).into(),
        Happened::EntryDecided(entry) => plan::entry(entry),
        Happened::PlanResolved { resolution, .. } | Happened::ShadowFinished(resolution) => {
            resolution.status.to_string().into()
        }
        Happened::Proposed { proposal, order } => format!("proposed {}, as {proposal}", sized(order)).into(),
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
        Happened::Filled(fill) => format!("{} at {}, fee {}", fill.qty, fill.price, fill.fee.to_cents()).into(),
        Happened::StopConfirmed { stop_loss } => format!("stop {stop_loss} confirmed at the venue").into(),
        Happened::Alert { message } => format!("ALERT: {message}").into(),
        Happened::Closed(trade) => {
            let Trade { exit_reason, exit_price, pnl, r, .. } = trade.as_ref();
            format!("{} at {exit_price}, P&L {} after costs ({}R)", words(exit_reason), pnl.to_cents(), places(*r, 2))
                .into()
        }
    }
}

fn setup(context: &FrozenContext) -> Block {
    let FrozenContext { poi, score, confirmation, timeframe, .. } = context;
    let mut lines: Vec<_> =
        poi.history.iter().map(|step| ("state", format!("{}  {}", time(step.at), step.state))).collect();
    lines.push(("entry", format!("a limit at {}, where the {timeframe} choch broke", confirmation.price)));
    let items: Vec<_> =
        score.items.iter().map(|item| format!("{} {}/{}", words(item.factor), item.points, item.out_of)).collect();
    lines.push(("score", format!("{}: {}", score.total, items.join(", "))));
    lines.extend(context.baseline_steps.iter().map(|step| ("step", step.clone())));
    Block { headline: format!("{} {} from {} to {}", poi.timeframe, poi.level_type, poi.bottom, poi.top), lines }
}

fn sized(order: &EntryOrder) -> String {
    let Bracket { entry, stop_loss, take_profit, .. } = order.bracket;
    format!("{} at {entry}, stop {stop_loss}, target {take_profit}, risking {}", order.qty, order.risk.to_cents())
}
