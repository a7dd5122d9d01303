//! An agent's own signal. No other agent is asked about it, and the gate holds it to the planner's rules.

use jiff::Timestamp;
use lastword_gate::{
    names::Mode,
    plan::named_level_errors,
    proposal::{Refusal, RefusalCode},
    run::{EntryDecision, EntryRun},
};
use lastword_market::signal::Signal;

use crate::{Evaluation, account::Offer};

impl Evaluation {
    /// With what to offer its account. A refusal has the code of the first rule that failed, and names them all.
    pub fn of_agent(signal: &Signal, now: Timestamp) -> Result<(Evaluation, Offer), Refusal> {
        if let Some(refusal) = Refusal::of_findings(&named_level_errors(&signal.context.terms)) {
            return Err(refusal);
        }
        let entry = EntryRun {
            decision: EntryDecision::Take,
            reasons: vec!["An agent named these levels, so no Entry Agent and no planner was asked.".into()],
            failure: None,
            trace: None,
            attempts: Vec::new(),
            evidence: Vec::new(),
        };
        let evaluation = Evaluation::of(signal, Mode::Deterministic, &entry, None, now);
        let not_offered = |reason| RefusalCode::InvalidArgument.because(format!("{reason}"), "Choose other levels.");
        let offer = evaluation.offer.clone().map_err(not_offered)?;
        Ok((evaluation, offer))
    }
}
