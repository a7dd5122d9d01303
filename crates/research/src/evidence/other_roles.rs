//! The verdicts on the Sentinel and on the Entry Agent. Each is of the agent that played the role last, and no other.

use lastword_gate::run::AgentId;
use lastword_perps::trial::Outcome;
use serde::Serialize;

use super::{Edge, EdgeVerdict, Family, Pair, Reliability, Way, results::difference};

/// What the Sentinel's advice did to the planner's plans.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct ManagementScore {
    pub sentinel: Option<String>,
    /// The setups that have a `managed_r`, and those that have none.
    pub scored: usize,
    pub unscored: usize,
    /// The managed plan less the plan left alone.
    pub own_edge: Option<Edge>,
    /// The managed plan less the floor alone: all that active mode's agents add.
    pub active_edge: Option<Edge>,
    pub verdict: EdgeVerdict,
    pub explanation: String,
}

/// What the Entry Agent's choice of setups was worth, by their baselines.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct EntryScore {
    pub agent: String,
    pub taken: Option<Edge>,
    pub rejected: Option<Edge>,
    /// Its choice less taking every setup.
    pub own_edge: Option<Edge>,
    pub verdict: EdgeVerdict,
    pub explanation: String,
}

/// Takes `managed_r` from the setups that any Sentinel but `sentinel`, or else the latest, looked after.
pub(super) fn keep_one_sentinel(outcomes: &mut [Outcome], sentinel: Option<&AgentId>) {
    let sentinel = sentinel.map(AgentId::to_string).or_else(|| latest_sentinel(outcomes));
    for outcome in outcomes {
        let was_another = outcome.sentinel.take_if(|record| record.agent != sentinel).is_some();
        if let Some(pair) = outcome.pair.as_mut().filter(|_| was_another) {
            pair.managed_r = None;
            pair.gross.managed_r = None;
        }
    }
}

fn latest_sentinel(outcomes: &[Outcome]) -> Option<String> {
    outcomes.iter().rev().find_map(|outcome| outcome.sentinel.as_ref()?.agent.clone())
}

impl ManagementScore {
    pub(super) fn of(outcomes: &[Outcome], pairs: &[&Pair], family: Family) -> ManagementScore {
        let mut reliability = Reliability::default();
        for record in outcomes.iter().filter_map(|outcome| outcome.sentinel.as_ref()) {
            reliability.runs += record.runs;
            reliability.failed += record.failed;
        }
        let own_edge = difference(Way::Managed, Way::Planner, pairs, family);
        let scored = own_edge.map_or(0, |edge| edge.pairs);
        let mut score = ManagementScore {
            sentinel: latest_sentinel(outcomes),
            scored,
            unscored: pairs.len() - scored,
            own_edge,
            active_edge: difference(Way::Managed, Way::FloorOnly, pairs, family),
            verdict: reliability.verdict(own_edge.as_ref()),
            explanation: String::new(),
        };
        score.explanation = score.explain(reliability);
        score
    }

    fn explain(&self, reliability: Reliability) -> String {
        let (Some(sentinel), Some(own_edge), Some(active_edge)) = (&self.sentinel, self.own_edge, self.active_edge)
        else {
            return "Management is unscored: the Sentinel was asked about none of these plans. A model is asked only \
                    about real positions, in active mode."
                .into();
        };
        if reliability.is_failing() {
            return failing(&format!("The Sentinel, {sentinel},"), reliability);
        }
        let mut explanation = format!(
            "Against leaving each plan alone, the Sentinel, {sentinel}, made {} over {} setups, of which {} ended \
             differently. With the planner, it made {} against the floor alone.",
            own_edge.in_words(),
            own_edge.pairs,
            own_edge.differing,
            active_edge.in_words(),
        );
        if self.unscored > 0 {
            explanation += &format!(" Management is unscored on {} more, where it was not asked.", self.unscored);
        }
        explanation
    }
}

impl EntryScore {
    /// `None` if it was turned off at the latest setup.
    pub(super) fn of(outcomes: &[Outcome]) -> Option<EntryScore> {
        let agent = outcomes.last()?.behaviour.entry_agent.clone()?;
        let its_own = || outcomes.iter().filter(|outcome| outcome.behaviour.entry_agent.as_ref() == Some(&agent));
        let taken = || its_own().filter_map(|outcome| Some((outcome.key.at, outcome.pair.as_ref()?.baseline_r)));
        let rejected = || its_own().filter_map(|outcome| Some((outcome.key.at, outcome.rejected_r?)));
        let gains = taken().map(|(at, _)| (at, 0.into())).chain(rejected().map(|(at, r)| (at, -r)));
        let own_edge = Edge::of(gains, Family::ONE);
        let reliability = Reliability::of(its_own().map(|outcome| outcome.behaviour.entry_failure));
        let mut score = EntryScore {
            taken: Edge::of(taken(), Family::ONE),
            rejected: Edge::of(rejected(), Family::ONE),
            own_edge,
            verdict: reliability.verdict(own_edge.as_ref()),
            explanation: String::new(),
            agent,
        };
        score.explanation = score.explain(reliability);
        Some(score)
    }

    fn explain(&self, reliability: Reliability) -> String {
        let subject = format!("Entry Agent, {},", self.agent);
        if reliability.is_failing() {
            return failing(&format!("The {subject}"), reliability);
        }
        let (Some(own_edge), Some(rejected)) = (self.own_edge, self.rejected) else {
            return format!("The {subject} has rejected no setup, so there is nothing to score.");
        };
        let mut explanation = format!(
            "Against taking every baseline, the {subject} made {}. The {} that it rejected would have made {}",
            own_edge.in_words(),
            rejected.pairs,
            rejected.in_words(),
        );
        if let Some(taken) = self.taken {
            explanation += &format!(", and the {} that it took made {}", taken.pairs, taken.in_words());
        }
        explanation + "."
    }
}

fn failing(subject: &str, Reliability { runs, failed }: Reliability) -> String {
    format!("{subject} gave no usable answer in {failed} of its {runs} runs. Put right the cause of that first.")
}
