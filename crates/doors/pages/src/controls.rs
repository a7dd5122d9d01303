//! The mode switch, the halt, flattening and writing off.

use axum::extract::Path;
use lastword_engine::{records::Account, service::Status};
use lastword_gate::{ids::OrderId, names::Mode};
use lastword_http::Problem;
use lastword_research::evidence::EvidenceReport;
use maud::{Markup, html};
use serde::Deserialize;

use crate::{
    evidence::verdict,
    page::{NoFields, Page, Posted, Shown, go_to},
    parts::heading,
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

/// What to halt or resume: one account, or the whole service. With neither, it is all of the user's accounts.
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

pub fn halt_switch(page: &Page, status: &Status) -> Markup {
    let halted = page.accounts.iter().filter(|account| account.has_own_halt);
    let halted: Vec<_> = halted.map(|account| account.id.as_str()).collect();
    let question = format!("Resume trading on {}? That also withdraws any flatten.", halted.join(", "));
    let for_service =
        |action, label: &str| page.form(action, "", html! { button name="service" value="true" { (label) } });
    html! {
        div.row {
            @if halted.len() < page.accounts.len() {
                (page.form("/halt", "", html! { button.danger { "Halt my accounts" } }))
            }
            @if !halted.is_empty() {
                (page.form("/resume", "", html! { button.primary data-confirm=(question) { "Resume" } }))
            }
            @if page.caller.is_admin() {
                @if status.halt.is_some() {
                    (for_service("/resume", "Lift the service's halt"))
                } @else {
                    (for_service("/halt", "Halt every user"))
                }
            }
        }
        p.muted { "A halt refuses new entries and cancels working ones. Stops stay, and exits still work." }
    }
}

/// Shows the planner's record before its levels are traded.
pub async fn confirm_active(page: Page) -> Shown {
    page.require_admin()?;
    let report = EvidenceReport::of_active_planner(page.service(), page.caller.viewer()).await?;
    let note = "From the next setup on, the planner's stop and target are traded on every account.";
    let buttons = html! {
        button.primary name="mode" value="active" { "Switch to active" }
        a.button href="/" { "Cancel" }
    };
    let content = html! {
        (heading("Switch to active mode?", note))
        (verdict(&report))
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
    go_to("/")
}

pub async fn halt(Posted(page, which): Posted<Which>) -> Shown {
    let reason = format!("by {}", page.caller.user.name);
    if which.service {
        page.require_admin()?;
        page.service().halt_service(&reason, &page.actor()).await?;
    }
    page.service().halt_accounts(which.accounts(&page)?, &reason, &page.actor()).await?;
    page.service().pursue_briefly(&page.accounts).await?;
    go_to("/")
}

pub async fn resume(Posted(page, which): Posted<Which>) -> Shown {
    if which.service {
        page.require_admin()?;
        page.service().resume_service(&page.actor()).await?;
    }
    page.service().resume(which.accounts(&page)?, &page.actor()).await?;
    go_to("/")
}

pub async fn flatten(Posted(page, which): Posted<Which>) -> Shown {
    let account = page.account(which.account.as_deref().unwrap_or_default())?;
    let accounts = std::slice::from_ref(account);
    page.service().order_flatten(accounts, &page.actor()).await?;
    // The overview shows whatever is still open.
    page.service().pursue_briefly(accounts).await?;
    go_to("/")
}

/// A button for each order that its venue has lost sight of.
pub fn write_offs(page: &Page, status: &Status) -> Markup {
    let orders = status.accounts.iter().flat_map(|standing| &standing.orders).map(|order| &order.live);
    let lost = Vec::from_iter(orders.filter(|live| page.app.may_change && live.state.can_be_written_off()));
    html! {
        div.row #write-offs data-live hidden[lost.is_empty()] {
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
    page.service().write_off(&page.accounts, &OrderId::new(id), None).await?;
    go_to("/")
}

impl Which {
    fn accounts<'a>(&self, page: &'a Page) -> Result<&'a [Account], Problem> {
        Ok(match &self.account {
            _ if self.service => &[],
            Some(name) => std::slice::from_ref(page.account(name)?),
            None => &page.accounts,
        })
    }
}
