//! The shapes that both desks share: a proposal, and the heading of an account.

use jiff::Timestamp;
use lastword_engine::{
    proposals::summary,
    records::{Account, Connection, Payload, Proposal},
};
use lastword_gate::{
    ids::Symbol,
    options::{NetCredit, Terms},
};
use lastword_views::json::condor_terms;
use rust_decimal::{Decimal, prelude::ToPrimitive};
use serde_json::{Value, json};

use crate::perpetuals::replies as perpetuals;

/// What `desk` is in each of the options desk's rows.
pub const DESK: &str = "options";

/// A proposal as one row of a list.
pub fn proposal_summary(Proposal { standing, created_at, payload, .. }: &Proposal) -> Value {
    let desk = if matches!(payload, Payload::Condor(_)) { DESK } else { perpetuals::DESK };
    let summary = |kind: &str, ticker: &Symbol, qty: Value, net_credit: Option<NetCredit>| {
        json!({
            "id": standing.id,
            "desk": desk,
            "type": kind,
            "ticker": ticker,
            "status": standing.status,
            "qty": qty,
            "net_credit": net_credit,
            "expires_at": standing.expires_at,
            "created_at": created_at,
        })
    };
    match payload {
        Payload::Condor(details) => {
            let kind = match details.terms {
                Terms::Entry { .. } => "entry",
                Terms::Exit { .. } => "exit",
                Terms::Roll(_) | Terms::Reopen { .. } => "roll",
            };
            summary(kind, &details.ticker, json!(details.terms.result().qty), Some(details.terms.net_credit()))
        }
        Payload::Perpetual(details) => summary("entry", &details.order.symbol, number(details.order.qty.get()), None),
        Payload::Change(details) => summary("adjustment", &details.held.symbol, number(details.held.qty.get()), None),
        Payload::Advice(details) => summary("adjustment", &details.held.symbol, number(details.held.qty.get()), None),
    }
}

/// A proposal that has just been made, with what to do next.
pub fn proposal(proposal: &Proposal, connection: &Connection) -> Value {
    let mut reply = proposal_summary(proposal);
    reply["proposal_id"] = json!(proposal.standing.id);
    reply["payload"] = match &proposal.payload {
        Payload::Condor(details) => condor_terms(details),
        Payload::Perpetual(details) => perpetuals::entry_terms(&details.order),
        Payload::Advice(details) => perpetuals::change_terms(&details.held, details.adjustment),
        Payload::Change(details) => perpetuals::change_terms(&details.held, details.adjustment),
    };
    reply["summary"] = summary(proposal, connection).into();
    reply["next_step"] =
        "Nothing is ordered yet. Show the summary to the user, then confirm before expires_at, or cancel. \
        On an approval account, the owner submits it instead, with `lastword approve`."
            .into();
    reply
}

/// What `get_account` says of an account on any desk.
pub fn account_heading(account: &Account, now: Timestamp) -> Value {
    json!({
        "account": account.id,
        "venue": account.settings.connection.venue(),
        "mode": if account.settings.connection.is_live() { "live" } else { "paper" },
        "autonomy": account.settings.autonomy,
        "halted": account.halt,
        "time": now,
    })
}

pub fn number(value: Decimal) -> Value {
    json!(value.to_f64())
}
