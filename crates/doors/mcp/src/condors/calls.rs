//! Reads each tool's arguments, calls the desk, and shapes the reply.

use lastword_engine::options::{Criteria, NamedStrikes, OptionsDesk, SearchRequest, StrategyEdit};
use lastword_gate::{
    ids::{PositionId, SearchId, StrategyId, Symbol},
    options::Contracts,
    proposal::Refusal,
    wrapper::clipped,
};
use lastword_options::{Assumptions, ExitRule, StrategyRules, search::Filters};
use lastword_views::input::{Arguments, optional_ticker, qty, roll_aims, spreads, ticker, tickers, words_of};
use serde_json::{Value, json};

use super::replies;
use crate::tools::Tool;

const DEFAULT_RESULTS: usize = 5;
const MAX_RESULTS: u64 = 20;

pub async fn optimize(desk: &OptionsDesk, mut given: Arguments) -> Result<Value, Refusal> {
    let ticker = ticker(&mut given)?;
    let request = search_request(ticker, &mut given)?;
    given.finish(Tool::Optimize.name())?;
    let run = desk.optimise(&request).await?;
    Ok(replies::scan(json!({"run_id": run.id, "strategies": run.results}), &run))
}

pub async fn save_strategy(desk: &OptionsDesk, mut given: Arguments) -> Result<Value, Refusal> {
    let id = given.text("saved_strategy_id")?.map(StrategyId::new);
    if given.optional("delete")?.unwrap_or(false) {
        let id = id.ok_or_else(|| given.missing("saved_strategy_id"))?;
        given.finish("deleting a strategy")?;
        desk.delete_strategy(&id).await?;
        return Ok(json!({"ok": true, "saved_strategy_id": id, "status": "deleted"}));
    }
    let edit = strategy_edit(&mut given)?;
    if let Some(id) = id {
        given.finish("changing a strategy")?;
        return Ok(replies::strategy(&desk.change_strategy(&id, edit).await?));
    }
    let of_a_run = match (given.text("run_id")?, given.whole("rank", 1..=MAX_RESULTS)?) {
        (Some(run), Some(rank)) => Some((SearchId::new(run), rank)),
        (Some(_), None) => return Err(given.missing("rank")),
        (None, Some(_)) => return Err(given.missing("run_id")),
        (None, None) => None,
    };
    given.finish(Tool::SaveStrategy.name())?;
    let saved = match of_a_run {
        Some((run, rank)) => desk.save_strategy(&run, rank, edit).await?,
        None => desk.save_own_strategy(edit).await?,
    };
    Ok(replies::strategy(&saved))
}

pub async fn find(desk: &OptionsDesk, mut given: Arguments) -> Result<Value, Refusal> {
    let (first, others) = tickers(&mut given)?;
    let request = SearchRequest { varied: given.optional("varied")?, ..search_request(first, &mut given)? };
    let strategy = given.text("saved_strategy_id")?.map(StrategyId::new);
    given.finish(Tool::FindCondors.name())?;
    let scan = desk.find_across(&request, &others, strategy.as_ref()).await?;
    Ok(replies::scan(json!({"scan_id": scan.id, "saved_strategy_id": strategy, "candidates": scan.results}), &scan))
}

pub async fn find_rolls(desk: &OptionsDesk, mut given: Arguments) -> Result<Value, Refusal> {
    let position = PositionId::new(given.required_text("position_id")?);
    let intent = given.optional("intent")?;
    let side = given.optional("roll_side")?;
    let aims = roll_aims(&mut given)?;
    given.finish(Tool::FindRolls.name())?;
    Ok(replies::rolls(&desk.find_rolls(&position, intent, side, aims).await?))
}

pub async fn analyze(desk: &OptionsDesk, mut given: Arguments) -> Result<Value, Refusal> {
    let assumptions = Assumptions { volatility: volatility(&mut given)?, ..Assumptions::default() };
    if let Some(id) = given.text("position_id")?.map(PositionId::new) {
        given.finish("analyzing a held position")?;
        return Ok(replies::analysis(Some(&id), &desk.analyse_position(&id, &assumptions).await?));
    }
    let ticker = ticker(&mut given)?;
    let [put, call] = spreads(&mut given, None)?;
    let named = NamedStrikes {
        ticker,
        put,
        call,
        root: given.optional("root")?,
        qty: qty(&mut given)?.unwrap_or(Contracts::of::<1>()),
        credit: given.optional("net_credit")?,
    };
    given.finish(Tool::Analyze.name())?;
    Ok(replies::analysis(None, &desk.analyse_strikes(&named, &assumptions).await?))
}

pub async fn performance(desk: &OptionsDesk, given: Arguments) -> Result<Value, Refusal> {
    given.finish(Tool::Performance.name())?;
    Ok(replies::performance(&desk.performance().await?))
}

fn search_request(ticker: Symbol, given: &mut Arguments) -> Result<SearchRequest, Refusal> {
    let top = given.whole("top", 1..=MAX_RESULTS)?.unwrap_or(DEFAULT_RESULTS);
    Ok(SearchRequest { criteria: criteria(given)?, ..SearchRequest::new(ticker, top) })
}

fn criteria(given: &mut Arguments) -> Result<Criteria, Refusal> {
    let filters = Filters {
        structure: given.optional("structure")?,
        min_dte: given.whole("min_dte", 0..=u16::MAX.into())?,
        max_dte: given.whole("max_dte", 0..=u16::MAX.into())?,
        expiry: given.optional("expiry")?,
        monthly_only: given.optional("monthly_only")?,
        avoid_events: given.optional("avoid_events")?,
        min_delta: given.optional("min_delta")?,
        max_delta: given.optional("max_delta")?,
        put_delta: given.optional("put_delta")?,
        call_delta: given.optional("call_delta")?,
        min_otm: given.optional("min_otm")?,
        width: given.optional("width")?,
        max_width: given.optional("max_width")?,
        equal_wings: given.optional("equal_wings")?,
        min_credit: given.optional("min_credit")?,
        max_loss: given.optional("max_loss")?,
        min_pop: given.optional("min_pop")?,
        max_spread_percent: given.optional("max_spread_percent")?,
        min_open_interest: given.whole("min_open_interest", 0..=u64::MAX)?,
        ..Filters::default()
    };
    if let Some((filter, why)) = filters.fault() {
        return Err(given.invalid(&filter.to_string(), &format!("it {why}")));
    }
    Ok(Criteria {
        filters,
        volatility: volatility(given)?,
        unfiltered: given.optional("unfiltered")?.unwrap_or(false),
        rank_by: given.optional("rank_by")?,
    })
}

fn volatility(given: &mut Arguments) -> Result<Option<f64>, Refusal> {
    let volatility = given.optional("volatility")?.map(Assumptions::check_volatility).transpose();
    volatility.map_err(|why| given.invalid("volatility", why))
}

fn strategy_edit(given: &mut Arguments) -> Result<StrategyEdit, Refusal> {
    let when_tested = given.optional("exit_when_tested")?;
    let takes_defaults = given.optional::<bool>("unfiltered")?.map(|unfiltered| !unfiltered);
    let mut edit = StrategyEdit {
        takes_defaults,
        name: given.text("name")?,
        ticker: optional_ticker(given)?,
        criteria: criteria(given)?,
        exit_rules: StrategyRules {
            exit_at_profit_percent: given.optional("exit_at_profit_percent")?,
            exit_at_loss_multiple: given.optional("exit_at_loss_multiple")?,
            exit_at_dte: given.optional("exit_at_dte")?,
            exit_when_tested: when_tested.unwrap_or(false),
        },
        removed_filters: Vec::new(),
        removed_rules: Vec::from_iter((when_tested == Some(false)).then_some(ExitRule::WhenTested)),
    };
    for name in words_of(given, "remove")? {
        match (name.parse(), name.parse()) {
            (Ok(filter), _) => edit.removed_filters.push(filter),
            (_, Ok(rule)) => edit.removed_rules.push(rule),
            _ => return Err(given.invalid("remove", &format!("`{}` is no filter or exit rule", clipped(&name, 60)))),
        }
    }
    Ok(edit)
}
