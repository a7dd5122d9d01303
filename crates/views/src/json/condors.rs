//! The options desk's positions, orders and terms. Prices are per share, and other money is in USD.

use lastword_engine::{
    records::{Account, CondorProposal},
    views::MarkedCondor,
};
use lastword_gate::options::{NetCredit, OrderPurpose, Right, RollIntent, RollTerms, SpreadOrder, Terms};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::text;

/// A condor as the monitor last saw it. On the options desk, money is a JSON number.
#[derive(Serialize, JsonSchema)]
pub struct CondorView {
    pub id: String,
    pub account: String,
    pub ticker: String,
    /// `open`, `rolling`, `closing`, `broken` or `closed`.
    pub status: String,
    pub qty: u32,
    /// `iron_condor`, `put_spread`, `call_spread` or `iron_fly`.
    pub structure: String,
    pub condor: String,
    pub opening_credit: Option<f64>,
    /// `agent`, `owner`, `flatten`, `expiry`, `failed_roll`, `broker`, or the name of a standing rule.
    pub closed_by: Option<String>,
    pub cumulative_credit: f64,
    pub max_loss: f64,
    pub rolls: u32,
    pub pnl: Option<f64>,
    pub marked_at: Option<String>,
    pub needs_attention: Vec<String>,
}

impl CondorView {
    pub fn of(account: &Account, condor: &MarkedCondor) -> CondorView {
        let MarkedCondor { position, mark } = condor;
        CondorView {
            id: position.id.to_string(),
            account: account.id.to_string(),
            ticker: position.ticker.to_string(),
            status: position.status.to_string(),
            qty: position.held.qty,
            structure: position.held.condor.structure().to_string(),
            condor: position.held.condor.to_string(),
            opening_credit: position.opening_credit.map(NetCredit::to_f64),
            closed_by: text(position.closed_by),
            cumulative_credit: position.cumulative_credit().to_f64(),
            max_loss: position.at_risk().to_f64(),
            rolls: position.rolls,
            pnl: condor.pnl().map(|pnl| pnl.to_f64()),
            marked_at: text(mark.as_ref().map(|mark| mark.at)),
            needs_attention: condor.needs_attention(),
        }
    }
}

/// An order for a condor's legs, with its fills.
pub fn condor_order(order: &SpreadOrder) -> Value {
    let kind = match order.purpose {
        OrderPurpose::Entry(_) => "entry",
        OrderPurpose::Exit => "exit",
        OrderPurpose::SpreadRoll(_) => "spread_roll",
        OrderPurpose::RollClose { .. } => "full_roll_close",
        OrderPurpose::RollOpen(_) => "full_roll_open",
    };
    let limit = order.limit();
    let is_debit = limit < NetCredit::ZERO;
    let fills = order
        .attempts
        .iter()
        .filter_map(|attempt| Some(merged(json!(attempt.execution?), json!({"at": attempt.ended_at}))));
    let is_entry = matches!(order.purpose, OrderPurpose::Entry(_));
    let has_position = !is_entry || (!order.is_live() && order.filled_qty() > 0);
    json!({
        "id": order.id,
        "proposal_id": order.proposal,
        "position_id": has_position.then_some(&order.position),
        "type": kind,
        "ticker": order.ticker,
        "status": order.status,
        "qty": order.qty,
        "filled_qty": order.filled_qty(),
        "legs": order.legs,
        "price": if is_debit { -limit } else { limit },
        "price_type": if is_debit { "debit" } else { "credit" },
        "works_until_close": order.rests,
        "fills": fills.collect::<Value>(),
        "note": order.note,
        "created_at": order.created_at,
    })
}

/// What a proposal on the options desk would do.
pub fn condor_terms(proposal: &CondorProposal) -> Value {
    let result = proposal.terms.result();
    match &proposal.terms {
        Terms::Entry { .. } | Terms::Reopen { .. } => json!({
            "candidate": proposal.candidate,
            "qty": result.qty,
            "saved_strategy_id": proposal.saved_strategy_id,
            "max_loss": result.max_loss(),
        }),
        Terms::Exit { credit, part, rests, .. } => json!({
            "position_id": proposal.position,
            "qty": result.qty,
            "side": part.side,
            "limit_price": rests.then(|| -*credit),
            "net_debit": -*credit,
            "reason": proposal.reason.as_deref().unwrap_or_default(),
        }),
        Terms::Roll(terms) => {
            let subject = json!({
                "position_id": proposal.position,
                "candidate_id": proposal.candidate_id,
                "qty": result.qty,
                "events": proposal.events,
            });
            merged(subject, roll_terms(terms))
        }
    }
}

/// Where a roll goes, and at what prices.
pub fn roll_terms(terms: &RollTerms) -> Value {
    let to = &terms.to;
    let mut fields = json!({
        "intent": if terms.side.is_some() { RollIntent::SpreadRoll } else { RollIntent::FullRoll },
        "roll_side": terms.side,
        "structure": to.structure(),
        "root": to.root,
        "new_expiry": to.side(terms.side.unwrap_or(Right::Put)).map(|spread| spread.expiry),
    });
    if let Some(put) = to.put {
        fields = merged(fields, json!({"long_put": put.long, "short_put": put.short}));
    }
    if let Some(call) = to.call {
        fields = merged(fields, json!({"short_call": call.short, "long_call": call.long}));
    }
    let prices = json!({
        "liquidation_net_debit": -terms.close_credit,
        "open_net_credit": terms.open_credit,
        "net_credit": terms.net_credit(),
        "new_max_loss": terms.result().max_loss(),
    });
    merged(fields, prices)
}

/// The fields of one object, followed by those of another.
pub fn merged(mut first: Value, second: Value) -> Value {
    if let (Some(first), Value::Object(second)) = (first.as_object_mut(), second) {
        first.extend(second);
    }
    first
}
