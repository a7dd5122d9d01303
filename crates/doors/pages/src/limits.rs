//! One account's limits, as a form. It is made from the engine's list of them, so a new limit needs nothing here.

use std::collections::BTreeMap;

use axum::extract::Path;
use lastword_engine::{
    commands::AccountChange,
    limits::{Caution, Group, LIMITS, Limit, Takes, cautions, defaults_for, limits_of, set_limit},
    records::Account,
};
use lastword_gate::proposal::Autonomy;
use lastword_http::Problem;
use lastword_views::words::limit_text;
use maud::{Markup, html};

use crate::{
    page::{Page, Posted, Shown},
    parts::*,
    receipt::Receipt,
};

/// Each field has a hidden twin under this prefix, which holds the value that the page first showed.
const SHOWN: &str = "shown.";
const AUTONOMY: &str = "autonomy";
/// The button that saves in spite of cautions. Its value is those that were shown.
const DESPITE: &str = "despite";
const GROUPS: [(Group, &str); 5] = [
    (Group::Entries, "Perpetuals and stocks: entries"),
    (Group::Exits, "Perpetuals and stocks: exit rules"),
    (Group::Protections, "Perpetuals and stocks: protections"),
    (Group::OptionsRisk, "Options: risk"),
    (Group::OptionsExits, "Options: standing exit rules"),
];

type Fields = BTreeMap<String, String>;

/// A form that was not saved: what was typed, and why not.
#[derive(Default)]
struct Unsaved {
    posted: Fields,
    /// By key.
    faults: Fields,
    /// Those that the change would bring.
    cautions: Vec<Caution>,
}

/// What one limit's field shows.
struct Filled<'a> {
    limit: &'a Limit,
    first_shown: String,
    value: String,
    default: String,
    fault: Option<&'a String>,
    caution: Option<&'a Caution>,
}

pub fn path_of(account: &Account) -> String {
    format!("/accounts/{}", encoded(account.id.as_str()))
}

pub async fn show(Path(id): Path<String>, page: Page) -> Shown {
    page.show("Limits", form(&page, page.account(&id)?, &Unsaved::default()))
}

pub async fn save(Path(id): Path<String>, Posted(page, posted): Posted<Fields>) -> Shown {
    let account = page.account(&id)?;
    let change = what_was_edited(&posted)?;
    let mut settings = account.settings.clone();
    let mut unsaved = Unsaved { posted, ..Unsaved::default() };
    for (key, typed) in &change.limits {
        if let Err(fault) = set_limit(&mut settings, key, typed) {
            unsaved.faults.insert(fault.key, fault.cause);
        }
    }
    let known = cautions(&account.settings);
    unsaved.cautions = cautions(&settings).into_iter().filter(|caution| !known.contains(caution)).collect();
    let is_meant = unsaved.cautions.is_empty() || unsaved.posted.get(DESPITE) == Some(&unsaved.cautions_as_text());
    if !unsaved.faults.is_empty() || !is_meant {
        return page.show_refused("Limits", form(&page, account, &unsaved));
    }
    let saved = page.service().change_account(&account.id, &change, &page.actor()).await?;
    page.go_on(&path_of(account), Receipt::done(what_changed(account, &saved)))
}

/// Only what differs from what was shown, so that an old tab cannot undo a change made elsewhere.
fn what_was_edited(posted: &Fields) -> Result<AccountChange, Problem> {
    let edited = |key: &str| posted.get(key).filter(|value| posted.get(&format!("{SHOWN}{key}")) != Some(value));
    Ok(AccountChange {
        autonomy: edited(AUTONOMY).map(|value| value.parse()).transpose().map_err(Problem::invalid)?,
        limits: LIMITS.iter().filter_map(|limit| Some((limit.key.into(), edited(limit.key)?.clone()))).collect(),
    })
}

fn what_changed(before: &Account, after: &Account) -> String {
    let old = limits_of(&before.settings);
    let new = limits_of(&after.settings);
    let mut changes = Vec::new();
    if after.settings.autonomy != before.settings.autonomy {
        changes.push(format!("Orders: {}", autonomy_label(after.settings.autonomy)));
    }
    for limit in LIMITS.iter().filter(|limit| old[limit.key] != new[limit.key]) {
        changes.push(format!("{}: {}", limit.label, with_unit(limit, &limit_text(&new[limit.key]))));
    }
    if changes.is_empty() { "Nothing was changed.".into() } else { format!("Saved. {}.", changes.join(". ")) }
}

impl Unsaved {
    fn cautions_as_text(&self) -> String {
        Vec::from_iter(self.cautions.iter().map(|caution| caution.text.as_str())).join(" ")
    }

    /// What was posted under this name, or else what is stored.
    fn or_stored(&self, name: &str, stored: &str) -> String {
        self.posted.get(name).map_or(stored, String::as_str).to_owned()
    }
}

fn form(page: &Page, account: &Account, unsaved: &Unsaved) -> Markup {
    let stored = limits_of(&account.settings);
    let defaults = defaults_for(account);
    let standing_cautions = cautions(&account.settings);
    let filled = |limit: &'static Limit| {
        // An optional number that is off has an empty field.
        let as_typed = if stored[limit.key].is_null() { String::new() } else { limit_text(&stored[limit.key]) };
        Filled {
            limit,
            first_shown: unsaved.or_stored(&format!("{SHOWN}{}", limit.key), &as_typed),
            value: unsaved.or_stored(limit.key, &as_typed),
            default: limit_text(&defaults[limit.key]),
            fault: unsaved.faults.get(limit.key),
            caution: unsaved.cautions.iter().chain(&standing_cautions).find(|caution| caution.key == limit.key),
        }
    };
    let fields = html! {
        (card("Orders", autonomy_field(account, unsaved)))
        @for (group, title) in GROUPS.into_iter().filter(|(group, _)| is_used_by(account, *group)) {
            fieldset.card disabled[!page.app.may_change] {
                legend { h2 { (title) } }
                div.fields { @for limit in LIMITS.iter().filter(|limit| limit.group == group) { (limit_field(&filled(limit))) } }
            }
        }
    };
    html! {
        (heading("Limits", account_name(account)))
        @if page.app.may_change {
            (page.form(&path_of(account), "stack", html! { (fields) (save_bar(unsaved)) }))
        } @else {
            (fields)
        }
    }
}

fn is_used_by(account: &Account, group: Group) -> bool {
    !matches!(group, Group::OptionsRisk | Group::OptionsExits) || account.settings.connection.trades_options()
}

fn autonomy_label(autonomy: Autonomy) -> &'static str {
    match autonomy {
        Autonomy::Autonomous => "sent without asking",
        Autonomy::Approval => "each needs my approval",
    }
}

fn autonomy_field(account: &Account, unsaved: &Unsaved) -> Markup {
    let stored = account.settings.autonomy.to_string();
    let twin = format!("{SHOWN}{AUTONOMY}");
    let choices = [Autonomy::Autonomous, Autonomy::Approval].map(|it| Choice::new(it, autonomy_label(it)));
    html! {
        div.row { (select("Entries and an agent's changes", AUTONOMY, Some(unsaved.or_stored(AUTONOMY, &stored)), choices)) }
        (hidden(&twin, unsaved.or_stored(&twin, &stored)))
        p.muted { "Stops, targets and the exit rules below never wait for approval." }
    }
}

fn limit_field(Filled { limit, first_shown, value, default, fault: cause, caution }: &Filled) -> Markup {
    let key = limit.key;
    let help = format!("{key}-help");
    let input = match limit.takes {
        // A box that is not ticked sends nothing, and one that is ticked overrules its twin.
        Takes::OnOrOff => html! {
            (hidden(key, "off"))
            label.switch { input type="checkbox" name=(key) value="on" checked[value == "on"] aria-describedby=(help); (limit.label) }
        },
        Takes::Number(_) | Takes::NumberOrOff(_) => html! {
            label for=(key) { (limit.label) }
            div.with-unit {
                input #(key) name=(key) value=(value) inputmode="decimal" autocomplete="off" aria-describedby=(help)
                    placeholder=[matches!(limit.takes, Takes::NumberOrOff(_)).then_some("off")];
                span { (limit.unit.symbol()) }
            }
        },
    };
    html! {
        div.limit.faulty[cause.is_some()] {
            (input)
            (hidden(&format!("{SHOWN}{key}"), first_shown))
            @if let Some(cause) = cause { (fault(cause)) }
            @if let Some(caution) = caution { span.caution { (caution.text) } }
            span.help #(help) { (limit.help) " Default: " (with_unit(limit, default)) "." }
        }
    }
}

fn with_unit(limit: &Limit, value: &str) -> String {
    match (value, limit.unit.symbol()) {
        ("on" | "off", _) | (_, "") => value.into(),
        (_, unit @ ("%" | "×")) => format!("{value}{unit}"),
        (_, unit) => format!("{value} {unit}"),
    }
}

/// It stays in view, so that whatever stopped a save is seen from any field.
fn save_bar(unsaved: &Unsaved) -> Markup {
    let at_fault = LIMITS.iter().filter(|limit| unsaved.faults.contains_key(limit.key));
    let at_fault = Vec::from_iter(at_fault.map(|limit| limit.label)).join(", ");
    html! {
        div.save-bar {
            button.primary { "Save" }
            @if !at_fault.is_empty() {
                span.fault { "Nothing was saved. Put right: " (at_fault) "." }
            } @else if !unsaved.cautions.is_empty() {
                button.danger name=(DESPITE) value=(unsaved.cautions_as_text()) { "Save anyway" }
                span.caution role="alert" { "Not saved yet. " (unsaved.cautions_as_text()) }
            }
        }
    }
}
