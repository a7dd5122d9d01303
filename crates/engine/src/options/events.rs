//! A ticker's earnings and ex-dividend dates: the broker's dividends, and whatever the owner's file adds.

use std::{collections::BTreeMap, path::Path};

use jiff::civil::Date;
use lastword_files::read_events;
use lastword_gate::{
    ids::Symbol,
    options::new_york_date,
    proposal::{Refusal, RefusalCode},
};
use lastword_options::{Calendar, EventKind};
use tokio::sync::Mutex;

use super::OptionsDesk;
use crate::venue_call::in_time;

/// The broker's answers, which are kept for their day.
#[derive(Default)]
pub(super) struct Dividends(Mutex<BTreeMap<(Date, Symbol), Vec<Date>>>);

/// What the owner's `file` says of a ticker from `today` on. A file that is not there says nothing.
pub fn calendar_in(file: Option<&Path>, ticker: &Symbol, today: Date) -> Result<Calendar, Refusal> {
    let mut calendar = Calendar::of(ticker);
    let Some(file) = file.filter(|file| file.exists()) else { return Ok(calendar) };
    let events = read_events(file).map_err(|error| {
        RefusalCode::InvalidArgument
            .because(error.to_string(), "Correct that file: a row is such as `AAPL,2025-05-01,earnings`.")
    })?;
    // An option's root leaves out the dot of a ticker such as BRK.B.
    let plain = |ticker: &Symbol| ticker.as_str().replace(['.', '/', '-'], "");
    for event in events.into_iter().filter(|event| plain(&event.ticker) == plain(ticker)) {
        calendar.add(event.kind, event.date, today);
    }
    Ok(calendar)
}

impl OptionsDesk {
    pub(super) async fn calendar(&self, ticker: &Symbol) -> Result<Calendar, Refusal> {
        let today = new_york_date(self.now());
        let mut calendar = calendar_in(self.events_file.as_deref(), ticker, today)?;
        let Some(dates) = self.ex_dividend_dates(ticker, today).await else { return Ok(calendar) };
        // Of a stock that pays, a dividend that has not been declared yet is unknown.
        if dates.is_empty() {
            calendar.rule_out(EventKind::ExDividend);
        }
        for date in dates {
            calendar.add(EventKind::ExDividend, date, today);
        }
        Ok(calendar)
    }

    /// A fault in the owner's file must not hold up the defence of a position, so its events are then unknown.
    pub(super) async fn calendar_for_held(&self, ticker: &Symbol) -> Calendar {
        self.calendar(ticker).await.unwrap_or_else(|_| Calendar::of(ticker))
    }

    /// `None` if the broker has none to give, or does not answer.
    async fn ex_dividend_dates(&self, ticker: &Symbol, today: Date) -> Option<Vec<Date>> {
        let key = (today, ticker.clone());
        if let Some(dates) = self.dividends.0.lock().await.get(&key) {
            return Some(dates.clone());
        }
        let dates = in_time(self.broker.ex_dividend_dates(ticker, today)).await.ok()??;
        let mut known = self.dividends.0.lock().await;
        known.retain(|(day, _), _| *day == today);
        known.insert(key, dates.clone());
        Some(dates)
    }
}
