//! One setup: what code would have done, what the agent proposed, and what was applied.

use axum::extract::Path;
use lastword_engine::timeline::{PlanStory, Plans, Step, Timeline, timeline};
use lastword_gate::{
    bracket::Bracket,
    manage::{Landmark, TargetStatus},
    units::Price,
};
use lastword_market::signal::FrozenContext;
use lastword_perps::Target;
use maud::{Markup, html};

use super::{
    page::{Page, Shown},
    parts::*,
    setup_chart::chart,
    setups::outcome_badge,
};
use crate::{
    http::Problem,
    render::{agent_name, places, story, words},
};

pub async fn show(page: Page, Path(id): Path<String>) -> Shown {
    let timeline = timeline(page.store(), &id).await?.seen_by(&page.accounts);
    let (Some(context), Some(plan), Some(plans)) = (timeline.context(), timeline.plan(), timeline.plans()) else {
        return Err(Problem::not_found("setup"));
    };
    let row = &timeline.evaluation;
    let title = html! { (row.symbol) " " (side(row.side)) " at " (row.entry) };
    let note = html! { (plan_badge(row.plan_status)) " " (outcome_badge(row)) " " (row.venue) " · " (row.timeframe) " · " (when(row.at)) " UTC" @if let Some(score) = row.score { " · score " (score) } };
    let content = html! {
        (heading(title, note))
        div.plans #plans data-live { (three_plans(&timeline, context, plan, &plans)) }
        section.card { (chart(page.store(), &timeline, context, &plans).await?) }
        div #targets data-live hidden[timeline.targets.is_empty()] {
            (card("Management targets", table(["Target", ">Planned", "Status", ">Fired at", "Result"], timeline.targets.iter().map(target), "")))
        }
        (live_card("timeline", "Timeline", html! { ol.timeline { @for step in &timeline.events { (self::step(&page, &timeline, step)) } } }))
    };
    page.show(&format!("{} {}", row.symbol, row.side), content)
}

fn three_plans(timeline: &Timeline, context: &FrozenContext, plan: &PlanStory, plans: &Plans) -> Markup {
    let floor = context.terms.planner_min_rr;
    let baseline = if context.baseline_clears_floor { "It clears" } else { "It is under" };
    let proposer = plan.run.as_ref().map(|run| agent_name(&run.trace.agent));
    let proposal = match (&plan.proposal, &plan.run) {
        (Some(answer), _) => answer.summary.clone(),
        (None, Some(_)) => "Its answer could not be read.".into(),
        (None, None) => format!("The planner has no run in {} mode.", plan.mode),
    };
    let why = match (timeline.evaluation.skipped.filter(|_| plans.applied.is_none()), plan.applied.errors.first()) {
        (Some(reason), Some(error)) => format!("{} {}", sentence(&words(reason)), sentence(&error.message)),
        (Some(reason), None) => sentence(&words(reason)),
        (None, _) => format!(
            "Source: {}{}.",
            words(plan.applied.source),
            plan.applied.cause.map(|cause| format!(", after {}", words(cause))).unwrap_or_default()
        ),
    };
    html! {
        (plan_card("baseline", "Code would have", Some(plans.baseline), plans, html! { (baseline) " the planner's floor of " (floor) "." }))
        (plan_card("proposed", "The agent proposed", plans.proposed, plans, html! { (proposal) @if let Some(name) = proposer { " " em { "By " (name) "." } } }))
        (plan_card("applied", "The gate applied", plans.applied, plans, text(why)))
    }
}

fn plan_card(kind: &str, title: &str, levels: Option<Bracket>, plans: &Plans, note: Markup) -> Markup {
    let shown = |value: Price, baseline| html! { span.changed[value != baseline] { (value) } };
    html! {
        section class={ "card plan " (kind) } {
            h2 { (title) }
            @if let Some(levels) = levels {
                (figures([
                    ("Stop", shown(levels.stop_loss, plans.baseline.stop_loss)),
                    ("Target", shown(levels.take_profit, plans.baseline.take_profit)),
                    ("RR", text(places(levels.rr().get().trunc_with_scale(2), 2))),
                ]))
            } @else { (figures([("Levels", text("Nothing"))])) }
            p.muted { (note) }
        }
    }
}

fn target(target: &Target) -> [Markup; 5] {
    let name = match &target.landmark {
        Landmark::Level(trigger) => {
            format!("{} {}, {} priority", trigger.timeframe, words(&trigger.source_type), trigger.priority)
        }
        Landmark::BiasFlip { to } => format!("Bitcoin's bias turned {to}"),
    };
    let tone = match target.status {
        TargetStatus::Active | TargetStatus::Processing => "info",
        TargetStatus::Triggered => "good",
        TargetStatus::Error => "bad",
        TargetStatus::Inactive | TargetStatus::Cancelled => "",
    };
    let result = target.error.clone().or(target.result.map(|advice| advice.to_string()));
    [text(name), maybe(target.landmark.price()), badge(tone, target.status), maybe(target.fired_price), maybe(result)]
}

fn step(page: &Page, timeline: &Timeline, Step { stage, at, account, detail }: &Step) -> Markup {
    let story::Block { headline, lines } = story::of(detail, timeline.evaluation.entry_decision);
    let account = account.as_ref().and_then(|id| page.account(id.as_str()).ok());
    html! {
        li data-stage=(stage) {
            span.stage { (stage) }
            div {
                p { @if let Some(account) = account { (account_name(account)) " " } strong { (headline) } " " span.muted { (when(*at)) } }
                @if !lines.is_empty() { dl { @for (label, line) in lines { dt { (label) } dd class=(label) { (line) } } } }
            }
        }
    }
}
