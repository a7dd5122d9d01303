//! The results by kind of setup. With this many groups some will stand out by luck, so none gets a verdict.

use std::collections::BTreeMap;

use lastword_gate::ids::SourceName;
use lastword_market::Session;
use lastword_perps::trial::Outcome;
use serde::{Deserialize, Serialize};

use super::{Edge, Family, Pair, Way, results::difference};

lastword_gate::named_by_serde!(Dimension);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dimension {
    Symbol,
    Timeframe,
    Side,
    /// Sessions overlap, so a setup can be in two groups.
    Session,
    Source,
    /// A built-in setup is in the group of each part of its score that earned points.
    Factor,
}

/// The setups that share one trait, and their means after costs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Group {
    pub by: Dimension,
    pub name: String,
    pub setups: usize,
    pub baseline: Edge,
    pub planner: Edge,
    pub own_edge: Edge,
}

pub(super) fn groups(outcomes: &[Outcome]) -> Vec<Group> {
    let mut members = BTreeMap::<_, Vec<&Pair>>::new();
    for outcome in outcomes {
        let Some(pair) = &outcome.pair else { continue };
        for group in groups_of(outcome, pair) {
            members.entry(group).or_default().push(pair);
        }
    }
    let group = |((by, name), pairs): ((Dimension, String), Vec<&Pair>)| {
        Some(Group {
            by,
            name,
            setups: pairs.len(),
            baseline: Edge::of(pairs.iter().map(|pair| (pair.at, pair.baseline_r)), Family::ONE)?,
            planner: Edge::of(pairs.iter().map(|pair| (pair.at, pair.planner_r)), Family::ONE)?,
            own_edge: difference(Way::Planner, Way::FloorOnly, &pairs, Family::ONE)?,
        })
    };
    members.into_iter().filter_map(group).collect()
}

fn groups_of(outcome: &Outcome, pair: &Pair) -> Vec<(Dimension, String)> {
    let key = &outcome.key;
    let mut groups = vec![
        (Dimension::Symbol, pair.symbol.to_string()),
        (Dimension::Timeframe, key.timeframe.to_string()),
        (Dimension::Side, pair.side.to_string()),
        (Dimension::Source, key.source.clone().unwrap_or_else(SourceName::of_scanner).to_string()),
    ];
    let is_open = |session: &Session| session.window(key.at).contains(&key.at);
    let mut sessions = Vec::from_iter(Session::ALL.into_iter().filter(is_open).map(|session| session.to_string()));
    if sessions.is_empty() {
        sessions.push("none".into());
    }
    groups.extend(sessions.into_iter().map(|session| (Dimension::Session, session)));
    groups.extend(outcome.factors.iter().map(|factor| (Dimension::Factor, factor.to_string())));
    groups
}
