//! A person's own signals: a form to send one, and what became of each.

use std::collections::BTreeSet;

use lastword_engine::{
    records::{Account, SignalStatus, StoredSignal},
    signals::{RawSignal, SignalFault},
};
use lastword_gate::{
    ids::{EvaluationId, MarketId, SourceName},
    units::Price,
};
use lastword_http::Problem;
use maud::{Markup, html};
use serde::Deserialize;

use crate::{
    page::{Asking, Page, Posted, Shown},
    parts::*,
    receipt::Receipt,
};

const PAGE_SIZE: u32 = 50;
/// Under a market's form.
const LATEST_SHOWN: usize = 3;
const HEADER: [&str; 4] = ["Signal", "Received", "Entry, stop and target", "Outcome"];
const PRICES: [&str; 3] = ["entry", "stop_loss", "take_profit"];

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
        @if page.app.may_change { (card("Send a signal", for_any_market(&page).await?)) }
        div.stack #signals data-live {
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
    // A slip of the hand is put right in the form, and is no refused signal to be told of all day.
    if let Err(refusal) = sent.parse(&source) {
        let field = PRICES.into_iter().find(|name| refusal.cause.starts_with(&format!("`{name}`")));
        return Err(Problem { field, ..refusal.into() });
    }
    let received = page.service().receive_signal(page.account(&account)?, Ok(sent), &source, &page.actor()).await?;
    let what = format!("{} on {account}", received.signal);
    match received.signal.refusal {
        Some(refusal) if !received.is_repeat || received.signal.request.is_none() => Err(refusal.into()),
        _ if received.is_repeat => page.go_back(Receipt::caution(format!("It had been sent already: {what}."))),
        _ => page.go_back(Receipt::done(format!("Sent: {what}. What the gate makes of it is listed under the form."))),
    }
}

/// The form for one market, over the latest signals that were sent for it.
pub async fn for_market(page: &Page, market: &MarketId) -> Result<Markup, Problem> {
    let can_trade_it = |account: &&Account| account.settings.connection.venue().can_trade_on_prices_of(market.venue);
    let accounts = Vec::from_iter(page.accounts.iter().filter(can_trade_it));
    if accounts.is_empty() {
        return Ok(empty(html! { "None of your accounts can trade it. " a href="/accounts" { "Add one" } "." }));
    }
    let mut latest = Vec::new();
    for account in &accounts {
        latest.extend(page.service().latest_signals(account, None, PAGE_SIZE).await?);
    }
    latest.retain(|signal| signal.market.as_ref() == Some(market));
    latest.sort_by_key(|signal| std::cmp::Reverse(signal.received_at));
    // The script keeps what is typed by the form's address, and one market's prices must not turn up under another.
    let action = format!("/signals?market={}", encoded(&market.to_string()));
    Ok(html! {
        (form(page, &action, &accounts, hidden("symbol", &market.symbol)))
        div #signals data-live hidden[latest.is_empty()] { (table(HEADER, latest.iter().take(LATEST_SHOWN).map(row), "")) }
    })
}

async fn for_any_market(page: &Page) -> Result<Markup, Problem> {
    let feeds = page.service().watched_feeds().await?;
    let symbols = BTreeSet::from_iter(feeds.iter().filter(|feed| feed.is_traded).map(|feed| &feed.market.symbol));
    if symbols.is_empty() || page.accounts.is_empty() {
        return Ok(empty(
            html! { "It takes an account and a watched market: " code { "lastword serve --market bybit:ETHUSDT" } },
        ));
    }
    let symbol = select("Symbol", "symbol", None, symbols.iter().map(|symbol| Choice::new(symbol, symbol)));
    Ok(form(page, "/signals", &Vec::from_iter(&page.accounts), symbol))
}

fn form(page: &Page, action: &str, accounts: &[&Account], symbol: Markup) -> Markup {
    let price = |name: &str, if_empty: &str| {
        html! { input name=(name) inputmode="decimal" size="11" autocomplete="off" placeholder=(if_empty); }
    };
    let has_real_money = accounts.iter().any(|account| account.settings.connection.is_live());
    let question = has_real_money.then_some("Send it? On a LIVE account it can trade real money.");
    let fields = html! {
        (hidden("id", page.service().clock.new_id()))
        (select("Account", "account", None, accounts.iter().copied().map(account_choice)))
        (symbol)
        (select("Side", "side", None, ["long", "short", "flat"].map(|side| Choice::new(side, side))))
        (field("Entry", price("entry", "at market")))
        (field("Stop", price("stop_loss", "from levels")))
        (field("Target", price("take_profit", "from levels")))
        (field("Note", html! { input name="note" maxlength="500"; }))
        button.primary data-confirm=[question] { "Send" }
    };
    html! {
        (page.form(action, "row filters", fields))
        p.muted { "The account's limits size it, and may deny it. Flat ends what you sent by hand in that symbol." }
    }
}

fn signals_table(account: &Account, signals: &[StoredSignal]) -> Markup {
    html! {
        (table(HEADER, signals.iter().map(row), ""))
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
