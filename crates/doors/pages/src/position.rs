//! One position or entry, with the forms that change it.

use axum::extract::Path;
use lastword_engine::service::Patience;
use lastword_gate::{
    ids::OrderId,
    manage::{PositionRequest, Reduction},
};
use lastword_http::Problem;
use lastword_perps::{LiveOrder, account::Progress};
use maud::{Markup, html};
use serde::Deserialize;

use crate::{
    overview::positions_table,
    page::{Page, Posted, Shown, go_to},
    parts::*,
};

#[derive(Deserialize)]
pub struct Asked {
    action: Action,
    /// The price, quantity or percentage, as it was typed.
    #[serde(default)]
    value: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Close,
    Cancel,
    ReduceQty,
    ReducePercent,
    Stop,
    Target,
}

impl Asked {
    fn request(&self) -> Result<PositionRequest, lastword_gate::number::NumberError> {
        Ok(match self.action {
            Action::Close => PositionRequest::Close,
            Action::Cancel => PositionRequest::CancelEntry,
            Action::ReduceQty => PositionRequest::Reduce(Reduction::Qty(self.value.parse()?)),
            Action::ReducePercent => PositionRequest::Reduce(Reduction::Percent(self.value.parse()?)),
            Action::Stop => PositionRequest::TightenStop(self.value.parse()?),
            Action::Target => PositionRequest::MoveTarget(self.value.parse()?),
        })
    }
}

pub async fn show(Path(id): Path<String>, page: Page) -> Shown {
    render(&page, &OrderId::new(id), None).await
}

/// The overview shows a change that is done. Any other is told here.
pub async fn change(Path(id): Path<String>, Posted(page, asked): Posted<Asked>) -> Shown {
    let id = OrderId::new(id);
    let request = asked.request().map_err(Problem::invalid)?;
    let change = page.service().change_position(&page.accounts, &id, request, Patience::Brief).await?;
    if change.progress == Progress::Done { go_to("/") } else { render(&page, &id, Some(change.to_string())).await }
}

/// What stands beside an order in a table. The fields are on a page of their own, since a table is redrawn as prices move.
pub fn buttons(page: &Page, live: &LiveOrder) -> Markup {
    let path = path_of(live);
    let name = format!("{} on {}", live.order.symbol, live.order.account);
    let button = |action: &str, label: &str, question: String| {
        page.form(&path, "", html! { button.small name="action" value=(action) data-confirm=(question) { (label) } })
    };
    html! {
        div.actions {
            @if live.wishes.wants_close() {
                (badge(Tone::Info, "closing"))
            } @else if live.is_open() {
                @if page.app.may_change && page.path != path { a.button.small href=(path) { "Adjust" } }
                (button("close", "Close", format!("Close {name} at market?")))
            } @else if live.awaits_fill() {
                (button("cancel", "Cancel", format!("Cancel the entry in {name}?")))
            } @else if live.is_entering() {
                (badge(Tone::Info, "cancelling"))
            }
        }
    }
}

async fn render(page: &Page, id: &OrderId, news: Option<String>) -> Shown {
    let live = page.service().order(&page.accounts, id).await?.ok_or_else(|| Problem::not_found("position"))?;
    let standing = page.service().account_status(page.account(live.order.account.as_str())?.clone()).await?;
    let shown = standing.orders.iter().find(|order| order.live.order.id == *id);
    let now = html! {
        @match shown {
            Some(order) => (positions_table(page, [(&standing.account, order)])),
            None => p { (live) },
        }
        @for alert in &live.state.alerts { p.notice.warn { (prose(&alert.message)) } }
    };
    let content = html! {
        (heading(live.order.symbol.as_str(), html! { code { (id) } }))
        @if let Some(news) = news { p.notice.warn role="alert" { (prose(&news)) } }
        (live_card("position", "As it stands", now))
        @if live.is_open() && page.app.may_change { div.tiles { (forms(page, &live)) } }
    };
    page.show("Position", content)
}

fn forms(page: &Page, live: &LiveOrder) -> Markup {
    let form = |action: &str, label: &str, button: &str| {
        let fields = html! {
            (field(label, html! { input name="value" inputmode="decimal" size="12" autocomplete="off" required; }))
            button name="action" value=(action) { (button) }
        };
        page.form(&path_of(live), "row", fields)
    };
    let note = |text: &str| html! { p.muted { (text) } };
    html! {
        (card("Stop", html! {
            (form("stop", "New stop", "Tighten"))
            (note("Between its present stop and the price. A stop never loosens."))
        }))
        (card("Target", html! {
            (form("target", "New target", "Move"))
            (note("Anywhere ahead of the price. The stop stays in place meanwhile."))
        }))
        (card("Close a part at market", html! {
            (form("reduce_percent", "Percent", "Reduce"))
            (form("reduce_qty", "Or a quantity", "Reduce"))
        }))
    }
}

fn path_of(live: &LiveOrder) -> String {
    format!("/positions/{}", live.order.id)
}
