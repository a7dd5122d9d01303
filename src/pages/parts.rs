//! Small pieces that several pages use.

use std::fmt::Display;

use jiff::Timestamp;
use lastword_gate::{names::Side, options::Usd, plan::Status, units::Money};
use lastword_store::Account;
use maud::{Markup, Render, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rust_decimal::Decimal;

use crate::render::{places, words};

pub fn encoded(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

pub fn sentence(text: &str) -> String {
    let mut letters = text.trim_end_matches('.').chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}

/// A message that was written for a terminal too, with its `commands` set as code.
pub fn prose(text: &str) -> Markup {
    html! { @for (index, part) in text.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
}

pub fn heading(title: impl Render, note: impl Render) -> Markup {
    html! { div.heading { h1 { (title) } div.muted { (note) } } }
}

pub fn card(title: &str, content: Markup) -> Markup {
    html! { section.card { h2 { (title) } (content) } }
}

/// A card that the script keeps up to date.
pub fn live_card(id: &str, title: &str, content: Markup) -> Markup {
    html! { section.card #(id) data-live { h2 { (title) } (content) } }
}

pub fn empty(text: impl Render) -> Markup {
    html! { p.empty { (text) } }
}

/// A header that starts with `>` is of numbers. On a phone each row becomes a block, with the headers as its labels.
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [Markup; N]>,
    if_none: impl Render,
) -> Markup {
    let (rows, class) = (Vec::from_iter(rows), |name: &str| name.starts_with('>').then_some("number"));
    html! {
        @if rows.is_empty() { (empty(if_none)) } @else {
            div.scroll { table {
                thead { tr { @for name in header { th scope="col" class=[class(name)] { (name.trim_start_matches('>')) } } } }
                tbody { @for row in rows { tr {
                    @for (cell, name) in row.into_iter().zip(header) { td class=[class(name)] data-label=(name.trim_start_matches('>')) { (cell) } }
                } } }
            } }
        }
    }
}

pub fn figures<const N: usize>(figures: [(&str, Markup); N]) -> Markup {
    html! { dl.figures { @for (name, value) in figures { div { dt { (name) } dd { (value) } } } } }
}

pub fn text(value: impl Display) -> Markup {
    html! { (value.to_string()) }
}

pub fn maybe(value: Option<impl Display>) -> Markup {
    value.map_or_else(|| html! { span.muted { "–" } }, text)
}

/// `tone` is `good`, `warn`, `bad`, `info` or nothing.
pub fn badge(tone: &str, label: impl Display) -> Markup {
    html! { span class={ "badge " (tone) } { (words(label)) } }
}

pub fn money_badge(account: &Account) -> Markup {
    if account.settings.connection.is_live() { badge("live", "LIVE MONEY") } else { badge("paper", "paper") }
}

pub fn account_name(account: &Account) -> Markup {
    html! { span.together { (account.id) " " (money_badge(account)) } }
}

pub fn side(side: Side) -> Markup {
    html! { span class=(side.pick("up", "down")) { (side.pick("▲ Long", "▼ Short")) } }
}

pub fn plan_badge(status: Status) -> Markup {
    let tone = match status {
        Status::Adjusted => "info",
        Status::Fallback => "warn",
        Status::Failed => "bad",
        Status::Validated | Status::Shadow | Status::BaselineKept => "",
    };
    badge(tone, status.to_string().to_lowercase())
}

pub fn when(time: Timestamp) -> Markup {
    html! { time datetime=(time) { (time.strftime("%Y-%m-%d %H:%M")) } }
}

/// With thousands marked.
pub fn amount(value: Decimal) -> String {
    let plain = places(value.abs(), 2);
    let (whole, cents) = plain.split_once('.').unwrap_or((&plain, "00"));
    let groups: Vec<_> = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    format!("{}{}.{cents}", if value < Decimal::ZERO { "−" } else { "" }, groups.join(","))
}

pub fn signed(value: Decimal, unit: &str) -> Markup {
    let class = (!value.is_zero()).then_some(if value > Decimal::ZERO { "up" } else { "down" });
    html! { span class=[class] { @if value > Decimal::ZERO { "+" } (amount(value)) (unit) } }
}

pub fn money(value: Money) -> Markup {
    text(amount(value.get()))
}

pub fn dollars(value: Usd) -> Markup {
    text(amount(value.to_decimal()))
}

pub fn result(value: Option<Usd>) -> Markup {
    value.map_or_else(|| maybe(None::<u8>), |value| signed(value.to_decimal(), ""))
}

pub fn field(label: &str, input: Markup) -> Markup {
    html! { label.field { span { (label) } (input) } }
}

pub fn select(
    label: &str,
    name: &str,
    chosen: Option<String>,
    options: impl IntoIterator<Item = (String, String)>,
) -> Markup {
    let options = html! { @for (value, shown) in options { option value=(value) selected[chosen.as_ref() == Some(&value)] { (shown) } } };
    field(label, html! { select name=(name) { (options) } })
}

pub fn account_options<'a>(accounts: impl IntoIterator<Item = &'a Account>) -> impl Iterator<Item = (String, String)> {
    accounts
        .into_iter()
        .map(|account| (account.id.to_string(), format!("{} ({})", account.id, account.settings.connection.money())))
}
