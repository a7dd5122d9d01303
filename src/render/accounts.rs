//! Accounts, their limits, their proposals, and what `doctor` and `reconcile` found in them.

use std::io::{self, Write};

use lastword_engine::{
    doctor::Findings,
    limits::{cautions, limits_of},
    records::{Account, Connection},
};
use lastword_gate::ids::AccountId;
use lastword_venues::{Check, Health};
use lastword_views::{
    json::ProposalView,
    words::{limit_text, or_dash, printable},
};
use serde_json::Value;

use super::layout::{table, wrapped};

pub fn accounts(out: &mut impl Write, accounts: &[Account]) -> io::Result<()> {
    if accounts.is_empty() {
        return writeln!(out, "There are no accounts; add one with `lastword account add`.");
    }
    let row = |Account { id, owner, settings, halt, .. }: &Account| {
        let source = match &settings.connection {
            Connection::Paper => "the watched markets; simulated options".into(),
            Connection::ChainFile(files) => {
                Vec::from_iter(files.iter().map(|file| file.path.display().to_string())).join(" ")
            }
            Connection::CandleFile(file) => file.path.display().to_string(),
            Connection::Venue(link) => {
                let mut parts = vec![link.key_env.as_str(), link.secret_env.as_str()];
                parts.extend(link.passphrase_env.as_deref());
                parts.extend(link.base_url.as_deref());
                parts.join(" ")
            }
        };
        let state = halt.as_ref().map_or(settings.autonomy.to_string(), |reason| format!("halted: {reason}"));
        [
            id.to_string(),
            settings.connection.venue().to_string(),
            settings.connection.money().into(),
            state,
            or_dash(owner.as_ref()),
            source,
        ]
    };
    table(out, ["account", "venue", "money", "orders", "owner", "from"], accounts.iter().map(row))
}

pub fn limits(out: &mut impl Write, account: &Account) -> io::Result<()> {
    let row = |(key, value): (String, Value)| [key, limit_text(&value)];
    table(out, ["limit", ">value"], limits_of(&account.settings).into_iter().map(row))?;
    cautions(&account.settings).iter().try_for_each(|caution| wrapped(out, "Caution: ", &caution.text))
}

pub fn findings(out: &mut impl Write, findings: &[Findings]) -> io::Result<()> {
    for Findings { subject, checks } in findings {
        writeln!(out, "{}", printable(subject))?;
        for Check { check, status, detail, fix } in checks {
            let status = match status {
                Health::Ok => "ok",
                Health::Note => "note",
                Health::Fault => "FAULT",
            };
            wrapped(out, &format!("  {status:<7}{check:<15}"), detail)?;
            if let Some(fix) = fix {
                wrapped(out, &format!("  {:<7}{:<15}", "", "fix"), fix)?;
            }
        }
    }
    Ok(())
}

/// An account's name, over its labelled lines.
pub fn standing(out: &mut impl Write, account: &AccountId, lines: &[(&str, &String)]) -> io::Result<()> {
    writeln!(out, "{account}{}", if lines.is_empty() { ": no orders or positions" } else { "" })?;
    lines.iter().try_for_each(|(label, text)| wrapped(out, &format!("  {label:<10}"), text))
}

pub fn proposals(out: &mut impl Write, proposals: &[ProposalView]) -> io::Result<()> {
    if proposals.is_empty() {
        return writeln!(out, "No proposal is pending.");
    }
    for ProposalView { id, status, summary, seconds_left, order_id, .. } in proposals {
        let detail = match (order_id, seconds_left) {
            (Some(order), _) => format!(", as order {order}"),
            (None, Some(seconds)) => format!(" for {:#} more", jiff::SignedDuration::from_secs(*seconds)),
            _ => String::new(),
        };
        writeln!(out, "{id}  {status}{detail}")?;
        wrapped(out, "  ", summary)?;
    }
    Ok(())
}
