//! Saving, changing, deleting and finding strategies.

use lastword_gate::{
    ids::{SearchId, StrategyId, Symbol},
    proposal::{Refusal, RefusalCode},
    wrapper::clipped,
};
use lastword_options::{ExitRule, StrategyRules, search::Filter};
use lastword_store::{Account, SavedStrategy, Search, Store};

use super::{Criteria, OptionsDesk, new_id, unknown};

const STRATEGIES_READ: u32 = 1_000;
const NAMES_SHOWN: usize = 10;

/// What to set in a strategy, and what to take out of it. The rest stays as it is.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct StrategyEdit {
    pub name: Option<String>,
    pub ticker: Option<Symbol>,
    pub criteria: Criteria,
    /// Whether the default filters fill in what it leaves out.
    pub takes_defaults: Option<bool>,
    pub exit_rules: StrategyRules,
    pub removed_filters: Vec<Filter>,
    pub removed_rules: Vec<ExitRule>,
}

impl StrategyEdit {
    pub fn named(name: &str) -> StrategyEdit {
        StrategyEdit { name: Some(name.to_owned()), ..StrategyEdit::default() }
    }

    fn applied_to(self, mut saved: SavedStrategy) -> Result<SavedStrategy, Refusal> {
        if let Some(rule) = self.exit_rules.alone().set_to_zero().first() {
            let cause = format!("`{rule}` must be above 0");
            return Err(RefusalCode::InvalidArgument.because(cause, "To turn it off, name it in `remove`."));
        }
        for filter in self.removed_filters {
            saved.query.filters = saved.query.filters.without(filter);
        }
        let kept_rules = self.removed_rules.into_iter().fold(saved.exit_rules, StrategyRules::without);
        let strategy = SavedStrategy {
            name: self.name.unwrap_or(saved.name),
            ticker: self.ticker.or(saved.ticker),
            query: self.criteria.named_over(Some(saved.query)),
            takes_defaults: self.takes_defaults.unwrap_or(saved.takes_defaults),
            exit_rules: self.exit_rules.over(kept_rules),
            ..saved
        };
        if strategy.name.is_empty() {
            return Err(RefusalCode::InvalidArgument.because("`name` is required", "Add it, and call again."));
        }
        if let Some((filter, why)) = strategy.query.filters.fault() {
            let cause = format!("the strategy would have `{filter}`, which {why}");
            return Err(RefusalCode::InvalidArgument.because(cause, "Change that too, or name it in `remove`."));
        }
        Ok(strategy)
    }
}

impl OptionsDesk {
    /// Saves a seller's own filters, exactly as they are given.
    pub async fn save_own_strategy(&self, edit: StrategyEdit) -> Result<SavedStrategy, Refusal> {
        self.add_strategy(edit.applied_to(blank_strategy())?).await
    }

    /// Saves one of a run's strategies, to scan with later.
    pub async fn save_strategy(
        &self,
        run: &SearchId,
        rank: usize,
        edit: StrategyEdit,
    ) -> Result<SavedStrategy, Refusal> {
        let Some(Search::Run { ticker, mut query, strategies }) = self.store.search(&self.account, run).await? else {
            return Err(unknown("optimiser run", run.as_str(), "Use the run_id from optimize_iron_condors."));
        };
        let strategy = strategies.iter().find(|strategy| strategy.rank == rank).ok_or_else(|| {
            let cause = format!("that run has {} strategies, and no rank {rank}", strategies.len());
            RefusalCode::InvalidArgument.because(cause, "Use a rank that the run returned.")
        })?;
        query.filters.shape = Some(strategy.shape);
        let of_the_run = SavedStrategy {
            run: Some(run.clone()),
            rank: Some(rank),
            ticker: Some(ticker),
            query,
            takes_defaults: false,
            ..blank_strategy()
        };
        self.add_strategy(edit.applied_to(of_the_run)?).await
    }

    /// Changes a strategy for the searches and entries to come. An open position keeps the rules that it opened with.
    pub async fn change_strategy(&self, id: &StrategyId, edit: StrategyEdit) -> Result<SavedStrategy, Refusal> {
        let mut locked = self.store.lock_account(&self.account).await?;
        let saved = locked.tx.strategy(&self.account, id).await?.ok_or_else(|| no_strategy(id))?;
        let changed = edit.applied_to(saved)?;
        locked.tx.change_strategy(&self.account, &changed, self.now()).await?;
        locked.tx.commit().await?;
        Ok(changed)
    }

    /// Its positions keep their rules, and its results stay under its name.
    pub async fn delete_strategy(&self, id: &StrategyId) -> Result<(), Refusal> {
        let mut locked = self.store.lock_account(&self.account).await?;
        locked.tx.strategy(&self.account, id).await?.ok_or_else(|| no_strategy(id))?;
        locked.tx.delete_strategy(&self.account, id, self.now()).await?;
        Ok(locked.tx.commit().await?)
    }

    pub(super) async fn saved_strategy(&self, id: &StrategyId) -> Result<SavedStrategy, Refusal> {
        self.store.begin().await?.strategy(&self.account, id).await?.ok_or_else(|| no_strategy(id))
    }

    async fn add_strategy(&self, strategy: SavedStrategy) -> Result<SavedStrategy, Refusal> {
        self.store.add_strategy(&self.account, &strategy, self.now()).await?;
        Ok(strategy)
    }
}

fn blank_strategy() -> SavedStrategy {
    SavedStrategy {
        id: StrategyId::new(new_id()),
        name: String::new(),
        run: None,
        rank: None,
        ticker: None,
        query: Criteria::default().named_over(None),
        takes_defaults: true,
        exit_rules: StrategyRules::default(),
    }
}

fn no_strategy(id: &StrategyId) -> Refusal {
    unknown("saved strategy", id.as_str(), "get_account lists the saved strategies.")
}

/// Finds a strategy by its id, or by a name that only one strategy of these accounts has.
pub async fn find_strategy(store: &Store, accounts: &[Account], wanted: &str) -> Result<SavedStrategy, Refusal> {
    let mut saved = Vec::new();
    for account in accounts {
        saved.extend(store.strategies(&account.id, STRATEGIES_READ).await?);
    }
    let (mut matches, others): (Vec<_>, Vec<_>) =
        saved.into_iter().partition(|strategy| strategy.id.as_str() == wanted || strategy.name == wanted);
    let listed = |strategies: &[SavedStrategy]| {
        let named = strategies.iter().take(NAMES_SHOWN).map(|strategy| format!("{} ({})", strategy.name, strategy.id));
        named.collect::<Vec<_>>().join(", ")
    };
    if matches.len() == 1 {
        return Ok(matches.swap_remove(0));
    }
    let next_step = if !matches.is_empty() {
        format!("Give its id: {}.", listed(&matches))
    } else if !others.is_empty() {
        format!("There are: {}.", listed(&others))
    } else {
        "Save one with the MCP tool save_strategy.".to_owned()
    };
    let count = if matches.is_empty() { "no" } else { "more than one" };
    let cause = format!("there is {count} saved strategy named `{}`", clipped(wanted, 60));
    Err(RefusalCode::InvalidArgument.because(cause, next_step))
}
