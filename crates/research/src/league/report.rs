//! A league's table: of one that was played on history, or of the planners that a service has run side by side.

use std::{cmp::Reverse, collections::BTreeSet};

use jiff::civil::Date;
use lastword_gate::{ids::MarketId, run::RULES_AGENT};
use lastword_store::{DataKind, HasStore, Reading, Store, StoreError};
use serde::{Deserialize, Serialize};

use super::{Standing, controls::HINDSIGHT, scorecard::Scorecard};
use crate::{
    evidence::{Edge, EdgeVerdict, Family},
    replay::{Replay, SignalCounts},
};

/// A database keeps its latest league.
const LATEST: &str = "latest";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeagueReport {
    pub data: DataKind,
    pub markets: BTreeSet<MarketId>,
    /// How many any planner is scored on.
    pub setups: usize,
    /// The UTC days of the first and the last of them.
    pub first_day: Option<Date>,
    pub last_day: Option<Date>,
    /// The runs that have no answer yet. The same command makes them.
    pub missing_runs: usize,
    /// A model was told which history it saw, and may have been trained on it.
    pub possibly_seen_in_training: bool,
    /// What a reader must know before believing the figures.
    pub notes: Vec<String>,
    /// By their own edge, the best first, and those that are failing last.
    pub planners: Vec<Standing>,
    pub head_to_head: Vec<HeadToHead>,
}

/// One planner's results less another's, on the setups that both have.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeadToHead {
    /// The higher of the two in the table.
    pub planner: String,
    pub against: String,
    #[serde(flatten)]
    pub difference: Edge,
    /// On `planner`. It is `failing` if either of them is.
    pub verdict: EdgeVerdict,
}

impl Reading for LeagueReport {
    const KIND: &'static str = "league";
}

impl LeagueReport {
    /// Whether a league has stored any model's answer in this database.
    pub async fn has_paid_answers(database: &dyn HasStore) -> Result<bool, StoreError> {
        database.store().has_league_runs().await
    }

    /// The league that was last played into this database.
    pub(super) async fn stored(store: &Store) -> Result<Option<LeagueReport>, StoreError> {
        store.reading(LATEST).await
    }

    pub(super) async fn store(&self, store: &Store) -> Result<(), StoreError> {
        store.put_reading(LATEST, self).await?;
        store.count_change_of_trials().await
    }

    pub(super) fn of(data: DataKind, cards: &[Scorecard]) -> LeagueReport {
        let family = Family::of(cards.len());
        let mut rows = Vec::from_iter(cards.iter().map(|card| (card.standing(name_of(card, cards), family), card)));
        rows.sort_by_key(|(row, card)| (card.is_failing(), Reverse(row.own_edge.map(|edge| edge.mean_r))));

        let head_to_head = head_to_head(&rows);
        let planners = Vec::from_iter(rows.into_iter().map(|(row, _)| row));
        LeagueReport {
            data,
            markets: BTreeSet::new(),
            setups: BTreeSet::from_iter(cards.iter().flat_map(Scorecard::setups)).len(),
            first_day: cards.iter().flat_map(Scorecard::days).min(),
            last_day: cards.iter().flat_map(Scorecard::days).max(),
            missing_runs: 0,
            possibly_seen_in_training: false,
            notes: notes_on(data, &planners),
            planners,
            head_to_head,
        }
    }

    /// The head-to-heads but `hindsight`'s, whose outcome is foregone.
    pub fn matches_worth_showing(&self) -> impl Iterator<Item = &HeadToHead> {
        self.head_to_head.iter().filter(|pair| pair.planner != HINDSIGHT && pair.against != HINDSIGHT)
    }

    /// Adds what is known of a league that was played on history, which had this many setups.
    pub(super) fn note_on_replay(&mut self, replay: &Replay, setups: usize) {
        self.markets = replay.histories.iter().map(|history| history.market.id()).collect();
        if self.possibly_seen_in_training {
            let note = "NOT BLIND: the models were told which history they saw, so this is no evidence of skill.";
            self.notes.insert(0, note.into());
        }
        if self.missing_runs > 0 {
            let LeagueReport { missing_runs, setups: scored, .. } = *self;
            let note = format!(
                "UNFINISHED: {missing_runs} runs have no answer yet. So that the rows compare, the table covers \
                 {scored} of the {setups} setups."
            );
            self.notes.insert(0, note);
        }
        if replay.settings.entry_agent.agent.is_model() {
            self.notes.push("The rules Entry Agent chose the setups, in place of the model in the settings.".into());
        }
    }

    /// Accounts for every row of a table of signals, of which this many were put to the planners.
    pub(super) fn note_on_signals(&mut self, signals: &SignalCounts, played: usize) {
        let mut left_out = vec![
            ("repeats".to_owned(), signals.duplicates),
            ("FLAT, which ends no plan here".to_owned(), signals.flat),
            ("not taken by the Entry Agent or the gate".to_owned(), signals.evaluated.saturating_sub(played as u64)),
        ];
        left_out.extend(signals.refused.iter().map(|(fault, count)| (format!("refused as {fault}"), *count)));
        left_out.retain(|(_, count)| *count > 0);
        let mut note = format!("Of the {} signals, {played} were played", signals.rows);
        for (why, count) in left_out {
            note += &format!("; {count} {why}");
        }
        self.notes.push(note + ".");
    }
}

impl Standing {
    /// Whether it is `hindsight`, which no planner can beat and none can be.
    pub fn is_ceiling(&self) -> bool {
        self.control && self.name == HINDSIGHT
    }
}

/// What people call it, unless an earlier model or prompt went by that too.
fn name_of(card: &Scorecard, all: &[Scorecard]) -> String {
    let namesakes = all.iter().filter(|other| other.id.label() == card.id.label());
    if namesakes.count() > 1 { card.id.to_string() } else { card.id.label().to_owned() }
}

fn head_to_head(rows: &[(Standing, &Scorecard)]) -> Vec<HeadToHead> {
    let family = Family::of(rows.len() * rows.len().saturating_sub(1) / 2);
    let mut pairs = Vec::new();
    for (place, (higher, higher_card)) in rows.iter().enumerate() {
        for (lower, lower_card) in &rows[place + 1..] {
            let Some(difference) = higher_card.edge_over(lower_card, family) else { continue };
            let is_failing = higher_card.is_failing() || lower_card.is_failing();
            pairs.push(HeadToHead {
                planner: higher.name.clone(),
                against: lower.name.clone(),
                verdict: if is_failing { EdgeVerdict::Failing } else { difference.verdict() },
                difference,
            });
        }
    }
    pairs
}

fn notes_on(data: DataKind, planners: &[Standing]) -> Vec<String> {
    let mut notes = Vec::new();
    if data == DataKind::Simulated {
        notes.push("SIMULATED: these prices are a seeded random walk, and say nothing about any market.".into());
    }
    for planner in planners.iter().filter(|planner| planner.verdict == EdgeVerdict::Failing) {
        let causes = Vec::from_iter(planner.failures.iter().map(|(cause, count)| format!("{cause} {count}")));
        let latest = planner.last_fault.as_ref().map(|fault| format!(" The latest: {fault}")).unwrap_or_default();
        notes.push(format!(
            "FAILING: {} gave no usable answer in most of its runs ({}), so its figures are not its own.{latest}",
            planner.name,
            causes.join(", ")
        ));
    }
    if planners.iter().any(|planner| planner.control) {
        notes.push(
            "The controls are not AI: `baseline` trades every baseline, `rules` is the built-in heuristic, `random` \
             picks any valid plan, and `hindsight` picks the best one, knowing the future."
                .into(),
        );
    } else if planners.iter().any(|planner| planner.agent == RULES_AGENT) {
        notes.push("The rules planner is a built-in heuristic, and not AI.".into());
    }
    if planners.iter().any(|planner| planner.open > 0) {
        notes.push("A plan that is still open is marked at the last close.".into());
    }
    notes
}
