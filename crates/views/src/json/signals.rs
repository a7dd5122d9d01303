//! A signal from outside, and what became of it.

use lastword_engine::records::StoredSignal;
use schemars::JsonSchema;
use serde::Serialize;

use super::text;

#[derive(Serialize, JsonSchema)]
pub struct SignalView {
    /// Once it has been evaluated, this is also its setup's id.
    pub id: String,
    pub account: String,
    pub received_at: String,
    /// `pending`, `ordered`, `proposed`, `applied` (for `flat`) or `refused`.
    pub status: String,
    /// The kind of refusal, such as `UNSOUND_LEVELS`.
    pub code: Option<String>,
    /// Why it was refused.
    pub cause: Option<String>,
    pub market: Option<String>,
    /// This and the rest are as they were sent, and null if the signal could not be read.
    pub symbol: Option<String>,
    pub side: Option<String>,
    pub entry: Option<String>,
    pub stop_loss: Option<String>,
    pub take_profit: Option<String>,
    pub source: Option<String>,
    /// The sender's own `id`.
    pub signal_id: Option<String>,
    pub time: Option<String>,
    pub note: Option<String>,
}

impl SignalView {
    pub fn of(signal: &StoredSignal) -> SignalView {
        let request = signal.request.as_ref();
        SignalView {
            id: signal.id.to_string(),
            account: signal.account.to_string(),
            received_at: signal.received_at.to_string(),
            status: signal.status.to_string(),
            code: text(signal.refusal.as_ref().map(|refusal| refusal.code)),
            cause: text(signal.refusal.as_ref().map(|refusal| &refusal.cause)),
            market: text(signal.market.as_ref()),
            symbol: text(request.map(|request| &request.symbol)),
            side: text(request.map(|request| request.side)),
            entry: text(request.and_then(|request| request.entry)),
            stop_loss: text(request.and_then(|request| request.stop_loss)),
            take_profit: text(request.and_then(|request| request.take_profit)),
            source: text(request.map(|request| &request.source)),
            signal_id: request.and_then(|request| request.id.clone()),
            time: text(request.and_then(|request| request.time)),
            note: request.and_then(|request| request.note.clone()),
        }
    }
}
