//! One position or entry, from its order to its close, with the forms that change it.

use axum::extract::Path;
use lastword_engine::{service::Patience, timeline::timeline, views::ShownOrder};
use lastword_gate::{
    ids::OrderId,
    manage::{PositionRequest, Reduction},
    number::NumberError,
    order::Trade,
};
use lastword_http::Problem;
use lastword_perps::{LiveOrder, account::Progress};
use lastword_views::{
    numbers::PriceFormat,
    words::{story, words},
};
use maud::{Markup, html};
use serde::Deserialize;

use crate::{
    chart::order_lines,
    holdings::{entry, open_result, stop},
    markets::market_link,
    notes::note_card,
    outcomes::order_outcome,
    page::{Page, Posted, Shown},
    parts::*,
    receipt::Receipt,
    setup::steps,
    setup_chart::chart,
};

/// Each number is as it was typed, and only the one that the action takes is read.
#[derive(Deserialize)]
pub struct Asked {
    action: Action,
    #[serde(default)]
    stop: String,
    #[serde(default)]
    target: String,
    #[serde(default)]
    percent: String,
    #[serde(default)]
    qty: String,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Close,
    Cancel,
    Stop,
    Target,
    Percent,
    Qty,
}

impl Action {
    /// The field that it reads, which has its own name.
    fn field(self) -> Option<&'static str> {
        match self {
            Action::Close | Action::Cancel => None,
            Action::Stop => Some("stop"),
            Action::Target => Some("target"),
            Action::Percent => Some("percent"),
            Action::Qty => Some("qty"),
        }
    }
}

impl Asked {
    fn request(&self) -> Result<PositionRequest, NumberError> {
        Ok(match self.action {
            Action::Close => PositionRequest::Close,
            Action::Cancel => PositionRequest::CancelEntry,
            Action::Stop => PositionRequest::TightenStop(self.stop.parse()?),
            Action::Target => PositionRequest::MoveTarget(self.target.parse()?),
            Action::Percent => {
                PositionRequest::Reduce(Reduction::Percent(self.percent.trim().trim_end_matches('%').parse()?))
            }
            Action::Qty => PositionRequest::Reduce(Reduction::Qty(self.qty.parse()?)),
        })
    }
}

pub fn path_of(live: &LiveOrder) -> String {
    format!("/positions/{}", live.order.id)
}

pub async fn show(Path(id): Path<String>, page: Page) -> Shown {
    let service = page.service();
    let id = OrderId::new(id);
    let not_found = || Problem::not_found("position");
    let holder = service.order(&page.accounts, &id).await?.ok_or_else(not_found)?.order.account;
    let account = page.account(holder.as_str())?;
    let order = service.shown_order(account, &id).await?.ok_or_else(not_found)?;
    let live = &order.live;
    let timeline = timeline(service, live.order.evaluation.as_str(), &page.caller.viewer()).await?;
    let timeline = timeline.seen_by(std::slice::from_ref(account));
    let is_live = live.state.life.is_live();

    let title = html! { (live.order.symbol) " " (side(live.order.bracket.side)) };
    let note = html! {
        (account_name(account)) " · " (market_link(&live.origin.market)) " · "
        a href={ "/setups/" (live.order.evaluation) } { "its setup" }
    };
    let content = html! {
        (heading(title, note))
        section.card.live[account.settings.connection.is_live()] #position data-live { (standing(&page, &order).await?) }
        div.tiles #controls data-live hidden[!live.is_open() || !page.app.may_change] { (forms(&page, live)) }
        section.card { (chart(service, &timeline, is_live, if is_live { order_lines(live) } else { Vec::new() }).await?) }
        (note_card(&page, account, id.as_str()).await?)
        (live_card("timeline", "What happened", steps(&page, timeline.events.iter().filter(|step| step.account.is_some()), &timeline)))
    };
    page.show(&format!("{} position", live.order.symbol), content)
}

pub async fn change(Path(id): Path<String>, Posted(page, asked): Posted<Asked>) -> Shown {
    let at_its_field = |problem: Problem| Problem { field: asked.action.field(), ..problem };
    let request = asked.request().map_err(|error| at_its_field(Problem::invalid(error)))?;
    let changed = page.service().change_position(&page.accounts, &OrderId::new(id), request, Patience::Brief).await;
    let change = changed.map_err(|refusal| at_its_field(refusal.into()))?;
    let what = format!("{} on {}: {}", change.order.order.symbol, change.order.order.account, change.adjustment);
    page.go_back(match change.progress {
        Progress::Done => Receipt::done(format!("Done. {what}.")),
        Progress::Pending => Receipt::caution(format!("Not done yet, but stored, and tried until it is. {what}.")),
        Progress::TooLate => Receipt::caution(format!("Too late. {what}. It now stands as {}", change.order)),
    })
}

/// Close for a position, and Cancel for an entry.
pub fn closing_button(page: &Page, live: &LiveOrder) -> Markup {
    let name = format!("{} on {}", live.order.symbol, live.order.account);
    let button = |action: &str, label: &str, question: String| {
        page.form(
            &path_of(live),
            "",
            html! { button.small name="action" value=(action) data-confirm=(question) { (label) } },
        )
    };
    html! {
        @if live.state.life.is_live() && live.wishes.wants_close() {
            (badge(Tone::Info, "closing"))
        } @else if live.is_open() {
            (button("close", "Close", format!("Close {name} at market?")))
        } @else if live.awaits_fill() {
            (button("cancel", "Cancel", format!("Cancel the entry in {name}?")))
        } @else if live.is_entering() {
            (badge(Tone::Info, "cancelling"))
        }
    }
}

async fn standing(page: &Page, order: &ShownOrder) -> Result<Markup, Problem> {
    let live = &order.live;
    let is_unfilled = !live.state.life.is_live() && live.state.life.fill().is_none();
    let ending = if is_unfilled { page.service().ending_of_entry(live).await? } else { None };
    Ok(html! {
        div.row.spread { p.summary { (order_outcome(live)) } (closing_button(page, live)) }
        @for alert in &live.state.alerts { p.notice.warn { (prose(&alert.message)) } }
        @if let Some(ending) = ending { p { "The entry was " (story::block(&ending.what).headline) ", at " (when(ending.at)) "." } }
        @match live.state.life.trade() {
            Some(trade) => (closed_figures(live, trade)),
            None => (open_figures(page, order)),
        }
    })
}

fn open_figures(page: &Page, order: &ShownOrder) -> Markup {
    let live = &order.live;
    let held = live.held();
    let prices = PriceFormat::of(&live.order.bracket);
    figures([
        ("Open P&L, before costs", open_result(order)),
        ("Quantity", text(held.qty)),
        ("Entry", entry(live)),
        ("Last", maybe(order.last_price.map(|price| prices.show(price)))),
        ("Stop", stop(page, live)),
        ("Target", text(prices.show(held.bracket.take_profit))),
        ("Planned loss, 1R", money(live.order.risk)),
    ])
}

fn closed_figures(live: &LiveOrder, trade: &Trade) -> Markup {
    let prices = PriceFormat::of(&live.order.bracket);
    let at = |price, time| html! { (prices.show(price)) div.detail { (when(time)) } };
    figures([
        ("P&L, after costs", signed(trade.pnl.get(), "")),
        ("Quantity", text(trade.qty)),
        ("Entry", at(trade.entry_price, trade.opened_at)),
        ("Exit", at(trade.exit_price, trade.closed_at)),
        ("By", text(words(trade.exit_reason))),
        ("Fees and funding", money(trade.fees + trade.funding)),
    ])
}

fn forms(page: &Page, live: &LiveOrder) -> Markup {
    if !live.is_open() {
        return html! {};
    }
    let form = |name: &str, label: &str, button: &str| {
        let fields = html! {
            (field(label, html! { input name=(name) inputmode="decimal" size="12" autocomplete="off" required; }))
            button name="action" value=(name) { (button) }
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
            (form("percent", "Percent", "Reduce"))
            (form("qty", "Or a quantity", "Reduce"))
        }))
    }
}
