//! Finds a saved strategy for someone at the command line, who may know only its name.

use lastword_gate::{
    proposal::{Refusal, RefusalCode},
    wrapper::clipped,
};
use lastword_store::{Account, SavedStrategy, Store};

const STRATEGIES_READ: u32 = 1_000;
const NAMES_SHOWN: usize = 10;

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
