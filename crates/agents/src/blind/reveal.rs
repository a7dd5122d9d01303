//! Puts the record of a blind run back into real terms, and has the gate judge its answers against the real market.

use lastword_gate::{
    ids::EvidenceId,
    number::decimal,
    plan::{Cause, Evidence},
    run::ToolResult,
    units::Price,
};
use serde_json::Value;

use super::Disguise;
use crate::{agent::Outcome, roles::Part, tools::Toolbox};

/// The fields of any role's answer that hold a price, unless they hold a whole citation.
const PRICE_FIELDS: [&str; 5] = ["entry", "stop_loss", "take_profit", "price", "source_level"];

impl Disguise {
    /// Afterwards nothing but its `blind` flag tells it from the outcome of a run on `real`.
    pub fn reveal<R: Part>(&self, mut outcome: Outcome<R::Accepted>, real: &R::Input) -> Outcome<R::Accepted> {
        outcome.trace.blind = true;
        outcome.trace.started_at = self.real_time(outcome.trace.started_at);
        for call in &mut outcome.trace.tool_calls {
            if let ToolResult::Levels(ids) = &mut call.result {
                *ids = ids.iter().map(|id| self.real_id(id)).collect();
            }
        }
        outcome.evidence = outcome.evidence.into_iter().map(|level| self.real_level(level)).collect();

        for (attempt, hearing) in outcome.attempts.iter_mut().zip(&outcome.hearings) {
            attempt.answer = self.real_answer(&attempt.answer);
            outcome.verdict = match attempt.failure.take() {
                // What is stored of an answer that could not be read may look sound.
                Some(failure) if failure.cause == Cause::Malformed => Err(failure),
                _ => {
                    let evidence = outcome.evidence.iter().take(hearing.levels_seen).cloned().collect();
                    R::judge(&attempt.answer, &Toolbox::having_shown(real, evidence), self.real_time(hearing.at))
                }
            };
            attempt.failure = outcome.verdict.as_ref().err().cloned();
        }
        outcome
    }

    fn real_id(&self, shown: &EvidenceId) -> EvidenceId {
        EvidenceId::new(self.real_prose(shown.as_str()))
    }

    fn real_level(&self, shown: Evidence) -> Evidence {
        Evidence { id: self.real_id(&shown.id), price: Price::clamped(self.real_price(shown.price.get())), ..shown }
    }

    fn real_answer(&self, shown: &str) -> String {
        let Ok(mut answer) = serde_json::from_str(shown) else { return self.real_prose(shown) };
        self.reveal_field("", &mut answer);
        answer.to_string()
    }

    /// The JSON parser has bounded the depth.
    fn reveal_field(&self, name: &str, value: &mut Value) {
        if let (true, Ok(price)) = (PRICE_FIELDS.contains(&name), decimal(&*value)) {
            *value = self.real_price(price).to_string().into();
            return;
        }
        match value {
            Value::Object(fields) => fields.iter_mut().for_each(|(name, field)| self.reveal_field(name, field)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.reveal_field(name, item)),
            Value::String(text) if name != "rr" => *text = self.real_prose(text),
            _ => {}
        }
    }
}
