//! What the models have cost.

use lastword_engine::{
    readings::title,
    records::{ModelRun, Spend},
    views::{ModelCosts, RoleSpend},
};
use lastword_views::numbers::places;
use maud::{Markup, html};

use crate::parts::*;

const COST_PLACES: u32 = 4;

pub fn model_costs(ModelCosts { roles, latest_runs }: &ModelCosts) -> Markup {
    let by_role = ["Role", ">Tokens today", ">USD today", ">Runs, 30 days", ">Tokens, 30 days", ">USD, 30 days"];
    let if_none = "No model has run. The built-in rules agents are not AI, and cost nothing.";
    html! {
        (table(by_role, roles.iter().map(role_row), if_none))
        @if !latest_runs.is_empty() {
            h2 { "Latest runs" }
            (table(["Run", "Role", "Model", ">Latency", ">Tokens", ">USD"], latest_runs.iter().map(run_row), ""))
        }
    }
}

fn role_row(RoleSpend { role, rival, today, last_30_days }: &RoleSpend) -> [Markup; 6] {
    let cost = |spend: &Spend| {
        html! {
            (places(spend.cost_usd.get(), COST_PLACES))
            @if spend.unpriced > 0 { " " (badge(Tone::Warn, format!("+ {} unpriced", spend.unpriced))) }
        }
    };
    [
        text(title(*role, rival.as_ref())),
        text(today.tokens),
        cost(today),
        text(last_30_days.runs),
        text(last_30_days.tokens),
        cost(last_30_days),
    ]
}

fn run_row(run: &ModelRun) -> [Markup; 6] {
    [
        html! { a href={ "/setups/" (run.evaluation_id) } { (when(run.at)) } },
        text(title(run.role, run.rival.as_ref())),
        text(&run.agent),
        text(format!("{} ms", run.latency_ms)),
        text(run.usage),
        maybe(run.cost_usd.map(|cost| places(cost.get(), COST_PLACES))),
    ]
}
