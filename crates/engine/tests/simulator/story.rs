//! The true time of a run, and the record of what happened in it.

use std::{cell::RefCell, collections::BTreeMap, fmt::Display, sync::Arc};

use jiff::Timestamp;
use lastword_engine::clock::{Clock, ManualClock};

#[derive(Default)]
pub struct Story {
    /// The venues go by this. A node's own clock can be wrong.
    pub true_time: Arc<ManualClock>,
    is_told: bool,
    lines: RefCell<Vec<String>>,
    counts: RefCell<BTreeMap<String, usize>>,
}

impl Story {
    /// Keeps only how often each thing happened.
    pub fn counted() -> Story {
        Story::default()
    }

    /// Keeps every line as well.
    pub fn told() -> Story {
        Story { is_told: true, ..Story::default() }
    }

    pub fn now(&self) -> Timestamp {
        self.true_time.now()
    }

    pub fn note(&self, line: impl Display) {
        if self.is_told {
            self.lines.borrow_mut().push(format!("{} {line}", self.now().strftime("%T%.3f")));
        }
    }

    pub fn count(&self, what: &str) {
        *self.counts.borrow_mut().entry(what.into()).or_default() += 1;
    }

    /// Counts it, and gives it a line.
    pub fn tell(&self, what: &str, detail: impl Display) {
        self.count(what);
        self.note(format_args!("* {what}: {detail}"));
    }

    pub fn lines(&self) -> Vec<String> {
        self.lines.take()
    }

    pub fn counts(&self) -> BTreeMap<String, usize> {
        self.counts.take()
    }
}
