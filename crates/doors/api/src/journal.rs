//! Closed trades, and their owner's notes. Those are no agent's to read.

use lastword_http::Problem;
use lastword_views::{
    input::JournalQuery,
    json::{JournalPage, JournalView},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::call::Call;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Note {
    /// At most 2,000 characters. An empty one removes the note.
    note: String,
}

pub async fn read(call: Call, query: JournalQuery) -> Result<JournalView, Problem> {
    let accounts = call.chosen_accounts(query.account.as_deref()).await?;
    let account = call.service().last_to_trade(&accounts).await?.ok_or_else(|| Problem::not_found("account"))?;
    let filter = query.parse(account.id.clone())?;
    let number = query.page()?;
    let journal = call.service().current_answer(filter.clone()).await?;
    let page = JournalPage::read(call.service(), &filter, &journal, number).await?;
    Ok(JournalView::of(&filter, &journal, &page))
}

pub async fn set_note(call: Call, Note { note }: Note) -> Result<Note, Problem> {
    Ok(Note { note: call.service().set_note(&call.accounts().await?, call.id(), &note).await? })
}
