//! The mode switch, the halt, flattening and writing off.

use axum::extract::Path;
use lastword_engine::{
    records::Account,
    service::{Status, StillOpen},
};
use lastword_gate::{ids::OrderId, names::Mode};
use lastword_http::Problem;
use lastword_research::evidence::ActiveAgents;
use maud::{Markup, html};
use serde::Deserialize;

use crate::{
    evidence::verdict,
    page::{NoFields, Page, Posted, Shown},
    parts::{heading, hidden, outdated},
    receipt::Receipt,
};

/// Each mode, with its name and what it means.
const MODES: [(Mode, &str, &str); 3] = [
    (Mode::Deterministic, "Deterministic", "The planner is off, and the baseline is traded."),
    (Mode::Shadow, "Shadow", "The planner is recorded, and the baseline is traded."),
    (Mode::Active, "Active", "The planner's levels are traded, if the gate accepts them."),
];

#[derive(Deserialize)]
pub struct NewMode {
    mode: Mode,
}

/// What to halt, resume or flatten: one account, or the whole service. With neither, it is all of the user's accounts.
#[derive(Deserialize)]
pub struct Which {
    account: Option<String>,
    #[serde(default)]
    service: bool,
}

pub fn mode_switch(page: &Page, status: &Status) -> Markup {
    let current = status.mode.mode;
    let may_set = page.caller.is_admin() && page.app.may_change;
    let buttons = html! {
        @for (mode, name, _) in MODES {
            @if mode == Mode::Active && mode != current && may_set {
                a.button href="/mode" { (name) }
            } @else {
                button name="mode" value=(mode) aria-pressed=(mode == current) disabled[!may_set] { (name) }
            }
        }
    };
    html! {
        @if may_set { (page.form("/mode", "segments", buttons)) } @else { div.segments { (buttons) } }
        p.muted {
            @for (mode, _, meaning) in MODES { @if mode == current { (meaning) } }
            @if !page.caller.is_admin() { " Only an admin can change it." }
        }
    }
}

/// Halt, Resume and Flatten, for one of the user's accounts or for all of them.
pub fn stop_buttons(page: &Page, accounts: &[Account]) -> Markup {
    let is_for_all = page.path == "/";
    let which = html! { @for account in accounts.iter().filter(|_| !is_for_all) { (hidden("account", &account.id)) } };
    let halted = Vec::from_iter(accounts.iter().filter(|account| account.has_own_halt));
    let ask_to_resume =
        format!("Resume trading on {}? That also withdraws any flatten.", names(halted.iter().copied()));
    let ask_to_flatten = format!("Halt {}, and close every position at market?", names(accounts));
    let what_a_halt_does = "Refuses new entries and cancels working ones. Stops stay, and exits still work.";
    let [halt, flatten] = if is_for_all { ["Halt my accounts", "Flatten all"] } else { ["Halt", "Flatten"] };
    html! {
        @if halted.len() < accounts.len() {
            (page.form("/halt", "", html! { (which) button title=(what_a_halt_does) { (halt) } }))
        }
        @if !halted.is_empty() {
            (page.form("/resume", "", html! { (which) button.primary data-confirm=(ask_to_resume) { "Resume" } }))
        }
        @if !accounts.is_empty() {
            (page.form("/flatten", "", html! { (which) button.danger data-confirm=(ask_to_flatten) { (flatten) } }))
        }
    }
}

/// An admin's halt of every user.
pub fn service_switch(page: &Page, status: &Status) -> Markup {
    let (action, label) =
        if status.halt.is_some() { ("/resume", "Lift the service's halt") } else { ("/halt", "Halt every user") };
    html! { @if page.caller.is_admin() { (page.form(action, "", html! { button name="service" value="true" { (label) } })) } }
}

/// Shows the planner's record before its levels are traded.
pub async fn confirm_active(page: Page) -> Shown {
    page.require_admin()?;
    let report = page.service().summary(ActiveAgents::of(page.service(), page.caller.viewer())).await?;
    let note = "From the next setup on, the planner's stop and target are traded on every account.";
    let buttons = html! {
        button.primary name="mode" value="active" { "Switch to active" }
        a.button href="/" { "Cancel" }
    };
    let content = html! {
        (heading("Switch to active mode?", note))
        div.stack #record data-live { (outdated(&report)) (verdict(&report.answer)) }
        p {
            "That is the record of " code { (page.service().settings.planner.id()) } ". "
            a href="/evidence" { "See the evidence" }
        }
        (page.form("/mode", "row", buttons))
    };
    page.show("Active mode", content)
}

pub async fn set_mode(Posted(page, NewMode { mode }): Posted<NewMode>) -> Shown {
    page.require_admin()?;
    page.service().set_mode(mode, &page.actor()).await?;
    let meaning = MODES.iter().find(|(known, ..)| *known == mode).map_or("", |(.., meaning)| meaning);
    page.go_on("/", Receipt::done(format!("The mode is {mode}, from the next setup on. {meaning}")))
}

pub async fn halt(Posted(page, which): Posted<Which>) -> Shown {
    let reason = format!("by {}", page.caller.user.name);
    if which.service {
        page.require_admin()?;
        page.service().halt_service(&reason, &page.actor()).await?;
        let left = page.service().pursue_briefly(&page.accounts).await?;
        return page.go_back(pursued(
            "every user's accounts",
            "None of your entries is working, and stops stay.",
            &left,
        ));
    }
    let accounts = which.accounts(&page)?;
    page.service().halt_accounts(accounts, &reason, &page.actor()).await?;
    let left = page.service().pursue_briefly(accounts).await?;
    page.go_back(pursued(&names(accounts), "No entry is working, and stops stay.", &left))
}

pub async fn flatten(Posted(page, which): Posted<Which>) -> Shown {
    let accounts = which.accounts(&page)?;
    page.service().order_flatten(accounts, &page.actor()).await?;
    let left = page.service().pursue_briefly(accounts).await?;
    page.go_back(pursued(&names(accounts), "Nothing of ours is open.", &left))
}

pub async fn resume(Posted(page, which): Posted<Which>) -> Shown {
    if which.service {
        return resume_service(&page).await;
    }
    let accounts = which.accounts(&page)?;
    page.service().resume(accounts, &page.actor()).await?;
    page.go_back(match page.service().service_halt().await? {
        Some(reason) => Receipt::caution(format!("Your own halt is lifted, but the service's still stands: {reason}.")),
        None => Receipt::done(format!("Trading is resumed on {}.", names(accounts))),
    })
}

async fn resume_service(page: &Page) -> Shown {
    page.require_admin()?;
    page.service().resume_service(&page.actor()).await?;
    let still_halted = names(page.accounts.iter().filter(|account| account.has_own_halt));
    page.go_back(match still_halted.as_str() {
        "" => Receipt::done("The service's halt is lifted."),
        _ => Receipt::caution(format!("The service's halt is lifted. Still halted on their own: {still_halted}.")),
    })
}

/// The receipt for a halt or a flatten. `done` is said only if nothing is left.
fn pursued(halted: &str, done: &str, left: &[StillOpen]) -> Receipt {
    if left.is_empty() {
        return Receipt::done(format!("Halted: {halted}. {done}"));
    }
    let left = Vec::from_iter(left.iter().map(StillOpen::to_string)).join(" ");
    Receipt::caution(format!("Halted: {halted}. This is still open, and is tried until it is done: {left}"))
}

fn names<'a>(accounts: impl IntoIterator<Item = &'a Account>) -> String {
    Vec::from_iter(accounts.into_iter().map(|account| account.id.as_str())).join(", ")
}

/// A button for each order that its venue has lost sight of.
pub fn write_offs(page: &Page, status: &Status) -> Markup {
    let orders = status.accounts.iter().flat_map(|standing| &standing.orders).map(|order| &order.live);
    let lost = Vec::from_iter(orders.filter(|live| page.app.may_change && live.state.can_be_written_off()));
    html! {
        div.row hidden[lost.is_empty()] {
            @for live in &lost {
                @let name = format!("{} on {}", live.order.symbol, live.order.account);
                @let question = format!("Stop looking after {name}, and book what was held at its stop?");
                (page.form(&format!("/orders/{}/write-off", live.order.id), "", html! {
                    button.danger data-confirm=(question) { "Write off " (name) }
                }))
            }
        }
    }
}

pub async fn write_off(Path(id): Path<String>, Posted(page, NoFields {}): Posted<NoFields>) -> Shown {
    let ended = page.service().write_off(&page.accounts, &OrderId::new(id), None).await?;
    page.go_back(Receipt::done(format!("Written off: {ended}")))
}

impl Which {
    fn accounts<'a>(&self, page: &'a Page) -> Result<&'a [Account], Problem> {
        match &self.account {
            Some(name) => page.account(name).map(std::slice::from_ref),
            None if self.service => Err(Problem::invalid("this is done to your own accounts, and not to the service")),
            None if page.accounts.is_empty() => Err(Problem::conflict("you have no account, so nothing has changed")),
            None => Ok(&page.accounts),
        }
    }
}
