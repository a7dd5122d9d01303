//! One setup: what code would have done, what the agent proposed, and what was applied.

use axum::extract::Path;
use lastword_engine::timeline::{PlanStory, Plans, Step, Timeline, timeline};
use lastword_gate::{
    bracket::Bracket,
    manage::{Landmark, TargetStatus},
    units::Price,
};
use lastword_http::Problem;
use lastword_market::signal::FrozenContext;
use lastword_perps::{EvaluationRow, Target};
use lastword_views::{
    numbers::reward_to_risk,
    words::{agent_name, story, words},
};
use maud::{Markup, Render, html};

use crate::{
    page::{Page, Shown},
    parts::*,
    setup_chart::chart,
    setups::outcome_badge,
};

pub async fn show(page: Page, Path(id): Path<String>) -> Shown {
    let timeline = timeline(page.service(), &id, &page.caller.viewer()).await?.seen_by(&page.accounts);
    let not_found = || Problem::not_found("setup");
    let context = timeline.context().ok_or_else(not_found)?;
    let plan = timeline.plan().ok_or_else(not_found)?;
    let plans = timeline.plans().ok_or_else(not_found)?;
    let setup = &timeline.evaluation;

    let title = html! { (setup.symbol) " " (side(setup.side)) " at " (setup.entry) };
    let note = html! {
        (plan_badge(setup.plan_status)) " " (outcome_badge(setup)) " "
        (setup.venue) " · " (setup.timeframe) " · " (when(setup.at)) " UTC"
        @if let Some(source) = &setup.source { " · from " (source) }
        @if let Some(score) = setup.score { " · score " (score) }
    };
    let targets =
        table(["Target", ">Planned", "Status", ">Fired at", "Result"], timeline.targets.iter().map(target_row), "");
    let steps = html! { ol.timeline { @for step in &timeline.events { (step_item(&page, &timeline, step)) } } };
    let levels = |bracket| levels_beside(bracket, plans.baseline);
    let content = html! {
        (heading(title, note))
        div.plans #plans data-live {
            (plan_card("baseline", "Code would have", levels(Some(plans.baseline)), baseline_note(context)))
            (plan_card("proposed", "The agent proposed", levels(plans.proposed), proposal_note(plan)))
            (plan_card("applied", "The gate applied", levels(plans.applied), applied_note(setup, plan, &plans)))
        }
        section.card { (chart(page.service(), &timeline, context, &plans).await?) }
        div #targets data-live hidden[timeline.targets.is_empty()] { (card("Management targets", targets)) }
        (live_card("timeline", "Timeline", steps))
    };
    page.show(&format!("{} {}", setup.symbol, setup.side), content)
}

fn plan_card(kind: &str, title: &str, levels: Markup, note: impl Render) -> Markup {
    html! {
        section class={ "card plan " (kind) } {
            h2 { (title) }
            (levels)
            p.muted { (note) }
        }
    }
}

/// A plan's levels, with those that differ from the baseline's marked.
fn levels_beside(levels: Option<Bracket>, baseline: Bracket) -> Markup {
    let Some(levels) = levels else { return figures([("Levels", text("Nothing"))]) };
    let shown = |price: Price, baseline| html! { span.changed[price != baseline] { (price) } };
    figures([
        ("Stop", shown(levels.stop_loss, baseline.stop_loss)),
        ("Target", shown(levels.take_profit, baseline.take_profit)),
        ("RR", text(reward_to_risk(levels.rr()))),
    ])
}

fn baseline_note(context: &FrozenContext) -> String {
    let verb = if context.baseline_clears_floor { "clears" } else { "is under" };
    format!("It {verb} the planner's floor of {}.", context.terms.planner_min_rr)
}

fn proposal_note(plan: &PlanStory) -> Markup {
    html! {
        @match &plan.proposal {
            Some(answer) => (answer.summary),
            None if plan.run.is_some() => "Its answer could not be read.",
            None => { "The planner has no run in " (plan.mode) " mode." },
        }
        @if let Some(run) = &plan.run { " " em { "By " (agent_name(&run.trace.agent)) "." } }
    }
}

/// Where the applied levels came from, or why there are none.
fn applied_note(setup: &EvaluationRow, plan: &PlanStory, plans: &Plans) -> String {
    if plans.applied.is_none()
        && let Some(reason) = setup.skipped
    {
        let reason = sentence(&words(reason));
        return match plan.applied.errors.first() {
            Some(error) => format!("{reason} {}", sentence(&error.message)),
            None => reason,
        };
    }
    let cause = plan.applied.cause.map(|cause| format!(", after {}", words(cause))).unwrap_or_default();
    format!("Source: {}{cause}.", words(plan.applied.source))
}

fn target_row(target: &Target) -> [Markup; 5] {
    let name = match &target.landmark {
        Landmark::Level(trigger) => {
            format!("{} {}, {} priority", trigger.timeframe, words(&trigger.source_type), trigger.priority)
        }
        Landmark::BiasFlip { to } => format!("Bitcoin's bias turned {to}"),
    };
    let tone = match target.status {
        TargetStatus::Active | TargetStatus::Processing => Tone::Info,
        TargetStatus::Triggered => Tone::Good,
        TargetStatus::Error => Tone::Bad,
        TargetStatus::Inactive | TargetStatus::Cancelled => Tone::Plain,
    };
    let result = target.error.clone().or(target.result.map(|advice| advice.to_string()));
    [text(name), maybe(target.landmark.price()), badge(tone, target.status), maybe(target.fired_price), maybe(result)]
}

fn step_item(page: &Page, timeline: &Timeline, Step { stage, at, account, detail }: &Step) -> Markup {
    let story::Block { headline, lines } = story::of(detail, timeline.evaluation.entry_decision);
    let account = account.as_ref().and_then(|id| page.account(id.as_str()).ok());
    html! {
        li data-stage=(stage) {
            span.stage { (stage) }
            div {
                p {
                    @if let Some(account) = account { (account_name(account)) " " }
                    strong { (headline) } " " span.muted { (when(*at)) }
                }
                @if !lines.is_empty() {
                    dl { @for (label, line) in lines { dt { (label) } dd class=(label) { (line) } } }
                }
            }
        }
    }
}
