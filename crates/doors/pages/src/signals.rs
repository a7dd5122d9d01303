//! A person's own signals: a form to send one, and what became of each.

use lastword_engine::{
    records::{Account, SignalStatus, StoredSignal},
    signals::{RawSignal, SignalFault},
};
use lastword_gate::{
    ids::{EvaluationId, SourceName},
    units::Price,
};
use lastword_http::Problem;
use maud::{Markup, html};
use serde::Deserialize;

use crate::{
    page::{Asking, Page, Posted, Shown, go_to},
    parts::*,
};

const PAGE_SIZE: u32 = 50;

#[derive(Deserialize)]
pub struct Filter {
    account: Option<String>,
    before: Option<EvaluationId>,
}

#[derive(Deserialize)]
pub struct NewSignal {
    account: String,
    /// Made for each showing of the form, so that pressing twice sends one signal.
    id: Option<String>,
    symbol: Option<String>,
    side: Option<String>,
    entry: Option<String>,
    stop_loss: Option<String>,
    take_profit: Option<String>,
    note: Option<String>,
}

pub async fn list(Asking(page, filter): Asking<Filter>) -> Shown {
    let accounts = match &filter.account {
        Some(name) => std::slice::from_ref(page.account(name)?),
        None => &page.accounts[..],
    };
    let mut cards = Vec::new();
    for account in accounts {
        let signals = page.service().latest_signals(account, filter.before.as_ref(), PAGE_SIZE).await?;
        if !signals.is_empty() {
            cards.push(card(&account_label(account), signals_table(account, &signals)));
        }
    }
    let content = html! {
        (heading("Signals", "Your own ideas, through the same gate. Only you see them."))
        @if page.app.may_change { (card("Send a signal", form(&page).await?)) }
        div #signals data-live {
            @for card in &cards { (card) }
            @if cards.is_empty() {
                (empty(html! { "No signal has come yet. For TradingView or freqtrade, make a webhook under " a href="/accounts" { "Accounts" } "." }))
            }
        }
    };
    page.show("Signals", content)
}

pub async fn send(Posted(page, new): Posted<NewSignal>) -> Shown {
    let NewSignal { account, id, symbol, side, entry, stop_loss, take_profit, note } = new;
    let sent = RawSignal { symbol, side, entry, stop_loss, take_profit, id, note, source: None, time: None };
    let source = SourceName::of_people();
    let received = page.service().receive_signal(page.account(&account)?, Ok(sent), &source, &page.actor()).await?;
    match received.signal.refusal {
        Some(refusal) if !received.is_repeat || received.signal.request.is_none() => Err(refusal.into()),
        _ => go_to("/signals"),
    }
}

async fn form(page: &Page) -> Result<Markup, Problem> {
    let feeds = page.service().traded_feeds().await?;
    let symbols = std::collections::BTreeSet::from_iter(feeds.iter().map(|feed| feed.market.symbol.as_str()));
    if symbols.is_empty() || page.accounts.is_empty() {
        return Ok(empty(
            html! { "It takes an account and a watched market: " code { "lastword serve --market bybit:ETHUSDT" } },
        ));
    }
    let price =
        |name: &str, if_empty: &str| html! { input name=(name) inputmode="decimal" size="11" placeholder=(if_empty); };
    let fields = html! {
        (hidden("id", page.service().clock.new_id()))
        (select("Account", "account", None, page.accounts.iter().map(account_choice)))
        (select("Symbol", "symbol", None, symbols.iter().map(|symbol| Choice::new(symbol, symbol))))
        (select("Side", "side", None, ["long", "short", "flat"].map(|side| Choice::new(side, side))))
        (field("Entry", price("entry", "at market")))
        (field("Stop", price("stop_loss", "from levels")))
        (field("Target", price("take_profit", "from levels")))
        (field("Note", html! { input name="note" maxlength="500"; }))
        button { "Send" }
    };
    Ok(html! {
        (page.form("/signals", "row filters", fields))
        p.muted { "The account's limits size it, and may deny it. Flat ends what you sent by hand in that symbol." }
    })
}

fn signals_table(account: &Account, signals: &[StoredSignal]) -> Markup {
    html! {
        (table(["Signal", "Received", "Entry, stop and target", "Outcome"], signals.iter().map(row), ""))
        @if let Some(last) = signals.get(PAGE_SIZE as usize - 1) {
            p { a.button href={ "/signals?account=" (encoded(account.id.as_str())) "&before=" (last.id) } { "Older" } }
        }
    }
}

fn row(signal: &StoredSignal) -> [Markup; 4] {
    let request = signal.request.as_ref();
    let code = signal.refusal.as_ref().map(|refusal| refusal.code);
    let was_evaluated = matches!(signal.status, SignalStatus::Ordered | SignalStatus::Proposed)
        || matches!(code, Some(SignalFault::Skipped | SignalFault::Denied));
    let name = html! {
        @if was_evaluated { a href={ "/setups/" (signal.id) } { (sentence(&signal.to_string())) } } @else { (sentence(&signal.to_string())) }
        @if let Some(note) = request.and_then(|request| request.note.as_ref()) { div.muted { (note) } }
    };
    let or = |price: Option<Price>, otherwise: &str| price.map_or(otherwise.into(), |price| price.to_string());
    let prices = request.filter(|request| request.side.side().is_some()).map(|request| {
        [or(request.entry, "market"), or(request.stop_loss, "from levels"), or(request.take_profit, "from levels")]
            .join(" / ")
    });
    let tone = match signal.status {
        SignalStatus::Refused => Tone::Bad,
        SignalStatus::Pending | SignalStatus::Proposed => Tone::Warn,
        SignalStatus::Ordered | SignalStatus::Applied => Tone::Good,
    };
    let outcome = html! {
        (badge(tone, signal.status))
        @if let Some(refusal) = &signal.refusal { div.muted { (refusal.cause) } }
    };
    [name, when(signal.received_at), maybe(prices), outcome]
}
