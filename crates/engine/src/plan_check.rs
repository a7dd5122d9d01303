//! The gate, in front of another bot.

use jiff::Timestamp;
use lastword_gate::{
    names::Mode,
    plan::{Cause, Evidence, PlanContext, Resolution, resolve, review},
};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::settings::mode_or_deterministic;

#[derive(Deserialize)]
pub struct Case {
    #[serde(default, deserialize_with = "mode_or_deterministic")]
    mode: Mode,
    context: PlanContext,
    #[serde(default)]
    evidence: Vec<Evidence>,
    now: Option<Timestamp>,
    /// An object, the model's raw text, or null for a timeout.
    answer: Option<Box<RawValue>>,
}

impl Case {
    /// `now` is for a case that gives no time of its own.
    pub fn check(self, now: Timestamp) -> Resolution {
        let verdict = self.answer.ok_or(Cause::Timeout.into()).and_then(|json| {
            let text = serde_json::from_str(json.get()).unwrap_or_else(|_| json.get().to_owned());
            review(&self.context, &self.evidence, &text, self.now.unwrap_or(now))
        });
        resolve(&self.context, self.mode, Some(&verdict))
    }
}
