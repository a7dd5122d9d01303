//! Whole structures at a broker that were opened elsewhere, and adopting one.

use lastword_engine::{options::AdoptionRequest, records::Account};
use lastword_gate::options::NetCredit;
use lastword_http::Problem;
use lastword_options::grouping::Group;
use maud::{Markup, html};
use serde::Deserialize;

use crate::{
    page::{Page, Posted, Shown, if_filled},
    parts::*,
    receipt::Receipt,
};

#[derive(Deserialize)]
pub struct AdoptionForm {
    account: String,
    /// OCC symbols, with commas.
    legs: String,
    credit: Option<String>,
}

/// Nothing, if these accounts have none.
pub async fn not_adopted(page: &Page, accounts: &[&Account]) -> Result<Markup, Problem> {
    let mut rows = Vec::new();
    for account in accounts {
        let Some(found) = page.service().not_adopted(account).await? else { continue };
        rows.extend(found.groups.iter().map(|group| {
            [
                text(format!("{} × {}", group.qty, group.condor)),
                account_name(account),
                maybe(group.credit),
                dollars(group.held().max_loss()),
                when(found.at),
                form(page, account, group),
            ]
        }));
    }
    if rows.is_empty() {
        return Ok(html! {});
    }
    let content = html! {
        (table(["Held", "Account", ">Opened for", ">At risk", "Seen", ""], rows, ""))
        p.muted {
            "These count toward the limits, and nothing here closes them. Once adopted, one is watched like any other, "
            "and your standing rules apply to it at once."
        }
    };
    Ok(card("At the broker, not adopted", content))
}

pub async fn adopt(Posted(page, AdoptionForm { account, legs, credit }): Posted<AdoptionForm>) -> Shown {
    let desk = page.service().options_desk(page.account(&account)?)?;
    let legs = legs.split(',').map(str::parse).collect::<Result<_, _>>().map_err(Problem::invalid)?;
    let credit = if_filled::<NetCredit>("credit", credit, "a price a share, such as 1.20")?;
    let adoption = desk.adopt(&AdoptionRequest { ticker: None, legs, credit }).await?;
    let receipt = Receipt::done("Adopted. It is watched from now on, and your standing rules apply to it.");
    match &adoption.adopted[..] {
        [only] => page.go_on(&format!("/condors/positions/{}", only.position.id), receipt),
        _ => page.go_on("/condors", receipt),
    }
}

fn form(page: &Page, account: &Account, group: &Group) -> Markup {
    let legs = Vec::from_iter(group.contracts().iter().map(ToString::to_string));
    let fields = html! {
        (hidden("account", &account.id))
        (hidden("legs", legs.join(",")))
        @if group.credit.is_none() {
            (field("Opened for, a share", html! { input type="number" name="credit" min="0.01" step="0.01" required; }))
        }
        button { "Adopt" }
    };
    page.form("/condors/adopt", "row", fields)
}
