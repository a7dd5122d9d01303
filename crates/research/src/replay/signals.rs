//! A trader's own signals in a replay: when each is known, and what became of it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use jiff::Timestamp;
use lastword_files::SignalRow;
use lastword_gate::{
    ids::{EvaluationId, SourceName},
    units::Price,
};
use lastword_market::{
    outside::{Arrival, SignalFault, SignalRefusal, names_symbol},
    setup::Scanner,
    signal::Signal,
};
use lastword_store::StoreError;
use serde::Serialize;

use super::{Evaluated, MarketHistory, NextCandle, desk::ReplayDesk, tally::count};

/// The signals of a file, as the replay works through them.
#[derive(Default)]
pub(super) struct SignalQueue<'a> {
    /// For each market, oldest first.
    waiting: Vec<VecDeque<&'a SignalRow>>,
    ended: Vec<Ended<'a>>,
    duplicates: u64,
}

/// A signal that the replay is done with.
struct Ended<'a> {
    row: &'a SignalRow,
    /// When it became known, or its own time if it never did.
    at: Timestamp,
    fate: Fate,
}

enum Fate {
    Evaluated,
    Flat,
    Refused(SignalRefusal),
}

/// What became of a file's rows. Each is counted once.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct SignalCounts {
    pub rows: u64,
    /// Rows that repeat an earlier signal.
    pub duplicates: u64,
    pub flat: u64,
    pub refused: BTreeMap<SignalFault, u64>,
    pub evaluated: u64,
}

/// One row of the report's `evaluations`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum ReportRow {
    Setup(Evaluated),
    Signal {
        #[serde(flatten)]
        evaluated: Evaluated,
        #[serde(flatten)]
        sender: Sender,
    },
    Unevaluated(Unevaluated),
}

/// Whose signal it is, and where it stands in its file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Sender {
    pub source: SourceName,
    pub signal_id: Option<String>,
    pub line: u32,
}

/// A signal that never reached the gate.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Unevaluated {
    pub id: EvaluationId,
    pub at: Timestamp,
    /// As it was written.
    pub symbol: String,
    /// `LONG`, `SHORT` or `FLAT`.
    pub side: String,
    pub entry: Option<Price>,
    /// `flat` or `refused`.
    pub skipped: &'static str,
    pub refusal: Option<SignalRefusal>,
    #[serde(flatten)]
    pub sender: Sender,
}

fn id_of(row: &SignalRow) -> EvaluationId {
    row.request.identity(None, row.time)
}

impl<'a> SignalQueue<'a> {
    pub fn new(rows: &'a [SignalRow], histories: &[MarketHistory]) -> SignalQueue<'a> {
        let mut queue = SignalQueue { waiting: vec![VecDeque::new(); histories.len()], ..SignalQueue::default() };
        let mut in_order = Vec::from_iter(rows);
        in_order.sort_by_key(|row| row.time);
        let mut seen = BTreeSet::new();
        for row in in_order {
            if !seen.insert(id_of(row)) {
                queue.duplicates += 1;
                continue;
            }
            match market_of(row, histories) {
                Ok(market) => queue.waiting[market].push_back(row),
                Err(refusal) => queue.ended.push(Ended { row, at: row.time, fate: Fate::Refused(refusal) }),
            }
        }
        queue
    }

    /// The oldest signal that this candle's close makes known.
    pub fn due(&self, next: &NextCandle) -> Option<&'a SignalRow> {
        self.waiting[next.market].front().copied().filter(|row| row.time <= next.closed_at)
    }

    /// A row for each signal, oldest first, and their counts.
    pub fn into_report(mut self, evaluations: &[Evaluated]) -> (Vec<ReportRow>, SignalCounts) {
        for row in self.waiting.into_iter().flatten() {
            let refusal = SignalFault::NotPlaced.because("the replay stopped before its time, at --max-model-runs");
            self.ended.push(Ended { row, at: row.time, fate: Fate::Refused(refusal) });
        }
        self.ended.sort_by_key(|ended| ended.at);

        let mut counts = SignalCounts {
            rows: self.ended.len() as u64 + self.duplicates,
            duplicates: self.duplicates,
            ..SignalCounts::default()
        };
        for ended in &self.ended {
            match &ended.fate {
                Fate::Evaluated => counts.evaluated += 1,
                Fate::Flat => counts.flat += 1,
                Fate::Refused(refusal) => count(&mut counts.refused, refusal.code),
            }
        }
        let by_id = BTreeMap::from_iter(evaluations.iter().map(|evaluated| (&evaluated.id, evaluated)));
        (self.ended.into_iter().map(|ended| ended.into_row(&by_id)).collect(), counts)
    }
}

impl Ended<'_> {
    fn into_row(self, evaluations: &BTreeMap<&EvaluationId, &Evaluated>) -> ReportRow {
        let id = id_of(self.row);
        let request = &self.row.request;
        let sender = Sender { source: request.source.clone(), signal_id: request.id.clone(), line: self.row.line };
        if let Some(evaluated) = evaluations.get(&id) {
            return ReportRow::Signal { evaluated: Evaluated::clone(evaluated), sender };
        }
        let refusal = if let Fate::Refused(refusal) = self.fate { Some(refusal) } else { None };
        ReportRow::Unevaluated(Unevaluated {
            id,
            at: self.at,
            symbol: request.symbol.clone(),
            side: request.side.to_string().to_uppercase(),
            entry: request.entry,
            skipped: if refusal.is_some() { "refused" } else { "flat" },
            refusal,
            sender,
        })
    }
}

/// For each market, the rows that a replay would act on, oldest first.
pub(crate) fn rows_by_market<'a>(rows: &'a [SignalRow], histories: &[MarketHistory]) -> Vec<VecDeque<&'a SignalRow>> {
    SignalQueue::new(rows, histories).waiting
}

/// The signal that a row is at this candle's close. `None` for `flat`.
pub(crate) fn freeze_row(
    row: &SignalRow,
    scanner: &Scanner,
    next: &NextCandle,
) -> Result<Option<Signal>, SignalRefusal> {
    let arrival = Arrival { id: id_of(row), account: None, last_price: next.candle.close, now: next.closed_at };
    row.request.side.side().map(|side| scanner.signal_from(&row.request, side, arrival)).transpose()
}

/// Its market's place among the histories, if that has candles at its time.
fn market_of(row: &SignalRow, histories: &[MarketHistory]) -> Result<usize, SignalRefusal> {
    let symbol = &row.request.symbol;
    let Some(place) = histories.iter().position(|history| names_symbol(symbol, &history.market.symbol)) else {
        return Err(SignalFault::UnwatchedSymbol.because(format!("no candle file is for {symbol}; see --symbol")));
    };
    let MarketHistory { market, candles, .. } = &histories[place];
    if candles.first().is_none_or(|first| row.time < first.open_time) {
        return Err(SignalFault::Stale.because(format!("its time {} is before the first candle", row.time)));
    }
    if candles.last().is_none_or(|last| row.time > last.close_time(market.timeframe)) {
        return Err(SignalFault::FutureTime.because(format!("its time {} is after the last candle", row.time)));
    }
    Ok(place)
}

impl ReplayDesk<'_> {
    /// Acts on the signal that is [due](SignalQueue::due), once its candle has been played.
    pub async fn take_signal(&mut self, next: &NextCandle<'_>) -> Result<(), StoreError> {
        let Some(row) = self.signals.waiting[next.market].pop_front() else { return Ok(()) };
        let request = &row.request;
        // It is frozen first, so that a signal with bad levels closes nothing.
        let frozen = freeze_row(row, &self.markets[next.market].scanner, next);
        if frozen.is_ok() {
            for account in &mut self.accounts {
                account.make_way_for(request, self.now, &mut self.journal);
            }
        }
        let fate = match frozen {
            Ok(Some(signal)) => {
                self.on_signal(next.market, &signal).await?;
                Fate::Evaluated
            }
            Ok(None) => Fate::Flat,
            Err(refusal) => Fate::Refused(refusal),
        };
        self.signals.ended.push(Ended { row, at: self.now, fate });
        self.journal.write().await
    }
}
