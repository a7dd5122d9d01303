//! The table of the planners that have run in one database: the `[[planners]]`, and every model and prompt before.

use std::collections::BTreeMap;

use lastword_gate::run::AgentId;
use lastword_perps::trial::{Outcome, Trial, Way};
use lastword_store::{HasStore, StoreError, TrialFilter};

use super::{LeagueReport, scorecard::Scorecard};

impl LeagueReport {
    /// Of all planners' runs that pass the filter, if there are several planners. Otherwise the league that was last
    /// played into the database, if any.
    pub async fn read(database: &dyn HasStore, filter: &TrialFilter) -> Result<Option<LeagueReport>, StoreError> {
        let store = database.store();
        let filter = TrialFilter { planner: None, ..filter.clone() };
        if store.planner_records(&filter).await?.len() < 2 {
            return LeagueReport::stored(store).await;
        }
        let data = store.purpose();
        let sum_up = move |trials: Vec<Outcome>, _| {
            let mut cards = BTreeMap::new();
            for trial in &trials {
                let record = &trial.key.planner;
                let card = cards.entry(record).or_insert_with(|| Scorecard::new(AgentId::read(record)));
                card.add_run(&trial.behaviour);
                card.add_cost(trial.behaviour.cost_usd);
                if let Some(pair) = &trial.pair {
                    card.add_result(pair, Way::Planner);
                }
            }
            let mut report = LeagueReport::of(data, &Vec::from_iter(cards.into_values()));
            report.markets = trials.iter().map(|trial| trial.key.market.clone()).collect();
            if report.planners.iter().any(|planner| planner.setups != report.setups) {
                report.notes.push("Not all have met the same setups, so compare them head to head.".into());
            }
            report
        };
        Ok(Some(store.sum_up_trials(&filter, Trial::into_outcome, sum_up).await?))
    }
}
