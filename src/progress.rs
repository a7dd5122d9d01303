//! Progress on stderr: a bar in a terminal, and a plain line now and then anywhere else.

use std::{
    borrow::Cow,
    cell::Cell,
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const PLAIN_LINE_INTERVAL: Duration = Duration::from_secs(5);

/// One activity's progress. Its bar is cleared when it is dropped.
pub struct Progress {
    bar: ProgressBar,
    is_hidden: bool,
    last_line: Cell<Instant>,
}

impl Progress {
    pub fn new(activity: impl Into<Cow<'static, str>>, total: Option<usize>) -> Progress {
        let (bar, template) = match total {
            Some(total) => (ProgressBar::new(total as u64), "{msg} {wide_bar} {human_pos}/{human_len} {eta}"),
            None => (ProgressBar::no_length(), "{msg} {human_pos}"),
        };
        let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = bar.with_style(style).with_message(activity).with_finish(ProgressFinish::AndClear);
        Progress { is_hidden: bar.is_hidden(), bar, last_line: Cell::new(Instant::now()) }
    }

    /// Changes what it says that it is doing.
    pub fn describe(&self, activity: String) {
        self.bar.set_message(activity);
    }

    pub fn set(&self, done: usize) {
        if !self.is_hidden {
            self.bar.set_position(done as u64);
        } else if self.last_line.get().elapsed() >= PLAIN_LINE_INTERVAL {
            self.last_line.set(Instant::now());
            let total = self.bar.length().map(|total| format!(" of {total}")).unwrap_or_default();
            eprintln!("{} {done}{total}", self.bar.message());
        }
    }
}
