//! Earnings and ex-dividend dates, and which of them fall inside a trade's life.

use std::collections::{BTreeMap, BTreeSet};

use jiff::civil::Date;
use lastword_gate::{ids::Symbol, options::Root};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum EventKind {
    Earnings,
    ExDividend,
}

/// What is known of one ticker's events, from one day on.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Calendar {
    /// A kind that is absent is unknown. One with no dates is known not to occur.
    coming: BTreeMap<EventKind, BTreeSet<Date>>,
}

/// The events inside one trade's life.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Events {
    pub earnings: Dates,
    pub ex_dividend: Dates,
}

/// As JSON, the word `unknown` or a list.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Dates {
    #[default]
    Unknown,
    #[serde(untagged)]
    Known(Vec<Date>),
}

impl Calendar {
    /// What a ticker alone says: an index has neither kind, and of anything else nothing is known.
    pub fn of(ticker: &Symbol) -> Calendar {
        let mut calendar = Calendar::default();
        if ticker.as_str().parse::<Root>().is_ok_and(|root| !root.delivers_shares()) {
            calendar.rule_out(EventKind::Earnings);
            calendar.rule_out(EventKind::ExDividend);
        }
        calendar
    }

    /// A date before `today` says nothing of the next one, and is left out.
    pub fn add(&mut self, kind: EventKind, date: Date, today: Date) {
        if date >= today {
            self.coming.entry(kind).or_default().insert(date);
        }
    }

    /// Notes that a kind does not occur, but for any date that is added.
    pub fn rule_out(&mut self, kind: EventKind) {
        self.coming.entry(kind).or_default();
    }

    /// Whether both kinds are known.
    pub fn is_complete(&self) -> bool {
        [EventKind::Earnings, EventKind::ExDividend].iter().all(|kind| self.coming.contains_key(kind))
    }

    pub fn next_event(&self) -> Option<Date> {
        self.coming.values().flatten().min().copied()
    }

    pub fn until(&self, expiry: Date) -> Events {
        let dates = |kind| match self.coming.get(&kind) {
            Some(dates) => Dates::Known(dates.range(..=expiry).copied().collect()),
            None => Dates::Unknown,
        };
        Events { earnings: dates(EventKind::Earnings), ex_dividend: dates(EventKind::ExDividend) }
    }
}

impl Events {
    /// Each that is known, such as `earnings on 2025-04-24`.
    pub fn named(&self) -> Vec<String> {
        let kinds = [("earnings", &self.earnings), ("ex-dividend", &self.ex_dividend)];
        let mut named = Vec::new();
        for (kind, dates) in kinds {
            if let Dates::Known(dates) = dates {
                named.extend(dates.iter().map(|date| format!("{kind} on {date}")));
            }
        }
        named
    }

    /// The known ones, for a summary or a list of notes.
    pub fn sentence(&self) -> Option<String> {
        let named = self.named();
        (!named.is_empty()).then(|| format!("Before it expires: {}.", named.join(", ")))
    }
}

/// The known ones, and then the kinds that are not known.
impl std::fmt::Display for Events {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut parts = self.named();
        match (&self.earnings, &self.ex_dividend) {
            (Dates::Unknown, Dates::Unknown) => parts.push("unknown".into()),
            (Dates::Unknown, _) => parts.push("earnings unknown".into()),
            (_, Dates::Unknown) => parts.push("dividends unknown".into()),
            _ if parts.is_empty() => parts.push("none".into()),
            _ => {}
        }
        f.write_str(&parts.join(", "))
    }
}
