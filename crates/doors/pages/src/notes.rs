//! The owner's note on a trade of either desk.

use axum::extract::Path;
use lastword_engine::{journal::MAX_NOTE_CHARS, records::Account};
use lastword_http::Problem;
use maud::{Markup, html};
use serde::Deserialize;

use crate::{
    page::{Page, Posted, Shown},
    parts::*,
    receipt::Receipt,
};

#[derive(Deserialize)]
pub struct Written {
    note: String,
}

/// `trade` is an order's id, or on the options desk a position's.
pub async fn note_card(page: &Page, account: &Account, trade: &str) -> Result<Markup, Problem> {
    if !page.app.may_change {
        return Ok(html! {});
    }
    let note = page.service().note(&account.id, trade).await?.unwrap_or_default();
    let label = format!("For the journal, in up to {MAX_NOTE_CHARS} characters. No agent sees it.");
    let fields = html! {
        (field(&label, html! { textarea name="note" rows="3" { (note) } }))
        div { button { "Save the note" } }
    };
    Ok(
        html! { section.card #note { h2 { "Your note" } (page.form(&format!("/notes/{}", encoded(trade)), "stack tight", fields)) } },
    )
}

pub async fn save(Path(trade): Path<String>, Posted(page, Written { note }): Posted<Written>) -> Shown {
    let saved = page.service().set_note(&page.accounts, &trade, &note).await;
    let kept = saved.map_err(|refusal| Problem::from(refusal).at("note"))?;
    page.go_back(Receipt::done(if kept.is_empty() { "The note is removed." } else { "The note is saved." }))
}
