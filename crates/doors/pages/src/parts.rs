//! Small pieces that several pages use.

use std::fmt::Display;

use jiff::Timestamp;
use lastword_engine::{records::Account, summaries::Summary};
use lastword_gate::{names::Side, options::Usd, plan::Status, units::Money};
use lastword_views::{numbers::places, words::words};
use maud::{Markup, Render, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rust_decimal::Decimal;

/// The colour of a badge or a notice.
#[derive(Clone, Copy)]
pub enum Tone {
    Plain,
    Good,
    Info,
    Warn,
    Bad,
    Live,
    Paper,
}

/// As its class in the style sheet.
impl Render for Tone {
    fn render_to(&self, class: &mut String) {
        class.push_str(match self {
            Tone::Plain => "",
            Tone::Good => "good",
            Tone::Info => "info",
            Tone::Warn => "warn",
            Tone::Bad => "bad",
            Tone::Live => "live",
            Tone::Paper => "paper",
        });
    }
}

/// One choice of a [`select`].
pub struct Choice {
    pub value: String,
    label: String,
}

impl Choice {
    pub fn new(value: impl Display, label: impl Display) -> Choice {
        Choice { value: value.to_string(), label: label.to_string() }
    }

    /// A code such as `stop_loss`, labelled with its own words.
    pub fn in_words(code: impl Display) -> Choice {
        Choice::new(&code, words(&code))
    }
}

/// Text made safe for a path or a query.
pub fn encoded(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

/// Text with a capital letter and a full stop.
pub fn sentence(text: &str) -> String {
    let mut letters = text.trim_end_matches('.').chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}

/// A message that was written for a terminal too, with its `commands` set as code.
pub fn prose(text: &str) -> Markup {
    html! {
        @for (index, part) in text.split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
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

/// The same, and out of sight while it has nothing to say.
pub fn live_card_if(is_shown: bool, id: &str, title: &str, content: Markup) -> Markup {
    html! { section.card #(id) data-live hidden[!is_shown] { h2 { (title) } (content) } }
}

/// Says so if a summary is older than the database.
pub fn outdated<A>(summary: &Summary<A>) -> Markup {
    html! {
        @if let Some(since) = summary.outdated_since {
            p.notice.warn data-outdated {
                "These figures are as of " (since.strftime("%F %T UTC")) ". What has happened since is being added."
            }
        }
    }
}

/// What stands in the place of a list that has nothing in it.
pub fn empty(text: impl Render) -> Markup {
    html! { p.empty { (text) } }
}

/// A table. A header that starts with `>` is of numbers. On a phone each row becomes a block, labelled by the headers.
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [Markup; N]>,
    if_none: impl Render,
) -> Markup {
    let rows = Vec::from_iter(rows);
    if rows.is_empty() {
        return empty(if_none);
    }
    let columns = header.map(|name| (name.trim_start_matches('>'), name.starts_with('>').then_some("number")));
    html! {
        div.scroll {
            table {
                thead {
                    tr { @for (name, class) in columns { th scope="col" class=[class] { (name) } } }
                }
                tbody {
                    @for row in rows {
                        tr {
                            @for (cell, (name, class)) in row.into_iter().zip(columns) {
                                td class=[class] data-label=(name) { (cell) }
                            }
                        }
                    }
                }
            }
        }
    }
}

/// A row of large figures, each under its name.
pub fn figures<const N: usize>(figures: [(&str, Markup); N]) -> Markup {
    html! { dl.figures { @for (name, value) in figures { div { dt { (name) } dd { (value) } } } } }
}

pub fn text(value: impl Display) -> Markup {
    html! { (value.to_string()) }
}

/// What stands in the place of a value that is not known.
pub fn dash() -> Markup {
    html! { span.muted { "–" } }
}

pub fn maybe(value: Option<impl Display>) -> Markup {
    value.map_or_else(dash, text)
}

pub fn badge(tone: Tone, label: impl Display) -> Markup {
    html! { span class={ "badge " (tone) } { (words(label)) } }
}

/// Says whether an account's money is real.
pub fn money_badge(account: &Account) -> Markup {
    if account.settings.connection.is_live() { badge(Tone::Live, "LIVE MONEY") } else { badge(Tone::Paper, "paper") }
}

pub fn account_name(account: &Account) -> Markup {
    html! { span.account { (account.id) " " (money_badge(account)) } }
}

pub fn side(side: Side) -> Markup {
    html! { span class=(side.pick("up", "down")) { (side.pick("▲ Long", "▼ Short")) } }
}

pub fn plan_badge(status: Status) -> Markup {
    let tone = match status {
        Status::Adjusted => Tone::Info,
        Status::Fallback => Tone::Warn,
        Status::Failed => Tone::Bad,
        Status::Validated | Status::Shadow | Status::BaselineKept => Tone::Plain,
    };
    badge(tone, status.to_string().to_lowercase())
}

pub fn when(time: Timestamp) -> Markup {
    html! { time datetime=(time) { (time.strftime("%Y-%m-%d %H:%M")) } }
}

/// A number to two places, with its thousands marked.
pub fn amount(value: Decimal) -> String {
    let value = to_cents(value);
    let plain = places(value.abs(), 2);
    let (whole, cents) = plain.split_once('.').unwrap_or((&plain, "00"));
    let groups: Vec<_> = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    format!("{}{}.{cents}", if value < Decimal::ZERO { "−" } else { "" }, groups.join(","))
}

/// A gain or a loss, with its sign and its colour.
pub fn signed(value: Decimal, unit: &str) -> Markup {
    let value = to_cents(value);
    let class = (!value.is_zero()).then_some(if value > Decimal::ZERO { "up" } else { "down" });
    html! { span class=[class] { @if value > Decimal::ZERO { "+" } (amount(value)) (unit) } }
}

/// So that what shows as zero has no sign and no colour.
fn to_cents(value: Decimal) -> Decimal {
    Money::clamped(value).to_cents().get()
}

/// A gain or a loss, if it is known.
pub fn signed_money(value: Option<Money>) -> Markup {
    value.map_or_else(dash, |value| signed(value.get(), ""))
}

pub fn in_r(value: Option<Decimal>) -> Markup {
    value.map_or_else(dash, |r| signed(r, " R"))
}

pub fn money(value: Money) -> Markup {
    text(amount(value.get()))
}

pub fn dollars(value: Usd) -> Markup {
    text(amount(value.to_decimal()))
}

/// A gain or a loss on the options desk, if it is known.
pub fn result(value: Option<Usd>) -> Markup {
    value.map_or_else(dash, |value| signed(value.to_decimal(), ""))
}

pub fn field(label: &str, input: Markup) -> Markup {
    html! { label.field { span { (label) } (input) } }
}

/// What is wrong with a field, to go under it.
pub fn fault(cause: &str) -> Markup {
    html! { span.fault role="alert" { (prose(&sentence(cause))) } }
}

pub fn hidden(name: &str, value: impl Display) -> Markup {
    html! { input type="hidden" name=(name) value=(value.to_string()); }
}

pub fn select(label: &str, name: &str, chosen: Option<String>, choices: impl IntoIterator<Item = Choice>) -> Markup {
    let input = html! {
        select name=(name) {
            @for Choice { value, label } in choices {
                option value=(value) selected[chosen.as_ref() == Some(&value)] { (label) }
            }
        }
    };
    field(label, input)
}

/// An account's name in plain text, with whether its money is real.
pub fn account_label(account: &Account) -> String {
    format!("{} ({})", account.id, account.settings.connection.money())
}

pub fn account_choice(account: &Account) -> Choice {
    Choice::new(&account.id, account_label(account))
}
