//! One setup's timeline, and the list of setups.

use std::io::{self, Write};

use lastword_engine::{
    records::DataKind,
    timeline::{Step, Timeline},
};
use lastword_market::setup::EndReason;
use lastword_perps::EvaluationRow;
use lastword_views::words::{
    or_dash,
    story::{self, Block},
    time, words,
};

use super::layout::{table, wrapped};

const INDENT: &str = "       ";
const LABEL_WIDTH: usize = 10;

pub fn timeline(out: &mut impl Write, timeline: &Timeline) -> io::Result<()> {
    let EvaluationRow { id, at, symbol, side, .. } = &timeline.evaluation;
    writeln!(out, "Setup {id}: {symbol} {side} at {} ({})\n", time(*at), data_label(timeline.data))?;
    for Step { stage, at, account, detail } in &timeline.events {
        let Block { headline, lines } = story::of(detail, timeline);
        let account = account.as_ref().map(|account| format!("{account}: ")).unwrap_or_default();
        let when = if *at == timeline.evaluation.at { String::new() } else { format!("{}  ", time(*at)) };
        wrapped(out, &format!("{:<1$}", stage.to_string(), INDENT.len()), &format!("{when}{account}{headline}"))?;
        lines.iter().try_for_each(|(label, text)| wrapped(out, &format!("{INDENT}{label:<LABEL_WIDTH$}"), text))?;
    }
    Ok(())
}

pub fn evaluations(out: &mut impl Write, data: DataKind, rows: &[EvaluationRow]) -> io::Result<()> {
    if rows.is_empty() {
        return writeln!(out, "There are no setups in this database.");
    }
    writeln!(out, "The latest {} setups ({})\n", rows.len(), data_label(data))?;
    let row = |row: &EvaluationRow| {
        let EvaluationRow { id, at, symbol, side, entry_decision, plan_status, skipped, .. } = row;
        let entry = match skipped {
            Some(EndReason::EntryFailed) => "FAILED".into(),
            Some(EndReason::Missed | EndReason::BaselineUnsound) => "not asked".into(),
            _ => entry_decision.to_string(),
        };
        [
            id.to_string(),
            time(*at),
            symbol.to_string(),
            side.to_string(),
            entry,
            plan_status.to_string(),
            or_dash(skipped.map(words)),
        ]
    };
    table(out, ["setup", "at", "symbol", "side", "entry", "plan", "skipped"], rows.iter().map(row))
}

fn data_label(data: DataKind) -> &'static str {
    match data {
        DataKind::Live => "live data",
        DataKind::Replayed => "a replay on paper",
        DataKind::Simulated => "simulated data, on paper",
    }
}
