//! A person's own signals.

use lastword_gate::{
    ids::{EvaluationId, SourceName},
    number::Within,
};
use lastword_http::Problem;
use lastword_views::{input::signal_of_json, json::SignalView};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::call::{Call, Nothing, limit_or_default};

#[derive(Deserialize, JsonSchema)]
pub struct NewSignal {
    account: String,
    #[serde(flatten)]
    #[schemars(with = "SignalFields")]
    fields: Map<String, Value>,
}

/// Describes a signal's fields. They are read in the same way at every door, so this is never filled in.
#[derive(JsonSchema)]
#[expect(dead_code)]
struct SignalFields {
    /// A watched market, such as `ETHUSDT`, `BYBIT:ETHUSDT.P` or `ETH/USDT:USDT`.
    symbol: String,
    /// `long`, `short` or `flat`.
    side: String,
    /// A limit. Without it, the entry is at market.
    #[serde(default)]
    entry: String,
    /// Without it, code supplies one from the market's levels.
    #[serde(default)]
    stop_loss: String,
    /// Without it, code supplies one from the market's levels.
    #[serde(default)]
    take_profit: String,
    /// The same id from one source is one signal.
    id: Option<String>,
    /// `manual` by default. `flat` ends only what its own source has.
    source: Option<String>,
    /// When it was given. An old one is refused.
    time: Option<String>,
    note: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct AcceptedSignal {
    #[serde(flatten)]
    signal: SignalView,
    /// It had come before, and nothing more is done about it.
    repeat: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Filter {
    /// By default, the latest of each of your accounts.
    account: Option<String>,
    /// The last id of the page before. It needs `account`.
    before: Option<String>,
    /// 50 by default.
    #[schemars(with = "Option<u32>", range(min = 1, max = 500))]
    limit: Option<Within<1, 500>>,
}

#[derive(Serialize, JsonSchema)]
pub struct SignalList {
    signals: Vec<SignalView>,
}

pub async fn send(call: Call, NewSignal { account, fields }: NewSignal) -> Result<AcceptedSignal, Problem> {
    let account = call.account(&account).await?;
    let sent = signal_of_json(fields);
    let received = call.service().receive_signal(&account, sent, &SourceName::of_people(), &call.actor()).await?;
    match received.signal.refusal {
        Some(refusal) => Err(refusal.into()),
        None => Ok(AcceptedSignal { signal: SignalView::of(&received.signal), repeat: received.is_repeat }),
    }
}

pub async fn list(call: Call, filter: Filter) -> Result<SignalList, Problem> {
    if filter.before.is_some() && filter.account.is_none() {
        return Err(Problem::invalid("before: it needs `account`"));
    }
    let before = filter.before.map(EvaluationId::new);
    let mut signals = Vec::new();
    for account in call.chosen_accounts(filter.account.as_deref()).await? {
        let latest = call.service().latest_signals(&account, before.as_ref(), limit_or_default(filter.limit)).await?;
        signals.extend(latest.iter().map(SignalView::of));
    }
    Ok(SignalList { signals })
}

pub async fn one(call: Call, _: Nothing) -> Result<SignalView, Problem> {
    let signal = call.service().signal(&call.accounts().await?, &EvaluationId::new(call.id())).await?;
    Ok(SignalView::of(&signal.ok_or_else(|| Problem::not_found("signal"))?))
}
