//! A sweep of the perpetuals desk, as it is printed, stored and shown.

use lastword_agents::AgentSpec;
use lastword_gate::{ids::MarketId, names::Mode, run::Role};
use lastword_store::{DataKind, HasStore, Reading, StoreError};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Sweep;
use crate::sweep::{Grid, SweepReport, VariantResult};

/// A database holds one sweep.
const SUBJECT: &str = "latest";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SweptMarkets {
    pub markets: Vec<MarketId>,
    /// Each key, with the list of its values.
    pub varied: Map<String, Value>,
    pub variants: usize,
    /// `next_choice`, as lines for the settings file.
    pub settings_to_paste: String,
    #[serde(flatten)]
    pub sweep: SweepReport,
}

impl Reading for SweptMarkets {
    const KIND: &'static str = "sweep";
}

impl SweptMarkets {
    pub(super) fn new(sweep: &Sweep, mut report: SweepReport) -> SweptMarkets {
        report.notes = notes(sweep, &report.results);
        SweptMarkets {
            markets: sweep.histories.iter().map(|history| history.market.id()).collect(),
            varied: sweep.grid.axes().iter().map(|axis| (axis.key.clone(), axis.values.clone().into())).collect(),
            variants: sweep.grid.count(),
            settings_to_paste: sweep.settings.as_toml(&report.next_choice),
            sweep: report,
        }
    }

    /// Stores all but `results`, which no page shows and which can be many megabytes.
    pub async fn store(&self, database: &dyn HasStore) -> Result<(), StoreError> {
        let mut shown = self.clone();
        shown.sweep.results.clear();
        database.store().put_reading(SUBJECT, &shown).await
    }

    pub async fn stored(database: &dyn HasStore) -> Result<Option<SweptMarkets>, StoreError> {
        database.store().reading(SUBJECT).await
    }

    /// What was swept, in a few words.
    pub fn scope(&self) -> String {
        let markets = Vec::from_iter(self.markets.iter().map(|market| market.symbol.as_str())).join(", ");
        let variants = if self.variants == 1 { "variant" } else { "variants" };
        format!("{} {variants} on {markets}, with the `rules` agents, on paper and after costs.", self.variants)
    }
}

fn notes(sweep: &Sweep, results: &[VariantResult]) -> Vec<String> {
    let mut notes = Vec::new();
    if sweep.data == DataKind::Simulated {
        notes.push("SIMULATED: these prices are a seeded random walk, and say nothing about any market.".into());
    }
    let settings = sweep.settings.unvaried().unwrap_or_default();
    let is_asked = |role: &Role| *role != Role::Planner || settings.mode == Mode::Active;
    let is_a_model = |role: &Role| matches!(settings.agent(*role).agent, AgentSpec::Model { .. });
    if Role::ALL.into_iter().filter(is_asked).any(|role| is_a_model(&role)) {
        notes.push("The settings name a model. A sweep asks none, so `rules` played its part.".into());
    }
    if settings.replay_accounts.len() > 1 {
        notes.push("Every account's trades are added up, and each varied limit is set on all of them.".into());
    }
    for (place, axis) in sweep.grid.axes().iter().enumerate() {
        if axis.values.len() > 1 && !changes_any_result(&sweep.grid, place, results) {
            notes.push(format!("`{}` changed no variant's result.", axis.key));
        }
    }
    notes
}

fn changes_any_result(grid: &Grid, axis: usize, results: &[VariantResult]) -> bool {
    let stride: usize = grid.axes()[axis + 1..].iter().map(|axis| axis.values.len()).product();
    let with_the_first_value = |number: usize| number - grid.choice(number, axis) * stride;
    (0..results.len()).any(|number| results[number].total != results[with_the_first_value(number)].total)
}
