//! One setup: what code would have done, what the agent proposed, and what was applied.

use axum::extract::Path;
use lastword_engine::{
    timeline::{Detail, PlanStory, Step, Timeline, timeline},
    views::ListedSetup,
};
use lastword_gate::{
    bracket::Bracket,
    manage::{Landmark, TargetStatus},
    plan::Source,
    units::Price,
};
use lastword_http::Problem;
use lastword_market::signal::FrozenContext;
use lastword_perps::{Happened, Target};
use lastword_views::{
    numbers::{PriceFormat, reward_to_risk},
    words::{agent_name, cause_in_words, outcomes::why_skipped, story, why_no_proposal, words},
};
use maud::{Markup, Render, html};

use crate::{
    outcomes::{order_outcome, setup_outcome},
    page::{Page, Shown},
    parts::*,
    position::path_of,
    setup_chart::chart,
};

pub async fn show(page: Page, Path(id): Path<String>) -> Shown {
    let timeline = timeline(page.service(), &id, &page.caller.viewer()).await?.seen_by(&page.accounts);
    let not_found = || Problem::not_found("setup");
    let context = timeline.context().ok_or_else(not_found)?;
    let plan = timeline.plan().ok_or_else(not_found)?;
    let plans = timeline.plans().ok_or_else(not_found)?;
    let setup = &timeline.evaluation;
    let listed = page.service().with_orders(vec![setup.clone()], &page.accounts).await?.pop().ok_or_else(not_found)?;
    let is_live = listed.orders.iter().any(|live| live.state.life.is_live());
    let prices = PriceFormat::Places(context.precision);

    let title = html! { (setup.symbol) " " (side(setup.side)) " at " (prices.show(setup.entry)) };
    let note = html! {
        (plan_badge(setup.plan_status)) " "
        (setup.venue) " · " (setup.timeframe) " · " (when(setup.at)) " UTC"
        @if let Some(source) = &setup.source { " · from " (source) }
        @if let Some(score) = setup.score { " · score " (score) }
    };
    let targets = timeline.targets.iter().map(|target| target_row(target, prices));
    let targets = table(["Target", ">Planned", "Status", ">Fired at", "Result"], targets, "");
    let levels = |bracket| levels_beside(bracket, plans.baseline, prices);
    let content = html! {
        (heading(title, note))
        (live_card("outcome", "Outcome", outcome(&page, &listed, &timeline)))
        div.plans #plans data-live {
            (plan_card("baseline", "Code would have", levels(Some(plans.baseline)), baseline_note(context)))
            (plan_card("proposed", "The agent proposed", levels(plans.proposed), proposal_note(plan)))
            (plan_card("applied", "The gate applied", levels(plans.applied), applied_note(&timeline, plan, plans.applied)))
        }
        section.card { (chart(page.service(), &timeline, is_live, Vec::new()).await?) }
        (live_card_if(!timeline.targets.is_empty(), "targets", "Management targets", targets))
        (live_card("timeline", "Timeline", steps(&page, &timeline.events, &timeline)))
    };
    page.show(&format!("{} {}", setup.symbol, setup.side), content)
}

/// What came of it on each of the viewer's accounts.
fn outcome(page: &Page, listed: &ListedSetup, timeline: &Timeline) -> Markup {
    html! {
        @if listed.orders.is_empty() { p.summary { (setup_outcome(listed)) } }
        @for live in &listed.orders {
            p.summary {
                (order_outcome(live))
                @if let Some(trade) = live.state.life.trade() { ", P&L " (signed(trade.pnl.get(), "")) }
                " on " a href=(path_of(live)) { (live.order.account) }
            }
        }
        @for account in page.accounts.iter().filter(|own| listed.orders.iter().all(|live| live.order.account != own.id)) {
            @let its_last_step = timeline.events.iter().rfind(|step| step.account.as_ref() == Some(&account.id));
            @if let Some(Step { detail: Detail::Other(what), .. }) = its_last_step {
                p { (account_name(account)) " " (why_no_order(what)) }
            }
        }
    }
}

fn why_no_order(last_step: &Happened) -> Markup {
    html! {
        @match last_step {
            Happened::RiskDenied(denials) => { "Denied. " @for denial in denials { (sentence(&denial.message)) " " } },
            Happened::Proposed { proposal, .. } => a href={ "/proposals/" (proposal) } { "It waits for your approval." },
            other => (sentence(&story::block(other).headline)),
        }
    }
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
fn levels_beside(levels: Option<Bracket>, baseline: Bracket, prices: PriceFormat) -> Markup {
    let Some(levels) = levels else { return figures([("Levels", text("Nothing"))]) };
    let shown = |price: Price, baseline| html! { span.changed[price != baseline] { (prices.show(price)) } };
    let rr = if levels.is_in_order() {
        text(reward_to_risk(levels.rr()))
    } else {
        badge(Tone::Bad, "wrong side of the entry")
    };
    figures([
        ("Stop", shown(levels.stop_loss, baseline.stop_loss)),
        ("Target", shown(levels.take_profit, baseline.take_profit)),
        ("RR", rr),
    ])
}

fn baseline_note(context: &FrozenContext) -> String {
    let verb = if context.baseline_clears_floor { "clears" } else { "is under" };
    format!("Its RR {verb} the planner's floor of {}.", context.terms.planner_min_rr)
}

fn proposal_note(plan: &PlanStory) -> Markup {
    html! {
        @match &plan.proposal {
            Some(answer) => (answer.summary),
            None if plan.run.is_some() => (sentence(&why_no_proposal(plan))),
            None => { "The planner has no run in " (plan.mode) " mode." },
        }
        @if let Some(run) = &plan.run { " " em { "By " (agent_name(&run.trace.agent)) "." } }
    }
}

/// Where the applied levels came from, or why there are none.
fn applied_note(timeline: &Timeline, plan: &PlanStory, applied: Option<Bracket>) -> String {
    let mut told = Vec::new();
    if applied.is_none() {
        told = why_skipped(timeline);
    } else if plan.applied.source == Source::Planner {
        told.push("the planner's answer, which passed every rule".into());
    } else {
        told.push("the baseline".into());
        told.extend(
            plan.applied.cause.map(|cause| format!("the planner gave nothing to apply: {}", cause_in_words(cause))),
        );
        told.extend(plan.applied.errors.iter().map(|error| error.message.clone()));
    }
    Vec::from_iter(told.iter().map(|part| sentence(part))).join(" ")
}

fn target_row(target: &Target, prices: PriceFormat) -> [Markup; 5] {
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
    let price = |price: Option<Price>| maybe(price.map(|price| prices.show(price)));
    [text(name), price(target.landmark.price()), badge(tone, target.status), price(target.fired_price), maybe(result)]
}

/// Some of a timeline's steps.
pub fn steps<'a>(page: &Page, steps: impl IntoIterator<Item = &'a Step>, timeline: &Timeline) -> Markup {
    html! { ol.timeline { @for step in steps { (step_item(page, timeline, step)) } } }
}

fn step_item(page: &Page, timeline: &Timeline, Step { stage, at, account, detail }: &Step) -> Markup {
    let story::Block { headline, lines } = story::of(detail, timeline);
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
                    dl { @for (label, line) in lines { dt { (label) } dd data-line=(label) { (line) } } }
                }
            }
        }
    }
}
