//! What the agents and the gate make of one candle's signals, worked out once for all the variants that agree.

use std::rc::Rc;

use jiff::Timestamp;
use lastword_engine::perps::Agents;
use lastword_gate::{
    entry::EntryKind,
    names::Mode,
    plan::{FrozenTerms, rule},
    run::{EntryDecision, EntryRun},
    units::{Distance, Price, Ratio},
};
use lastword_market::{
    setup::{Candidate, SharedScanner, Viewpoint},
    signal::Signal,
};
use lastword_perps::{Evaluation, Planned, Target, account::Offer};

/// All that decides how one market's signals are evaluated.
#[derive(PartialEq, Eq)]
pub(super) struct Pricing {
    pub viewpoint: Viewpoint,
    pub mode: Mode,
    /// Which of the batch's sets of agents is asked.
    pub agents: usize,
}

/// A signal that has passed the Entry Agent and the gate.
pub(super) struct Cleared {
    pub offer: Offer,
    pub rr: Ratio,
    pub targets: Vec<Target>,
}

/// A built-in setup that has.
pub(super) struct ClearedSetup {
    pub cleared: Cleared,
    /// It has the setup's score, though perhaps another variant's stop.
    pub answered: Rc<Answered>,
}

/// A setup that has been put to the Entry Agent.
pub(super) struct Answered {
    pub signal: Signal,
    entry: EntryRun,
}

/// Whatever the `rules` Entry Agent's answer can depend on.
#[derive(PartialEq, Eq)]
struct Question {
    candidate: Candidate,
    agents: usize,
    entry: Price,
    entry_kind: EntryKind,
    reach: Option<Distance>,
}

/// The built-in setups of one market's latest candle.
pub(super) struct Setups<'a> {
    scanner: &'a SharedScanner,
    pricings: &'a [Pricing],
    agents: &'a [Agents],
    now: Timestamp,
    /// For each pricing, the candidates that have been put through it.
    priced: Vec<Vec<(Candidate, Option<Rc<ClearedSetup>>)>>,
    answers: Vec<(Question, Rc<Answered>)>,
}

impl<'a> Setups<'a> {
    pub fn new(
        scanner: &'a SharedScanner,
        pricings: &'a [Pricing],
        agents: &'a [Agents],
        now: Timestamp,
    ) -> Setups<'a> {
        Setups { scanner, pricings, agents, now, priced: vec![Vec::new(); pricings.len()], answers: Vec::new() }
    }

    /// The setup of a variant with this viewpoint and the pricing at that place, if it has one to offer.
    pub async fn cleared_for(&mut self, viewpoint: &Viewpoint, pricing: usize) -> Option<Rc<ClearedSetup>> {
        let candidate = self.scanner.choose(viewpoint)?;
        let setup = match self.priced[pricing].iter().find(|(known, _)| *known == candidate) {
            Some((_, setup)) => setup.clone(),
            None => {
                let setup = self.price(candidate, &self.pricings[pricing]).await.map(Rc::new);
                self.priced[pricing].push((candidate, setup.clone()));
                setup
            }
        };
        setup.filter(|setup| viewpoint.accepts_score_of(&setup.answered.signal))
    }

    async fn price(&mut self, candidate: Candidate, pricing: &Pricing) -> Option<ClearedSetup> {
        let terms = self.scanner.terms(candidate, &pricing.viewpoint)?;
        let question = Question {
            candidate,
            agents: pricing.agents,
            entry: terms.terms().entry,
            entry_kind: terms.terms().entry_kind,
            reach: terms.terms().max_target_distance,
        };
        let answered = match self.answers.iter().find(|(asked, _)| *asked == question) {
            Some((_, answered)) => answered.clone(),
            None => Box::pin(self.ask(question, pricing)).await?,
        };
        if answered.entry.decision != EntryDecision::Take {
            return None;
        }
        let cleared = if pricing.mode == Mode::Active {
            let signal = self.scanner.signal(candidate, &pricing.viewpoint)?;
            Box::pin(clear(&signal, &answered.entry, pricing, self.agents, self.now)).await?
        } else {
            let plan = rule(&terms, pricing.mode, None).plan?;
            let offer = Offer { costs: pricing.viewpoint.costs, ..Offer::new(&answered.signal, plan) };
            Cleared::new(offer, Vec::new())
        };
        Some(ClearedSetup { cleared, answered })
    }

    async fn ask(&mut self, question: Question, pricing: &Pricing) -> Option<Rc<Answered>> {
        let signal = self.scanner.signal(question.candidate, &pricing.viewpoint)?;
        let entry = self.agents[pricing.agents].entry.decide_entry(&signal, self.now).await;
        let answered = Rc::new(Answered { signal, entry });
        self.answers.push((question, answered.clone()));
        Some(answered)
    }
}

impl Cleared {
    fn new(offer: Offer, targets: Vec<Target>) -> Cleared {
        Cleared { rr: offer.plan.bracket().rr(), offer, targets }
    }

    /// Puts an outside signal to the agents and the gate.
    pub async fn of(signal: &Signal, pricing: &Pricing, agents: &[Agents], now: Timestamp) -> Option<Cleared> {
        let entry = agents[pricing.agents].entry.decide_entry(signal, now).await;
        clear(signal, &entry, pricing, agents, now).await
    }
}

/// A shadow run changes no trade, so the planner is asked in active mode only.
async fn clear(
    signal: &Signal,
    entry: &EntryRun,
    pricing: &Pricing,
    agents: &[Agents],
    now: Timestamp,
) -> Option<Cleared> {
    let mut planned = None;
    if pricing.mode == Mode::Active {
        let (verdict, run) = agents[pricing.agents].planner.plan(signal, now).await;
        planned = Some(Planned { verdict, run });
    }
    let Evaluation { offer, targets, .. } = Evaluation::of(signal, pricing.mode, entry, planned.as_ref(), now);
    Some(Cleared::new(offer.ok()?, targets))
}
